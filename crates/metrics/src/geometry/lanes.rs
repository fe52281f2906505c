//! SIMD vectors of eight `f64`s, and their exponential.

use std::f64::consts::LN_2;

use fearless_simd::{f64x8, prelude::*};

/// Points per block: one AVX-512 register or two of AVX2. It is fixed, so that the order of
/// summation is too.
pub(crate) const LANES: usize = 8;

/// One value for each point of a block.
pub(crate) type Lanes = [f64; LANES];

#[inline(always)]
pub(crate) fn load_lanes<S: Simd>(simd: S, lanes: &Lanes) -> f64x8<S> {
    f64x8::load_array_ref(simd, lanes)
}

/// One value per point, in blocks, with `padding` in the lanes past the end.
pub(crate) fn pad_to_blocks(values: &[f64], padding: f64) -> Vec<Lanes> {
    let mut blocks = vec![[padding; LANES]; values.len().div_ceil(LANES)];
    blocks.as_flattened_mut()[..values.len()].copy_from_slice(values);
    blocks
}

/// The Taylor coefficients (ln 2)^k / k! of 2^r.
const EXP2_SERIES: [f64; 13] = {
    let mut series = [1.0; 13];
    let mut k = 1;
    while k < series.len() {
        series[k] = series[k - 1] * LN_2 / k as f64;
        k += 1;
    }
    series
};

/// 2^x for x < 1000, as 2^n · 2^r with n an integer and |r| ≤ ½.
///
/// The relative error is 2e-16 at `DEGREE` 12 and 1e-11 at 9. Results are clamped below at 2^−500,
/// so that neither they nor their products are subnormal, which would be slow.
#[inline(always)]
pub(crate) fn exp2<S: Simd, const DEGREE: usize>(simd: S, x: f64x8<S>) -> f64x8<S> {
    /// Adding this rounds to an integer and leaves it, with the exponent bias, in the low bits.
    const ROUNDING_OFFSET: f64 = (3_u64 << 51) as f64 + 1023.0;
    let x = x.max(-500.0);
    let rounded = x + ROUNDING_OFFSET;
    let r = x - (rounded - ROUNDING_OFFSET);
    let mut series = f64x8::splat(simd, EXP2_SERIES[DEGREE]);
    for k in (0..DEGREE).rev() {
        series = series.mul_add(r, EXP2_SERIES[k]);
    }
    series * f64x8::from_bits(rounded.to_bits() << 52)
}
