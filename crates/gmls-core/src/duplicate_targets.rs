//! Coincident targets, which need only one fit per set.

use ndarray::{ArrayViewMut1, Axis};
use rayon::prelude::*;

use crate::{
    Operator, Real,
    plan::{Plan, RadiusRule},
};

/// Up to this multiplicity, as at the shared vertices of a mesh, fitting every duplicate is cheaper
/// than detecting them.
const MAX_UNGROUPED_MULTIPLICITY: usize = 8;

/// The sets of duplicate targets, and which of their members are skipped.
#[derive(Default)]
pub(crate) struct DuplicateTargets {
    /// The rows of each set, ascending.
    pub sets: Vec<Vec<u32>>,
    /// The number of fitted members per set.
    fitted_count: usize,
    is_skipped: Vec<bool>,
}

impl DuplicateTargets {
    /// Skips all but the first `fitted_count` members of each set: n duplicates would otherwise
    /// cost n fits of n neighbours each. Targets are duplicates only if all their per-target inputs
    /// are equal.
    pub fn from_plan(plan: &Plan, operators: &[Operator], fitted_count: usize) -> Self {
        let is_custom = |operator: &Operator| matches!(operator, Operator::Custom(_));
        if plan
            .deduplicated
            .is_none_or(|&(_, max_multiplicity)| max_multiplicity <= MAX_UNGROUPED_MULTIPLICITY)
            || operators.iter().any(is_custom)
        {
            return Self::default();
        }
        let positions = plan.collect_target_positions();
        let radii = if let RadiusRule::Fixed(radii @ [_, _, ..]) = plan.rule { radii } else { &[] };
        let key = |row: u32| {
            let row = row as usize;
            let normal = plan.normals.into_iter().flat_map(move |all| all.row(row));
            let slopes = plan.normal_derivatives.into_iter();
            let slopes = slopes.flat_map(move |all| all.index_axis(Axis(0), row));
            let frame = plan.frames.into_iter().flat_map(move |all| all[row].as_flattened());
            let given = positions.row(row).into_iter().chain(radii.get(row)).chain(frame);
            let given = given.chain(normal).chain(slopes).map(|x| x.to_bits());
            given.chain([u64::from(plan.is_outside(row))])
        };
        let mut rows: Vec<u32> = (0..positions.nrows() as u32).collect();
        rows.par_sort_unstable_by(|&a, &b| key(a).cmp(key(b)).then(a.cmp(&b)));
        let sets = rows
            .chunk_by(|&a, &b| key(a).eq(key(b)))
            .filter(|members| members.len() > fitted_count);
        let sets: Vec<_> = sets.map(<[u32]>::to_vec).collect();
        let mut is_skipped = vec![false; rows.len()];
        for &row in sets.iter().flat_map(|members| &members[fitted_count..]) {
            is_skipped[row as usize] = true;
        }
        Self { sets, fitted_count, is_skipped }
    }

    #[inline]
    pub fn should_skip(&self, row: usize) -> bool {
        self.is_skipped.get(row) == Some(&true)
    }

    /// Each skipped row, with the first row of its set.
    pub fn iter_skipped(&self) -> impl Iterator<Item = (usize, usize)> {
        self.sets.iter().flat_map(|members| {
            members[self.fitted_count..].iter().map(|&row| (row as usize, members[0] as usize))
        })
    }

    /// Redistributes the incoming gradients of each set onto its fitted members, preserving their
    /// sum: member c gets a probe in column c only, and the last member gets the remainder. The
    /// column count is `fitted_count` − 1.
    pub fn build_probes(&self, incoming: &[f64]) -> Vec<f64> {
        let (mut probes, width) = (incoming.to_vec(), self.fitted_count - 1);
        for (members, column) in
            self.sets.iter().flat_map(|members| (0..width).map(move |c| (members, c)))
        {
            let at = |&row: &u32| row as usize * width + column;
            let values = members.iter().map(|row| incoming[at(row)]);
            let size = values.clone().fold(0.0, |maximum, value| value.abs().max(maximum));
            members.iter().for_each(|row| probes[at(row)] = 0.0);
            probes[at(&members[column])] = size;
            probes[at(&members[width])] = values.sum::<f64>() - size;
        }
        probes
    }

    /// Converts the per-target gradients computed with [`build_probes`](Self::build_probes) into
    /// those for `incoming`, in which they are linear.
    pub fn expand_gradients<T: Real>(
        &self,
        incoming: &[f64],
        probes: &[f64],
        mut gradients: ArrayViewMut1<T>,
    ) {
        for members in &self.sets {
            let width = self.fitted_count - 1;
            let slope = |(column, &row): (usize, &u32)| match probes[row as usize * width + column]
            {
                0.0 => 0.0,
                probe => gradients[row as usize].to_double() / probe,
            };
            let slopes: Vec<f64> = members[..width].iter().enumerate().map(slope).collect();
            for &row in members {
                // An unsolved target has zero slopes, and must give zero even for a NaN gradient.
                let terms = slopes.iter().zip(&incoming[row as usize * width..]);
                let terms = terms.filter(|(slope, _)| **slope != 0.0);
                gradients[row as usize] =
                    T::from_f64(terms.map(|(slope, value)| slope * value).sum());
            }
        }
    }
}
