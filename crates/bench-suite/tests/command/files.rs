//! `info`, `convert`, and each written format in each subcommand.

use std::f64::consts::TAU;

use ndarray::{Array1, Array2};
use serde_json::json;

use crate::shell::Shell;

#[test]
fn info_shows_coordinates_fields_units_masks_and_frames() {
    let shell = Shell::new();
    let table = "time,x [mm],y [mm],u [m/s],valid\n0,0,0,1,1\n0,1,2,2,0\n5,0,0,3,1\n5,1,2,4,1\n";
    std::fs::write(shell.path("a.csv"), table).unwrap();
    let file = shell.run_json("info a.csv");
    assert_eq!([&file["coordinates"], &file["times"]], [&json!(["x", "y"]), &json!([0.0, 5.0])]);
    assert_eq!(file["units"], json!({"x": "mm", "y": "mm", "u": "m/s"}));
    assert_eq!([&file["masks"], &file["points"]], [&json!({"valid": 1}), &json!(2)]);
    shell.assert_refuses("convert a.csv a.vtu", "select one frame as FILE@N");
    assert_eq!(shell.run_json("convert a.csv@1 a.vtu")["frames"], 1);
}

#[test]
fn a_wave_gives_the_same_results_from_every_format() {
    let (shell, x, times) =
        (Shell::new(), Array1::linspace(0.0, TAU, 48), Array1::linspace(0.0, 3.0, 40));
    let u = Array2::from_shape_fn((40, 48), |(t, n)| {
        let phase = x[n] - 0.7 * times[t];
        phase.sin() + 0.3 * (2.0 * phase).cos()
    });
    let time_step = times[1];
    shell.save("wave.npz", [("x", x.into_dyn()), ("times", times.into_dyn()), ("u", u.into_dyn())]);
    for extension in ["nc", "h5", "parquet", "csv", "pvd"] {
        let name = format!("a.{extension}");
        shell.run_json(&format!("convert wave.npz {name}"));
        let speed =
            &shell.run_json(&format!("learn {name} --snapshots u --out a.json"))["equation"]["u_x"];
        assert!((speed.as_f64().unwrap() + 0.7).abs() < 1e-2, "{extension}: {speed}");
        let modes = shell.run_json(&format!("dmd {name} --field u"));
        assert!((modes["frequencies"][0].as_f64().unwrap().abs() * TAU - 0.7).abs() < 1e-6);
        assert!((modes["dt"].as_f64().unwrap() - time_step).abs() < 1e-12);
        assert_eq!(shell.run_json(&format!("compare {name}@0 {name}@3 --metric mse"))["mse"], 0.0);
        let line = format!("derive {name}@0 --field u --op gradient --out g.npz");
        assert_eq!(shell.run_json(&line)["targets"], 48, "{extension}");
    }
}
