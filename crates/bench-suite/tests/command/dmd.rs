use std::f64::consts::TAU;

use dd_baselines::DmdModel;
use ndarray::{Array1, Array2};

use crate::shell::{Shell, assert_near};

/// A standing wave of 1.5 cycles a unit of time that decays at the rate 0.2.
fn evaluate_wave(time: f64, x: usize) -> f64 {
    (0.3 * x as f64 + 0.1).sin() * (TAU * 1.5 * time).cos() * (-0.2 * time).exp()
}

fn create_snapshots() -> Array2<f64> {
    Array2::from_shape_fn((60, 24), |(step, x)| evaluate_wave(0.05 * step as f64, x))
}

#[test]
fn the_wave_is_found_in_every_layout() {
    let (shell, times) = (Shell::new(), Array1::linspace(0.0, 2.95, 60).into_dyn());
    shell.save("rows.npy", [("u", create_snapshots().into_dyn())]);
    shell.save("columns.npy", [("u", create_snapshots().reversed_axes().into_dyn())]);
    shell.save("series.npy", [("u", create_snapshots().column(0).to_owned().into_dyn())]);
    shell.save(
        "images.npy",
        [("u", create_snapshots().into_shape_with_order(vec![60, 4, 6]).unwrap())],
    );
    shell.save("named.npz", [("u", create_snapshots().reversed_axes().into_dyn()), ("t", times)]);
    let uneven = (0..80).map(|step| 0.05 * step as f64 + 0.02 * (step as f64).sin());
    let rows: String =
        uneven.map(|t| format!("{t},{},{}\n", evaluate_wave(t, 0), evaluate_wave(t, 5))).collect();
    std::fs::write(shell.path("uneven.csv"), format!("time,a,b\n{rows}")).unwrap();
    let lines = [
        "rows.npy --dt 0.05",
        "columns.npy --dt 0.05 --time-axis 1",
        "series.npy --dt 0.05",
        "images.npy --dt 0.05",
        "named.npz",
        "uneven.csv",
    ];
    for line in lines {
        let found = shell.run_json(&format!("dmd {line} --out model --plot modes.svg"));
        assert_eq!(found["eigenvalues"].as_array().unwrap().len(), 2, "{line}");
        assert_near(&found["frequencies"][0], 1.5, 1e-8);
        assert_near(&found["growth_rates"][1], -0.2, 1e-7);
        assert!(found["reconstruction_relative_l2"].as_f64().unwrap() < 1e-8, "{line}");
        let forecast = DmdModel::load(shell.path("model")).unwrap().forecast(&[5.0]).unwrap();
        assert!((forecast[[0, 0]] - evaluate_wave(5.0, 0)).abs() < 1e-8, "{line}");
        assert!(std::fs::read_to_string(shell.path("modes.svg")).unwrap().contains("Mode 1"));
    }
    shell.assert_refuses("dmd uneven.csv --method exact", "uneven");
}

#[test]
fn a_reduced_rank_is_reported_and_bad_input_is_refused() {
    let (shell, mut holed) = (Shell::new(), create_snapshots());
    holed[[3, 4]] = f64::INFINITY;
    shell.save("holed.npy", [("u", holed.into_dyn())]);
    shell.save("zeros.npy", [("u", Array2::zeros((9, 4)).into_dyn())]);
    shell.save(
        "two.npz",
        [("u", create_snapshots().into_dyn()), ("v", create_snapshots().into_dyn())],
    );
    assert_eq!(shell.run_json("dmd zeros.npy --plot zeros.png")["rank"], 0);
    let notes = shell.run_command("dmd two.npz --field u,v --rank 9").stderr;
    assert!(String::from_utf8_lossy(&notes).contains("cut from 9 to 2"));
    shell.assert_refuses("dmd holed.npy", "time 3, channel 4");
    shell.assert_refuses("dmd two.npz", "--field");
    shell.assert_refuses("dmd zeros.npy --time-axis 2", "only 2 axes");
    shell.assert_refuses("dmd zeros.npy --dt 0", "time step");
    shell.assert_refuses("dmd zeros.npy --out zeros.npy", "overwritten");
}

#[test]
fn masks_indices_temperatures_and_missing_files_leave_the_frequency_alone() {
    let (shell, mut spoilt) = (Shell::new(), create_snapshots());
    let mask = Array1::from_shape_fn(24, |x| f64::from(x == 5));
    spoilt.column_mut(5).assign(&Array1::from_shape_fn(60, |step| 9.0 * (step as f64).cos()));
    shell.save("masked.npz", [("u", spoilt.into_dyn()), ("mask", mask.into_dyn())]);
    let table = |name: &str, header: &str, first: fn(usize, f64) -> String| {
        let times = (0..60).map(|step| (step, 0.05 * step as f64));
        let rows = times.map(|(step, t)| format!("{},{}\n", first(step, t), evaluate_wave(t, 0)));
        std::fs::write(shell.path(name), format!("{header},a\n{}", String::from_iter(rows)))
            .unwrap();
    };
    table("unit.csv", ",time_s", |step, t| format!("{step},{t}"));
    table("index.csv", ",t", |step, t| format!("{step},{t}"));
    table("warm.csv", "T", |_, t| (-0.1 * (-0.2 * t).exp()).to_string());
    for step in (0..60).filter(|&step| step != 17) {
        let rows = (0..6).map(|x| format!("{x},0,{}\n", evaluate_wave(0.05 * step as f64, x)));
        let text = format!("x,y,u\n{}", String::from_iter(rows));
        std::fs::write(shell.path(&format!("f_{step:03}.csv")), text).unwrap();
    }
    let lines = ["masked.npz --dt 0.05", "unit.csv", "index.csv", "f_*.csv --field u --dt 0.05"];
    for (line, rank) in lines.map(|line| (line, 2)).into_iter().chain([("warm.csv --dt 0.05", 3)]) {
        let found = shell.run_json(&format!("dmd {line}"));
        assert_eq!(found["rank"], rank, "{line}");
        let frequencies = found["frequencies"].as_array().unwrap().iter();
        let highest = frequencies.map(|it| it.as_f64().unwrap()).fold(0.0, f64::max);
        assert!((highest - 1.5).abs() < 1e-6, "{line}: {found}");
    }
    shell.assert_refuses("dmd warm.csv", "--times T");
}
