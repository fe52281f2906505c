//! Fits of arrays on the host. A cloud that exceeds the device's memory is cut into slabs, each with
//! a halo of sources; a target whose support reaches beyond the halo goes to the CPU.

use gmls_core::{
    Cloud, Estimates, Gmls, Operator, Support,
    rules::{CoordinateScale, FitRules, check_coordinates},
};
use ndarray::{Array2, ArrayD, ArrayView2, ArrayViewD, Axis, s};
use sciml_base::periodic::wrap_coordinate;

use super::{
    device_fit::DeviceFit,
    evaluate::{OperatorTerms, join_rows},
    fallback::CpuFallback,
};
use crate::{Error, Gpu, Result, error::require_length, search::DeviceCloud};

/// The halo, in typical support radii.
const HALO_RADII: f64 = 4.0;

/// The bytes per point of the grids of several levels and of the search's state, beyond the points,
/// samples and results themselves.
const SEARCH_BYTES_PER_POINT: usize = 256;

/// Keeps each array of a chunk within the range of 32-bit indices.
const MAX_CHUNK_BYTES: usize = 32 << 30;

/// The points of a fit, on the host.
#[derive(Clone, Debug)]
pub struct HostPoints<'a> {
    /// [N, d].
    pub sources: ArrayView2<'a, f64>,
    /// [M, d], if they are not the sources.
    pub targets: Option<ArrayView2<'a, f64>>,
    /// The period of each axis, 0 where it is open.
    pub periods: Vec<f64>,
    /// As in [`Cloud::with_precision`].
    pub precision: f64,
}

impl<'a> HostPoints<'a> {
    /// Points in open space that are their own targets.
    pub fn new(sources: ArrayView2<'a, f64>) -> Self {
        Self {
            sources,
            targets: None,
            periods: vec![0.0; sources.ncols().min(gmls_core::MAX_DIMENSION)],
            precision: 0.0,
        }
    }
}

/// The results of [`Gpu::evaluate_operators`].
#[derive(Clone, Debug)]
pub struct HostEstimates {
    /// As the CPU returns them.
    pub estimates: Estimates<f64>,
    /// The number of targets that the CPU solved.
    pub fallback_count: usize,
    /// The number of slabs.
    pub chunk_count: usize,
}

/// One call's inputs.
struct ChunkedFit<'a> {
    gpu: &'a Gpu,
    gmls: &'a Gmls,
    rules: FitRules,
    points: &'a HostPoints<'a>,
    /// [N, column].
    samples: ArrayView2<'a, f64>,
    terms: &'a OperatorTerms,
}

