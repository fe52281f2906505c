//! The two monomial kernels: weighted sums over a neighbourhood, and polynomial evaluation on it.
//!
//! Offsets are laid out [axis, slot], where a slot holds one neighbour of each lane's target.

use fearless_simd::{f64x8, prelude::*};

use crate::{
    Basis,
    lanes::{Lanes, dispatch_simd},
};

/// Slots per block: enough independent products to hide their latency.
pub(crate) const UNROLL: usize = 4;

type Block = [Lanes; UNROLL];
type Registers<S> = [f64x8<S>; UNROLL];

/// A basis as runs m, m·x, m·x², …, so that each monomial costs one product.
#[derive(Debug)]
pub(crate) struct Monomials {
    runs: Vec<Run>,
    size: usize,
}

#[derive(Debug)]
struct Run {
    /// (run, axis): the first monomial is that of an earlier run times this coordinate.
    parent: Option<(usize, usize)>,
    monomials: Vec<usize>,
}

/// The value of each run's first monomial, for one block of slots.
#[derive(Default)]
pub(crate) struct RunCache(Vec<Block>);

#[inline(always)]
fn load_block<S: Simd>(simd: S, block: &Block) -> Registers<S> {
    [block[0].load(simd), block[1].load(simd), block[2].load(simd), block[3].load(simd)]
}

#[inline(always)]
fn store_block<S: Simd>([a, b, c, d]: Registers<S>) -> Block {
    [a.into(), b.into(), c.into(), d.into()]
}

#[inline(always)]
fn multiply_blocks<S: Simd>(a: Registers<S>, b: Registers<S>) -> Registers<S> {
    [a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]]
}

impl Run {
    #[inline(always)]
    fn compute_first_value<S: Simd>(
        &self,
        simd: S,
        starts: &[Block],
        offsets: &[Block],
        (block, blocks): (usize, usize),
    ) -> Registers<S> {
        match self.parent {
            Some((run, axis)) => multiply_blocks(
                load_block(simd, &starts[run]),
                load_block(simd, &offsets[axis * blocks + block]),
            ),
            None => load_block(simd, &starts[0]),
        }
    }
}

impl Monomials {
    pub fn new(basis: &Basis) -> Self {
        let mut runs: Vec<Run> = Vec::new();
        let mut run_of = Vec::with_capacity(basis.get_size());
        for monomial in 0..basis.get_size() {
            let lowered =
                |axis| basis.get_lowered(monomial, axis).map(|lower| (run_of[lower], axis));
            let run = match (0..basis.get_dimension()).find_map(lowered) {
                Some((run, 0)) => run,
                parent => {
                    runs.push(Run { parent, monomials: Vec::new() });
                    runs.len() - 1
                }
            };
            runs[run].monomials.push(monomial);
            run_of.push(run);
        }
        Self { runs, size: basis.get_size() }
    }

    pub fn get_size(&self) -> usize {
        self.size
    }

    /// sums[α] = Σⱼ weights[j] ξⱼ^α.
    pub fn sum_moments(
        &self,
        offsets: &[Lanes],
        weights: &[Lanes],
        sums: &mut [Lanes],
        starts: &mut RunCache,
    ) {
        let (offsets, weights) = (offsets.as_chunks().0, weights.as_chunks().0);
        starts.0.resize(starts.0.len().max(self.runs.len()), Block::default());
        dispatch_simd!(simd => self.sum_blocks(simd, offsets, weights, sums, &mut starts.0));
    }

    #[inline(always)]
    fn sum_blocks<S: Simd>(
        &self,
        simd: S,
        offsets: &[Block],
        weights: &[Block],
        sums: &mut [Lanes],
        starts: &mut [Block],
    ) {
        sums.fill(Lanes::ZERO);
        for (block, weight) in weights.iter().enumerate() {
            starts[0] = *weight;
            let x = &offsets[block];
            for (index, run) in self.runs.iter().enumerate() {
                let mut term =
                    run.compute_first_value(simd, starts, offsets, (block, weights.len()));
                starts[index] = store_block(term);
                for &monomial in &run.monomials {
                    let sum = &mut sums[monomial];
                    *sum = (sum.load(simd) + ((term[0] + term[1]) + (term[2] + term[3]))).into();
                    term = multiply_blocks(term, load_block(simd, x));
                }
            }
        }
    }

    /// values[j] = scales[j] Σ_α coefficients[α] ξⱼ^α, where no scales means 1.
    pub fn evaluate_polynomial(
        &self,
        offsets: &[Lanes],
        coefficients: &[Lanes],
        scales: Option<&[Lanes]>,
        values: &mut [Lanes],
        starts: &mut RunCache,
    ) {
        let (offsets, values) = (offsets.as_chunks().0, values.as_chunks_mut().0);
        let scales = scales.map(|scales| scales.as_chunks().0);
        starts.0.resize(starts.0.len().max(self.runs.len()), Block::default());
        dispatch_simd!(simd => self.evaluate_blocks(simd, offsets, coefficients, scales, values, &mut starts.0));
    }

    #[inline(always)]
    fn evaluate_blocks<S: Simd>(
        &self,
        simd: S,
        offsets: &[Block],
        coefficients: &[Lanes],
        scales: Option<&[Block]>,
        values: &mut [Block],
        starts: &mut [Block],
    ) {
        let blocks = values.len();
        for (block, value) in values.iter_mut().enumerate() {
            starts[0] = scales.map_or([Lanes::splat(1.0); UNROLL], |scales| scales[block]);
            *value = Block::default();
            let x = &offsets[block];
            for (index, run) in self.runs.iter().enumerate() {
                let Some((&highest, lower)) = run.monomials.split_last() else { continue };
                let mut horner = [coefficients[highest].load(simd); UNROLL];
                for &monomial in lower.iter().rev() {
                    let coefficient = coefficients[monomial].load(simd);
                    for slot in 0..UNROLL {
                        horner[slot] = horner[slot].mul_add(x[slot].load(simd), coefficient);
                    }
                }
                let start = run.compute_first_value(simd, starts, offsets, (block, blocks));
                starts[index] = store_block(start);
                for slot in 0..UNROLL {
                    value[slot] = horner[slot].mul_add(start[slot], value[slot].load(simd)).into();
                }
            }
        }
    }
}
