//! §2.2, Table 1 and Figure 3: implicit schemes for advection and diffusion, learned from one step.

use gmls_pde::{Discretisation, Stepper};
use ndarray::{Array1, Axis, s};
use rayon::prelude::*;
use sciml_data::{
    AdvectionDiffusion,
    fields::{generate_uneven_edges, uniform_cloud},
};
use sciml_report::{Cell, Figure, Panel, Series, Table};

use crate::{error::Result, measurement::ExperimentOutput, options::ExperimentOptions};

const LENGTH: f64 = 30.0;

/// The paper gives no parameters; these give errors of its size for the exact operators.
const CELL_COUNT: usize = 300;
const VISCOSITY: f64 = 0.1;
const INITIAL_AGE: f64 = 4.0;
const DURATION: f64 = 10.0;

/// The paper's differences are cubic, but no stable cubic scheme can undo the diffusion of a long
/// implicit step: that takes a negative u_xx, and a fourth derivative to damp the shortest waves.
const ORDER: usize = 4;

/// Each step over Δt_CFL, with the paper's errors: exact and learned FDM, exact and learned FVM.
const TABLE_1: [(f64, [[f64; 2]; 2]); 3] = [
    (0.1, [[0.00093, 0.00015], [0.00014, 0.00010]]),
    (1.0, [[0.0011, 0.00093], [0.0011, 0.00011]]),
    (10.0, [[0.0083, 0.0014], [0.0083, 0.00035]]),
];

/// Pulses as (origin, age at the start, mass): the one that is trained on, and two that are not.
type Pulses = &'static [(f64, f64, f64)];
const TRAINING_PULSES: Pulses = &[(5.0, INITIAL_AGE, 1.0)];
const TEST_PULSES: Pulses = &[(2.0, 6.0, 1.0), (9.0, 3.5, 0.6)];

const LONG_RUN_STEPS: usize = 10_000;

/// The norm of a long run is checked at intervals of this many steps.
const CHECK_INTERVAL: usize = 100;

struct Problem {
    edges: Array1<f64>,
    mesh: Discretisation,
    is_finite_volume: bool,
    viscosity: f64,
    step: f64,
}

impl Problem {
    fn new(
        cells: usize,
        mesh_seed: Option<u64>,
        is_finite_volume: bool,
        viscosity: f64,
        courant: f64,
    ) -> Result<Self> {
        let edges = match mesh_seed {
            Some(seed) => generate_uneven_edges(cells, seed)?,
            None => Array1::linspace(0.0, 1.0, cells + 1),
        };
        let (edges, width) = (edges * LENGTH, LENGTH / cells as f64);
        let mesh = match is_finite_volume {
            true => Discretisation::from_finite_volumes(edges.view(), true, ORDER)?,
            false => Discretisation::from_finite_differences(edges.slice(s![..-1]), LENGTH, ORDER)?,
        };
        let step = courant * f64::min(width / 2.0, width * width / (4.0 * viscosity));
        Ok(Self { edges, mesh, is_finite_volume, viscosity, step })
    }

    fn compute_state(&self, pulses: Pulses, time: f64) -> Result<Array1<f64>> {
        let mut state = Array1::zeros(self.mesh.get_centres().len());
        for &(origin, age, mass) in pulses {
            let pulse = AdvectionDiffusion {
                speed: 1.0,
                diffusivity: self.viscosity,
                origin,
                period: Some(LENGTH),
            };
            state.scaled_add(
                mass,
                &match self.is_finite_volume {
                    true => pulse.compute_cell_averages(self.edges.view(), age + time)?,
                    false => pulse.evaluate_at(self.mesh.get_centres().view(), age + time)?,
                },
            );
        }
        Ok(state)
    }

