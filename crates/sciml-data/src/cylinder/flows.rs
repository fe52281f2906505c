//! The solvers, and data sets of many flows.

use super::{
    CylinderFlow, OpenFoam,
    laminar::{LaminarSolver, check_reynolds},
};
use crate::{
    Dataset, Error, Progress,
    checks::{require_parameter, require_positive},
    create_directory,
};
use ndarray::{Array1, Array3, ArrayView3, Axis};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use std::path::Path;

/// The velocities of this many flows take about 2 GB.
const MAX_SAMPLES: usize = 50_000;

/// A steady flow solver.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Solver {
    /// Steady laminar flow, for Reynolds numbers from 0.1 to 200. It needs no external program.
    #[default]
    BuiltIn,
    /// OpenFOAM's `simpleFoam`.
    OpenFoam(OpenFoam),
}

impl Solver {
    /// The flow of unit speed at this Reynolds number, which is based on the diameter.
    pub fn solve_flow(self, reynolds: f64) -> Result<CylinderFlow, Error> {
        match self {
            Self::BuiltIn => LaminarSolver::new(reynolds)?.solve_flow(reynolds),
            Self::OpenFoam(solver) => solver.solve_flow(reynolds, 1.0),
        }
    }
}

/// The options of a data set for predicting the drag from the velocity field.
#[derive(Clone, Debug)]
pub struct Flows {
    /// The solver.
    pub solver: Solver,
    /// The number of flows.
    pub samples: usize,
    /// The range of Reynolds numbers, which are sampled log-uniformly.
    pub reynolds: [f64; 2],
    /// The range of speeds, which are sampled uniformly.
    pub speeds: [f64; 2],
    /// The seed of both. A larger data set starts with the same flows.
    pub seed: u64,
    /// Receives the stage `solving flows`, and can cancel the call between flows.
    pub progress: Progress,
}

impl Flows {
    /// After §2.5 of Trask et al., *GMLS-Nets* (2019): 400 flows with speeds from 0.1 to 20, and
    /// Reynolds numbers from 1 to 100, or to 4,000 for OpenFOAM.
    pub fn new(solver: Solver) -> Self {
        let max_reynolds = if solver == Solver::BuiltIn { 100.0 } else { 4000.0 };
        Self {
            solver,
            samples: 400,
            reynolds: [1.0, max_reynolds],
            speeds: [0.1, 20.0],
            seed: 0,
            progress: Progress::default(),
        }
    }

    /// Solves the flows in parallel.
    ///
    /// The arrays are `points` `[N, 2]`, the velocities `inputs` `[S, N, 2]`, the drag coefficients
    /// `labels` `[S]`, and `reynolds` and `speed` `[S]`.
    pub fn generate_dataset(&self) -> Result<Dataset, Error> {
        self.solve_all_flows(None)
    }

    /// As [`generate_dataset`](Self::generate_dataset), but each flow is cached in `directory`, so
    /// that an interrupted call can resume.
    pub fn generate_dataset_in(&self, directory: impl AsRef<Path>) -> Result<Dataset, Error> {
        self.solve_all_flows(Some(directory.as_ref()))
    }

    fn solve_all_flows(&self, directory: Option<&Path>) -> Result<Dataset, Error> {
        let &Self {
            solver,
            samples,
            reynolds: [low, high],
            speeds: [min_speed, max_speed],
            seed,
            ..
        } = self;
        let is_valid = (1..=MAX_SAMPLES).contains(&samples);
        require_parameter(is_valid, "the number of samples", samples as f64, "from 1 to 50,000")?;
        [low, high].into_iter().try_for_each(|end| require_positive("a Reynolds number", end))?;
        [min_speed, max_speed].into_iter().try_for_each(|end| require_positive("a speed", end))?;
        require_parameter(low <= high, "the last Reynolds number", high, "at least the first")?;
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        let sample_case = |_| {
            let reynolds = low * (high / low).powf(rng.random());
            (reynolds.min(high), min_speed + (max_speed - min_speed) * rng.random::<f64>())
        };
        let cases: Vec<(f64, f64)> = (0..samples).map(sample_case).collect();
        let solve: Box<dyn Fn(f64, f64) -> Result<CylinderFlow, Error> + Sync> = match solver {
            Solver::OpenFoam(solver) => {
                Box::new(move |reynolds, speed| solver.solve_flow(reynolds, speed))
            }
            Solver::BuiltIn => {
                check_reynolds(low)?;
                let solver = LaminarSolver::new(high)?;
                Box::new(move |reynolds, speed| {
                    solver
                        .solve_flow(reynolds)
                        .map(|flow| CylinderFlow { velocity: flow.velocity * speed, ..flow })
                })
            }
        };
        directory.map(create_directory).transpose()?;
        let solver = match solver {
            Solver::BuiltIn => [0.0, high],
            Solver::OpenFoam(OpenFoam { intensity }) => [1.0, intensity],
        };
        let stage = self.progress.start_stage("solving flows", Some(samples as u64));
        let solve = |(index, &(reynolds, speed)): (usize, &(f64, f64))| {
            let (solve, settings) = (|| solve(reynolds, speed), [solver, [reynolds, speed]]);
            let file = directory.map(|directory| directory.join(format!("flow_{index:05}.npz")));
            let flow = file.map_or_else(solve, |file| {
                CylinderFlow::load_or_solve(&file, settings.as_flattened(), solve)
            });
            flow.and_then(|flow| Ok(stage.advance_by(1).map(|()| flow)?))
        };
        let flows: Vec<CylinderFlow> =
            cases.par_iter().enumerate().with_max_len(1).map(solve).collect::<Result<_, _>>()?;

        let velocities: Vec<_> = flows.iter().map(|flow| flow.velocity.view()).collect();
        let inputs = ndarray::stack(Axis(0), &velocities).expect("a solver has one mesh");
        let mut data = Dataset::with_version();
        data.insert("points", flows[0].points.clone());
        data.insert("inputs", inputs);
        data.insert(
            "labels",
            flows.iter().map(|flow| flow.drag_coefficient).collect::<Array1<_>>(),
        );
        data.insert("reynolds", cases.iter().map(|case| case.0).collect::<Array1<_>>());
        data.insert("speed", cases.iter().map(|case| case.1).collect::<Array1<_>>());
        Ok(data)
    }
}

/// Normalises velocities [S, N, 2] for a network: each flow is divided by its norm, since drag
/// coefficients are dimensionless, and all are then standardised by the `training` flows.
///
/// # Errors
/// If `training` is empty or holds an index out of range.
pub fn nondimensionalise_velocities(
    velocities: ArrayView3<f64>,
    training: &[usize],
) -> Result<Array3<f32>, Error> {
    let last = training.iter().max().map_or(f64::NAN, |&flow| flow as f64);
    require_parameter(
        last < velocities.dim().0 as f64,
        "the last training flow",
        last,
        "among the flows",
    )?;
    let mut fields = velocities.to_owned();
    fields.outer_iter_mut().for_each(|mut flow| flow /= flow.pow2().sum().sqrt());
    fields -= &(fields.select(Axis(0), training).sum_axis(Axis(0)) / training.len() as f64);
    let deviation = fields.select(Axis(0), training).std(0.0);
    Ok(fields.mapv(|value| (value / deviation) as f32))
}
