//! The coordinates, the time and the masks of a netCDF file, by the CF conventions.

use ndarray::Axis;
use netcdf_reader::NcVariable;

use super::cf::Attributes;
use crate::{
    Dataset, Variable,
    metadata::{LATITUDE_NAMES, LONGITUDE_NAMES},
};

pub(super) const AXIS_NAMES: [&str; 3] = ["x", "y", "z"];

pub(super) fn is_time(variable: &NcVariable) -> bool {
    let has_text =
        |name, text: &str| variable.get_text(name).is_some_and(|it| it.eq_ignore_ascii_case(text));
    variable.name == "t"
        || ["time", "times"].iter().any(|name| variable.name.eq_ignore_ascii_case(name))
        || has_text("axis", "T")
        || has_text("standard_name", "time")
        || variable.is_coordinate_variable()
            && variable.get_text("units").is_some_and(|it| it.contains(" since "))
}

/// The spatial axis of a coordinate, and whether it is an angle on the sphere.
pub(super) fn find_axis(variable: &NcVariable) -> Option<(usize, bool)> {
    let get_lowercase = |name| variable.get_text(name).unwrap_or_default().to_lowercase();
    let (name, unit) = (variable.name.to_lowercase(), get_lowercase("units"));
    let is_angle = |names: &[&str], direction: &str| {
        names.contains(&name.as_str()) || unit.starts_with("degree") && unit.ends_with(direction)
    };
    if is_angle(&LONGITUDE_NAMES, "east") || is_angle(&LATITUDE_NAMES, "north") {
        return Some((usize::from(!is_angle(&LONGITUDE_NAMES, "east")), true));
    }
    let is_axis = |axis: &&str| {
        [&name, &get_lowercase("axis")].iter().any(|it| it == axis)
            || get_lowercase("standard_name") == format!("projection_{axis}_coordinate")
    };
    AXIS_NAMES.iter().position(is_axis).map(|axis| (axis, false))
}

impl Dataset {
    /// Replaces `x`, `y`, `z` with the dimensions (time, particle) by the trajectory `points`.
    pub(super) fn stack_moving_coordinates(&mut self, time_dimension: Option<&str>) {
        let is_moving = |axis: &&Variable| {
            axis.values.ndim() == 2
                && axis.dimensions.first().map(String::as_str) == time_dimension
                && time_dimension.is_some()
        };
        let axes = Vec::from_iter(
            AXIS_NAMES.iter().map_while(|name| self.get_variable(name).ok().filter(is_moving)),
        );
        let Ok(points) =
            ndarray::stack(Axis(2), &Vec::from_iter(axes.iter().map(|it| it.values.view())))
        else {
            return;
        };
        let names = Vec::from_iter(axes.iter().map(|axis| axis.name.clone()));
        let points = Variable {
            kind: axes[0].kind,
            unit: axes[0].unit.clone(),
            ..Variable::new("points", points)
        };
        self.variables.retain(|variable| !names.contains(&variable.name));
        self.variables.insert(0, points);
    }

    /// Earth-system models set `mask` to 1 where there is data. That shows in a field that is
    /// missing exactly where it is 0.
    pub(super) fn invert_mask_of_valid_points(&mut self) {
        let Some(index) = self.variables.iter().position(|it| it.has_name_in(&["mask"])) else {
            return;
        };
        let flags = &self.variables[index].values;
        let is_missing_at_zeros = |field: &Variable| {
            flags.broadcast(field.values.shape()).is_some_and(|flags| {
                flags
                    .iter()
                    .zip(&field.values)
                    .all(|(&flag, value)| (flag == 0.0) == value.is_nan())
            })
        };
        if flags.iter().any(|&flag| flag == 0.0) && self.variables.iter().any(is_missing_at_zeros) {
            self.variables[index].name = "valid".into();
        }
    }
}
