//! Adds a model of your own to the benchmark: free fall, with the mean acceleration of the data.
//!
//! Usage: `own_model [DIRECTORY]`. It simulates four short runs there, and writes the report.

use std::path::{Path, PathBuf};

use anyhow::Result;
use bench_suite::{Bench, Config, Outcome};
use dd_baselines::{Examples, Forecaster, Motion, Recent, Saved};
use ndarray::{Array1, Array2, Axis, aview1};
use sciml_data::liquid::TwoJets;

const NAME: &str = "free-fall";
const CONFIG: &str = r#"
models = ["constant-velocity", "free-fall"]
data.path = "jets"
scoring.horizon = 5
"#;

#[derive(Default)]
struct FreeFall {
    acceleration: Vec<f64>,
}

impl Forecaster for FreeFall {
    fn name(&self) -> &'static str {
        NAME
    }

    fn fit(&mut self, training: &[Motion], _tuning: &[Motion]) -> dd_baselines::Result<()> {
        let examples = Examples::for_training(training, false)?;
        let (mut sum, mut count) = (Array1::zeros(training[0].boundaries().len()), 0.0);
        for example in examples.spread(100) {
            let change = &example.next - &example.recent.velocity();
            sum += &change.select(Axis(0), &example.scored).sum_axis(Axis(0));
            count += example.scored.len() as f64;
        }
        self.acceleration = (sum / count).to_vec();
        Ok(())
    }

    fn advance(&self, recent: &Recent) -> dd_baselines::Result<Array2<f64>> {
        recent.require_dimension(self.acceleration.len())?;
        Ok(&recent.velocity() + &aview1(&self.acceleration))
    }

    fn to_saved(&self) -> dd_baselines::Result<Saved> {
        Saved::new(NAME, &self.acceleration)
    }

    fn from_saved(saved: &Saved) -> dd_baselines::Result<Self> {
        Ok(Self { acceleration: saved.description(NAME)? })
    }
}

fn run_benchmark(directory: &Path) -> Result<Outcome> {
    TwoJets { runs: 4, duration: 0.8, ..TwoJets::default() }
        .generate(directory.join("jets"), |_| ())?;
    std::fs::write(directory.join("bench.toml"), CONFIG)?;
    Bench::new(Config::read(directory.join("bench.toml"))?)
        .with_model("1", FreeFall::default)
        .run(directory)
}

fn main() -> Result<()> {
    let directory = std::env::args().nth(1).unwrap_or_else(|| "demo-output/own-model".into());
    let outcome = run_benchmark(&PathBuf::from(directory))?;
    println!("From best to worst: {}", outcome.ranking.join(", "));
    println!("Wrote {}.", outcome.report.display());
    Ok(())
}

#[test]
fn free_fall_beats_constant_velocity_on_jets_in_the_air() {
    let directory = tempfile::tempdir().unwrap();
    assert_eq!(
        run_benchmark(directory.path()).unwrap().ranking[0],
        "free-fall/rollout/validation/mse"
    );
}
