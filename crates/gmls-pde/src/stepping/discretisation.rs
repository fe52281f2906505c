//! A mesh on a line, with GMLS stencils for each derivative.

use faer::c64;
use gmls_core::{Cloud, Csr, Gmls, Integrals, Operator, Reconstruction, Support};
use ndarray::{Array1, ArrayView1, ArrayView2, Axis, s};
use sciml_base::{Progress, periodic::compute_minimum_image};

use crate::{Error, Result, implicit_euler::MatrixEntry};

/// The support radius divided by the distance to the last requested neighbour. On a uniform mesh it
/// is 3.5 cells for cubic differences, and 4 for quartic fluxes.
const RADIUS_FACTOR: f64 = 1.15;

/// Stability is analysed on each segment of this many cells, since the spacing of a graded mesh
/// varies.
const SEGMENT_CELLS: usize = 32;

/// The number of wave numbers in that analysis, clustered towards long waves.
const WAVE_COUNT: usize = 64;

/// Finite differences or finite volumes on a uniform or non-uniform 1D mesh, from which schemes are
/// learned.
///
/// ```
/// use gmls_pde::Discretisation;
/// use ndarray::{Array1, Axis};
///
/// // One long step of a wave that drifts and decays, as cell averages.
/// let (edges, step) = (Array1::linspace(0.0, std::f64::consts::TAU, 101), 0.3);
/// let mesh = Discretisation::from_finite_volumes(edges.view(), true, 4)?;
/// let wave = |t: f64| (mesh.get_centres() - t).sin() * (-0.1 * t).exp();
/// let [before, after] = [0.0, step].map(|t| wave(t).insert_axis(Axis(0)));
/// let scheme = mesh.learn_step(before.view(), after.view(), step)?;
///
/// let errors = scheme.advance_state(wave(1.0).view(), 20)? - wave(7.0);
/// assert!(errors.iter().all(|error| error.abs() < 1e-3));
/// # Ok::<(), gmls_pde::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Discretisation {
    centres: Array1<f64>,
    measures: Array1<f64>,
    /// 0 if the line is not periodic.
    period: f64,
    /// Per derivative, its stencils at the points, or at the left face of each cell.
    derivatives: Vec<Csr<f64>>,
    is_flux_form: bool,
    pub(super) progress: Progress,
}

impl Discretisation {
    /// Finite differences on ascending points, with derivatives up to `order`. With a period of 0,
    /// the two end points keep their values.
    ///
    /// # Errors
    /// If the points do not ascend within one period, or are too few for the order.
    pub fn from_finite_differences(
        points: ArrayView1<f64>,
        period: f64,
        order: usize,
    ) -> Result<Self> {
        let wrapped = points.first().map(|first| first + period).filter(|_| period > 0.0);
        let spacings =
            compute_spacings(Array1::from_iter(points.iter().copied().chain(wrapped)).view())?;
        let cloud = Cloud::periodic(points.insert_axis(Axis(1)), &[period])?;
        let (last, half_spacing) =
            (points.len() - 1, |index: usize| spacings.get(index).map_or(0.0, |gap| gap / 2.0));
        Ok(Self {
            derivatives: build_derivative_matrices(
                configure_fit(&cloud, order, 2 * order + 1),
                order,
            )?,
            measures: (0..=last)
                .map(|point| half_spacing(point) + half_spacing((point + last) % (last + 1)))
                .collect(),
            centres: points.to_owned(),
            period,
            is_flux_form: false,
            progress: Progress::default(),
        })
    }

    /// Finite volumes between ascending `edges`, with derivatives up to `order` in the flux. States
    /// are cell averages. Nothing flows through the ends unless they are `periodic`.
    ///
    /// # Errors
    /// If the edges do not ascend, or are too few for the order.
    pub fn from_finite_volumes(
        edges: ArrayView1<f64>,
        periodic: bool,
        order: usize,
    ) -> Result<Self> {
        let measures = compute_spacings(edges)?;
        let period = if periodic { edges[measures.len()] - edges[0] } else { 0.0 };
        let [left, right] =
            [s![..-1], s![1..]].map(|part| edges.slice_move(part).insert_axis(Axis(1)));
        let cells = Integrals::boxes(left, right)?.averages();
        let cloud = Cloud::periodic(cells.centres(), &[period])?;
        let at_faces = configure_fit(&cloud, order, 2 * order).at(left)?.sampled_by(&cells);
        Ok(Self {
            derivatives: build_derivative_matrices(at_faces, order)?,
            centres: cells.centres().column(0).to_owned(),
            measures,
            period,
            is_flux_form: true,
            progress: Progress::default(),
        })
    }

    /// Reports time steps to `progress`, which can cancel the call: the stage `checking stability`
    /// while a scheme is learned, and `advancing the state` while it runs.
    #[must_use]
    pub fn with_progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// The points, or the centres of the cells.
    pub fn get_centres(&self) -> &Array1<f64> {
        &self.centres
    }

    /// The length of each cell, or of each point's dual cell. The mass of a state is its dot
    /// product with them.
    pub fn get_measures(&self) -> &Array1<f64> {
        &self.measures
    }

    pub(super) fn len(&self) -> usize {
        self.centres.len()
    }

    pub(super) fn get_term_count(&self) -> usize {
        self.derivatives.len()
    }

    pub(super) fn is_conservative(&self) -> bool {
        self.is_flux_form
    }

