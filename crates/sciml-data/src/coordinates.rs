//! Detection of the arrays that hold a data set's coordinates.

use ndarray::{Array2, ArrayView2, Ix2};

use crate::{
    Dataset, Error, Variable,
    metadata::{LATITUDE_NAMES, LONGITUDE_NAMES, POINT_NAMES},
};

/// What exporters append to the letter of an axis.
const AXIS_SUFFIXES: [&str; 2] = ["", "-coordinate"];

/// An array `[d, N]` is transposed if `d` is at most this and `N` is greater.
const MAX_SPATIAL_DIMENSION: usize = 3;

/// The arrays that hold the coordinates, and their layout.
pub(crate) struct Coordinates<'a> {
    pub variables: Vec<&'a Variable>,
    pub names: Vec<String>,
    /// The shape of a scalar field on the points: `[N]`, or that of a grid.
    pub grid_shape: Vec<usize>,
    layout: Layout<'a>,
}

enum Layout<'a> {
    /// One array, viewed as `[N, d]`.
    Matrix { points: ArrayView2<'a, f64>, is_transposed: bool },
    /// An array per axis, with a value per point.
    Columns,
    /// A vector per axis of a grid, with the position of each in the grid's shape.
    GridAxes(Vec<usize>),
}

impl Dataset {
    /// The cloud `[N, d]`, from the arrays or columns named in `coords`.
    ///
    /// Without names it is the array `points`, columns such as `Points:0`, the vectors or meshgrid
    /// matrices `x`, `y`, `z`, or all of a file without names. Vectors of different lengths span
    /// a grid, in which `x` varies fastest.
    pub fn points(&self, coords: &[String]) -> Result<Array2<f64>, Error> {
        self.find_coordinates(coords, &[])?.to_points()
    }

    /// The number of frames, if the points are a trajectory `[T, N, d]`.
    pub fn get_frame_count(&self) -> Option<usize> {
        self.find_moving_points().map(|points| points.values.shape()[0])
    }

    pub(crate) fn find_moving_points(&self) -> Option<&Variable> {
        let named = POINT_NAMES.iter().find_map(|name| self.find_variable(name).ok().flatten());
        let only = self.variables.first().filter(|_| self.variables.len() == 1);
        named.or(only).filter(|points| points.values.ndim() == 3)
    }

    /// Whether `coords` names the columns that a reader has merged into `points`.
    pub(crate) fn has_merged_axes(&self, coords: &[String]) -> bool {
        let is_merged = |(name, axis): (&String, &String)| {
            name.eq_ignore_ascii_case(axis) && !self.contains(name)
        };
        coords.len() == self.axis_names.len() && coords.iter().zip(&self.axis_names).all(is_merged)
    }

