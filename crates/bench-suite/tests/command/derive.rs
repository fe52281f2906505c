use std::f64::consts::TAU;

use ndarray::{Array2, ArrayD, Axis, array, concatenate, s, stack};
use sciml_data::fields::jittered_grid;
use serde_json::json;

use crate::shell::Shell;

fn create_grid(cells: &[usize], jitter: f64) -> Array2<f64> {
    jittered_grid(cells, &vec![1.0; cells.len()], jitter, 1).unwrap()
}

/// x² + 3xy, whose Laplacian is 2.
fn quadratic(points: &Array2<f64>) -> ArrayD<f64> {
    points.map_axis(Axis(1), |p| p[0] * p[0] + 3.0 * p[0] * p[1]).into_dyn()
}

fn save(shell: &Shell, name: &str, points: &Array2<f64>) {
    shell.save(name, [("points", points.clone().into_dyn()), ("u", quadratic(points))]);
}

fn are_all_near<'a>(values: impl IntoIterator<Item = &'a f64>, exact: f64, within: f64) -> bool {
    values.into_iter().all(|value| (value - exact).abs() < within)
}

#[test]
fn each_operator_is_written_under_its_name_in_every_format() {
    let (shell, points) = (Shell::new(), create_grid(&[12, 12], 0.7));
    save(&shell, "in.csv", &points);
    for out in ["out.npz", "out.csv", "out.vtu"] {
        let report = shell.run_json(&format!("derive in.csv --field U --op value,gradient,laplacian,hessian --out {out} --plot p.png --threads 1"));
        assert_eq!((&report["targets"], &report["unsolved"]), (&json!(144), &json!([])));
    }
    let arrays = shell.load("out.npz");
    assert_eq!(arrays.points(&[]).unwrap(), points);
    assert!(are_all_near(&(arrays.array("value").unwrap() - quadratic(&points)), 0.0, 1e-12));
    assert!(are_all_near(
        &(arrays.array("gradient").unwrap() - points.dot(&array![[2.0, 3.0], [3.0, 0.0]])),
        0.0,
        1e-10
    ));
    assert!(are_all_near(
        &(arrays.array("hessian").unwrap() - array![[2.0, 3.0], [3.0, 0.0]]),
        0.0,
        1e-9
    ));
    assert!(are_all_near(shell.load("out.csv").array("hessian_xy").unwrap(), 3.0, 1e-9));
    assert!(std::fs::read(shell.path("p.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn planar_data_in_three_coordinates_is_fitted_in_its_plane() {
    let (shell, plane) = (Shell::new(), create_grid(&[10, 10], 0.5));
    let (x, z, level) = (plane.column(0), plane.column(1), plane.column(0).mapv(|_| 7.0));
    let (points, velocity) = (stack![Axis(1), x, level, z], stack![Axis(1), -&z, level, &x + &z]);
    shell.save("in.npz", [("points", points.clone().into_dyn()), ("v", velocity.into_dyn())]);
    let output =
        shell.run_command("derive in.npz --field v --op curl,divergence,gradient --out out.csv");
    assert!(String::from_utf8_lossy(&output.stderr).contains("y = 7"));
    let table = shell.load("out.csv");
    for (column, exact) in [
        ("curl", 2.0),
        ("divergence", 1.0),
        ("gradient_xz", -1.0),
        ("gradient_zy", 0.0),
        ("y", 7.0),
    ] {
        assert!(are_all_near(table.array(column).unwrap(), exact, 1e-10), "{column}");
    }
    shell.save("off.npy", [("points", (points + 1.0).into_dyn())]);
    shell.assert_refuses(
        "derive in.npz --field v --op curl --at off.npy --out out.csv",
        "row 0 of the targets has y = 8",
    );
}

#[test]
fn masked_samples_are_left_out_and_far_targets_are_listed() {
    let (shell, points) = (Shell::new(), create_grid(&[20, 20], 0.5));
    let mask = ArrayD::from_shape_fn(vec![400], |row| f64::from(row[0] % 9 == 0));
    shell.save(
        "in.npz",
        [
            ("points", points.clone().into_dyn()),
            ("u", quadratic(&points) + &mask * 1e6),
            ("mask", mask),
        ],
    );
    shell.save("at.csv", [("points", array![[0.5, 0.5], [9.0, 9.0], [0.1, 0.9]].into_dyn())]);
    assert_eq!(
        shell.run_json("derive in.npz --field u --op laplacian --at at.csv --out out.npz")["unsolved"],
        json!([1])
    );
    let found = shell.load("out.npz").array("laplacian").unwrap().clone();
    assert!(found[1].is_nan() && are_all_near(found.slice(s![..;2]), 2.0, 1e-9));
}

#[test]
fn hard_clouds_hold_through_the_command() {
    let (shell, base) = (Shell::new(), create_grid(&[30, 30], 0.6));
    let mut wall = base.clone();
    wall.slice_mut(s![..500, 0]).fill(0.0);
    let clouds = [
        wall,
        concatenate![
            Axis(0),
            base,
            base,
            base.mapv(f64::next_up),
            Array2::from_elem((200, 2), 0.5)
        ],
        concatenate![Axis(0), base, array![[1e7, 1e7]]],
        concatenate![Axis(0), base, &base * 0.03, &base * 0.001],
        create_grid(&[300, 6], 0.0),
        create_grid(&[3, 3], 0.0),
    ];
    for (index, points) in clouds.iter().enumerate() {
        save(&shell, "in.npz", points);
        let report = shell.run_json("derive in.npz --field u --op laplacian --out out.npz");
        assert_eq!(report["unsolved"], if index == 2 { json!([900]) } else { json!([]) });
        assert!(
            are_all_near(
                shell
                    .load("out.npz")
                    .array("laplacian")
                    .unwrap()
                    .iter()
                    .filter(|value| !value.is_nan()),
                2.0,
                1e-8
            ),
            "cloud {index}"
        );
    }
    for (points, exact) in [(&base + array![5e5, 4e6], 2.0), (&base * 1e-9, 2e18)] {
        shell.save("in.npz", [("points", points.into_dyn()), ("u", quadratic(&base))]);
        shell.run_json("derive in.npz --field u --op laplacian --out out.npz");
        assert!(are_all_near(
            shell.load("out.npz").array("laplacian").unwrap(),
            exact,
            1e-3 * exact
        ));
    }
    let (moved, wave) = (&base - 3.0, base.column(0).mapv(|x| (TAU * x).sin()));
    shell.save("in.npz", [("points", moved.into_dyn()), ("u", wave.clone().into_dyn())]);
    shell.run_json("derive in.npz --field u --op laplacian --periodic 1,1 --order 4 --out out.npz");
    assert!(are_all_near(
        &(shell.load("out.npz").array("laplacian").unwrap() + wave * TAU * TAU),
        0.0,
        0.02
    ));
}

#[test]
fn bad_input_gets_a_message_and_leaves_earlier_results_alone() {
    let (shell, mut points) = (Shell::new(), create_grid(&[6, 6], 0.5));
    save(&shell, "good.npz", &points);
    save(&shell, "few.csv", &create_grid(&[2, 2], 0.5));
    save(&shell, "line.npz", &points.dot(&array![[1.0, 2.0], [0.0, 0.0]]));
    points[[4, 1]] = f64::NAN;
    save(&shell, "nan.npz", &points);
    std::fs::write(shell.path("cut.npz"), &std::fs::read(shell.path("good.npz")).unwrap()[..500])
        .unwrap();
    std::fs::write(shell.path("out.csv"), "earlier").unwrap();
    for (arguments, words) in [
        (
            "few.csv --field u --op value",
            "found 4 usable points, but order 2 in 2D needs at least 6",
        ),
        ("nan.npz --field u --op value", "row 4"),
        ("line.npz --field u --op value", "one line"),
        ("few.csv --field w --op value", "x, y, u"),
        ("cut.npz --field u --op value", "cut.npz"),
        ("good.npz --field u --op curl", "2 components"),
        ("good.npz --field u --op laplacian --order 1", "raise the order"),
        ("good.npz --field u --op value --periodic 1", "one for each"),
        ("good.npz --field u --op value --plot p.gif", "png"),
        ("good.npz --field u --op value --at out.csv", "is an input"),
    ] {
        shell.assert_refuses(&format!("derive {arguments} --out out.csv"), words);
    }
    assert_eq!(std::fs::read(shell.path("out.csv")).unwrap(), b"earlier");
}

#[test]
fn more_neighbours_damp_noise() {
    let (shell, points) = (Shell::new(), create_grid(&[30, 30], 0.7));
    let noise = ndarray::Array1::from_shape_fn(900, |row| 1e-3 * (row.pow(2) as f64).sin());
    shell
        .save("in.npz", [("points", points.clone().into_dyn()), ("u", quadratic(&points) + noise)]);
    let [narrow, wide] = ["--neighbours 6", "--neighbours 60"].map(|option| {
        shell.run_json(&format!("derive in.npz --field u --op laplacian --out out.npz {option}"));
        (shell.load("out.npz").array("laplacian").unwrap() - 2.0).pow2().sum().sqrt()
    });
    assert!(wide < 0.2 * narrow, "{wide} and {narrow}");
}

#[test]
fn stated_units_of_length_are_reconciled() {
    let shell = Shell::new();
    let rows = create_grid(&[8, 8], 0.5);
    let rows =
        String::from_iter(rows.outer_iter().map(|p| format!("{},{},{}\n", p[0], p[1], p[0])));
    for (name, text) in [
        ("mm.csv", format!("x (mm),y (mm),u\n{rows}")),
        ("mixed.csv", format!("x (mm),y (m),u\n{rows}")),
        ("probe.csv", "x (m),y (m)\n0.0005,0.0004\n".into()),
    ] {
        std::fs::write(shell.path(name), text).unwrap();
    }
    shell.run_json("derive mm.csv --field u --op value --at probe.csv --out out.npz");
    assert!(are_all_near(shell.load("out.npz").array("value").unwrap(), 0.5, 1e-12));
    shell.run_json("derive mixed.csv --field u --op gradient --out out.npz");
    assert!(are_all_near(
        shell.load("out.npz").array("gradient").unwrap().slice(s![.., 0]),
        1.0,
        1e-9
    ));
    // The Laplacian of y², with y in metres, per mm².
    let rows = create_grid(&[8, 8], 0.5);
    let rows = rows.outer_iter().map(|p| format!("{},{},{}\n", p[0], p[1], 1e6 * p[1] * p[1]));
    std::fs::write(
        shell.path("mixed.csv"),
        "x (mm),y (m),u\n".to_owned() + &String::from_iter(rows),
    )
    .unwrap();
    shell.run_json("derive mixed.csv --field u --op laplacian --out out.npz");
    assert!(are_all_near(shell.load("out.npz").array("laplacian").unwrap(), 2.0, 1e-5));
}

#[test]
fn copies_that_differ_by_the_rounding_of_single_precision_are_duplicates() {
    let (shell, nodes) = (Shell::new(), create_grid(&[12, 12], 0.5));
    let shifts = sciml_data::fields::uniform_cloud(8 * 144, &[2e-7; 2], 1).unwrap();
    let points = concatenate(Axis(0), &[nodes.view(); 8]).unwrap() + shifts;
    let mut data = sciml_data::Dataset::new();
    data.insert("u", quadratic(&points)).kind = sciml_data::NumberKind::Float32;
    data.insert("points", points).kind = sciml_data::NumberKind::Float32;
    sciml_data::write(shell.path("in.npz"), &data).unwrap();
    shell.run_json("derive in.npz --field u --op laplacian --out out.npz");
    assert!(are_all_near(shell.load("out.npz").array("laplacian").unwrap(), 2.0, 0.01));
}
