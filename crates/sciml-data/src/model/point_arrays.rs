//! The arrays of a cloud that an output on the same points carries over.

use super::{long_table::STEP_NAMES, resolution::view_on_points};
use crate::{Dataset, Error, Selection, Variable};

impl Variable {
    /// The values as `[N]` or `[N, C]`, if they lie on the grid.
    pub(crate) fn flatten_grid(&self, grid_shape: &[usize]) -> Option<ndarray::ArrayD<f64>> {
        let (view, point_count) =
            (view_on_points(self, grid_shape).ok()?, grid_shape.iter().product::<usize>());
        let width = view.len() / point_count.max(1);
        let shape = if width == 1 { vec![point_count] } else { vec![point_count, width] };
        Some(view.to_shape(shape).ok()?.into_owned())
    }
}

impl Dataset {
    /// The real arrays on the selected points as `[N, …]`, without coordinates, ids, masks and times.
    pub(crate) fn list_point_arrays(&self, selection: &Selection) -> Result<Vec<Variable>, Error> {
        let components = self.select_components(&selection.fields.concat())?;
        let coordinates = self.find_coordinates(&selection.coordinates, &components)?;
        let point_count: usize = coordinates.grid_shape.iter().product();
        let excluded =
            Vec::from_iter(coordinates.variables.iter().copied().chain(self.find_ids(point_count)));
        let dimensions = coordinates.variables[0].dimensions.get(..1).unwrap_or_default();
        let flatten_array = |variable: &Variable| {
            let is_excluded = excluded.iter().any(|&other| std::ptr::eq(other, variable))
                || variable.is_metadata() && !variable.has_name_in(&["particle_type"])
                || variable.has_name_in(&STEP_NAMES)
                || variable.has_name_in(&["time", "cell_centres"])
                || variable.imaginary.is_some()
                || !variable.dimensions.is_empty()
                    && !dimensions.iter().all(|it| variable.dimensions.contains(it));
            let values = match variable.values.shape().first() {
                _ if is_excluded => return None,
                Some(&row_count)
                    if row_count == point_count && coordinates.grid_shape.len() <= 1 =>
                {
                    variable.values.clone()
                }
                _ => variable.flatten_grid(&coordinates.grid_shape).or_else(|| {
                    variable.is_on_points(point_count).then(|| variable.values.clone())
                })?,
            };
            Some(Variable {
                kind: variable.kind,
                unit: variable.unit.clone(),
                ..Variable::new(&variable.name, values)
            })
        };
        Ok(self.variables.iter().filter_map(flatten_array).collect())
    }
}
