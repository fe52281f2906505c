//! Protection of input files against being overwritten by outputs.

use std::path::Path;

use crate::{Error, has_extension, list_source_files};

/// Checks that writing `output` replaces none of the files that `input` names, under any path or
/// link.
pub fn check_input_preserved(input: &Path, output: &Path) -> Result<(), Error> {
    let is_same_file = |a: &Path, b: &Path| same_file::is_same_file(a, b).unwrap_or(false);
    // A ParaView series writes its frames into a directory of the same stem.
    let frame_directory = has_extension(output, "pvd").then(|| output.with_extension(""));
    let is_frame_file = |source: &Path| {
        let directories = frame_directory.as_ref().zip(source.canonicalize().ok());
        has_extension(source, "vtu")
            && directories
                .is_some_and(|(frames, own)| is_same_file(frames, &own.with_file_name("")))
    };
    let mut sources = list_source_files(input).into_iter();
    match sources.find(|source| is_same_file(source, output) || is_frame_file(source)) {
        Some(path) => Err(Error::InputOverwritten { path }),
        None => Ok(()),
    }
}
