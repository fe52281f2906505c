//! The liquid, against closed forms.

use crate::{assert_error_contains, run_on_threads, values};
use ndarray::{Axis, s};
use sciml_data::{
    liquid::{Block, DamBreak, Emitter, LiquidRun, RunCollection, RunSplit, Scene, TwoJets, Walls},
    read_trajectory,
};
use std::{f64::consts::PI, fs};

const G: f64 = 9.81;

fn build_tank(duration: f64) -> Scene {
    let mut scene = Scene::new([1.0, 1.0], 0.025, duration);
    scene.blocks.push(Block { min: [0.0; 2], max: [1.0, 0.5], velocity: [0.0; 2] });
    scene
}

fn build_emitter() -> Emitter {
    Emitter { position: [0.2, 0.6], angle: 30.0, speed: 2.0, width: 0.04, start: 0.1, stop: None }
}

fn compute_mean_x(run: &LiquidRun) -> Vec<f64> {
    let points = run.data.to_trajectory().unwrap().points;
    points.index_axis(Axis(2), 0).mean_axis(Axis(1)).unwrap().to_vec()
}

#[test]
fn resting_tank_stays_at_rest_under_hydrostatic_pressure() {
    let scene = build_tank(10.0);
    let run = scene.run_simulation().unwrap();
    let (points, density) =
        (run.data.to_trajectory().unwrap().points, run.data.array("density").unwrap());
    let mut max_error: f64 = 0.0;
    for (height, density) in points.index_axis(Axis(2), 1).iter().zip(density) {
        let pressure = scene.get_sound_speed().powi(2) * (density - 1000.0);
        max_error = max_error.max((pressure / (1000.0 * G) - (0.5 - height)).abs() / 0.5);
    }
    let max_speed = run.data.array("velocity").unwrap().fold(0.0, |max, v| v.abs().max(max));
    println!(
        "pressure error {max_error:.4} of the floor's, speed {:.4} of √(gH)",
        max_speed / (G * 0.5).sqrt()
    );
    assert!(max_error < 0.03, "{max_error}");
    assert!(max_speed < 0.02 * (G * 0.5).sqrt(), "{max_speed}");
}

#[test]
fn tilted_tank_sloshes_at_the_period_of_linear_waves() {
    let scene = Scene { gravity: [0.04 * G, -G], frame_interval: Some(0.005), ..build_tank(1.8) };
    let centre = compute_mean_x(&scene.run_simulation().unwrap());
    let farthest =
        |frames: std::ops::Range<usize>| frames.max_by(|&a, &b| centre[a].total_cmp(&centre[b]));
    let half_period = farthest(0..240).unwrap() as f64 * 0.005;
    let exact = PI / (G * PI * (PI * 0.5).tanh()).sqrt();
    println!("half a period: {half_period} against {exact}");
    assert!((half_period / exact - 1.0).abs() < 0.05, "{half_period} against {exact}");
}

#[test]
fn taylor_green_vortex_decays_at_the_rate_of_its_viscosity() {
    let (side, viscosity) = (24, 0.05);
    let spacing = 1.0 / side as f64;
    let mut scene = Scene { gravity: [0.0; 2], viscosity, ..Scene::new([1.0; 2], spacing, 0.5) };
    for (i, j) in ndarray::indices((side, side)) {
        let min = [i, j].map(|index| index as f64 * spacing);
        let [x, y] = min.map(|low| PI * (low + spacing / 2.0));
        let velocity = [0.1 * x.sin() * y.cos(), -0.1 * x.cos() * y.sin()];
        scene.blocks.push(Block { min, max: min.map(|low| (low + spacing).min(1.0)), velocity });
    }
    let run = scene.run_simulation().unwrap();
    let energy =
        |frame| run.data.array("velocity").unwrap().index_axis(Axis(0), frame).pow2().sum();
    let measured = (energy(0) / energy(100)).ln() / (4.0 * PI * PI * 0.5);
    println!("viscosity {measured} against {viscosity}");
    // On a square lattice the kernel resists this strain 11% more than the mean of all strains.
    assert!((measured / viscosity - 1.0).abs() < 0.12, "{measured}");
}

#[test]
fn dam_break_front_is_behind_ritters_and_gains_no_energy() {
    let case = DamBreak::new(20).unwrap();
    let run = case.scene.run_simulation().unwrap();
    let front = case.compute_front(&run).unwrap();
    assert!((front[[0, 1]] - 1.0).abs() < 1e-6);
    // In shallow water theory the front moves at 2√(2ga) from the start, which is an upper bound.
    assert!(front.rows().into_iter().all(|pair| pair[1] <= 1.0 + 2.0 * pair[0] + 1e-6));
    assert!(front[[100, 1]] > 2.5, "{}", front[[100, 1]]);
    let (points, velocity) =
        (run.data.array("points").unwrap(), run.data.array("velocity").unwrap());
    let energy = |frame: usize| {
        G * points.slice(s![frame, .., 1]).sum()
            + velocity.index_axis(Axis(0), frame).pow2().sum() / 2.0
    };
    assert!((0..120).step_by(10).all(|frame| energy(frame + 10) < energy(frame) * 1.001));
}

