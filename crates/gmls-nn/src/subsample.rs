//! Subsampling of clouds, for strided layers and pooling.

use ndarray::{ArrayView1, ArrayView2, Axis};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sciml_base::{periodic::compute_minimum_image, spatial_order::compute_spatial_order};
use sciml_train::require_parameter;

use crate::{Points, Result};

/// The number of points that farthest-point sampling updates or skips together.
const CELL_SIZE: usize = 128;

impl Points {
    /// `count` points of each cloud, drawn without replacement. They keep their order.
    ///
    /// # Errors
    /// If `count` is 0, or exceeds the size of a cloud.
    pub fn random(&self, count: usize, seed: u64) -> Result<Self> {
        self.require_subsample_size(count)?;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        self.select_rows(self.get_spans().iter().map(|span| {
            let mut rows = rand::seq::index::sample(&mut rng, span.len(), count).into_vec();
            rows.sort_unstable();
            rows
        }))
    }

    /// `count` points of each cloud by farthest-point sampling: first the point farthest from the
    /// centroid, then repeatedly the point farthest from all selected ones. The lowest row index
    /// breaks a tie.
    ///
    /// # Errors
    /// If `count` is 0, or exceeds the size of a cloud.
    pub fn farthest(&self, count: usize) -> Result<Self> {
        self.require_subsample_size(count)?;
        let host = self.index.get_host()?;
        self.select_rows((0..self.get_spans().len()).map(|cloud| {
            sample_farthest_points(host.get_coordinates(cloud), self.get_periods(), count).0
        }))
    }

    fn require_subsample_size(&self, count: usize) -> Result<()> {
        let max_count = self.get_spans().iter().map(|span| span.len()).min().unwrap_or(0);
        Ok(require_parameter(
            (1..=max_count).contains(&count),
            "the number of points to keep",
            count,
            format_args!("from 1 to {max_count}, the size of the smallest cloud"),
        )?)
    }
}

/// The index and value of the first maximum.
pub(crate) fn find_maximum(values: impl Iterator<Item = f64>) -> (usize, f64) {
    values.enumerate().fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
}

/// A cell of the k-d ordering, whose points are within `radius` of its first one.
struct Cell<'a> {
    /// In ascending order.
    rows: &'a [u32],
    radius: f64,
    /// Each point's distance from the selected points, or −1 once it is selected.
    distances: Vec<f64>,
    /// The row and distance of the point that is farthest from the selected points.
    farthest: (usize, f64),
}

/// The rows of a farthest-point sample, and the maximum distance of any point from the sample.
pub(crate) fn sample_farthest_points(
    points: ArrayView2<f64>,
    periods: &[f64],
    count: usize,
) -> (Vec<usize>, f64) {
    let compute_distance = |origin: ArrayView1<f64>, row: u32| {
        let compute_square = |(axis, &period): (usize, &f64)| {
            compute_minimum_image(origin[axis] - points[[row as usize, axis]], period).powi(2)
        };
        periods.iter().enumerate().map(compute_square).sum::<f64>().sqrt()
    };
    let mut order = compute_spatial_order(points, CELL_SIZE);
    order.chunks_mut(CELL_SIZE).for_each(<[u32]>::sort_unstable);
    let create_cell = |rows| {
        let rows: &[u32] = rows;
        let origin = points.row(rows[0] as usize);
        let radius = find_maximum(rows.iter().map(|&row| compute_distance(origin, row))).1;
        Cell { rows, radius, distances: vec![f64::MAX; rows.len()], farthest: (0, f64::MAX) }
    };
    let mut cells: Vec<_> = order.chunks(CELL_SIZE).map(create_cell).collect();
    let centroid = points.sum_axis(Axis(0)) / points.nrows() as f64;
    let all_rows = 0..points.nrows() as u32;
    let mut farthest = find_maximum(all_rows.map(|row| compute_distance(centroid.view(), row)));
    let mut selected_rows = Vec::with_capacity(count);
    while selected_rows.len() < count {
        let (selected_row, point) = (farthest.0 as u32, points.row(farthest.0));
        selected_rows.push(farthest.0);
        farthest.1 = f64::MIN;
        for cell in &mut cells {
            // By the triangle inequality no distance in a more distant cell can decrease. Twice the
            // radius ensures that rounding never skips the selected point's own cell.
            if compute_distance(point, cell.rows[0]) <= cell.farthest.1 + 2.0 * cell.radius {
                for (distance, &row) in cell.distances.iter_mut().zip(cell.rows) {
                    let update =
                        if row == selected_row { -1.0 } else { compute_distance(point, row) };
                    *distance = distance.min(update);
                }
                let (index, distance) = find_maximum(cell.distances.iter().copied());
                cell.farthest = (cell.rows[index] as usize, distance);
            }
            let (row, distance) = cell.farthest;
            if distance > farthest.1 || distance == farthest.1 && row < farthest.0 {
                farthest = cell.farthest;
            }
        }
    }
    (selected_rows, farthest.1.max(0.0))
}
