//! A truncated kernel cached in `f32`, so that sweeps near its potentials need no exponentials.
//!
//! If it was cached at (f⁰, g⁰), the plan at (f, g) is uᵢ eᵢⱼ vⱼ with u = exp((f − f⁰)/ε) and v =
//! exp((g − g⁰)/ε). The truncated mass has grown by a factor of at most ⟨a, u⟩⟨b, v⟩.

use fearless_simd::{f32x8, f64x8, prelude::*};

use super::partial_sweep::{PartialSweep, combine_partials};
use crate::geometry::{LANES, Lanes, dispatch_simd, load_lanes, pad_to_blocks};
use crate::parallel::map_ranges;

/// The kernel is recomputed once the bound on its truncated mass has grown by this factor.
const MAX_GROWTH: f64 = 10.0;

/// It is also recomputed once the changes of the potentials differ by this many ε, which detects
/// points whose weight is too small to affect that bound.
const MAX_SPREAD: f64 = 30.0;

/// Smaller entries are raised to this, which keeps them from being subnormal in `f32`.
const MIN_ENTRY: f64 = 1e-36;

/// Consecutive rows of the kernel, each scaled so that Σⱼ bⱼeᵢⱼ = 1.
#[derive(Default)]
pub(super) struct CachedRows {
    ends: Vec<usize>,
    blocks: Vec<u32>,
    entries: Vec<[f32; LANES]>,
}

impl CachedRows {
    pub fn get_block_count(&self) -> usize {
        self.blocks.len()
    }

    #[inline(always)]
    pub fn push_row<S: Simd>(&mut self, simd: S, blocks: &[u32], entries: &[Lanes], scale: f64) {
        let start = self.blocks.len();
        self.blocks.extend_from_slice(blocks);
        self.ends.push(self.blocks.len());
        self.entries.resize(self.blocks.len(), [0.0; LANES]);
        for (narrow, wide) in self.entries[start..].iter_mut().zip(entries) {
            let (low, high) = simd.split_f64x8((load_lanes(simd, wide) * scale).max(MIN_ENTRY));
            *narrow = simd.narrow_f64x4(low, high).to_array();
        }
    }

    /// Each row's sum against `masses` = bv, and the column sums once rows have the `weights` a.
    #[inline(always)]
    fn multiply_rows<S: Simd>(&self, simd: S, masses: &[Lanes], weights: &[f64]) -> PartialSweep {
        let mut columns = vec![[0.0; LANES]; masses.len()];
        let (mut rows, mut start) = (Vec::with_capacity(self.ends.len()), 0);
        for (&end, weight) in self.ends.iter().zip(weights) {
            let row = self.blocks[start..end].iter().zip(&self.entries[start..end]);
            // Two alternating accumulators hide the latency of the addition.
            let mut sums = [f64x8::splat(simd, 0.0); 2];
            for (&block, entries) in row.clone() {
                let masses = load_lanes(simd, &masses[block as usize]);
                sums = [sums[1], widen_to_f64(simd, entries).mul_add(masses, sums[0])];
            }
            let sum = (sums[0] + sums[1]).reduce_sum();
            let fraction = weight / sum;
            for (&block, entries) in row {
                let column = &mut columns[block as usize];
                *column = widen_to_f64(simd, entries)
                    .mul_add(fraction, load_lanes(simd, column))
                    .to_array();
            }
            rows.push(sum);
            start = end;
        }
        PartialSweep { rows, columns }
    }
}

#[inline(always)]
fn widen_to_f64<S: Simd>(simd: S, entries: &[f32; LANES]) -> f64x8<S> {
    let (low, high) = simd.widen_f32x8(f32x8::load_array_ref(simd, entries));
    simd.combine_f64x4(low, high)
}

pub(super) struct CachedKernel {
    /// One part per job of the sweep that built the cache.
    pub parts: Vec<CachedRows>,
    pub rows_per_job: usize,
    pub f: Vec<f64>,
    pub g: Vec<f64>,
}

impl CachedKernel {
    /// The result of a full sweep with the row and column weights `a` and `b`, or `None` if `g` is
    /// too far from the cached potentials.
    pub fn run_sweep(
        &self,
        [a, b]: [&[f64]; 2],
        epsilon: f64,
        g: &[f64],
    ) -> Option<(Vec<f64>, Vec<f64>)> {
        let moves = || g.iter().zip(&self.g).map(|(g, old)| g - old);
        let minimum = moves().fold(f64::MAX, f64::min);
        if moves().any(|moved| moved - minimum > MAX_SPREAD * epsilon) {
            return None;
        }
        let v: Vec<f64> = moves().map(|moved| ((moved - minimum) / epsilon).exp()).collect();
        let masses: Vec<f64> = v.iter().zip(b).map(|(v, b)| v * b).collect();
        let (blocks, size) = (pad_to_blocks(&masses, 0.0), self.rows_per_job);
        let (mut sums, mut ratios) = combine_partials(
            map_ranges(a.len(), size, |rows| {
                let part = &self.parts[rows.start / size];
                dispatch_simd!(simd => part.multiply_rows(simd, &blocks, &a[rows]))
            }),
            g.len(),
        );
        let mean_u: f64 = a.iter().zip(&sums).map(|(a, sum)| a / sum).sum();
        if mean_u * masses.iter().sum::<f64>() > MAX_GROWTH {
            return None;
        }
        (sums.iter_mut().zip(&self.f)).for_each(|(sum, f)| *sum = f - minimum - epsilon * sum.ln());
        ratios.iter_mut().zip(v).for_each(|(ratio, v)| *ratio *= v);
        Some((sums, ratios))
    }
}
