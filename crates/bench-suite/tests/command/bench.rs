use ndarray::{Array3, Array4, arr1, s};
use serde_json::Value;

use crate::shell::{Shell, assert_near};

const TRIVIAL_MODELS: &str = "models = ['persistence', 'constant-velocity']\n";
const DATA_CONFIG: &str = "data.path = 'run_*.npz'\nscoring.horizon = 4\n";

/// Six particles far apart, under a constant `acceleration` along y.
fn create_free_fall(frames: usize, acceleration: f64) -> Array3<f64> {
    Array3::from_shape_fn((frames, 6, 2), |(t, n, axis)| match axis {
        0 => 100.0 * n as f64 + 0.1 * t as f64,
        _ => acceleration * (t * t) as f64 / 2.0,
    })
}

/// Eleven runs. The test runs are 1 and 8, with accelerations of 0.02 and 0.09.
fn create_shell_with_runs(config: &str) -> Shell {
    let shell = Shell::new();
    for run in 0..11 {
        let points = create_free_fall(30, 0.01 * (run + 1) as f64);
        shell.save(&format!("run_{run:02}.npz"), [("points", points.into_dyn())]);
    }
    shell.write_text("bench.toml", config);
    shell
}

impl Shell {
    fn write_text(&self, name: &str, text: &str) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn read_text(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn run_bench(&self, config: &str) -> Value {
        self.write_text("bench.toml", config);
        self.run_json("bench bench.toml --out out")
    }

    /// The numbers of models that a run of this config trains and scores.
    fn count_jobs(&self, config: &str) -> [u64; 2] {
        let report = self.run_bench(config);
        ["trained", "scored"].map(|key| report[key].as_u64().unwrap())
    }
}

#[test]
fn constant_velocity_in_free_fall_has_the_errors_of_the_closed_form() {
    let shell = create_shell_with_runs("");
    let results = &shell.run_bench(&format!("{TRIVIAL_MODELS}{DATA_CONFIG}"))["results"];
    let get_result =
        |task: &str, metric: &str| &results[format!("constant-velocity/{task}/test/{metric}")];
    // After k steps each particle is off by k (k + 1) / 2 times the acceleration, along one of two axes.
    let (acceleration, squares) =
        (0.055, [0.02f64, 0.09].map(|acceleration| acceleration * acceleration / 2.0));
    let mse = (squares[0] + squares[1]) / 2.0;
    for task in ["one-step", "inverse"] {
        ["mse", "row_wise_mse", "uniform_mse"]
            .iter()
            .for_each(|metric| assert_near(get_result(task, metric), mse, 1e-9));
    }
    assert_near(get_result("rollout", "mse"), mse * (1.0 + 9.0 + 36.0 + 100.0) / 4.0, 1e-9);
    assert_near(
        get_result("rollout", "supremum"),
        acceleration * (1.0 + 3.0 + 6.0 + 10.0) / 4.0,
        1e-9,
    );
    ["w1", "hausdorff"]
        .iter()
        .for_each(|metric| assert_near(get_result("rollout", metric), 10.0 * acceleration, 1e-6));

    let table = shell.read_text("out/results.csv");
    assert!(table.starts_with("model,task,split,metric,value,stderr\n"));
    assert_eq!(table.lines().count(), 1 + 2 * 3 * 2 * 7);
    let row = table.lines().find(|row| row.starts_with("constant-velocity,one-step,test,mse,"));
    let stderr: f64 = row.unwrap().rsplit(',').next().unwrap().parse().unwrap();
    assert_near(&stderr.into(), (squares[1] - squares[0]) / 2.0, 1e-9);
    assert!(shell.read_text("out/report.html").contains("data:image/gif;base64,"));
}

#[test]
fn only_jobs_whose_inputs_changed_run_again() {
    let (shell, config) = (create_shell_with_runs(""), format!("{TRIVIAL_MODELS}{DATA_CONFIG}"));
    assert_eq!([shell.count_jobs(&config), shell.count_jobs(&config)], [[2, 2], [0, 0]]);
    assert_eq!(shell.count_jobs(&format!("{config}scoring.starts = 2")), [0, 2]);
    shell.save("run_01.npz", [("points", create_free_fall(30, 0.5).into_dyn())]);
    assert_eq!(shell.count_jobs(&config), [0, 2]);
    shell.save("run_00.npz", [("points", create_free_fall(30, 0.6).into_dyn())]);
    assert_eq!(shell.count_jobs(&config)[0], 2);
    let table = shell.read_text("out/results.csv");
    for file in shell.path("out/jobs").read_dir().unwrap() {
        std::fs::write(file.unwrap().path(), "{\"cut sho").unwrap();
    }
    assert_eq!(shell.count_jobs(&config), [2, 2]);
    assert_eq!(shell.read_text("out/results.csv"), table);
}

#[test]
fn shards_and_their_merge_give_the_results_of_one_process() {
    let studies = "studies = { ranks = [1, 2], noise = [0.1], one_run = true, ensemble = true }";
    let shell = create_shell_with_runs(&format!(
        "models = ['constant-velocity', 'dmd']\n{DATA_CONFIG}{studies}"
    ));
    let unsharded = shell.run_json("bench bench.toml --out whole");
    let shards = ["0/2", "1/2"]
        .map(|shard| shell.run_json(&format!("bench bench.toml --out out --shard {shard}")));
    assert_eq!([&shards[0]["trained"], &shards[1]["trained"], &unsharded["trained"]], [4, 4, 8]);
    assert_eq!(shards[1]["pending"], 1);
    let merged = shell.run_json("bench bench.toml --out out");
    assert_eq!([&merged["trained"], &merged["scored"], &merged["pending"]], [0, 1, 0]);
    for name in ["results.csv", "studies.csv"] {
        assert_eq!(
            shell.read_text(&format!("out/{name}")),
            shell.read_text(&format!("whole/{name}"))
        );
    }
    let get_error =
        |name| unsharded["results"][format!("{name}constant-velocity/one-step/test/mse")].as_f64();
    assert!(get_error("noise=0.1/") > get_error(""));
    shell.assert_refuses("bench bench.toml --out out --shard 3/2", "from 1 to N");
}

#[test]
fn one_planar_run_is_split_in_time_and_scored_from_a_file_of_predictions() {
    let (shell, mut points) = (Shell::new(), Array3::zeros((140, 6, 3)));
    points.slice_mut(s![.., .., ..2]).assign(&create_free_fall(140, 0.01));
    shell.save("long.npz", [("points", points.clone().into_dyn())]);
    let config = "models = ['mine']\nmodel.mine.predictions = 'mine.npz'\n\
        data.path = 'long.npz'\nscoring = { horizon = 3, starts = 1 }";
    shell.save("mine.npz", [("points", (&points + 0.5).into_dyn())]);
    assert_near(&shell.run_bench(config)["results"]["mine/one-step/validation/mse"], 0.25, 1e-9);

    let table = shell.read_text("out/starts.csv");
    let starts = table.lines().skip(1).map(|row| row.split(',').nth(2).unwrap().parse().unwrap());
    let starts: Vec<usize> = starts.collect();
    assert!(matches!(starts[..], [100..120, 120..140]), "{table}");
    let rollout = Array4::from_shape_fn((2, 3, 6, 3), |(start, step, n, axis)| {
        points[[starts[start] + 1 + step, n, axis]] + 2.0
    });
    let starts = arr1(&starts).mapv(|start| start as f64).into_dyn();
    let inverse = (&points + 3.0).into_dyn();
    shell.save(
        "mine.npz",
        [("rollout", rollout.into_dyn()), ("starts", starts), ("inverse", inverse)],
    );
    let results = &shell.run_bench(config)["results"];
    for (task, mse) in [("one-step", 4.0), ("rollout", 4.0), ("inverse", 9.0)] {
        assert_near(&results[format!("mine/{task}/test/mse")], mse, 1e-9);
    }
}

#[test]
fn a_mistyped_config_is_rejected_with_the_valid_values() {
    let shell = create_shell_with_runs("");
    for (config, expected_text) in [
        ("modles = []", "`models`"),
        ("models = ['gmn']", "persistence, constant-velocity, dmd, node, gnn"),
        ("model.dmd.rnak = 3", "rank, keep_residual"),
        ("model.dmd.rank = -3", "`rank` is -3"),
        ("scoring.starts = 0", "`starts` has 0"),
        ("data.train = 'run_00.npz'", "either `path`"),
        ("data.bounds = [[0, 1]]", "each of its 2 axes"),
        ("version = 2", "version 2"),
    ] {
        shell.write_text("bench.toml", &format!("{DATA_CONFIG}{config}"));
        shell.assert_refuses("bench bench.toml --out out", expected_text);
    }
    shell.write_text("bench.toml", "data = { train = 'run_*.npz', test = 'run_01.npz' }");
    shell.assert_refuses("bench bench.toml --out out", "equals the training run");
    shell.write_text("bench.toml", "data.path = 'jet_*.npz'");
    shell.assert_refuses("bench bench.toml --out out", "nothing matches");
}

#[test]
fn the_example_config_is_valid_with_its_comments_enabled() {
    let example = include_str!("../../../../examples/bench.toml");
    let (shell, (data, tables)) =
        (create_shell_with_runs(""), example.split_once("[scoring]").unwrap());
    let tables = tables.lines().map(|line| match line.strip_prefix("# ") {
        Some(setting) if setting.contains(" = ") || setting.starts_with('[') => setting,
        _ => line,
    });
    let data = data.replace("../demo-output/jets", ".");
    shell
        .write_text("bench.toml", &format!("{data}[scoring]{}", Vec::from_iter(tables).join("\n")));
    assert_eq!(
        shell.run_json("bench bench.toml --out out --slurm")["script"],
        "out/slurm/submit.sh"
    );
    assert!(!shell.read_text("out/slurm/array.sh").contains("gpu"));
    shell.run_json("bench bench.toml --out out --slurm --device cuda");
    assert!(shell.read_text("out/slurm/array.sh").contains("--gres=gpu:1"));
}

#[test]
fn the_recipes_of_the_liquid_are_valid_and_take_a_directory_of_runs() {
    let shell = create_shell_with_runs(&format!(
        "{}[data]\npath = '.'",
        include_str!("../../../sciml-experiments/src/liquid.toml")
    ));
    assert!(shell.run_json("bench bench.toml --out out --slurm")["script"].is_string());
    // The quick recipe is validated before its data are read.
    shell.assert_refuses(
        "reproduce liquid --quick --data missing --out out",
        "missing: No such file",
    );
}

#[test]
fn hostile_names_stay_text_in_the_page_and_the_tables() {
    let (shell, name) = (Shell::new(), "=1+1,\"<script>alert(1)</script>");
    shell.save(
        "@<img src=x onerror=alert(1)>.npz",
        [("points", create_free_fall(99, 0.1).into_dyn())],
    );
    shell.run_bench(&format!(
        "models = ['{name}']\nmodel.'{name}'.kind = 'persistence'\ndata.path = '*.npz'"
    ));
    let page = shell.read_text("out/report.html");
    assert!(page.contains("&lt;script&gt;") && page.contains("&lt;img src=x"));
    assert!(!page.contains("<script") && !page.contains("<img src=x"));
    let cell = "\"'=1+1,\"\"<script>alert(1)</script>\",";
    assert!(shell.read_text("out/results.csv").lines().skip(1).all(|row| row.starts_with(cell)));
    assert!(shell.read_text("out/costs.csv").contains(cell));
    assert!(shell.read_text("out/starts.csv").contains("\n'@<img"));
}

#[test]
fn slurm_scripts_run_from_a_directory_with_a_hostile_name() {
    let shell = create_shell_with_runs(&format!("{TRIVIAL_MODELS}{DATA_CONFIG}"));
    let out = "it's \"$(touch hit)\" `touch hit`;\ntouch hit";
    let run_program = |program: &str, arguments: &[&str]| {
        let mut command = std::process::Command::new(program);
        command.current_dir(&shell.0).env("SLURM_ARRAY_TASK_ID", "2").args(arguments);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stderr).unwrap()
    };
    run_program(env!("CARGO_BIN_EXE_sciml"), &["bench", "bench.toml", "--slurm", "--out", out]);
    assert!(shell.read_text(&format!("{out}/slurm/array.sh")).contains("--array=1-2\n"));
    for (script, model) in [("array", "constant-velocity"), ("merge", "persistence")] {
        let notes = run_program("sh", &[&format!("{out}/slurm/{script}.sh")]);
        assert!(
            notes.ends_with(&format!("note: training {model}\nnote: scoring {model}\n")),
            "{notes}"
        );
        assert_eq!(notes.matches("training").count(), 1);
    }
    assert!(shell.path(&format!("{out}/report.html")).exists() && !shell.path("hit").exists());
    shell.assert_refuses("bench bench.toml --slurm --out 5%a", "Slurm rewrites %");
}