#[test]
fn released_column_starts_with_the_pressure_of_potential_flow() {
    let mut scene = Scene { size: [3.0, 1.0], ..build_tank(0.01) };
    scene.blocks[0].max = [2.0, 0.5];
    let run = scene.run_simulation().unwrap();
    let density = run.data.array("density").unwrap();
    let head = |row: usize, column: usize| {
        scene.get_sound_speed().powi(2) * (density[[0, 80 * row + column]] / 1000.0 - 1.0) / G
    };
    // Hydrostatic far from the free side, nearly 0 at it, and harmonic between.
    assert!((head(0, 0) - 0.4875).abs() < 0.003 && head(10, 79) < 0.01);
    let around = head(9, 70) + head(11, 70) + head(10, 69) + head(10, 71);
    assert!((around - 4.0 * head(10, 70)).abs() < 1e-5, "{around}");
}

#[test]
fn no_slip_walls_stop_a_sliding_layer_at_the_viscous_rate() {
    let speed_left = |walls| {
        let mut scene = Scene { viscosity: 0.05, walls, ..Scene::new([8.0, 1.0], 0.025, 0.1) };
        scene.blocks.push(Block { min: [1.0, 0.0], max: [7.0, 0.3], velocity: [1.0, 0.0] });
        let last = scene.run_simulation().unwrap().data.extract_frame(100).unwrap();
        last.array("velocity").unwrap().index_axis(Axis(1), 0).mean().unwrap()
    };
    assert!((speed_left(Walls::FreeSlip) - 1.0).abs() < 1e-3);
    // Stokes' first problem: the floor takes the momentum of a layer 2√(νt/π) thick.
    let thickness = 0.3 * (1.0 - speed_left(Walls::NoSlip));
    println!("a layer of {thickness}");
    assert!((thickness / (2.0 * (0.05 * 0.1 / PI).sqrt()) - 1.0).abs() < 0.15, "{thickness}");
}

#[test]
fn jet_follows_a_parabola_and_is_masked_until_it_is_emitted() {
    let mut scene = Scene::new([2.0, 1.0], 0.01, 0.4);
    scene.emitters.push(build_emitter());
    let data = scene.run_simulation().unwrap().data;
    let (trajectory, emission_times) =
        (data.to_trajectory().unwrap(), data.array("emission_time").unwrap());
    let times = trajectory.times.unwrap();
    assert_eq!(emission_times.len(), 4 * 60);
    for ((frame, particle), &present) in trajectory.present.indexed_iter() {
        assert_eq!(present, emission_times[particle] <= times[frame] + 1e-9);
    }
    for row in (0..240).step_by(40) {
        let (age, centre) =
            (0.4 - emission_times[row], trajectory.points.slice(s![100, row..row + 4, ..]));
        let centre: ndarray::Array1<f64> = centre.mean_axis(Axis(0)).unwrap();
        let exact = [0.2 + 3f64.sqrt() * age, 0.6 + age - G * age * age / 2.0];
        // The first row falls by 0.44; the nozzle carries it for about one row more.
        assert!((centre[0] - exact[0]).hypot(centre[1] - exact[1]) < 0.03, "{centre} {exact:?}");
    }
}

#[test]
fn submerged_emitter_raises_the_pool_by_its_volume() {
    let mut scene = build_tank(3.0);
    scene.emitters.push(Emitter {
        position: [0.3, 0.2],
        width: 0.1,
        stop: Some(0.6),
        ..build_emitter()
    });
    let run = scene.run_simulation().unwrap();
    assert!(run.summary.density_error < 0.03, "{:?}", run.summary);
    let depth =
        2.0 * run.data.extract_frame(100).unwrap().points(&[]).unwrap().column(1).mean().unwrap();
    assert!((depth / 0.6 - 1.0).abs() < 0.03, "{depth}");
}

#[test]
fn liquid_does_not_depend_on_the_number_of_threads() {
    let scene = Scene { duration: 0.03, ..DamBreak::new(24).unwrap().scene };
    let [one, three] =
        [1, 3].map(|threads| run_on_threads(threads, || scene.run_simulation().unwrap().data));
    assert_eq!(values(&one, "points"), values(&three, "points"));
}

#[test]
fn two_jets_collide_mix_and_stay_in_the_box() {
    let run = Scene { duration: 6.0, ..Scene::from_two_jets(0, 0) }.run_simulation().unwrap();
    assert_eq!(run.summary.escapes, 0);
    assert!(run.summary.density_error < 0.03, "{:?}", run.summary);
    let (points, source) =
        (run.data.to_trajectory().unwrap().points, run.data.array("emitter").unwrap());
    let touching = |frame: usize, above: f64| {
        let at = |particle: usize| [0, 1].map(|axis| points[[frame, particle, axis]]);
        let meets = |a: usize, b: usize| (at(a)[0] - at(b)[0]).hypot(at(a)[1] - at(b)[1]) < 0.4;
        let all = || 0..source.len();
        all()
            .filter(|&a| at(a)[1] > above && all().any(|b| source[a] != source[b] && meets(a, b)))
            .count()
    };
    assert!(touching(20, 6.0) >= 4, "the jets meet in the air");
    assert!(touching(120, 0.0) > source.len() / 5, "they mix in the pool");
}

