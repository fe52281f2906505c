//! Brownian particles in a periodic box, and their density along x.
//!
//! ```
//! use sciml_data::brownian::Brownian;
//!
//! let run = Brownian { particles: 10_000, ..Brownian::default() }.simulate_particles()?;
//! assert_eq!(run.density.array("snapshots")?.shape(), [101, 50]);
//! # Ok::<(), sciml_data::Error>(())
//! ```

use crate::{
    Dataset, Error, Progress,
    checks::{check_box, check_size, require_non_negative, require_parameter, require_positive},
};
use ndarray::{Array1, Array2, Array3, ArrayView1, arr1, arr2, s};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use sciml_base::periodic::wrap_coordinate;

/// The number of particles per random number stream. It is fixed, so results do not depend on the
/// thread count.
const BATCH_SIZE: usize = 1 << 13;

/// More would take hours.
const MAX_PARTICLE_STEPS: f64 = 1e12;

/// The filter is truncated at this many standard deviations, where its weight is 1e-14.
const FILTER_CUTOFF: f64 = 8.0;

/// The options of a run. The default is §2.3 of Trask et al., *GMLS-Nets* (2019): the left half of
/// a box of 1 × 0.1 is filled, and D = 1.
#[derive(Clone, Debug)]
pub struct Brownian {
    /// The number of particles.
    pub particles: usize,
    /// The box's sides.
    pub size: [f64; 2],
    /// The fraction of the box, from the left, in which the particles start.
    pub filled_fraction: f64,
    /// D.
    pub diffusivity: f64,
    /// The time between frames. Steps are exact, at any length.
    pub time_step: f64,
    /// The number of steps.
    pub steps: usize,
    /// The number of histogram bins.
    pub bins: usize,
    /// The standard deviation of the Gaussian filter, in bins.
    pub filter_width: f64,
    /// The number of particles whose trajectories are stored.
    pub tracked: usize,
    /// The seed of all random numbers.
    pub seed: u64,
    /// Receives the stage `simulating frames`, and can cancel the run.
    pub progress: Progress,
}

impl Default for Brownian {
    fn default() -> Self {
        Self {
            particles: 1_000_000,
            size: [1.0, 0.1],
            filled_fraction: 0.5,
            diffusivity: 1.0,
            time_step: 2e-4,
            steps: 100,
            bins: 50,
            filter_width: 2.0,
            tracked: 2000,
            seed: 0,
            progress: Progress::default(),
        }
    }
}

/// A finished simulation.
#[derive(Clone, Debug)]
pub struct BrownianRun {
    /// The bins' centres `points` `[N]`; `histogram` `[T, N]`, in particles per unit length; the
    /// filtered `snapshots` `[T, N]`; and `times` and `mean_squared_displacement` `[T]`.
    pub density: Dataset,
    /// The trajectory of the tracked particles: `points` `[T, n, 2]`, `times`, `periods`, `bounds`.
    pub particles: Dataset,
}

/// Particles with their own random number stream. Positions are not wrapped.
struct Batch {
    rng: ChaCha8Rng,
    initial_positions: Vec<[f64; 2]>,
    positions: Vec<[f64; 2]>,
}

impl Brownian {
    /// Simulates on all threads, with results that do not depend on the thread count.
    pub fn simulate_particles(&self) -> Result<BrownianRun, Error> {
        self.check_parameters()?;
        let (frame_count, tracked) = (self.steps + 1, self.tracked.min(self.particles));
        let bin_width = self.size[0] / self.bins as f64;
        let batches = (0..self.particles.div_ceil(BATCH_SIZE)).into_par_iter();
        let mut batches: Vec<Batch> =
            batches.map(|batch_index| self.create_batch(batch_index)).collect();
        let mut histogram = Array2::zeros((frame_count, self.bins));
        let (mut filtered, mut displacement) = (histogram.clone(), Array1::zeros(frame_count));
        let mut trajectories = Array3::zeros((frame_count, tracked, 2));
        let deviation = (2.0 * self.diffusivity * self.time_step).sqrt();
        let stage = self.progress.start_stage("simulating frames", Some(frame_count as u64));
        for frame in 0..frame_count {
            let advance = |batch: &mut Batch| {
                for x in batch.positions.as_flattened_mut().iter_mut().filter(|_| frame > 0) {
                    *x += deviation * batch.rng.sample::<f64, _>(StandardNormal);
                }
                self.compute_statistics(batch)
            };
            let statistics: Vec<_> = batches.par_iter_mut().map(advance).collect();
            for (counts, squares) in statistics {
                histogram.row_mut(frame).scaled_add(1.0 / bin_width, &counts);
                displacement[frame] += squares / self.particles as f64;
            }
            filtered
                .row_mut(frame)
                .assign(&apply_gaussian_filter(histogram.row(frame), self.filter_width)?);
            let positions = batches.iter().flat_map(|batch| &batch.positions);
            let wrapped =
                positions.flat_map(|point| [0, 1].map(|i| wrap_coordinate(point[i], self.size[i])));
            trajectories
                .slice_mut(s![frame, .., ..])
                .iter_mut()
                .zip(wrapped)
                .for_each(|(stored, x)| *stored = x);
            stage.advance_by(1)?;
        }

        let times = Array1::from_shape_fn(frame_count, |frame| frame as f64 * self.time_step);
        let [mut density, mut particles] = [Dataset::with_version(), Dataset::with_version()];
        density.insert(
            "points",
            Array1::from_shape_fn(self.bins, |bin| (bin as f64 + 0.5) * bin_width),
        );
        density.insert("snapshots", filtered);
        density.insert("histogram", histogram);
        density.insert("times", times.clone());
        density.insert("mean_squared_displacement", displacement);
        particles.insert("points", trajectories);
        particles.insert("times", times);
        particles.insert("periods", arr1(&self.size));
        particles.insert("bounds", arr2(&self.size.map(|side| [0.0, side])));
        Ok(BrownianRun { density, particles })
    }

