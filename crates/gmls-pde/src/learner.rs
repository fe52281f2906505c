//! Fits a model to data, and scores it on held-out samples.

use gmls_core::{Cloud, Real};
use ndarray::{Array3, ArrayView, ArrayView1, ArrayView2, ArrayView3, Axis, CowArray, Dimension};
use sciml_base::Progress;

use crate::{
    Equation, EquationKind, Error, Map, Model, Result,
    derivatives::{Differentiator, GmlsScheme, view_with_channels},
    regression::{FittedEquations, RegressionOptions},
    strong_form::StrongFormProblem,
    terms::{MAX_DERIVATIVE, list_candidate_terms},
    weak_form::Snapshots,
};

/// Three times give one second-order difference.
const MIN_TIME_COUNT: usize = 3;

/// The order of the fits in [`rates`], where there are enough snapshots.
const RATE_ORDER: usize = 4;

/// Above this held-out error or this number of terms, an equation is only a loose fit.
const MAX_SPARSE_LAW_ERROR: f64 = 0.2;
const MAX_SPARSE_LAW_TERMS: usize = 10;

/// If the weak form's error exceeds this, the strong form is tried too, since a uniform grid cannot
/// resolve a graded cloud.
const MAX_WEAK_FORM_ERROR: f64 = 0.01;

/// The maximum total degree of a product in an evolution above 1D: enough for advection, |∇u|² and
/// nonlinear diffusion.
const MAX_PRODUCT_TOTAL_DEGREE: usize = 2;

/// The options of a fit.
#[derive(Clone, Debug)]
pub struct Learner {
    options: RegressionOptions,
    axes: Vec<usize>,
}

/// A model, with its score on samples that it was not fitted to.
#[derive(Clone, Debug)]
pub struct Fit {
    /// The fitted model.
    pub model: Model,
    /// ‖predicted − expected‖ / ‖expected‖ over the held-out samples.
    pub test_relative_l2: f64,
    /// The held-out outputs [sample, target, output]; for an evolution, the rates, which in the
    /// weak form are averaged against test functions.
    pub expected: Array3<f64>,
    /// The model's values for them.
    pub predicted: Array3<f64>,
}

impl Learner {
    /// A learner that selects the order from the data, with seed 0.
    pub fn new(map: Map) -> Self {
        let options =
            RegressionOptions { map, order: None, seed: 0, progress: Progress::default() };
        Self { options, axes: Vec::new() }
    }

    /// Fixes the order of the GMLS fits, which is also the highest derivative, up to the fourth.
    #[must_use]
    pub fn with_order(mut self, order: impl Into<Option<usize>>) -> Self {
        self.options.order = order.into();
        self
    }

    /// Seeds the choice of held-out samples.
    #[must_use]
    pub fn with_seed(mut self, seed: u64) -> Self {
        self.options.seed = seed;
        self
    }

    /// Names the cloud's axes by index into x, y, z: `[0, 2]` writes terms in x and z.
    #[must_use]
    pub fn with_axes(self, axes: &[usize]) -> Self {
        Self { axes: axes.to_vec(), ..self }
    }

    /// Reports to `progress`, which can cancel the fit. The stage `fitting the weak form` counts
    /// integrated products, and `fitting the strong form` counts samples. Neither has a total,
    /// because the number of trials depends on the data.
    #[must_use]
    pub fn with_progress(mut self, progress: Progress) -> Self {
        self.options.progress = progress;
        self
    }

