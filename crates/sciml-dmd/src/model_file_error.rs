//! The errors of model files, and the format version that they name.

use std::{io, path::PathBuf};

use sciml_base::model_container::ContainerFormat;

pub(crate) const FORMAT: ContainerFormat = ContainerFormat { name: "dynamics model", version: 1 };

/// Why a model file cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ModelFileError {
    /// The file is truncated or malformed, or holds another model.
    #[error("this is not a valid {}: {reason}; check the file, or fit again", FORMAT.name)]
    Damaged {
        /// The defect.
        reason: String,
    },

    /// A later release wrote the file.
    #[error(
        "the {} has format version {found}, but this release reads up to {}; upgrade",
        FORMAT.name,
        FORMAT.version
    )]
    NewerVersion {
        /// The file's version.
        found: u64,
    },

    /// The file cannot be read.
    #[error("cannot read {}: {cause}", path.display())]
    Read {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },

    /// The file cannot be written. An existing file is unchanged.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file.
        path: PathBuf,
        /// The I/O error.
        cause: io::Error,
    },
}

impl ModelFileError {
    /// A [`Damaged`](Self::Damaged) error.
    pub fn from_defect(reason: impl ToString) -> Self {
        Self::Damaged { reason: reason.to_string() }
    }
}
