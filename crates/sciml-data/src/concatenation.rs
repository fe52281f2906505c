//! Concatenation of the arrays of a cloud's parts.

use ndarray::{Axis, Slice};

use crate::{
    FileError, NumberKind, Variable,
    decoder::create_array,
    limits::{self, count_elements},
};

/// Joins the arrays `[rows, …]` of equal name in `parts`, each of which has its row count. A part
/// that lacks an array has NaN in it.
pub(crate) fn concatenate_variables(
    parts: Vec<(Vec<Variable>, usize)>,
) -> Result<Vec<Variable>, FileError> {
    let total_count = parts.iter().map(|part| part.1).sum();
    let (mut joined, mut start) = (Vec::<Variable>::new(), 0);
    for (variables, row_count) in parts {
        for variable in variables.into_iter().filter(|_| row_count > 0) {
            let shape =
                [&[total_count], variable.values.shape().get(1..).unwrap_or_default()].concat();
            let index =
                joined.iter().position(|it| it.name == variable.name).unwrap_or(joined.len());
            if index == joined.len() {
                limits::ARRAYS.check_count(index)?;
                let mut values = crate::allocation::allocate_zeros(count_elements(&shape))?;
                values.fill(f64::NAN);
                let values = create_array(values, &shape, false)?;
                joined.push(Variable { values, ..variable.map_values(|_| Default::default()) });
            }
            let target = &mut joined[index];
            if target.values.shape() != shape || variable.values.shape().first() != Some(&row_count)
            {
                let name = &variable.name;
                return Err(FileError::Damaged(format!(
                    "`{name}` has incompatible shapes in different pieces"
                )));
            }
            let rows = Slice::from(start..start + row_count);
            target.values.slice_axis_mut(Axis(0), rows).assign(&variable.values);
            if target.kind != variable.kind {
                target.kind = NumberKind::Float64;
            }
        }
        start += row_count;
    }
    Ok(joined)
}
