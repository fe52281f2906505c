//! Polynomial reconstruction spaces.

use crate::{
    Basis,
    cholesky::get_row_start,
    lanes::{Lanes, resize_zeroed},
};

/// The space that a field is fitted in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Space {
    /// Scalar polynomials. Each column of a field is fitted independently, so this also applies to
    /// vectors.
    #[default]
    Scalar,
    /// Vectors of d polynomials, fitted together. Fluxes and circulations are fitted in it.
    Vector,
    /// Vector polynomials whose divergence is zero.
    DivergenceFree,
}

#[derive(Clone, Copy, Debug)]
struct Term {
    component: usize,
    monomial: usize,
    factor: f64,
}

/// A basis of a space, ordered by degree, as sums of monomials on components.
#[derive(Debug)]
pub(crate) struct SpaceBasis {
    pub components: usize,
    functions: Vec<Vec<Term>>,
    monomials: usize,
    /// For point samples, the moment matrix is Σ factor · moment: (entry, moment, factor).
    products: Vec<(usize, usize, f64)>,
}

impl SpaceBasis {
    pub fn new(space: Space, basis: &Basis, doubled: &Basis) -> Self {
        let components = if space == Space::Scalar { 1 } else { basis.get_dimension() };
        let mut functions = Vec::new();
        for monomial in 0..basis.get_size() {
            for component in 0..components {
                let leading = Term { component, monomial, factor: 1.0 };
                functions.extend(match space {
                    Space::DivergenceFree => cancel_divergence(basis, leading),
                    _ => Some(vec![leading]),
                });
            }
        }
        let mut products = Vec::new();
        for (row, left) in functions.iter().enumerate() {
            for (column, right) in functions[..=row].iter().enumerate() {
                for a in left {
                    for b in right.iter().filter(|b| b.component == a.component) {
                        let moment = doubled.find_product(
                            basis.get_exponents(a.monomial),
                            basis.get_exponents(b.monomial),
                        );
                        products.extend(moment.map(|moment| {
                            (get_row_start(row) + column, moment, a.factor * b.factor)
                        }));
                    }
                }
            }
        }
        Self { components, functions, monomials: basis.get_size(), products }
    }

    pub fn get_size(&self) -> usize {
        self.functions.len()
    }

    pub fn get_leading_monomial(&self, function: usize) -> usize {
        self.functions[function][0].monomial
    }

    /// The packed moment matrix of point samples, from their moments up to twice the order.
    #[inline(always)]
    pub fn assemble_matrix(&self, moments: &[Lanes], matrix: &mut Vec<Lanes>) {
        let matrix = resize_zeroed(matrix, get_row_start(self.get_size()));
        for &(entry, moment, factor) in &self.products {
            matrix[entry] += moments[moment] * factor;
        }
    }

    /// Converts a functional's action on [component, monomial] to its action on the basis
    /// functions.
    #[inline(always)]
    pub fn restrict_action(&self, action: &[Lanes], restricted: &mut [Lanes]) {
        for (sum, terms) in restricted.iter_mut().zip(&self.functions) {
            *sum = Lanes::ZERO;
            for term in terms {
                *sum += action[term.component * self.monomials + term.monomial] * term.factor;
            }
        }
    }

    /// Converts coefficients of the basis functions to coefficients [component, monomial].
    pub fn expand_coefficients(&self, restricted: &[Lanes], coefficients: &mut [Lanes]) {
        coefficients.fill(Lanes::ZERO);
        for (&amount, terms) in restricted.iter().zip(&self.functions) {
            for term in terms {
                coefficients[term.component * self.monomials + term.monomial] +=
                    amount * term.factor;
            }
        }
    }
}

/// Cancels a term's divergence with the last component, whose terms are therefore not independent.
fn cancel_divergence(basis: &Basis, leading: Term) -> Option<Vec<Term>> {
    let last = basis.get_dimension() - 1;
    let mut powers = basis.get_exponents(leading.monomial).to_vec();
    let power = powers[leading.component];
    if power == 0 {
        return Some(vec![leading]);
    }
    if leading.component == last {
        return None;
    }
    powers[leading.component] -= 1;
    powers[last] += 1;
    let factor = -(power as f64) / powers[last] as f64;
    Some(vec![leading, Term { component: last, monomial: basis.find_index(&powers)?, factor }])
}
