//! File access for models, with the path in each error.

use std::{io::Write, path::Path};

use sciml_base::atomic_write::write_atomically;
use sciml_train::{Error, Result};

pub(crate) fn read_file(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::from_io("read", path, cause))
}

pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    write_atomically(path, |file| file.write_all(bytes))
        .map_err(|cause| Error::from_io("write", path, cause))
}
