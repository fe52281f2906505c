use dd_baselines::{Boundary, Ensemble, Forecaster, Linear, Motion, Reduced, Trivial};
use ndarray::{Array3, Axis, s};

use crate::{assert_refused, normal};

/// The mean squared error in each step of a rollout.
pub fn compute_errors(
    model: &dyn Forecaster,
    run: &Motion,
    frame: usize,
    steps: usize,
) -> Vec<f64> {
    let forecast = model.roll_out(run, frame, steps).unwrap();
    let error = |(step, points)| {
        let at = frame + 1 + step;
        run.compute_squared_error(at, points, &run.predicted(at)).unwrap().unwrap()
    };
    forecast.outer_iter().enumerate().map(error).collect()
}

fn compute_backward_error(model: &dyn Forecaster, run: &Motion, frame: usize) -> f64 {
    let (found, scored) = (
        model.predict_previous_frame(run, frame).unwrap(),
        run.find_predicted_backwards(frame - 1),
    );
    run.compute_squared_error(frame - 1, found.view(), &scored).unwrap().unwrap()
}

/// Particles that swing across the seam of a periodic box. Some come late, and frame 0 is empty.
pub fn create_oscillators(seed: u64, dimension: usize) -> Motion {
    let mut draw = normal(seed);
    let (phase, size) = (3.0 * draw(), 1.0 + 0.1 * draw());
    let points = Array3::from_shape_fn((40, 12, dimension), |(t, n, axis)| {
        let angle = 0.3 * t as f64 + phase + (n + 5 * axis) as f64;
        let x = if axis == 0 {
            (2.0 + 2.5 * size * angle.sin()).rem_euclid(4.0)
        } else {
            size * angle.sin()
        };
        if t == 0 || n >= 9 && t < n { f64::NAN } else { x }
    });
    let mut boundaries = vec![Boundary::Walls(-3.0, 3.0); dimension];
    boundaries[0] = Boundary::Periodic(0.0, 4.0);
    Motion::new(points.view(), &boundaries).unwrap()
}

/// Fits in 2D and 3D, and checks what every model owes: it beats constant velocity in both
/// directions, emits, survives an empty frame, and predicts the same after saving.
pub fn check_model(model: &mut dyn Forecaster) {
    let (name, directory) = (model.name(), tempfile::tempdir().unwrap());
    assert_refused(model.predict_next_frame(&create_oscillators(0, 2), 20), "not been fitted");
    assert_refused(model.fit(&[], &[]), "frames to learn from");
    for dimension in [2, 3] {
        let runs: Vec<_> = (0..10).map(|seed| create_oscillators(seed, dimension)).collect();
        model.fit(&runs[2..], &runs[1..2]).unwrap();
        let scores = |model: &dyn Forecaster| {
            let forwards: f64 =
                (15..30).map(|frame| compute_errors(model, &runs[0], frame, 3)[2]).sum();
            [forwards, (15..30).map(|frame| compute_backward_error(model, &runs[0], frame)).sum()]
        };
        let (ours, trivial) = (scores(model), scores(&Trivial::ConstantVelocity));
        assert!(ours[0] < trivial[0] && ours[1] < trivial[1], "{name}: {ours:?}, {trivial:?}");
        let forecast = model.roll_out(&runs[0], 0, 14).unwrap();
        for (step, points) in forecast.outer_iter().enumerate() {
            let truth = runs[0].get_frame(step + 1).unwrap();
            assert_eq!(points.is_nan(), truth.is_nan(), "{name}");
        }
        model.save(&directory.path().join(name)).unwrap();
        let loaded = dd_baselines::load_forecaster(directory.path().join(name)).unwrap();
        assert_eq!(
            compute_errors(&*loaded, &runs[0], 20, 5),
            compute_errors(model, &runs[0], 20, 5),
            "{name}"
        );
    }
    assert_refused(model.predict_next_frame(&create_oscillators(0, 2), 20), "must be");
    let lone = Array3::from_shape_fn((3, 1, 3), |(t, _, _)| 0.1 * t as f64);
    let lone = Motion::new(lone.view(), &[Boundary::Open; 3]).unwrap();
    assert!(model.roll_out(&lone, 2, 3).unwrap().iter().all(|x| x.is_finite()), "{name}");
}

#[test]
fn constant_velocity_is_exact_on_straight_paths_through_a_seam() {
    let points = Array3::from_shape_fn((20, 3, 2), |(t, n, _)| match t >= 4 * n {
        true => (0.3 * t as f64 + n as f64) % 1.0,
        false => f64::NAN,
    });
    let run = Motion::new(points.view(), &[Boundary::Periodic(0.0, 1.0); 2]).unwrap();
    assert!(
        compute_errors(&Trivial::ConstantVelocity, &run, 1, 18).iter().all(|&error| error < 1e-25)
    );
    assert!(compute_backward_error(&Trivial::ConstantVelocity, &run, 9) < 1e-25);
    assert!((compute_errors(&Trivial::Persistence, &run, 12, 1)[0] - 0.09).abs() < 1e-12);
    assert_eq!([run.predicted(5), run.predicted(6)], [[true, false, false], [true, true, false]]);
    assert_refused(Trivial::Persistence.predict_next_frame(&run, 20), "below 20");
}

