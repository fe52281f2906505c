//! A temporary directory in which to run the command.

use std::{
    collections::BTreeMap,
    process::{Command, Output},
};

use ndarray::ArrayD;
use sciml_data::Dataset;
use serde_json::Value;

pub struct Shell(pub tempfile::TempDir);

impl Shell {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path().join(name)
    }

    pub fn save<const N: usize>(&self, name: &str, arrays: [(&str, ArrayD<f64>); N]) {
        let mut data = Dataset::new();
        for (name, array) in arrays {
            data.insert(name, array);
        }
        sciml_data::write(self.path(name), &data).unwrap();
    }

    pub fn load(&self, name: &str) -> Dataset {
        sciml_data::read(self.path(name)).unwrap()
    }

    pub fn run_command(&self, line: &str) -> Output {
        Command::new(env!("CARGO_BIN_EXE_sciml"))
            .current_dir(&self.0)
            .args(line.split_whitespace())
            .output()
            .unwrap()
    }

    /// Runs lines of `sh`, in which `sciml` is the command, up to the first that fails.
    #[cfg(unix)]
    pub fn run_script(&self, lines: &str) -> Output {
        Command::new("sh")
            .current_dir(&self.0)
            .env("SCIML", env!("CARGO_BIN_EXE_sciml"))
            .args(["-ec", &format!("sciml() {{ \"$SCIML\" \"$@\"; }}\n{lines}")])
            .output()
            .unwrap()
    }

    /// The bytes of all files at the top of a directory, except the temporary files of a killed run.
    pub fn read_files(&self, directory: &str) -> BTreeMap<String, Vec<u8>> {
        let files = self.path(directory).read_dir().unwrap().filter_map(|entry| {
            let entry = entry.unwrap();
            Some((entry.file_name().into_string().unwrap(), std::fs::read(entry.path()).ok()?))
        });
        files.filter(|(name, _)| !name.starts_with(".tmp")).collect()
    }

    /// The JSON of a run that must succeed.
    pub fn run_json(&self, line: &str) -> Value {
        let output = self.run_command(&format!("{line} --json"));
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        serde_json::from_slice(&output.stdout).unwrap()
    }

    pub fn assert_refuses(&self, line: &str, words: &str) {
        let output = self.run_command(line);
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(),
            "{line}: {message}"
        );
        assert!(message.contains(words), "{line}: {message}");
    }
}

pub fn assert_near(found: &Value, exact: f64, relative_tolerance: f64) {
    assert!(
        found.as_f64().is_some_and(|found| (found / exact - 1.0).abs() < relative_tolerance),
        "{found} is not {exact}"
    );
}
