use ndarray::{Array, Array2, Array3, ArrayD, array, s};

use crate::shell::{Shell, assert_near};

fn create_grid() -> Array2<f64> {
    Array2::from_shape_fn((100, 2), |(row, axis)| [row % 10, row / 10][axis] as f64)
}

/// The grid, and a copy that drifts by (0.3, 0.4) a frame.
fn create_drift() -> [Array3<f64>; 2] {
    let still = create_grid().broadcast((4, 100, 2)).unwrap().to_owned();
    let steps = Array3::from_shape_fn((4, 1, 2), |(t, _, axis)| t as f64 * [0.3, 0.4][axis]);
    [&still + &steps, still]
}

fn create_shell_with(a: ArrayD<f64>, b: ArrayD<f64>) -> Shell {
    let shell = Shell::new();
    shell.save("a.npy", [("points", a)]);
    shell.save("b.npy", [("points", b)]);
    shell
}

#[test]
fn a_shifted_grid_has_the_closed_form_scores() {
    let shell =
        create_shell_with(create_grid().into_dyn(), (create_grid() + array![0.3, 0.4]).into_dyn());
    let scores = shell.run_json("compare a.npy b.npy --plot p.png");
    for (key, exact) in [("mse", 0.125), ("supremum", 0.5), ("w1", 0.5), ("w2", 0.5)] {
        assert_near(&scores[key], exact, 1e-10);
    }
    assert_near(&scores["hausdorff"], 0.5, 1e-10);
    assert_near(&scores["sinkhorn"], 0.25, 1e-4);
    assert!(scores["duality_gap"]["w2"].as_f64().unwrap().abs() < 1e-10);
    assert!(std::fs::read(shell.path("p.png")).unwrap().starts_with(b"\x89PNG"));
}

#[test]
fn a_box_that_changes_wraps_each_frame_by_its_own_lengths() {
    let shell = Shell::new();
    // In each frame the two particles face each other across the seam, 1 apart.
    for (name, positions) in [("a.dump", [0.5, 0.5]), ("b.dump", [9.5, 11.5])] {
        let frames = [10, 12].into_iter().zip(positions).map(|(side, x)| {
            format!(
                "ITEM: TIMESTEP\n{side}\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS pp pp pp\n\
                 0 {side}\n0 5\n0 5\nITEM: ATOMS id x y z\n1 {x} 1 1\n"
            )
        });
        std::fs::write(shell.path(name), String::from_iter(frames)).unwrap();
    }
    let series =
        &shell.run_json("compare a.dump b.dump --metric supremum")["per_frame"]["supremum"];
    [0, 1].iter().for_each(|frame| assert_near(&series[frame], 1.0, 1e-12));
    assert_near(&shell.run_json("compare a.dump@1 b.dump@1")["supremum"], 1.0, 1e-12);
    let refusal = dd_baselines::Motion::from_dataset(&shell.load("a.dump")).err().unwrap();
    assert!(refusal.to_string().contains("one box"), "{refusal}");
}

#[test]
fn weights_are_normalised_and_unequal_sets_get_no_paired_score() {
    let shell = Shell::new();
    std::fs::write(shell.path("a.csv"), "X;Y;Weights\n0;0;3\n4;0;1\n").unwrap();
    std::fs::write(shell.path("b.csv"), "x,y\n0,0\n").unwrap();
    let scores = shell.run_json("compare a.csv b.csv --bandwidth 2 --plot p.svg");
    assert_near(&scores["w1"], 1.0, 1e-12);
    assert_near(&scores["w2"], 2.0, 1e-12);
    assert_near(&scores["mmd"], (2.0 * (1.0 - (-2f64).exp())).sqrt() / 4.0, 1e-12);
    assert!(scores.get("mse").is_none());
    shell.assert_refuses("compare a.csv b.csv --metric mse", "equally many");
}

