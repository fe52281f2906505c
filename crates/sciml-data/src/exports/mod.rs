//! Text tables as particular programs export them.

mod comsol;
mod davis;
mod piv;
mod pivlab;
mod tecplot;
mod tecplot_header;

use std::io::Read;

use crate::{Dataset, FileError, scanner, table, table::KnownHeader};

/// The size of the text by which the exporting program is recognised.
const PREFIX_BYTES: u64 = 1 << 16;

/// Reads a table, with the names, units and masks of the program that wrote it.
pub(crate) fn read_table(source: impl Read + Send) -> Result<Dataset, FileError> {
    let (mut source, mut prefix) = (scanner::create_utf8_reader(source), Vec::new());
    source.by_ref().take(PREFIX_BYTES).read_to_end(&mut prefix)?;
    let source = prefix.chain(source);
    let data = if let Some(start) = tecplot_header::find_start(&prefix) {
        tecplot::read(&scanner::read_all(source, 0)?, start)?
    } else if tecplot_header::has_unnamed_zone(&prefix) {
        let feature = "a Tecplot zone of blocks or elements without names".into();
        return Err(FileError::Unsupported { feature, remedy: "add a line VARIABLES = x, y, …" });
    } else if comsol::is_export(&prefix) {
        comsol::read(&scanner::read_all(source, 0)?)?
    } else if let Some(header) = davis::parse_header(&prefix) {
        header.read_table(source)?
    } else if let Some(header) = pivlab::parse_header(&prefix) {
        pivlab::read(source, header)?
    } else {
        return table::read(source, KnownHeader::default()).map(interpret_columns);
    };
    Ok(table::note_missing_header(piv::mask_rejected_vectors(data)))
}

/// Applies the names and masks that the columns of a plain table imply.
pub(crate) fn interpret_columns(data: Dataset) -> Dataset {
    table::note_missing_header(piv::mask_rejected_vectors(piv::name_openpiv_columns(data)))
}
