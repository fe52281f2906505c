//! Snapshots X [T, N] as coordinates C [T, q] in an orthonormal basis B [q, N] of the channels.
//!
//! Every method then works on C. The leading subspace of large data is found by subspace iteration:
//! from temporal directions V, one pass over X gives the sketch Z = Vᴴ X, with Z Zᴴ and X Zᴴ. B is Z
//! orthonormalised, and the left singular vectors of C are the next V. The rows of Z are normalised
//! first, so the condition number is not squared. V = I is the method of snapshots.

use ndarray::{Array2, ArrayView2, Axis, s};
use num_complex::Complex64;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use crate::{
    Result,
    context::Context,
    error::{require_finite, require_parameter},
    linalg::{
        Number, RANK_TOLERANCE, Svd, add_product_with_adjoint, compute_adjoint,
        compute_adjoint_product, compute_lq, compute_product, compute_squared_norm, multiply_into,
        scale_rows,
    },
    rank::Spectrum,
};

/// Directions beyond the rank, which speed up convergence.
const OVERSAMPLING: usize = 12;
/// The upper bounds on the automatic rank of large data, tried in order.
const AUTOMATIC_RANK_BOUNDS: [usize; 2] = [24, 100];
/// A full decomposition with at most this many multiplications takes only milliseconds.
const MAX_DIRECT_WORK: f64 = 3e7;
/// The tolerance on the estimated angle between the computed and the true leading subspace.
const ANGLE_TOLERANCE: f64 = 1e-8;
/// More passes than this cost as much as the full decomposition.
const MAX_PASSES: usize = 8;
/// The pass limit of a randomised fit, and of an automatic rank, whose last directions are near the
/// noise level and converge slowly.
const MAX_SKETCH_PASSES: usize = 3;
/// A block of channels with this many entries stays in the cache between its products.
const BLOCK_ENTRIES: usize = 40_000;
/// The number of partial sums. It is fixed so that results do not depend on the thread count.
const TASK_COUNT: usize = 8;
/// Below this fraction of ‖X‖², the discarded energy ‖X‖² − ‖C‖² is lost to cancellation.
const CANCELLATION_THRESHOLD: f64 = 1e-11;

#[derive(Clone, Copy)]
pub(crate) struct CompressionOptions {
    pub rank: Option<usize>,
    /// Stop after [`MAX_SKETCH_PASSES`], converged or not.
    pub is_randomised: bool,
    pub seed: u64,
    pub precision: f64,
}

/// B = W Z, unmultiplied.
struct FactoredBasis<A> {
    /// W [q, q].
    transform: Array2<A>,
    /// Z [q, N].
    sketch: Array2<A>,
}

pub(crate) struct CompressedSnapshots<A> {
    pub coordinates: Array2<A>,
    /// `None` for the identity.
    basis: Option<FactoredBasis<A>>,
    /// ‖X‖².
    pub total_energy: f64,
    /// ‖X − C B‖².
    pub discarded_energy: f64,
    pub channel_count: usize,
    pub precision: f64,
}

/// The number of channels in a cache block.
fn compute_block_width(time_count: usize) -> usize {
    (BLOCK_ENTRIES / time_count).max(64).next_multiple_of(16)
}

impl<A: Number> CompressedSnapshots<A> {
    pub fn new(
        context: &Context,
        data: ArrayView2<A>,
        options: CompressionOptions,
    ) -> Result<Self> {
        let (time_count, channel_count) = data.dim();
        let max_rank = time_count.min(channel_count);
        let direct_work = (max_rank * max_rank) as f64 * time_count.max(channel_count) as f64;
        let ranks = options.rank.map_or(AUTOMATIC_RANK_BOUNDS.to_vec(), |rank| vec![rank]);
        for (attempt, &rank) in ranks.iter().enumerate() {
            let width = rank.saturating_add(OVERSAMPLING);
            if width > max_rank / 2 || direct_work <= MAX_DIRECT_WORK && !options.is_randomised {
                break;
            }
            let (compressed, has_converged) =
                Self::iterate_subspace(context, data, width, options)?;
            let is_sufficient = match options.rank {
                Some(_) => has_converged || options.is_randomised,
                None => {
                    let svd = compressed.decompose_predecessors(context)?;
                    let signal_rank = compressed.get_spectrum(&svd).estimate_signal_rank();
                    attempt + 1 == ranks.len() || signal_rank.is_some_and(|signal| signal <= rank)
                }
            };
            if is_sufficient {
                return Ok(compressed);
            }
        }
        Self::compress_losslessly(context, data, options.precision)
    }

