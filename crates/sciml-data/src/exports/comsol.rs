//! COMSOL's spreadsheet export: `%` lines of settings, of which the last names the columns.

use ndarray::{Array1, Axis};

use crate::{
    Dataset, FileError, Variable, table,
    table::KnownHeader,
    token::{decode_text, take_line},
};

pub(super) fn is_export(mut prefix: &[u8]) -> bool {
    let lines = std::iter::from_fn(|| take_line(&mut prefix)).take(10);
    lines
        .into_iter()
        .any(|line| line.starts_with(b"% Version") && decode_text(line).contains("COMSOL"))
}

pub(super) fn read(text: &[u8]) -> Result<Dataset, FileError> {
    let (mut remaining, mut header, mut lines) = (text, KnownHeader::default(), Vec::new());
    for index in 0.. {
        match take_line(&mut remaining).map(<[u8]>::trim_ascii) {
            Some([b'%', line @ ..]) => lines.push(decode_text(line)),
            Some(line) if lines.is_empty() || line.is_empty() => continue,
            _ => break,
        }
        (header.byte_count, header.line_count) = (text.len() - remaining.len(), index + 1);
    }
    let get_setting = |key: &str| {
        let value = lines.iter().find_map(|line| line.trim_start().strip_prefix(key))?;
        Some(value.trim_matches([' ', '\t', ':', ',', '"']))
    };
    let last_line = lines.last().map_or("", |line| line.trim());
    if ["Coordinates", "Grid"].contains(&last_line) {
        let feature = "COMSOL's sectionwise or grid data format".into();
        return Err(FileError::Unsupported {
            feature,
            remedy: "export with the data format Spreadsheet",
        });
    }
    let headings = split_headings(last_line);
    let columns =
        Vec::from_iter(headings.iter().map(|it| it.split_once(" @ ").unwrap_or((it, ""))));
    header.headings = columns.iter().map(|it| it.0.trim_end_matches(" (1)").into()).collect();
    let mut data = table::read(text, header)?;
    if !data.non_numeric.is_empty() {
        let feature = "a COMSOL export of complex values".into();
        return Err(FileError::Unsupported {
            feature,
            remedy: "export real(…) and imag(…) as expressions",
        });
    } else if data.variables.len() != columns.len() {
        let (line, found) = (lines.len() + 1, data.variables.len());
        return Err(FileError::RowWidth { line, found, expected: columns.len() });
    }
    super::piv::check_row_count(
        &data,
        &Vec::from_iter(get_setting("Nodes").and_then(|it| it.parse().ok())),
    )?;
    let dimension = get_setting("Dimension").and_then(|it| it.parse().ok()).unwrap_or(0);
    for axis in data.variables.iter_mut().take(dimension) {
        axis.unit = axis.unit.take().or(get_setting("Length unit").map(String::from));
    }
    data.variables
        .iter_mut()
        .zip(&headings)
        .for_each(|(column, heading)| column.aliases[0].clone_from(heading));
    // The axes of an axisymmetric model are r and z.
    let is_named = |name: &str| data.contains(name);
    if !is_named("x") && is_named("r") && is_named("z") {
        data.notes.push("r and z are axisymmetric; `--coords r,z` treats them as a plane".into());
    }
    stack_times(&mut data, &Vec::from_iter(columns.iter().map(|it| it.1)));
    Ok(data)
}

/// Splits `x y u (m/s) @ t=0.5, k=2`, or the same with commas between the headings.
fn split_headings(line: &str) -> Vec<String> {
    let first_break = line.find([' ', '\t', ',', ';']).map(|offset| line.as_bytes()[offset]);
    let separator = char::from(first_break.unwrap_or(b' '));
    let (mut depth, mut is_quoted, mut headings) = (0, false, Vec::<String>::new());
    let parts = line.split(|c: char| {
        depth += i32::from(c == '(') - i32::from(c == ')');
        is_quoted ^= c == '"';
        c == separator && depth == 0 && !is_quoted
    });
    for part in parts.map(|part| part.trim_matches([' ', '"'])).filter(|part| !part.is_empty()) {
        let is_suffix = |last: &&mut String| {
            separator == ' '
                && (part.starts_with(['(', '@']) || last.ends_with(['@', ',', ';', ':']))
                || separator != ' ' && last.contains('@') && !part.contains('@')
        };
        match headings.last_mut().filter(is_suffix) {
            Some(last) => *last += &format!(" {part}"),
            None => headings.push(part.into()),
        }
    }
    headings
}

/// Turns the columns `u @ t=…` into arrays `[T, N]` with `times`, if all have the same times.
fn stack_times(data: &mut Dataset, conditions: &[&str]) {
    let parse_time = |condition: &&str| {
        let value =
            condition.split([',', ';', ' ']).find_map(|setting| setting.strip_prefix("t="))?;
        value.parse::<f64>().ok()
    };
    let column_times = Vec::from_iter(conditions.iter().map(parse_time));
    let first = column_times.iter().position(Option::is_some).unwrap_or(conditions.len());
    let frames = Vec::from_iter(column_times[first..].chunk_by(|a, b| a == b));
    let (Some(times), Some(width)) = (
        frames.iter().map(|it| it[0]).collect::<Option<Vec<_>>>(),
        frames.first().map(|it| it.len()),
    ) else {
        return;
    };
    let columns = &data.variables[first..];
    let is_regular = frames.iter().all(|frame| frame.len() == width)
        && times.is_sorted()
        && columns
            .iter()
            .enumerate()
            .all(|(index, column)| column.name == columns[index % width].name);
    if let [time] = times[..] {
        data.set_time(time);
    } else if is_regular {
        let columns = data.variables.split_off(first);
        for (index, column) in columns[..width].iter().enumerate() {
            let rows =
                Vec::from_iter(columns[index..].iter().step_by(width).map(|it| it.values.view()));
            let values = ndarray::stack(Axis(0), &rows).expect("the columns have one length");
            let (unit, dimensions) = (column.unit.clone(), vec!["time".into(), "point".into()]);
            data.variables.push(Variable {
                unit,
                dimensions,
                ..Variable::new(&column.name, values)
            });
        }
        data.insert("times", Array1::from(times)).dimensions = vec!["time".into()];
    }
}
