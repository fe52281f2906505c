//! The floating-point types of the public APIs.

use std::{borrow::Cow, ops::Range};

use bytemuck::Pod;
use ndarray::{ArrayView, Axis, Dimension, NdFloat, RemoveAxis};

/// `f32` or `f64`. Kernels compute in `f64` and return results in the caller's type.
pub trait Real: NdFloat + Into<f64> + Pod {
    /// Rounds an `f64` to this type.
    fn from_f64(value: f64) -> Self;

    /// Converts to `f64` without loss.
    #[inline(always)]
    fn to_double(self) -> f64 {
        self.into()
    }

    /// Moves the element type of `view` from the type system into an enum tag.
    fn erase_precision<D: Dimension>(view: ArrayView<'_, Self, D>) -> RealView<'_, D>;
}

/// An array view of either precision, so that code that takes it is compiled only once.
#[derive(Clone, Debug)]
pub enum RealView<'a, D: Dimension> {
    /// Elements of type `f32`.
    Single(ArrayView<'a, f32, D>),
    /// Elements of type `f64`.
    Double(ArrayView<'a, f64, D>),
}

impl<'a, D: Dimension> RealView<'a, D> {
    /// The length of each axis.
    pub fn get_shape(&self) -> &[usize] {
        match self {
            Self::Single(view) => view.shape(),
            Self::Double(view) => view.shape(),
        }
    }

    /// All elements in row-major order.
    pub fn to_vec(&self) -> Vec<f64> {
        fn convert_elements<T: Real, D: Dimension>(view: &ArrayView<'_, T, D>) -> Vec<f64> {
            match view.as_slice() {
                Some(slice) => slice.iter().map(|value| value.to_double()).collect(),
                None => view.iter().map(|value| value.to_double()).collect(),
            }
        }
        match self {
            Self::Single(view) => convert_elements(view),
            Self::Double(view) => convert_elements(view),
        }
    }

    /// The subview at `index` along the first axis.
    ///
    /// # Panics
    /// If `index` is out of bounds.
    pub fn index_first_axis(&self, index: usize) -> RealView<'a, D::Smaller>
    where
        D: RemoveAxis,
    {
        match self {
            Self::Single(view) => RealView::Single(view.clone().index_axis_move(Axis(0), index)),
            Self::Double(view) => RealView::Double(view.clone().index_axis_move(Axis(0), index)),
        }
    }

    /// The elements of `rows` in row-major order, borrowed if they are stored that way in `f64`.
    ///
    /// # Panics
    /// If `rows` is out of bounds.
    pub fn read_rows(&self, rows: Range<usize>) -> Cow<'_, [f64]> {
        match self {
            Self::Single(view) => {
                RealView::Single(view.slice_axis(Axis(0), rows.into())).to_vec().into()
            }
            Self::Double(view) => {
                let slice = view.slice_axis(Axis(0), rows.into());
                let contiguous = slice.to_slice();
                contiguous.map_or_else(|| RealView::Double(slice).to_vec().into(), Cow::Borrowed)
            }
        }
    }
}

impl Real for f32 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value as f32
    }

    fn erase_precision<D: Dimension>(view: ArrayView<'_, Self, D>) -> RealView<'_, D> {
        RealView::Single(view)
    }
}

impl Real for f64 {
    #[inline(always)]
    fn from_f64(value: f64) -> Self {
        value
    }

    fn erase_precision<D: Dimension>(view: ArrayView<'_, Self, D>) -> RealView<'_, D> {
        RealView::Double(view)
    }
}