    /// `fields` are the arrays selected as values, which are not default coordinates.
    pub(crate) fn find_coordinates(
        &self,
        coords: &[String],
        fields: &[&Variable],
    ) -> Result<Coordinates<'_>, Error> {
        self.find_coordinates_of(coords, fields, false)
    }

    /// For `are_targets`, vectors of different lengths span a grid even if no array lies on it.
    pub(crate) fn find_coordinates_of(
        &self,
        coords: &[String],
        fields: &[&Variable],
        are_targets: bool,
    ) -> Result<Coordinates<'_>, Error> {
        let coords = if self.has_merged_axes(coords) { &[] } else { coords };
        let variables = match (coords, self.get_frame_count()) {
            ([], Some(frames @ 2..)) => {
                return Err(Error::Trajectory { origin: self.get_origin(), frames });
            }
            ([], _) => self.find_default_coordinates(fields)?,
            _ => self.select_components(coords)?,
        };
        let first = variables[0];
        let differs = |other: &&&Variable| other.get_squeezed_shape() != first.get_squeezed_shape();
        let (layout, grid_shape, dimension) = if variables.len() == 1 {
            let (points, is_transposed) = view_as_points(first)?;
            (Layout::Matrix { points, is_transposed }, vec![points.nrows()], points.ncols())
        } else if let Some(positions) = self.order_named_axes(&variables) {
            let mut shape = vec![0; positions.len()];
            positions
                .iter()
                .zip(&variables)
                .for_each(|(&position, axis)| shape[position] = axis.values.len());
            (Layout::GridAxes(positions), shape, variables.len())
        } else if let Some(different) = variables.iter().find(differs) {
            let expected = || format!("{:?} as of `{}`", first.values.shape(), first.name);
            let shape = self.find_grid_shape(&variables, are_targets)?;
            let shape = shape.ok_or_else(|| different.create_shape_error(expected()))?;
            (Layout::GridAxes((0..shape.len()).rev().collect()), shape, variables.len())
        } else {
            (Layout::Columns, first.get_squeezed_shape(), variables.len())
        };
        let lowercase = Vec::from_iter(variables.iter().map(|axis| axis.name.to_lowercase()));
        let has_own_names = find_longitude_axis(&variables).is_some()
            || coords.len() == dimension
                && !POINT_NAMES.iter().any(|stem| lowercase[0].starts_with(stem));
        let names = if first.name == "points" && self.axis_names.len() == dimension {
            self.axis_names.clone()
        } else if variables.len() != dimension || self.is_unnamed {
            create_default_axis_names(dimension)
        } else if lowercase.iter().all(|name| matches!(name.as_str(), "x" | "y" | "z")) {
            lowercase
        } else if has_own_names {
            variables.iter().map(|variable| variable.name.clone()).collect()
        } else {
            create_default_axis_names(dimension)
        };
        Ok(Coordinates { variables, names, grid_shape, layout })
    }

    fn find_default_coordinates(&self, fields: &[&Variable]) -> Result<Vec<&Variable>, Error> {
        let is_unselected =
            |variable: &&Variable| !fields.iter().any(|&field| std::ptr::eq(field, *variable));
        let mut found = self.find_components(POINT_NAMES[0])?;
        for suffix in AXIS_SUFFIXES {
            if found.is_empty() && self.contains(&format!("x{suffix}")) {
                for axis in ["x", "y", "z"] {
                    found.extend(self.find_variable(&format!("{axis}{suffix}"))?);
                }
                // A scalar, such as the height of a slice, is not an axis.
                if found.iter().any(|variable| variable.values.len() > 1) {
                    found.retain(|variable| variable.values.len() > 1);
                }
                // On other named dimensions, `z` is a field such as the topography.
                let own = found.first().map(|x| x.dimensions.clone()).unwrap_or_default();
                let is_grid = |axis: &Variable| axis.dimensions.len() == 1 && own.len() == 1;
                found.retain(|axis| own.is_empty() || is_grid(axis) || axis.dimensions == own);
                // A last axis that is selected as the field is a height over the others.
                let first_selected = found.iter().position(|axis| !is_unselected(axis));
                if found.len() > 1 && first_selected == Some(found.len() - 1) {
                    found.pop();
                }
            }
        }
        for name in &POINT_NAMES[1..] {
            if found.is_empty() {
                found = self.find_components(name)?;
            }
        }
        if found.is_empty() {
            let find_any = |names, direction| {
                let has_unit = |axis: &&Variable| {
                    axis.unit
                        .as_ref()
                        .is_some_and(|it| it.starts_with("deg") && it.ends_with(direction))
                };
                let named = self.variables.iter().find(|axis| axis.has_name_in(names));
                named.or(self.variables.iter().find(has_unit))
            };
            let geographic =
                find_any(&LONGITUDE_NAMES, "_east").zip(find_any(&LATITUDE_NAMES, "_north"));
            found.extend(geographic.into_iter().flat_map(<[_; 2]>::from));
        }
        let is_one_matrix = matches!(&self.variables[..], [only] if only.values.ndim() == 2);
        if found.is_empty() && (self.is_unnamed || is_one_matrix) && self.non_numeric.is_empty() {
            found = self.variables.iter().filter(is_unselected).collect();
        }
        if found.is_empty() {
            let (origin, available) = (self.get_origin(), self.list_names());
            return Err(Error::NoCoordinates { origin, available });
        }
        Ok(found)
    }

    /// The position of each vector in the shape of their grid, if they have distinct named dimensions.
    fn order_named_axes(&self, axes: &[&Variable]) -> Option<Vec<usize>> {
        let get_name = |axis: &&'_ Variable| {
            axis.dimensions.first().filter(|_| axis.dimensions.len() == 1).cloned()
        };
        let names = axes.iter().map(get_name).collect::<Option<Vec<_>>>()?;
        let list_positions = |variable: &Variable| {
            names
                .iter()
                .map(|name| variable.dimensions.iter().position(|it| it == name))
                .collect::<Option<Vec<_>>>()
        };
        let stored = self
            .variables
            .iter()
            .find_map(list_positions)
            .unwrap_or((0..axes.len()).rev().collect());
        let are_distinct = (1..names.len()).all(|axis| !names[..axis].contains(&names[axis]));
        are_distinct.then(|| {
            stored.iter().map(|own| stored.iter().filter(|&other| other < own).count()).collect()
        })
    }

    /// The shape `[nz, ny, nx]` of the grid that the vectors span, if some array lies on it.
    fn find_grid_shape(
        &self,
        axes: &[&Variable],
        are_targets: bool,
    ) -> Result<Option<Vec<usize>>, Error> {
        if axes.iter().any(|axis| axis.get_squeezed_shape().len() != 1) {
            return Ok(None);
        }
        let shape: Vec<usize> = axes.iter().rev().map(|axis| axis.values.len()).collect();
        let lengths: Vec<_> = shape.iter().copied().map(Some).chain([None]).collect();
        let is_on_grid = |variable: &&Variable| variable.view_oriented(&lengths).is_ok();
        let Some(field) = self.variables.iter().find(is_on_grid) else {
            return Ok(are_targets.then_some(shape));
        };
        if (1..shape.len()).any(|axis| shape[..axis].contains(&shape[axis])) {
            let (name, shape) = (field.name.clone(), field.get_squeezed_shape());
            return Err(Error::AmbiguousGrid { name, shape });
        }
        Ok(Some(shape))
    }
}

