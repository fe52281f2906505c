//! Offsets between points, and their principal axes.

use ndarray::{ArcArray2, Array2, ArrayView1};
use sciml_base::periodic::compute_minimum_image;

use crate::{Cloud, least_squares::dot};

/// Points span no axis whose spread is below this fraction of the largest.
pub(crate) const THIN_FRACTION: f64 = 0.1;

/// The third component is 0 in two dimensions.
pub(crate) type Vector = [f64; 3];

/// The points of a cloud, in its box.
#[derive(Debug)]
pub(crate) struct PointTable {
    points: ArcArray2<f64>,
    pub periods: Vec<f64>,
}

impl PointTable {
    /// `points` are those of `cloud`, in up to three dimensions.
    pub fn new(cloud: &Cloud, points: ArcArray2<f64>) -> Self {
        Self { points, periods: cloud.get_periods().to_vec() }
    }

    pub fn len(&self) -> usize {
        self.points.nrows()
    }

    pub fn get_dimension(&self) -> usize {
        self.periods.len()
    }

    pub fn get_point(&self, row: usize) -> Vector {
        std::array::from_fn(|axis| *self.points.get((row, axis)).unwrap_or(&0.0))
    }

    fn subtract_row(&self, point: Vector, row: usize) -> Vector {
        let mut offset = add_scaled(point, -1.0, self.get_point(row));
        offset
            .iter_mut()
            .zip(&self.periods)
            .for_each(|(x, &period)| *x = compute_minimum_image(*x, period));
        offset
    }

    pub fn compute_offset(&self, from: usize, to: u32) -> Vector {
        self.subtract_row(self.get_point(to as usize), from)
    }

    pub fn compute_offset_to_point(&self, from: usize, point: ArrayView1<f64>) -> Vector {
        self.subtract_row(std::array::from_fn(|axis| *point.get(axis).unwrap_or(&0.0)), from)
    }

    pub fn select_rows(&self, rows: &[usize]) -> Array2<f64> {
        Array2::from_shape_fn((rows.len(), self.get_dimension()), |(index, axis)| {
            self.points[[rows[index], axis]]
        })
    }

    pub fn list_offsets(&self, from: usize, rows: &[u32]) -> Vec<Vector> {
        rows.iter().map(|&row| self.compute_offset(from, row)).collect()
    }

    /// The points at these offsets from these rows.
    pub fn translate_rows(&self, steps: &[(usize, Vector)]) -> Array2<f64> {
        Array2::from_shape_fn((steps.len(), self.get_dimension()), |(index, axis)| {
            self.points[[steps[index].0, axis]] + steps[index].1[axis]
        })
    }
}

pub(crate) fn add_scaled(base: Vector, factor: f64, term: Vector) -> Vector {
    std::array::from_fn(|axis| base[axis] + factor * term[axis])
}

/// Zero stays zero.
pub(crate) fn normalise_vector(vector: Vector) -> Vector {
    let length = dot(&vector, &vector).sqrt().max(f64::MIN_POSITIVE);
    vector.map(|x| x / length)
}

pub(crate) fn cross(a: Vector, b: Vector) -> Vector {
    [0, 1, 2].map(|i| a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3])
}

/// Orthonormal axes, by descending root mean square of the offsets along them.
pub(crate) struct PrincipalAxes {
    pub directions: [Vector; 3],
    pub spreads: [f64; 3],
}

impl PrincipalAxes {
    /// By one-sided Jacobi rotations, which resolve spreads that differ by any factor.
    pub fn new(offsets: &[Vector]) -> Self {
        let (mut rotated, mut directions) =
            (offsets.to_vec(), [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
        let sum_products = |rotated: &[Vector], a: usize, b: usize| {
            rotated.iter().map(|x| x[a] * x[b]).sum::<f64>()
        };
        for _ in 0..6 {
            let mut is_diagonal = true;
            for (a, b) in [(0, 1), (0, 2), (1, 2)] {
                let [first, second, mixed] =
                    [(a, a), (b, b), (a, b)].map(|(a, b)| sum_products(&rotated, a, b));
                if mixed * mixed > 1e-6 * first * second {
                    let (sine, cosine) = (0.5 * (2.0 * mixed / (first - second)).atan()).sin_cos();
                    rotated.iter_mut().for_each(|x| {
                        (x[a], x[b]) = (cosine * x[a] + sine * x[b], cosine * x[b] - sine * x[a])
                    });
                    let [u, v] = [a, b].map(|axis| directions[axis]);
                    (directions[a], directions[b]) = (
                        add_scaled(u.map(|x| cosine * x), sine, v),
                        add_scaled(v.map(|x| cosine * x), -sine, u),
                    );
                    is_diagonal = false;
                }
            }
            if is_diagonal {
                break;
            }
        }
        let spreads = [0, 1, 2]
            .map(|axis| (sum_products(&rotated, axis, axis) / offsets.len().max(1) as f64).sqrt());
        let mut order = [0, 1, 2];
        order.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
        Self {
            directions: order.map(|axis| directions[axis]),
            spreads: order.map(|axis| spreads[axis]),
        }
    }

    /// [offset, axis]: the first `count` coordinates, each over its spread.
    pub fn whiten_offsets(&self, offsets: &[Vector], count: usize) -> Vec<f64> {
        offsets
            .iter()
            .flat_map(|offset| {
                (0..count).map(|axis| dot(offset, &self.directions[axis]) / self.spreads[axis])
            })
            .collect()
    }

    /// The number of axes whose spread exceeds `fraction` of the largest.
    pub fn count_wide_axes(&self, fraction: f64) -> usize {
        self.spreads.iter().filter(|&&spread| spread > fraction * self.spreads[0]).count()
    }
}