impl ChunkedFit<'_> {
    fn upload_cloud(&self, points: ArrayView2<f64>) -> Result<DeviceCloud> {
        Ok(DeviceCloud::from_array(self.gpu, points, &self.points.periods)?
            .with_precision(self.points.precision))
    }

    /// The rows of the targets, and the indices of those that are left to the CPU.
    fn evaluate_chunk(
        &self,
        sources: &DeviceCloud,
        targets: Option<&DeviceCloud>,
        samples: ArrayView2<f64>,
    ) -> Result<(Vec<f64>, Vec<u32>)> {
        let fit = DeviceFit::new(self.gmls, sources, targets)?;
        let samples =
            self.gpu.upload_slice(samples.as_standard_layout().as_slice().unwrap_or_default())?;
        Ok((fit.evaluate_solved(&samples, self.terms)?.download_all()?, fit.search.failed_rows))
    }

    fn evaluate_whole(&self) -> Result<(Vec<f64>, Vec<u32>)> {
        let targets = self.points.targets.map(|targets| self.upload_cloud(targets)).transpose()?;
        self.evaluate_chunk(
            &self.upload_cloud(self.points.sources)?,
            targets.as_ref(),
            self.samples,
        )
    }

    /// Slabs across the widest axis, with about equally many points.
    fn evaluate_slabs(
        &self,
        slab_count: usize,
        advance: impl Fn(usize) -> Result<()>,
    ) -> Result<(Vec<f64>, Vec<u32>)> {
        let (sources, targets) =
            (self.points.sources, self.points.targets.unwrap_or(self.points.sources));
        check_coordinates("points", sources).and(check_coordinates("targets", targets))?;
        let scale = CoordinateScale::from_points(sources).with_precision(self.points.precision);
        let stride = (sources.nrows() / (64 * slab_count)).max(1);
        let sample = self.upload_cloud(sources.slice(s![..;stride, ..]))?;
        let widths = sample.estimate_widths();
        let axis = (0..widths.len()).max_by(|&a, &b| widths[a].total_cmp(&widths[b])).unwrap_or(0);
        let halo = HALO_RADII
            * match self.rules.support {
                Support::Radius(radius) => radius,
                Support::Nearest { count, factor } => {
                    factor * sample.estimate_radius(count)
                        / (stride as f64).powf(1.0 / widths.len() as f64)
                }
                _ => 0.0,
            };
        let period = self.points.periods[axis];
        let [source_keys, target_keys] = [sources, targets]
            .map(|points| points.column(axis).mapv(|x| wrap_coordinate(x, period)));
        let mut keys =
            Vec::from_iter(source_keys.iter().chain(&target_keys).step_by(stride).copied());
        keys.sort_unstable_by(f64::total_cmp);
        let get_cut = |slab: usize| match slab {
            0 => {
                if period > 0.0 {
                    0.0
                } else {
                    f64::MIN
                }
            }
            _ => keys.get(slab * keys.len() / slab_count).copied().unwrap_or(if period > 0.0 {
                period
            } else {
                f64::MAX
            }),
        };

        let (row_len, mut failed_rows) = (self.terms.row_len, Vec::new());
        let mut values = vec![0.0; targets.nrows() * row_len];
        for slab in 0..slab_count {
            let core = get_cut(slab)..get_cut(slab + 1);
            let covered = core.start - halo..=core.end + halo;
            let is_source = |&row: &usize| {
                [0.0, -period, period]
                    .iter()
                    .any(|shift| covered.contains(&(source_keys[row] + shift)))
            };
            let source_rows = Vec::from_iter((0..sources.nrows()).filter(is_source));
            let target_rows = Vec::from_iter(
                (0..targets.nrows()).filter(|&row| core.contains(&target_keys[row])),
            );
            if source_rows.len() <= crate::search::MAX_RANK || target_rows.is_empty() {
                failed_rows.extend(target_rows.iter().map(|&row| row as u32));
                continue;
            }
            let mut cloud = self.upload_cloud(sources.select(Axis(0), &source_rows).view())?;
            (cloud.scale.extents, cloud.coverage[axis]) =
                (scale.extents.clone(), [*covered.start(), *covered.end()]);
            let slab_targets = self.upload_cloud(targets.select(Axis(0), &target_rows).view())?;
            let (rows, failures) = self.evaluate_chunk(
                &cloud,
                Some(&slab_targets),
                self.samples.select(Axis(0), &source_rows).view(),
            )?;
            for (&row, results) in target_rows.iter().zip(rows.chunks(row_len.max(1))) {
                values[row * row_len..][..row_len].copy_from_slice(results);
            }
            failed_rows.extend(failures.iter().map(|&index| target_rows[index as usize] as u32));
            advance(target_rows.len())?;
        }
        failed_rows.sort_unstable();
        Ok((values, failed_rows))
    }
}