    /// The SVD of all snapshots but the last, which DMD truncates.
    pub fn decompose_predecessors(&self, context: &Context) -> Result<Svd<A>> {
        context.compute_svd(self.coordinates.slice(s![..-1, ..]))
    }

    /// The spectrum of `svd`, the result of [`decompose_predecessors`](Self::decompose_predecessors).
    pub fn get_spectrum<'a>(&self, svd: &'a Svd<A>) -> Spectrum<'a> {
        Spectrum {
            values: svd.values.view(),
            discarded_energy: self.discarded_energy,
            shape: (svd.left.nrows(), self.channel_count),
            precision: self.precision,
        }
    }

    /// Maps rows of coordinates to rows over the channels.
    pub fn lift_rows(&self, rows: ArrayView2<A>) -> Array2<A> {
        let Some(FactoredBasis { transform, sketch }) = &self.basis else { return rows.to_owned() };
        compute_product(compute_product(rows, transform.view()).view(), sketch.view())
    }

    /// As [`lift_rows`](Self::lift_rows), for complex rows.
    pub fn lift_complex_rows(&self, rows: ArrayView2<Complex64>) -> Array2<Complex64> {
        let Some(FactoredBasis { transform, sketch }) = &self.basis else { return rows.to_owned() };
        let rows = compute_product(rows, transform.mapv(A::to_complex).view());
        // The allocator returns untouched zero pages, so their page faults occur in parallel.
        let lifted = bytemuck::zeroed_vec::<Complex64>(rows.nrows() * self.channel_count);
        let mut lifted = Array2::from_shape_vec((rows.nrows(), self.channel_count), lifted)
            .expect("the lengths agree");
        let parts = [rows.mapv(A::from_complex), rows.mapv(|value| value.im.into())];
        let blocks = lifted.axis_chunks_iter_mut(Axis(1), 1024);
        let blocks: Vec<_> = blocks.zip(sketch.axis_chunks_iter(Axis(1), 1024)).collect();
        blocks.into_par_iter().for_each(|(mut output, sketch)| {
            let product = compute_product(parts[0].view(), sketch);
            output.zip_mut_with(&product, |output, part| *output = part.to_complex());
            if A::IS_REAL {
                let imaginary = compute_product(parts[1].view(), sketch);
                output.zip_mut_with(&imaginary, |output, part| output.im = part.to_complex().re);
            }
        });
        lifted
    }

    /// Keeps all directions, by the method of snapshots or an LQ decomposition.
    fn compress_losslessly(context: &Context, data: ArrayView2<A>, precision: f64) -> Result<Self> {
        let (time_count, channel_count) = data.dim();
        let direct_work = (time_count * time_count) as f64 * channel_count as f64;
        if channel_count >= 8 * time_count && direct_work > MAX_DIRECT_WORK {
            let mut directions = Array2::eye(time_count);
            for _ in 0..MAX_SKETCH_PASSES + 1 {
                let (compressed, is_orthonormal) =
                    Self::run_pass(context, data, directions.view(), precision)?;
                if is_orthonormal {
                    return Ok(Self { discarded_energy: 0.0, ..compressed });
                }
                directions = context.compute_svd(compressed.coordinates.view())?.left;
            }
        }
        let total_energy = compute_squared_norm(data);
        check_energy(data, total_energy)?;
        let (coordinates, basis) = if channel_count <= time_count {
            (data.to_owned(), None)
        } else {
            let [coordinates, sketch] = compute_lq(data);
            (coordinates, Some(FactoredBasis { transform: Array2::eye(time_count), sketch }))
        };
        context.report_progress()?;
        let discarded_energy = 0.0;
        Ok(Self { coordinates, basis, total_energy, discarded_energy, channel_count, precision })
    }

    /// The leading `width` directions, and whether those up to the rank have converged.
    fn iterate_subspace(
        context: &Context,
        data: ArrayView2<A>,
        width: usize,
        options: CompressionOptions,
    ) -> Result<(Self, bool)> {
        let mut directions = Self::initialise_directions(context, data, width, options)?;
        let is_sketch = options.rank.is_none() || options.is_randomised;
        let max_passes = if is_sketch { MAX_SKETCH_PASSES } else { MAX_PASSES };
        let mut pass_count = 0;
        loop {
            let (mut compressed, is_orthonormal) =
                Self::run_pass(context, data, directions.view(), options.precision)?;
            let svd = compressed.decompose_predecessors(context)?;
            let spectrum = compressed.get_spectrum(&svd);
            let rank = options.rank.or_else(|| spectrum.estimate_signal_rank()).unwrap_or(width);
            let rank = rank.min(spectrum.compute_numerical_rank());
            // The error estimate is the angle by which V moved, times the convergence factor.
            let leading = svd.left.slice(s![.., ..rank]);
            let overlap = compute_adjoint_product(directions.view(), leading);
            let change = &leading - &compute_product(directions.view(), overlap.view());
            let convergence_factor = match rank {
                0 => 0.0,
                _ => (svd.values[width - 1] / svd.values[rank - 1]).powi(2),
            };
            let error = compute_squared_norm(change.view()).sqrt() * convergence_factor;
            let has_converged = is_orthonormal && error <= ANGLE_TOLERANCE;
            pass_count += 1;
            let final_error = error * convergence_factor.powi((max_passes - pass_count) as i32);
            let is_too_slow = pass_count >= MAX_SKETCH_PASSES && final_error > ANGLE_TOLERANCE;
            if has_converged || is_too_slow || pass_count == max_passes {
                compressed.refine_discarded_energy(context, data)?;
                return Ok((compressed, has_converged));
            }
            directions = svd.left;
        }
    }

    /// Random directions, improved on a sample of the channels if there are many.
    fn initialise_directions(
        context: &Context,
        data: ArrayView2<A>,
        width: usize,
        options: CompressionOptions,
    ) -> Result<Array2<A>> {
        const SAMPLE_SIZE: usize = 4096;
        /// Adjacent channels are sampled together, since they are in one cache line.
        const GROUP_SIZE: usize = 8;
        let (time_count, channel_count) = data.dim();
        let mut rng = ChaCha8Rng::seed_from_u64(options.seed);
        let gaussian = Array2::from_shape_simple_fn((time_count - 1, width), || {
            rng.sample::<f64, _>(StandardNormal).into()
        });
        let mut directions = context.compute_svd(gaussian.view())?.left;
        if channel_count >= 4 * SAMPLE_SIZE {
            let stride = channel_count / (SAMPLE_SIZE / GROUP_SIZE);
            let sample = Array2::from_shape_fn((time_count, SAMPLE_SIZE), |(time, index)| {
                data[[time, index / GROUP_SIZE * stride + index % GROUP_SIZE]]
            });
            check_energy(data, compute_squared_norm(sample.view()))?;
            for _ in 0..2 {
                let (compressed, _) =
                    Self::run_pass(context, sample.view(), directions.view(), options.precision)?;
                // If the sample is zero, the previous directions are kept.
                let svd = compressed.decompose_predecessors(context)?;
                if compressed.get_spectrum(&svd).compute_numerical_rank() > 0 {
                    directions = svd.left;
                }
            }
        }
        Ok(directions)
    }

    /// One pass over the data, and whether B is orthonormal. `directions` has a row for each of the
    /// first snapshots.
    fn run_pass(
        context: &Context,
        data: ArrayView2<A>,
        directions: ArrayView2<A>,
        precision: f64,
    ) -> Result<(Self, bool)> {
        let ((time_count, channel_count), (row_count, width)) = (data.dim(), directions.dim());
        let task_width = channel_count.div_ceil(TASK_COUNT).next_multiple_of(16);
        let block_width = compute_block_width(time_count);
        let weights = compute_adjoint(directions);
        let mut sketch = Array2::zeros((width, channel_count));
        let tasks = sketch.axis_chunks_iter_mut(Axis(1), task_width);
        let tasks: Vec<_> = tasks.zip(data.axis_chunks_iter(Axis(1), task_width)).collect();
        let sums = tasks.into_par_iter().map(|(mut sketch, data)| {
            let mut gram = Array2::zeros((width, width));
            let (mut overlap, mut energy) = (Array2::zeros((time_count, width)), 0.0);
            let blocks = sketch.axis_chunks_iter_mut(Axis(1), block_width);
            for (mut sketch, data) in blocks.zip(data.axis_chunks_iter(Axis(1), block_width)) {
                energy += compute_squared_norm(data);
                let rows = data.slice(s![..row_count, ..]);
                multiply_into(sketch.view_mut(), false, weights.view(), rows);
                add_product_with_adjoint(gram.view_mut(), sketch.view(), sketch.view());
                add_product_with_adjoint(overlap.view_mut(), data, sketch.view());
                context.report_progress()?;
            }
            Ok((gram, overlap, energy))
        });
        let sums: Vec<(Array2<A>, Array2<A>, f64)> = sums.collect::<Result<_>>()?;
        let sum = sums.into_iter().reduce(|a, b| (a.0 + b.0, a.1 + b.1, a.2 + b.2));
        let (gram, overlap, total_energy) = sum.expect("there is at least one channel");
        check_energy(data, total_energy)?;
        let (transform, is_orthonormal) = compute_orthonormalising_transform(context, gram)?;
        let coordinates = compute_product(overlap.view(), compute_adjoint(transform.view()).view());
        let discarded_energy = (total_energy - compute_squared_norm(coordinates.view())).max(0.0);
        let basis = Some(FactoredBasis { transform, sketch });
        let compressed =
            Self { coordinates, basis, total_energy, discarded_energy, channel_count, precision };
        Ok((compressed, is_orthonormal))
    }

    /// Recomputes ‖X − C B‖² from the residual, if the subtraction was lost to cancellation.
    fn refine_discarded_energy(&mut self, context: &Context, data: ArrayView2<A>) -> Result<()> {
        let Some(FactoredBasis { transform, sketch }) = &self.basis else { return Ok(()) };
        if self.discarded_energy > CANCELLATION_THRESHOLD * self.total_energy {
            return Ok(());
        }
        let negated =
            scale_rows(compute_product(self.coordinates.view(), transform.view()), |_| -1.0);
        let block_width = compute_block_width(data.nrows());
        let blocks = data.axis_chunks_iter(Axis(1), block_width);
        let blocks: Vec<_> = blocks.zip(sketch.axis_chunks_iter(Axis(1), block_width)).collect();
        let energies = blocks.into_par_iter().map(|(data, sketch)| {
            let mut residual = data.to_owned();
            multiply_into(residual.view_mut(), true, negated.view(), sketch);
            context.report_progress().map(|()| compute_squared_norm(residual.view()))
        });
        self.discarded_energy = energies.collect::<Result<Vec<_>>>()?.iter().sum();
        Ok(())
    }
}

