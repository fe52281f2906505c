//! The experiments and their settings.

use std::path::PathBuf;

use sciml_base::Progress;
use sciml_benchmark::NoteCallback;
use sciml_data::cylinder::Solver;

/// An experiment. Section numbers are those of the GMLS-Nets paper.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Experiment {
    /// §2.1: differential operators.
    Operators,
    /// §2.2: implicit schemes with long steps.
    TimeStepping,
    /// §2.3: a flux from particles.
    Brownian,
    /// §2.4: digits.
    Mnist,
    /// §2.5: the drag of a cylinder from its flow.
    Drag,
    /// The liquid paper: particle models on two colliding jets.
    Liquid,
}

impl Experiment {
    /// Every experiment.
    pub const ALL: [Self; 6] = [
        Self::Operators,
        Self::TimeStepping,
        Self::Brownian,
        Self::Mnist,
        Self::Drag,
        Self::Liquid,
    ];

    /// Its name in the report and in `results.csv`.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Operators => "operators",
            Self::TimeStepping => "time-stepping",
            Self::Brownian => "brownian",
            Self::Mnist => "mnist",
            Self::Drag => "drag",
            Self::Liquid => "liquid",
        }
    }

    /// Whether [`ExperimentOptions::device`] applies to it. The others run on the CPU.
    pub fn supports_gpu(self) -> bool {
        matches!(self, Self::Operators | Self::Liquid)
    }
}

/// Where networks are trained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum TrainingDevice {
    /// The first GPU if there is one, but the CPU for `Liquid`, so that its times are comparable.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The first GPU.
    Cuda,
}

#[cfg(feature = "torch")]
impl From<TrainingDevice> for gmls_nn::DeviceChoice {
    fn from(device: TrainingDevice) -> Self {
        match device {
            TrainingDevice::Auto => Self::Auto,
            TrainingDevice::Cpu => Self::Cpu,
            TrainingDevice::Cuda => Self::Cuda,
        }
    }
}

/// The settings of all experiments.
#[derive(Clone, Debug, Default)]
pub struct ExperimentOptions {
    /// Runs the same code with less data and training.
    pub is_quick: bool,
    /// The seed of the data, the weights and the batches.
    pub seed: u64,
    /// The directory of MNIST's four IDX files, into which missing ones are downloaded. The default
    /// is `mnist` in the output directory.
    pub mnist_directory: Option<PathBuf>,
    /// Existing runs for `Liquid`, instead of new ones. [`reproduce_experiments`] takes a directory
    /// without a `manifest.json` as `mnist_directory` instead.
    ///
    /// [`reproduce_experiments`]: crate::reproduce_experiments
    pub data_directory: Option<PathBuf>,
    /// The solver of the flows for `Drag`.
    pub flow_solver: Solver,
    /// Existing flows for `Drag`, instead of new ones.
    pub flows_file: Option<PathBuf>,
    /// Where `Operators` and `Liquid` train their networks.
    pub device: TrainingDevice,
    /// Each experiment starts with one update that has no total and nothing completed, in a stage
    /// such as `running drag`, as does each job of `Liquid`. Simulations, fits and trainings
    /// report their work in between.
    pub progress: Progress,
    /// Receives the notes of the result as they arise.
    pub on_note: NoteCallback,
}

impl ExperimentOptions {
    pub(crate) fn select_size<T>(&self, full: T, quick: T) -> T {
        if self.is_quick { quick } else { full }
    }

    /// An independent seed for each random stream.
    pub(crate) fn derive_seed(&self, stream: u64) -> u64 {
        self.seed.wrapping_mul(1000).wrapping_add(stream)
    }
}
