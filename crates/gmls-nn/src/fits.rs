//! The GMLS fits behind an encoder, one per cloud.

use std::sync::Arc;

use gmls_core::{Basis, Operator, Reconstruction, Stencils, UnsolvedTarget};
use gmls_gpu::DeviceFit;
use rayon::prelude::*;
use sciml_train::require_parameter;

use crate::{
    Encoding, Error, Points, Result, TensorGpu,
    kernel::{BlockCsr, KernelFloat},
    point_index::PointIndex,
};

/// An [`Encoding`] bound to its source and target clouds.
#[derive(Debug)]
pub(crate) struct CloudFits {
    pub encoding: Encoding,
    pub sources: Arc<PointIndex>,
    pub targets: Arc<PointIndex>,
    /// The factor on each derivative; empty if the features are coefficients.
    pub scales: Vec<f64>,
    /// Present if the stencils are built on a GPU.
    pub device_fit: Option<(TensorGpu, DeviceFit)>,
}

impl CloudFits {
    pub fn new(encoding: &Encoding, sources: &Points, targets: &Points) -> Result<Self> {
        sources.require_compatible_targets(targets)?;
        let mut scales = Vec::new();
        if let Some((degree, length)) = encoding.derivatives {
            let is_valid = length > 0.0 && length.is_finite();
            require_parameter(is_valid, "the length", length, "positive and finite")?;
            let basis = Basis::new(sources.get_dimension(), degree)?;
            scales.extend((0..basis.get_size()).map(|monomial| {
                length.powi(basis.get_degree(monomial) as i32) / basis.get_factorial(monomial)
            }));
        }
        let (sources, targets) = (Arc::clone(&sources.index), Arc::clone(&targets.index));
        let device_fit = fit_on_gpu(encoding, &sources, &targets)?;
        Ok(Self { encoding: encoding.clone(), sources, targets, scales, device_fit })
    }

    pub fn get_operator(&self) -> Operator {
        self.encoding
            .derivatives
            .map_or(Operator::Coefficients, |(degree, _)| Operator::Derivatives(degree))
    }

    /// The ratio of a feature to the operator's output of the same index.
    pub fn get_scale(&self, feature: usize) -> f64 {
        feature.checked_rem(self.scales.len()).map_or(1.0, |monomial| self.scales[monomial])
    }

    /// Runs `work` on the index and the fit of each cloud, in parallel.
    pub fn map_clouds<R: Send>(
        &self,
        work: impl Fn(usize, Reconstruction) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        let (clouds, targets) = (&self.sources.get_host()?.clouds, self.targets.get_host()?);
        let process_cloud = |cloud: usize| {
            let mut fit = self.encoding.gmls.on(&clouds[cloud]);
            if !Arc::ptr_eq(&self.sources, &self.targets) {
                fit = fit.at(targets.get_coordinates(cloud))?;
            }
            if let Some(functional) = &self.encoding.sampling {
                fit = fit.sampled_by(functional.as_ref());
            }
            work(cloud, fit)
        };
        // Collecting all results first makes the reported error that of the first failing cloud.
        let results: Vec<_> = (0..clouds.len())
            .into_par_iter()
            .map(|cloud| {
                process_cloud(cloud).map_err(|error| error.with_cloud(cloud, clouds.len()))
            })
            .collect();
        results.into_iter().collect()
    }

    /// Assembles the stencils of all clouds into one matrix. Each component of a vector field at a
    /// point has its own column.
    pub fn assemble_matrix<T: KernelFloat>(&self, stencils: &[Stencils]) -> Result<BlockCsr<T>> {
        let (component_count, block_len) =
            (stencils[0].get_input_count(), stencils[0].get_output_count());
        let scales: Vec<f64> = (0..block_len).map(|feature| self.get_scale(feature)).collect();
        let mut matrix = BlockCsr::new(block_len, self.sources.len() * component_count);
        for (cloud, stencils) in stencils.iter().enumerate() {
            let (first_source, first_target) =
                (self.sources.spans[cloud].start, self.targets.spans[cloud].start);
            for target in self.targets.get_host()?.compute_spatial_order(cloud) {
                let Some((neighbours, weights)) = stencils.get_stencil(target) else { continue };
                for (entry, &neighbour) in neighbours.iter().enumerate() {
                    for component in 0..component_count {
                        let source = first_source + neighbour as usize;
                        matrix.columns.push((source * component_count + component) as u32);
                        let get_weight =
                            |q: usize| T::from_f64(weights[[q, component, entry]] * scales[q]);
                        matrix.weights.extend((0..block_len).map(get_weight));
                    }
                }
                matrix.finish_row(first_target + target);
            }
        }
        Ok(matrix)
    }
}

/// `None` if the points are not on one GPU, or its kernels do not cover the encoding.
fn fit_on_gpu(
    encoding: &Encoding,
    sources: &Arc<PointIndex>,
    targets: &Arc<PointIndex>,
) -> Result<Option<(TensorGpu, DeviceFit)>> {
    let cloud = sources.find_device_cloud(encoding.backend).filter(|_| encoding.sampling.is_none());
    let Some((gpu, source_cloud)) = cloud else { return Ok(None) };
    let target_cloud = match Arc::ptr_eq(sources, targets) {
        true => None,
        false => match targets.find_device_cloud(encoding.backend) {
            Some((other, cloud)) if other.get_device() == gpu.get_device() => Some(cloud),
            _ => return Ok(None),
        },
    };
    match DeviceFit::new(&encoding.gmls, &source_cloud, target_cloud.as_ref()) {
        Err(gmls_gpu::Error::Unsupported(_)) => Ok(None),
        fit => Ok(Some((gpu, fit?))),
    }
}

/// Stencils with no unsolved target: one NaN would propagate to every trained weight.
pub(crate) fn build_complete_stencils(
    fit: &Reconstruction,
    operator: Operator,
) -> Result<Stencils> {
    let stencils = fit.stencils(operator)?;
    require_solved(stencils.get_unsolved())?;
    Ok(stencils)
}

pub(crate) fn require_solved(unsolved: &[UnsolvedTarget]) -> Result<()> {
    unsolved.first().map_or(Ok(()), |first| {
        Err(Error::Unsolved { target: first.target, count: unsolved.len(), cause: first.cause })
    })
}

/// The first success of `attempt` for the orders from `max_order` down to 0, or else its last
/// error.
pub(crate) fn try_descending_orders<T>(
    max_order: usize,
    attempt: impl Fn(usize) -> Result<T>,
) -> Result<T> {
    (0..max_order)
        .rev()
        .fold(attempt(max_order), |result, order| result.or_else(|_| attempt(order)))
}
