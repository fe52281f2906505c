//! Declares criterion benches that report a throughput.

use std::{fmt::Debug, time::Duration};

use criterion::{Criterion, Throughput};

pub struct Benches(Criterion);

impl Benches {
    /// Runs the benches that `declare` adds, as far as the command line selects them.
    pub fn run(declare: impl FnOnce(&mut Self) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let criterion = Criterion::default()
            .sample_size(10)
            .warm_up_time(Duration::from_millis(300))
            .measurement_time(Duration::from_secs(1));
        let mut benches = Self(criterion.configure_from_args());
        declare(&mut benches)?;
        benches.0.final_summary();
        Ok(())
    }

    /// Times `work`, which handles `count` items and must succeed. The `name` is `group/case`.
    pub fn add<T, E: Debug>(
        &mut self,
        name: &str,
        count: usize,
        mut work: impl FnMut() -> Result<T, E>,
    ) {
        let (group, case) = name.split_once('/').expect("a name has a group");
        let mut run = || drop(std::hint::black_box(work().expect("a bench's input is valid")));
        self.time_case(group, case, count, &mut run);
    }

    /// Not generic, so that criterion is compiled once.
    fn time_case(&mut self, group: &str, case: &str, count: usize, run: &mut dyn FnMut()) {
        let mut group = self.0.benchmark_group(group);
        group.throughput(Throughput::Elements(count as u64));
        group.bench_function(case, |bencher| bencher.iter(&mut *run));
    }
}
