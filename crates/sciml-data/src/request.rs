//! Which arrays and which frame of a file are read.

use ndarray::{Axis, Slice};
use rayon::prelude::*;

use crate::{
    Dataset, FileError, MAX_VALUES,
    error::format_names,
    limits::count_elements,
    mask::MaskPolarity,
    metadata::{
        BOX_NAMES, ID_NAMES, LATITUDE_NAMES, LONGITUDE_NAMES, PER_FRAME_NAMES, POINT_NAMES,
    },
};

/// Arrays that were not requested are read up to this many values, or twice those requested.
const MIN_OPTIONAL_VALUES: u64 = 1 << 22;

/// Further arrays that a job may use without a request.
const IMPLICIT_NAMES: [&str; 16] = [
    "x",
    "y",
    "z",
    "xs",
    "t",
    "time",
    "timestamp",
    "frame",
    "frame_id",
    "frame_index",
    "step",
    "timestep",
    "time_step",
    "weight",
    "weights",
    "particle_type",
];

/// What a job needs from a file. A reader may return more.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadRequest {
    /// The words of the requested names in lower case, or `None` for all arrays.
    words: Option<Vec<String>>,
    /// One frame of a trajectory, counted from the end if negative.
    pub frame: Option<isize>,
}

/// What a file states about an array before its values are read.
pub(crate) struct ArrayHeader {
    pub name: String,
    pub shape: Vec<usize>,
    /// Whether every request needs it.
    pub is_required: bool,
}

impl ArrayHeader {
    pub fn new(name: impl Into<String>, shape: Vec<usize>) -> Self {
        Self { name: name.into(), shape, is_required: false }
    }
}

/// The parts of a path such as `fields/u`, `data.u` or `xs{1}`, and of a heading.
fn split_words(name: &str) -> impl Iterator<Item = String> {
    let words = name.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase)
}

/// Whether `word` is `stem` or one of its components, such as `u_x` or `u0`.
fn matches_stem(word: &str, stem: &str) -> bool {
    word.strip_prefix(stem).map(|suffix| suffix.trim_start_matches('_')).is_some_and(|suffix| {
        matches!(suffix, "x" | "y" | "z") || suffix.bytes().all(|byte| byte.is_ascii_digit())
    })
}

/// Whether `name` selects a column by its position, as `3` and `column3` do.
pub(crate) fn is_column_position(name: &str) -> bool {
    name.trim().to_lowercase().trim_start_matches("column").parse::<usize>().is_ok()
}

impl ReadRequest {
    /// These arrays, with the coordinates, masks, ids, times and the box.
    pub fn from_names(names: &[String]) -> Self {
        let is_by_position = names.iter().any(|name| is_column_position(name));
        let words = names.iter().flat_map(|name| split_words(name));
        Self { words: (!is_by_position).then(|| words.collect()), frame: None }
    }

    /// Whether the job has named the array `name`.
    pub fn has_name(&self, name: &str) -> bool {
        let mut stems = self.words.iter().flatten();
        stems.any(|stem| split_words(name).any(|word| matches_stem(&word, stem)))
    }

    /// Whether a requested path passes through the group `name`.
    pub fn has_group(&self, name: &str) -> bool {
        self.words.as_ref().is_some_and(|words| split_words(name).all(|word| words.contains(&word)))
    }

    fn requires_array(&self, header: &ArrayHeader) -> bool {
        let is_implicit = |word: String| {
            let lists: [&[&str]; 5] =
                [&IMPLICIT_NAMES, &ID_NAMES, &BOX_NAMES, &LONGITUDE_NAMES, &LATITUDE_NAMES];
            lists.iter().any(|names| names.contains(&word.as_str()))
                || PER_FRAME_NAMES.iter().any(|names| names.0 == word)
                || POINT_NAMES.iter().any(|stem| matches_stem(&word, stem))
                || MaskPolarity::from_name(&word).is_some()
        };
        header.is_required
            || self.has_name(&header.name)
            || split_words(&header.name).any(is_implicit)
    }

    /// The requested frame among `frame_count`, if it exists.
    pub fn find_frame_index(&self, frame_count: usize) -> Option<usize> {
        let index = self.frame?;
        let index = usize::try_from(index).ok().or(frame_count.checked_add_signed(index))?;
        (index < frame_count).then_some(index)
    }

