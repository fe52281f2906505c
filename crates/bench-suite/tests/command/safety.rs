//! No input or earlier result is lost, whatever happens to a run.
//!
//! A limit on the size of files kills a process in the middle of a write. With that signal ignored
//! the write fails instead, as on a full disk.

#![cfg(unix)]

use std::fs;

use crate::{learn::burgers, shell::Shell};

/// Runs the line twice, to its death and to a failed write, with files of at most `kilobytes`.
fn interrupt(shell: &Shell, line: &str, kilobytes: usize) {
    let limited = format!("ulimit -c 0; ulimit -f {}; sciml {line}", 2 * kilobytes);
    assert!(!matches!(shell.run_script(&limited).status.code(), Some(0..=2)), "{line}");
    let full = shell.run_script(&format!("trap '' XFSZ; {limited}"));
    let message = String::from_utf8_lossy(&full.stderr);
    assert!(full.status.code() == Some(1) && message.contains("cannot write"), "{line}: {message}");
}

#[test]
fn an_interrupted_write_leaves_the_earlier_results() {
    let shell = Shell::new();
    shell.save("train.npz", burgers(60, 20));
    let mut lines = vec![
        ("simulate fields --samples 20 --no-pictures --out .", 8),
        ("learn train.npz --order 2 --out equation", 0),
    ];
    if cfg!(feature = "torch") {
        lines.push(("learn train.npz --order 2 --map mlp --epochs 2 --out network", 8));
    }
    for (line, kilobytes) in lines {
        shell.run_json(line);
        let before = shell.read_files(".");
        interrupt(&shell, &format!("{line} --seed 1"), kilobytes);
        assert!(shell.read_files(".") == before, "{line}");
    }
}

#[test]
fn an_interrupted_liquid_resumes_to_the_same_runs() {
    let (shell, line) = (Shell::new(), "simulate liquid --duration 0.3 --no-pictures");
    shell.run_json(&format!("{line} --runs 2 --out whole"));
    shell.run_json(&format!("{line} --runs 1 --out broken"));
    let before = shell.read_files("broken");
    // The first limit stops it in the second run's scene, and the other in its arrays.
    for kilobytes in [0, 4] {
        interrupt(&shell, &format!("{line} --runs 2 --out broken"), kilobytes);
        let after = shell.read_files("broken");
        assert!(before.iter().all(|(name, bytes)| after[name] == *bytes));
    }
    assert_eq!(shell.run_json(&format!("{line} --runs 2 --out broken"))["resumed"], 1);
    assert!(shell.read_files("broken")["run_001.npz"] == shell.read_files("whole")["run_001.npz"]);
}

#[test]
fn an_interrupted_benchmark_keeps_its_report_and_resumes_to_the_same_results() {
    let shell = Shell::new();
    shell.run_json("simulate liquid --runs 2 --duration 0.6 --no-pictures --out jets");
    let configure = |models: &str| {
        let config = format!("models = [{models}]\ndata.path = 'jets'\nscoring.starts = 1");
        fs::write(shell.path("bench.toml"), config).unwrap();
    };
    configure("'persistence'");
    shell.run_json("bench bench.toml --out broken");
    let before = shell.read_files("broken");
    configure("'persistence', 'dmd'");
    // The tables fit in the limit, but the model does not.
    interrupt(&shell, "bench bench.toml --out broken", 8);
    assert!(shell.read_files("broken") == before);
    assert_eq!(shell.run_json("bench bench.toml --out broken")["trained"], 1);
    assert_eq!(shell.run_json("bench bench.toml --out whole")["trained"], 2);
    assert!(shell.read_files("broken")["results.csv"] == shell.read_files("whole")["results.csv"]);

    assert!(shell.run_script("ln -sf ../jets/run_000.npz whole/costs.csv").status.success());
    shell.assert_refuses("bench bench.toml --out whole", "is an input");
}

#[test]
fn interrupted_flows_are_kept_for_their_own_settings() {
    let (shell, line) =
        (Shell::new(), "simulate cylinder --samples 3 --reynolds 1,2 --no-pictures");
    shell.run_json(&format!("{line} --out whole"));
    // One flow fits in the limit, but the data set does not.
    interrupt(&shell, &format!("{line} --out broken --seed 1"), 128);
    interrupt(&shell, &format!("{line} --out broken"), 128);
    let first = "broken/cylinder.partial/flow_00000.npz";
    let mut marked = shell.load(first);
    marked.insert("drag_coefficient", ndarray::arr0(-1.0));
    sciml_data::write(shell.path(first), &marked).unwrap();

    shell.run_json(&format!("{line} --out broken"));
    let [whole, resumed] =
        ["whole", "broken"].map(|out| shell.load(&format!("{out}/cylinder.npz")));
    assert_eq!(resumed.array("labels").unwrap()[0], -1.0);
    assert!(resumed.array("inputs").unwrap() == whole.array("inputs").unwrap());
    assert!(!shell.path("broken/cylinder.partial").exists());
}

#[test]
fn no_spelling_of_an_input_lets_it_be_overwritten() {
    let shell = Shell::new();
    shell.run_json("simulate dam-break --resolution 4 --export paraview,h5 --no-pictures --out .");
    fs::write(shell.path("scene.toml"), "").unwrap();
    let links = "ln -s run.npz soft.npz; ln run.npz hard.npz; ln -s run.npz m.checkpoint; \
                 ln -s scene.toml picture.png";
    assert!(shell.run_script(links).status.success());
    let derive = |file: &str, out: &str| format!("derive {file} --field u --op value --out {out}");
    for line in [
        derive("run.npz@0", "./run.npz"),
        derive("run.npz@0", "soft.npz"),
        derive("soft.npz@-1", "hard.npz"),
        derive("run.pvd@3", "run/run_0007.vtu"),
        derive("run/run_*.vtu@3", "run/run_0007.vtu"),
        derive("run@3", "run/run_0007.vtu"),
        derive("run/run_0000.vtu", "run.pvd"),
        derive("run/run_0000.vtu --at run.npz@1", "run.npz"),
        derive("lagrangebench/train.h5#0@1", "lagrangebench/train.h5"),
        "dmd lagrangebench/train.h5 --out lagrangebench/metadata.json".into(),
        "learn run.npz --map mlp --out m".into(),
        "simulate liquid --scene scene.toml --out .".into(),
    ] {
        shell.assert_refuses(&line, "is an input");
    }
    shell.assert_refuses("dmd run.npz --out a.png --plot run/../a.png", "the same file");
}