impl Gpu {
    /// As [`gmls_core::Reconstruction::evaluate_all`], for arrays on the host of any size.
    ///
    /// # Errors
    /// [`Error::Unsupported`] as for [`DeviceFit::new`] and for samples that are not finite, and the
    /// errors of the CPU.
    pub fn evaluate_operators(
        &self,
        gmls: &Gmls,
        points: &HostPoints,
        samples: ArrayViewD<f64>,
        operators: &[Operator],
    ) -> Result<HostEstimates> {
        let points = &HostPoints {
            sources: points.sources.view(),
            targets: points.targets.as_ref().map(|targets| targets.view()),
            periods: points.periods.clone(),
            precision: points.precision,
        };
        let ((source_count, dimension), targets) =
            (points.sources.dim(), points.targets.unwrap_or(points.sources));
        require_length("periods", points.periods.len(), dimension)?;
        require_length("each target", targets.ncols(), dimension)?;
        if source_count == 0
            || targets.is_empty()
            || !samples.fold(true, |all, value| all & value.is_finite())
        {
            return Err(Error::Unsupported("empty clouds or masked samples"));
        }
        let rules = gmls
            .resolve_rules(dimension, source_count)?
            .ok_or(Error::Unsupported("spaces of vectors"))?;
        let terms = &OperatorTerms::new(operators, &rules.basis, samples.shape(), source_count)?;
        let table = samples
            .to_shape((source_count, terms.column_count))
            .map_err(|_| Error::Unsupported("no operator"))?;
        let progress = rules.progress.clone();
        let stage =
            progress.start_stage("fitting targets on the GPU", Some(targets.nrows() as u64));
        let advance = |count: usize| Ok(stage.advance_by(count as u64)?);
        advance(0)?;

        let point_bytes =
            SEARCH_BYTES_PER_POINT + 8 * (8 * dimension + 2 * terms.column_count + terms.row_len);
        let total_bytes =
            point_bytes * (source_count + points.targets.map_or(0, |targets| targets.nrows()));
        let capacity = self.get_free_bytes()?.clamp(1, MAX_CHUNK_BYTES);
        let fit = ChunkedFit { gpu: self, gmls, rules, points, samples: table.view(), terms };
        // A slab uploads its targets apart from its sources.
        let chunk_count =
            if total_bytes <= capacity { 1 } else { (2 * total_bytes).div_ceil(capacity) };
        let (mut values, failed_rows) = match chunk_count {
            1 => {
                fit.evaluate_whole().and_then(|result| advance(targets.nrows()).map(|()| result))?
            }
            _ if chunk_count > source_count => {
                return Err(Error::OutOfMemory { bytes: total_bytes });
            }
            _ => fit.evaluate_slabs(chunk_count, advance)?,
        };

        let (mut fallback_count, mut unsolved) = (0, Vec::new());
        if !failed_rows.is_empty() {
            let cloud =
                &Cloud::periodic(points.sources, &points.periods)?.with_precision(points.precision);
            let fallback = CpuFallback {
                gmls,
                rules: &fit.rules,
                cloud,
                targets,
                are_targets_sources: points.targets.is_none(),
            };
            let result = fallback.solve_rows(&failed_rows, |fit| {
                fit.evaluate_all(samples.view(), operators)
                    .map(|estimates| (join_rows(&estimates.values), estimates.unsolved))
            })?;
            for (&row, results) in
                result.rows.iter().zip(result.output.chunks(terms.row_len.max(1)))
            {
                values[row as usize * terms.row_len..][..terms.row_len].copy_from_slice(results);
            }
            (fallback_count, unsolved) = (result.rows.len(), result.unsolved);
        }
        let values = split_rows(values, targets.nrows(), &terms.shapes);
        Ok(HostEstimates { estimates: Estimates { values, unsolved }, fallback_count, chunk_count })
    }
}

/// The inverse of [`join_rows`].
fn split_rows(values: Vec<f64>, row_count: usize, shapes: &[Vec<usize>]) -> Vec<ArrayD<f64>> {
    let add_rows = |shape: &[usize]| [&[row_count], shape].concat();
    if let [shape] = shapes {
        return vec![
            ArrayD::from_shape_vec(add_rows(shape), values).expect("the rows are complete"),
        ];
    }
    let table = Array2::from_shape_vec((row_count, values.len() / row_count), values)
        .expect("the rows are complete");
    let mut remainder = table.view();
    let take_columns = |shape: &Vec<usize>| {
        let columns;
        (columns, remainder) = remainder.split_at(Axis(1), shape.iter().product());
        columns.to_shape(add_rows(shape)).expect("the lengths agree").into_owned()
    };
    shapes.iter().map(take_columns).collect()
}
