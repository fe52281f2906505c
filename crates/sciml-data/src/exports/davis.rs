//! The text exports of LaVision DaVis, whose first line gives the window size, the grid and units:
//!
//! ```text
//! #DaVis 8.1.6 2D-vector 32 64 64 "position" "mm" "position" "mm" "velocity" "m/s"
//! #DaVis 10.x 2C vector field 4 64 64 "x [mm]";"y [mm]";"Vx [m/s]";"Vy [m/s]"
//! ```

use std::io::Read;

use super::piv::{COLUMN_NAMES, check_row_count, mask_velocities, rename_columns};
use crate::{
    Dataset, FileError, table,
    table::KnownHeader,
    token::{decode_text, take_line},
};

pub(super) struct DavisHeader {
    position: KnownHeader,
    grid_shape: Vec<u64>,
    /// A heading per column, or pairs of a quantity and a unit.
    labels: Vec<String>,
}

pub(super) fn parse_header(prefix: &[u8]) -> Option<DavisHeader> {
    let (mut remaining, mut line_count) = (prefix, 1);
    let line = loop {
        let line = take_line(&mut remaining).filter(|_| line_count < 100)?;
        if line.windows(6).any(|word| word.eq_ignore_ascii_case(b"#DaVis")) {
            break decode_text(line);
        }
        line_count += 1;
    };
    let is_separator = |c: char| c.is_whitespace() || "\",;".contains(c);
    let mut tokens = line.split(is_separator).filter(|token| !token.is_empty());
    tokens.find(|token| token.to_lowercase().ends_with("vector"))?;
    let mut tokens = tokens.skip_while(|token| token.eq_ignore_ascii_case("field")).peekable();
    let sizes = std::iter::from_fn(|| tokens.next_if(|it| it.parse::<u64>().is_ok())?.parse().ok());
    let (grid_shape, mut labels) =
        (sizes.skip(1).collect(), Vec::from_iter(tokens.map(String::from)));
    if let Some(first) = labels.first().filter(|_| line.contains('[')) {
        // A spreadsheet changes the quotes and the separators, but not the brackets.
        let headings = line
            .split_inclusive(']')
            .map(|it| it.trim_matches(is_separator))
            .filter(|it| !it.is_empty());
        let mut headings = Vec::from_iter(headings.map(String::from));
        headings[0] = headings[0]
            .rfind(&format!("{first} ["))
            .map_or(headings[0].clone(), |start| headings[0][start..].into());
        labels = headings;
    }
    let position = KnownHeader {
        byte_count: prefix.len() - remaining.len(),
        line_count,
        ..Default::default()
    };
    Some(DavisHeader { position, grid_shape, labels })
}

impl DavisHeader {
    pub fn read_table(self, source: impl Read + Send) -> Result<Dataset, FileError> {
        let mut data = table::read(source, self.position)?;
        check_row_count(&data, &self.grid_shape)?;
        if self.labels.first().is_some_and(|label| label.ends_with(']')) {
            rename_columns(&mut data, self.labels.iter().map(String::as_str));
        } else if data.is_unnamed {
            let names: &[&str] = match data.variables.len() {
                4 | 5 => &COLUMN_NAMES,
                6 => &["x", "y", "z", "u", "v", "w"],
                _ => return Ok(data),
            };
            rename_columns(&mut data, names.iter().copied());
            let (positions, velocities) =
                data.variables[..names.len()].split_at_mut(names.len() / 2);
            positions.iter_mut().for_each(|position| position.unit = self.labels.get(1).cloned());
            velocities.iter_mut().for_each(|velocity| velocity.unit = self.labels.last().cloned());
        }
        for (axis, name) in [("x", "u"), ("y", "v"), ("z", "w")] {
            let spellings = [format!("V{axis}"), format!("Velocity {name}")];
            for column in data
                .variables
                .iter_mut()
                .filter(|it| it.has_name_in(&[&spellings[0], &spellings[1]]))
            {
                column.aliases.push(std::mem::replace(&mut column.name, name.into()));
            }
        }
        let velocities =
            Vec::from_iter(data.variables.iter().filter(|it| it.has_name_in(&["u", "v", "w"])));
        let row_count = velocities.first().map_or(0, |velocity| velocity.values.len());
        let zero_rows = Vec::from_iter(
            (0..row_count).filter(|&row| velocities.iter().all(|it| it.values[row] == 0.0)),
        );
        if !zero_rows.is_empty() {
            data.notes.push(format!(
                "{} of {row_count} vectors are left out: DaVis writes 0 for a masked vector",
                zero_rows.len()
            ));
        }
        mask_velocities(&mut data, &zero_rows);
        Ok(data)
    }
}
