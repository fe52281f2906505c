//! The work of `sciml derive FILE --field u,v --op curl --out OUT`, with its two paths as arguments.

use sciml_data::{FrameSeries, Selection};
use sciml_workflow::derive::{DeriveOperator, DeriveOptions, write_derivatives};

fn main() -> anyhow::Result<()> {
    let [_, file, out] = &std::env::args().collect::<Vec<_>>()[..] else {
        anyhow::bail!("give FILE OUT")
    };
    let series = FrameSeries::open(file, Selection::from_field(&["u", "v"]))?;
    let options = DeriveOptions::new([DeriveOperator::Curl]);
    let report = write_derivatives(&series, &options, out.as_ref(), None)?;
    report.diagnostics.iter().for_each(|diagnostic| eprintln!("note: {diagnostic}"));
    Ok(())
}