    pub(super) fn check_states(
        &self,
        name: &'static str,
        states: ArrayView2<f64>,
        sample_count: usize,
    ) -> Result<()> {
        if states.dim() != (sample_count, self.len()) {
            let expected =
                format!("[{sample_count}, {}], with a value for each cell or point", self.len());
            return Err(Error::Shape { name, found: states.shape().to_vec(), expected });
        }
        match states.indexed_iter().find(|(_, value)| !value.is_finite()) {
            Some(((sample, point), _)) => Err(Error::NotFinite { name, sample, point }),
            None => Ok(()),
        }
    }

    /// The cells or points to whose rates the stencil at `site` contributes, with its weight in
    /// each.
    fn iter_contributions(&self, site: usize) -> impl Iterator<Item = (usize, f64)> {
        let (last, is_open) = (self.len() - 1, self.period == 0.0);
        let left = site.checked_sub(1).unwrap_or(last);
        let contributions = match self.is_flux_form {
            _ if is_open && (site == 0 || site == last && !self.is_flux_form) => [None, None],
            true => {
                [Some((site, -1.0 / self.measures[site])), Some((left, 1.0 / self.measures[left]))]
            }
            false => [Some((site, 1.0)), None],
        };
        contributions.into_iter().flatten()
    }

    /// L\[u\] for these coefficients.
    pub(super) fn compute_rate(&self, coefficients: &[f64], state: ArrayView1<f64>) -> Array1<f64> {
        let mut at_sites = vec![0.0; self.len()];
        for (matrix, coefficient) in self.derivatives.iter().zip(coefficients) {
            matrix.entries().for_each(|(site, column, value)| {
                at_sites[site] += coefficient * value * state[column]
            });
        }
        let mut rate = Array1::zeros(self.len());
        for (site, value) in at_sites.into_iter().enumerate() {
            self.iter_contributions(site).for_each(|(row, weight)| rate[row] += weight * value);
        }
        rate
    }

    /// The matrix of L.
    pub(super) fn compute_matrix_entries(&self, coefficients: &[f64]) -> Vec<MatrixEntry> {
        let terms = self.derivatives.iter().zip(coefficients);
        let scaled = terms.flat_map(|(matrix, coefficient)| {
            matrix.entries().map(move |entry| (entry, coefficient))
        });
        let entries = scaled.flat_map(|((site, column, value), coefficient)| {
            self.iter_contributions(site)
                .map(move |(row, weight)| (row, column, weight * coefficient * value))
        });
        entries.collect()
    }

    /// For each segment of the mesh and each wave number: the phase per cell, and the mean Fourier
    /// symbol of each term.
    pub(super) fn compute_symbols(&self) -> Vec<(f64, Vec<c64>)> {
        let segment_count = self.len().div_ceil(SEGMENT_CELLS);
        let find_segment = |row: usize| row * segment_count / self.len();
        let (mut lengths, mut counts) = (vec![0.0; segment_count], vec![0.0; segment_count]);
        for (row, measure) in self.measures.iter().enumerate() {
            lengths[find_segment(row)] += measure;
            counts[find_segment(row)] += 1.0;
        }
        let phase =
            |wave: usize| std::f64::consts::PI * (wave as f64 / (WAVE_COUNT - 1) as f64).powf(1.5);
        let create_symbol =
            |index| (phase(index % WAVE_COUNT), vec![c64::ZERO; self.get_term_count()]);
        let mut symbols: Vec<_> = (0..segment_count * WAVE_COUNT).map(create_symbol).collect();
        for term in 0..self.get_term_count() {
            for (row, column, value) in self
                .compute_matrix_entries(&create_unit_vector(self.get_term_count(), term)[..=term])
            {
                let segment = find_segment(row);
                let offset =
                    compute_minimum_image(self.centres[column] - self.centres[row], self.period);
                let (cells, weight_fraction) = (
                    offset * counts[segment] / lengths[segment],
                    self.measures[row] / lengths[segment],
                );
                for (phase, factors) in symbols[segment * WAVE_COUNT..][..WAVE_COUNT]
                    .iter_mut()
                    .filter(|_| value != 0.0)
                {
                    factors[term] += c64::from_polar(weight_fraction * value, *phase * cells);
                }
            }
        }
        symbols
    }
}

pub(super) fn create_unit_vector(count: usize, term: usize) -> Vec<f64> {
    (0..count).map(|index| f64::from(index == term)).collect()
}

fn compute_spacings(coordinates: ArrayView1<f64>) -> Result<Array1<f64>> {
    if coordinates.len() < 2 {
        return Err(Error::TooFewSamples {
            name: "mesh coordinates",
            found: coordinates.len(),
            required: 2,
        });
    }
    let spacings = &coordinates.slice(s![1..]) - &coordinates.slice(s![..-1]);
    match spacings.iter().position(|gap| !(gap.is_finite() && *gap > 0.0)) {
        Some(row) => Err(Error::MeshNotAscending { row: row + 1 }),
        None => Ok(spacings),
    }
}

fn configure_fit(cloud: &Cloud, order: usize, neighbours: usize) -> Reconstruction<'_> {
    Gmls::order(order)
        .support(Support::Nearest { count: neighbours.max(4), factor: RADIUS_FACTOR })
        .on(cloud)
}

fn build_derivative_matrices(fit: Reconstruction, order: usize) -> Result<Vec<Csr<f64>>> {
    let operators: Vec<_> = (0..=order.min(gmls_core::MAX_ORDER))
        .map(|degree| Operator::Partial(vec![degree]))
        .collect();
    let stencils = fit.build_stencils_for(&operators)?;
    match stencils[0].get_unsolved().first() {
        Some(failure) => Err(Error::IrregularMesh { row: failure.target, order }),
        None => Ok(stencils.iter().map(|stencils| stencils.to_csr()).collect()),
    }
}
