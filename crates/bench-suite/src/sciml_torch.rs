//! The whole command with libtorch loaded, to which `sciml` passes the jobs that need it.

#[cfg(target_os = "linux")]
mod affinity;
mod cli;
mod linked;

fn main() -> std::process::ExitCode {
    #[cfg(target_os = "linux")]
    affinity::restore_affinity();
    cli::run_command(&linked::LinkedRuntime)
}
