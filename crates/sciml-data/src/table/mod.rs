//! Delimited text tables.

mod blocks;
mod dates;
mod layout;
mod lines;
mod pipeline;
mod reader;
mod rows;
pub(crate) mod spreadsheet;
mod writer;

pub(crate) use reader::{KnownHeader, note_missing_header, read};
pub(crate) use writer::{TableWriter, get_row_count};
