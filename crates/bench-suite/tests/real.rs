//! The command on public files, in the directory that `SCIML_DATA` names: `make check-real`.

#[allow(dead_code, reason = "shared with the other tests of the command")]
#[path = "command/shell.rs"]
mod shell;

use ndarray::{Axis, Ix2};
use sciml_data::fields::uniform_cloud;
use shell::{Shell, assert_near};

/// A temporary directory that holds a copy of one public file.
fn create_shell_with_file(path: &str, name: &str) -> Shell {
    let (shell, directory) =
        (Shell::new(), std::env::var("SCIML_DATA").expect("SCIML_DATA names the directory"));
    std::fs::copy(format!("{directory}/{path}"), shell.path(name)).unwrap();
    shell
}

fn random_60_percent(count: usize, seed: u64) -> Vec<usize> {
    let (draws, mut kept) = (uniform_cloud(count, &[1.0], seed).unwrap(), Vec::from_iter(0..count));
    kept.sort_by(|&a, &b| draws[[a, 0]].total_cmp(&draws[[b, 0]]));
    kept.truncate((3 * count).div_ceil(5));
    kept
}

#[test]
#[ignore = "needs the public files"]
fn burgers_equation_is_found_from_all_points_and_from_a_random_60_percent() {
    let shell = create_shell_with_file("pde/burgers.mat", "all.mat");
    let data = shell.load("all.mat");
    let mut files = vec!["all.mat".to_string()];
    for seed in 0..20 {
        let kept = random_60_percent(256, seed);
        let part = |name, axis| data.array(name).unwrap().select(Axis(axis), &kept);
        files.push(format!("{seed}.npz"));
        shell.save(
            &format!("{seed}.npz"),
            [
                ("x", part("x", 1)),
                ("t", data.array("t").unwrap().clone()),
                ("usol", part("usol", 0)),
            ],
        );
    }
    for file in files {
        let equation = &shell.run_json(&format!(
            "learn {file} --points x --times t --snapshots usol --map quadratic --out model"
        ))["equation"];
        assert_eq!(equation.as_object().unwrap().len(), 2, "{file}: {equation}");
        assert_near(&equation["u_xx"], 0.1, 0.01);
        assert_near(&equation["u*u_x"], -1.0, 0.01);
    }
}

#[test]
#[ignore = "needs the public files"]
fn the_vorticity_of_piv_fields_follows_central_differences() {
    let insight = |run| format!("Run00000{run}.T000.D000.P000.H001.L.vec");
    // A factor of 1000 converts m/s per mm to 1/s.
    for (name, width, unit_factor) in [
        ("B00001.txt".into(), 64, 1e3),
        ("exp1_001_b.txt".into(), 30, 1.0),
        (insight(1), 63, 1e3),
        (insight(2), 63, 1e3),
    ] {
        let shell = create_shell_with_file(&format!("piv/{name}"), &name);
        let derive_curl = |options: &str| {
            shell.run_json(&format!("derive {name} --field u,v --op curl --out out.npz {options}"));
            shell.load("out.npz").array("curl").unwrap().clone()
        };
        // Central differences neither smooth nor reject vectors.
        let (data, curl) = (shell.load(&name), derive_curl("--neighbours 6 --keep-outliers"));
        let columns = data
            .select_field(&["x", "y", "u", "v"].map(String::from), curl.len())
            .unwrap()
            .into_dimensionality::<Ix2>()
            .unwrap();
        let slope = |row: usize, step: usize, of: usize, along: usize| {
            let change = &columns.row(row + step) - &columns.row(row - step);
            unit_factor * change[of] / change[along]
        };
        let inside =
            (width..curl.len() - width).filter(|row| (1..width - 1).contains(&(row % width)));
        let pairs = inside.map(|row| (curl[row], slope(row, 1, 3, 0) - slope(row, width, 2, 1)));
        let (gap, size) = pairs.filter(|pair| pair.1.is_finite()).fold(
            (0.0, 0.0),
            |(gap, size), (ours, theirs)| {
                (gap + f64::powi(ours - theirs, 2), size + theirs * theirs)
            },
        );
        assert!(gap < 0.1 * size, "{name}: {}", gap / size);

        // The default fit must not oscillate at the edges of masks.
        let [default_peak, peak] = [derive_curl("--plot out.png"), curl]
            .map(|values| values.fold(0.0, |max: f64, value| max.max(value.abs())));
        assert!(default_peak < 2.0 * peak, "{name}: {default_peak} against {peak}");
    }
}

