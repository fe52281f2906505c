//! Fields on a point set at one time.

use ndarray::Array2;

use crate::PointSet;

/// Values on a point set.
#[derive(Clone, Debug)]
pub struct Field {
    /// The names by which it was selected, joined by commas.
    pub name: String,
    /// `[N, C]`, row-major. NaN marks a component of a sample that is masked or missing.
    pub values: Array2<f64>,
    /// The unit of each of the `C` components.
    pub units: Vec<Option<String>>,
}

impl Field {
    /// Values `[N, C]` without units.
    pub fn new(name: &str, values: Array2<f64>) -> Self {
        Self { name: name.into(), units: vec![None; values.ncols()], values }
    }

    /// The unit, if all components have the same.
    pub fn find_common_unit(&self) -> Option<&str> {
        let unit = self.units.first()?.as_deref();
        unit.filter(|_| self.units.iter().all(|other| other.as_deref() == unit))
    }
}

/// A point set and its fields at one time.
#[derive(Clone, Debug)]
pub struct Frame {
    /// The points.
    pub points: PointSet,
    /// The fields, in the order of the [`Selection`].
    pub fields: Vec<Field>,
    /// The time, if the file states it.
    pub time: Option<f64>,
    /// What the reader assumed about this frame's file.
    pub notes: Vec<String>,
}

/// Which arrays of a file are the coordinates, the fields and the times.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The arrays or columns of the coordinates; if empty, `points` or x, y, z.
    pub coordinates: Vec<String>,
    /// For each field, the arrays or columns of its components.
    pub fields: Vec<Vec<String>>,
    /// The array or column that divides one file into frames.
    pub times: TimeSelection,
}

impl Selection {
    /// All names that it selects.
    pub(crate) fn list_names(&self) -> Vec<String> {
        let times = if let TimeSelection::Named(name) = &self.times { Some(name) } else { None };
        self.coordinates.iter().chain(self.fields.iter().flatten()).chain(times).cloned().collect()
    }

    /// Selects one field with these components, on the default coordinates.
    pub fn from_field(names: &[&str]) -> Self {
        Self { fields: vec![names.iter().map(|&name| name.into()).collect()], ..Self::default() }
    }
}

/// How one file on fixed points, or one table, is divided into frames.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum TimeSelection {
    /// By a column such as `frame`, `time` or `t` whose frames cover one region, or by `times` if
    /// the first field is `[T, N, C]`.
    #[default]
    Detect,
    /// By any array or column of such a name.
    Require,
    /// By this array or column.
    Named(String),
    /// Not at all.
    Ignore,
}
