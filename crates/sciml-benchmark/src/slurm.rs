//! The job array and the merge step for a Slurm cluster.

use std::{
    io::Write,
    path::{Path, PathBuf},
};

use crate::error::Error;

/// Returns the path of the submit script. User-supplied text appears only in quoted shell words,
/// never in a `#SBATCH` line or a comment.
pub fn write_scripts(
    directory: &Path,
    command: &[String],
    shard_count: usize,
    needs_gpu: bool,
) -> Result<PathBuf, Error> {
    let absolute_path = std::path::absolute(directory)
        .map_err(|cause| Error::Io { path: directory.into(), cause })?;
    if absolute_path.to_string_lossy().contains(['%', '\\']) {
        return Err(Error::SlurmDirectory(absolute_path));
    }
    sciml_data::create_directory(directory)?;
    let command = shlex::try_join(command.iter().map(String::as_str))
        .map_err(|_| Error::SlurmCommand(command.to_vec()))?;
    let cores = rayon::current_num_threads();
    let gpu_request = if needs_gpu { "--gres=gpu:1 " } else { "" };
    let format_script = |sbatch_options: &str, extra_arguments: &str| {
        format!(
            "#!/bin/sh\n#SBATCH --cpus-per-task={cores} {gpu_request}{sbatch_options}\n\
             exec {command} --threads \"${{SLURM_CPUS_PER_TASK:-{cores}}}\"{extra_arguments}\n"
        )
    };
    let array = format_script(
        &format!("--job-name=sciml-bench --output=shard-%a.log --array=1-{shard_count}"),
        &format!(" --shard \"$SLURM_ARRAY_TASK_ID/{shard_count}\""),
    );
    let merge = format_script("--job-name=sciml-merge --output=merge.log", "");
    for (name, script) in
        [("array.sh", &*array), ("merge.sh", &merge), ("submit.sh", SUBMIT_SCRIPT)]
    {
        sciml_data::write_atomically(directory.join(name), |file| {
            file.write_all(script.as_bytes())
        })?;
    }
    Ok(directory.join("submit.sh"))
}

const SUBMIT_SCRIPT: &str = r#"#!/bin/sh
# Submits the shards, and then the merge, which also runs any job that they did not finish.
# Options go to sbatch: sh submit.sh --partition=short --time=1:00:00
set -eu
cd -- "$(dirname -- "$0")"
array=$(sbatch --parsable "$@" array.sh)
sbatch --dependency="afterany:${array%%;*}" "$@" merge.sh
"#;
