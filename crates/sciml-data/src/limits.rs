//! Size limits on input files. `docs/formats.md` lists each limit.

use crate::FileError;

/// The maximum number of values in one file (8 GiB as `f64`), which bounds the expansion of a
/// small compressed file.
pub const MAX_VALUES: u64 = 1 << 30;

/// The maximum compression ratio of the deflate format.
pub(crate) const MAX_DEFLATE_RATIO: u64 = 1032;

/// An upper bound on a count, with a description of the counted items for error messages.
#[derive(Clone, Copy)]
pub(crate) struct Limit {
    pub max: usize,
    description: &'static str,
}

/// Lookup by name is linear, so inserting all arrays takes quadratic time.
pub(crate) const ARRAYS: Limit = Limit { max: 4096, description: "arrays on its points" };

/// Each column has a few hundred bytes of overhead.
pub(crate) const COLUMNS: Limit = Limit { max: 1_000_000, description: "columns" };

/// Each element has a few hundred bytes of overhead.
pub(crate) const XML_ELEMENTS: Limit = Limit { max: 1_000_000, description: "XML elements" };

/// VTK's own files are nested fewer than ten levels deep.
pub(crate) const XML_DEPTH: Limit = Limit { max: 32, description: "levels of XML" };

/// Groups, structs, dictionaries and collections of grids.
pub(crate) const NESTING: Limit = Limit { max: 32, description: "levels of nesting" };

/// Each HDF5 group is compared with its siblings.
pub(crate) const GROUPS: Limit = Limit { max: 10_000, description: "distinct groups" };

/// The files or grids that make one mesh.
pub(crate) const PIECES: Limit = Limit { max: 100_000, description: "pieces" };

/// An array of up to this size may be stored in no bytes, as unwritten chunks are.
const UNRESTRICTED_BYTES: u64 = 1 << 28;

/// Twice the size of the manifest of the largest data set.
pub(crate) const SETTINGS_BYTES: Limit = Limit { max: 64 << 20, description: "bytes of settings" };

impl Limit {
    pub fn check_count(self, count: usize) -> Result<(), FileError> {
        if count > self.max {
            return Err(FileError::Limit { limit: self.max, description: self.description });
        }
        Ok(())
    }
}

/// Checks a byte count from a header against the bytes available.
pub(crate) fn check_size(stated: u64, available: u64) -> Result<(), FileError> {
    if stated > available {
        return Err(FileError::Truncated { stated, found: available, unit: "bytes" });
    }
    Ok(())
}

/// Checks that an array of `stated` bytes is small, or could be compressed into a file of this size.
pub(crate) fn check_expansion(stated: u64, file_size: u64) -> Result<(), FileError> {
    if stated > UNRESTRICTED_BYTES.max(file_size.saturating_mul(MAX_DEFLATE_RATIO)) {
        let feature = format!("an array that states {stated} bytes and is mostly unwritten");
        return Err(FileError::Unsupported {
            feature,
            remedy: "unless the file is damaged, save its written part",
        });
    }
    Ok(())
}

/// The saturating product of the axis lengths.
pub(crate) fn count_elements(shape: &[usize]) -> u64 {
    shape.iter().fold(1, |count: u64, &length| count.saturating_mul(length as u64))
}
