//! The candidate terms: derivatives of the inputs, and their products.

use gmls_core::Basis;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The maximum number of candidate terms. The Gram matrix costs the square of their number.
pub const MAX_TERMS: usize = 1500;

/// Physical equations rarely go beyond the fourth derivative, and data rarely resolves more.
pub(crate) const MAX_DERIVATIVE: usize = 4;

/// The maximum degree of a factor in a product, above 1D.
const MAX_PRODUCT_FACTOR_DEGREE: usize = 2;

/// The maximum total degree of a product of three factors.
const MAX_TRIPLE_TOTAL_DEGREE: usize = 2;

/// The family of maps from GMLS coefficients to the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Map {
    /// A constant plus derivatives.
    Linear,
    /// The linear terms, and products of two derivatives.
    Quadratic,
    /// The quadratic terms, and products of three factors with a total degree of at most two, as in
    /// reaction terms.
    Cubic,
}

/// A derivative of one input channel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Factor {
    /// The channel.
    pub channel: usize,
    /// The order of the derivative along each axis.
    pub derivative: Vec<usize>,
}

/// A product of factors, lower derivatives first. The empty product is 1.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Term(pub Vec<Factor>);

impl Factor {
    pub(crate) fn compute_degree(&self) -> usize {
        self.derivative.iter().fold(0, |sum, &count| count.saturating_add(sum))
    }
}

/// u, v, w, and then u3, u4, …
pub(crate) fn format_channel_name(channel: usize) -> String {
    ["u", "v", "w"].get(channel).map_or_else(|| format!("u{channel}"), ToString::to_string)
}

impl Term {
    /// Its name, such as `1`, `u_xy` or `u*u_x`, with these names for the axes.
    pub fn format_name(&self, axes: &[String]) -> String {
        let format_factor = |factor: &Factor| {
            let suffix: String = axes
                .iter()
                .zip(&factor.derivative)
                .map(|(axis, &count)| axis.repeat(count))
                .collect();
            format_channel_name(factor.channel) + if suffix.is_empty() { "" } else { "_" } + &suffix
        };
        if self.0.is_empty() {
            "1".into()
        } else {
            self.0.iter().map(format_factor).collect::<Vec<_>>().join("*")
        }
    }

    /// The sum of the degrees of the factors.
    pub(crate) fn compute_total_degree(&self) -> usize {
        self.0.iter().map(Factor::compute_degree).sum()
    }

    /// The highest derivative among the factors.
    pub(crate) fn compute_max_degree(&self) -> usize {
        self.0.iter().map(Factor::compute_degree).max().unwrap_or(0)
    }
}

/// All candidates for fits of this order, simplest first.
pub(crate) fn list_candidate_terms(
    map: Map,
    dimension: usize,
    channel_count: usize,
    order: usize,
) -> Result<Vec<Term>> {
    let basis = Basis::new(dimension, order.min(MAX_DERIVATIVE))?;
    let factor = |index: usize| Factor {
        channel: index % channel_count,
        derivative: basis.get_exponents(index / channel_count).to_vec(),
    };
    let factors = || (0..basis.get_size() * channel_count).map(factor);
    let products =
        factors().enumerate().filter(|_| map != Map::Linear).flat_map(|(index, high)| {
            factors().take(index + 1).map(move |low| Term(vec![low, high.clone()]))
        });
    let products = products.filter(|term| match dimension {
        1 => term.compute_total_degree() <= MAX_DERIVATIVE,
        _ => term.compute_max_degree() <= MAX_PRODUCT_FACTOR_DEGREE,
    });
    let triples = products
        .clone()
        .filter(|pair| map == Map::Cubic && pair.compute_total_degree() <= MAX_TRIPLE_TOTAL_DEGREE);
    let triples = triples.flat_map(|pair| {
        let low_count = factors().position(|factor| factor == pair.0[0]).map_or(0, |last| last + 1);
        factors().take(low_count).map(move |low| Term([&[low], &pair.0[..]].concat()))
    });
    let triples = triples.filter(|term| term.compute_total_degree() <= MAX_TRIPLE_TOTAL_DEGREE);
    let singles = factors().map(|factor| Term(vec![factor]));
    let terms: Vec<Term> = [Term(vec![])]
        .into_iter()
        .chain(singles)
        .chain(products)
        .chain(triples)
        .take(MAX_TERMS + 1)
        .collect();
    if terms.len() > MAX_TERMS {
        return Err(Error::TooManyTerms { channels: channel_count, dimension, limit: MAX_TERMS });
    }
    Ok(terms)
}
