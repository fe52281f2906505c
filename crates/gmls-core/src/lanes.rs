//! SIMD vectors of eight `f64`s, one lane per target.

use std::ops::{Add, AddAssign, Div, Index, IndexMut, Mul, Sub};

use bytemuck::{Pod, Zeroable};
use fearless_simd::{f64x8, prelude::*};
pub(crate) use sciml_base::dispatch_simd;

/// One AVX-512 register, two of AVX2 or four of NEON. The width is fixed so that targets are
/// grouped identically on every processor.
pub(crate) const LANES: usize = 8;

/// A set of lanes, one bit each.
pub(crate) type LaneMask = u8;

#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self::splat(0.0);

    #[inline(always)]
    pub const fn splat(value: f64) -> Self {
        Self([value; LANES])
    }

    #[inline(always)]
    pub fn from_fn(mut value: impl FnMut(usize) -> f64) -> Self {
        let mut lanes = Self::ZERO;
        for lane in 0..LANES {
            lanes[lane] = value(lane);
        }
        lanes
    }

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn sum(&self) -> f64 {
        self.0.iter().sum()
    }
}

impl<S: Simd> From<f64x8<S>> for Lanes {
    #[inline(always)]
    fn from(vector: f64x8<S>) -> Self {
        Self(vector.to_array())
    }
}

impl Index<usize> for Lanes {
    type Output = f64;
    #[inline(always)]
    fn index(&self, lane: usize) -> &f64 {
        &self.0[lane]
    }
}

impl IndexMut<usize> for Lanes {
    #[inline(always)]
    fn index_mut(&mut self, lane: usize) -> &mut f64 {
        &mut self.0[lane]
    }
}

macro_rules! lanewise {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_fn(|lane| self[lane].$method(other[lane]))
            }
        }
        impl $operator<f64> for Lanes {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: f64) -> Self {
                self.$method(Self::splat(other))
            }
        }
    )*};
}
lanewise!(Add add, Sub sub, Mul mul, Div div);

impl AddAssign for Lanes {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

#[inline(always)]
pub(crate) fn as_flat(lanes: &[Lanes]) -> &[f64] {
    bytemuck::cast_slice(lanes)
}

#[inline(always)]
pub(crate) fn as_flat_mut(lanes: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(lanes)
}

/// Resizes a scratch buffer to `len` and fills it with zeros.
#[inline(always)]
pub(crate) fn resize_zeroed(buffer: &mut Vec<Lanes>, len: usize) -> &mut [Lanes] {
    buffer.clear();
    buffer.resize(len, Lanes::ZERO);
    buffer
}

#[inline(always)]
pub(crate) fn iter_lanes(mut set: LaneMask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (set != 0).then(|| set.trailing_zeros() as usize);
        set &= set.wrapping_sub(1);
        lane
    })
}

#[inline(always)]
pub(crate) fn select_lanes(mut predicate: impl FnMut(usize) -> bool) -> LaneMask {
    (0..LANES).fold(0, |set, lane| set | LaneMask::from(predicate(lane)) << lane)
}

#[inline(always)]
pub(crate) fn dot(left: &[Lanes], right: &[Lanes]) -> Lanes {
    let products = left.iter().zip(right).map(|(&a, &b)| a * b);
    products.fold(Lanes::ZERO, Add::add)
}
