//! A seed fixes every result that does not come from libtorch, on any number of threads.

use serde_json::Value;

use crate::shell::Shell;

/// Each is large enough that its work is shared out.
const LINES: [&str; 13] = [
    "simulate liquid --runs 1 --duration 1.5 --seed 3 --no-pictures --out .",
    "simulate brownian --particles 200000 --steps 3 --seed 3 --no-pictures --out .",
    "simulate cylinder --samples 2 --reynolds 1,2 --seed 3 --no-pictures --out .",
    "simulate fields --dimension 2 --resolution 40 --samples 12 --op burgers --seed 3 --out .",
    "simulate advection-diffusion --steps 100 --no-pictures --out .",
    "derive run_000.npz@-1 --field velocity --op gradient,curl --order 3 --out derived.npz",
    "learn fields.npz --periodic 1,1 --seed 3 --out operator.json",
    "learn advection-diffusion.npz --seed 3 --out evolution.json",
    "predict operator.json fields.npz --out predicted.npy",
    "compare particles.npz@1 particles.npz@3 --metric mse,w1,w2,mmd,hausdorff,energy",
    "compare run_000.npz@20 run_000.npz@-1 --metric sinkhorn,chamfer,sliced --seed 3",
    "dmd fields.npz --field inputs --rank 6 --method randomised --seed 3 --out sketched",
    "dmd advection-diffusion.npz --out modes",
];

fn remove_timings(mut report: Value) -> Value {
    report.as_object_mut().unwrap().remove("seconds");
    report
}

#[test]
fn one_thread_and_two_give_the_same_bytes() {
    let shells = [(Shell::new(), 1), (Shell::new(), 2)];
    for line in LINES {
        let [one, two] = shells.each_ref().map(|(shell, threads)| {
            remove_timings(shell.run_json(&format!("{line} --threads {threads}")))
        });
        assert_eq!(one, two, "{line}");
    }
    let [mut one, two] = shells.map(|(shell, _)| shell.read_files("."));
    // These record how long each run took.
    one.retain(|name, _| !["manifest.json", "run_000.json"].contains(&name.as_str()));
    assert!(one.len() >= 14, "{:?}", one.keys());
    one.iter().for_each(|(name, bytes)| assert!(two[name] == *bytes, "{name}"));
}
