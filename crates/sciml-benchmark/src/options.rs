//! The settings of one invocation, which do not belong in the config.

use std::{num::NonZeroUsize, str::FromStr};

use sciml_base::Progress;

use crate::{error::Error, notes::NoteCallback};

/// How [`Bench::run_with_options`](crate::Bench::run_with_options) runs. No job's key depends on
/// these.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Runs only this shard's jobs, and leaves the others pending.
    pub shard: Option<Shard>,
    /// Trains the networks that support it on the first GPU. All are scored on the CPU.
    pub train_on_gpu: bool,
    /// Adds a check of the liquid paper's claims to the report, if all five of its models finish.
    pub check_paper_claims: bool,
    /// Each job starts with one update that has no total and nothing completed, in a stage such as
    /// `training gnn` or `scoring gnn`. Networks also report their training steps. A cancelled run
    /// resumes from its finished jobs.
    pub progress: Progress,
    /// Receives the notes of the [`Outcome`](crate::Outcome) as they arise.
    pub on_note: NoteCallback,
}

/// One of several processes that divide a benchmark's jobs, written `I/N`.
///
/// Shards may be counted from 0 or from 1: `0/N` and `N/N` are the same.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    index: usize,
    count: NonZeroUsize,
}

impl FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.trim().parse().ok()?, count: count.trim().parse().ok()? })
        };
        let shard = text.split_once('/').and_then(parse);
        shard
            .filter(|shard| shard.index <= shard.count.get())
            .ok_or_else(|| Error::InvalidShard(text.into()))
    }
}

impl Shard {
    pub(crate) fn contains_group(self, group_index: usize) -> bool {
        (group_index + 1) % self.count == self.index % self.count
    }
}
