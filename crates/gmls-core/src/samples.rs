//! A field's samples, in cell order.

use ndarray::{Array2, ArrayViewD};
use rayon::prelude::*;

use crate::{
    Cloud, Real, Reconstruction,
    error::{Error, Result, require_shape},
    lanes::{Lanes, as_flat_mut, iter_lanes, resize_zeroed},
    local::LocalSolver,
    mask_boundary::find_extrapolated_points,
    neighbours::Targets,
    plan::Plan,
};

/// Copies of fewer rows run on one thread.
const ROWS_PER_JOB: usize = 4096;

pub(crate) struct Samples<'a> {
    /// [sorted index, column].
    values: Vec<f64>,
    pub columns: usize,
    /// [target, column].
    normal_derivatives: Option<&'a [f64]>,
}

/// An array [N, …] as [N, columns], copied only if it is not in standard order.
pub(crate) fn as_table<T: Real>(
    array: ArrayViewD<'_, T>,
) -> ndarray::CowArray<'_, T, ndarray::Ix2> {
    let shape =
        (array.shape().first().copied().unwrap_or(1), array.shape().iter().skip(1).product());
    match array.to_slice() {
        Some(values) => ndarray::ArrayView2::from_shape(shape, values).map(Into::into),
        None => Array2::from_shape_vec(shape, array.iter().copied().collect()).map(Into::into),
    }
    .expect("the shape was made from the array's own")
}

impl Reconstruction<'_> {
    /// Plans the fit on the points whose samples contain no NaN, and calls `work` with the plan.
    pub(crate) fn with_samples<T: Real, Output>(
        &self,
        samples: ArrayViewD<T>,
        work: impl FnOnce(&Plan, &Samples) -> Result<Output>,
    ) -> Result<Output> {
        crate::operator::get_field_axes(samples.shape(), self.cloud.len(), 1)?;
        let normal_derivatives = self.normal_derivatives.as_ref();
        if let Some(values) = normal_derivatives {
            let expected = [&[self.get_target_count()], &samples.shape()[1..]].concat();
            require_shape("normal derivatives", values.shape(), &expected)?;
        }
        let table = as_table(samples);
        let run = |fit: &Reconstruction| {
            let plan = Plan::new(fit)?;
            let values = gather_in_cell_order(
                fit.cloud,
                table.as_slice().unwrap_or_default(),
                table.ncols(),
            );
            let normal_derivatives = normal_derivatives.and_then(|values| values.as_slice());
            work(&plan, &Samples { values, columns: table.ncols(), normal_derivatives })
        };
        if table.fold(true, |all, value| all & value.is_finite()) {
            return run(self);
        }
        if let Some(row) =
            table.outer_iter().position(|row| row.iter().any(|value| value.is_infinite()))
        {
            return Err(Error::InfiniteSample { row });
        }
        let kept: Vec<bool> =
            table.outer_iter().map(|row| row.iter().all(|value| !value.is_nan())).collect();
        let (positions, cloud) =
            (Plan::new(self)?.collect_target_positions(), self.cloud.select_sources(&kept));
        let outside = match self.targets {
            Targets::Samples => {
                find_extrapolated_points(self.cloud, positions.view(), &kept, &cloud)?
            }
            Targets::Other { .. } => Vec::new(),
        };
        run(&Reconstruction {
            cloud: &cloud,
            targets: Targets::from_wrapped(&cloud.index, positions.into_raw_vec_and_offset().0),
            outside: &outside,
            ..self.clone()
        })
    }
}

fn gather_in_cell_order<T: Real>(cloud: &Cloud, table: &[T], columns: usize) -> Vec<f64> {
    let rows = &cloud.index.cells.rows;
    let mut values = vec![0.0; rows.len() * columns];
    let sorted_indices = values.par_chunks_mut(columns.max(1)).zip(rows).with_min_len(ROWS_PER_JOB);
    sorted_indices.for_each(|(values, &row)| {
        values
            .iter_mut()
            .zip(&table[row as usize * columns..])
            .for_each(|(to, from)| *to = from.to_double());
    });
    values
}

impl Samples<'_> {
    /// The number of independent fits over the columns.
    pub fn get_fit_count(&self, plan: &Plan) -> usize {
        self.columns / plan.inputs
    }

    /// Fits one field, and stores its samples [input, slot] in `gathered`.
    pub fn fit_field(
        &self,
        plan: &Plan,
        local: &mut LocalSolver,
        field: usize,
        gathered: &mut Vec<Lanes>,
        coefficients: &mut [Lanes],
    ) {
        let slots = local.patch.slots;
        for (input, gathered) in
            resize_zeroed(gathered, plan.inputs * slots).chunks_mut(slots).enumerate()
        {
            let (gathered, values) =
                (as_flat_mut(gathered), &self.values[field * plan.inputs + input..]);
            for lane in iter_lanes(local.solved) {
                for (entry, sorted_index) in local.patch.iter_members(lane) {
                    gathered[entry] = values[sorted_index * self.columns];
                }
            }
        }
        let prescribed = self.normal_derivatives.map_or(Lanes::ZERO, |values| {
            Lanes::from_fn(|lane| values[local.group.rows[lane] * self.columns + field])
        });
        local.fit_coefficients(plan, gathered, prescribed, coefficients);
    }
}
