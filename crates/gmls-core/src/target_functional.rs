//! The target functional of an operator, as a sparse map from scaled coefficients to results.

use std::sync::Arc;

use crate::{
    Functional, Operator,
    error::Result,
    functional::check_sites,
    lanes::{Lanes, dispatch_simd, iter_lanes},
    local::LocalSolver,
    operator::OperatorMatrix,
    plan::Plan,
    sampling::fill_inverse_powers,
};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Term {
    pub output: usize,
    /// The index into the coefficients [component, monomial].
    pub coefficient: usize,
    pub degree: usize,
    /// The index into the action.
    entry: usize,
}

#[derive(Debug)]
pub(crate) struct TargetFunctional {
    /// The number of polynomials per field.
    pub components: usize,
    /// The number of samples per point and field.
    pub inputs: usize,
    pub shape: Vec<usize>,
    /// Ascending by output.
    pub terms: Vec<Term>,
    /// Whether the results are coefficients of the scaled basis, and so depend on the radius.
    pub scaled: bool,
    action: Vec<f64>,
    custom: Option<Arc<dyn Functional>>,
}

/// The factor of each term of a target functional, for one group.
#[derive(Default)]
pub(crate) struct TermFactors {
    pub per_term: Vec<Lanes>,
    powers: Vec<Lanes>,
    action: Vec<f64>,
}

impl TargetFunctional {
    pub fn new(plan: &Plan, operator: &Operator) -> Result<Self> {
        let (basis, size) = (&plan.basis, plan.basis.get_size());
        let OperatorMatrix { mut shape, components: input_components, action, is_scaled: scaled } =
            operator.to_matrix(basis)?;
        let outputs: usize = shape.iter().product();
        let custom = match operator {
            Operator::Custom(functional) => {
                check_sites(functional.as_ref(), "targets", plan.cloud, || {
                    plan.collect_target_positions()
                })?;
                Some(Arc::clone(functional))
            }
            _ => None,
        };

        // In a vector space, an operator on scalars is repeated for each component.
        let components = input_components.max(plan.space.components);
        let copies = components / input_components;
        if copies > 1 {
            shape.insert(0, copies);
        }
        let mut terms = Vec::new();
        for copy in 0..copies {
            let used = (0..action.len()).filter(|&entry| custom.is_some() || action[entry] != 0.0);
            terms.extend(used.map(|entry| Term {
                output: copy * outputs + entry / (input_components * size),
                coefficient: copy * size + entry % (input_components * size),
                degree: basis.get_degree(entry % size),
                entry,
            }));
        }
        let inputs = components / plan.space.components * plan.inputs;
        Ok(Self { components, inputs, shape, terms, scaled, action, custom })
    }

    pub fn get_output_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// Converts the action from the units of the coordinates to the scaled basis.
    pub fn compute_factors(&self, plan: &Plan, local: &LocalSolver, factors: &mut TermFactors) {
        factors.powers.resize(plan.basis.get_order() + 1, Lanes::ZERO);
        factors.per_term.resize(self.terms.len(), Lanes::ZERO);
        let radius = if self.scaled { Lanes::splat(1.0) } else { local.radius };
        dispatch_simd!(_ => {
            fill_inverse_powers(radius, &mut factors.powers);
            for (factor, term) in factors.per_term.iter_mut().zip(&self.terms) {
                *factor = factors.powers[term.degree] * self.action[term.entry];
            }
        });
        let Some(functional) = &self.custom else { return };
        for lane in iter_lanes(local.solved) {
            factors.action.clone_from(&self.action);
            functional.apply_to_monomials(local.group.rows[lane], &plan.basis, &mut factors.action);
            for (factor, term) in factors.per_term.iter_mut().zip(&self.terms) {
                factor[lane] = factors.powers[term.degree][lane] * factors.action[term.entry];
            }
        }
        if local.patch.is_single_target {
            factors.per_term.iter_mut().for_each(|factor| *factor = Lanes::splat(factor[0]));
        }
    }
}
