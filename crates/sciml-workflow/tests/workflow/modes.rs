//! `dmd` on measured snapshots, and its files.

use std::{f64::consts::TAU, fmt::Write, path::Path};

use sciml_workflow::{
    dmd::{DmdModel, DmdOptions, decompose_snapshots, is_modes_file, write_forecast},
    ndarray::{Array1, Array2, Axis, s},
    sciml_data::{self, Dataset},
};

use crate::fixtures::*;

/// Two travelling waves, in cycles per step.
const FREQUENCIES: [f64; 2] = [0.013, 0.037];

fn create_waves(time_count: usize, channel_count: usize) -> Array2<f64> {
    Array2::from_shape_fn((time_count, channel_count), |(time, channel)| {
        let [first, second] = FREQUENCIES.map(|frequency| TAU * frequency * time as f64);
        (first + channel as f64).sin() + 0.5 * (second - 2.0 * channel as f64).sin()
    })
}

fn create_noise(shape: (usize, usize), seed: u64) -> Array2<f64> {
    create_normal_noise(shape.0 * shape.1, seed).into_shape_with_order(shape).unwrap()
}

fn decompose_array(snapshots: Array2<f64>) -> DmdModel {
    decompose_snapshots(
        &create_dataset([("snapshots", snapshots.into_dyn())]),
        &DmdOptions::default(),
    )
    .unwrap()
    .model
}

/// Requires the two waves alone, with steps of `time_step`.
#[track_caller]
fn assert_waves(model: &DmdModel, time_step: f64) {
    let mut found = Vec::from_iter(
        model.frequencies().into_iter().filter(|&it| it >= 0.0).map(|it| it * time_step),
    );
    found.sort_by(f64::total_cmp);
    assert!(found.len() == 2 && compute_max_error(&found, &FREQUENCIES) < 5e-5, "{found:?}");
}

#[test]
fn unequal_and_correlated_noise_adds_no_modes() {
    let levels = Array1::from(vec![0.5, 0.5, 0.05, 0.5, 0.0, 0.0]);
    assert_waves(
        &decompose_array(create_waves(1500, 6) + create_noise((1500, 6), 1) * levels),
        1.0,
    );
    let mut coloured = create_noise((1000, 20), 2) * 0.05;
    coloured.accumulate_axis_inplace(Axis(0), |previous, value| *value += 0.9 * previous);
    assert_waves(&decompose_array(create_waves(1000, 20) + coloured), 1.0);
    let shared = create_noise((600, 5), 3).dot(&create_noise((5, 80), 4)) * 0.1
        + create_noise((600, 80), 5) * 0.01;
    assert_waves(&decompose_array(create_waves(600, 80) + shared), 1.0);
    assert_waves(
        &decompose_array(create_waves(100_000, 1) + create_noise((100_000, 1), 6) * 0.1),
        1.0,
    );
}

#[test]
fn masks_dropouts_and_outliers_leave_the_modes() {
    for deviation in [0.0, 0.03] {
        let exact = create_waves(300, 60);
        let mut snapshots = &exact + create_noise((300, 60), 1) * deviation;
        snapshots.zip_mut_with(&create_random_points(300, 60, 2), |value, &draw| match draw {
            ..0.15 => *value = f64::NAN,
            0.98.. => *value += 500.0 * (1.0 - draw) + 2.0,
            _ => {}
        });
        snapshots.slice_mut(s![.., ..5]).fill(f64::NAN);
        snapshots.row_mut(40).fill(f64::NAN);
        let model = decompose_array(snapshots);
        assert_waves(&model, 1.0);
        assert_eq!(model.get_masked_channels(), [0, 1, 2, 3, 4]);
        let forecast = model.forecast(&[40.0]).unwrap();
        assert!(
            compute_max_error(forecast.slice(s![0, 5..]), exact.slice(s![40, 5..]))
                < deviation + 1e-6
        );
    }
}

#[test]
fn fields_in_different_units_are_scaled_for_the_fit_alone() {
    let create_field = |frequency: f64, seed| {
        Array2::from_shape_fn((400, 50), |(time, x)| {
            (TAU * frequency * time as f64 - 0.2 * x as f64).sin()
        }) + create_noise((400, 50), seed) * 1e-3
    };
    let (pressure, velocity) =
        (create_field(FREQUENCIES[0], 1) * 1e5, create_field(FREQUENCIES[1], 2));
    let data =
        create_dataset([("p", pressure.clone().into_dyn()), ("v", velocity.clone().into_dyn())]);
    let options = DmdOptions { fields: vec!["p".into(), "v".into()], ..Default::default() };
    let model = decompose_snapshots(&data, &options).unwrap().model;
    assert_waves(&model, 1.0);
    let forecast = model.forecast(&[7.0]).unwrap();
    assert!(compute_relative_error(forecast.slice(s![0, ..50]), pressure.row(7)) < 0.01);
    assert!(compute_relative_error(forecast.slice(s![0, 50..]), velocity.row(7)) < 0.01);
}

