//! Rows of text and numbers, for a page or a spreadsheet.

use std::fmt;

/// The significant digits that a page shows.
const SIGNIFICANT_DIGITS: usize = 4;

/// One entry of a [`Table`].
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    /// Shown as it is.
    Text(String),
    /// Text that a page shows in bold.
    Strong(String),
    /// At full precision in CSV; otherwise rounded to four significant digits, or to a format's
    /// precision.
    Number(f64),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        Self::Number(number)
    }
}

impl fmt::Display for Cell {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Text(ref text) | Self::Strong(ref text) => formatter.write_str(text),
            Self::Number(number) => {
                let digits = formatter.precision().unwrap_or(SIGNIFICANT_DIGITS).max(1);
                let rounded = sciml_base::round_to_significant_digits(number, digits);
                match rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
                    true => write!(formatter, "{rounded}"),
                    false => write!(formatter, "{rounded:e}"),
                }
            }
        }
    }
}

/// Headings, and rows of as many cells.
#[derive(Clone, Debug)]
pub struct Table {
    pub(crate) headings: Vec<String>,
    pub(crate) rows: Vec<Vec<Cell>>,
}

impl Table {
    /// A table without rows.
    pub fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Self {
        Self { headings: headings.into_iter().map(String::from).collect(), rows: Vec::new() }
    }

    /// Adds a row, truncated or padded to the number of headings.
    pub fn add_row(&mut self, row: impl IntoIterator<Item = Cell>) {
        let padded = row.into_iter().chain(std::iter::repeat("".into()));
        self.rows.push(padded.take(self.headings.len()).collect());
    }

    /// The table as CSV. Text that a spreadsheet would run as a formula gets a `'` in front.
    pub fn to_csv(&self) -> Vec<u8> {
        let format_cell = |cell: &Cell| match cell {
            Cell::Text(text) | Cell::Strong(text)
                if text.trim_start().starts_with(['=', '+', '-', '@']) =>
            {
                format!("'{text}")
            }
            Cell::Text(text) | Cell::Strong(text) => text.clone(),
            Cell::Number(number) => format!("{number:?}"),
        };
        let headings: Vec<Cell> =
            self.headings.iter().map(|heading| heading.as_str().into()).collect();
        let mut writer = csv::Writer::from_writer(Vec::new());
        for row in [&headings].into_iter().chain(&self.rows) {
            writer
                .write_record(row.iter().map(format_cell))
                .expect("all rows have the same length");
        }
        writer.into_inner().expect("writing to memory cannot fail")
    }
}
