//! The element types of snapshots.

use ndarray::{ArrayView2, CowArray, Ix2};

use crate::Number;

/// An element type of snapshots: `f32`, `f64` or `Complex64`.
pub trait SnapshotValue: Sized {
    /// The double-precision type in which it is fitted.
    type Promoted: Number;
    /// Its machine epsilon.
    const EPSILON: f64 = f64::EPSILON;

    /// Converts `values` to double precision, without a copy if they already are.
    fn promote_values(values: ArrayView2<'_, Self>) -> CowArray<'_, Self::Promoted, Ix2>;
}

impl<A: Number> SnapshotValue for A {
    type Promoted = A;

    fn promote_values(values: ArrayView2<'_, A>) -> CowArray<'_, A, Ix2> {
        values.into()
    }
}

impl SnapshotValue for f32 {
    type Promoted = f64;
    const EPSILON: f64 = f32::EPSILON as f64;

    fn promote_values(values: ArrayView2<'_, f32>) -> CowArray<'_, f64, Ix2> {
        values.mapv(f64::from).into()
    }
}
