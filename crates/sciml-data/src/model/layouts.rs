//! Rearrangements of a data set's arrays into the layouts that jobs take.

use std::borrow::Cow;

use ndarray::{ArrayView2, Axis, Ix2, Ix3};

use crate::{Dataset, Error, NumberKind, Variable, request::is_column_position};

/// A matrix `[columns, N]` of up to this many rows is transposed: three axes and a field.
const MAX_TRANSPOSED_COLUMNS: usize = 4;

impl Variable {
    /// The points `[N, d]` of a cloud, or of a trajectory in which they do not move.
    pub(crate) fn view_fixed_points(&self) -> Option<ArrayView2<'_, f64>> {
        let Ok(frames) = self.values.view().into_dimensionality::<Ix3>() else {
            return self.values.view().into_dimensionality().ok();
        };
        let first = frames.into_outer_iter().next()?;
        frames.outer_iter().all(|frame| frame == first).then_some(first)
    }

    /// The axis of this array along which `coordinate` runs, if the file names their dimensions.
    pub fn find_axis_of(&self, coordinate: &Variable) -> Option<usize> {
        let [dimension] = &coordinate.dimensions[..] else { return None };
        let position = self.dimensions.iter().position(|name| name == dimension)?;
        (0..self.values.ndim()).filter(|&axis| self.values.shape()[axis] != 1).nth(position)
    }

    /// Makes the axis of `coordinate` the first, if the file names their dimensions.
    pub fn move_axis_first(&mut self, coordinate: &Variable) {
        let Some(axis) = self.find_axis_of(coordinate) else { return };
        let mut order = Vec::from_iter(0..self.values.ndim());
        order[..=axis].rotate_right(1);
        for values in std::iter::once(&mut self.values).chain(&mut self.imaginary) {
            *values = std::mem::take(values).permuted_axes(order.clone());
        }
        self.dimensions.sort_by_key(|name| *name != coordinate.dimensions[0]);
    }
}

impl Dataset {
    /// Makes the columns of a data set's only matrix selectable, if `names` has a position.
    pub(crate) fn split_matrix_for(&mut self, names: &[String]) {
        let [only] = &self.variables[..] else { return };
        let is_position = |name: &String| is_column_position(name) && !self.contains(name);
        let matrix = only
            .values
            .view()
            .into_dimensionality::<Ix2>()
            .ok()
            .filter(|_| only.imaginary.is_none());
        let Some(mut matrix) = matrix.filter(|_| names.iter().any(is_position)) else { return };
        if matrix.nrows() <= MAX_TRANSPOSED_COLUMNS && matrix.ncols() > MAX_TRANSPOSED_COLUMNS {
            matrix.swap_axes(0, 1);
        }
        let create_column = |(values, number): (ndarray::ArrayView1<f64>, usize)| Variable {
            kind: only.kind,
            aliases: vec![number.to_string()],
            ..Variable::new(format!("column{number}"), values.to_owned())
        };
        let columns = matrix.columns().into_iter().zip(1..).map(create_column).collect();
        (self.variables, self.is_unnamed) = (columns, true);
    }

    /// Replaces the arrays that hold the coordinates by one array `points`, in one unit of length,
    /// and flattens the arrays on a grid to `[N, …]`.
    pub(crate) fn merge_coordinates(mut self, coords: &[String]) -> Result<Self, Error> {
        let coordinates = self.find_coordinates(coords, &[])?;
        let mut point_set = self.build_point_set(&coordinates, &Vec::from_iter(&self.variables))?;
        let unit = point_set.find_length_unit().map(String::from);
        point_set.convert_units(std::iter::repeat(unit.as_deref()));
        let is_single = coordinates.variables[0].kind == NumberKind::Float32;
        let names = Vec::from_iter(coordinates.variables.iter().map(|axis| axis.name.clone()));
        self.variables.retain(|variable| !names.contains(&variable.name));
        for variable in self.variables.iter_mut().filter(|_| point_set.grid_shape.len() > 1) {
            if let Some(values) = variable.flatten_grid(&point_set.grid_shape) {
                (variable.values, variable.dimensions) = (values, Vec::new());
            }
        }
        self.axis_names = point_set.list_axis_names();
        let points = self.insert("points", point_set.coordinates);
        points.kind = if is_single { NumberKind::Float32 } else { NumberKind::Float64 };
        points.unit = unit;
        self.variables.rotate_right(1);
        Ok(self)
    }

    /// A trajectory whose points do not move, with `points` as `[N, d]`. Any other data set is
    /// unchanged.
    pub fn to_fixed_points(&self) -> Cow<'_, Self> {
        let moving =
            self.find_moving_points().filter(|points| points.view_fixed_points().is_some());
        let Some(moving) = moving else { return Cow::Borrowed(self) };
        let fix_points = |variable: &Variable| match std::ptr::eq(variable, moving) {
            true => variable.map_values(|values| values.index_axis(Axis(0), 0).to_owned()),
            false => variable.clone(),
        };
        let variables = self.variables.iter().map(fix_points).collect();
        Cow::Owned(Self { variables, ..self.clone_without_variables() })
    }
}
