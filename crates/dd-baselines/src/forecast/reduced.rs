//! Models that advance the coefficients of a reduction.

use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use sciml_base::periodic::compute_minimum_image;
use serde::{Deserialize, Serialize};

use super::{
    Example, Examples, Forecaster, Motion, Predictor, Recent, Windows,
    motion::wrap_into_box,
    predictor::WINDOW,
    reduction::{Reduction, Restricted, Sizes},
};
use crate::{Error, Result, Saved};

/// The most frames that a predictor learns from, in each direction of time.
const MAX_WINDOWS: usize = 6000;
/// The frames that are held at once, to be reduced side by side.
const FRAMES_PER_CHUNK: usize = 128;

/// All positions reduced to the subspace of their DMD modes, and a predictor of the coefficients.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reduced<P> {
    /// The number of modes; 20 by default.
    pub rank: usize,
    /// Whether the part of the state outside the modes is carried along, at a fitted fraction of its
    /// velocity, as by default. Otherwise each forecast lies in the subspace.
    pub keep_residual: bool,
    /// What advances the coefficients.
    pub predictor: P,
    #[serde(rename = "residual_share")]
    residual_fraction: f64,
    #[serde(skip)]
    reduction: Option<Reduction>,
}

impl<P: Default> Default for Reduced<P> {
    fn default() -> Self {
        Self::new(20, P::default())
    }
}

impl<P> Reduced<P> {
    /// A model that is yet to be fitted.
    pub fn new(rank: usize, predictor: P) -> Self {
        Self { rank, keep_residual: true, predictor, residual_fraction: 0.0, reduction: None }
    }
}

/// The centred positions and the velocities, each as a row, and a spare row.
fn stack_rows(recent: &Recent, restricted: &Restricted) -> Array2<f64> {
    let mut rows = Array2::zeros((WINDOW + 1, restricted.mean.len()));
    rows.iter_mut()
        .zip(recent.positions.iter().chain(&recent.velocities))
        .for_each(|(to, &x)| *to = x);
    // Which image of a particle a run happens to follow must not matter.
    let periods = recent.boundaries.iter().map(|boundary| boundary.get_period()).cycle();
    for ((x, mean), period) in rows.row_mut(0).into_iter().zip(&restricted.mean).zip(periods) {
        *x = compute_minimum_image(*x - mean, period);
    }
    rows
}

/// The windows of the coefficients, and the fraction of its velocity that the residual keeps.
fn collect_windows(reduction: &Reduction, examples: &Examples) -> Result<(Windows, f64)> {
    let reduce = |example: &Example| -> Result<_> {
        let restricted = reduction.restrict_to_frame(&example.recent)?;
        let mut rows = stack_rows(&example.recent, &restricted);
        rows.row_mut(WINDOW).assign(&Array1::from_iter(example.next.iter().copied()));
        let coefficients = restricted.encode(rows.view());
        let residual = rows - restricted.decode(coefficients.view());
        Ok((coefficients, [WINDOW, 1].map(|row| residual.row(1).dot(&residual.row(row)))))
    };
    let (mut values, mut kept, mut total_norm) = (Vec::new(), 0.0, f64::MIN_POSITIVE);
    let mut examples = examples.spread(MAX_WINDOWS).peekable();
    while examples.peek().is_some() {
        let chunk = Vec::from_iter(examples.by_ref().take(FRAMES_PER_CHUNK));
        let reduced: Result<Vec<_>> = chunk.par_iter().map(reduce).collect();
        for (coefficients, overlaps) in reduced? {
            (kept, total_norm) = (kept + overlaps[0], total_norm + overlaps[1]);
            values.extend(coefficients.iter());
        }
    }
    Ok((Windows::from_values(&values, reduction.sizes.rank), (kept / total_norm).clamp(0.0, 1.0)))
}

impl<P: Predictor> Reduced<P> {
    fn get_reduction(&self) -> Result<&Reduction> {
        self.reduction.as_ref().ok_or(Error::NotFitted(P::NAME))
    }

    /// A true frame [N, d] as the modes alone can show it: the projection floor.
    ///
    /// # Errors
    /// If there is no such frame, or the model is not fitted or is of another dimension.
    pub fn project(&self, motion: &Motion, frame: usize) -> Result<Array2<f64>> {
        let mut points = motion.get_frame(frame)?;
        let recent = Recent::new(motion, motion.get_directed_paths(false), frame);
        let restricted = self.get_reduction()?.restrict_to_frame(&recent)?;
        let coefficients = restricted.encode(stack_rows(&recent, &restricted).slice(s![..1, ..]));
        let projected = restricted.decode(coefficients.view()) + &restricted.mean;
        let dimension = points.ncols();
        for (index, &x) in projected.iter().enumerate() {
            points[[recent.ids[index / dimension], index % dimension]] = x;
        }
        wrap_into_box(motion.boundaries(), points.view_mut());
        Ok(points)
    }

    fn compute_displacement(&self, recent: &Recent, backwards: bool) -> Result<Array2<f64>> {
        let restricted = self.get_reduction()?.restrict_to_frame(recent)?;
        let rows = stack_rows(recent, &restricted);
        let mut coefficients = restricted.encode(rows.view());
        let window = coefficients.slice(s![..WINDOW, ..]).insert_axis(Axis(0));
        let change = self.predictor.predict(window, backwards)?;
        coefficients.row_mut(WINDOW).assign(&change.row(0));
        let modal = restricted.decode(coefficients.view());
        let (row, fraction) =
            if self.keep_residual { (1, self.residual_fraction) } else { (0, -1.0) };
        let steps_by_particle = (&rows.row(row) - &modal.row(row)) * fraction + modal.row(WINDOW);
        Ok(steps_by_particle
            .into_shape_with_order(recent.positions.dim())
            .expect("a value for each coordinate"))
    }
}

impl<P: Predictor> Forecaster for Reduced<P> {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn fit(&mut self, training: &[Motion], tuning: &[Motion]) -> Result<()> {
        self.reduction = None;
        let slots = training.iter().map(Motion::get_particle_count).max().unwrap_or(0);
        let reduction =
            Reduction::fit(&Examples::for_training(training, false)?, slots, self.rank)?;
        let of = |runs, backwards| collect_windows(&reduction, &Examples::new(runs, backwards)?);
        let (forwards, fraction) = of(training, false)?;
        let tuning = [of(tuning, false)?.0, of(tuning, true)?.0];
        self.predictor.fit(&[forwards, of(training, true)?.0], &tuning)?;
        (self.residual_fraction, self.reduction) = (fraction, Some(reduction));
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> Result<Array2<f64>> {
        self.compute_displacement(recent, false)
    }

    fn predict_backward_displacement(&self, reversed: &Recent) -> Result<Array2<f64>> {
        self.compute_displacement(reversed, true)
    }

    fn to_saved(&self) -> Result<Saved> {
        let reduction = self.get_reduction()?;
        Ok(reduction.add_arrays(Saved::new(P::NAME, &(self, reduction.sizes))?))
    }

    fn from_saved(saved: &Saved) -> Result<Self> {
        let (model, sizes): (Self, Sizes) = saved.description(P::NAME)?;
        Ok(Self { reduction: Some(Reduction::from_saved(saved, sizes)?), ..model })
    }
}
