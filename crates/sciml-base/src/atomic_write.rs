//! Atomic file replacement: a file appears complete or not at all.

use std::{
    fs::{self, File},
    io::{self, BufWriter},
    path::{Path, PathBuf},
};

use tempfile::NamedTempFile;

/// Large enough that system calls are negligible beside the copying.
const BUFFER_BYTES: usize = 1 << 20;

/// Checks, before a long computation, that a file can be created at `path`.
///
/// # Errors
/// If `path` is a directory or device, or its directory is missing or not writable.
pub fn check_destination(path: &Path) -> io::Result<()> {
    create_temporary_file(path).map(drop)
}

/// Lets `write_contents` fill a temporary file beside `path`, then renames it to `path`.
///
/// A new file gets the default permissions, a replaced file keeps its own, and a symbolic link is
/// followed.
///
/// # Errors
/// As [`check_destination`], and if writing fails. An existing file is then unchanged.
pub fn write_atomically(
    path: &Path,
    write_contents: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<()> {
    let (temporary_file, destination) = create_temporary_file(path)?;
    let mut writer = BufWriter::with_capacity(BUFFER_BYTES, temporary_file.as_file());
    write_contents(&mut writer)?;
    let file = writer.into_inner().map_err(io::IntoInnerError::into_error)?;
    if let Ok(existing) = fs::metadata(&destination) {
        file.set_permissions(existing.permissions())?;
        // A crash after the rename must not replace the existing file with an incomplete one.
        file.sync_data()?;
    }
    temporary_file.persist(destination)?;
    Ok(())
}

/// Returns an empty temporary file and the path that it will replace.
fn create_temporary_file(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let destination = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    if destination.exists() && !destination.is_file() {
        return Err(io::Error::other("it is a directory or a device; name a file"));
    }
    let parent = destination.parent().filter(|parent| !parent.as_os_str().is_empty());
    let directory = parent.unwrap_or(Path::new("."));
    if !directory.is_dir() {
        let message = format!("the directory {} does not exist; create it", directory.display());
        return Err(io::Error::new(io::ErrorKind::NotFound, message));
    }
    // `File::create_new` gives the default permissions; those of `tempfile` are owner-only.
    let file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    Ok((file, destination))
}
