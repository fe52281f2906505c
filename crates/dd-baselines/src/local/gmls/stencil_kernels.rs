//! A target's coefficients a_α = Σⱼ s_jα zⱼ of the fields z, and the transpose of that sum.
//!
//! The particles move in every frame, so each stencil is used only a few times. These kernels read
//! gmls-core's damped stencils directly and scatter the gradient, which avoids the reordering and
//! the transposed matrix that gmls-nn's layer builds once for a fixed cloud.

use fearless_simd::{f32x16, prelude::*};
use gmls_core::DampedStencils;

/// The number of fields that a layer fits: one AVX-512 register.
pub(super) const FIELD_COUNT: usize = 16;

/// The number of points that pass through a stage together, within the cache.
pub(super) const TILE_POINTS: usize = 128;

pub(super) type FieldVector = [f32; FIELD_COUNT];

/// Runs `$kernel` on blocks of coefficients whose accumulators fit in registers.
macro_rules! run_in_blocks {
    ($size:expr, $kernel:ident($($argument:expr),*)) => {{
        let mut first = 0;
        while first < $size {
            first += match $size - first {
                6.. => $kernel::<S, 6>(first, $($argument),*),
                4.. => $kernel::<S, 4>(first, $($argument),*),
                3 => $kernel::<S, 3>(first, $($argument),*),
                _ => $kernel::<S, 1>(first, $($argument),*),
            };
        }
    }};
}

/// Computes the coefficients [monomial, field] of one target.
#[inline(always)]
pub(super) fn gather_coefficients<S: Simd>(
    simd: S,
    stencils: &DampedStencils<f32>,
    target: usize,
    fields: &[FieldVector],
    coefficients: &mut [FieldVector],
) {
    run_in_blocks!(
        stencils.get_basis_size(),
        gather_block(simd, stencils.get_stencil(target), fields, coefficients)
    );
}

/// Accumulates the gradient of the fields, given that of one target's coefficients.
#[inline(always)]
pub(super) fn scatter_gradient<S: Simd>(
    simd: S,
    stencils: &DampedStencils<f32>,
    target: usize,
    coefficients: &[FieldVector],
    fields: &mut [FieldVector],
) {
    run_in_blocks!(
        stencils.get_basis_size(),
        scatter_block(simd, stencils.get_stencil(target), coefficients, fields)
    );
}

#[inline(always)]
fn gather_block<S: Simd, const BLOCK_LEN: usize>(
    first: usize,
    simd: S,
    (neighbours, weights): (&[u32], &[f32]),
    fields: &[FieldVector],
    coefficients: &mut [FieldVector],
) -> usize {
    let mut sums = [f32x16::splat(simd, 0.0); BLOCK_LEN];
    for (slot, &neighbour) in neighbours.iter().enumerate() {
        let weights = &weights[slot * coefficients.len() + first..][..BLOCK_LEN];
        let values = f32x16::load_array_ref(simd, &fields[neighbour as usize]);
        for monomial in 0..BLOCK_LEN {
            sums[monomial] = values.mul_add(f32x16::splat(simd, weights[monomial]), sums[monomial]);
        }
    }
    for monomial in 0..BLOCK_LEN {
        coefficients[first + monomial] = sums[monomial].to_array();
    }
    BLOCK_LEN
}

#[inline(always)]
fn scatter_block<S: Simd, const BLOCK_LEN: usize>(
    first: usize,
    simd: S,
    (neighbours, weights): (&[u32], &[f32]),
    coefficients: &[FieldVector],
    fields: &mut [FieldVector],
) -> usize {
    let mut gradients = [f32x16::splat(simd, 0.0); BLOCK_LEN];
    for monomial in 0..BLOCK_LEN {
        gradients[monomial] = f32x16::load_array_ref(simd, &coefficients[first + monomial]);
    }
    for (slot, &neighbour) in neighbours.iter().enumerate() {
        let weights = &weights[slot * coefficients.len() + first..][..BLOCK_LEN];
        let field = &mut fields[neighbour as usize];
        let mut sum = f32x16::load_array_ref(simd, field);
        for monomial in 0..BLOCK_LEN {
            sum = gradients[monomial].mul_add(f32x16::splat(simd, weights[monomial]), sum);
        }
        *field = sum.to_array();
    }
    BLOCK_LEN
}
