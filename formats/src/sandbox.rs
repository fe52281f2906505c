//! A copy of all samples, in which one at a time is replaced by the fuzzer's bytes.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Deserializer, Value};
use tempfile::TempDir;

/// The files in one of this package's directories, by name.
pub fn list_samples(directory: &str) -> Result<BTreeMap<String, PathBuf>> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory).read_dir()?;
    let named_paths = entries.map(|entry| {
        entry.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path()))
    });
    let mut files = named_paths.collect::<Result<BTreeMap<_, _>, _>>()?;
    files.remove("answers.json");
    Ok(files)
}

/// The formats that name other files.
const INDEX_EXTENSIONS: [&str; 5] = [".pvd", ".pvtu", ".vtm", ".xdmf", ".xmf"];

/// All samples in one directory, since some refer to others.
pub struct Sandbox {
    directory: TempDir,
    originals: BTreeMap<String, PathBuf>,
}

impl Sandbox {
    /// Copies them to a temporary directory.
    pub fn new() -> Result<Self> {
        let (directory, mut originals) = (tempfile::tempdir()?, list_samples("foreign")?);
        originals.append(&mut list_samples("stored/v1")?);
        for (name, original) in &originals {
            fs::copy(original, directory.path().join(name))?;
        }
        Ok(Self { directory, originals })
    }

    /// Opens these bytes in place of the sample `name`.
    pub fn open_as_sample(&self, name: &str, bytes: &[u8]) -> Result<Vec<f64>> {
        let original = self.originals.get(name).context("no sample has this name")?;
        let path = self.directory.path().join(name);
        fs::write(&path, bytes)?;
        let result = crate::open::open_sample(&path);
        fs::copy(original, path)?;
        result
    }

    /// Opens an input of the fuzzer: a line with the name of a sample, and the bytes for it.
    pub fn open_fuzz_input(&self, input: &[u8]) -> Result<Vec<f64>> {
        let end = input
            .iter()
            .position(|&byte| byte == b'\n')
            .context("the input has no line with a sample name")?;
        let (name, mut bytes) = (str::from_utf8(&input[..end])?, input[end + 1..].to_vec());
        ensure!(
            !INDEX_EXTENSIONS.iter().any(|it| name.ends_with(it)) || has_only_local_paths(&bytes),
            "the file could name a file outside the sandbox"
        );
        if name.ends_with(".safetensors") {
            fix_header_length(&mut bytes);
        }
        self.open_as_sample(name, &bytes)
    }
}

/// Whether the only slashes in the XML are those of its tags, and those that follow a name.
fn has_only_local_paths(xml: &[u8]) -> bool {
    let is_path = |window: &[u8]| {
        let is_relative = window[0].is_ascii_alphanumeric() || b"<:(]/".contains(&window[0]);
        window[1] == b'/' && !is_relative && window[2] != b'>'
    };
    !xml.windows(3).any(is_path) && !xml.contains(&b'\\') && !xml.contains(&b'&')
}

/// Sets the stated length of a safetensors header, which nearly every mutation would invalidate.
fn fix_header_length(file: &mut [u8]) -> Option<()> {
    let (length, rest) = file.split_first_chunk_mut()?;
    let mut values = Deserializer::from_slice(rest).into_iter::<Value>();
    values.next()?.ok()?;
    let end = values.byte_offset();
    let padding = rest[end..].iter().take_while(|&&byte| byte == b' ').count();
    *length = ((end + padding) as u64).to_le_bytes();
    Some(())
}
