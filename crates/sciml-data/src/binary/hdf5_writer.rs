//! Writing one array of an HDF5 file.

use hdf5_pure::{AttrValue, DatasetBuilder};

use crate::{NumberKind, Variable};

/// Sets the data, shape and unit of `builder`, in the storage type for the kind of `array`.
pub(crate) fn store_array(builder: &mut DatasetBuilder, array: &Variable) {
    let values = array.values.iter().copied();
    match array.kind {
        NumberKind::Integer if array.has_integer_values() => {
            builder.with_i64_data(&values.map(|value| value as i64).collect::<Vec<_>>())
        }
        NumberKind::Float32 => {
            builder.with_f32_data(&values.map(|value| value as f32).collect::<Vec<_>>())
        }
        _ => builder.with_f64_data(&values.collect::<Vec<_>>()),
    }
    .with_shape(&array.values.shape().iter().map(|&length| length as u64).collect::<Vec<_>>());
    if let Some(unit) = &array.unit {
        builder.set_attr("units", AttrValue::String(unit.clone()));
    }
}