fn read_text(path: &Path, text: &str) -> Dataset {
    std::fs::write(path, text).unwrap();
    sciml_data::read(path).unwrap()
}

#[test]
fn calendar_columns_are_times_in_any_spelling() {
    let (directory, waves) = (tempfile::tempdir().unwrap(), create_waves(240, 2));
    type FormatDate = fn(usize) -> String;
    let spellings: [(_, _, FormatDate); 6] = [
        ("date", 1.0 / 12.0, |row| format!("{}-{:02}-01", 1990 + row / 12, 1 + row % 12)),
        ("date", 1.0 / 12.0, |row| format!("01/{:02}/{}", 1 + row % 12, 1990 + row / 12)),
        ("Year,Month", 1.0 / 12.0, |row| format!("{},{}", 1990 + row / 12, 1 + row % 12)),
        ("time", 3600.0, |row| format!("2020-03-{:02}T{:02}:00:00Z", 1 + row / 24, row % 24)),
        ("Datum,Zeit", 3600.0, |row| format!("{}.03.2020,{:02}:00", 1 + row / 24, row % 24)),
        ("year,month,day,hour", 3600.0, |row| format!("2020,3,{},{}", 1 + row / 24, row % 24)),
    ];
    for (heading, time_step, spell_time) in spellings {
        let mut text = format!("{heading},a,b\n");
        for (row, values) in waves.outer_iter().enumerate().filter(|it| it.0 != 50) {
            writeln!(text, "{},{},{}", spell_time(row), values[0], values[1]).unwrap();
        }
        let model = decompose_snapshots(
            &read_text(&directory.path().join("in.csv"), &text),
            &DmdOptions::default(),
        )
        .unwrap()
        .model;
        assert_waves(&model, time_step);
        assert_eq!(model.get_modes().ncols(), 2);
    }
}

#[test]
fn points_in_changing_order_are_matched_and_get_modes_and_forecasts() {
    let (directory, points, waves) =
        (tempfile::tempdir().unwrap(), create_cloud(7), create_waves(101, 49));
    let mut table = String::from("t,x,y,u\n");
    for frame in 0..80 {
        let rows = (0..49)
            .map(|row| row * (1 + frame % 6) % 49)
            .filter(|row| frame == 0 || row % 24 != frame % 24);
        let lines = Vec::from_iter(rows.map(|row| {
            format!("{},{},{}\n", points[[row, 0]], points[[row, 1]], waves[[frame, row]])
        }));
        std::fs::write(
            directory.path().join(format!("f_{frame}.csv")),
            format!("x,y,u\n{}", lines.concat()),
        )
        .unwrap();
        lines.iter().for_each(|line| write!(table, "{frame},{line}").unwrap());
    }
    let files = sciml_data::read(directory.path().join("f_*.csv")).unwrap();
    for data in [files, read_text(&directory.path().join("long.csv"), &table)] {
        let decomposition = decompose_snapshots(&data, &DmdOptions::default()).unwrap();
        assert_waves(&decomposition.model, 1.0);
        let [modes, model, forecast] =
            ["modes.vtu", "model.safetensors", "out.npz"].map(|it| directory.path().join(it));
        decomposition.write_modes(&modes).unwrap();
        let written = sciml_data::read(modes).unwrap();
        assert!(
            compute_max_error(written.points(&[]).unwrap().slice(s![.., ..2]), &points) < 1e-12
        );
        assert_eq!(
            written.array("mode_1_imag").unwrap(),
            decomposition.model.get_modes().row(0).mapv(|it| it.im).into_dyn()
        );
        decomposition.model.save(&model).unwrap();
        write_forecast(&DmdModel::load(model).unwrap(), 100.0, Some(4), &forecast).unwrap();
        assert!(
            compute_max_error(
                sciml_data::read(forecast).unwrap().array("u").unwrap(),
                waves.slice(s![25..;25, ..])
            ) < 1e-6
        );
    }
    assert_error(is_modes_file(Path::new("modes.mat")), ".safetensors");
}

#[test]
fn unrelated_points_in_each_frame_are_refused() {
    let points = create_random_points(20 * 50, 2, 1).into_shape_with_order((20, 50, 2)).unwrap();
    let data =
        create_dataset([("points", points.into_dyn()), ("u", create_waves(20, 50).into_dyn())]);
    assert_error(decompose_snapshots(&data, &DmdOptions::default()), "save an `id`");
}
