//! Detection of the array or column of times.

use sciml_data::{Dataset, TimeSelection, Variable};

use super::DmdOptions;
use crate::{Diagnostic, Error, Result};

const TIME_NAMES: [&str; 4] = ["times", "time", "t", "timestamp"];

/// Units that may follow such a name, as in `time_s`.
const TIME_UNITS: [&str; 9] = ["s", "sec", "seconds", "ms", "us", "ns", "min", "h", "days"];

/// Evenly spaced times may deviate by this fraction of a step, as by rounded output.
const SPACING_TOLERANCE: f64 = 2e-3;

fn is_evenly_increasing(variable: &Variable) -> bool {
    let values = Vec::from_iter(variable.values.iter().copied());
    let [first, _, .., last] = values[..] else { return false };
    let step = (last - first) / (values.len() - 1) as f64;
    let deviation = |row: usize| (values[row] - first - row as f64 * step).abs();
    (0..values.len()).all(|row| deviation(row) < SPACING_TOLERANCE * step)
}

/// Whether a column only numbers the rows, from 0 or from 1.
pub(super) fn is_row_index(column: &Variable) -> bool {
    let counts_from =
        |first: u32| column.values.iter().zip(first..).all(|(&x, row)| x == f64::from(row));
    column.values.len() > 3 && column.is_vector() && (counts_from(0) || counts_from(1))
}

pub(super) fn find_time_column<'a>(
    data: &'a Dataset,
    options: &DmdOptions,
    calendar_names: &[String],
    diagnostics: &mut Vec<Diagnostic>,
) -> Result<Option<&'a Variable>> {
    match &options.times {
        TimeSelection::Ignore => return Ok(None),
        TimeSelection::Named(_) if !calendar_names.is_empty() => return Ok(None),
        TimeSelection::Named(name) => return Ok(Some(data.get_variable(name)?)),
        TimeSelection::Detect | TimeSelection::Require => {}
    }
    let variables = data.get_variables();
    let is_table = variables.iter().all(Variable::is_vector);
    if variables.len() < 2 || is_table && options.time_axis == Some(1) {
        return Ok(None);
    }
    // A column `T` that does not increase in even steps is a temperature.
    let may_be_time = |column: &&Variable| {
        let is_temperature = column.name == "T"
            && (is_table || !column.values.iter().is_sorted())
            && !is_evenly_increasing(column);
        column.is_vector()
            && column.values.len() > 1
            && !is_temperature
            && !calendar_names.contains(&column.name)
    };
    let has_time_unit = |column: &&Variable| {
        column.name.split_once(['_', ' ']).is_some_and(|(stem, unit)| {
            (stem == "t" || stem.eq_ignore_ascii_case("time")) && TIME_UNITS.contains(&unit)
        })
    };
    let named = TIME_NAMES.iter().filter_map(|name| data.get_variable(name).ok()).find(may_be_time);
    let named = named.or(variables.iter().filter(may_be_time).find(has_time_unit));
    if named.is_some() || !is_table || !calendar_names.is_empty() {
        return Ok(named);
    }
    let first =
        &variables[usize::from(is_row_index(&variables[0]) && is_evenly_increasing(&variables[1]))];
    if is_evenly_increasing(first) {
        diagnostics.push(Diagnostic::DetectedTimeColumn { name: first.name.clone() });
        return Ok(Some(first));
    }
    let is_ambiguous =
        |it: &Variable| it.name == "T" && it.values.iter().is_sorted_by(|a, b| a < b);
    match options.dt.is_none() && variables.iter().any(is_ambiguous) {
        true => Err(Error::AmbiguousTimeColumn),
        false => Ok(None),
    }
}
