//! The coordinates in which fits are made, which may be a linear map of the user's.

use gmls_core::{Cloud, Operator};
use ndarray::{ArcArray2, Array2, ArrayView2, CowArray, Ix2};

use crate::Result;

/// Indexed sources.
pub(super) struct FitSpace {
    pub sources: ArcArray2<f64>,
    pub cloud: Cloud,
    /// The machine epsilon of the file's coordinates.
    pub precision: f64,
    /// Whether the sources form a regular lattice.
    pub is_lattice: bool,
    /// J, if the sources are J x for the user's points x.
    jacobian: Option<Array2<f64>>,
}

impl FitSpace {
    /// Indexes the user's `points` after the map `jacobian`. `periods` apply after the map.
    pub fn new(
        points: ArrayView2<f64>,
        jacobian: Option<Array2<f64>>,
        periods: &[f64],
        precision: f64,
    ) -> Result<Self> {
        let sources = map_points(points, jacobian.as_ref()).into_owned().into_shared();
        let cloud = Cloud::periodic(sources.view(), periods)?.with_precision(precision);
        Ok(Self { sources, cloud, precision, is_lattice: false, jacobian })
    }

    /// The same space with other `sources`, which are in its coordinates.
    pub fn replace_sources(&self, sources: ArrayView2<f64>) -> Result<Self> {
        let space = Self::new(sources, None, self.cloud.get_periods(), self.precision)?;
        Ok(Self { jacobian: self.jacobian.clone(), ..space })
    }

    /// The sources after a map that makes them a regular lattice. It is diagonal in a periodic box.
    pub fn apply_map(&self, map: Array2<f64>) -> Result<Self> {
        let periods = &map.diag() * &ndarray::aview1(self.cloud.get_periods());
        let jacobian = self.jacobian.as_ref().map_or(map.clone(), |first| map.dot(first));
        let space = Self::new(self.sources.view(), Some(map), &periods.to_vec(), self.precision)?;
        Ok(Self { jacobian: Some(jacobian), is_lattice: true, ..space })
    }

    /// The user's `points` in this space.
    pub fn map_targets<'a>(&self, points: ArrayView2<'a, f64>) -> CowArray<'a, f64, Ix2> {
        map_points(points, self.jacobian.as_ref().filter(|it| it.ncols() == points.ncols()))
    }

    /// The user's `operators` in this space.
    pub fn map_operators(&self, operators: &[Operator]) -> Vec<Operator> {
        let map_operator = |operator: &Operator| match &self.jacobian {
            Some(jacobian) => Operator::Mapped(operator.clone().into(), jacobian.clone()),
            None => operator.clone(),
        };
        operators.iter().map(map_operator).collect()
    }
}

fn map_points<'a>(
    points: ArrayView2<'a, f64>,
    map: Option<&Array2<f64>>,
) -> CowArray<'a, f64, Ix2> {
    map.map_or(points.into(), |map| points.dot(&map.t()).as_standard_layout().into_owned().into())
}
