//! Downloads the files that are missing from a directory.

use super::{
    digits::{FILE_NAMES, Mnist, find_file},
    idx::read_decompressed,
};
use crate::{Error, create_directory, write_atomically};
use md5::{Digest, Md5};
use std::{io::Write, path::Path, sync::Arc, time::Duration};
use ureq::{Agent, tls::TlsConfig};

const MIRRORS: [&str; 2] = [
    "https://ossci-datasets.s3.amazonaws.com/mnist",
    "https://storage.googleapis.com/cvdf-datasets/mnist",
];

const CHECKSUMS: [&str; 4] = [
    "6bbc9ace898e44ae57da46a324031adb",
    "a25bea736e30d166cdddb491f175f624",
    "2646ac647ad5339dbf082846283269ea",
    "27ae3e4e09519cfbb04c329615203637",
];

/// The largest file unpacks to 47 MB.
const MAX_BYTES: u64 = 1 << 28;

/// The time limits for connecting to a mirror, and for one file.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
const TRANSFER_TIMEOUT: Duration = Duration::from_secs(600);

/// The download locations and checksums. The default is MNIST's usual mirrors.
#[derive(Clone, Debug)]
pub struct Source {
    /// URLs of directories with the gzipped files, tried in order.
    pub mirrors: Vec<String>,
    /// The MD5 of the unpacked training images and labels, and test images and labels.
    pub checksums: [String; 4],
}

impl Default for Source {
    fn default() -> Self {
        Self { mirrors: MIRRORS.map(String::from).into(), checksums: CHECKSUMS.map(String::from) }
    }
}

impl Mnist {
    /// As [`read`](Self::read), after downloading the files that are missing from `directory`.
    pub fn fetch(directory: impl AsRef<Path>) -> Result<Self, Error> {
        Source::default().fetch_dataset(directory)
    }
}

impl Source {
    /// Downloads the files that are missing from `directory`, and reads all four. A file is kept
    /// only if its checksum matches.
    pub fn fetch_dataset(&self, directory: impl AsRef<Path>) -> Result<Mnist, Error> {
        let directory = directory.as_ref();
        create_directory(directory)?;
        for (name, checksum) in FILE_NAMES.into_iter().zip(&self.checksums) {
            if find_file(directory, name).is_some() {
                continue;
            }
            let (file, mut attempts) = (format!("{name}.gz"), Vec::new());
            let bytes = self.mirrors.iter().find_map(|mirror| {
                let url = format!("{}/{file}", mirror.trim_end_matches('/'));
                download_file(&url, checksum)
                    .map_err(|cause| attempts.push(format!("{url}: {cause}")))
                    .ok()
            });
            let bytes =
                bytes.ok_or(Error::Download { file, directory: directory.into(), attempts })?;
            write_atomically(directory.join(name), |writer| writer.write_all(&bytes))?;
        }
        Mnist::read(directory)
    }
}

fn download_file(url: &str, checksum: &str) -> Result<Vec<u8>, Box<dyn std::error::Error>> {
    #[allow(deprecated, reason = "ring lacks post-quantum secrecy, which public files do not need")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let agent: Agent = Agent::config_builder()
        .tls_config(TlsConfig::builder().unversioned_rustls_crypto_provider(provider).build())
        .timeout_connect(Some(CONNECT_TIMEOUT))
        .timeout_global(Some(TRANSFER_TIMEOUT))
        .build()
        .into();
    let bytes = read_decompressed(agent.get(url).call()?.into_body().into_reader(), MAX_BYTES)?;
    let found: String = Md5::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    if !found.eq_ignore_ascii_case(checksum) {
        return Err(format!("its MD5 is {found}, not {checksum}").into());
    }
    Ok(bytes)
}
