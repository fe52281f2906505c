//! §2.1 and Figure 2: differential operators from random fields.

use gmls_core::Cloud;
use gmls_pde::{Learner, Map};
use ndarray::{Array2, Array3, Axis, s, stack};
use sciml_data::fields::{RandomFields, jittered_grid};
use sciml_report::{Figure, Panel, Series};

use crate::{
    error::Result,
    measurement::{ExperimentOutput, compute_relative_l2},
    options::ExperimentOptions,
};

/// The paper's spectrum, exp(−α k²).
const ALPHA: f64 = 0.1;

/// Small enough that the nonlinear term dominates Burgers' operator.
const VISCOSITY: f64 = 0.01;

/// Each point lies anywhere in the middle 80% of its cell.
const JITTER: f64 = 0.8;

/// The 1/length² of the steady problem ∇²u − κu = −f.
const SCREENING: f64 = 100.0;

/// The shortest waves have three points each in 2D, which lower orders cannot resolve.
const ORDER: usize = 8;

#[derive(Clone, Copy, PartialEq)]
enum TrueOperator {
    Laplacian,
    Burgers,
    Inhomogeneous,
    Steady,
}

struct Case {
    name: &'static str,
    cells: &'static [usize],
    operator: TrueOperator,
    /// The error of an MLP layer in the authors' notebooks.
    #[cfg_attr(not(feature = "torch"), allow(dead_code, reason = "only the MLP reads it"))]
    authors_error: Option<f64>,
}

const CASES: [Case; 6] = [
    Case {
        name: "laplacian_1d",
        cells: &[100],
        operator: TrueOperator::Laplacian,
        authors_error: None,
    },
    Case {
        name: "burgers_1d",
        cells: &[100],
        operator: TrueOperator::Burgers,
        authors_error: Some(0.059),
    },
    Case {
        name: "laplacian_2d",
        cells: &[20, 20],
        operator: TrueOperator::Laplacian,
        authors_error: None,
    },
    Case {
        name: "burgers_2d",
        cells: &[20, 20],
        operator: TrueOperator::Burgers,
        authors_error: Some(0.16),
    },
    Case {
        name: "inhomogeneous",
        cells: &[100],
        operator: TrueOperator::Inhomogeneous,
        authors_error: None,
    },
    Case { name: "steady", cells: &[100], operator: TrueOperator::Steady, authors_error: None },
];

/// Inputs [S, N, C] and outputs [S, N, 1].
type Samples = [Array3<f64>; 2];

impl Case {
    fn generate_samples(&self, points: &Array2<f64>, count: usize, seed: u64) -> Result<Samples> {
        let fields = RandomFields::new(count, &vec![1.0; self.cells.len()], ALPHA, seed)?;
        let (positions, values) = (points.view(), fields.values(points.view())?);
        let outputs = match self.operator {
            TrueOperator::Laplacian => fields.compute_laplacian(positions)?,
            TrueOperator::Burgers => fields.burgers(positions, VISCOSITY)?,
            TrueOperator::Inhomogeneous => {
                fields.compute_laplacian(positions)? * (1.0 + 2.0 * &points.column(0))
            }
            TrueOperator::Steady => fields.compute_laplacian(positions)? - SCREENING * &values,
        };
        let inputs = match self.operator {
            TrueOperator::Inhomogeneous => {
                stack![Axis(2), values, &values * 0.0 + points.column(0)]
            }
            _ => values.insert_axis(Axis(2)),
        };
        Ok([inputs, outputs.insert_axis(Axis(2))])
    }

    /// The position channel is not periodic, so its case has an open box.
    fn get_periods(&self) -> Vec<f64> {
        vec![f64::from(self.operator != TrueOperator::Inhomogeneous); self.cells.len()]
    }

    fn format_operator(&self) -> String {
        match self.operator {
            TrueOperator::Laplacian => "∇²u".into(),
            TrueOperator::Burgers => format!("{VISCOSITY} ∇²u − u Σ ∂u/∂xᵢ"),
            TrueOperator::Inhomogeneous => "(1 + 2x) u_xx, with the position x as channel v".into(),
            TrueOperator::Steady => format!("−f, where u_xx − {SCREENING} u = −f"),
        }
    }
}

