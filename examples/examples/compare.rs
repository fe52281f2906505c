//! The work of `sciml compare A B`, with its two paths as arguments.

use sciml_data::{FrameSeries, Selection};
use sciml_workflow::compare::{CompareOptions, compare_series};

fn main() -> anyhow::Result<()> {
    let open = |index| {
        FrameSeries::open(std::env::args().nth(index).unwrap_or_default(), Selection::default())
    };
    let comparison = compare_series(&open(1)?, &open(2)?, &CompareOptions::default())?;
    comparison.diagnostics.iter().for_each(|diagnostic| eprintln!("note: {diagnostic}"));
    comparison
        .scores
        .iter()
        .for_each(|score| println!("{}  {}", score.metric.as_str(), score.value));
    Ok(())
}
