//! The file that stores a model: safetensors whose metadata names its format and version.

use safetensors::{SafeTensorError, SafeTensors, tensor::TensorView};
use serde_json::{Map, Value};

/// The only metadata key. Several keys would be serialized in random order, and equal models would
/// differ in their bytes.
const METADATA_KEY: &str = "sciml";

/// The name and version of a kind of model file.
#[derive(Clone, Copy, Debug)]
pub struct ContainerFormat {
    /// The value of `format` in the header.
    pub name: &'static str,
    /// The version that is written, and the newest that is read.
    pub version: u64,
}

/// Why a container cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum ContainerError {
    /// The file is truncated, malformed or of another format.
    #[error("{0}")]
    Damaged(String),
    /// A later release wrote the file.
    #[error("its format has version {found}, which is newer than this release reads; upgrade")]
    NewerVersion {
        /// The file's version.
        found: u64,
    },
}

/// Whether `bytes` start as a container does: a 64-bit header length below 2³², then JSON.
pub fn is_container(bytes: &[u8]) -> bool {
    bytes.get(4..9) == Some(b"\0\0\0\0{")
}

impl ContainerFormat {
    /// Serializes `arrays`, with a JSON header of the format, the version and `header_fields`.
    ///
    /// # Errors
    /// If safetensors rejects an array.
    pub fn serialize_container<'a>(
        self,
        header_fields: impl IntoIterator<Item = (&'a str, Value)>,
        arrays: impl IntoIterator<Item = (&'a String, TensorView<'a>)>,
    ) -> Result<Vec<u8>, SafeTensorError> {
        let identity = [("format", self.name.into()), ("version", self.version.into())];
        let fields = identity.into_iter().chain(header_fields);
        let header = Value::Object(Map::from_iter(fields.map(|(key, value)| (key.into(), value))));
        safetensors::serialize(arrays, Some([(METADATA_KEY.into(), header.to_string())].into()))
    }

    /// Parses the header and the arrays.
    ///
    /// # Errors
    /// If `bytes` are damaged, of another format or of a newer version.
    pub fn parse_container(self, bytes: &[u8]) -> Result<(Value, SafeTensors<'_>), ContainerError> {
        use ContainerError::{Damaged, NewerVersion};
        let convert_error =
            |cause| Damaged(format!("it is not a valid safetensors file ({cause})"));
        let (_, layout) = SafeTensors::read_metadata(bytes).map_err(convert_error)?;
        let header = layout.metadata().as_ref().and_then(|metadata| metadata.get(METADATA_KEY));
        let header: Option<Value> = header.and_then(|text| serde_json::from_str(text).ok());
        let header = header.ok_or_else(|| Damaged("it has no description".into()))?;
        if header["format"] != self.name {
            return Err(Damaged(format!("its format is {}", header["format"])));
        }
        match header["version"].as_u64().ok_or_else(|| Damaged("it has no version".into()))? {
            found if found > self.version => Err(NewerVersion { found }),
            _ => Ok((header, SafeTensors::deserialize(bytes).map_err(convert_error)?)),
        }
    }
}
