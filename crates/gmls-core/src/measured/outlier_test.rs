//! The comparison of one sample with fits of its neighbours.

use ndarray::ArrayView2;

use crate::{
    Basis,
    least_squares::{PolynomialFit, dot},
    principal_axes::{PointTable, PrincipalAxes},
};

/// In standard deviations. Of a million normal samples, under a hundred exceed it.
const OUTLIER_THRESHOLD: f64 = 4.0;

/// A truncation error at the edge of a fit is up to this many times the scatter within it.
const EXTRAPOLATION_FACTOR: f64 = 3.0;

/// Likewise for the fine fit, which at a cusp or a pole misses a valid sample by this much.
const FINE_EXTRAPOLATION_FACTOR: f64 = 8.0;

/// The scatter of the fine fit counts as at least this fraction of the usual residual of order 2.
const MIN_RELATIVE_SCATTER: f64 = 0.1;

/// A sample against a fit of its neighbours.
struct Comparison {
    is_predicted: bool,
    /// Whether the fit's own residuals are only noise.
    is_smooth: bool,
    /// The index of the neighbour with the largest residual.
    worst_index: usize,
}

pub(super) struct OutlierTest<'a> {
    pub basis: Basis,
    pub fine_basis: Basis,
    pub points: PointTable,
    pub samples: ArrayView2<'a, f64>,
    pub deviations: Vec<f64>,
}

impl OutlierTest<'_> {
    /// The coordinates of `patch` relative to `row`, in the tangent plane on a surface.
    fn list_offsets(&self, row: usize, patch: &[u32]) -> Vec<f64> {
        let (dimension, offsets) =
            (self.basis.get_dimension(), self.points.list_offsets(row, patch));
        match dimension < self.points.get_dimension() {
            true => PrincipalAxes::new(&offsets).whiten_offsets(&offsets, dimension),
            false => offsets.iter().flat_map(|offset| &offset[..dimension]).copied().collect(),
        }
    }

    /// The sample of `patch` that fits worst is left out, since it may be an outlier too.
    pub fn contradicts_fine_fit(&self, row: usize, patch: &[u32]) -> bool {
        let compare_patch = |patch: &[u32]| {
            self.compare_with_fit(&self.fine_basis, row, &self.list_offsets(row, patch), patch)
        };
        let Some(Comparison { is_predicted, worst_index, .. }) = compare_patch(patch) else {
            return false;
        };
        let trimmed = [&patch[..worst_index], &patch[worst_index + 1..]].concat();
        !is_predicted || compare_patch(&trimmed).is_some_and(|it| !it.is_predicted)
    }

    /// `patch` holds the nearest samples that are not candidates, nearest first.
    pub fn is_outlier(&self, row: usize, patch: &[u32]) -> bool {
        let (dimension, offsets) = (self.basis.get_dimension(), self.list_offsets(row, patch));
        // The fit on the nearest members of the half-space of `direction`.
        let compare_side = |direction: &[f64], count: usize| {
            let members = offsets
                .chunks(dimension)
                .zip(patch)
                .filter(|(offset, _)| dot(offset, direction) >= 0.0);
            let (coordinates, rows): (Vec<_>, Vec<u32>) = members.take(count).unzip();
            (rows.len() >= 2 * self.basis.get_size())
                .then(|| self.compare_with_fit(&self.basis, row, &coordinates.concat(), &rows))
                .flatten()
        };
        match compare_side(&[0.0; 3], patch.len() / 2) {
            Some(Comparison { is_predicted: true, .. }) | None => false,
            Some(Comparison { is_smooth: true, .. }) => true,
            Some(_) => {
                let sides = (0..3usize.pow(dimension as u32))
                    .map(|code| [1, 3, 9].map(|unit| (code / unit % 3) as f64 - 1.0));
                !sides.into_iter().any(|side| {
                    compare_side(&side, 5 * self.basis.get_size() / 2)
                        .is_some_and(|it| it.is_predicted)
                })
            }
        }
    }

    fn compare_with_fit(
        &self,
        basis: &Basis,
        row: usize,
        offsets: &[f64],
        rows: &[u32],
    ) -> Option<Comparison> {
        let scale = offsets.iter().fold(f64::MIN_POSITIVE, |max, x| x.abs().max(max));
        let fit = PolynomialFit::new(
            basis,
            &Vec::from_iter(offsets.iter().map(|x| x / scale)),
            &vec![1.0; rows.len()],
        );
        let spread = (1.0 + fit.compute_leverage()).sqrt();
        let (mut is_predicted, mut is_smooth, mut worst) = (true, true, (0.0, 0));
        for (values, &deviation) in self.samples.columns().into_iter().zip(&self.deviations) {
            let differences =
                Vec::from_iter(rows.iter().map(|&other| values[other as usize] - values[row]));
            let (error, residuals) = fit.compute_residuals(&differences);
            let scatter = (dot(&residuals, &residuals)
                / rows.len().saturating_sub(basis.get_size()) as f64)
                .sqrt();
            let is_noise = scatter < 2.0 * deviation;
            let scale = match basis.get_size() > self.basis.get_size() {
                true => FINE_EXTRAPOLATION_FACTOR * scatter.max(MIN_RELATIVE_SCATTER * deviation),
                false if is_noise => deviation.max(scatter),
                false => EXTRAPOLATION_FACTOR * scatter,
            };
            is_predicted &= error.abs() <= OUTLIER_THRESHOLD * scale * spread;
            is_smooth &= is_noise;
            let scores = residuals.iter().map(|residual| residual.abs() / deviation).zip(0..);
            worst = scores.fold(worst, |worst, it| if it.0 > worst.0 { it } else { worst });
        }
        (fit.deficient_degree > 1).then_some(Comparison {
            is_predicted,
            is_smooth,
            worst_index: worst.1,
        })
    }
}
