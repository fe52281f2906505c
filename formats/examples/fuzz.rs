//! libFuzzer's entry for all formats. `make fuzz` builds and runs it.

#![no_main]

use std::sync::LazyLock;

use sciml_formats::Sandbox;

static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| {
    // Work on other threads would make the coverage of an input nondeterministic.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("no pool has started");
    Sandbox::new().expect("the samples can be copied")
});

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let _ = SANDBOX.open_fuzz_input(input).map_err(|error| error.to_string());
});
