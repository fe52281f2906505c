//! The file of one cell field.

use std::path::Path;

use super::{
    dictionary::{Dictionary, FoamParser, Value, count_components},
    mesh::{FoamMesh, Patch},
};
use crate::{
    FileError, NumberKind, Variable,
    mesh::create_variable,
    scanner::{read_linked_file, read_prefix},
};

/// The header with its banner is shorter than this.
const HEADER_BYTES: u64 = 4096;

/// The base units of `dimensions`.
const BASE_UNITS: [&str; 7] = ["kg", "m", "s", "K", "mol", "A", "cd"];

/// Conditions whose value is that of the adjacent cell.
const EXTRAPOLATED_TYPES: [&str; 2] = ["zeroGradient", "empty"];

/// The number of components, if the file is a cell field.
pub(super) fn find_component_count(path: &Path) -> Option<usize> {
    let prefix = read_prefix(path, HEADER_BYTES).ok()?;
    let header = FoamParser::new(&prefix, path).ok()?.header;
    count_components(header.get_word("class").strip_prefix("vol")?.strip_suffix("Field")?)
}

/// The values of the entry `key`, for `row_count` cells or faces.
fn expand_values(
    settings: &Dictionary,
    key: &str,
    row_count: usize,
    width: usize,
) -> Result<Vec<f64>, FileError> {
    let (stated, words) = (row_count * width, settings.get_words(key));
    let uniform = words.get(1..).unwrap_or_default().iter().map(|word| word.parse().ok());
    match (settings.get_value(key), uniform.collect::<Option<Vec<f64>>>()) {
        (Some(Value::Numbers(values)), _) if values.len() == stated => Ok(values.clone()),
        (Some(Value::Numbers(values)), _) => {
            let found = values.len() / width;
            Err(FileError::Damaged(format!(
                "`{key}` has {found} values, but the mesh has {row_count}"
            )))
        }
        _ if row_count == 0 => Ok(Vec::new()),
        (_, Some(element)) if element.len() == width && words[0] == "uniform" => {
            Ok(element.repeat(row_count))
        }
        _ => Err(FileError::Unsupported {
            feature: format!("`{key} {}`", words.join(" ")),
            remedy: "write the field's values, as a solver does",
        }),
    }
}

/// A unit such as `m s-1`.
fn format_unit(exponents: &[String]) -> Option<String> {
    let exponents = exponents.iter().map(|word| word.parse().ok()).collect::<Option<Vec<f64>>>()?;
    let factors = BASE_UNITS.iter().zip(exponents).filter(|factor| factor.1 != 0.0);
    let format_factor = |(unit, exponent): (&&str, f64)| {
        if exponent == 1.0 { (*unit).into() } else { format!("{unit}{exponent}") }
    };
    Some(Vec::from_iter(factors.map(format_factor)).join(" ")).filter(|unit| !unit.is_empty())
}

/// The field on `regions`, each a patch or `None` for the cells. It is NaN on a patch whose
/// condition neither stores nor implies its values.
pub(super) fn read_field(
    path: &Path,
    (name, width): (&str, usize),
    mesh: &FoamMesh,
    regions: &[Option<&Patch>],
) -> Result<Variable, FileError> {
    let bytes = read_linked_file(path)?;
    let settings = FoamParser::new(&bytes, path)?.read_entries(None, 0)?;
    let internal = expand_values(&settings, "internalField", mesh.cell_centres.nrows(), width)?;
    let mut values = Vec::new();
    for region in regions {
        let Some(patch) = region else {
            values.extend_from_slice(&internal);
            continue;
        };
        let condition =
            settings.get_dictionary("boundaryField").and_then(|it| it.get_dictionary(&patch.name));
        let type_name = condition.map_or("", |condition| condition.get_word("type"));
        if let Some(condition) =
            condition.filter(|condition| condition.get_value("value").is_some())
        {
            values.extend(expand_values(condition, "value", patch.faces.len(), width)?);
        } else if EXTRAPOLATED_TYPES.contains(&type_name) {
            let cells = mesh.owners[patch.faces.clone()].iter();
            values.extend(cells.flat_map(|&cell| &internal[cell as usize * width..][..width]));
        } else {
            let value = if type_name == "noSlip" { 0.0 } else { f64::NAN };
            values.resize(values.len() + patch.faces.len() * width, value);
        }
    }
    let unit = format_unit(settings.get_words("dimensions"));
    Ok(Variable { unit, ..create_variable(name, values, width, NumberKind::Float64)? })
}
