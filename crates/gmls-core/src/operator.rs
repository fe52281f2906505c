//! Target functionals.

use std::sync::Arc;

use ndarray::Array2;

use crate::{
    Basis, Functional, Integrals,
    error::{Error, Result, require_parameter, require_shape},
};

/// A target functional. The shapes are those of the result for one field at M targets in d
/// dimensions. Operators on scalars act on each component of a vector field.
#[derive(Clone, Debug)]
pub enum Operator {
    /// u, as \[M\].
    Value,
    /// ∇u, as [M, d].
    Gradient,
    /// ∇²u, as \[M\].
    Laplacian,
    /// ∂ᵢ∂ⱼu, as [M, d, d].
    Hessian,
    /// ∇·u of a vector field, as \[M\].
    Divergence,
    /// ∇×u of a vector field, as \[M\] in 2D and [M, 3] in 3D.
    Curl,
    /// ∇×∇×u = ∇(∇·u) − ∇²u of a vector field, as [M, d].
    CurlCurl,
    /// The partial derivative with this order along each axis, as \[M\].
    Partial(Vec<usize>),
    /// Every partial derivative up to this degree, in the order of [`Basis`], as [M, Q].
    Derivatives(usize),
    /// The coefficients a(u) of the monomials in (x − target)/ε, as [M, Q].
    Coefficients,
    /// [`Integrals`] or a user-defined functional, as \[M\] or [M, outputs].
    Custom(Arc<dyn Functional>),
    /// A differential operator in the coordinates x, on a cloud whose points are J x, for the
    /// matrix J [d, d].
    Mapped(Box<Operator>, Array2<f64>),
}

impl From<Integrals> for Operator {
    fn from(integrals: Integrals) -> Self {
        Self::Custom(Arc::new(integrals))
    }
}

/// One term of an operator: output, component, the axes of differentiation, and a factor.
type Derivative = (usize, usize, Vec<usize>, f64);

/// An operator's action on the monomials of a basis.
#[derive(Clone, Debug)]
pub struct OperatorMatrix {
    /// The shape of the result at one target.
    pub shape: Vec<usize>,
    /// The number of components of the field that it takes.
    pub components: usize,
    /// [output, component, monomial], for the monomials of x − target. Zero for a custom functional.
    pub action: Vec<f64>,
    /// Whether the action is on the monomials of (x − target)/ε instead.
    pub is_scaled: bool,
}

impl OperatorMatrix {
    /// The shape of the result at one target, for samples of `sample_shape` on `point_count` points.
    ///
    /// # Errors
    /// If the samples do not have a row per point and the operator's components.
    pub fn compute_row_shape(
        &self,
        sample_shape: &[usize],
        point_count: usize,
    ) -> Result<Vec<usize>> {
        Ok([get_field_axes(sample_shape, point_count, self.components)?, &self.shape].concat())
    }
}

impl Operator {
    /// Its action on `basis`.
    ///
    /// # Errors
    /// If it does not exist in the basis's dimension, or needs a higher order.
    pub fn to_matrix(&self, basis: &Basis) -> Result<OperatorMatrix> {
        let ((shape, derivatives), size) = (self.expand_terms(basis)?, basis.get_size());
        let outputs: usize = shape.iter().product();
        require_parameter(outputs > 0, "the number of outputs of a functional", 0.0, "at least 1")?;
        let components = if self.takes_vectors() { basis.get_dimension() } else { 1 };
        let mut action = vec![0.0; outputs * components * size];
        for (output, component, axes, factor) in derivatives {
            let mut powers = vec![0; basis.get_dimension()];
            axes.into_iter().for_each(|axis| powers[axis] += 1);
            let monomial = basis.find_index(&powers).ok_or(Error::Unsupported(
                "the degree of a derivative exceeds the order; raise the order",
            ))?;
            action[(output * components + component) * size + monomial] +=
                factor * basis.get_factorial(monomial);
        }
        Ok(OperatorMatrix {
            shape,
            components,
            action,
            is_scaled: matches!(self, Self::Coefficients),
        })
    }

    /// The minimum polynomial order that can estimate this operator.
    pub fn get_degree(&self) -> usize {
        match self {
            Self::Value | Self::Coefficients | Self::Custom(_) => 0,
            Self::Gradient | Self::Divergence | Self::Curl => 1,
            Self::Laplacian | Self::Hessian | Self::CurlCurl => 2,
            Self::Partial(counts) => counts.iter().fold(0, |sum, &count| count.saturating_add(sum)),
            Self::Derivatives(degree) => *degree,
            Self::Mapped(operator, _) => operator.get_degree(),
        }
    }

    /// Whether the operator needs a vector field.
    pub fn takes_vectors(&self) -> bool {
        match self {
            Self::Divergence | Self::Curl | Self::CurlCurl => true,
            Self::Custom(functional) => functional.takes_vectors(),
            Self::Mapped(operator, _) => operator.takes_vectors(),
            _ => false,
        }
    }

