//! Integration by parts: a term as derivatives of products that contain the fewest derivatives.

use std::cmp::Reverse;

use crate::{Factor, Term};

/// weight · ∂^outer (core). The outer derivatives move onto the test function.
#[derive(Debug, PartialEq)]
pub(crate) struct Summand {
    pub weight: f64,
    pub outer: Vec<usize>,
    pub inner: Term,
}

fn compute_sort_key(factor: &Factor) -> (usize, usize, Vec<usize>) {
    (factor.compute_degree(), factor.channel, factor.derivative.clone())
}

/// Highest factor first, so that products compare as their ranks do.
fn sort_factors(mut factors: Vec<Factor>) -> Vec<Factor> {
    factors.sort_by_key(|factor| Reverse(compute_sort_key(factor)));
    factors
}

/// The summands of a term, such as u·u_x = ½ ∂ₓ(u²) and u·u_xx = ½ ∂ₓₓ(u²) − u_x².
///
/// Let Q be the term with one derivative removed from its highest factor; ∂Q contains the term m
/// times. If all other products in ∂Q rank lower, the term is (∂Q − the others)/m, and Q and the
/// others are decomposed recursively.
pub(crate) fn integrate_by_parts(term: &Term, dimension: usize) -> Vec<Summand> {
    let factors = sort_factors(term.0.clone());
    let shift_derivative = |factors: &[Factor], index: usize, axis: usize, step: isize| {
        let mut factors = factors.to_vec();
        let count = &mut factors.get_mut(index)?.derivative[axis];
        *count = count.checked_add_signed(step)?;
        Some(sort_factors(factors))
    };
    for axis in 0..dimension {
        let Some(lowered) = shift_derivative(&factors, 0, axis, -1) else { continue };
        let raised =
            (0..lowered.len()).filter_map(|index| shift_derivative(&lowered, index, axis, 1));
        let others: Vec<_> = raised.filter(|product| *product != factors).collect();
        if others.iter().any(|other| {
            other.iter().map(compute_sort_key).gt(factors.iter().map(compute_sort_key))
        }) {
            continue;
        }
        let weight_factor = 1.0 / (factors.len() - others.len()) as f64;
        let mut summands = integrate_by_parts(&Term(lowered), dimension);
        for summand in &mut summands {
            summand.outer[axis] += 1;
            summand.weight *= weight_factor;
        }
        let remainder =
            others.into_iter().flat_map(|other| integrate_by_parts(&Term(other), dimension));
        summands.extend(
            remainder.map(|summand| Summand { weight: -weight_factor * summand.weight, ..summand }),
        );
        return summands;
    }
    vec![Summand { weight: 1.0, outer: vec![0; dimension], inner: Term(factors) }]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Map, terms::list_candidate_terms};

    /// On exponentials exp(k·x), a derivative is a product of wave numbers.
    #[test]
    fn summands_of_every_candidate_add_up_to_it() {
        let waves = [[0.7, -1.3], [1.9, 0.4]];
        let symbol = |wave: [f64; 2], counts: &[usize]| {
            counts.iter().zip(wave).map(|(&count, k)| k.powi(count as i32)).product::<f64>()
        };
        let value = |term: &Term| {
            term.0
                .iter()
                .map(|factor| symbol(waves[factor.channel], &factor.derivative))
                .product::<f64>()
        };
        for dimension in [1, 2] {
            for term in list_candidate_terms(Map::Cubic, dimension, 2, 4).unwrap() {
                let evaluate_summand = |summand: Summand| {
                    let wave = [0, 1]
                        .map(|axis| summand.inner.0.iter().map(|f| waves[f.channel][axis]).sum());
                    summand.weight * symbol(wave, &summand.outer) * value(&summand.inner)
                };
                let sum: f64 =
                    integrate_by_parts(&term, dimension).into_iter().map(evaluate_summand).sum();
                assert!((sum - value(&term)).abs() < 1e-12, "{term:?}");
            }
        }
    }
}
