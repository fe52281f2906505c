//! GROMACS coordinates. Each frame is a title, an atom count, fixed-width atom lines and the box.

use ndarray::{Array1, Array2, s};

use super::atoms::{AtomLines, ParsedFrame, insert_column, insert_periodic_box, read_frames};
use crate::{Dataset, FileError, scanner::Scanner};

/// The residue number, residue name, atom name and atom number have five characters each.
const LABEL_WIDTH: usize = 5;
const POSITION_OFFSET: usize = 4 * LABEL_WIDTH;

/// A frame whose atom lines are not yet parsed.
pub(super) struct RawFrame<'a> {
    title: Scanner<'a>,
    atoms: AtomLines<'a>,
    box_line: Scanner<'a>,
}

pub(crate) fn read(text: &[u8]) -> Result<Dataset, FileError> {
    read_frames(text, RawFrame::scan, RawFrame::parse)
}

/// Advances `text` past one frame.
pub(crate) fn skip_frame(text: &mut Scanner) -> Result<(), FileError> {
    RawFrame::scan(text).map(drop)
}

impl<'a> RawFrame<'a> {
    fn scan(text: &mut Scanner<'a>) -> Result<Self, FileError> {
        let title = text.read_line();
        let atom_count = text.read_nonblank_line().read_count()?;
        let atoms = AtomLines::scan(text, atom_count, 3)?;
        Ok(Self { title, atoms, box_line: text.read_nonblank_line() })
    }

    fn parse(&self) -> Result<ParsedFrame<'a>, FileError> {
        // The distance between decimal points gives the width of a number.
        let first_line =
            self.atoms.get_first_line().map_or(&[][..], |line| line.with_indentation().remaining);
        let numbers = first_line.get(POSITION_OFFSET..).unwrap_or_default().trim_ascii_end();
        let points = Vec::from_iter(memchr::memchr_iter(b'.', numbers).take(2));
        let width = if let [first, second] = points[..] { second - first } else { 8 };
        let number_count = if numbers.len() >= 6 * width { 6 } else { 3 };
        let (values, names) = self.atoms.parse_lines(number_count + 1, |line, row, names| {
            let line = line.with_indentation();
            let parse_field = |start: usize, width: usize| {
                let field = line.remaining.get(start..start + width);
                let expected =
                    format!("{number_count} numbers of {width} characters after column 20");
                line.with_remaining(field.ok_or_else(|| line.create_syntax_error(&expected))?)
                    .read_number()
            };
            for (index, value) in row[1..].iter_mut().enumerate() {
                let start = POSITION_OFFSET + index * width;
                let fast = line
                    .remaining
                    .get(start..start + width)
                    .and_then(|it| fast_float2::parse(it.trim_ascii()).ok());
                *value = fast.map_or_else(|| parse_field(start, width), Ok)?;
            }
            row[0] =
                fast_float2::parse(line.remaining[..LABEL_WIDTH].trim_ascii()).unwrap_or(f64::NAN);
            names.push(line.remaining[2 * LABEL_WIDTH..3 * LABEL_WIDTH].trim_ascii());
            Ok(())
        })?;
        let mut data = Dataset::new();
        data.insert("points", values.slice(s![.., 1..4]).to_owned()).unit = Some("nm".into());
        if number_count == 6 {
            let velocities: Array2<f64> = values.slice(s![.., 4..]).to_owned();
            data.insert("velocity", velocities).unit = Some("nm/ps".into());
        }
        insert_column(&mut data, "residue", Array1::from(values.column(0).to_vec()));
        let mut box_line = self.box_line.clone();
        let mut numbers = box_line.read_numbers(3)?;
        numbers.extend(if box_line.is_at_end() {
            vec![0.0; 6]
        } else {
            box_line.read_numbers(6)?
        });
        // The diagonal comes first, then the other entries by rows.
        let edges = [[0, 3, 4], [5, 1, 6], [7, 8, 2]].map(|edge| edge.map(|index| numbers[index]));
        insert_periodic_box(&mut data, &edges, [0, 1, 2].map(|axis| edges[axis][axis] > 0.0));
        let title = self.title.remaining;
        let time = memchr::memmem::rfind(title, b" t=")
            .map(|offset| self.title.with_remaining(&title[offset + 3..]));
        time.and_then(|mut time| time.read_number().ok())
            .into_iter()
            .for_each(|time| data.set_time(time));
        Ok((data, names))
    }
}