    fn learn_scheme(&self) -> Result<Stepper<'_>> {
        let (before, after) = (
            self.compute_state(TRAINING_PULSES, 0.0)?,
            self.compute_state(TRAINING_PULSES, self.step)?,
        );
        Ok(self.mesh.learn_step(
            before.insert_axis(Axis(0)).view(),
            after.insert_axis(Axis(0)).view(),
            self.step,
        )?)
    }

    /// The true state at the end, and those of the exact and of the learned operator.
    fn compute_final_states(&self, pulses: Pulses) -> Result<[Array1<f64>; 3]> {
        let coefficients = [0.0, -1.0, self.viscosity];
        let exact = self
            .mesh
            .build_stepper(&coefficients[usize::from(self.is_finite_volume)..], self.step)?;
        let (start, steps) =
            (self.compute_state(pulses, 0.0)?, (DURATION / self.step).round() as usize);
        let truth = self.compute_state(pulses, steps as f64 * self.step)?;
        Ok([
            truth,
            exact.advance_state(start.view(), steps)?,
            self.learn_scheme()?.advance_state(start.view(), steps)?,
        ])
    }

    fn compute_rms(&self, state: &Array1<f64>) -> f64 {
        (state.pow2().dot(self.mesh.get_measures()) / LENGTH).sqrt()
    }

    /// The largest relative norm and relative drift of the mass, over a long run from noisy pulses.
    fn measure_stability(&self, seed: u64) -> Result<[f64; 2]> {
        let noise =
            uniform_cloud(self.mesh.get_centres().len(), &[0.05], seed)?.remove_axis(Axis(1));
        let (scheme, mut state) =
            (self.learn_scheme()?, self.compute_state(TEST_PULSES, 0.0)? + noise);
        let (norm, mass) = (self.compute_rms(&state), state.dot(self.mesh.get_measures()));
        let (mut growth, mut drift) = (0.0f64, 0.0f64);
        for _ in 0..LONG_RUN_STEPS / CHECK_INTERVAL {
            state = scheme.advance_state(state.view(), CHECK_INTERVAL)?;
            growth = growth.max(self.compute_rms(&state) / norm);
            drift = drift.max((state.dot(self.mesh.get_measures()) / mass - 1.0).abs());
        }
        Ok([growth, if self.is_finite_volume { drift } else { 0.0 }])
    }
}

pub fn run_experiment(options: &ExperimentOptions) -> Result<ExperimentOutput> {
    let mut output = ExperimentOutput::default();
    output.page.add_paragraph(&format!(
        "u_t = −u_x + {VISCOSITY} u_xx on {CELL_COUNT} periodic cells. Each scheme is learned from one step of one pulse, under the constraint that no wave grows, and runs for a time of {DURATION}. Errors are root mean squares at the end. The gains are on two other pulses that were not trained on. Both kinds of scheme are quartic; the paper's differences are cubic."
    ));
    for (title, pulses, mesh_seed) in [
        ("Table 1, on two pulses that were not trained on:", TEST_PULSES, None),
        (
            "The same on a mesh whose spacing varies threefold, with jitter:",
            TEST_PULSES,
            Some(options.derive_seed(0)),
        ),
        (
            "The same on the even mesh and the pulse that was trained on, as in the paper:",
            TRAINING_PULSES,
            None,
        ),
    ] {
        let table = compute_table_1(&mut output, pulses, mesh_seed)?;
        output.page.add_paragraph(title).add_table(&table);
    }
    let mut paper = create_error_table();
    for (courant, errors) in TABLE_1 {
        paper.add_row([courant].iter().chain(errors.as_flattened()).map(|&number| number.into()));
    }
    output.page.add_paragraph("The paper's Table 1:").add_table(&paper);
    add_solution_figure(&mut output)?;
    run_stability_sweep(options, &mut output)?;
    Ok(output)
}

fn create_error_table() -> Table {
    Table::new([
        "Δt / Δt_CFL",
        "FDM, exact operator",
        "FDM, learned",
        "FVM, exact operator",
        "FVM, learned",
    ])
}

