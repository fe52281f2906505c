//! Predictors of a short vector from its own recent past, and the linear one.

use ndarray::{Array2, Array3, ArrayView2, ArrayView3, Axis, s};
use sciml_dmd::linalg::{Svd, compute_product, compute_squared_norm, scale_rows};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::HISTORY;
use crate::{Result, algebra::SelectedBackend, error::require_shape};

/// The rows of a window: the value, and then its velocities, newest first.
pub(crate) const WINDOW: usize = HISTORY + 1;

/// Directions of a regression that are weaker than this fraction hold only rounding.
const RANK_TOLERANCE: f64 = 1e-9;
/// The tuning runs may choose a ridge of one of these fractions of the strongest direction.
const RIDGES: [f64; 8] = [1e-4, 1e-3, 3e-3, 1e-2, 3e-2, 0.1, 0.3, 1.0];

/// Samples of what a vector did next.
#[derive(Clone, Debug)]
pub struct Windows {
    /// [S, 1 + `HISTORY`, c]: the value, and then its velocities, newest first.
    pub recent: Array3<f64>,
    /// [S, c]: the change that followed.
    pub next: Array2<f64>,
}

impl Windows {
    /// [S, c]: the next change less the last.
    pub(crate) fn compute_accelerations(&self) -> Array2<f64> {
        &self.next - &self.recent.index_axis(Axis(1), 1)
    }

    /// From samples that each hold a window and then the change, row by row.
    pub(crate) fn from_values(values: &[f64], width: usize) -> Self {
        let shape = (values.len() / ((WINDOW + 1) * width), WINDOW + 1, width);
        let all = ArrayView3::from_shape(shape, values).expect("the samples are whole");
        let (recent, next) = all.split_at(Axis(1), WINDOW);
        Self { recent: recent.to_owned(), next: next.index_axis(Axis(1), 0).to_owned() }
    }
}

/// What advances the coefficients of a [`Reduced`](super::Reduced) model.
pub trait Predictor: Serialize + DeserializeOwned {
    /// The name of the reduced model with this predictor.
    const NAME: &'static str;

    /// Learns from windows forwards and backwards in time. The tuning ones may be empty.
    fn fit(&mut self, training: &[Windows; 2], tuning: &[Windows; 2]) -> Result<()>;

    /// The next change [S, c] of each window.
    fn predict(&self, recent: ArrayView3<f64>, backwards: bool) -> Result<Array2<f64>>;
}

/// The least-squares linear map: DMD with delays, about a fitted mean. Where that helps on the
/// tuning runs, a ridge draws it towards constant velocity.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Linear {
    /// Forwards and backwards, each [`WINDOW` · c + 1, c] in row order.
    maps: [Vec<f64>; 2],
}

/// Each window as a row, and a 1.
fn build_design_matrix(recent: ArrayView3<f64>) -> Array2<f64> {
    let (samples, rows, width) = recent.dim();
    Array2::from_shape_fn((samples, rows * width + 1), |(sample, column)| {
        recent.get((sample, column / width, column % width)).copied().unwrap_or(1.0)
    })
}

/// The map of least tuning error, among the plain fit of the accelerations and those with a ridge.
fn fit_map(training: &Windows, tuning: &Windows) -> Result<Array2<f64>> {
    let mut design_matrix = build_design_matrix(training.recent.view());
    let scales =
        design_matrix.map_axis(Axis(0), |c| c.dot(&c).sqrt().max(f64::MIN_POSITIVE).recip());
    design_matrix *= &scales;
    let (svd, width) =
        (Svd::new(&SelectedBackend {}, design_matrix.view())?, training.next.ncols());
    let rank = svd.compute_rank(RANK_TOLERANCE);
    let plain = svd.whiten_targets(rank, training.compute_accelerations().view());
    let held_out = build_design_matrix(tuning.recent.view());
    let candidate = |ridge: f64| {
        let kept = |row: usize| (1.0 + (ridge * svd.values[0] / svd.values[row]).powi(2)).recip();
        let map = compute_product(
            svd.right.slice(s![..rank, ..]).t(),
            scale_rows(plain.clone(), kept).view(),
        );
        let mut map = scale_rows(map, |row| scales[row]);
        map.slice_mut(s![width..2 * width, ..]).diag_mut().mapv_inplace(|weight| weight + 1.0);
        (
            compute_squared_norm(
                (compute_product(held_out.view(), map.view()) - &tuning.next).view(),
            ),
            map,
        )
    };
    let select_minimum =
        |best: (f64, _), other: (f64, _)| if other.0 < best.0 { other } else { best };
    Ok(RIDGES.into_iter().map(candidate).fold(candidate(0.0), select_minimum).1)
}

impl Predictor for Linear {
    const NAME: &'static str = "dmd";

    fn fit(&mut self, training: &[Windows; 2], tuning: &[Windows; 2]) -> Result<()> {
        for (direction, map) in self.maps.iter_mut().enumerate() {
            *map = fit_map(&training[direction], &tuning[direction])?.into_iter().collect();
        }
        Ok(())
    }

    fn predict(&self, recent: ArrayView3<f64>, backwards: bool) -> Result<Array2<f64>> {
        let (design_matrix, map) =
            (build_design_matrix(recent), &self.maps[usize::from(backwards)]);
        let shape = (design_matrix.ncols(), recent.dim().2);
        require_shape(
            map.len() == shape.0 * shape.1,
            "windows",
            recent.shape(),
            "that of the fit",
        )?;
        Ok(compute_product(
            design_matrix.view(),
            ArrayView2::from_shape(shape, map).expect("it was checked"),
        ))
    }
}