    fn check_parameters(&self) -> Result<(), Error> {
        check_box(&self.size)?;
        require_positive("the diffusivity", self.diffusivity)?;
        require_positive("the time step", self.time_step)?;
        require_positive(
            "4Dt at the end",
            4.0 * self.diffusivity * self.time_step * self.steps.max(1) as f64,
        )?;
        require_positive("the number of particles", self.particles as f64)?;
        require_parameter(
            (1..=BATCH_SIZE).contains(&self.bins),
            "the number of bins",
            self.bins as f64,
            "from 1 to 8,192",
        )?;
        require_parameter(
            (0.0..=1.0).contains(&self.filled_fraction),
            "the filled fraction",
            self.filled_fraction,
            "from 0 to 1",
        )?;
        let work = self.particles as f64 * self.steps as f64;
        require_parameter(
            work <= MAX_PARTICLE_STEPS,
            "particles times steps",
            work,
            "at most 1e12",
        )?;
        check_size([self.particles, 4])?;
        check_size([self.steps.saturating_add(1), self.bins + self.tracked.min(self.particles), 2])
    }

    fn create_batch(&self, batch_index: usize) -> Batch {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        rng.set_stream(batch_index as u64);
        let sides = [self.filled_fraction * self.size[0], self.size[1]];
        let count = BATCH_SIZE.min(self.particles - batch_index * BATCH_SIZE);
        let initial_positions: Vec<_> =
            (0..count).map(|_| sides.map(|side| side * rng.random::<f64>())).collect();
        Batch { rng, positions: initial_positions.clone(), initial_positions }
    }

    /// The count in each bin, and the sum of squared displacements.
    fn compute_statistics(&self, batch: &Batch) -> (Array1<f64>, f64) {
        let (mut counts, mut squares) = (Array1::zeros(self.bins), 0.0);
        for ([x, y], [x0, y0]) in batch.positions.iter().zip(&batch.initial_positions) {
            // Wrapping by `floor` has no branch, unlike `wrap_coordinate`; this loop is hot.
            let periods = x / self.size[0];
            counts
                [(((periods - periods.floor()) * self.bins as f64) as usize).min(self.bins - 1)] +=
                1.0;
            squares += (x - x0).powi(2) + (y - y0).powi(2);
        }
        (counts, squares)
    }
}

/// Smooths periodic, evenly spaced `values` with a Gaussian whose standard deviation is `width`
/// spacings. Their sum is preserved.
pub fn apply_gaussian_filter(values: ArrayView1<f64>, width: f64) -> Result<Array1<f64>, Error> {
    require_non_negative("the filter's width", width)?;
    // At twice the length the result is already the mean.
    let width = width.min(2.0 * values.len() as f64).max(f64::MIN_POSITIVE);
    let radius = (FILTER_CUTOFF * width) as isize;
    let weights: Vec<f64> =
        (-radius..=radius).map(|k| (-0.5 * (k as f64 / width).powi(2)).exp()).collect();
    let total: f64 = weights.iter().sum();
    Ok(Array1::from_shape_fn(values.len(), |bin| {
        let get_value =
            |k: isize| values[(bin as isize + k).rem_euclid(values.len() as isize) as usize];
        (-radius..).zip(&weights).map(|(k, weight)| weight * get_value(k)).sum::<f64>() / total
    }))
}