    /// The requested frame, and for each array whether its first axis is that of the frames.
    fn find_frame_slice(&self, headers: &[ArrayHeader]) -> Option<(usize, Vec<bool>)> {
        let has_name = |header: &ArrayHeader, name: &str| {
            split_words(&header.name).last().is_some_and(|word| word == name)
        };
        let named =
            POINT_NAMES.iter().find_map(|name| headers.iter().find(|it| has_name(it, name)));
        let points = named.or(headers.first().filter(|_| headers.len() == 1))?;
        let &[frame_count, point_count, _] = &points.shape[..] else { return None };
        let has_frames = |header: &ArrayHeader| {
            let is_per_frame = PER_FRAME_NAMES.iter().any(|names| has_name(header, names.0));
            header.shape.starts_with(&[frame_count, point_count][..2 - usize::from(is_per_frame)])
                && !BOX_NAMES.iter().any(|name| has_name(header, name))
        };
        // A transposed mask or row of times is oriented by its lengths, which slicing would change.
        let is_transposed =
            |header: &ArrayHeader| !has_frames(header) && header.shape.get(1) == Some(&frame_count);
        let index =
            self.find_frame_index(frame_count).filter(|_| !headers.iter().any(is_transposed))?;
        Some((index, headers.iter().map(has_frames).collect()))
    }

    /// Reads the arrays that the request needs, and the small others, in parallel.
    ///
    /// `load` takes the index of a header and any frame to which the array will be cut. It may
    /// return that frame alone, with a first axis of length 1.
    pub fn load_arrays(
        &self,
        headers: &[ArrayHeader],
        load: impl Fn(usize, Option<usize>) -> Result<Dataset, FileError> + Sync,
    ) -> Result<Dataset, FileError> {
        let frame_slice = self.find_frame_slice(headers);
        let get_frame = |index: usize| frame_slice.as_ref().filter(|it| it.1[index]).map(|it| it.0);
        let count_values = |index: usize| {
            count_elements(&headers[index].shape[usize::from(get_frame(index).is_some())..])
        };
        let is_required =
            Vec::from_iter(headers.iter().map(|it| headers.len() == 1 || self.requires_array(it)));
        let required = (0..headers.len()).filter(|&index| is_required[index]);
        let required_count = required.map(count_values).fold(0, u64::saturating_add);
        let Some(mut budget) = MAX_VALUES.checked_sub(required_count) else {
            return Err(FileError::TooLarge { values: required_count });
        };
        if self.words.is_some() {
            budget = budget.min(MIN_OPTIONAL_VALUES.max(2 * required_count));
        }
        let is_selected = Vec::from_iter((0..headers.len()).map(|index| {
            is_required[index]
                || budget.checked_sub(count_values(index)).map(|rest| budget = rest).is_some()
        }));
        let load_selected =
            |index: usize| is_selected[index].then(|| load(index, get_frame(index)));
        let results: Vec<_> = (0..headers.len()).into_par_iter().map(load_selected).collect();

        let (mut data, mut omitted) = (Dataset::new(), Vec::new());
        for (index, (header, result)) in headers.iter().zip(results).enumerate() {
            let name = &header.name;
            let is_fatal = |cause: &FileError| {
                is_required[index] || self.words.is_none() && !cause.is_unsupported()
            };
            match result {
                Some(Ok(mut part)) => {
                    check_mask_is_numeric(header, &part)?;
                    if let Some(frame) = get_frame(index) {
                        part.keep_frame(frame);
                    }
                    data.variables.append(&mut part.variables);
                    data.non_numeric.append(&mut part.non_numeric);
                }
                Some(Err(cause)) if is_fatal(&cause) => {
                    return Err(cause.locate_in(format!("`{name}`")));
                }
                Some(Err(cause)) => {
                    data.notes.push(format!("`{name}` is skipped: {cause}"));
                    data.non_numeric.push((name.clone(), format!("unreadable data ({cause})")));
                }
                None => {
                    omitted.push(name);
                    let content = format!("{} values, too many to read", count_values(index));
                    data.non_numeric.push((name.clone(), content));
                }
            }
        }
        if !omitted.is_empty() {
            let names = format_names(&omitted);
            data.notes.push(format!("large arrays that were not requested are skipped: {names}"));
        }
        data.loaded_frame = frame_slice.map(|slice| slice.0);
        Ok(data)
    }
}

/// Ignoring a mask of text would fit the samples that it rejects.
fn check_mask_is_numeric(header: &ArrayHeader, part: &Dataset) -> Result<(), FileError> {
    let is_mask = MaskPolarity::from_name(&header.name).is_some();
    match part.non_numeric.first() {
        Some((name, content)) if is_mask && count_elements(&header.shape) > 1 => {
            let feature = format!("the mask `{name}`, which holds {content},");
            Err(FileError::Unsupported { feature, remedy: "save it as 0 and 1, or rename it" })
        }
        _ => Ok(()),
    }
}

impl Dataset {
    /// Cuts the arrays that still have all their frames to one.
    fn keep_frame(&mut self, frame: usize) {
        for variable in self.variables.iter_mut().filter(|it| it.values.shape()[0] > 1) {
            let slice = Slice::from(frame..=frame);
            *variable = variable.map_values(|values| values.slice_axis(Axis(0), slice).to_owned());
        }
    }
}