    fn get_name(&self) -> &'static str {
        match self {
            Self::Gradient => "the gradient",
            Self::Laplacian => "the Laplacian",
            Self::Hessian => "the Hessian",
            Self::Divergence => "the divergence",
            Self::Curl => "the curl",
            Self::CurlCurl => "curl-curl",
            Self::Mapped(operator, _) => operator.get_name(),
            _ => "the partial derivative",
        }
    }

    /// The shape of the result at one target, and the operator's derivative terms. A custom
    /// functional has no terms.
    fn expand_terms(&self, basis: &Basis) -> Result<(Vec<usize>, Vec<Derivative>)> {
        if self.get_degree() > basis.get_order() {
            return Err(Error::OrderTooLow {
                operator: self.get_name(),
                required: self.get_degree(),
                order: basis.get_order(),
            });
        }
        let d = basis.get_dimension();
        let axes = || 0..d;
        let pairs = || axes().flat_map(|i| axes().map(move |j| (i, j)));
        let repeated =
            |counts: &[usize]| axes().flat_map(|axis| vec![axis; counts[axis]]).collect();
        let curl = |output, i, j| [(output, j, vec![i], 1.0), (output, i, vec![j], -1.0)];
        Ok(match self {
            Self::Value => (vec![], vec![(0, 0, vec![], 1.0)]),
            Self::Gradient => (vec![d], axes().map(|i| (i, 0, vec![i], 1.0)).collect()),
            Self::Laplacian => (vec![], axes().map(|i| (0, 0, vec![i, i], 1.0)).collect()),
            Self::Hessian => {
                (vec![d, d], pairs().map(|(i, j)| (i * d + j, 0, vec![i, j], 1.0)).collect())
            }
            Self::Divergence => (vec![], axes().map(|i| (0, i, vec![i], 1.0)).collect()),
            Self::Curl if d == 2 => (vec![], curl(0, 0, 1).into()),
            Self::Curl if d == 3 => {
                (vec![3], axes().flat_map(|k| curl(k, (k + 1) % 3, (k + 2) % 3)).collect())
            }
            Self::Curl => {
                return Err(Error::Unsupported(
                    "the curl exists only in 2D and 3D; use `Operator::Gradient`",
                ));
            }
            Self::CurlCurl => {
                let terms = |(i, j)| [(i, j, vec![i, j], 1.0), (i, i, vec![j, j], -1.0)];
                (vec![d], pairs().flat_map(terms).collect())
            }
            Self::Partial(counts) => {
                require_shape("derivative counts", &[counts.len()], &[d])?;
                (vec![], vec![(0, 0, repeated(counts), 1.0)])
            }
            Self::Derivatives(degree) => {
                let monomials = (0..basis.get_size()).filter(|&m| basis.get_degree(m) <= *degree);
                let terms: Vec<_> =
                    monomials.map(|m| (m, 0, repeated(basis.get_exponents(m)), 1.0)).collect();
                (vec![terms.len()], terms)
            }
            Self::Coefficients => {
                let term =
                    |m| (m, 0, repeated(basis.get_exponents(m)), 1.0 / basis.get_factorial(m));
                (vec![basis.get_size()], (0..basis.get_size()).map(term).collect())
            }
            Self::Mapped(operator, jacobian) => {
                require_shape("Jacobian", jacobian.shape(), &[d, d])?;
                if matches!(**operator, Self::Coefficients | Self::Custom(_)) {
                    return Err(Error::Unsupported("only a differential operator can be mapped"));
                }
                let (shape, terms) = operator.expand_terms(basis)?;
                (
                    shape,
                    terms.into_iter().flat_map(|term| apply_chain_rule(term, jacobian)).collect(),
                )
            }
            Self::Custom(functional) => (
                Some(functional.get_output_count())
                    .into_iter()
                    .filter(|&outputs| outputs != 1)
                    .collect(),
                vec![],
            ),
        })
    }
}

/// Replaces each ∂/∂xᵢ by Σₐ J\[a, i\] ∂/∂ξₐ.
fn apply_chain_rule(term: Derivative, jacobian: &Array2<f64>) -> Vec<Derivative> {
    let replace_axis = |terms: Vec<Derivative>, position: usize| {
        let pairs = terms
            .iter()
            .flat_map(|term| (0..jacobian.nrows()).map(move |axis| (term.clone(), axis)));
        let replaced = pairs.map(|(mut term, axis)| {
            term.3 *= jacobian[[axis, std::mem::replace(&mut term.2[position], axis)]];
            term
        });
        replaced.filter(|term| term.3 != 0.0).collect()
    };
    (0..term.2.len()).fold(vec![term], replace_axis)
}

/// The axes of the sample shape [N, …] that enumerate fields. If a field has several `inputs` per
/// point, they are the last axis.
pub(crate) fn get_field_axes(shape: &[usize], points: usize, inputs: usize) -> Result<&[usize]> {
    match shape {
        [rows, fields @ ..] if *rows == points && inputs == 1 => Ok(fields),
        [rows, fields @ .., last] if *rows == points && *last == inputs => Ok(fields),
        _ if inputs == 1 => Err(Error::from_shape(
            "samples",
            shape,
            format!("[{points}] or [{points}, …], a row per point"),
        )),
        _ => {
            let expected = format!(
                "[{points}, {inputs}]: the operator takes a vector field of {inputs} components"
            );
            Err(Error::from_shape("samples", shape, expected))
        }
    }
}