fn compute_table_1(
    output: &mut ExperimentOutput,
    pulses: Pulses,
    mesh_seed: Option<u64>,
) -> Result<Table> {
    let mut table = create_error_table();
    for (courant, paper) in TABLE_1 {
        let mut row: Vec<Cell> = vec![courant.into()];
        for (is_finite_volume, (kind, paper)) in
            [false, true].into_iter().zip(["fdm", "fvm"].into_iter().zip(paper))
        {
            let problem =
                Problem::new(CELL_COUNT, mesh_seed, is_finite_volume, VISCOSITY, courant)?;
            let [truth, exact, learned] = problem.compute_final_states(pulses)?;
            let errors = [exact, learned].map(|end| problem.compute_rms(&(end - &truth)));
            row.extend(errors.map(Cell::from));
            if pulses == TEST_PULSES {
                let (suffix, mesh) =
                    if mesh_seed.is_some() { ("_uneven", "uneven") } else { ("", "even") };
                let description = format!(
                    "The exact operator's error over ours, at {courant} Δt_CFL on the {mesh} mesh"
                );
                let paper = mesh_seed.is_none().then_some(paper[0] / paper[1]);
                output.add_measurement(
                    &format!("{kind}_gain_{courant}{suffix}"),
                    errors[0] / errors[1],
                    paper,
                    &description,
                );
            }
        }
        table.add_row(row);
    }
    Ok(table)
}

fn add_solution_figure(output: &mut ExperimentOutput) -> Result<()> {
    let mut panels = Vec::new();
    for courant in [1.0, 10.0] {
        for (is_finite_volume, kind) in [(false, "FDM"), (true, "FVM")] {
            let problem = Problem::new(CELL_COUNT, None, is_finite_volume, VISCOSITY, courant)?;
            let ([truth, exact, learned], x) =
                (problem.compute_final_states(TEST_PULSES)?, problem.mesh.get_centres());
            let subsample = |values: &Array1<f64>| values.slice(s![..;4]).to_owned();
            let series = [
                Series::new("learned", x.clone(), learned),
                Series::new("exact operator", x.clone(), exact),
                Series::new("true solution", subsample(x), subsample(&truth)).with_markers(),
            ];
            panels.push(
                Panel::lines(series)
                    .title(&format!("{kind}, Δt = {courant} Δt_CFL"))
                    .axes(&["x", "u"]),
            );
        }
    }
    output.page.add_figure(
        &Figure::new(panels),
        "Figure 3: the two unseen pulses at the end of the run.",
    )?;
    Ok(())
}

/// Long runs of many learned schemes.
fn run_stability_sweep(options: &ExperimentOptions, output: &mut ExperimentOutput) -> Result<()> {
    let cells: &[usize] = options.select_size(&[100, 200, 300, 450, 600], &[100, 300]);
    let viscosities: &[f64] = options.select_size(&[0.02, 0.05, 0.1, 0.2, 0.5], &[0.02, 0.5]);
    let cases: Vec<_> = ndarray::indices([cells.len(), viscosities.len(), TABLE_1.len(), 2, 2])
        .into_iter()
        .collect();
    let stage = options.progress.start_stage("long runs", Some(cases.len() as u64));
    let runs = cases.par_iter().map(|&(size, viscosity, step, scheme_kind, mesh_kind)| {
        let mesh_seed = (mesh_kind == 1).then(|| options.derive_seed(0));
        stage.check_cancelled()?;
        let problem = Problem::new(
            cells[size],
            mesh_seed,
            scheme_kind == 1,
            viscosities[viscosity],
            TABLE_1[step].0,
        )?;
        let run = problem.measure_stability(options.derive_seed(1))?;
        stage.advance_by(1)?;
        Ok(run)
    });
    let runs = runs.collect::<Result<Vec<_>>>()?;
    let [growth, drift] = [0, 1].map(|index| runs.iter().map(|run| run[index]).fold(0.0, f64::max));
    let description = format!(
        "The largest norm relative to the initial one, in {LONG_RUN_STEPS} steps of {} learned schemes: {cells:?} cells, ν of {viscosities:?}, each step and kind, even and uneven",
        runs.len()
    );
    output.add_measurement("growth", growth, None, &description);
    output.add_measurement(
        "mass_drift",
        drift,
        None,
        "The largest relative change of mass in those runs of finite volumes",
    );
    Ok(())
}
