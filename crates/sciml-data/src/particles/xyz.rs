//! The molecular XYZ format. Each frame is an atom count, a comment line and one line per atom.
//!
//! In extended XYZ the comment declares the columns and the periodic box.

use super::{
    atoms::{AtomLines, ColumnType, ParsedFrame, insert_column, insert_periodic_box, read_frames},
    key_values::{parse_key_values, split_elements},
};
use crate::{Dataset, FileError, scanner::Scanner, token::decode_text};
use ndarray::s;

/// A species and three coordinates.
const PLAIN_COLUMN_COUNT: usize = 4;

/// Whether `text` is molecular XYZ. 3D scanners use the same extension for plain tables, with or
/// without a row count on the first line.
pub(crate) fn is_molecular(text: &[u8]) -> bool {
    let mut text = Scanner::new(text);
    let mut first_line = text.read_nonblank_line();
    let comment = text.read_line();
    let atom_width = text.read_nonblank_line().into_strings().len();
    let is_comment_a_row = comment.clone().into_strings().len() == atom_width
        && comment.clone().read_numbers(atom_width as u64).is_ok();
    let is_extended = find_value(&comment, "properties").is_some();
    first_line.read_count().is_ok()
        && first_line.is_at_end()
        && (is_extended || atom_width >= PLAIN_COLUMN_COUNT && !is_comment_a_row)
}

/// Adjacent columns that form one array.
struct Property {
    name: String,
    width: usize,
    column_type: ColumnType,
}

/// A frame whose atom lines are not yet parsed.
struct RawFrame<'a> {
    comment: Scanner<'a>,
    properties: Vec<Property>,
    atoms: AtomLines<'a>,
}

pub(crate) fn read(text: &[u8]) -> Result<Dataset, FileError> {
    read_frames(text, RawFrame::scan, RawFrame::parse)
}

/// Advances `text` past one frame.
pub(crate) fn skip_frame(text: &mut Scanner) -> Result<(), FileError> {
    RawFrame::scan(text).map(drop)
}

/// The value of `key`, which is in lower case, in a comment.
fn find_value(comment: &Scanner, key: &str) -> Option<String> {
    let text = decode_text(comment.remaining);
    parse_key_values(&text).into_iter().find(|pair| pair.0 == key).map(|pair| pair.1.into())
}

/// The edges of a box, and which of them are periodic.
type Lattice = ([[f64; 3]; 3], [bool; 3]);

fn parse_box(comment: &Scanner) -> Result<Option<Lattice>, FileError> {
    let Some(lattice) = find_value(comment, "lattice") else { return Ok(None) };
    let parse_number = |text| Scanner::new(str::as_bytes(text)).read_number().ok();
    let edges =
        match split_elements(&lattice).map(parse_number).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[x, y, z]) => [[x, 0.0, 0.0], [0.0, y, 0.0], [0.0, 0.0, z]],
            Some(numbers) if numbers.len() == 9 => {
                [0, 1, 2].map(|edge| numbers.as_chunks().0[edge])
            }
            _ => return Err(comment.create_syntax_error("`Lattice=` with nine numbers")),
        };
    let parse_flag = |text: &str| {
        let position = ["f", "false", "0", "t", "true", "1"]
            .iter()
            .position(|it| text.eq_ignore_ascii_case(it));
        position.map(|position| position >= 3)
    };
    let flags = find_value(comment, "pbc").unwrap_or("T".into());
    let is_periodic =
        match split_elements(&flags).map(parse_flag).collect::<Option<Vec<_>>>().as_deref() {
            Some(&[all]) => [all; 3],
            Some(&[x, y]) => [x, y, false],
            Some(&[x, y, z]) => [x, y, z],
            _ => return Err(comment.create_syntax_error("`pbc=` with three of T and F")),
        };
    Ok(Some((edges, is_periodic)))
}

/// The properties that `comment` declares, or else those of plain XYZ with `column_count` columns.
fn parse_properties(comment: &Scanner, column_count: usize) -> Result<Vec<Property>, FileError> {
    let create_property =
        |name: &str, width, column_type| Property { name: name.into(), width, column_type };
    let Some(declaration) = find_value(comment, "properties") else {
        let standard = [
            create_property("species", 1, ColumnType::Label),
            create_property("pos", 3, ColumnType::Number),
        ];
        let extra = (PLAIN_COLUMN_COUNT..column_count)
            .map(|index| create_property(&format!("column{}", index + 1), 1, ColumnType::Number));
        return Ok(standard.into_iter().chain(extra).collect());
    };
    let fields: Vec<&str> = declaration.split(':').collect();
    let parse_triple = |triple: &[&str]| match triple {
        [name, type_code, width] => {
            let width = width.parse::<u8>().ok().filter(|&width| width > 0)?;
            let column_type = match *type_code {
                "S" | "s" => ColumnType::Label,
                "L" | "l" => ColumnType::Logical,
                _ => ColumnType::Number,
            };
            let is_position = ["pos", "positions"].iter().any(|it| name.eq_ignore_ascii_case(it));
            Some(create_property(if is_position { "pos" } else { name }, width.into(), column_type))
        }
        _ => None,
    };
    let properties: Option<Vec<_>> = fields.chunks(3).map(parse_triple).collect();
    properties
        .filter(|properties| {
            properties.iter().any(|p| p.name == "pos" && p.column_type == ColumnType::Number)
        })
        .ok_or_else(|| {
            comment.create_syntax_error("`Properties=` with triples, one of them `pos:R:3`")
        })
}

impl<'a> RawFrame<'a> {
    fn scan(text: &mut Scanner<'a>) -> Result<Self, FileError> {
        let atom_count = text.read_nonblank_line().read_count()?;
        let comment = text.read_line();
        let first_line_width = text.clone().read_nonblank_line().into_strings().len();
        let properties = parse_properties(&comment, first_line_width)?;
        let atoms = AtomLines::scan(text, atom_count, properties.iter().map(|p| p.width).sum())?;
        Ok(Self { comment, properties, atoms })
    }

    fn parse(&self) -> Result<ParsedFrame<'a>, FileError> {
        let types =
            self.properties.iter().flat_map(|it| std::iter::repeat_n(it.column_type, it.width));
        let table = self.atoms.parse(&Vec::from_iter(types))?;
        let (mut data, mut start, mut dimension) = (Dataset::new(), 0, 3);
        for Property { name, width, .. } in &self.properties {
            let values = table.values.slice(s![.., start..start + width]);
            match (name.as_str(), width) {
                _ if table.is_text[start] => {}
                ("pos", _) => {
                    dimension = data.insert("points", values.to_owned()).values.shape()[1]
                }
                (_, 1) => insert_column(&mut data, name, values.column(0).to_owned()),
                _ => drop(data.insert(name, values.to_owned())),
            }
            start += width;
        }
        if let Some((edges, is_periodic)) = parse_box(&self.comment)? {
            insert_periodic_box(&mut data, &edges[..dimension.min(3)], is_periodic);
        }
        if let Some(time) = find_value(&self.comment, "time").and_then(|time| time.parse().ok()) {
            data.set_time(time);
        }
        Ok((data, table.species))
    }
}
