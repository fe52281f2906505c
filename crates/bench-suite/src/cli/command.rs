//! From the arguments to the exit status.

use std::{io::Write, num::NonZeroU16, process::ExitCode};

use anyhow::{Result, ensure};
use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use super::{
    BenchArguments, ReproduceArguments, Runtime, Summary, compare::CompareArguments,
    convert::ConvertArguments, derive::DeriveArguments, dmd::DmdArguments, info::InfoArguments,
    learn::LearnArguments, predict::PredictArguments, simulate::SimulateArguments,
};

/// More threads than any machine has cores only exhaust its memory.
const MAX_THREADS: u16 = 1024;

/// Derivatives, equations and scores from scattered data.
#[derive(Parser)]
#[command(name = "sciml", version, next_display_order = None)]
#[command(
    after_help = "Examples:\n  sciml derive flow.csv --field u,v --op curl --out vorticity.csv\n  \
                        sciml help derive"
)]
struct Arguments {
    #[command(subcommand)]
    job: Job,

    /// Print the results as one JSON object.
    #[arg(long, global = true)]
    json: bool,

    /// The number of threads [default: all cores].
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroU16>,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Job {
    /// Train and rank models of particle dynamics, on the data that a config names.
    ///
    /// Finished jobs are kept in DIR, so a killed run resumes and a changed config redoes only what
    /// changed. The minimal config is the two lines `[data]` and `path = "runs"`.
    Bench(BenchArguments),
    /// Score one cloud or trajectory against another.
    Compare(CompareArguments),
    /// Print the script with which a shell completes this command.
    #[command(
        after_help = "Example:\n  sciml completions bash > ~/.local/share/bash-completion/completions/sciml"
    )]
    Completions {
        /// The shell.
        #[arg(ignore_case = true)]
        shell: Shell,
    },
    /// Write a file in another format.
    Convert(ConvertArguments),
    /// Take derivatives of a field on scattered points.
    Derive(DeriveArguments),
    /// Split snapshots into modes that each have one frequency and growth rate.
    Dmd(DmdArguments),
    /// Show what is understood of a file: coordinates, fields, units, masks, box and frames.
    Info(InfoArguments),
    /// Learn an operator, a quantity or the equation behind snapshots.
    Learn(LearnArguments),
    /// Apply a learned model to new inputs.
    Predict(PredictArguments),
    /// Rerun an experiment of the papers, into a report with its figures and numbers.
    Reproduce(ReproduceArguments),
    /// Simulate a liquid, particles, fields or a flow, into a directory with a plot.
    Simulate(SimulateArguments),
}

/// Runs the command line of this process, and prints its results or its error.
pub fn run_command(runtime: &dyn Runtime) -> ExitCode {
    let Err(error) = run_and_print(Arguments::parse(), runtime) else { return ExitCode::SUCCESS };
    // Standard error may be closed.
    let _ = writeln!(std::io::stderr(), "error: {error:#}");
    ExitCode::FAILURE
}

fn run_and_print(arguments: Arguments, runtime: &dyn Runtime) -> Result<()> {
    if let Some(threads) = arguments.threads {
        ensure!(
            threads.get() <= MAX_THREADS,
            "--threads is {threads}, but it must be at most {MAX_THREADS}"
        );
        rayon::ThreadPoolBuilder::new().num_threads(threads.get().into()).build_global()?;
    }
    let summary = match arguments.job {
        Job::Bench(job) => runtime.run_bench(job),
        Job::Compare(job) => job.run_job(),
        Job::Completions { shell } => generate_completions(shell),
        Job::Convert(job) => job.run_job(),
        Job::Info(job) => job.run_job(),
        Job::Derive(job) => job.run_job(),
        Job::Dmd(job) => job.run_job(),
        Job::Learn(job) => job.run_job(runtime),
        Job::Predict(job) => job.run_job(runtime),
        Job::Reproduce(job) => runtime.run_reproduce(job),
        Job::Simulate(job) => job.run_job(),
    }?;
    let text = if arguments.json { summary.into_json() } else { summary.into_table() };
    match writeln!(std::io::stdout(), "{text}") {
        // `sciml … | head` is not a failure.
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn generate_completions(shell: Shell) -> Result<Summary> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "sciml", &mut script);
    Ok(Summary::default().with_headline(String::from_utf8(script)?.trim_end()))
}
