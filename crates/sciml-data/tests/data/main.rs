//! The crate through its public API, on small files that the tests make.

mod binary;
mod connectivity;
mod conversion;
mod cylinder;
mod diffusion;
mod exports;
mod fields;
mod limits;
mod liquid;
mod meshes;
mod mnist;
mod openfoam;
mod piv;
mod requests;
mod selection;
mod simulator_progress;
mod tables;
mod trajectories;
mod triclinic;
mod writing;

use flate2::{Compression, read::GzEncoder};
use sciml_data::{Dataset, Error};
use std::io::Read;

fn read_bytes(name: &str, bytes: impl AsRef<[u8]>) -> Result<Dataset, Error> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    std::fs::write(&path, bytes).unwrap();
    sciml_data::read(path)
}

fn write_to_bytes(name: &str, data: &Dataset) -> Vec<u8> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    sciml_data::write(&path, data).unwrap();
    std::fs::read(path).unwrap()
}

fn names(list: &str) -> Vec<String> {
    list.split(',').map(String::from).collect()
}

/// The values in row-major order, with `None` for NaN.
fn values(data: &Dataset, name: &str) -> Vec<Option<f64>> {
    data.array(name).unwrap().iter().map(|&value| (!value.is_nan()).then_some(value)).collect()
}

fn numbers(data: &Dataset, name: &str) -> Vec<f64> {
    data.array(name).unwrap().iter().copied().collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut compressed = Vec::new();
    GzEncoder::new(bytes, Compression::fast()).read_to_end(&mut compressed).unwrap();
    compressed
}

fn run_on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[track_caller]
fn assert_error_contains<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "`{words}` is not in: {message}");
}
