//! Listing of numbered files, one per frame.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::{FileError, error::format_names};

/// An interval is a whole number of time steps within this fraction of a step.
const STEP_TOLERANCE: f64 = 0.05;

/// The number of steps from the first time to each, if most intervals are one step and the others
/// a whole number of steps.
pub fn count_whole_steps(times: &[f64]) -> Option<Vec<f64>> {
    let mut intervals = Vec::from_iter(times.windows(2).map(|pair| pair[1] - pair[0]));
    let median_index = intervals.len().checked_sub(1)? / 2;
    let step = *intervals.select_nth_unstable_by(median_index, f64::total_cmp).1;
    let mut steps = vec![0.0];
    for pair in times.windows(2) {
        let count = (pair[1] - pair[0]) / step;
        let is_whole = step > 0.0 && count > 0.5 && (count - count.round()).abs() < STEP_TOLERANCE;
        steps.push(is_whole.then_some(steps[steps.len() - 1] + count.round())?);
    }
    Some(steps)
}

/// The files that match a pattern with one `*`, or the only series in a directory, in order, each
/// with its last number.
pub(crate) fn list_numbered_files(
    path: &Path,
    has_known_format: impl Fn(&Path) -> bool,
) -> Result<Vec<(PathBuf, f64)>, FileError> {
    let pattern = path.file_name().unwrap_or_default().to_string_lossy();
    let affixes = pattern.split_once('*').filter(|_| !path.is_dir());
    let directory = if affixes.is_some() { path.parent().unwrap_or(path) } else { path };
    let mut series = BTreeMap::<String, Vec<(Vec<String>, String)>>::new();
    for entry in Path::new(".").join(directory).read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let is_match = match affixes {
            Some((prefix, suffix)) => {
                name.strip_prefix(prefix).is_some_and(|it| it.ends_with(suffix))
            }
            None => has_known_format(Path::new(&name)),
        };
        let (template, numbers) = split_numbers(&name);
        if is_match && !numbers.is_empty() && !name.starts_with('.') {
            series.entry(template).or_default().push((numbers, name));
        }
    }
    if series.len() > 1 {
        let patterns = format_names(&Vec::from_iter(series.into_keys()));
        return Err(FileError::Series(format!("it holds several series, {patterns}; name one")));
    }
    let message = "no numbered files are there; name a file, or a pattern such as frame_*.vtk";
    let (_, files) = series.pop_first().ok_or_else(|| FileError::Series(message.into()))?;
    let list_column =
        |index: usize| Vec::from_iter(files.iter().map(|file| file.0[index].as_str()));
    let columns = (0..files.iter().map(|file| file.0.len()).min().unwrap_or(0))
        .map(|index| parse_numbers(&list_column(index)));
    let columns: Vec<_> = columns.collect::<Result<_, _>>()?;
    let get_numbers = |row: usize| Vec::from_iter(columns.iter().map(|column| column[row]));
    let mut files =
        Vec::from_iter(files.iter().enumerate().map(|(row, file)| (get_numbers(row), &file.1)));
    files.sort_by(|a, b| a.partial_cmp(b).expect("digits do not parse to NaN"));
    Ok(files
        .iter()
        .map(|(numbers, name)| (directory.join(name), numbers[numbers.len() - 1]))
        .collect())
}

/// The values of one number in all names. `0.25` is a decimal, unless the names show that its point
/// separates a block from an index, as in ParaView's `0.9`, `0.10`, `0.11`.
fn parse_numbers(texts: &[&str]) -> Result<Vec<f64>, FileError> {
    let parse_number = |text: &str| text.parse::<f64>().expect("they are digits");
    let parts = texts
        .iter()
        .map(|text| text.split_once('.'))
        .collect::<Option<Vec<_>>>()
        .unwrap_or_default();
    let indices = Vec::from_iter(parts.iter().map(|part| parse_number(part.1)));
    let has_digits =
        |test: fn(&str) -> bool| parts.iter().any(|part| part.1.len() > 1 && test(part.1));
    let is_one_block = parts.iter().all(|part| part.0 == parts[0].0);
    let mut sorted = indices.clone();
    sorted.sort_by(f64::total_cmp);
    let is_even = sorted.len() > 2 && sorted.windows(3).all(|it| it[1] - it[0] == it[2] - it[1]);
    // A decimal of varying width never ends in 0, and an index never starts with it.
    let are_indices = parts.iter().any(|part| part.1.len() != parts[0].1.len())
        && !has_digits(|digits| digits.starts_with('0'))
        && (has_digits(|digits| digits.ends_with('0')) || is_one_block && is_even);
    match (are_indices, is_one_block) {
        (false, _) => Ok(texts.iter().map(|text| parse_number(text)).collect()),
        (true, true) => Ok(indices),
        (true, false) => Err(FileError::Series(format!(
            "its names number several blocks; select one by a pattern such as NAME_{}.*",
            parts[0].0
        ))),
    }
}

/// A name with `*` for each number, and the numbers.
fn split_numbers(name: &str) -> (String, Vec<String>) {
    let count_digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
    // The 5 of `.h5` is not a frame number.
    let stem = [".h5", ".hdf5", ".nc4"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(name);
    let (mut template, mut numbers, mut remainder) = (String::new(), Vec::new(), stem);
    while let Some(start) = remainder.find(|c: char| c.is_ascii_digit()) {
        let mut end = start + count_digits(&remainder[start..]);
        let fraction_length = remainder[end..].strip_prefix('.').map_or(0, count_digits);
        end += if fraction_length > 0 { fraction_length + 1 } else { 0 };
        template.extend([&remainder[..start], "*"]);
        numbers.push(remainder[start..end].to_owned());
        remainder = &remainder[end..];
    }
    (template + remainder + &name[stem.len()..], numbers)
}
