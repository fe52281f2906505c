use crate::{learn::burgers, shell::Shell};

#[cfg(not(feature = "torch"))]
#[test]
fn without_libtorch_a_network_says_how_to_get_it() {
    let shell = Shell::new();
    shell.save("train.npz", burgers(40, 10));
    shell.assert_refuses("learn train.npz --map mlp --out model", "make build");
}

#[cfg(feature = "torch")]
mod with_libtorch {
    use std::{fs, process::Command, thread, time::Duration};

    use ndarray::{Array1, Array2, Axis};
    use sciml_data::{Dataset, NumberKind};

    use super::{Shell, burgers};

    #[test]
    fn a_killed_run_resumes_to_the_same_model_which_predicts_on_another_cloud() {
        let (shell, other) = (Shell::new(), burgers(170, 3));
        shell.save("train.npz", burgers(100, 90));
        shell.save("other.npz", other.clone());
        let line = "learn train.npz --map mlp --periodic 1 --order 4 --epochs 60 --seed 3";
        let whole = shell.run_json(&format!("{line} --out whole --plot fit.svg"));
        assert!(whole["test_relative_l2"].as_f64().unwrap() < 0.05, "{whole}");

        let mut command = Command::new(env!("CARGO_BIN_EXE_sciml"));
        command.current_dir(&shell.0).env_clear().args(line.split(' ')).args(["--out", "model"]);
        let mut run = command.spawn().unwrap();
        while !shell.path("model.checkpoint").exists() {
            assert!(run.try_wait().unwrap().is_none(), "the run ended with no checkpoint");
            thread::sleep(Duration::from_millis(1));
        }
        run.kill().and_then(|()| run.wait()).unwrap();
        shell.assert_refuses(
            &format!("{line} --out model --resume").replace("60", "61"),
            "epochs is 60",
        );
        assert!(shell.run_json(&format!("{line} --out model --resume"))["resumed_after"] != 0);
        assert!(fs::read(shell.path("model")).unwrap() == fs::read(shell.path("whole")).unwrap());
        assert!(!shell.path("model.checkpoint").exists());

        shell.run_json("predict model other.npz --out out.npy --device cpu");
        let errors = &shell.load("out.npy").get_variables()[0].values - &other[2].1;
        assert!(errors.shape() == [3, 170] && errors.pow2().sum() < 0.01 * other[2].1.pow2().sum());
    }

    #[test]
    fn a_copy_of_the_command_alone_still_finds_its_companion() {
        let shell = Shell::new();
        shell.save("train.npz", burgers(40, 10));
        let line =
            "cp \"$SCIML\" copy; ./copy learn train.npz --order 2 --map mlp --epochs 1 --out m";
        assert!(shell.run_script(line).status.success() && shell.path("m").exists());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn the_command_starts_without_libtorch() {
        let loaded = String::from_utf8(Shell::new().run_script("ldd \"$SCIML\"").stdout).unwrap();
        assert!(loaded.contains("libc.so") && !loaded.contains("libtorch"), "{loaded}");
    }

    #[test]
    fn integer_labels_are_classes_and_floats_are_quantities() {
        let (shell, [(_, points), (_, waves), _]) = (Shell::new(), burgers(40, 150));
        let levels = Array1::from_shape_fn(150, |sample| [-3.0, 5.0, 9.0][sample % 3]);
        let mut data = Dataset::new();
        data.insert("points", points);
        data.insert("inputs", waves / 5.0 + levels.view().insert_axis(Axis(1)));
        data.insert("labels", levels.clone()).kind = NumberKind::Integer;
        data.insert("level", &levels + 0.5);
        sciml_data::write(shell.path("data.npz"), &data).unwrap();

        let report =
            shell.run_json("learn data.npz --map deep --epochs 20 --out model --plot fit.png");
        assert_eq!(report["test_accuracy"], 1.0);
        shell.run_json("predict model data.npz --out out.npz");
        let found = shell.load("out.npz");
        let labels = found.get_variable("labels").unwrap();
        assert!(labels.kind == NumberKind::Integer && labels.values == levels.view().into_dyn());
        assert_eq!(found.array("probabilities").unwrap().shape(), [150, 3]);

        shell.run_json(
            "learn data.npz --labels level --map mlp --epochs 40 --out model --plot fit.svg",
        );
        shell.run_json("predict model data.npz --out out.npy");
        let errors = &shell.load("out.npy").get_variables()[0].values - (levels + 0.5);
        assert!(errors.shape() == [150] && errors.iter().all(|error| error.abs() < 1.0));
    }

    #[test]
    fn snapshots_give_a_network_for_the_rate() {
        let (shell, x, t) =
            (Shell::new(), Array1::linspace(0.0, 6.0, 50), Array1::linspace(0.0, 3.0, 40));
        let evaluate_wave = |shape: fn(f64) -> f64| {
            Array2::from_shape_fn((40, 50), |(n, i)| shape(x[i] - 2.0 * t[n])).into_dyn()
        };
        let (u, rate) = (evaluate_wave(f64::sin), evaluate_wave(f64::cos) * -2.0);
        shell.save(
            "wave.npz",
            [("points", x.into_dyn()), ("times", t.into_dyn()), ("snapshots", u)],
        );
        shell.run_json("learn wave.npz --map mlp --order 4 --epochs 50 --out model");
        shell.run_json("predict model wave.npz --inputs snapshots --out out.npy");
        let errors = &shell.load("out.npy").get_variables()[0].values - &rate;
        assert!(errors.pow2().sum() < 1e-3 * rate.pow2().sum());
    }
}
