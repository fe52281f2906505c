//! Grids of several cell widths, for clouds whose density varies.
//!
//! The first level suits the bulk of the cloud. Targets that find too many candidates there are
//! retried on successively finer levels, and those that find too few on coarser ones. The rest go
//! to the CPU.

use std::sync::Arc;

use cubecl::prelude::*;

use super::{cloud::DeviceCloud, grid::SortedCloud, lattice::HostLattice};
use crate::{
    Buffer, Error, Result,
    error::require_argument,
    runtime::{Argument, Atomics, Bindings, LaunchSize::Threads, launch},
};

/// The ratio of the cell widths of successive levels.
const LEVEL_RATIO: f64 = 4.0;

/// The levels on each side of the first: spacings that differ by 4⁶ ≈ 4,000.
const MAX_LEVELS_PER_SIDE: usize = 6;

/// The status of a target is the index of the level that solved it, or one of these.
pub(crate) struct Failure;

impl Failure {
    pub const TOO_DENSE: u32 = 100;
    pub const TOO_SPARSE: u32 = 101;
    /// No other level would help.
    pub const REJECTED: u32 = 102;
}

/// The sources and the targets, sorted on one lattice.
#[derive(Debug)]
pub(crate) struct SearchLevel {
    pub sources: SortedCloud,
    targets: Option<SortedCloud>,
}

impl SearchLevel {
    /// `None` if the cells would be far wider than a period.
    pub fn new(
        sources: &DeviceCloud,
        targets: Option<&DeviceCloud>,
        cell_width: f64,
    ) -> Result<Option<Self>> {
        let is_compatible =
            targets.is_none_or(|targets| targets.get_dimension() == sources.get_dimension());
        require_argument(is_compatible, "targets", "of the sources' dimension")?;
        let Some(lattice) = HostLattice::new(sources, cell_width) else { return Ok(None) };
        let targets =
            targets.map(|targets| SortedCloud::new(targets, lattice.clone())).transpose()?;
        Ok(Some(Self { sources: SortedCloud::new(sources, lattice)?, targets }))
    }

    /// The level for searches of one `radius`.
    pub fn from_radius(
        sources: &DeviceCloud,
        targets: Option<&DeviceCloud>,
        radius: f64,
    ) -> Result<Self> {
        require_argument(
            radius > 0.0 && radius < gmls_core::rules::MAX_COORDINATE,
            "radius",
            "positive and finite",
        )?;
        Self::new(sources, targets, radius)?.ok_or(Error::Unsupported("a radius of many periods"))
    }

    pub fn get_targets(&self) -> &SortedCloud {
        self.targets.as_ref().unwrap_or(&self.sources)
    }

    /// The rows of the targets, in an order in which successive ones are close.
    pub fn get_target_order(&self) -> Arc<Buffer<u32>> {
        Arc::clone(&self.get_targets().rows)
    }
}

/// The argument from which a kernel gets its [`Outcomes`].
pub(crate) struct LevelPass<'a> {
    statuses: &'a mut Buffer<u32>,
    failure_counts: &'a mut Buffer<u32>,
    level: u32,
    /// The status of the targets to retry; 0 on the first level, where all have that status.
    pending_status: u32,
}

/// The status of each target row, in a kernel.
#[derive(CubeType)]
pub(crate) struct Outcomes {
    statuses: Array<u32>,
    failure_counts: Array<Atomic<u32>>,
    level: u32,
    pending_status: u32,
}

#[cube]
impl Outcomes {
    pub fn is_pending(&self, row: usize) -> bool {
        self.statuses[row] == self.pending_status
    }

    /// `failure` is 0 for success.
    pub fn record_outcome(&mut self, row: usize, failure: u32) {
        if failure == 0 {
            self.statuses[row] = self.level;
        } else {
            let is_retried = self.pending_status == 0 || failure == self.pending_status;
            let status = select(is_retried, failure, Failure::REJECTED);
            self.statuses[row] = status;
            self.failure_counts[(status - Failure::TOO_DENSE) as usize].fetch_add(1);
        }
    }
}

impl Argument for &LevelPass<'_> {
    type Parameter = OutcomesExpand;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> OutcomesExpand {
        OutcomesExpand {
            statuses: builder.output_array(u32::as_type(&builder.scope)).into(),
            failure_counts: builder.output_array(Atomic::<u32>::as_type(&builder.scope)).into(),
            level: self.level.declare_parameter(builder),
            pending_status: self.pending_status.declare_parameter(builder),
        }
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        bindings.add_buffer(self.statuses);
        bindings.add_buffer(self.failure_counts);
        bindings.add_scalar(self.level);
        bindings.add_scalar(self.pending_status);
    }
}

#[cube]
fn list_failures(
    statuses: &Array<u32>,
    len: usize,
    count: &mut Array<Atomic<u32>>,
    rows: &mut Array<u32>,
) {
    // `&&` evaluates both sides in a kernel.
    if ABSOLUTE_POS >= len {
        terminate!();
    }
    if statuses[ABSOLUTE_POS] >= Failure::TOO_DENSE {
        rows[count[0].fetch_add(1) as usize] = ABSOLUTE_POS as u32;
    }
}

/// The levels that were needed, and which of them solved each target.
#[derive(Debug)]
pub(crate) struct Levels {
    pub levels: Vec<SearchLevel>,
    /// By target row.
    pub statuses: Buffer<u32>,
    /// The targets that no level solved, ascending.
    pub failed_rows: Vec<u32>,
}

impl Levels {
    /// Calls `search` on each level. It must record an outcome for every pending target.
    pub fn search_all(
        sources: &DeviceCloud,
        targets: Option<&DeviceCloud>,
        cell_width: f64,
        mut search: impl FnMut(&SearchLevel, &LevelPass) -> Result<()>,
    ) -> Result<Self> {
        let (gpu, target_count) = (sources.get_gpu(), targets.unwrap_or(sources).len());
        let (mut levels, mut statuses) = (Vec::new(), gpu.allocate_zeros(target_count)?);
        let mut run_level = |cell_width: f64, pending_status: u32| -> Result<_> {
            let Some(level) = SearchLevel::new(sources, targets, cell_width)? else {
                return Ok(None);
            };
            let (statuses, failure_counts) = (&mut statuses, &mut gpu.allocate_zeros(3)?);
            search(
                &level,
                &LevelPass { statuses, failure_counts, level: levels.len() as u32, pending_status },
            )?;
            levels.push(level);
            failure_counts.download_all().map(Some)
        };
        let mut totals =
            run_level(cell_width, 0)?.ok_or(Error::Unsupported("a radius of many periods"))?;
        for (side, ratio) in [LEVEL_RATIO.recip(), LEVEL_RATIO].into_iter().enumerate() {
            for step in 1..=MAX_LEVELS_PER_SIDE {
                let (cell_width, status) =
                    (cell_width * ratio.powi(step as i32), Failure::TOO_DENSE + side as u32);
                if totals[side] == 0 {
                    break;
                }
                let Some(counts) = run_level(cell_width, status)? else { break };
                (totals[side], totals[2]) = (counts[side], totals[2] + counts[2]);
            }
        }
        let mut rows = gpu.allocate_buffer(totals.iter().sum::<u32>() as usize)?;
        if !rows.is_empty() {
            let mut count = gpu.allocate_zeros(1)?;
            launch!(
                Threads(target_count),
                list_failures(&statuses, target_count, Atomics(&mut count), &mut rows)
            )?;
        }
        let mut failed_rows = rows.download_all()?;
        failed_rows.sort_unstable();
        Ok(Self { levels, statuses, failed_rows })
    }
}
