//! The result of a solver.

use crate::{Dataset, Error, read, write};
use ndarray::{Array2, arr0, arr1};
use std::path::Path;

/// One steady flow.
#[derive(Clone, Debug)]
pub struct CylinderFlow {
    /// The cell centres `[N, 2]`, which depend only on the solver.
    pub points: Array2<f64>,
    /// The velocities `[N, 2]`.
    pub velocity: Array2<f64>,
    /// The drag per unit length over ½ρU² times the diameter.
    pub drag_coefficient: f64,
}

impl CylinderFlow {
    /// The arrays `points`, `velocity` and `drag_coefficient`, ready for [`write`](crate::write()).
    pub fn to_dataset(&self) -> Dataset {
        let mut data = Dataset::with_version();
        data.insert("points", self.points.clone());
        data.insert("velocity", self.velocity.clone());
        data.insert("drag_coefficient", arr0(self.drag_coefficient));
        data
    }

    /// Reads the flow from `file` if it was solved with these `settings`. Otherwise solves it and
    /// writes it there.
    pub(super) fn load_or_solve(
        file: &Path,
        settings: &[f64],
        solve: impl FnOnce() -> Result<Self, Error>,
    ) -> Result<Self, Error> {
        let stored = || {
            let data = read(file).ok()?;
            let matrix = |name| data.array(name).ok()?.clone().into_dimensionality().ok();
            data.array("settings").ok()?.iter().eq(settings).then_some(Self {
                points: matrix("points")?,
                velocity: matrix("velocity")?,
                drag_coefficient: data.array("drag_coefficient").ok()?.sum(),
            })
        };
        if let Some(flow) = stored() {
            return Ok(flow);
        }
        let flow = solve()?;
        let mut data = flow.to_dataset();
        data.insert("settings", arr1(settings));
        write(file, &data).map(|()| flow)
    }
}
