//! `sciml bench`.

use std::path::{Path, absolute};

use anyhow::{Context, Result, ensure};
use sciml_benchmark::{Bench, Config, NoteCallback, Outcome, RunOptions, Shard};

use crate::cli::{BenchArguments, Device, Summary, create_progress, format_choice, print_note};

pub fn run_bench(arguments: BenchArguments) -> Result<Summary> {
    let shard =
        arguments.shard.as_deref().map(str::parse::<Shard>).transpose().context("--shard")?;
    let mut config = Config::read(&arguments.config)?;
    config.seed = arguments.seed.unwrap_or(config.seed);
    let bench = Bench::new(config);
    if arguments.slurm {
        let scripts = bench.write_slurm_scripts(
            &arguments.out,
            &build_command_line(&arguments)?,
            matches!(arguments.device, Device::Cuda),
        )?;
        scripts.notes.iter().for_each(print_note);
        let summary = Summary::default().with_headline("Submit with `sh SCRIPT [SBATCH OPTIONS]`.");
        return Ok(summary.with_value("script", scripts.submit_script.display().to_string()));
    }
    #[cfg(feature = "torch")]
    super::libtorch::start_libtorch(arguments.device)?.resolve_device()?;
    let options = RunOptions {
        shard,
        train_on_gpu: matches!(arguments.device, Device::Cuda),
        progress: create_progress(|stage| print_note(stage)),
        on_note: NoteCallback::new(|text| print_note(text)),
        ..RunOptions::default()
    };
    summarise_outcome(bench.run_with_options(&arguments.out, &options)?)
}

/// This command with absolute paths, so that it runs from any directory.
fn build_command_line(arguments: &BenchArguments) -> Result<Vec<String>> {
    let to_absolute_text = |path: &Path| {
        let text = absolute(path)?.to_str().map(String::from);
        text.with_context(|| format!("{path:?} is not UTF-8; rename it"))
    };
    let (program, config) =
        (to_absolute_text(&std::env::current_exe()?)?, to_absolute_text(&arguments.config)?);
    let mut words =
        vec![program, "bench".into(), config, "--out".into(), to_absolute_text(&arguments.out)?];
    words.extend(["--device".into(), format_choice(arguments.device)]);
    words.extend(arguments.seed.into_iter().flat_map(|seed| ["--seed".into(), seed.to_string()]));
    Ok(words)
}

/// The ranking for the table and every result for JSON, or the failures.
pub fn summarise_outcome(outcome: Outcome) -> Result<Summary> {
    let report = outcome.report.display().to_string();
    ensure!(
        outcome.failures.is_empty(),
        "{}\nthe other results are in {report}",
        outcome.failures.join("\n")
    );
    let results = serde_json::Map::from_iter(
        outcome.results.into_iter().map(|(name, value)| (name, value.into())),
    );
    let mut summary = Summary::default();
    for name in &outcome.ranking {
        summary =
            summary.with_table_value(name, results.get(name).cloned().unwrap_or("none".into()));
    }
    Ok(summary
        .with_json_value("results", results)
        .with_value("trained", outcome.trained)
        .with_value("scored", outcome.scored)
        .with_value("pending", outcome.pending)
        .with_value("seconds", outcome.seconds)
        .with_value("report", report))
}
