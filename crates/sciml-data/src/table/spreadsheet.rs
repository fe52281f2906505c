//! A sheet of an Excel workbook as tab-separated text, so that the rules of tables apply to it.

use std::{fs::File, io::BufReader, path::Path};

use calamine::{DataRef, Reader, SheetVisible, Xlsx, XlsxError};

use crate::{FileError, MAX_VALUES, error::format_names};

/// The cells of a sheet that are not empty.
#[derive(Default)]
struct Sheet {
    /// The row, the column and the end in `text` of each cell.
    cells: Vec<(u32, u32, usize)>,
    text: String,
    number_count: usize,
}

fn convert_error(error: XlsxError) -> FileError {
    FileError::Damaged(error.to_string())
}

/// The sheet `name`, or else the only visible one with a table of numbers. Lines are rows.
pub(crate) fn read_sheet(path: &Path, name: Option<&str>) -> Result<Vec<u8>, FileError> {
    let mut workbook = Xlsx::new(BufReader::new(File::open(path)?)).map_err(convert_error)?;
    let is_selected = |sheet: &&calamine::Sheet| match name {
        Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
        None => {
            sheet.visible == SheetVisible::Visible && sheet.typ == calamine::SheetType::WorkSheet
        }
    };
    let names = Vec::from_iter(
        workbook.sheets_metadata().iter().filter(is_selected).map(|it| it.name.clone()),
    );
    if let (Some(name), []) = (name, &names[..]) {
        let names = format_names(&workbook.sheet_names());
        return Err(FileError::Series(format!("it has no sheet `{name}`; it has {names}")));
    }
    let mut sheets = Vec::new();
    for name in names {
        let sheet = read_cells(&mut workbook, &name)
            .map_err(|cause| cause.locate_in(format!("the sheet `{name}`")))?;
        sheets.extend((sheet.number_count > 1).then_some((name, sheet)));
    }
    if sheets.len() > 1 {
        let names = format_names(&Vec::from_iter(sheets.iter().map(|it| &it.0)));
        return Err(FileError::Series(format!(
            "the sheets {names} all hold numbers; select one as FILE#SHEET"
        )));
    }
    sheets.pop().ok_or(FileError::Empty)?.1.into_text()
}

fn read_cells(workbook: &mut Xlsx<BufReader<File>>, name: &str) -> Result<Sheet, FileError> {
    let mut reader = workbook.worksheet_cells_reader(name).map_err(convert_error)?;
    let (mut sheet, mut buffer) = (Sheet::default(), zmij::Buffer::new());
    let quote =
        |text: &str| format!("\"{}\"", text.replace(char::is_control, " ").replace('"', "\"\""));
    while let Some(cell) = reader.next_cell().map_err(convert_error)? {
        let start = sheet.text.len();
        match cell.get_value() {
            DataRef::Empty => continue,
            DataRef::Float(value) => sheet.text += buffer.format(*value),
            DataRef::Int(value) => sheet.text += &value.to_string(),
            DataRef::Bool(value) => sheet.text += &value.to_string(),
            DataRef::Error(_) => sheet.text += "NaN",
            DataRef::SharedString(text) => sheet.text += &quote(text),
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                sheet.text += &quote(text)
            }
            DataRef::DateTime(time) if time.is_duration() => {
                sheet.text += buffer.format(86_400.0 * time.as_f64())
            }
            DataRef::DateTime(time) => {
                let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
                let date = if time.as_f64() < 1.0 {
                    String::new()
                } else {
                    format!("{year:04}-{month:02}-{day:02}T")
                };
                sheet.text += &format!("{date}{hour:02}:{minute:02}:{second:02}.{millisecond:03}");
            }
        }
        let is_number =
            fast_float2::parse_partial::<f64, _>(sheet.text[start..].trim_start_matches('"'))
                .is_ok();
        sheet.number_count += usize::from(is_number);
        sheet.cells.push((cell.get_position().0, cell.get_position().1, sheet.text.len()));
        if sheet.text.len() as u64 > MAX_VALUES {
            return Err(FileError::TooLarge { values: sheet.cells.len() as u64 });
        }
    }
    Ok(sheet)
}

impl Sheet {
    /// Empty columns are left out.
    fn into_text(self) -> Result<Vec<u8>, FileError> {
        /// The size of a sheet in Excel.
        const MAX_ROWS: u32 = 1 << 20;
        let is_ordered = self.cells.is_sorted_by(|a, b| (a.0, a.1) < (b.0, b.1));
        if !is_ordered || self.cells.iter().any(|cell| cell.0 >= MAX_ROWS) {
            return Err(FileError::Damaged("its cells are out of order or out of range".into()));
        }
        let columns = Vec::from_iter(std::collections::BTreeSet::from_iter(
            self.cells.iter().map(|cell| cell.1),
        ));
        let rows = || self.cells.chunk_by(|a, b| a.0 == b.0);
        let values = rows().count() as u64 * columns.len() as u64;
        if values > MAX_VALUES {
            return Err(FileError::TooLarge { values });
        }
        let (mut text, mut start, mut line_count) = (Vec::new(), 0, 0);
        for row in rows() {
            text.resize(text.len() + (row[0].0 - line_count) as usize, b'\n');
            let mut cells = row.iter().peekable();
            for &column in &columns {
                if let Some(&(_, _, end)) = cells.next_if(|cell| cell.1 == column) {
                    text.extend(&self.text.as_bytes()[std::mem::replace(&mut start, end)..end]);
                }
                text.push(b'\t');
            }
            text.pop();
            line_count = row[0].0;
        }
        Ok(text)
    }
}