#[test]
fn test_runs_reuse_training_emitters_and_validation_runs_move_them() {
    let get_positions = |run| {
        Scene::from_two_jets(3, run).emitters.iter().map(|jet| jet.position).collect::<Vec<_>>()
    };
    let iter_split_positions = |split| {
        (0..100).filter(move |&run| RunSplit::from_run_index(run) == split).map(get_positions)
    };
    let offset = |pair: Vec<[f64; 2]>| ((pair[0][0] + pair[1][0]) / 2.0 - 12.0).abs();
    let trained: Vec<_> = iter_split_positions(RunSplit::Train).collect();
    assert_eq!(
        [
            trained.len(),
            iter_split_positions(RunSplit::Test).count(),
            iter_split_positions(RunSplit::Validation).count()
        ],
        [60, 15, 15]
    );
    assert!(
        iter_split_positions(RunSplit::Test)
            .chain(iter_split_positions(RunSplit::Tuning))
            .all(|pair| trained.contains(&pair))
    );
    let farthest = trained.into_iter().map(offset).fold(0.0, f64::max);
    assert!(iter_split_positions(RunSplit::Validation).all(|pair| offset(pair) > farthest + 0.9));
    assert_ne!(Scene::from_two_jets(3, 0), Scene::from_two_jets(3, 1));
}

#[test]
fn generation_resumes_with_the_runs_that_are_missing() {
    let directory = tempfile::tempdir().unwrap();
    let (path, jets) = (directory.path(), TwoJets { runs: 4, duration: 0.5, ..TwoJets::default() });
    jets.generate(path, |_| ()).unwrap();
    let original_bytes = fs::read(path.join("run_002.npz")).unwrap();
    // The state after an interruption between writing a run's arrays and its record.
    fs::remove_file(path.join("run_002.json")).unwrap();
    fs::write(path.join("run_002.npz"), "").unwrap();
    let resumed = jets.generate(path, |_| ()).unwrap();
    assert_eq!(
        resumed.runs.iter().map(|run| run.resumed).collect::<Vec<_>>(),
        [true, true, false, true]
    );
    assert_eq!(resumed.compute_summary().particle_steps, resumed.runs[2].summary.particle_steps);
    assert!(fs::read(path.join("run_002.npz")).unwrap() == original_bytes);
    assert_error_contains(
        TwoJets { seed: 1, ..jets.clone() }.generate(path, |_| ()),
        "other settings",
    );

    let stored = RunCollection::open_directory(path).unwrap();
    assert_eq!(stored.read_scene(&stored.runs[3]).unwrap(), jets.build_scene(3));
    stored.write_lagrangebench(path.join("layout")).unwrap();
    let exported = read_trajectory(path.join("layout/test.h5#1")).unwrap();
    let original = stored.read_run(&stored.runs[2]).unwrap().to_trajectory().unwrap();
    assert_eq!(exported.present, original.present);
    assert_eq!(exported.points.slice(s![10, ..4, ..]), original.points.slice(s![10, ..4, ..]));
}

#[test]
fn scene_errors_name_the_part_and_parameter() {
    let run_with_emitter = |emitter| {
        Scene { emitters: vec![build_emitter(), emitter], ..build_tank(0.2) }.run_simulation()
    };
    assert_error_contains(
        run_with_emitter(Emitter { position: [3.0, 0.5], ..build_emitter() }),
        "emitter 2 of the scene",
    );
    assert_error_contains(
        run_with_emitter(Emitter { speed: f64::NAN, ..build_emitter() }),
        "`speed`",
    );
    assert_error_contains(
        run_with_emitter(Emitter { speed: 1e9, ..build_emitter() }),
        "set `stop`",
    );
    assert_error_contains(
        Scene { spacing: 1e-9, ..build_tank(1.0) }.run_simulation(),
        "`size` over `spacing`",
    );
    assert_error_contains(build_tank(1e9).run_simulation(), "time steps");
    assert_error_contains(Scene::new([1.0; 2], 0.1, 1.0).run_simulation(), "add a [[block]]");
    assert_error_contains(
        Scene { sound_speed: Some(0.5), ..build_tank(2.0) }.run_simulation(),
        "raise `sound_speed`",
    );

    let directory = tempfile::tempdir().unwrap();
    let parse = |text: &str| {
        fs::write(directory.path().join("scene.toml"), text).unwrap();
        Scene::read_toml(directory.path().join("scene.toml"))
    };
    assert_error_contains(parse("size = [1, 1]\nspasing = 0.1"), "line 2");
    assert_error_contains(parse("version = 2"), "version 2");
}