#[test]
#[ignore = "needs the public files"]
fn true_equations_are_found_in_noise_of_5_percent() {
    for (path, [time, field], terms) in [
        ("pde/burgers.mat", ["t", "usol"], &[("u_xx", 0.1), ("u*u_x", -1.0)][..]),
        (
            "pde/kuramoto_sivishinky.mat",
            ["tt", "uu"],
            &[("u_xx", -1.0), ("u_xxxx", -1.0), ("u*u_x", -1.0)],
        ),
    ] {
        let shell = create_shell_with_file(path, "all.mat");
        let data = shell.load("all.mat");
        let [x, times, values] = ["x", time, field].map(|name| data.array(name).unwrap());
        for (noise, relative_tolerance) in [(0.0, 0.002), (0.05, 0.05)] {
            let mut worst = 0.0f64;
            for seed in 0..5 {
                let kept = random_60_percent(x.len(), seed);
                let mut snapshots = values.select(Axis(0), &kept);
                // Box and Muller's normal numbers.
                let draws =
                    uniform_cloud(snapshots.len(), &[1.0, std::f64::consts::TAU], 100 + seed)
                        .unwrap();
                let size = noise * values.std(0.0);
                for (value, draw) in snapshots.iter_mut().zip(draws.rows()) {
                    *value += size * (-2.0 * (1.0 - draw[0]).ln()).sqrt() * draw[1].cos();
                }
                let points = x.flatten().select(Axis(0), &kept).into_dyn();
                shell.save(
                    "part.npz",
                    [("points", points), ("times", times.clone()), ("snapshots", snapshots)],
                );
                let equation = &shell.run_json("learn part.npz --out model")["equation"];
                assert_eq!(equation.as_object().unwrap().len(), terms.len(), "{path}: {equation}");
                for (term, exact) in terms {
                    worst = worst.max((equation[term].as_f64().unwrap() / exact - 1.0).abs());
                }
            }
            println!("{path}, noise {noise}: the worst coefficient is off by {worst:.1e}");
            assert!(worst < relative_tolerance);
        }
    }
}

#[test]
#[ignore = "needs the public files"]
fn dmd_finds_the_known_rates_of_the_snapshot_files() {
    let shell = create_shell_with_file("snapshots/input_sample.npy", "waves.npy");
    let step = 4.0 * std::f64::consts::PI / 14.0;
    let found = shell.run_json(&format!("dmd waves.npy --time-axis 1 --dt {step}"));
    let frequencies = found["frequencies"].as_array().unwrap().iter();
    let mut turns: Vec<_> =
        frequencies.map(|f| f.as_f64().unwrap() * std::f64::consts::TAU).collect();
    turns.sort_by(f64::total_cmp);
    assert!(turns.len() == 2 && (turns[0] - 2.3).abs() + (turns[1] - 2.8).abs() < 1e-10);

    // The wake's limit cycle has the period 5.585, and the table's first column is the time.
    let shell = create_shell_with_file("snapshots/a.dat", "all.dat");
    let text = std::fs::read_to_string(shell.path("all.dat")).unwrap();
    std::fs::write(shell.path("late.dat"), Vec::from_iter(text.lines().skip(2000)).join("\n"))
        .unwrap();
    let found = shell.run_json("dmd late.dat");
    let mut frequencies = found["frequencies"].as_array().unwrap().iter();
    assert_near(frequencies.find(|f| f.as_f64().unwrap() > 0.01).unwrap(), 1.0 / 5.585, 2e-3);
}

#[test]
#[ignore = "needs the public files"]
fn the_benchmark_runs_on_lagrangebench_with_nothing_but_its_path() {
    let (shell, directory) = (Shell::new(), std::env::var("SCIML_DATA").unwrap());
    let config = format!("data.path = '{directory}/particles/3D_LJ_3_1214every1'");
    std::fs::write(shell.path("bench.toml"), config).unwrap();
    let results = &shell.run_json("bench bench.toml --out out")["results"];
    for split in ["test", "validation"] {
        let error = |model| results[format!("{model}/one-step/{split}/mse")].as_f64().unwrap();
        assert!(error("constant-velocity") < 0.2 * error("persistence"), "{split}");
        assert!(error("dmd") < error("persistence"), "{split}");
    }
}