impl Coordinates<'_> {
    /// The number of columns as stored, and whether they were taken as the points.
    pub fn get_stored_layout(&self) -> (usize, bool) {
        match self.layout {
            Layout::Matrix { points, is_transposed: true } => (points.nrows(), true),
            _ => (self.names.len(), false),
        }
    }

    /// Takes the rows of the stored matrix as the points, whatever their number.
    pub fn undo_transposition(&mut self) {
        if let Layout::Matrix { points, is_transposed: is_transposed @ true } = &mut self.layout {
            points.swap_axes(0, 1);
            *is_transposed = false;
            self.names = create_default_axis_names(points.ncols());
            self.grid_shape = vec![points.nrows()];
        }
    }

    pub fn to_points(&self) -> Result<Array2<f64>, Error> {
        if let Layout::Matrix { points, .. } = &self.layout {
            return Ok(points.as_standard_layout().into_owned());
        }
        let shape = [self.grid_shape.clone(), vec![self.variables.len()]].concat();
        let values = crate::allocation::allocate_zeros(crate::limits::count_elements(&shape));
        let values = values
            .map_err(|cause| Error::Read { path: self.variables[0].name.clone().into(), cause })?;
        let mut points = Array2::from_shape_vec(
            (self.grid_shape.iter().product(), self.variables.len()),
            values,
        )
        .expect("the sizes agree");
        for (axis, (mut column, variable)) in
            points.columns_mut().into_iter().zip(&self.variables).enumerate()
        {
            // On a grid, each value of an axis repeats while the faster axes run through theirs.
            let stride = match &self.layout {
                Layout::GridAxes(positions) => {
                    self.grid_shape[positions[axis] + 1..].iter().product()
                }
                _ => 1,
            };
            let values = variable.get_real_values()?.as_standard_layout();
            let values = values.as_slice().expect("the layout is standard");
            let repeated = values.iter().flat_map(|value| std::iter::repeat_n(value, stride));
            column.iter_mut().zip(repeated.cycle()).for_each(|(entry, value)| *entry = *value);
        }
        Ok(points)
    }
}

/// The index of the longitude, if the two axes are longitude and latitude in degrees by their names
/// or their CF units.
pub(crate) fn find_longitude_axis(axes: &[&Variable]) -> Option<usize> {
    let is_angle = |axis: &Variable, names: &[&str], direction: &str| {
        let unit = axis.unit.as_deref().unwrap_or("deg").to_lowercase();
        let is_degrees = unit.starts_with("deg") || unit.starts_with('°');
        is_degrees && (axis.has_name_in(names) || unit.ends_with(direction))
    };
    (0..2).filter(|_| axes.len() == 2).find(|&index| {
        is_angle(axes[index], &LONGITUDE_NAMES, "_east")
            && is_angle(axes[1 - index], &LATITUDE_NAMES, "_north")
    })
}

/// The view `[N, d]`, and whether it is the transpose of the stored array.
fn view_as_points(variable: &Variable) -> Result<(ArrayView2<'_, f64>, bool), Error> {
    let view = variable.view_oriented(&[None, None])?;
    let mut points = view.into_dimensionality::<Ix2>().expect("two lengths give two axes");
    let is_transposed = (1..=MAX_SPATIAL_DIMENSION).contains(&points.nrows())
        && points.ncols() > MAX_SPATIAL_DIMENSION;
    if is_transposed {
        points.swap_axes(0, 1);
    }
    if points.ncols() == 0 {
        return Err(variable.create_shape_error("[N, d] with d above 0".into()));
    }
    Ok((points, is_transposed))
}

/// x, y, z in up to three dimensions, and x0, x1, … in more.
pub(crate) fn create_default_axis_names(dimension: usize) -> Vec<String> {
    match ["x", "y", "z"].get(..dimension) {
        Some(letters) => letters.iter().map(|&letter| letter.into()).collect(),
        None => (0..dimension).map(|axis| format!("x{axis}")).collect(),
    }
}
