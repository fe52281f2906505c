//! File extensions.

use std::path::Path;

use crate::FileError;

/// Whether `path` has this extension, in any letter case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// The entry of `formats` for the extension of `path`.
pub(crate) fn find_format_by_extension<T: Copy>(
    path: &Path,
    formats: &[(&[&str], T)],
) -> Result<T, FileError> {
    let found = formats.iter().find(|format| format.0.iter().any(|it| has_extension(path, it)));
    found.map(|&(_, format)| format).ok_or_else(|| {
        let known: Vec<_> =
            formats.iter().flat_map(|format| format.0).map(|it| format!(".{it}")).collect();
        FileError::Extension { known: known.join(", ") }
    })
}
