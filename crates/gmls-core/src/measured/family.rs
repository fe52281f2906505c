//! Fits of one field with any order and support, as the estimators need them.

use ndarray::{Array2, ArrayView1, ArrayView2};

use crate::{Basis, Cloud, Gmls, Operator, Progress, Result, Support};

/// An order, and the count of [`Support::Nearest`] with the default factor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FitChoice {
    /// The degree of the polynomials.
    pub order: usize,
    /// k.
    pub neighbours: usize,
}

impl FitChoice {
    /// The choice that equals [`Support::Adaptive`] in up to three dimensions.
    ///
    /// # Errors
    /// If the order is too high.
    pub fn from_order(dimension: usize, order: usize) -> Result<Self> {
        let unknowns = Basis::new(dimension, order)?.get_size();
        Ok(Self { order, neighbours: unknowns.max(Support::MIN_NEIGHBOUR_COUNT) })
    }

    /// The settings of a fit with this choice.
    pub fn to_gmls(self) -> Gmls {
        let (count, factor) = (self.neighbours, Support::DEFAULT_RADIUS_FACTOR);
        Gmls::order(self.order).support(Support::Nearest { count, factor })
    }
}

/// A probe's sources, and their weights [output, source].
pub(crate) type ProbeStencil = (Vec<u32>, Array2<f64>);

/// One fit's stencils and results at some of the samples, called probes.
#[derive(Debug)]
pub struct Trial {
    /// Source s is the mean of the samples whose index, shifted right by this, is s.
    pub(crate) level: u32,
    pub(crate) stencils: Vec<Option<ProbeStencil>>,
    /// [probe, component, output], of the field minus the probe's own sample. NaN without a stencil.
    pub(crate) results: ndarray::Array3<f64>,
}

impl Trial {
    pub(crate) fn new<'a>(
        level: u32,
        stencils: Vec<Option<ProbeStencil>>,
        own_samples: ArrayView2<f64>,
        get_source: impl Fn(u32) -> ArrayView1<'a, f64>,
    ) -> Self {
        let output_count = stencils.iter().flatten().next().map_or(1, |it| it.1.nrows());
        let shape = (stencils.len(), own_samples.ncols(), output_count);
        let results = ndarray::Array3::from_shape_fn(shape, |(probe, component, output)| {
            let Some((sources, weights)) = &stencils[probe] else { return f64::NAN };
            let own = own_samples[[probe, component]];
            let terms = sources.iter().zip(weights.row(output));
            terms.map(|(&source, weight)| weight * (get_source(source)[component] - own)).sum()
        });
        Self { level, stencils, results }
    }

    /// For the value at `probe`, the sample `index`: the weight of that sample, and Σw².
    pub(crate) fn compute_leverage(&self, probe: usize, index: usize) -> Option<(f64, f64)> {
        let (sources, weights) = self.stencils[probe].as_ref()?;
        let own = sources.iter().zip(weights).filter(|it| *it.0 as usize == index >> self.level);
        let run_length = f64::from(1u32 << self.level);
        Some((own.map(|it| it.1).sum::<f64>() / run_length, weights.pow2().sum() / run_length))
    }
}

/// The fits of one field: [`Smoother`](super::Smoother) in balls, and
/// [`FramedField`](crate::frames::FramedField) in local frames.
pub trait FitFamily: Sync {
    /// The cloud.
    fn get_cloud(&self) -> &Cloud;

    /// The samples [N, C].
    fn get_samples(&self) -> ArrayView2<'_, f64>;

    /// The dimension of the polynomials, which is 2 on a surface.
    fn get_dimension(&self) -> usize;

    /// The highest order and neighbour count that are worth trying.
    fn get_limits(&self) -> FitChoice;

    /// Up to `count` valid samples that are spread over the cloud, by an index of the family's own.
    fn select_probes(&self, count: usize) -> Vec<usize>;

    /// The row of the sample with this index.
    fn get_row(&self, index: usize) -> usize;

    /// A scalar operator at `probes`.
    ///
    /// # Errors
    /// If the fit fails.
    fn run_trial(&self, choice: FitChoice, probes: &[usize], operator: &Operator) -> Result<Trial>;

    /// The fitted values of other `samples` at all points, also where they are NaN.
    ///
    /// # Errors
    /// If the fit fails or is cancelled.
    fn fit_values(
        &self,
        choice: FitChoice,
        samples: ArrayView2<f64>,
        progress: &Progress,
    ) -> Result<Array2<f64>>;
}
