//! All particles' positions as a few coefficients, in the subspace of their DMD modes.
//!
//! Particle n of every run shares slot n. Absent particles are gaps: the basis is refitted with
//! its own estimates in them, and coefficients are fitted to the present particles alone, with
//! each coefficient's training variance as its prior.

use ndarray::{Array1, Array2, ArrayView2, Axis, Ix1, Ix2};
use sciml_dmd::{
    ModelFileError, Subspace,
    linalg::{compute_product, compute_squared_norm, compute_symmetric_pseudoinverse},
};
use serde::{Deserialize, Serialize};

use super::{Examples, Recent};
use crate::{Dmd, DmdMethod, Result, Saved, error::require};

/// The most frames, and the most values, from which the basis is found.
const MAX_FRAMES: usize = 1000;
const MAX_VALUES: usize = 1 << 25;
/// How often the basis is fitted, where there are gaps.
const IMPUTATION_ROUNDS: usize = 3;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Sizes {
    pub rank: usize,
    slots: usize,
    pub dimension: usize,
}

#[derive(Clone, Debug)]
pub(super) struct Reduction {
    pub sizes: Sizes,
    /// [slots · d].
    mean: Array1<f64>,
    /// [slots · d, rank], with orthonormal columns.
    basis: Array2<f64>,
    /// The unexplained variance over each coefficient's.
    ridge: Array1<f64>,
}

/// The reduction, for the particles of one frame. Its rows hold their n · d coordinates.
pub(super) struct Restricted {
    pub mean: Array1<f64>,
    basis: Array2<f64>,
    /// Of the normal equations' matrix.
    inverse: Array2<f64>,
}

impl Restricted {
    pub fn encode(&self, rows: ArrayView2<f64>) -> Array2<f64> {
        compute_product(compute_product(rows, self.basis.view()).view(), self.inverse.view())
    }

    pub fn decode(&self, coefficients: ArrayView2<f64>) -> Array2<f64> {
        compute_product(coefficients, self.basis.t())
    }
}

impl Reduction {
    pub fn fit(examples: &Examples, slots: usize, rank: usize) -> Result<Self> {
        let dimension = examples.get_example(0).next.ncols();
        let width = slots * dimension;
        let count = MAX_FRAMES.min(MAX_VALUES / width).min(examples.len());
        require(count >= 2, "the number of frames to reduce", count, "at least 2")?;
        let mut known = Array2::from_elem((count, width), f64::NAN);
        for (mut row, example) in known.rows_mut().into_iter().zip(examples.spread(count)) {
            for ((particle, axis), &x) in example.recent.positions.indexed_iter() {
                row[example.recent.ids[particle] * dimension + axis] = x;
            }
        }
        let seen = known.mapv(|x| f64::from(!x.is_nan()));
        let or_zero = |x: f64| if x.is_nan() { 0.0 } else { x };
        let mean =
            known.mapv(or_zero).sum_axis(Axis(0)) / seen.sum_axis(Axis(0)).mapv(|n| n.max(1.0));
        let centred = (known - &mean).mapv(or_zero);
        let settings = Dmd::default().with_method(DmdMethod::Randomised).with_rank(rank);
        let Subspace { mut basis, coordinates: mut coefficients } =
            settings.compute_subspace(centred.view())?;
        for _ in (1..IMPUTATION_ROUNDS).filter(|_| seen.iter().any(|&flag| flag == 0.0)) {
            let filled =
                compute_product(coefficients.view(), basis.view()) * (1.0 - &seen) + &centred;
            Subspace { basis, coordinates: coefficients } =
                settings.compute_subspace(filled.view())?;
        }
        let residual = (centred - compute_product(coefficients.view(), basis.view())) * &seen;
        let unexplained = compute_squared_norm(residual.view()) / seen.sum();
        let ridge = coefficients.map_axis(Axis(0), |c| unexplained * count as f64 / c.dot(&c));
        let sizes = Sizes { rank: basis.nrows(), slots, dimension };
        require(sizes.rank > 0, "the rank of the motion", 0, "at least 1; nothing moves")?;
        Ok(Self { sizes, mean, basis: basis.t().as_standard_layout().into_owned(), ridge })
    }

    /// A particle beyond the slots has a mean of its own position, and no part in any mode.
    pub fn restrict_to_frame(&self, recent: &Recent) -> Result<Restricted> {
        let Sizes { rank, slots, dimension } = self.sizes;
        recent.require_dimension(dimension)?;
        let mut mean = Array1::from_iter(recent.positions.iter().copied());
        let mut basis = Array2::zeros((mean.len(), rank));
        for (particle, &id) in recent.ids.iter().enumerate().filter(|(_, id)| **id < slots) {
            for axis in 0..dimension {
                let (row, slot) = (particle * dimension + axis, id * dimension + axis);
                mean[row] = self.mean[slot];
                basis.row_mut(row).assign(&self.basis.row(slot));
            }
        }
        let normal = compute_product(basis.t(), basis.view()) + Array2::from_diag(&self.ridge);
        Ok(Restricted { mean, basis, inverse: compute_symmetric_pseudoinverse(normal.view())? })
    }

    pub fn add_arrays(&self, saved: Saved) -> Saved {
        saved
            .with_array("mean", self.mean.view())
            .with_array("basis", self.basis.view())
            .with_array("ridge", self.ridge.view())
    }

    pub fn from_saved(saved: &Saved, sizes: Sizes) -> Result<Self> {
        let width = sizes
            .slots
            .checked_mul(sizes.dimension)
            .ok_or_else(|| ModelFileError::from_defect("it is too large"))?;
        let (mean, ridge) =
            (saved.get_array("mean", Ix1(width))?, saved.get_array("ridge", Ix1(sizes.rank))?);
        Ok(Self { sizes, mean, basis: saved.get_array("basis", Ix2(width, sizes.rank))?, ridge })
    }
}
