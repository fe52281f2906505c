use sciml_workflow::{
    compare::{CompareOptions, MetricName},
    derive::{DeriveOperator, write_derivatives},
    dmd::{DmdOptions, decompose_snapshots},
    ndarray::{Array1, Array2, Array3, Axis, array, s},
    sciml_data::{Dataset, FramePairing, FrameSeries, Selection, TimeSelection, read, write},
};

use crate::fixtures::*;

/// Nine particles that move at unit speed along x.
fn create_motion(times: &[f64]) -> Dataset {
    let start = create_cloud(3);
    let points = Array3::from_shape_fn((times.len(), 9, 2), |(frame, row, axis)| {
        start[[row, axis]] + [times[frame], 0.0][axis]
    });
    create_dataset([
        ("points", points.into_dyn()),
        ("times", Array1::from(times.to_vec()).into_dyn()),
    ])
}

#[test]
fn compare_pairs_frames_by_time() {
    let fine = create_motion(&[0.0, 1.0, 2.0, 3.0, 4.0]);
    assert_eq!(compute_supremum(&create_motion(&[0.0, 2.0, 4.0]), &fine).unwrap(), 0.0);
    assert_error(compute_supremum(&create_motion(&[0.0, 1.0, 2.0]), &fine), "--pair-frames");
    let longer = create_motion(&[0.0, 2.0, 4.0, 6.0, 8.0]);
    assert_error(compute_supremum(&longer, &fine), "--pair-frames");
    for (pairing, expected) in [(FramePairing::Time, 0.0), (FramePairing::Index, 2.0)] {
        let options =
            CompareOptions { pair_frames: Some(pairing), ..select_metric(MetricName::Supremum) };
        assert!(
            (compare_datasets(&longer, &fine, &options).unwrap().scores[0].value - expected).abs()
                < 1e-12
        );
    }
}

#[test]
fn dmd_uses_the_times_of_the_file() {
    let times =
        Array1::from_shape_fn(60, |frame| 3.0 + 0.1 * frame as f64 + 0.02 * (frame as f64).sin());
    let data = create_dataset([
        ("snapshots", create_wave_snapshots(&times).into_dyn()),
        ("times", times.into_dyn()),
    ]);
    let model = decompose_snapshots(&data, &DmdOptions::default()).unwrap().model;
    assert!((model.frequencies()[0].abs() - 0.7).abs() < 1e-6);
}

/// Three frames of 36 moving points with u = (1 + frame) x², whose Laplacian is 2 + 2 frame.
fn create_frames() -> (Array3<f64>, Array2<f64>) {
    let points = Array3::from_shape_fn((3, 36, 2), |(frame, row, axis)| {
        create_cloud(6)[[row, axis]] + 0.01 * frame as f64
    });
    let values = points.slice(s![.., .., 0]).pow2() * array![[1.0], [2.0], [3.0]];
    (points, values)
}

fn derive_series(series: &FrameSeries, name: &str) -> Dataset {
    let directory = tempfile::tempdir().unwrap();
    let (path, options) =
        (directory.path().join(name), create_options(DeriveOperator::Laplacian, 2));
    assert!(write_derivatives(series, &options, &path, None).unwrap().unsolved.is_empty());
    read(path).unwrap()
}

#[test]
fn derive_fits_each_frame_of_a_trajectory_or_of_numbered_files() {
    let (mut points, values) = create_frames();
    let directory = tempfile::tempdir().unwrap();
    for frame in 0..3 {
        let arrays = [
            ("points", points.index_axis(Axis(0), frame).into_dyn()),
            ("u", values.row(frame).into_dyn()),
        ];
        let cloud = create_dataset(arrays.map(|(name, view)| (name, view.to_owned())));
        write(directory.path().join(format!("f_{frame}.csv")), &cloud).unwrap();
    }
    let selection = Selection::from_field(&["u"]);
    let files = FrameSeries::open(directory.path().join("f_*.csv"), selection.clone()).unwrap();
    let expected = array![[2.0], [4.0], [6.0]].broadcast((3, 36)).unwrap().to_owned();
    assert!(
        compute_max_error(derive_series(&files, "out.npz").array("laplacian").unwrap(), &expected)
            < 1e-9
    );

    points[[1, 7, 0]] = f64::NAN;
    let times = array![0.0, 0.5, 1.0].into_dyn();
    let data = create_dataset([
        ("points", points.into_dyn()),
        ("u", values.into_dyn()),
        ("times", times.clone()),
    ]);
    let trajectory = FrameSeries::from_dataset(data, selection).unwrap();
    let result = derive_series(&trajectory, "out.npz");
    let mut laplacian = result.array("laplacian").unwrap().clone();
    assert!(std::mem::replace(&mut laplacian[[1, 7]], 4.0).is_nan());
    assert!(compute_max_error(&laplacian, &expected) < 1e-9);
    assert_eq!(result.array("times").unwrap(), times);
}

#[test]
fn derive_keeps_the_row_order_of_a_long_table() {
    let (points, values) = create_frames();
    // Sorted by particle, as trackers write them.
    let points = points.permuted_axes([1, 0, 2]).to_shape((108, 2)).unwrap().to_owned();
    let times = Array1::from_shape_fn(108, |row| 0.5 * (row % 3) as f64);
    let arrays = [
        ("t", times.clone().into_dyn()),
        ("points", points.clone().into_dyn()),
        ("u", values.t().flatten().to_owned().into_dyn()),
    ];
    let series =
        FrameSeries::from_dataset(create_dataset(arrays), Selection::from_field(&["u"])).unwrap();
    let result = derive_series(&series, "out.csv");
    assert_eq!(
        (result.points(&[]).unwrap(), result.array("time").unwrap()),
        (points, &times.clone().into_dyn())
    );
    assert!(compute_max_error(result.array("laplacian").unwrap(), &(2.0 + 4.0 * times)) < 1e-9);
}

#[test]
fn acquisition_times_of_scan_lines_do_not_make_frames() {
    let points = create_cloud(6);
    let line_times = points.column(1).mapv(|y| (6.0 * y).floor());
    let data = create_dataset([("time", line_times.into_dyn()), ("points", points.into_dyn())]);
    assert!(FrameSeries::from_dataset(data.clone(), Selection::default()).unwrap().is_cloud());
    let selection =
        Selection { times: TimeSelection::Named("time".into()), ..Selection::default() };
    assert_eq!(FrameSeries::from_dataset(data, selection).unwrap().get_frame_count(), 6);
}
