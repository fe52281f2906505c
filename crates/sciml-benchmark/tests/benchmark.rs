//! The benchmark as a library. The tests of `sciml bench` cover the protocol's numbers.

use std::{
    fs,
    ops::ControlFlow,
    sync::{Arc, Mutex},
};

use dd_baselines::{Forecaster, Motion, Recent, Saved};
use ndarray::{Array1, Array2, Array3};
use sciml_benchmark::{
    Bench, Config, ConfigError, Error, NoteCallback, Outcome, Progress, RunError, RunOptions,
};
use sciml_data::Dataset;
use tempfile::TempDir;

const TRIVIAL_MODELS: &str = "models = ['persistence', 'constant-velocity']\n";

/// A directory with eleven runs of six particles in free fall under `runs`.
struct Fixture(TempDir);

impl Fixture {
    fn new() -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        fs::create_dir(fixture.0.path().join("runs")).unwrap();
        (0..11).for_each(|run| fixture.write_run(run, Array1::range(0.0, 30.0, 1.0)));
        fixture
    }

    fn write_run(&self, run: usize, times: Array1<f64>) {
        let points = Array3::from_shape_fn((30, 6, 2), |(t, n, axis)| match axis {
            0 => 100.0 * n as f64 + 0.1 * t as f64,
            _ => 0.005 * ((run + 1) * t * t) as f64,
        });
        let mut dataset = Dataset::new();
        dataset.insert("points", points);
        dataset.insert("times", times);
        sciml_data::write(self.0.path().join(format!("runs/{run:02}.npz")), &dataset).unwrap();
    }

    fn create_bench(&self, config: &str) -> Bench {
        let path = self.0.path().join("bench.toml");
        fs::write(&path, format!("data.path = 'runs'\nscoring.horizon = 4\n{config}")).unwrap();
        Bench::new(Config::read(path).unwrap())
    }

    fn run_config(&self, config: &str, options: &RunOptions) -> Result<Outcome, Error> {
        self.create_bench(config).run_with_options(self.0.path().join("out"), options)
    }

    fn read_output(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join("out").join(name)).unwrap()
    }
}

#[test]
fn options_results_and_errors_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync>() {}
    assert_send_sync::<(Config, RunOptions, Outcome, Error)>();
}