#[test]
fn a_rollout_reads_nothing_of_the_future_but_emission_and_driven_particles() {
    let mut points = Array3::from_shape_fn((12, 2, 1), |(t, _, _)| t as f64);
    points.slice_mut(s![6.., .., ..]).fill(-7.0);
    let run = Motion::new(points.view(), &[Boundary::Open])
        .unwrap()
        .with_driven(vec![false, true])
        .unwrap();
    let forecast = Trivial::ConstantVelocity.roll_out(&run, 5, 10).unwrap();
    assert_eq!(forecast.index_axis(Axis(0), 9), ndarray::array![[15.0], [-7.0]]);
}

#[test]
fn dmd_forecasts_particles() {
    check_model(&mut Reduced::<Linear>::default());
}

#[test]
fn dmd_is_exact_on_a_linear_motion_and_projects_onto_it() {
    let run = |phase: f64| {
        let get_position = |(t, n, axis): (usize, usize, usize)| {
            n as f64 + (0.4 * t as f64 + phase + (n * axis) as f64).cos()
        };
        Motion::new(Array3::from_shape_fn((30, 7, 2), get_position).view(), &[Boundary::Open; 2])
            .unwrap()
    };
    let (mut model, unseen) = (Reduced::<Linear>::default(), run(2.0));
    model.fit(&[run(0.0), run(1.0)], &[]).unwrap();
    assert!(compute_errors(&model, &unseen, 6, 20).iter().all(|&error| error < 1e-14));
    assert!((model.project(&unseen, 9).unwrap() - unseen.get_frame(9).unwrap()).abs().sum() < 1e-9);
}

#[test]
fn an_ensemble_finds_the_blend_that_is_exact() {
    // Each step is 0.7 of the one before.
    let points = Array3::from_shape_fn((12, 3, 2), |(t, n, _)| n as f64 + 0.7f64.powi(t as i32));
    let runs = [Motion::new(points.view(), &[Boundary::Open; 2]).unwrap()];
    let mut model =
        Ensemble::new(vec![Box::new(Trivial::Persistence), Box::new(Trivial::ConstantVelocity)]);
    assert_refused(model.predict_next_frame(&runs[0], 5), "not been fitted");
    model.fit(&[], &runs).unwrap();
    assert!((model.get_weights()[1] - 0.7).abs() < 1e-12, "{:?}", model.get_weights());
    assert!(compute_errors(&model, &runs[0], 3, 8).iter().all(|&error| error < 1e-24));
}

#[test]
fn a_run_gives_its_parts_its_scales_and_a_noisy_view() {
    let get_position = |(t, n, axis)| [0.5 * n as f64, 0.2 * t as f64][axis];
    let points = Array3::from_shape_fn((50, 100, 2), get_position);
    let run = Motion::new(points.view(), &[Boundary::Walls(0.0, 36.9), Boundary::Open]).unwrap();
    assert_eq!(run.slice_frames(10..20).unwrap().get_frame(3).unwrap(), run.get_frame(13).unwrap());
    assert_refused(run.slice_frames(10..51), "below 50");
    assert_eq!(
        (run.compute_median_spacing().unwrap(), run.compute_fraction_outside(points.view())),
        (Some(0.5), Some(0.26))
    );
    assert!((run.select_axes(&[1]).unwrap().compute_typical_displacement() - 0.2).abs() < 1e-12);
    let run = run.with_driven((0..100).map(|n| n == 0).collect()).unwrap();
    let noise = &run.add_observation_noise(0.1, 1).unwrap().get_unwrapped_positions() - &points;
    assert!((noise.std(0.0) - 0.1).abs() < 0.003 && noise.slice(s![.., 0, ..]).abs().sum() == 0.0);
}

#[test]
fn a_wrapped_axis_without_a_period_is_recognised() {
    use dd_baselines::{
        Boundary::{Open, Periodic},
        Motion,
    };
    let get_position = |(t, n, axis): (usize, usize, usize)| {
        [0.01 * t as f64, (0.05 * t as f64 + 0.3 * n as f64) % 1.0][axis]
    };
    let points = ndarray::Array3::from_shape_fn((30, 3, 2), get_position);
    let list_jumps =
        |last| Motion::new(points.view(), &[Open, last]).unwrap().list_wrapping_jumps(1);
    assert!(
        !list_jumps(Open).is_empty()
            && list_jumps(Open).iter().all(|jump| (jump - 1.0).abs() < 1e-9)
    );
    assert!(list_jumps(Periodic(0.0, 1.0)).is_empty());
}
