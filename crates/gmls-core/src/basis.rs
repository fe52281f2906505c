//! Monomials up to a total degree, in any dimension.

use std::collections::HashMap;

use crate::error::{Result, require_parameter};

/// Above this order the moment matrix of monomials is singular in `f64`.
pub const MAX_ORDER: usize = 10;

/// A solve costs the cube of the basis size. This allows order 10 in 3D, and order 2 in 43D.
pub const MAX_BASIS_SIZE: usize = 1000;

/// The monomials of total degree up to `order`: by degree, and within a degree with earlier axes
/// first. In 2D that is 1, x, y, x², xy, y², …
#[derive(Clone, Debug)]
pub struct Basis {
    dimension: usize,
    order: usize,
    exponents: Vec<Vec<usize>>,
    degrees: Vec<usize>,
    indices: HashMap<Vec<usize>, usize>,
    /// [monomial, axis].
    lowered: Vec<Option<usize>>,
}

impl Basis {
    /// The basis of the given order.
    ///
    /// # Errors
    /// If `order` exceeds [`MAX_ORDER`] or the size exceeds [`MAX_BASIS_SIZE`].
    pub fn new(dimension: usize, order: usize) -> Result<Self> {
        require_parameter(dimension > 0, "the dimension", 0.0, "at least 1")?;
        require_parameter(
            order <= MAX_ORDER,
            "the order",
            order as f64,
            format!("at most {MAX_ORDER}"),
        )?;
        let size = (1..=order).fold(1.0, |size, k| size * (dimension + k) as f64 / k as f64);
        let expected = format!("at most {MAX_BASIS_SIZE}; lower the order");
        require_parameter(
            size <= MAX_BASIS_SIZE as f64,
            "the number of monomials",
            size,
            expected,
        )?;
        Ok(Self::new_unchecked(dimension, order))
    }

    pub(crate) fn new_unchecked(dimension: usize, order: usize) -> Self {
        let mut exponents = vec![vec![0; dimension]];
        let mut previous = 0..1;
        for _ in 0..order {
            for parent in previous.clone() {
                let last_axis = exponents[parent].iter().rposition(|&power| power > 0);
                for axis in last_axis.unwrap_or(0)..dimension {
                    let mut child = exponents[parent].clone();
                    child[axis] += 1;
                    exponents.push(child);
                }
            }
            previous = previous.end..exponents.len();
        }
        let degrees = exponents.iter().map(|powers| powers.iter().sum()).collect();
        let indices: HashMap<_, _> = exponents.iter().cloned().zip(0..).collect();
        let lower = |powers: &Vec<usize>, axis: usize| {
            let power = powers[axis].checked_sub(1)?;
            indices.get(&[&powers[..axis], &[power], &powers[axis + 1..]].concat()).copied()
        };
        let lowered =
            exponents.iter().flat_map(|powers| (0..dimension).map(|axis| lower(powers, axis)));
        let lowered = lowered.collect();
        Self { dimension, order, exponents, degrees, indices, lowered }
    }

    /// The number of variables.
    pub fn get_dimension(&self) -> usize {
        self.dimension
    }

    /// The highest total degree.
    pub fn get_order(&self) -> usize {
        self.order
    }

    /// The number of monomials.
    pub fn get_size(&self) -> usize {
        self.exponents.len()
    }

    /// The power of each variable in a monomial.
    pub fn get_exponents(&self, monomial: usize) -> &[usize] {
        &self.exponents[monomial]
    }

    /// The total degree of a monomial.
    pub fn get_degree(&self, monomial: usize) -> usize {
        self.degrees[monomial]
    }

    /// The index of the monomial with these exponents, if it is in the basis.
    pub fn find_index(&self, exponents: &[usize]) -> Option<usize> {
        self.indices.get(exponents).copied()
    }

    /// α!, the value of ∂^α x^α.
    pub fn get_factorial(&self, monomial: usize) -> f64 {
        self.exponents[monomial].iter().map(|&power| compute_factorial(power)).product()
    }

    /// The index of the monomial whose exponent along `axis` is lower by 1.
    pub(crate) fn get_lowered(&self, monomial: usize, axis: usize) -> Option<usize> {
        self.lowered[monomial * self.dimension + axis]
    }

    /// For each monomial but the first: an earlier one, and the axis whose coordinate multiplies it.
    pub(crate) fn list_parents(&self) -> Vec<(usize, usize)> {
        let find_parent = |monomial| {
            (0..self.dimension).find_map(|axis| Some((self.get_lowered(monomial, axis)?, axis)))
        };
        (1..self.get_size()).filter_map(find_parent).collect()
    }

    /// The index of the product of two monomials, given by their exponents.
    pub(crate) fn find_product(&self, left: &[usize], right: &[usize]) -> Option<usize> {
        self.find_index(&left.iter().zip(right).map(|(a, b)| a + b).collect::<Vec<_>>())
    }
}

pub(crate) fn compute_factorial(n: usize) -> f64 {
    (1..=n).map(|k| k as f64).product()
}
