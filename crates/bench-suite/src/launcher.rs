//! Passes the jobs that need libtorch to `sciml-torch`.

use std::{env, io, path::Path, process::Command};

use anyhow::{Error, Result};
use sciml_workflow::learn::NetworkBackend;

use crate::cli::{BenchArguments, Device, ReproduceArguments, Runtime, Summary};

pub struct Launcher;

impl Runtime for Launcher {
    fn load_network_backend(&self, _: Device) -> Result<Option<Box<dyn NetworkBackend>>> {
        Err(launch_companion())
    }

    fn run_bench(&self, _: BenchArguments) -> Result<Summary> {
        Err(launch_companion())
    }

    fn run_reproduce(&self, _: ReproduceArguments) -> Result<Summary> {
        Err(launch_companion())
    }
}

/// Replaces this process by `sciml-torch` with the same arguments. Returns only if that fails.
fn launch_companion() -> Error {
    let name = format!("sciml-torch{}", env::consts::EXE_SUFFIX);
    let sibling = env::current_exe().unwrap_or_default().with_file_name(&name);
    // A `sciml` that was copied alone finds it where it was built, as `sciml-torch` finds libtorch.
    let built = Path::new(env!("SCIML_BUILT_IN")).join(&name);
    let program =
        if !sibling.exists() && built.is_absolute() && built.exists() { built } else { sibling };
    let cause = replace_process(Command::new(&program).args(env::args_os().skip(1)));
    Error::from(cause).context(format!(
        "this job runs in {}, which `make build` leaves beside sciml, but that does not start",
        program.display()
    ))
}

#[cfg(unix)]
fn replace_process(command: &mut Command) -> io::Error {
    use std::os::unix::process::CommandExt;
    command.arg0("sciml").exec()
}

#[cfg(not(unix))]
fn replace_process(command: &mut Command) -> io::Error {
    command
        .status()
        .map_or_else(|error| error, |status| std::process::exit(status.code().unwrap_or(1)))
}
