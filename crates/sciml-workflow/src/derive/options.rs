//! The options of `derive`.

use gmls_core::Operator;
use sciml_base::Progress;
use sciml_data::PointSet;

use crate::ComputeDevice;

/// The order for clean data.
pub(super) const DEFAULT_ORDER: usize = 2;

/// A differential operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum), value(rename_all = "snake_case"))]
#[allow(missing_docs, reason = "documentation would turn the command's list into a table")]
pub enum DeriveOperator {
    Value,
    Gradient,
    Laplacian,
    Hessian,
    Divergence,
    #[cfg_attr(feature = "clap", value(alias = "vorticity"))]
    Curl,
    StrainRate,
    QCriterion,
    TimeDerivative,
    MaterialDerivative,
}

impl DeriveOperator {
    /// The name of its array in an output file.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Value => "value",
            Self::Gradient => "gradient",
            Self::Laplacian => "laplacian",
            Self::Hessian => "hessian",
            Self::Divergence => "divergence",
            Self::Curl => "curl",
            Self::StrainRate => "strain_rate",
            Self::QCriterion => "q_criterion",
            Self::TimeDerivative => "time_derivative",
            Self::MaterialDerivative => "material_derivative",
        }
    }

    /// `None` if it is a function of others.
    pub(super) fn to_gmls_operator(self) -> Option<Operator> {
        Some(match self {
            Self::Value => Operator::Value,
            Self::Gradient => Operator::Gradient,
            Self::Laplacian => Operator::Laplacian,
            Self::Hessian => Operator::Hessian,
            Self::Divergence => Operator::Divergence,
            Self::Curl => Operator::Curl,
            _ => return None,
        })
    }

    pub(super) fn takes_vectors(self) -> bool {
        matches!(self, Self::Divergence | Self::Curl | Self::StrainRate | Self::QCriterion)
    }

    pub(super) fn needs_series(self) -> bool {
        matches!(self, Self::TimeDerivative | Self::MaterialDerivative)
    }

    /// How many of the result's last axes are directions.
    pub(super) fn count_direction_axes(self) -> usize {
        match self {
            Self::Gradient => 1,
            Self::Hessian | Self::StrainRate => 2,
            _ => 0,
        }
    }

    /// Whether it adds derivatives along different axes.
    pub(super) fn is_contraction(self) -> bool {
        !matches!(self, Self::Value | Self::Gradient | Self::Hessian | Self::TimeDerivative)
    }
}

/// The options of [`compute_derivatives`](super::compute_derivatives).
#[derive(Clone, Debug, Default)]
pub struct DeriveOptions {
    /// What to compute.
    pub operators: Vec<DeriveOperator>,
    /// The degree of the local polynomials; if unset, 2 for clean data, and else selected from the data.
    pub order: Option<usize>,
    /// Each fit reaches well past this many nearest points; if unset, as few as the noise allows.
    pub neighbours: Option<usize>,
    /// Fits every valid sample, instead of rejecting outliers.
    pub keep_outliers: bool,
    /// Adds standard errors to the results.
    pub uncertainty: bool,
    /// Targets on a regular grid over the samples, with this many points along each varying axis.
    pub grid: Vec<usize>,
    /// The time between successive frames, instead of the file's times.
    pub dt: Option<f64>,
    /// The period of each axis, 0 if it is open. If empty, the file's box is used.
    pub periodic: Vec<f64>,
    /// The targets, if they are not the samples.
    pub targets: Option<PointSet>,
    /// Where the fits are computed.
    pub device: ComputeDevice,
    /// Receives the progress, and can cancel.
    pub progress: Progress,
}

impl DeriveOptions {
    pub(super) fn has_sample_targets(&self) -> bool {
        self.targets.is_none() && self.grid.is_empty()
    }

    /// These operators, with default settings.
    pub fn new(operators: impl IntoIterator<Item = DeriveOperator>) -> Self {
        Self { operators: operators.into_iter().collect(), ..Self::default() }
    }
}
