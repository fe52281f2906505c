//! The per-atom lines, species and periodic box of a frame in a LAMMPS dump or an XYZ file.

use super::stack::stack_file_frames;
use crate::{Dataset, FileError, NumberKind, limits, scanner::Scanner, token::Token};
use ndarray::{Array1, Array2};
use rayon::prelude::*;

/// The number of lines that one task parses.
const CHUNK_LINES: usize = 1 << 12;

/// The unparsed atom lines of one frame. Locating them first lets frames be parsed in parallel.
pub(super) struct AtomLines<'a> {
    /// A scanner at the start of each chunk.
    chunks: Vec<Scanner<'a>>,
    atom_count: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ColumnType {
    Number,
    /// Text, unless its first entry is a number.
    Label,
    /// `T` and `F`.
    Logical,
}

/// The parsed atom lines of one frame.
pub(super) struct AtomTable<'a> {
    /// `[N, columns]`, with NaN in text columns.
    pub values: Array2<f64>,
    /// The first text column, which names the species.
    pub species: Vec<&'a [u8]>,
    pub is_text: Vec<bool>,
}

impl<'a> AtomLines<'a> {
    /// Advances `text` past `atom_count` lines, which must be long enough for `column_count`.
    pub fn scan(
        text: &mut Scanner<'a>,
        atom_count: usize,
        column_count: usize,
    ) -> Result<Self, FileError> {
        limits::ARRAYS.check_count(column_count)?;
        let (start, mut chunks) = (text.clone(), Vec::new());
        for index in 0..atom_count {
            if index % CHUNK_LINES == 0 {
                chunks.push(text.clone());
            }
            if text.read_nonblank_line().remaining.is_empty() {
                let (stated, found) = (atom_count as u64, index as u64);
                return Err(FileError::Truncated { stated, found, unit: "atoms" });
            }
        }
        let token_count = (atom_count as u64).saturating_mul(column_count as u64);
        start.take_until(text).check_token_count(token_count)?;
        Ok(Self { chunks, atom_count })
    }

    pub fn get_first_line(&self) -> Option<Scanner<'a>> {
        self.chunks.first().map(|text| text.clone().read_nonblank_line())
    }

    /// Calls `parse_line` in parallel with each line, its row of `column_count` values, and the labels
    /// so far.
    pub fn parse_lines(
        &self,
        column_count: usize,
        parse_line: impl Fn(&mut Scanner<'a>, &mut [f64], &mut Vec<&'a [u8]>) -> Result<(), FileError>
        + Sync,
    ) -> Result<(Array2<f64>, Vec<&'a [u8]>), FileError> {
        let mut values = vec![f64::NAN; self.atom_count * column_count];
        let parse_chunk = |(text, values): (&Scanner<'a>, &mut [f64])| {
            let (mut text, mut labels) = (text.clone(), Vec::new());
            for row in values.chunks_mut(column_count) {
                parse_line(&mut text.read_nonblank_line(), row, &mut labels)?;
            }
            Ok(labels)
        };
        let chunks =
            self.chunks.par_iter().zip(values.par_chunks_mut(CHUNK_LINES * column_count.max(1)));
        let labels: Vec<_> = chunks.map(parse_chunk).collect();
        let labels = labels.into_iter().collect::<Result<Vec<_>, FileError>>()?.concat();
        let values = Array2::from_shape_vec((self.atom_count, column_count), values);
        Ok((values.expect("the length matches the shape"), labels))
    }

    /// Parses lines of blank-separated columns of these types.
    pub fn parse(&self, types: &[ColumnType]) -> Result<AtomTable<'a>, FileError> {
        let mut first_line = self.get_first_line();
        let mut is_next_text = || {
            first_line.as_mut().is_some_and(|line| Token::parse(line.read_token()) == Token::Text)
        };
        let is_text =
            Vec::from_iter(types.iter().map(|&it| is_next_text() && it == ColumnType::Label));
        let species_column = is_text.iter().position(|&is_text| is_text);
        let (values, species) = self.parse_lines(types.len(), |line, row, species| {
            for (column, value) in row.iter_mut().enumerate() {
                match is_text[column] {
                    false if types[column] != ColumnType::Logical => *value = line.read_number()?,
                    false if line.accept_keyword("T") => *value = 1.0,
                    false => {
                        *value = if line.accept_keyword("F") { 0.0 } else { line.read_number()? }
                    }
                    true if line.is_at_end() => return Err(line.create_syntax_error("a label")),
                    true => species
                        .extend(Some(line.read_token()).filter(|_| Some(column) == species_column)),
                }
            }
            match line.is_at_end() {
                true => Ok(()),
                false => Err(line
                    .create_syntax_error(&format!("the end of a line of {} columns", row.len()))),
            }
        })?;
        Ok(AtomTable { values, species, is_text })
    }
}