    /// Learns the operator from `inputs` [S, N] or [S, N, C] on the cloud to `outputs` [S, M] or
    /// [S, M, K], which lie at `targets` [M, d] or else on the cloud. NaN values are left out.
    ///
    /// # Errors
    /// If the shapes disagree, a value is infinite, or there is too little data, or the fit is
    /// cancelled.
    pub fn operator<T: Real, D: Dimension, E: Dimension>(
        &self,
        cloud: &Cloud,
        inputs: ArrayView<T, D>,
        outputs: ArrayView<T, E>,
        targets: Option<ArrayView2<T>>,
    ) -> Result<Fit> {
        let inputs = view_with_channels("inputs", inputs, cloud.len())?;
        let outputs = view_with_channels(
            "outputs",
            outputs,
            targets.map_or(cloud.len(), |targets| targets.nrows()),
        )?;
        if outputs.dim().0 != inputs.dim().0 {
            let expected = format!("[{}, …], with a sample for each of the inputs", inputs.dim().0);
            return Err(Error::Shape {
                name: "outputs",
                found: outputs.shape().to_vec(),
                expected,
            });
        }
        let targets = targets.map(|targets| targets.mapv(T::to_double));
        let targets = targets.as_ref().map(|targets| targets.view());
        let get_outputs = |_| Ok(CowArray::from(outputs.view()));
        let problem = StrongFormProblem {
            cloud,
            targets,
            inputs: inputs.view(),
            compute_outputs: get_outputs,
        };
        self.build_fit(EquationKind::Operator, cloud, problem.fit_equations(&self.options)?)
    }

    /// Learns u_t = L\[u\] from `snapshots` [T, N] or [T, N, C] at `times` \[T\], which may be
    /// uneven. It fits the weak form, which tolerates noise and long steps. NaN values are left
    /// out.
    ///
    /// # Errors
    /// As for [`operator`](Self::operator), or if a time is repeated or not finite.
    pub fn evolution<T: Real, D: Dimension>(
        &self,
        cloud: &Cloud,
        times: ArrayView1<T>,
        snapshots: ArrayView<T, D>,
    ) -> Result<Fit> {
        let inputs = view_with_channels("snapshots", snapshots, cloud.len())?;
        let (time_count, _, channel_count) = inputs.dim();
        check_times(times, time_count)?;
        gmls_core::Basis::new(cloud.get_dimension(), self.options.order.unwrap_or(0))?;
        let time_cloud = Cloud::new(times.insert_axis(Axis(1)))?;
        let series = inputs.mapv(T::to_double);
        let mut terms = list_candidate_terms(
            self.options.map,
            cloud.get_dimension(),
            channel_count,
            self.options.order.unwrap_or(MAX_DERIVATIVE),
        )?;
        terms.retain(|term| {
            cloud.get_dimension() == 1
                || term.0.len() == 1
                || term.compute_total_degree() <= MAX_PRODUCT_TOTAL_DEGREE
        });
        let weak = Snapshots { cloud, time_cloud: &time_cloud, values: series.view() }
            .discover_equations(&terms, &self.options)?;
        let weak = weak
            .map(|fitted| self.build_fit(EquationKind::Evolution, cloud, fitted))
            .transpose()?;
        if let Some(fit) = weak.as_ref().filter(|fit| fit.test_relative_l2 < MAX_WEAK_FORM_ERROR) {
            return Ok(fit.clone());
        }

        let rates = |scheme: GmlsScheme| {
            let scheme = if scheme.order < 2 { GmlsScheme::from_order(2) } else { scheme };
            Ok(CowArray::from(compute_rates(scheme, &time_cloud, series.view())?))
        };
        let problem = StrongFormProblem {
            cloud,
            targets: None,
            inputs: inputs.view(),
            compute_outputs: rates,
        };
        let strong = problem
            .fit_equations(&self.options)
            .and_then(|fitted| self.build_fit(EquationKind::Evolution, cloud, fitted));
        match (weak, strong) {
            (_, Err(Error::Cancelled)) => Err(Error::Cancelled),
            (Some(weak), Ok(strong))
                if strong.test_relative_l2 < weak.test_relative_l2 / 2.0
                    && strong.is_sparse_law() =>
            {
                Ok(strong)
            }
            (weak, strong) => weak.map_or(strong, Ok),
        }
    }

