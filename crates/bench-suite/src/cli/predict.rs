//! `sciml predict`.

use std::{path::PathBuf, time::Instant};

use anyhow::{Context, Result};
use clap::Args;
use sciml_workflow::{
    check_output_paths,
    dmd::{DmdModel, write_forecast},
    learn::LearnedModel,
    predict::{PredictOptions, predict_outputs},
};

use super::{
    Device, Runtime,
    inputs::read_dataset,
    learn::InputNames,
    progress::create_progress,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(after_help = "Example:\n  sciml predict model.json new.npz --out predicted.npy")]
pub struct PredictArguments {
    /// A model from `sciml learn` or `sciml dmd`.
    model: PathBuf,

    /// The points and the inputs; a model from `sciml dmd` takes none.
    data: Option<PathBuf>,

    /// The outputs, as .npy or .npz; a forecast of modes also as .vtu, .pvd or .csv.
    #[arg(long)]
    out: PathBuf,

    /// Integrate an equation in time: each input is a start, and this the time to reach. For
    /// modes, the time of the forecast.
    #[arg(long, value_name = "T", allow_negative_numbers = true)]
    until: Option<f64>,

    /// With --until, give this many evenly spaced frames after the start, as [S, F, N], and not
    /// only the last.
    #[arg(long, value_name = "F", requires = "until")]
    frames: Option<usize>,

    /// The periods for an equation, if they are not those that it was learned with.
    #[arg(long, value_delimiter = ',', value_name = "L", allow_negative_numbers = true)]
    periodic: Vec<f64>,

    /// Where a network runs.
    #[arg(long, ignore_case = true, default_value = "auto")]
    device: Device,

    #[command(flatten)]
    names: InputNames,
}

impl PredictArguments {
    pub fn run_job(self, runtime: &dyn Runtime) -> Result<Summary> {
        let Some(data_path) = self.data.clone() else { return self.forecast_modes() };
        check_output_paths(&[&self.model, &data_path], Some(&self.out), None)?;
        sciml_data::check_writable(&self.out)?;
        let model = self
            .load_model(runtime)
            .with_context(|| format!("cannot read the model {}", self.model.display()))?;
        let data = read_dataset(&data_path, None)?;
        let options = PredictOptions {
            names: self.names.into(),
            until: self.until,
            frames: self.frames,
            periodic: self.periodic,
            progress: create_progress(|_| ()),
        };
        let start = Instant::now();
        let outputs = predict_outputs(&model, &data, &options)
            .with_context(|| data_path.display().to_string())?;
        let summary = Summary::default()
            .with_value("samples", outputs.sample_count)
            .with_value("seconds", start.elapsed().as_secs_f64());
        outputs.diagnostics.iter().for_each(print_note);
        outputs.write_file(&self.out)?;
        Ok(summary)
    }

    fn forecast_modes(&self) -> Result<Summary> {
        check_output_paths(&[&self.model], Some(&self.out), None)?;
        sciml_data::check_writable(&self.out)?;
        let model = DmdModel::load(&self.model)
            .context("without DATA, the model must be one from `sciml dmd --out`")?;
        let (until, start) =
            (self.until.context("give the time of the forecast with --until")?, Instant::now());
        write_forecast(&model, until, self.frames, &self.out)?;
        Ok(Summary::default()
            .with_value("frames", self.frames.unwrap_or(1))
            .with_value("seconds", start.elapsed().as_secs_f64()))
    }

    fn load_model(&self, runtime: &dyn Runtime) -> Result<LearnedModel> {
        if self.model.exists() && !self.model.is_file() {
            // A pipe can be read once, so its reader must be the program that runs any model.
            let _ = runtime.load_network_backend(self.device);
        }
        let bytes = std::fs::read(&self.model)?;
        let backend = match LearnedModel::is_network_file(&bytes) {
            true => runtime.load_network_backend(self.device)?,
            false => None,
        };
        Ok(LearnedModel::from_bytes(&bytes, backend.as_deref())?)
    }
}
