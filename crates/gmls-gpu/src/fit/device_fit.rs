//! A fit bound to clouds on a device.

use cubecl::prelude::*;
use gmls_core::{
    Gmls, Support,
    rules::{FitRules, compute_squared_limit},
};

use super::{
    config::FitConfig,
    local::LocalFit,
    radii::{mark_duplicates, select_radii},
};
use crate::{
    Buffer, Error, Result,
    error::require_argument,
    runtime::{Argument, Bindings, Constant, LaunchSize::Threads, launch},
    search::{DeviceCloud, Grid, Levels, MAX_RANK, SearchLevel},
};

/// The counterpart of [`gmls_core::Reconstruction`] on a device. Creating it searches the
/// neighbours and selects the radii; its methods then evaluate operators or build stencils.
///
/// Targets that are ill-conditioned, lie in a void or need an unusually wide search are solved on
/// the CPU, for which the cloud is downloaded.
#[derive(Debug)]
pub struct DeviceFit {
    pub(super) gmls: Gmls,
    pub(super) rules: FitRules,
    pub(super) config: FitConfig,
    pub(super) sources: DeviceCloud,
    pub(super) targets: Option<DeviceCloud>,
    pub(super) search: Levels,
    /// [row, (radius, its squared limit, squared k-th distance)].
    supports: Buffer<f64>,
    /// The neighbours of each row.
    pub(super) counts: Buffer<u32>,
}

impl DeviceFit {
    /// Fits at `targets`, by default at the sources.
    ///
    /// # Errors
    /// [`Error::Unsupported`] for vector spaces, custom kernels, a radius per target and high orders.
    pub fn new(gmls: &Gmls, sources: &DeviceCloud, targets: Option<&DeviceCloud>) -> Result<Self> {
        let (config, rules) = FitConfig::resolve(gmls, sources)?;
        let (rank, radius, cell_width) = match rules.support {
            Support::Nearest { count: count @ ..=MAX_RANK, factor } => {
                (count, factor, sources.estimate_radius(count) * (factor / 2.0).max(1.0))
            }
            Support::Radius(radius) => (0, radius, radius),
            _ => {
                return Err(Error::Unsupported(
                    "a radius per target, or more than 256 nearest neighbours",
                ));
            }
        };
        require_argument(
            radius > 0.0 && radius < gmls_core::rules::MAX_COORDINATE,
            "radius",
            "positive and finite",
        )?;
        let (gpu, scale, target_count) =
            (sources.get_gpu(), &sources.scale, targets.unwrap_or(sources).len());
        let resolution = scale.compute_resolution(0.0);
        let mut parameters =
            vec![resolution, rules.typical_weight, radius, compute_squared_limit(radius)];
        let extents = scale.extents.iter().zip(&sources.periods);
        parameters.extend(
            extents.map(|(extent, &period)| extent.filter(|_| period == 0.0).unwrap_or(f64::MAX)),
        );
        parameters.push(scale.rounding);
        let good_pivots =
            Vec::from_iter(rules.inverse_pivots.iter().map(|inverse| inverse.recip()));

        let (mut supports, mut counts) =
            (gpu.allocate_buffer(3 * target_count)?, gpu.allocate_zeros(target_count)?);
        let search = Levels::search_all(sources, targets, cell_width, |level, pass| {
            let mut is_duplicate = gpu.allocate_buffer(if rank > 0 { sources.len() } else { 0 })?;
            launch!(
                Threads(is_duplicate.len()),
                mark_duplicates(&level.sources, resolution, &mut is_duplicate, Constant(rank))
            )?;
            launch!(
                Threads(target_count),
                select_radii(
                    &level.sources,
                    level.get_targets(),
                    &is_duplicate,
                    &parameters[..],
                    &good_pivots[..],
                    pass,
                    &mut supports,
                    &mut counts,
                    Constant(rank),
                    Constant(config),
                )
            )
        })?;
        let (gmls, sources, targets) = (gmls.clone(), sources.clone(), targets.cloned());
        Ok(Self { gmls, rules, config, sources, targets, search, supports, counts })
    }

    /// The number of targets.
    pub fn get_target_count(&self) -> usize {
        self.counts.len()
    }

    /// The rows of the targets that are left to the CPU, ascending.
    pub fn get_fallback_rows(&self) -> &[u32] {
        &self.search.failed_rows
    }

    pub(super) fn iter_levels(&self) -> impl Iterator<Item = FitLevel<'_>> {
        self.search.levels.iter().zip(0..).map(|(level, index)| FitLevel {
            level,
            statuses: &self.search.statuses,
            supports: &self.supports,
            index,
        })
    }
}

/// The argument from which a kernel gets its [`LevelView`].
pub(super) struct FitLevel<'a> {
    pub level: &'a SearchLevel,
    statuses: &'a Buffer<u32>,
    supports: &'a Buffer<f64>,
    index: u32,
}

/// The targets that one level solved, in a kernel with one thread per sorted target.
#[derive(CubeType)]
pub(super) struct LevelView {
    pub sources: Grid,
    pub targets: Grid,
    statuses: Array<u32>,
    supports: Array<f64>,
    index: u32,
}

impl Argument for &FitLevel<'_> {
    type Parameter = LevelViewExpand;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> LevelViewExpand {
        LevelViewExpand {
            sources: (&self.level.sources).declare_parameter(builder),
            targets: self.level.get_targets().declare_parameter(builder),
            statuses: self.statuses.declare_parameter(builder),
            supports: self.supports.declare_parameter(builder),
            index: self.index.declare_parameter(builder),
        }
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        (&self.level.sources).bind_value(bindings);
        self.level.get_targets().bind_value(bindings);
        bindings.add_buffer(self.statuses);
        bindings.add_buffer(self.supports);
        bindings.add_scalar(self.index);
    }
}

#[cube]
impl LevelView {
    /// The row of this thread's target. It ends the thread unless this level solved that.
    pub fn claim_row(&self) -> usize {
        if ABSOLUTE_POS >= self.targets.len {
            terminate!();
        }
        let row = self.targets.rows[ABSOLUTE_POS] as usize;
        if self.statuses[row] != self.index {
            terminate!();
        }
        row
    }

    /// The factored problem of this thread's target.
    pub fn build_fit(&self, row: usize, #[comptime] config: FitConfig) -> LocalFit {
        let mut fit = LocalFit::new(
            &self.targets,
            ABSOLUTE_POS,
            self.supports[3 * row],
            self.supports[3 * row + 1],
            config,
        );
        fit.prepare_solver(&self.sources, &Sequence::<f64>::new());
        fit
    }

    /// The squared distance of the neighbour that the radius is a multiple of; 0 for a fixed radius.
    pub fn get_anchor(&self, row: usize) -> f64 {
        self.supports[3 * row + 2]
    }
}
