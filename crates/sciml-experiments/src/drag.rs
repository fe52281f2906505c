//! §2.5 and Figure 6: the drag of a cylinder, from the velocity alone.

use gmls_nn::{
    Encoding, Filter, Points, Scaling, Stack, StackOutput, Stage, sciml_train::Training,
};
use gmls_pde::HoldoutSplit;
use ndarray::{Array1, ArrayView, Axis, Dimension, Ix1, Ix3};
use sciml_data::{
    Dataset,
    cylinder::{Flows, nondimensionalise_velocities},
};
use sciml_report::{Figure, Panel, Series};

use crate::{
    error::{Error, Result},
    measurement::ExperimentOutput,
    options::ExperimentOptions,
};

/// Each layer's channels, and the size of the random subset that it pools onto.
const STAGES: [(usize, usize); 3] = [(8, 256), (16, 64), (32, 16)];

/// With fewer flows, the 20% held out for testing give no meaningful error.
const MIN_FLOW_COUNT: usize = 10;

fn load_or_generate_flows(
    options: &ExperimentOptions,
    output: &mut ExperimentOutput,
) -> Result<Dataset> {
    if let Some(path) = &options.flows_file {
        let data = sciml_data::read(path)?;
        data.get_notes().iter().for_each(|note| output.add_note(note.clone(), &options.on_note));
        return Ok(data);
    }
    let samples = options.select_size(400, 60);
    let (seed, progress) = (options.seed, options.progress.clone());
    Ok(Flows { samples, seed, progress, ..Flows::new(options.flow_solver) }.generate_dataset()?)
}

fn view_array<'a, D: Dimension>(data: &'a Dataset, name: &str) -> Result<ArrayView<'a, f64, D>> {
    Ok(data.array(name)?.view().into_dimensionality()?)
}

pub fn run_experiment(options: &ExperimentOptions) -> Result<ExperimentOutput> {
    let mut output = ExperimentOutput::default();
    let data = load_or_generate_flows(options, &mut output)?;
    let (cells, velocities) = (data.points(&[])?, view_array::<Ix3>(&data, "inputs")?);
    let (drags, reynolds) =
        (view_array::<Ix1>(&data, "labels")?, view_array::<Ix1>(&data, "reynolds")?);
    let flow_count = drags.len();
    if flow_count < MIN_FLOW_COUNT
        || velocities.dim() != (flow_count, cells.nrows(), 2)
        || reynolds.len() != flow_count
    {
        return Err(Error::InvalidFlows { min_count: MIN_FLOW_COUNT });
    }
    let HoldoutSplit { train, test } = HoldoutSplit::new(flow_count, options.seed)?;
    let fields = nondimensionalise_velocities(velocities, &train)?;
    let log_drags = drags.select(Axis(0), &train).ln().insert_axis(Axis(1));
    let scaling = Scaling::from_table(log_drags.view());

    let points = Points::from_array(cells.view(), &[])?;
    let mut stages: Vec<Stage> = Vec::new();
    for (channels, point_count) in STAGES {
        let sources = stages.last().map_or(&points, |stage| &stage.targets);
        let (targets, pool_size) =
            (sources.random(point_count, options.derive_seed(0))?, 2 * sources.len() / point_count);
        stages.push(Stage {
            filter: Filter::Gmls(Encoding::order(2)),
            channels,
            targets,
            pool_size,
        });
    }
    let mut stack = Stack::new(&points, 2, &stages, StackOutput::Quantities(1), options.seed)?;
    let epochs = options.select_size(300, 150);
    let training = Training {
        epochs,
        batch_size: 16,
        seed: options.seed,
        progress: options.progress.clone(),
        ..Training::default()
    };
    let targets = log_drags.mapv(|value| scaling.standardise_value(0, value) as f32);
    stack.fit_quantities(&training, fields.select(Axis(0), &train).view(), targets.view())?;

    let predictions = stack.predict(fields.select(Axis(0), &test).view())?;
    let predicted: Array1<f64> =
        predictions.column(0).mapv(|value| scaling.restore_value(0, value.into()).exp());
    let relative_errors = &predicted / &drags.select(Axis(0), &test) - 1.0;

    let error = (relative_errors.pow2().sum() / test.len() as f64).sqrt();
    output.add_measurement(
        "drag_error",
        error,
        Some(0.015),
        "The root mean square of the relative error on the test flows",
    );
    output.page.add_paragraph(&format!(
        "{flow_count} steady flows on {} cell centres, split 80/20. Three GMLS layers with pooling onto random subsets, and a linear map, read the two velocity components; they see neither the viscosity nor the Reynolds number.",
        cells.nrows()
    ));

    let compute_log_reynolds = |samples: &[usize]| reynolds.select(Axis(0), samples).log10();
    let series = [
        Series::new("training flows", compute_log_reynolds(&train), drags.select(Axis(0), &train))
            .with_markers(),
        Series::new("predictions for the test flows", compute_log_reynolds(&test), predicted)
            .with_markers(),
    ];
    let x_label = "log10 of the Reynolds number";
    let mut panels = vec![
        Panel::lines(series).with_log_y().title("Drag").axes(&[x_label, "drag coefficient"]),
        Panel::lines([
            Series::new("", compute_log_reynolds(&test), relative_errors * 100.0).with_markers()
        ])
        .title("Test errors")
        .axes(&[x_label, "error, %"]),
    ];
    let mut by_reynolds = test;
    by_reynolds.sort_by(|&a, &b| reynolds[a].total_cmp(&reynolds[b]));
    let extreme_flows = [by_reynolds[0], by_reynolds[by_reynolds.len() - 1]];
    let near_fields = extreme_flows.map(|flow| {
        sciml_data::cylinder::select_near_field(cells.view(), velocities.index_axis(Axis(0), flow))
    });
    panels.extend(near_fields.iter().zip(extreme_flows).map(|((near_cells, speeds), flow)| {
        let title = format!("Re = {:.1}", reynolds[flow]);
        Panel::field(near_cells.view(), speeds.view(), "speed").title(&title)
    }));
    output.page.add_figure(
        &Figure::new(panels),
        "Figure 6: drag against the Reynolds number, and the two extreme test flows.",
    )?;
    Ok(output)
}
