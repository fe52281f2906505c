//! Output files.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use sciml_report::{Figure, Format, Panel};

use crate::{Error, Result};

/// Checks, before any work, that the outputs can be created and replace no input.
///
/// # Errors
/// If an output cannot be created, is an input under any name, or is both `output` and `plot`.
pub fn check_output_paths(
    inputs: &[&Path],
    output: Option<&Path>,
    plot: Option<&Path>,
) -> Result<()> {
    plot.map(Format::of).transpose()?;
    for path in output.into_iter().chain(plot) {
        sciml_data::check_destination(path)?;
        inputs.iter().try_for_each(|input| sciml_data::check_input_preserved(input, path))?;
    }
    match output.zip(plot) {
        Some((output, plot)) if resolve_links(output) == resolve_links(plot) => {
            Err(Error::DuplicateOutput { path: plot.into() })
        }
        _ => Ok(()),
    }
}

/// The canonical path, whether or not the file exists.
fn resolve_links(path: &Path) -> PathBuf {
    let resolve_parent = || {
        let directory = Path::new(".").join(path.parent()?).canonicalize().ok()?;
        Some(directory.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(resolve_parent).unwrap_or_else(|| path.into())
}

pub(crate) fn write_bytes(path: &Path, bytes: &[u8]) -> Result<()> {
    Ok(sciml_data::write_atomically(path, |file| file.write_all(bytes))?)
}

/// Draws panels side by side, in the format of the path's extension.
pub(crate) fn write_panels<'a>(
    path: &Path,
    panels: impl IntoIterator<Item = Panel<'a>>,
) -> Result<()> {
    write_bytes(path, &Figure::new(panels).render(Format::of(path)?)?)
}