#[test]
fn cancelled_run_resumes_from_its_finished_jobs() {
    let (fixture, stages) = (Fixture::new(), Arc::new(Mutex::new(Vec::new())));
    let recorded = stages.clone();
    let progress = Progress::new(move |update| {
        recorded.lock().unwrap().push(update.stage.to_owned());
        match update.stage {
            "scoring constant-velocity" => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    });
    let result =
        fixture.run_config(TRIVIAL_MODELS, &RunOptions { progress, ..RunOptions::default() });
    assert!(matches!(result, Err(Error::Cancelled(_))));
    assert_eq!(
        stages.lock().unwrap().join(", "),
        "training persistence, scoring persistence, training constant-velocity, scoring constant-velocity"
    );
    let resumed = fixture.run_config(TRIVIAL_MODELS, &RunOptions::default()).unwrap();
    assert_eq!([resumed.trained, resumed.scored, resumed.pending], [0, 1, 0]);
}

#[cfg(feature = "torch")]
#[test]
fn cancellation_during_training_stops_the_run() {
    let progress = Progress::new(|update| match update.completed {
        0 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    let config = "models = ['node']\nmodel.node.steps = 20";
    let result =
        Fixture::new().run_config(config, &RunOptions { progress, ..RunOptions::default() });
    assert!(
        matches!(result, Err(Error::Cancelled(_))),
        "{:?}",
        result.map(|outcome| outcome.failures)
    );
}

#[test]
fn notes_reach_the_callback_and_the_outcome() {
    let notes = Arc::new(Mutex::new(Vec::new()));
    let recorded = notes.clone();
    let on_note = NoteCallback::new(move |note| recorded.lock().unwrap().push(note.to_owned()));
    let config = format!("{TRIVIAL_MODELS}model.dmd.rank = 2");
    let outcome = Fixture::new()
        .run_config(&config, &RunOptions { on_note, ..RunOptions::default() })
        .unwrap();
    assert_eq!(outcome.notes, ["the model \"dmd\" has a table, but `models` leaves it out"]);
    assert_eq!(*notes.lock().unwrap(), outcome.notes);
}

#[test]
fn errors_carry_the_offending_values() {
    let (fixture, options) = (Fixture::new(), RunOptions::default());
    let error = fixture.create_bench("model.dmd.rnak = 3").run(fixture.0.path()).unwrap_err();
    let Ok(Error::Config { cause: ConfigError::Model { cause, .. }, .. }) = error.downcast() else {
        panic!("expected an error in a model's table");
    };
    assert!(matches!(*cause, ConfigError::UnknownKey { key, .. } if key == "rnak"));

    fixture.write_run(4, Array1::from_shape_fn(30, |frame| (frame + frame / 20) as f64));
    let Err(Error::Run { path, cause }) = fixture.run_config(TRIVIAL_MODELS, &options) else {
        panic!("expected an error in a run");
    };
    assert!(path.ends_with("04.npz"));
    assert!(matches!(cause, RunError::UnevenTimes { min_interval: 1.0, max_interval: 2.0 }));
}

#[test]
fn output_that_would_overwrite_an_input_is_rejected() {
    let fixture = Fixture::new();
    let (config_file, config) =
        (fixture.0.path().join("costs.csv"), format!("{TRIVIAL_MODELS}data.path = 'runs'"));
    fs::write(&config_file, &config).unwrap();
    let bench = Bench::new(Config::read(&config_file).unwrap());
    let result = bench.run_with_options(fixture.0.path(), &RunOptions::default());
    assert!(matches!(result, Err(Error::Data(sciml_data::Error::InputOverwritten { .. }))));
    assert_eq!(fs::read_to_string(config_file).unwrap(), config);
}

#[test]
fn report_checks_the_paper_claims_only_on_request() {
    // Trivial models under the paper's names, so that the test needs no training.
    let names = ["node", "gnn", "node-dmd", "cnn-dmd", "gmls"];
    let tables = names.map(|name| format!("model.{name}.kind = 'persistence'\n")).concat();
    let (fixture, config) =
        (Fixture::new(), format!("models = {:?}\n{tables}", [&names[..], &["dmd"]].concat()));
    for check_paper_claims in [false, true] {
        fixture
            .run_config(&config, &RunOptions { check_paper_claims, ..RunOptions::default() })
            .unwrap();
        let report = fixture.read_output("report.html");
        assert_eq!(report.contains(" paper"), check_paper_claims);
        assert!(!report.contains("gmls win"));
    }
}

/// Panics in `fit` if it is named `panics`, and otherwise diverges.
struct BrokenModel(&'static str);

impl Forecaster for BrokenModel {
    fn name(&self) -> &'static str {
        self.0
    }

    fn fit(&mut self, _: &[Motion], _: &[Motion]) -> dd_baselines::Result<()> {
        assert!(self.0 != "panics", "test failure");
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> dd_baselines::Result<Array2<f64>> {
        Ok(&recent.velocity() * 1e90)
    }

    fn to_saved(&self) -> dd_baselines::Result<Saved> {
        Saved::new(self.0, &())
    }

    fn from_saved(_: &Saved) -> dd_baselines::Result<Self> {
        Ok(Self("explodes"))
    }
}

#[test]
fn model_that_panics_or_diverges_does_not_affect_the_others() {
    let fixture = Fixture::new();
    let outcome = fixture
        .create_bench("models = ['panics', 'explodes', 'persistence']")
        .with_model("1", || BrokenModel("panics"))
        .with_model("1", || BrokenModel("explodes"))
        .run(fixture.0.path().join("out"))
        .unwrap();
    assert_eq!(outcome.failures, ["panics failed: it panicked: test failure"]);
    assert_eq!(
        outcome.ranking,
        ["persistence", "explodes"].map(|name| format!("{name}/rollout/validation/mse"))
    );
    assert!(fixture.read_output("results.csv").contains("\nexplodes,rollout,test,mse,inf,\n"));
    let report = fixture.read_output("report.html");
    assert!(report.contains("test failure") && report.contains("<td>diverged</td>"));
}
