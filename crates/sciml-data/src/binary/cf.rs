//! The attributes of the CF conventions that change an array's values.

use rayon::prelude::*;

use crate::{NumberKind, Variable};

/// The number of values that one task converts, small enough to stay in the cache.
const CHUNK_VALUES: usize = 1 << 14;

/// The attributes of an array in an HDF5 or netCDF file.
pub(super) trait Attributes {
    /// The numbers of an attribute, and whether their type is an integer.
    fn get_numbers(&self, name: &str) -> Option<(Vec<f64>, bool)>;
    fn get_text(&self, name: &str) -> Option<String>;
}

/// Sets fill values and values out of range to NaN, unpacks the others, and sets the unit.
///
/// `byte_count` is the size of a stored value. `default_fill` applies without a `_FillValue`.
pub(super) fn apply_attributes(
    variable: &mut Variable,
    attributes: &impl Attributes,
    byte_count: usize,
    default_fill: Option<f64>,
) {
    let unit = ["units", "unit", "Units"].iter().find_map(|name| attributes.get_text(name));
    variable.unit = unit.map(|unit| unit.trim().to_owned()).filter(|unit| !unit.is_empty());
    let (kind, list_numbers) = (variable.kind, |name| attributes.get_numbers(name).map(|it| it.0));
    let get_number = |name| list_numbers(name).and_then(|numbers| numbers.first().copied());
    let is_unsigned =
        attributes.get_text("_Unsigned").is_some_and(|it| it.eq_ignore_ascii_case("true"));
    let wrap = if is_unsigned && kind == NumberKind::Integer {
        (8.0 * byte_count as f64).exp2()
    } else {
        0.0
    };
    // An attribute may have more precision than its array.
    let convert_stored = |value: f64| match kind {
        NumberKind::Float32 => f64::from(value as f32),
        _ if value < 0.0 => value + wrap,
        _ => value,
    };
    let fills = get_number("_FillValue").or(default_fill).into_iter();
    let fills = fills.chain(list_numbers("missing_value").into_iter().flatten());
    let fills = Vec::from_iter(fills.filter(|fill| !fill.is_nan()).map(convert_stored));
    let (scale, offset) =
        (get_number("scale_factor").unwrap_or(1.0), get_number("add_offset").unwrap_or(0.0));
    let is_packed = (scale, offset) != (1.0, 0.0);
    let find_bound = |name: &str, index: usize| {
        let range =
            attributes.get_numbers("valid_range").map(|it| (it.0.get(index).copied(), it.1));
        let (bound, is_integer) =
            range.or(attributes.get_numbers(name).map(|it| (it.0.first().copied(), it.1)))?;
        // A bound of another type than the packed integers is in the unpacked unit.
        Some(match kind == NumberKind::Integer && !is_integer && is_packed {
            true => (bound? - offset) / scale + 0.5 * scale.signum() * (2.0 * index as f64 - 1.0),
            false => convert_stored(bound?),
        })
    };
    let (mut low, mut high) = (find_bound("valid_min", 0), find_bound("valid_max", 1));
    if low.zip(high).is_some_and(|(low, high)| low > high) {
        (low, high) = (high, low);
    }
    if fills.is_empty() && low.or(high).is_none() && !is_packed && wrap == 0.0 {
        return;
    }
    let (low, high) = (low.unwrap_or(f64::NEG_INFINITY), high.unwrap_or(f64::INFINITY));
    let values = variable.values.as_slice_memory_order_mut().expect("a new array is contiguous");
    values.par_chunks_mut(CHUNK_VALUES).for_each(|chunk| {
        chunk.iter_mut().filter(|_| wrap > 0.0).for_each(|value| *value = convert_stored(*value));
        for &fill in &fills {
            chunk
                .iter_mut()
                .for_each(|value| *value = if *value == fill { f64::NAN } else { *value });
        }
        for value in chunk.iter_mut().filter(|_| is_packed || low.is_finite() || high.is_finite()) {
            *value =
                if (*value < low) | (*value > high) { f64::NAN } else { *value * scale + offset };
        }
    });
    if is_packed && kind == NumberKind::Integer {
        variable.kind = NumberKind::Float64;
    }
}
