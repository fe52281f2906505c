//! Periodic boxes with tilted edges, in up to three dimensions.

use ndarray::{Array1, Array2, ArrayView2, ArrayViewMut1, Axis};

/// An edge within this relative distance of the span of the others depends on them.
const DEPENDENCE_THRESHOLD: f64 = 1e-6;

/// A lattice of periodic images.
#[derive(Clone, Debug)]
pub struct TriclinicBox {
    /// An obtuse superbase (Selling): vectors that sum to zero and have no acute angle, the longest
    /// last. The others are a basis of nearly the shortest vectors.
    superbase: Vec<Array1<f64>>,
    /// The duals of that basis, and then zero: they give the fractional coordinates.
    duals: Vec<Array1<f64>>,
    /// Orthonormal directions that are not periodic.
    open_axes: Vec<Array1<f64>>,
}

/// The component of `vector` that is orthogonal to all of `others`, which are independent.
fn remove_span(vector: &Array1<f64>, others: &[Array1<f64>]) -> Array1<f64> {
    let Some((last, earlier)) = others.split_last() else { return vector.clone() };
    let (rest, axis) = (remove_span(vector, earlier), remove_span(last, earlier));
    &rest - rest.dot(&axis) / axis.dot(&axis) * &axis
}

impl TriclinicBox {
    /// From the rows of `edges` [d, d], which are zero where the box is open. `None` above three
    /// dimensions, and if the other rows are not finite and independent.
    pub fn new(edges: ArrayView2<f64>) -> Option<Self> {
        let dimension = edges.ncols();
        let periodic = edges.outer_iter().filter(|edge| edge.iter().any(|&x| x != 0.0));
        let mut superbase = Vec::from_iter(periodic.map(|edge| edge.to_owned()));
        let rank = superbase.len();
        let is_independent = |index: usize| {
            let (edge, rest) =
                (&superbase[index], remove_span(&superbase[index], &superbase[..index]));
            rest.dot(&rest) > DEPENDENCE_THRESHOLD.powi(2) * edge.dot(edge)
        };
        if dimension > 3 || !(0..rank).all(is_independent) {
            return None;
        }
        superbase.push(-edges.sum_axis(Axis(0)));
        let is_acute = |[a, b]: [&Array1<f64>; 2]| a.dot(b) > 1e-12 * (a.dot(a) * b.dot(b)).sqrt();
        while let Some((i, j)) =
            list_pairs(rank).find(|&(i, j)| is_acute([&superbase[i], &superbase[j]]))
        {
            let shift = 2.0 / (rank - 1) as f64 * &superbase[i];
            (0..=rank).filter(|&k| k != i && k != j).for_each(|k| superbase[k] += &shift);
            superbase[i] *= -1.0;
        }
        superbase.sort_by(|a, b| a.dot(a).total_cmp(&b.dot(b)));
        let compute_dual = |index: usize| {
            let others = [&superbase[..index], &superbase[index + 1..rank]].concat();
            let normal = remove_span(&superbase[index], &others);
            &normal / normal.dot(&normal)
        };
        let duals = (0..rank).map(compute_dual).chain([Array1::zeros(dimension)]).collect();
        let mut spanned = superbase[..rank].to_vec();
        for axis in Array2::eye(dimension).outer_iter() {
            let rest = remove_span(&axis.to_owned(), &spanned);
            // Some axis has a component of at least 1/√3 outside any proper subspace.
            if rest.dot(&rest) > 0.3 {
                spanned.push(&rest / rest.dot(&rest).sqrt());
            }
        }
        Some(Self { superbase, duals, open_axes: spanned.split_off(rank) })
    }

    fn get_rank(&self) -> usize {
        self.superbase.len() - 1
    }

    /// Replaces `offset` by its shortest periodic image.
    pub fn reduce_to_minimum_image(&self, mut offset: ArrayViewMut1<f64>) {
        for (edge, dual) in self.superbase.iter().zip(&self.duals) {
            let count = offset.dot(dual).round();
            offset.scaled_add(-count, edge);
        }
        // The sums of one or two vectors of the superbase, with either sign, bound the Voronoi cell.
        let zero = &self.duals[self.get_rank()];
        let singles = self.superbase.iter().map(|edge| (edge, zero));
        let sums = singles.chain(
            list_pairs(self.get_rank()).map(|(i, j)| (&self.superbase[i], &self.superbase[j])),
        );
        let count_translations =
            |offset: &ArrayViewMut1<f64>, (a, b): (&Array1<f64>, &Array1<f64>)| {
                let ratio =
                    (offset.dot(a) + offset.dot(b)) / (a.dot(a) + 2.0 * a.dot(b) + b.dot(b));
                (ratio.is_finite() && ratio.abs() > 0.5 + 1e-9).then(|| ratio.round())
            };
        while let Some((count, (a, b))) =
            sums.clone().find_map(|sum| Some((count_translations(&offset, sum)?, sum)))
        {
            offset.scaled_add(-count, a);
            offset.scaled_add(-count, b);
        }
    }

    /// A square matrix J and periods, such that the points J x lie in a rectangular box. J distorts
    /// distances by a factor of at most about 2.
    pub fn create_rectangular_map(&self) -> (Array2<f64>, Vec<f64>) {
        let edges = self.superbase.iter().zip(&self.duals).take(self.get_rank());
        self.assemble_map(edges.map(|(edge, dual)| (edge.dot(edge).sqrt(), dual.clone())))
    }

    /// A matrix of up to six rows and periods, such that the mapped points lie in a rectangular box.
    /// It keeps every distance up to a third of the box's least width, and lengthens none.
    pub fn create_isometric_map(&self) -> (Array2<f64>, Vec<f64>) {
        self.assemble_map(list_pairs(self.get_rank()).map(|(i, j)| {
            let period = (-self.superbase[i].dot(&self.superbase[j])).max(0.0).sqrt();
            (period, &self.duals[i] - &self.duals[j])
        }))
    }

    /// From the period and the fractional coordinate of each periodic axis.
    fn assemble_map(
        &self,
        axes: impl Iterator<Item = (f64, Array1<f64>)>,
    ) -> (Array2<f64>, Vec<f64>) {
        let open = self.open_axes.iter().map(|axis| (axis.clone(), 0.0));
        let (rows, periods): (Vec<_>, Vec<_>) =
            axes.map(|(period, dual)| (period * dual, period)).chain(open).unzip();
        (
            Array2::from_shape_fn((rows.len(), self.duals[0].len()), |(row, axis)| rows[row][axis]),
            periods,
        )
    }
}

/// The pairs i < j ≤ `last`.
fn list_pairs(last: usize) -> impl Iterator<Item = (usize, usize)> + Clone {
    (0..=last).flat_map(|j| (0..j).map(move |i| (i, j)))
}