#[test]
fn networks_train_by_their_steps_or_are_left_out_with_the_remedy() {
    let gnn = "model.gnn = { steps = 5, width = 8, layers = 1, connections = [{ nearest = 2 }] }";
    let (shell, config) = (
        create_shell_with_runs(""),
        format!("models = ['persistence', 'gnn']\n{DATA_CONFIG}{gnn}"),
    );
    let report = shell.run_bench(&config);
    assert_eq!(report["results"]["gnn/rollout/test/mse"].is_f64(), cfg!(feature = "torch"));
    assert_eq!(shell.read_text("out/report.html").contains("make build"), !cfg!(feature = "torch"));
    let reseeded = shell.run_json("bench bench.toml --out out --seed 1");
    assert_eq!(reseeded["trained"], u64::from(cfg!(feature = "torch")));
}

#[test]
fn the_simulator_restarted_is_far_nearer_the_truth_than_constant_velocity() {
    let shell = Shell::new();
    shell.run_json("simulate liquid --runs 4 --duration 1 --no-pictures --out jets");
    let results = &shell
        .run_bench(&format!("{TRIVIAL_MODELS}data.path = 'jets'\nscoring.horizon = 4"))["results"];
    let get_error = |name| results[format!("{name}/rollout/validation/mse")].as_f64().unwrap();
    let (floor, trivial) = (get_error("floor/chaos floor"), get_error("constant-velocity"));
    assert!(floor > 0.0 && floor < 1e-2 * trivial, "{floor}, {trivial}");
}

