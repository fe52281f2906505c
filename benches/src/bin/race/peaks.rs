//! The peak arithmetic rate and memory bandwidth of this machine, on all threads.

use std::hint::black_box;

use fearless_simd::{f64x8, prelude::*};
use rayon::prelude::*;
use sciml_base::dispatch_simd;

/// Enough independent products to fill two pipelines that are four cycles deep.
const CHAINS: usize = 8;
const STEPS: usize = 1 << 21;
/// Per core, for any thread count: long enough to time, and the same work on one thread.
const JOBS_PER_CORE: usize = 8;

/// Runs fused multiply-adds in registers, and returns the number of operations.
pub fn run_multiply_adds() -> f64 {
    let jobs = JOBS_PER_CORE * std::thread::available_parallelism().map_or(1, usize::from);
    (0..jobs).into_par_iter().for_each(|_| _ = black_box(dispatch_simd!(simd => run_chains(simd))));
    (jobs * STEPS * CHAINS * 8 * 2) as f64
}

#[inline(always)]
fn run_chains<S: Simd>(simd: S) -> [[f64; 8]; CHAINS] {
    let [factor, term] = black_box([0.5, 1.0]).map(|x| f64x8::splat(simd, x));
    let mut sums = black_box([factor; CHAINS]);
    for _ in 0..STEPS {
        for sum in &mut sums {
            *sum = sum.mul_add(factor, term);
        }
    }
    sums.map(|sum| sum.to_array())
}

/// Reads every word, and returns the number of bytes.
pub fn read_words(words: &[u64]) -> f64 {
    let fold = |part: &[u64]| dispatch_simd!(_ => part.iter().fold(0, |bits, word| bits | word));
    black_box(words.par_chunks(1 << 20).map(fold).max());
    size_of_val(words) as f64
}
