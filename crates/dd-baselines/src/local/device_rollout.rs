//! A rollout whose state stays on a GPU. The host uploads only what the run prescribes: the initial
//! frames, and later ones in which particles are absent or driven.

use std::collections::VecDeque;

use gmls_nn::TensorGpu;
use ndarray::{Array3, Axis};
use sciml_train::{
    tch::{Kind, Tensor},
    to_tensor,
};

use super::{
    LocalNetwork,
    device_features::{DeviceRecent, DeviceUnits, upload_flags},
    fitted::FittedNetwork,
};
use crate::{
    Error, HISTORY, Motion, Result,
    error::require,
    forecast::{forecaster::validate_rollout, motion::wrap_into_box},
};

/// The velocities of [`Recent`](crate::Recent), from the frames `past`, newest first. A young
/// particle repeats its first velocity, which for a new one leads to the frame `next`.
fn compute_velocities(
    past: &VecDeque<Tensor>,
    next: Option<&Tensor>,
    count: usize,
) -> Result<Vec<Tensor>> {
    let mut velocities: Vec<Tensor> = Vec::new();
    let mut is_young = past[0].f_isnan()?;
    for lag in 0..count {
        let substitute = match (velocities.last(), next) {
            (Some(later), _) => later.shallow_clone(),
            (None, Some(next)) => next.f_sub(&past[0])?.f_nan_to_num(0.0, None, None)?,
            (None, None) => past[0].f_zeros_like()?,
        };
        let Some(earlier) = past.get(lag + 1) else {
            velocities.push(substitute);
            continue;
        };
        is_young = is_young.f_logical_or(&earlier.f_isnan()?)?;
        velocities.push(substitute.f_where_self(&is_young, &past[lag].f_sub(earlier)?)?);
    }
    Ok(velocities)
}

impl<N: LocalNetwork> FittedNetwork<N> {
    /// As [`Forecaster::roll_out`](crate::Forecaster::roll_out).
    pub fn roll_out_on_gpu(
        &self,
        gpu: &TensorGpu,
        motion: &Motion,
        frame: usize,
        steps: usize,
    ) -> Result<Array3<f64>> {
        validate_rollout(motion, frame, steps)?;
        let (paths, history) =
            (motion.get_unwrapped_positions(), self.units.history.clamp(1, HISTORY));
        let ((frame_count, particle_count, dimension), fitted) =
            (paths.dim(), self.units.get_dimension());
        require(
            dimension == fitted,
            "the dimension",
            dimension,
            format_args!("{fitted}, as in training"),
        )?;
        let get_frame = |index: usize| paths.index_axis(Axis(0), index.min(frame_count - 1));
        let upload_frame = |index| -> Result<_> {
            Ok(to_tensor(get_frame(index))?.f_to_device(gpu.get_device())?)
        };
        let is_complete =
            |index| !get_frame(index).column(0).fold(false, |found, x| found | x.is_nan());
        let units = DeviceUnits::new(gpu, &self.units, motion.boundaries())?;
        let (driven, has_driven) = (
            upload_flags(gpu, motion.get_driven_flags())?,
            motion.get_driven_flags().contains(&true),
        );
        let mut past: VecDeque<_> = (frame.saturating_sub(history)..=frame)
            .rev()
            .map(upload_frame)
            .collect::<Result<_>>()?;
        let mut completeness = [frame > 0 && is_complete(frame - 1), is_complete(frame)];

        let mut forecast = Array3::zeros((steps, particle_count, dimension));
        for (step, mut points) in forecast.outer_iter_mut().enumerate() {
            let is_next_complete = is_complete(frame + step + 1);
            let is_free = !has_driven && completeness == [true; 2] && is_next_complete;
            completeness = [completeness[1], is_next_complete];
            let given = (!is_free).then(|| upload_frame(frame + step + 1)).transpose()?;
            let velocities = compute_velocities(&past, given.as_ref(), history)?;
            let all = DeviceRecent {
                positions: past[0].shallow_clone(),
                velocities,
                driven: driven.shallow_clone(),
            };
            let (forecast_part, next) = match &given {
                None => {
                    let next = self.advance_positions(&units, &all)?;
                    (next.shallow_clone(), next)
                }
                Some(given) => {
                    let previous = past.get(1).map_or_else(
                        || given.f_full_like(f64::NAN),
                        |frame| Ok(frame.shallow_clone()),
                    )?;
                    let is_given =
                        previous.f_add(&past[0])?.f_add(given)?.f_isnan()?.f_logical_or(&driven)?;
                    let moved = self.advance_present(&units, &all)?;
                    (moved.f_masked_fill(&is_given, 0.0)?, given.f_where_self(&is_given, &moved)?)
                }
            };
            if !forecast_part.f_sum(Kind::Double)?.f_double_value(&[])?.is_finite() {
                return Err(Error::Diverged { model: N::NAME, step: step + 1 });
            }
            let len = points.len();
            next.f_copy_data(points.as_slice_mut().unwrap_or_default(), len)?;
            wrap_into_box(motion.boundaries(), points);
            past.push_front(next);
            past.truncate(history + 1);
        }
        Ok(forecast)
    }

    fn advance_positions(&self, units: &DeviceUnits, recent: &DeviceRecent) -> Result<Tensor> {
        if recent.positions.numel() == 0 {
            return Ok(recent.positions.shallow_clone());
        }
        let accelerations = self.compute_device_accelerations(&units.build_features(recent)?)?;
        Ok(recent.positions.f_add(&units.integrate_step(recent, &accelerations)?)?)
    }

    /// As [`advance_positions`](Self::advance_positions), where NaN marks absent particles.
    fn advance_present(&self, units: &DeviceUnits, all: &DeviceRecent) -> Result<Tensor> {
        let rows = all.positions.f_select(1, 0)?.f_isfinite()?.f_nonzero()?.f_view(-1)?;
        let select_rows = |tensor: &Tensor| tensor.f_index_select(0, &rows);
        let present = DeviceRecent {
            positions: select_rows(&all.positions)?,
            velocities: all.velocities.iter().map(select_rows).collect::<Result<_, _>>()?,
            driven: select_rows(&all.driven)?,
        };
        Ok(all.positions.f_index_copy(0, &rows, &self.advance_positions(units, &present)?)?)
    }
}
