//! The axes on which local fits are made: those along which the points vary.

use ndarray::{Array2, ArrayD, ArrayView2, Axis, CowArray, Ix2, concatenate};
use sciml_data::{Geometry, PointSet};

use crate::{Diagnostic, Error, Result};

/// A target may leave the plane of planar samples by this fraction of their extent, as by rounding.
const PLANE_TOLERANCE: f64 = 1e-6;

/// The thickness of a plane with jitter is below this fraction of its width.
const MAX_JITTER_FRACTION: f64 = 0.02;

/// A cloud that spans more periods than this is not one box with a layer of ghost points.
const MAX_SPANNED_PERIODS: f64 = 1.5;

/// The axes of a point set along which its points vary.
#[derive(Clone, Debug)]
pub(crate) struct FitAxes {
    /// The names of all axes.
    pub names: Vec<String>,
    /// The indices of the varying axes.
    pub varying: Vec<usize>,
    /// Each other axis, with the coordinate of all points.
    constant: Vec<(usize, f64)>,
    plane_tolerance: f64,
}

/// An axis on which distant parts of a cloud would be wrapped onto each other.
pub(crate) struct WrappedAxis {
    pub axis: String,
    pub extent: f64,
    pub period: f64,
}

impl FitAxes {
    pub fn new(
        points: ArrayView2<f64>,
        names: Vec<String>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let mut varying = gmls_core::find_varying_axes(points)?;
        if varying.is_empty() {
            // The fit reports that there are too few points.
            varying = (0..points.ncols()).collect();
        }
        let constant = (0..points.ncols()).filter(|axis| !varying.contains(axis));
        let constant = Vec::from_iter(constant.map(|axis| (axis, points[[0, axis]])));
        let mut plane_tolerance = 0.0;
        for &(axis, coordinate) in &constant {
            diagnostics.push(Diagnostic::ConstantAxis { axis: names[axis].clone(), coordinate });
            let extent =
                varying.iter().map(|&axis| compute_extent(points, axis)).fold(0.0, f64::max);
            let rounding = f64::from(f32::EPSILON) * coordinate.abs();
            plane_tolerance = f64::max(plane_tolerance, PLANE_TOLERANCE * extent + rounding);
        }
        Ok(Self { names, varying, constant, plane_tolerance })
    }

    /// Drops one of three varying axes if the points are a plane with jitter along it.
    pub fn drop_thin_axis(&mut self, points: ArrayView2<f64>, diagnostics: &mut Vec<Diagnostic>) {
        let mut extents =
            Vec::from_iter(self.varying.iter().map(|&axis| (compute_extent(points, axis), axis)));
        extents.sort_by(|a, b| a.0.total_cmp(&b.0));
        if let [(extent, axis), (width, _), _] = extents[..]
            && self.constant.is_empty()
            && extent < MAX_JITTER_FRACTION * width
        {
            diagnostics.push(Diagnostic::ThinAxis { axis: self.names[axis].clone(), extent });
            self.varying.retain(|&other| other != axis);
            (self.constant, self.plane_tolerance) = (vec![(axis, points[[0, axis]])], extent);
        }
    }

    pub fn list_varying_names(&self) -> Vec<String> {
        self.varying.iter().map(|&axis| self.names[axis].clone()).collect()
    }

