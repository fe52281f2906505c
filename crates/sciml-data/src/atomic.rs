//! Atomic writes, with this crate's errors.

use std::{
    fs::{self, File},
    io::{self, BufWriter},
    path::Path,
};

use sciml_base::atomic_write;

use crate::{Error, FileError};

/// Checks, before a long computation, that a file of any format can be created at `path`.
pub fn check_destination(path: impl AsRef<Path>) -> Result<(), Error> {
    attach_path(path.as_ref(), atomic_write::check_destination(path.as_ref()))
}

/// Creates an output directory and its parents, unless it exists.
pub fn create_directory(path: impl AsRef<Path>) -> Result<(), Error> {
    attach_path(path.as_ref(), fs::create_dir_all(&path))
}

/// Lets `write_contents` fill a temporary file beside `path`, then renames it to `path`.
///
/// After a failure an existing file is unchanged. A new file gets the default permissions, a
/// replaced file keeps its own, and a symbolic link is followed.
pub fn write_atomically(
    path: impl AsRef<Path>,
    write_contents: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> Result<(), Error> {
    attach_path(path.as_ref(), atomic_write::write_atomically(path.as_ref(), write_contents))
}

fn attach_path(path: &Path, result: io::Result<()>) -> Result<(), Error> {
    result.map_err(|cause| Error::Write { path: path.into(), cause: FileError::Io(cause) })
}
