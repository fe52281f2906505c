//! TOML and JSON settings files, whose `version` is checked before the other keys are parsed.

use crate::{Error, FileError, limits, scanner::read_all, write_atomically};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::{
    fmt::Display,
    fs::File,
    io::{Read, Write},
    path::Path,
};

#[derive(Deserialize)]
struct Versioned {
    #[serde(default)]
    version: u32,
}

/// Reads a TOML settings file. Fails if its `version` exceeds `max_version`.
pub fn read_toml<T: DeserializeOwned>(path: &Path, max_version: u32) -> Result<T, Error> {
    read_settings(path, max_version, |text| toml::from_str(text), |text| toml::from_str(text))
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path, max_version: u32) -> Result<T, Error> {
    read_settings(
        path,
        max_version,
        |text| serde_json::from_str(text),
        |text| serde_json::from_str(text),
    )
}

pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    write_atomically(path, |output| {
        serde_json::to_writer_pretty(&mut *output, value)?;
        output.write_all(b"\n")
    })
}

fn read_settings<T, E: Display>(
    path: &Path,
    max_version: u32,
    parse_version: impl Fn(&str) -> Result<Versioned, E>,
    parse_settings: impl Fn(&str) -> Result<T, E>,
) -> Result<T, Error> {
    let parse_file = || {
        let bytes = read_all(File::open(path)?.take(limits::SETTINGS_BYTES.max as u64 + 1), 0)?;
        limits::SETTINGS_BYTES.check_count(bytes.len())?;
        let text = String::from_utf8_lossy(&bytes);
        match parse_version(&text) {
            Ok(Versioned { version }) if version > max_version => {
                Err(FileError::Version { found: version, known: max_version })
            }
            _ => parse_settings(&text).map_err(|error| FileError::Settings(error.to_string())),
        }
    };
    parse_file().map_err(|cause| Error::Read { path: path.into(), cause })
}