#[test]
fn a_few_points_in_many_dimensions_are_not_transposed() {
    for rows in [1, 5] {
        let shell = create_shell_with(ArrayD::zeros(vec![1, 16]), ArrayD::ones(vec![rows, 16]));
        assert_near(&shell.run_json("compare a.npy b.npy --metric w2")["w2"], 4.0, 1e-12);
    }
}

#[test]
fn a_periodic_box_gives_the_minimum_image() {
    let shell = create_shell_with(array![[0.1, 0.0]].into_dyn(), array![[0.9, 0.0]].into_dyn());
    assert_near(&shell.run_json("compare a.npy b.npy --periodic 1,0")["w1"], 0.2, 1e-12);
}

#[test]
fn trajectories_get_a_series_and_its_mean() {
    let [a, b] = create_drift();
    let scores = create_shell_with(a.into_dyn(), b.into_dyn())
        .run_json("compare a.npy b.npy --metric w2,mse --plot p.png");
    assert_near(&scores["w2"], 0.75, 1e-10);
    assert_near(&scores["per_frame"]["w2"][3], 1.5, 1e-10);
    assert_near(&scores["per_frame"]["mse"][2], 0.5, 1e-10);
}

#[test]
fn particles_not_yet_emitted_count_in_neither_trajectory() {
    let [mut a, mut b] = create_drift();
    a.slice_mut(s![..2, 50.., ..]).fill(1e6);
    b.slice_mut(s![..2, 50.., ..]).fill(f64::NAN);
    let valid = b.slice(s![.., .., 0]).mapv(|x| f64::from(x.is_finite()));
    let shell = create_shell_with(a.into_dyn(), b.clone().into_dyn());
    let zeros = b.mapv(|x| if x.is_nan() { 0.0 } else { x });
    shell.save("b.npz", [("points", zeros.into_dyn()), ("valid", valid.into_dyn())]);
    for truth in ["b.npy", "b.npz"] {
        assert_near(&shell.run_json(&format!("compare a.npy {truth}"))["w2"], 0.75, 1e-10);
    }
}

#[test]
fn bad_sets_are_refused() {
    let [mut diverged, truth] = create_drift();
    diverged[[2, 7, 0]] = f64::NAN;
    let shell = create_shell_with(diverged.clone().into_dyn(), truth.into_dyn());
    shell.save("grid.npy", [("points", create_grid().into_dyn())]);
    shell.save("nan.npy", [("points", diverged.slice(s![2, .., ..]).to_owned().into_dyn())]);
    shell.save("space.npy", [("points", ArrayD::zeros(vec![10, 3]))]);
    shell.save("empty.npy", [("points", ArrayD::zeros(vec![0, 2]))]);
    let weights = Array::linspace(-1.0, 5.0, 100).into_dyn();
    shell.save("negative.npz", [("points", create_grid().into_dyn()), ("weights", weights)]);
    for (arguments, words) in [
        ("a.npy b.npy", "particle 7 of a.npy turns NaN in frame 2"),
        ("grid.npy b.npy", "b.npy is a trajectory"),
        ("nan.npy grid.npy", "row 7"),
        ("space.npy grid.npy", "3 coordinates"),
        ("empty.npy grid.npy", "empty"),
        ("negative.npz grid.npy", "weight -1"),
        ("grid.npy grid.npy --epsilon -1", "must be"),
        ("grid.npy grid.npy --metric emd", "hausdorff"),
    ] {
        shell.assert_refuses(&format!("compare {arguments}"), words);
    }
}

#[test]
fn clouds_are_paired_by_their_ids_and_measured_in_one_unit() {
    let shell = Shell::new();
    std::fs::write(shell.path("a.csv"), "id,x (mm),y (mm)\n7,0,0\n3,1000,0\n5,0,2000\n").unwrap();
    std::fs::write(shell.path("b.csv"), "id,x (m),y (cm)\n3,1,0\n5,0,200\n7,0.004,0.3\n").unwrap();
    assert_near(&shell.run_json("compare a.csv b.csv --metric supremum")["supremum"], 5.0, 1e-9);
}
