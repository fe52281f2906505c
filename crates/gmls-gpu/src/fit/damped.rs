//! Regularised fits, as [`gmls_core::Reconstruction::damped`] defines them.

use cubecl::prelude::*;
use gmls_core::{Gmls, Support, rules::list_damping_terms};

use super::{
    config::FitConfig,
    local::LocalFit,
    stencils::{FunctionalConfig, write_stencil},
};
use crate::{
    Buffer, Error, Result,
    runtime::{Constant, LaunchSize::Threads, launch},
    search::{DeviceCloud, Grid, SearchLevel, count_within},
    sparse::{BlockMatrix, DeviceFloat},
};

/// The counterpart of [`gmls_core::DampedStencils`] on a device.
#[derive(Debug)]
pub struct DampedMatrix<F> {
    /// The stencils of all coefficients.
    pub stencils: BlockMatrix<F>,
    /// [target, monomial]: Σⱼ wⱼ ηⱼ^α.
    pub moments: Buffer<F>,
}

#[cube]
#[allow(clippy::too_many_arguments, reason = "a kernel has no other inputs")]
fn write_damped_stencils<F: Float>(
    sources: &Grid,
    targets: &Grid,
    radius: f64,
    squared_limit: f64,
    ridge: &Sequence<f64>,
    matrix: &Array<f64>,
    row_offsets: &Array<u32>,
    columns: &mut Array<u32>,
    weights: &mut Array<F>,
    moments: &mut Array<F>,
    #[comptime] config: FitConfig,
) {
    if ABSOLUTE_POS < targets.len {
        let row = targets.rows[ABSOLUTE_POS] as usize;
        let mut fit = LocalFit::new(targets, ABSOLUTE_POS, radius, squared_limit, config);
        fit.prepare_solver(sources, ridge);
        #[unroll]
        for monomial in 0..config.size {
            let moment = fit.moments[monomial] / matrix[monomial * config.size + monomial];
            moments[row * config.size + monomial] = F::cast_from(moment);
        }
        let functional = comptime!(FunctionalConfig {
            output_count: config.size,
            is_scaled: true,
            is_diagonal: true
        });
        write_stencil::<F>(
            &fit,
            sources,
            matrix,
            row_offsets[row],
            row_offsets[row + 1],
            columns,
            weights,
            functional,
            config.size,
        );
    }
}

impl<F: DeviceFloat> DampedMatrix<F> {
    /// The fits of `gmls`, which must have one fixed radius, at `targets` or else at the sources.
    ///
    /// # Errors
    /// If the penalty or the radius is not positive, or the memory is exhausted.
    pub fn new(
        gmls: &Gmls,
        sources: &DeviceCloud,
        targets: Option<&DeviceCloud>,
        penalty: f64,
    ) -> Result<Self> {
        let (config, rules) = FitConfig::resolve(gmls, sources)?;
        let Support::Radius(radius) = rules.support else {
            return Err(Error::Unsupported("damped fits without one fixed radius"));
        };
        let (scales, ridge): (Vec<_>, Vec<_>) =
            list_damping_terms(&rules.basis, penalty)?.into_iter().unzip();
        let (gpu, size, limit) = (sources.get_gpu(), config.size, radius * radius);
        let action = gpu.upload_slice(
            ndarray::Array2::from_diag(&ndarray::arr1(&scales).recip())
                .as_slice()
                .unwrap_or_default(),
        )?;
        let level = SearchLevel::from_radius(sources, targets, radius)?;
        let counts = count_within(&level, limit)?;
        let mut stencils =
            BlockMatrix::allocate_rows(&counts, level.get_target_order(), sources.len(), size)?;
        let mut moments = gpu.allocate_buffer(counts.len() * size)?;
        launch!(
            Threads(counts.len()),
            write_damped_stencils::<F>(
                &level.sources,
                level.get_targets(),
                radius,
                limit,
                &ridge[..],
                &action,
                &stencils.row_offsets,
                &mut stencils.columns,
                &mut stencils.weights,
                &mut moments,
                Constant(config),
            )
        )?;
        Ok(Self { stencils, moments })
    }
}
