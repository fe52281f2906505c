//! Points with their units, geometry, ids and mesh.

use std::{fmt, sync::Arc};

use ndarray::{Array1, Array2, ArrayView2};
use sciml_base::PeriodicBox;

use crate::{Connectivity, coordinates::create_default_axis_names, length_factor};

/// The mean radius of the Earth in metres, for [`Geometry::Spherical`].
pub const EARTH_RADIUS: f64 = 6_371_000.0;

/// One column of the coordinates.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CoordinateAxis {
    /// Such as `x`.
    pub name: String,
    /// The unit as the file spells it.
    pub unit: Option<String>,
}

/// The space that contains a point set.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Geometry {
    /// Euclidean space, or a file that states no box.
    #[default]
    Open,
    /// An axis-aligned box with a period per axis.
    Periodic(PeriodicBox),
    /// A tilted box. Row `i` of `[d, d]` is edge vector `i`, or zero if that edge is not periodic.
    Triclinic(Array2<f64>),
    /// The Earth's surface, with longitude and latitude in degrees.
    Spherical {
        /// The column of the longitude, 0 or 1. The other is the latitude.
        longitude_axis: usize,
    },
}

impl fmt::Display for Geometry {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Open => write!(formatter, "open space"),
            Self::Periodic(cell) => write!(formatter, "the periods {:?}", cell.get_periods()),
            Self::Triclinic(edges) => {
                let rows = Vec::from_iter(edges.rows().into_iter().map(|edge| edge.to_vec()));
                write!(formatter, "the triclinic box {rows:?}")
            }
            Self::Spherical { .. } => write!(formatter, "longitude and latitude"),
        }
    }
}

/// Coordinates, with everything that their file states about them.
#[derive(Clone, Debug)]
pub struct PointSet {
    /// `[N, d]`, row-major. In a series, NaN marks a particle that is absent from the frame.
    pub coordinates: Array2<f64>,
    /// The name and unit of each of the `d` columns.
    pub axes: Vec<CoordinateAxis>,
    /// The box, in the units of the axes.
    pub geometry: Geometry,
    /// The id of each point.
    pub ids: Option<Vec<f64>>,
    /// Whether a mask excludes each point; `None` if none is excluded.
    pub is_masked: Option<Array1<bool>>,
    /// The cells, if the file is a mesh.
    pub connectivity: Option<Arc<Connectivity>>,
    /// The cells whose centres the points are, if they are those of cell data.
    pub cell_mesh: Option<Arc<Connectivity>>,
    /// The shape of a scalar field in the file: `[N]`, or that of a grid.
    pub grid_shape: Vec<usize>,
    /// The machine epsilon of the type in which the file stores the coordinates.
    pub precision: f64,
}

impl PointSet {
    /// Points `[N, d]` in open space, without units.
    pub fn new(coordinates: Array2<f64>) -> Self {
        let names = create_default_axis_names(coordinates.ncols());
        Self {
            axes: names.into_iter().map(|name| CoordinateAxis { name, unit: None }).collect(),
            geometry: Geometry::Open,
            ids: None,
            is_masked: None,
            connectivity: None,
            cell_mesh: None,
            grid_shape: vec![coordinates.nrows()],
            precision: f64::EPSILON,
            coordinates,
        }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.coordinates.nrows()
    }

    /// Whether there are no points.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The names of the axes.
    pub fn list_axis_names(&self) -> Vec<String> {
        self.axes.iter().map(|axis| axis.name.clone()).collect()
    }

    /// The unit of the first axis that has a unit of length.
    pub fn find_length_unit(&self) -> Option<&str> {
        let mut units = self.axes.iter().filter_map(|axis| axis.unit.as_deref());
        units.find(|unit| length_factor(unit, "m").is_some())
    }

    /// Converts each axis and the box to the corresponding unit, where both units are lengths.
    /// Returns whether any value changed.
    pub fn convert_units<'a>(&mut self, units: impl IntoIterator<Item = Option<&'a str>>) -> bool {
        let mut has_changed = false;
        for (index, (axis, unit)) in self.axes.iter_mut().zip(units).enumerate() {
            let factor = axis.unit.as_deref().zip(unit).and_then(|(a, b)| length_factor(a, b));
            let Some(factor) = factor.filter(|&factor| factor != 1.0) else { continue };
            (axis.unit, has_changed) = (unit.map(String::from), true);
            self.coordinates.column_mut(index).mapv_inplace(|x| x * factor);
            match &mut self.geometry {
                Geometry::Periodic(cell) => {
                    let mut periods = cell.get_periods().to_vec();
                    periods[index] *= factor;
                    *cell = PeriodicBox::new(&periods).unwrap_or_else(|_| cell.clone());
                }
                Geometry::Triclinic(edges) => edges.column_mut(index).mapv_inplace(|x| x * factor),
                Geometry::Open | Geometry::Spherical { .. } => {}
            }
        }
        has_changed
    }
}

/// Earth-centred Cartesian coordinates `[N, 3]`, in metres, of longitudes and latitudes `[N, 2]`.
pub fn convert_to_cartesian(degrees: ArrayView2<f64>, longitude_axis: usize) -> Array2<f64> {
    let convert_point = |point: ndarray::ArrayView1<f64>| {
        let (sin_longitude, cos_longitude) = point[longitude_axis].to_radians().sin_cos();
        let (sin_latitude, cos_latitude) = point[1 - longitude_axis].to_radians().sin_cos();
        [cos_latitude * cos_longitude, cos_latitude * sin_longitude, sin_latitude]
            .map(|component| EARTH_RADIUS * component)
    };
    Vec::from_iter(degrees.rows().into_iter().map(convert_point)).into()
}