    /// The varying columns of an array with one column per axis; any other array unchanged.
    pub fn select_columns<'a>(&self, array: ArrayView2<'a, f64>) -> CowArray<'a, f64, Ix2> {
        if self.constant.is_empty() || array.ncols() != self.names.len() {
            return array.into();
        }
        let shape = (array.nrows(), self.varying.len());
        Array2::from_shape_fn(shape, |(row, axis)| array[[row, self.varying[axis]]]).into()
    }

    /// The varying coordinates of `targets`, in the units of `samples`, in whose plane they must lie.
    pub fn project_targets(
        &self,
        targets: &mut PointSet,
        samples: &PointSet,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Array2<f64>> {
        let is_full = targets.axes.len() == self.names.len();
        let axes = (0..self.names.len()).filter(|axis| is_full || self.varying.contains(axis));
        if targets.convert_units(axes.map(|axis| samples.axes[axis].unit.as_deref())) {
            diagnostics.push(Diagnostic::ConvertedTargets);
        }
        let coordinates = targets.coordinates.view();
        for &(axis, expected) in self.constant.iter().filter(|_| is_full) {
            let is_off_plane = |x: &f64| x.is_nan() || (x - expected).abs() > self.plane_tolerance;
            if let Some(row) = coordinates.column(axis).iter().position(is_off_plane) {
                let (found, axis) = (coordinates[[row, axis]], self.names[axis].clone());
                return Err(Error::TargetOffPlane { row, axis, found, expected });
            }
        }
        Ok(self.select_columns(coordinates).into_owned())
    }

    /// The period of each varying axis: `requested`, or if that is empty the file's.
    ///
    /// `points` has the varying columns.
    pub fn resolve_periods(
        &self,
        requested: &[f64],
        geometry: &Geometry,
        points: ArrayView2<f64>,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Vec<f64>> {
        let select =
            |periods: &[f64]| Vec::from_iter(self.varying.iter().map(|&axis| periods[axis]));
        let periods = match (requested.len(), geometry) {
            (0, Geometry::Periodic(cell)) if cell.is_periodic() => {
                diagnostics.push(Diagnostic::FilePeriods { periods: cell.get_periods().to_vec() });
                return Ok(select(cell.get_periods()));
            }
            (0, Geometry::Triclinic(_) | Geometry::Spherical { .. }) => {
                diagnostics.push(Diagnostic::UnusedGeometry { geometry: geometry.to_string() });
                vec![0.0; self.varying.len()]
            }
            (0, _) => vec![0.0; self.varying.len()],
            (count, _) if count == self.varying.len() => requested.to_vec(),
            (count, _) if count == self.names.len() => select(requested),
            (count, _) => return Err(Error::PeriodCount { count, axis_names: self.names.clone() }),
        };
        if let Some(WrappedAxis { axis, extent, period }) = self.find_wrapped_axis(points, &periods)
        {
            if period < extent / (points.nrows() as f64).powf(1.0 / points.ncols() as f64) {
                return Err(Error::TinyPeriod { axis, extent, period });
            }
            diagnostics.push(Diagnostic::ExtentExceedsPeriod { axis, extent, period });
        }
        Ok(periods)
    }

    /// `points` and `periods` have the varying axes.
    pub fn find_wrapped_axis(
        &self,
        points: ArrayView2<f64>,
        periods: &[f64],
    ) -> Option<WrappedAxis> {
        let axes = self.varying.iter().zip(periods).enumerate();
        axes.filter(|(_, (_, period))| **period > 0.0).find_map(|(column, (&axis, &period))| {
            let (axis, extent) = (self.names[axis].clone(), compute_extent(points, column));
            (extent > MAX_SPANNED_PERIODS * period).then_some(WrappedAxis { axis, extent, period })
        })
    }

    /// Inserts zeros for the constant directions into the last `direction_count` axes of `array`.
    pub fn pad_directions(
        &self,
        mut array: ArrayD<f64>,
        direction_count: usize,
    ) -> Result<ArrayD<f64>> {
        for direction in (array.ndim() - direction_count..array.ndim()).map(Axis) {
            for &(axis, _) in &self.constant {
                let (before, after) = array.view().split_at(direction, axis);
                // An unsolved target stays NaN in every direction.
                let zeros = array.index_axis(direction, 0).mapv(|value| (value * 0.0).abs());
                array =
                    concatenate(direction, &[before, zeros.insert_axis(direction).view(), after])?;
            }
        }
        Ok(array)
    }
}

fn compute_extent(points: ArrayView2<f64>, axis: usize) -> f64 {
    let column = points.column(axis);
    column.fold(f64::MIN, |max, &x| max.max(x)) - column.fold(f64::MAX, |min, &x| min.min(x))
}
