//! The `sciml` command.
//!
//! With the feature `torch` it must name no crate that links libtorch, which takes a quarter of a
//! second to load. The launcher passes the jobs that need it to `sciml-torch`.

mod cli;
#[cfg(feature = "torch")]
mod launcher;
#[cfg(not(feature = "torch"))]
mod linked;

fn main() -> std::process::ExitCode {
    #[cfg(feature = "torch")]
    return cli::run_command(&launcher::Launcher);
    #[cfg(not(feature = "torch"))]
    cli::run_command(&linked::LinkedRuntime)
}