    fn build_fit(&self, kind: EquationKind, cloud: &Cloud, fitted: FittedEquations) -> Result<Fit> {
        let FittedEquations {
            equations,
            scheme: GmlsScheme { order, radius_factor },
            channel_count,
            expected,
            predicted,
        } = fitted;
        let valid_pairs = predicted.iter().zip(&expected).filter(|(a, b)| !(*a - *b).is_nan());
        let squares = valid_pairs.map(|(a, b)| ((a - b).powi(2), b * b));
        let Some((error, squared_norm)) = squares.reduce(|a, b| (a.0 + b.0, a.1 + b.1)) else {
            return Err(Error::TooFewSamples {
                name: "held-out values that are not NaN",
                found: 0,
                required: 1,
            });
        };
        let format_axis = |axis: usize| {
            let axis = *self.axes.get(axis).unwrap_or(&axis);
            ["x", "y", "z"].get(axis).map_or_else(|| format!("x{axis}"), ToString::to_string)
        };
        let (axes, periods) =
            ((0..cloud.get_dimension()).map(format_axis).collect(), cloud.get_periods().to_vec());
        let model = Model {
            task: kind,
            order,
            radius_factor,
            axes,
            periods,
            channels: channel_count,
            equations,
        };
        let test_relative_l2 = if error == 0.0 { 0.0 } else { f64::sqrt(error / squared_norm) };
        Ok(Fit { model, test_relative_l2, expected, predicted })
    }
}

impl Fit {
    /// Whether the equations have few terms and explain the held-out data. If not, no sparse
    /// equation of this map fits.
    pub fn is_sparse_law(&self) -> bool {
        let is_sparse = |equation: &Equation| equation.terms.len() <= MAX_SPARSE_LAW_TERMS;
        self.test_relative_l2 <= MAX_SPARSE_LAW_ERROR && self.model.equations.iter().all(is_sparse)
    }
}

/// The rate of change [T, N, C] of `snapshots` at their `times`, which may be uneven and unordered.
/// As outputs they make an evolution u_t = L\[u\] a map from field to field, for any learner.
///
/// # Errors
/// If there are fewer than three times, one is repeated or not finite, or a value is infinite.
pub fn rates<T: Real>(times: ArrayView1<T>, snapshots: ArrayView3<T>) -> Result<Array3<T>> {
    check_times(times, snapshots.dim().0)?;
    let series = view_with_channels("snapshots", snapshots, snapshots.dim().1)?.mapv(T::to_double);
    compute_rates(
        GmlsScheme::from_order(RATE_ORDER),
        &Cloud::new(times.insert_axis(Axis(1)))?,
        series.view(),
    )
}

fn compute_rates<T: Real>(
    scheme: GmlsScheme,
    time_cloud: &Cloud,
    series: ArrayView3<f64>,
) -> Result<Array3<T>> {
    let (time_count, point_count, channel_count) = series.dim();
    let table =
        series.to_shape((time_count, point_count * channel_count)).expect("the lengths agree");
    let fitted = Differentiator::new(time_cloud, None, scheme.limit_order(time_count - 1), 1)?
        .compute_derivatives(table.view())?;
    let rate =
        |(time, point, channel)| T::from_f64(fitted[[time, point * channel_count + channel, 1]]);
    Ok(Array3::from_shape_fn(series.dim(), rate))
}

fn check_times<T: Real>(times: ArrayView1<T>, snapshots: usize) -> Result<()> {
    if times.len() != snapshots {
        let expected = format!("[{snapshots}], one for each snapshot");
        return Err(Error::Shape { name: "times", found: vec![times.len()], expected });
    }
    if snapshots < MIN_TIME_COUNT {
        return Err(Error::TooFewSamples {
            name: "snapshots",
            found: snapshots,
            required: MIN_TIME_COUNT,
        });
    }
    let mut sorted: Vec<(f64, usize)> =
        times.iter().map(|time| time.to_double()).zip(0..).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    let repeated = sorted.windows(2).find(|pair| pair[0].0 == pair[1].0).map(|pair| &pair[1]);
    match sorted.iter().find(|(time, _)| !time.is_finite()).or(repeated) {
        Some(&(value, row)) => Err(Error::InvalidTime { row, value }),
        None => Ok(()),
    }
}