/// The W that makes the rows of W Z orthonormal, from Z Zᴴ, and whether it is well conditioned.
fn compute_orthonormalising_transform<A: Number>(
    context: &Context,
    gram: Array2<A>,
) -> Result<(Array2<A>, bool)> {
    // Rounding errors are amplified by the condition number.
    const MIN_RECIPROCAL_CONDITION: f64 = 1e-4;
    let norms = gram.diag().mapv(|square| square.to_complex().re.sqrt());
    let min_norm = RANK_TOLERANCE * norms.fold(0.0, |max, &norm| norm.max(max));
    let scales = norms.mapv(|norm| if norm > min_norm { norm.recip() } else { 0.0 });
    let nonzero_count = scales.iter().filter(|&&scale| scale > 0.0).count();
    let scale_columns = |matrix: Array2<A>| {
        scale_rows(matrix.reversed_axes(), |column| scales[column]).reversed_axes()
    };
    let svd = context.compute_svd(scale_columns(scale_rows(gram, |row| scales[row])).view())?;
    let is_well_conditioned = svd.compute_rank(MIN_RECIPROCAL_CONDITION) >= nonzero_count;
    let Svd { values, right, .. } = svd;
    let min_value = RANK_TOLERANCE * values[0];
    let whitened = scale_rows(right, |row| match row < nonzero_count {
        true => values[row].max(min_value).sqrt().recip(),
        false => 0.0,
    });
    Ok((scale_columns(whitened), is_well_conditioned))
}

/// Fails if `energy`, a sum of squares of `data`, shows a non-finite value or a risk of overflow.
fn check_energy<A: Number>(data: ArrayView2<A>, energy: f64) -> Result<()> {
    let is_valid = energy < 1e280;
    if !is_valid {
        require_finite("snapshots", data)?;
    }
    let expected = "below 1e280; rescale them";
    require_parameter(is_valid, "the snapshots' sum of squares", energy, expected)
}
