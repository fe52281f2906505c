use ndarray::{Array1, Array2, ArrayD};
use sciml_data::fields::{RandomFields, jittered_grid};

use crate::shell::{Shell, assert_near};

/// Points, fields and Burgers' operator on them.
pub fn burgers(points: usize, samples: usize) -> [(&'static str, ArrayD<f64>); 3] {
    let (points, fields) = (
        jittered_grid(&[points], &[1.0], 0.8, 1).unwrap(),
        RandomFields::new(samples, &[1.0], 0.1, 2).unwrap(),
    );
    let (inputs, outputs) =
        (fields.values(points.view()).unwrap(), fields.burgers(points.view(), 0.02).unwrap());
    [("points", points.into_dyn()), ("inputs", inputs.into_dyn()), ("outputs", outputs.into_dyn())]
}

#[test]
fn a_learned_operator_predicts_on_another_cloud() {
    let (shell, other) = (Shell::new(), burgers(170, 3));
    shell.save("train.npz", burgers(100, 30));
    shell.save("other.npz", other.clone());
    let report = shell.run_json("learn train.npz --periodic 1 --out model --plot fit.svg");
    assert_eq!(report["equation"].as_object().unwrap().len(), 2);
    assert_near(&report["equation"]["u_xx"], 0.02, 1e-3);
    assert_near(&report["equation"]["u*u_x"], -1.0, 1e-3);
    shell.run_json("predict model other.npz --out out.npy");
    let errors = &shell.load("out.npy").get_variables()[0].values - &other[2].1;
    assert!(errors.shape() == [3, 170] && errors.pow2().sum() < 1e-6 * other[2].1.pow2().sum());
}

#[test]
fn transposed_snapshots_under_other_names_print_their_equation() {
    let (shell, x, t) =
        (Shell::new(), Array1::linspace(-3.0, 3.0, 90), Array1::linspace(1.0, 2.0, 30));
    let u = Array2::from_shape_fn((90, 30), |(i, n)| {
        f64::exp(-f64::powi(x[i] - 0.5 * t[n], 2) / (0.8 * t[n])) / t[n].sqrt()
    });
    shell.save("heat.npz", [("X", x.into_dyn()), ("t", t.into_dyn()), ("sol", u.into_dyn())]);
    let output = shell.run_command(
        "learn heat.npz --points x --times T --snapshots sol --map linear --out model",
    );
    assert!(
        String::from_utf8_lossy(&output.stdout).starts_with("u_t = −0.5 u_x + 0.2 u_xx\n"),
        "{output:?}"
    );
    assert!(shell.run_json("learn heat.npz --out model")["equation"]["u_xx"].is_f64());
    shell.assert_refuses("learn heat.npz --labels none --out model", "X, t, sol");
    shell.assert_refuses("learn heat.npz --snapshots sol --times t --out heat.npz", "is an input");
    shell.assert_refuses("predict heat.npz heat.npz --out out.npy", "cannot read the model");
}

#[test]
fn a_cubic_law_is_found_by_default_and_integrated_from_a_new_start() {
    // u_t = u − u³ at each point.
    let solution = |start: f64, t: f64| {
        start / (start * start + (1.0 - start * start) * (-2.0 * t).exp()).sqrt()
    };
    let (shell, x, t) =
        (Shell::new(), Array1::<f64>::linspace(0.0, 9.0, 120), Array1::linspace(0.0, 2.0, 41));
    let u = Array2::from_shape_fn((41, 120), |(n, i)| {
        solution(x[i].sin() + 0.6 * (2.3 * x[i]).cos(), t[n])
    });
    shell.save(
        "data.npz",
        [("points", x.clone().into_dyn()), ("times", t.into_dyn()), ("snapshots", u.into_dyn())],
    );
    let report = shell.run_json("learn data.npz --out model");
    assert_eq!(
        (report["equation"].as_object().unwrap().len(), &report["sparse_law"]),
        (2, &true.into())
    );
    assert_near(&report["equation"]["u*u*u"], -1.0, 1e-3);

    let start = (&x * 0.2).insert_axis(ndarray::Axis(0));
    shell.save("new.npz", [("points", x.into_dyn()), ("inputs", start.clone().into_dyn())]);
    shell.run_json("predict model new.npz --until 3 --frames 2 --out out.npy");
    let frames = shell.load("out.npy").get_variables()[0].values.clone();
    assert_eq!(frames.shape(), [1, 2, 120]);
    assert!((0..120).all(|i| (frames[[0, 0, i]] - solution(start[[0, i]], 1.5)).abs() < 1e-3));
    shell.assert_refuses("predict model new.npz --until -1 --out out.npy", "--until is -1");
}

#[test]
fn masked_samples_take_no_part_in_learning_or_predicting() {
    let (shell, [points, (_, mut inputs), (_, exact)]) = (Shell::new(), burgers(100, 60));
    let mask = Array1::from_shape_fn(100, |point| f64::from(point % 17 == 3)).into_dyn();
    inputs += &(&mask * 50.0);
    let outputs = &exact + &mask * 1e4;
    shell.save(
        "data.npz",
        [points, ("inputs", inputs), ("outputs", outputs), ("mask", mask.clone())],
    );
    let maps = [("quadratic", 0.01), ("mlp --order 4 --epochs 60", 0.2)];
    for (map, within) in &maps[..1 + usize::from(cfg!(feature = "torch"))] {
        shell.run_json(&format!("learn data.npz --periodic 1 --map {map} --out model"));
        shell.run_json("predict model data.npz --out out.npy");
        let errors = &shell.load("out.npy").get_variables()[0].values - &exact;
        let shown = errors.iter().zip(mask.iter().cycle()).filter(|(_, flag)| **flag == 0.0);
        let error = shown.map(|(error, _)| error * error).sum::<f64>() / exact.pow2().sum();
        assert!(error.sqrt() < *within, "{map}: {error}");
    }
}

#[test]
fn snapshots_may_lie_on_a_grid_or_be_a_square_that_is_turned() {
    let (shell, t) = (Shell::new(), Array1::<f64>::linspace(0.0, 1.0, 40));
    let (x, y) = (Array1::<f64>::linspace(0.0, 3.0, 40), Array1::<f64>::linspace(0.0, 3.0, 30));
    let heat = |x: f64, t: f64| (-(x - 1.4).powi(2) / (0.4 * (t + 0.5))).exp() / (t + 0.5).sqrt();
    let line = Array2::from_shape_fn((40, 40), |(i, n)| heat(x[i], t[n]));
    let plane = ndarray::Array3::from_shape_fn((40, 30, 40), |(n, j, i)| {
        heat(x[i], t[n]) * heat(y[j], t[n])
    });
    let [x, y, t] = [("x", x), ("y", y), ("times", t)].map(|(name, list)| (name, list.into_dyn()));
    shell.save("line.npz", [x.clone(), t.clone(), ("snapshots", line.into_dyn())]);
    shell.save("plane.npz", [x, y, t, ("snapshots", plane.into_dyn())]);
    for (file, term) in [("line", "u_xx"), ("plane", "u_yy")] {
        let report = shell.run_json(&format!("learn {file}.npz --map linear --out model"));
        assert_near(&report["equation"][term], 0.1, 0.01);
    }
}

#[test]
fn a_cloud_that_the_models_period_would_fold_is_refused() {
    let (shell, [(_, points), inputs, _]) = (Shell::new(), burgers(100, 2));
    shell.save("train.npz", burgers(100, 30));
    shell.save("wide.npz", [("points", points * 2.0), inputs]);
    shell.run_json("learn train.npz --periodic 1 --out model");
    shell.assert_refuses("predict model wide.npz --out out.npy", "its period is 1");
    shell.run_json("predict model wide.npz --periodic 2 --out out.npy");
}