#[test]
fn positions_that_wrap_without_a_box_get_their_period() {
    let shell = Shell::new();
    let points = Array3::from_shape_fn((120, 40, 2), |(t, n, axis)| {
        let speed = 0.02 + 0.0007 * ((7 * n + 3 * axis) % 40) as f64;
        (0.618 * (n + 11 * axis) as f64 + speed * t as f64).rem_euclid(2.0)
    });
    shell.save("run.npz", [("points", points.into_dyn())]);
    let report =
        shell.run_bench(&format!("{TRIVIAL_MODELS}data.path = 'run.npz'\nscoring.horizon = 4"));
    let error = report["results"]["constant-velocity/rollout/validation/mse"].as_f64().unwrap();
    assert!(error < 1e-5, "{error}");
}

#[test]
fn a_run_scores_the_same_in_every_format() {
    let shell = Shell::new();
    let ids = arr1(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]).into_dyn();
    shell.save("run.npz", [("points", create_free_fall(120, 0.01).into_dyn()), ("id", ids)]);
    let score_file = |name: &str| {
        let report =
            shell.run_bench(&format!("{TRIVIAL_MODELS}data.path = '{name}'\nscoring.horizon = 4"));
        report["results"]["constant-velocity/rollout/validation/mse"].as_f64().unwrap()
    };
    let expected = score_file("run.npz");
    for name in ["run.nc", "run.parquet", "run.h5"] {
        shell.run_json(&format!("convert run.npz {name}"));
        assert_eq!(score_file(name), expected, "{name}");
    }
}
