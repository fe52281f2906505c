//! What the exports of particle image velocimetry (PIV) have in common, and those of OpenPIV.
//!
//! Each gives the columns `x`, `y`, `u`, `v`, with NaN for the vectors that its program rejected.

use crate::{
    Dataset, FileError, NumberKind, Variable,
    mask::{self, MaskPolarity},
    units,
};
use std::collections::HashSet;

pub(super) const COLUMN_NAMES: [&str; 4] = ["x", "y", "u", "v"];

/// Without a header, OpenPIV writes x, y, u, v on a grid, followed by up to two of flags, mask and
/// signal-to-noise ratio.
pub(super) fn name_openpiv_columns(mut data: Dataset) -> Dataset {
    let [x, y, _, _, extra_columns @ ..] = &data.variables[..] else { return data };
    if !data.is_unnamed || !data.non_numeric.is_empty() || extra_columns.len() > 2 || !is_grid(x, y)
    {
        return data;
    }
    let mut flag_names = ["flags", "mask"][2 - extra_columns.len()..].iter();
    let choose_name = |variable: &Variable| {
        let name = flag_names.next().expect("there is a name for each extra column");
        let is_flag = variable.values.iter().all(|flag| [0.0, 1.0, 2.0].contains(flag));
        let has_valid_vector = variable.values.iter().any(|&flag| flag == 0.0);
        if is_flag && has_valid_vector { name.to_string() } else { variable.name.clone() }
    };
    let names: Vec<_> = COLUMN_NAMES
        .map(String::from)
        .into_iter()
        .chain(extra_columns.iter().map(choose_name))
        .collect();
    data.notes.push(format!(
        "the table has no header and starts with a grid, so its columns are read as OpenPIV's: {}",
        names.join(", ")
    ));
    rename_columns(&mut data, names.iter().map(String::as_str));
    data
}

/// Whether the point count is 50% to 100% of the size of the grid of distinct `x` and `y` values.
fn is_grid(x: &Variable, y: &Variable) -> bool {
    let (mut x_values, mut y_values, point_count) =
        (HashSet::new(), HashSet::new(), x.values.len());
    let is_sparse = x.values.iter().zip(&y.values).any(|(x, y)| {
        x_values.insert(x.to_bits());
        y_values.insert(y.to_bits());
        x_values.len() * y_values.len() > 2 * point_count
    });
    let (x_count, y_count) = (x_values.len(), y_values.len());
    !is_sparse && point_count > 2 && x_count > 1 && y_count > 1 && x_count * y_count >= point_count
}

pub(super) fn check_row_count(data: &Dataset, grid_shape: &[u64]) -> Result<(), FileError> {
    let stated = grid_shape.iter().copied().fold(1, u64::saturating_mul);
    let found = data.variables[0].values.len() as u64;
    if found < stated {
        return Err(FileError::Truncated { stated, found, unit: "rows" });
    }
    Ok(())
}

/// Sets the name and unit of a column from its heading. Axes and velocities are in lower case.
pub(super) fn apply_heading(variable: &mut Variable, heading: &str) {
    let (name, unit) = units::split_heading(heading);
    let is_standard = matches!(name, "X" | "Y" | "Z" | "U" | "V" | "W");
    variable.name = if is_standard { name.to_lowercase() } else { name.into() };
    variable.unit = unit.map(String::from);
    variable.aliases.insert(0, heading.into());
}

pub(super) fn rename_columns<'a>(data: &mut Dataset, headings: impl IntoIterator<Item = &'a str>) {
    data.is_unnamed = false;
    data.variables
        .iter_mut()
        .zip(headings)
        .for_each(|(variable, heading)| apply_heading(variable, heading));
}

/// Applies Insight's `CHC`, OpenPIV's `flags`, PIVlab's vector type, and the generic mask columns.
pub(super) fn mask_rejected_vectors(mut data: Dataset) -> Dataset {
    let has_positions =
        data.contains("points") || COLUMN_NAMES[..2].iter().all(|name| data.contains(name));
    let shape =
        data.array("u").ok().filter(|_| has_positions && data.contains("v")).map(|u| u.shape());
    let piv_masks = [
        ("chc", MaskPolarity::MarksValid),
        ("flags", MaskPolarity::MarksInvalid),
        ("vector type", MaskPolarity::VectorType),
    ];
    let piv_masks = piv_masks
        .iter()
        .filter_map(|&(name, polarity)| Some((data.get_variable(name).ok()?, polarity)));
    let piv_masks = Vec::from_iter(piv_masks.filter(|_| shape.is_some()));
    let notes = Vec::from_iter(
        piv_masks.iter().filter_map(|&(flags, polarity)| mask::describe_mask(flags, polarity)),
    );
    let mut rows = Vec::new();
    for (flags, polarity) in piv_masks
        .into_iter()
        .chain(mask::find_masks(&data))
        .filter(|it| Some(it.0.values.shape()) == shape)
    {
        let masked = flags.values.iter().enumerate().filter(|&(_, &flag)| polarity.is_masked(flag));
        rows.extend(masked.map(|(row, _)| row));
    }
    if shape.is_some() {
        data.notes.extend(notes);
        mask_velocities(&mut data, &rows);
    }
    data
}

/// Sets the velocity components to NaN at these offsets in row-major order.
pub(super) fn mask_velocities(data: &mut Dataset, rows: &[usize]) {
    for velocity in data.variables.iter_mut().filter(|it| it.has_name_in(&["u", "v", "w"])) {
        velocity.kind = NumberKind::Float64;
        let values = velocity.values.as_slice_mut().unwrap_or_default();
        rows.iter().for_each(|&row| values.get_mut(row).into_iter().for_each(|it| *it = f64::NAN));
    }
}
