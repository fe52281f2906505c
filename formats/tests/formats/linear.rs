//! Samples from other programs that all hold u = 1 + 2x + 3y on a grid of 4 × 4.

use std::path::Path;

use sciml_data::{Frame, FrameSeries, Progress, Selection, convert_file};
use sciml_formats::{list_samples, read_foam_case};

/// Each sample with its frame count, and the number of values that its masks exclude.
const SAMPLES: [(&str, usize, usize); 19] = [
    ("linear-3.nc", 2, 1),
    ("linear-4.nc", 2, 1),
    ("linear-7.3.mat", 4, 0),
    ("linear-cells.mat", 4, 0),
    ("linear-comsol.txt", 2, 0),
    ("linear-davis.txt", 1, 1),
    ("linear-elements.dat", 1, 0),
    ("linear-grid.xmf", 1, 0),
    ("linear-groups.h5", 1, 1),
    ("linear-hdf5.xdmf", 1, 0),
    ("linear-pivlab.txt", 1, 1),
    ("linear-struct.mat", 1, 0),
    ("linear-zones.dat", 2, 0),
    ("linear.parquet", 1, 1),
    ("linear.pvd", 2, 0),
    ("linear.pvtu", 1, 0),
    ("linear.vtm", 1, 0),
    ("linear.xdmf", 2, 0),
    ("linear.xlsx", 1, 1),
];

#[track_caller]
fn assert_linear(path: &Path, frame_count: usize, missing_count: usize) {
    let name = path.display().to_string();
    let series = FrameSeries::open(path, Selection::from_field(&["u"])).expect(&name);
    assert_eq!(series.get_frame_count(), frame_count, "{name}");
    let Frame { points, fields, .. } = series.load_frame(0).expect(&name);
    assert_eq!(fields[0].values.dim(), (16, 1), "{name}");
    let samples = points.coordinates.outer_iter().zip(&fields[0].values);
    let is_exact = |(x, u): &(ndarray::ArrayView1<f64>, &f64)| **u == 1.0 + 2.0 * x[0] + 3.0 * x[1];
    assert_eq!(samples.filter(is_exact).count(), 16 - missing_count, "{name}");
    assert_eq!(fields[0].values.iter().filter(|u| u.is_nan()).count(), missing_count, "{name}");
}

#[test]
fn each_sample_holds_the_field_in_its_first_frame() {
    let files = list_samples("foreign").unwrap();
    assert!(files.keys().filter(|name| name.starts_with("linear")).eq(SAMPLES.map(|it| it.0)));
    for (name, frame_count, missing_count) in SAMPLES {
        assert_linear(&files[name], frame_count, missing_count);
        assert_linear(format!("{}@0", files[name].display()).as_ref(), 1, missing_count);
    }
}

#[test]
fn each_sample_keeps_the_field_in_every_output_format() {
    let (files, directory) = (list_samples("foreign").unwrap(), tempfile::tempdir().unwrap());
    for (name, frame_count, missing_count) in SAMPLES {
        let mesh_extension = if frame_count > 1 { "pvd" } else { "vtu" };
        for extension in ["npz", "h5", "nc", "csv", "parquet", mesh_extension] {
            let output = directory.path().join(format!("{name}.{extension}"));
            convert_file(&files[name], &output, Selection::default(), &Progress::default())
                .expect(name);
            assert_linear(&output, frame_count, missing_count);
        }
    }
}

#[test]
fn a_davis_header_survives_a_spreadsheet() {
    let directory = tempfile::tempdir().unwrap();
    let text =
        std::fs::read_to_string(&list_samples("foreign").unwrap()["linear-davis.txt"]).unwrap();
    let path = directory.path().join("a.txt");
    std::fs::write(&path, text.replace('"', "\"\"").replace(';', "\t")).unwrap();
    assert_linear(&path, 1, 1);
    assert_eq!(
        sciml_data::read(path).unwrap().get_variable("x").unwrap().unit.as_deref(),
        Some("mm")
    );
}

#[test]
fn a_truncated_sample_is_refused() {
    let directory = tempfile::tempdir().unwrap();
    for (name, path) in
        list_samples("foreign").unwrap().iter().filter(|it| it.0.starts_with("linear"))
    {
        let bytes = std::fs::read(path).unwrap();
        let copy = directory.path().join(name);
        std::fs::write(&copy, &bytes[..bytes.len() * 7 / 8]).unwrap();
        // PIVlab states no row count.
        assert!(sciml_data::read(copy).is_err() || name == "linear-pivlab.txt", "{name}");
    }
}

#[test]
fn the_files_of_openfoam_give_its_centres_and_patch_values() {
    let data = read_foam_case(&Path::new(env!("CARGO_MANIFEST_DIR")).join("foreign")).unwrap();
    let [points, velocity] = ["points", "U"].map(|name| data.array(name).unwrap());
    // The cavity has 3 × 2 cells in a square of 0.1, under a lid that moves at 1.
    for (row, point) in points.outer_iter().enumerate() {
        let expected = [(0.5 + (row % 3) as f64) / 30.0, [0.025, 0.075, 0.1][row / 3], 0.005];
        assert!(point.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-15), "{point}");
        assert_eq!(velocity[[row, 0]] == 1.0, row >= 6);
    }
    assert_eq!(points.shape(), [9, 3]);
}
