//! The records of finished jobs, each stored under a hash of all its inputs.

use std::{
    fs::File,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use anyhow::Context;
use dd_baselines::Motion;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The version of the records. It is part of every key, so a record of another is never read.
const VERSION: u32 = 1;

pub struct JobStore {
    directory: PathBuf,
}

#[derive(Deserialize)]
struct JobRecord<T> {
    result: T,
}

/// The hash of a job's inputs, and the inputs, which its record repeats for inspection.
pub struct JobKey {
    hash: String,
    inputs: Value,
}

/// The first 128 bits in hexadecimal: short file names, with a negligible risk of collision.
fn format_digest(hasher: Sha256) -> String {
    hasher.finalize()[..16].iter().map(|byte| format!("{byte:02x}")).collect()
}

pub fn compute_motion_digest(motion: &Motion) -> String {
    let positions = motion.get_unwrapped_positions();
    let header =
        format!("{:?}", (positions.shape(), motion.boundaries(), motion.get_driven_flags()));
    let values = positions.as_standard_layout();
    let bytes: &[u8] = bytemuck::cast_slice(values.as_slice().unwrap_or_default());
    format_digest(Sha256::new_with_prefix(header).chain_update(bytes))
}

pub fn compute_file_digest(path: &Path) -> anyhow::Result<String> {
    let hash_file = || -> std::io::Result<_> {
        let (mut file, mut hasher) = (BufReader::new(File::open(path)?), Sha256::new());
        while let bytes @ [_, ..] = file.fill_buf()? {
            hasher.update(bytes);
            let length = bytes.len();
            file.consume(length);
        }
        Ok(format_digest(hasher))
    };
    hash_file().with_context(|| format!("cannot read {path:?}"))
}

impl JobKey {
    pub fn from_inputs(inputs: Value) -> Self {
        let text = format!("{VERSION} {} {inputs}", env!("CARGO_PKG_VERSION"));
        Self { hash: format_digest(Sha256::new_with_prefix(text)), inputs }
    }
}

impl JobStore {
    pub fn open(directory: PathBuf) -> Result<Self, sciml_data::Error> {
        sciml_data::create_directory(&directory)?;
        Ok(Self { directory })
    }

    /// The path of one of the job's files. Write it before the record, which marks the job finished.
    pub fn get_file_path(&self, key: &JobKey, extension: &str) -> PathBuf {
        self.directory.join(&key.hash).with_extension(extension)
    }

    /// The job's result. A corrupt record counts as missing, so the job runs again.
    pub fn read_record<T: DeserializeOwned>(&self, key: &JobKey) -> Option<T> {
        let bytes = std::fs::read(self.get_file_path(key, "json")).ok()?;
        serde_json::from_slice(&bytes).ok().map(|JobRecord { result }| result)
    }

    pub fn write_record(
        &self,
        key: &JobKey,
        result: &impl Serialize,
    ) -> Result<(), sciml_data::Error> {
        let record = json!({ "version": VERSION, "inputs": key.inputs, "result": result });
        sciml_data::write_atomically(self.get_file_path(key, "json"), |file| {
            write!(file, "{record}")
        })
    }
}