/// Adds a column, whose kind is integer if all its values are.
pub(super) fn insert_column(data: &mut Dataset, name: &str, values: Array1<f64>) {
    let column = data.insert(name, values);
    if column.has_integer_values() {
        column.kind = NumberKind::Integer;
    }
}

/// The arrays of one frame, and the species label of each atom.
pub(super) type ParsedFrame<'a> = (Dataset, Vec<&'a [u8]>);

/// Locates all frames with `scan`, then parses them in parallel.
pub(super) fn read_frames<'a, F: Sync>(
    text: &'a [u8],
    scan: impl Fn(&mut Scanner<'a>) -> Result<F, FileError>,
    parse: impl Fn(&F) -> Result<ParsedFrame<'a>, FileError> + Sync + Send,
) -> Result<Dataset, FileError> {
    let (mut text, mut raw_frames) = (Scanner::new(text), Vec::new());
    while !text.is_at_end() {
        raw_frames.push(scan(&mut text)?);
    }
    let frames: Vec<_> = raw_frames.par_iter().map(parse).collect();
    stack_file_frames(encode_species(frames.into_iter().collect::<Result<_, _>>()?))
}

/// Adds the array `species`: the index of each atom's label among the sorted labels of all frames.
fn encode_species(frames: Vec<ParsedFrame>) -> Vec<Dataset> {
    let mut names = std::collections::BTreeSet::<&[u8]>::new();
    names.extend(frames.iter().flat_map(|(_, labels)| labels));
    let names: Vec<&[u8]> = names.into_iter().collect();
    let strings: Vec<_> = names.iter().map(|name| String::from_utf8_lossy(name)).collect();
    let note =
        format!("`species` is a zero-based index into {}", crate::error::format_names(&strings));
    let encode_frame = |(mut data, labels): (Dataset, Vec<&[u8]>)| {
        if !labels.is_empty() {
            let find_index = |label| names.partition_point(|name| name < label) as f64;
            insert_column(&mut data, "species", labels.iter().map(find_index).collect());
            data.notes.push(note.clone());
        }
        data
    };
    frames.into_iter().map(encode_frame).collect()
}

/// Records a box with these edge vectors, unless no edge is periodic. A rectangular box gives
/// `periods` `[d]`, and a triclinic box gives `cell_vectors` `[d, d]` with one edge per row. The
/// period or row of a non-periodic edge is zero.
pub(super) fn insert_periodic_box(data: &mut Dataset, edges: &[[f64; 3]], is_periodic: [bool; 3]) {
    let dimension = edges.len();
    if !is_periodic[..dimension].contains(&true) {
        return;
    }
    let cell_vectors = Array2::from_shape_fn((dimension, dimension), |(edge, axis)| {
        if is_periodic[edge] { edges[edge][axis] } else { 0.0 }
    });
    let is_tilted =
        |edge: usize| (0..dimension).any(|axis| axis != edge && edges[edge][axis] != 0.0);
    if (0..dimension).any(is_tilted) {
        data.insert("cell_vectors", cell_vectors);
    } else {
        data.insert("periods", cell_vectors.diag().to_owned());
    }
}