pub fn run_experiment(options: &ExperimentOptions) -> Result<ExperimentOutput> {
    let (training_count, test_count) = options.select_size((50_000, 10_000), (1000, 200));
    let mut output = ExperimentOutput::default();
    output.page.add_paragraph(&format!(
        "Gaussian random fields with α = {ALPHA} on 100 irregular points in 1D and 400 in 2D, with spectrally exact outputs: {training_count} to train on and {test_count} to test. Errors are relative L2. The paper shows no numbers; those given are from its authors' notebooks."
    ));
    for case in &CASES {
        let points = jittered_grid(
            case.cells,
            &vec![1.0; case.cells.len()],
            JITTER,
            options.derive_seed(0),
        )?;
        let train = case.generate_samples(&points, training_count, options.derive_seed(1))?;
        let [inputs, exact] = case.generate_samples(&points, test_count, options.derive_seed(2))?;

        let map = if matches!(case.operator, TrueOperator::Laplacian | TrueOperator::Steady) {
            Map::Linear
        } else {
            Map::Quadratic
        };
        let (cloud, learner) = (
            Cloud::periodic(points.view(), &case.get_periods())?,
            Learner::new(map).with_order(ORDER),
        );
        let model = learner
            .with_seed(options.seed)
            .with_progress(options.progress.clone())
            .operator(&cloud, train[0].view(), train[1].view(), None)?
            .model;
        #[cfg_attr(not(feature = "torch"), allow(unused_mut, reason = "only the MLP adds one"))]
        let mut predictions =
            vec![("equation", model.predict(points.view(), inputs.view(), None)?)];
        output.add_measurement(
            case.name,
            compute_relative_l2(&predictions[0].1, &exact),
            None,
            &model.to_string(),
        );

        let has_mlp = matches!(case.operator, TrueOperator::Laplacian | TrueOperator::Burgers);
        if has_mlp && cfg!(not(feature = "torch")) {
            let note = format!(
                "{}_mlp is left out: it needs libtorch, which `make build` links",
                case.name
            );
            output.add_note(note, &options.on_note);
        }
        #[cfg(feature = "torch")]
        if has_mlp
            && let Some(predicted) = predict_with_mlp(options, case, &points, &train, &inputs)?
        {
            let description = "One GMLS layer with an MLP";
            output.add_measurement(
                &format!("{}_mlp", case.name),
                compute_relative_l2(&predicted, &exact),
                case.authors_error,
                description,
            );
            predictions.push(("MLP layer", predicted));
        }
        let caption =
            format!("Figure 2, {}: a test field and L[u] = {}.", case.name, case.format_operator());
        output
            .page
            .add_figure(&create_figure(&points, [&inputs, &exact], &predictions), &caption)?;
    }
    Ok(output)
}

#[cfg(feature = "torch")]
fn predict_with_mlp(
    options: &ExperimentOptions,
    case: &Case,
    points: &Array2<f64>,
    train: &Samples,
    inputs: &Array3<f64>,
) -> Result<Option<Array3<f64>>> {
    use gmls_nn::{Dataset, Learning, Outputs, Prediction};

    let learning = Learning {
        periods: case.get_periods(),
        epochs: options.select_size(None, Some(3)),
        seed: options.seed,
        device: options.device.into(),
        progress: options.progress.clone(),
        ..Learning::default()
    };
    let outputs = Outputs::Field { values: train[1].view(), targets: None };
    let data = Dataset { points: points.view(), inputs: train[0].view(), outputs };
    let model = learning.fit(&data, &Vec::from_iter(0..train[0].dim().0))?.model;
    let Prediction::Field(predicted) = model.predict(points.view(), inputs.view(), None)? else {
        return Ok(None);
    };
    Ok(Some(predicted))
}

fn create_figure<'a>(
    points: &'a Array2<f64>,
    [inputs, exact]: [&'a Array3<f64>; 2],
    learned: &'a [(&str, Array3<f64>)],
) -> Figure<'a> {
    let select_first_sample = |samples: &'a Array3<f64>| samples.slice(s![0, .., 0]);
    let input = Panel::field(points.view(), select_first_sample(inputs), "u").title("Input");
    if points.ncols() == 1 {
        let curves = learned.iter().map(|(label, values)| {
            Series::new(label, points.column(0), select_first_sample(values)).with_sorted_x()
        });
        let exact =
            Series::new("exact", points.column(0), select_first_sample(exact)).with_markers();
        return Figure::new([
            input,
            Panel::lines(curves.chain([exact])).title("Output").axes(&["x", "L[u]"]),
        ]);
    }
    let outputs = [("Exact", exact)]
        .into_iter()
        .chain(learned.iter().map(|(label, values)| (*label, values)));
    let outputs = outputs.map(|(title, values)| {
        Panel::field(points.view(), select_first_sample(values), "L[u]").title(title)
    });
    Figure::new([input].into_iter().chain(outputs))
}
