//! Reading some arrays or one frame of a file.

use sciml_data::{
    Dataset, FrameSeries, Selection,
    ndarray::{Array1, Array2, Array3, array},
    read, read_arrays, write,
};

use crate::{assert_error_contains, names, numbers};

#[test]
fn large_arrays_that_are_not_requested_are_skipped() {
    let (directory, mut data) = (tempfile::tempdir().unwrap(), Dataset::new());
    data.insert("points", array![[0.0], [1.0]]);
    data.insert("u", array![3.0, 4.0]);
    data.insert("unused", Array1::zeros(5_000_000));
    data.insert("small", array![5.0, 6.0]);
    for extension in ["npz", "h5", "nc"] {
        let path = directory.path().join(format!("a.{extension}"));
        write(&path, &data).unwrap();
        let part = read_arrays(&path, &names("u")).unwrap();
        assert_eq!([numbers(&part, "u"), numbers(&part, "small")], [[3.0, 4.0], [5.0, 6.0]]);
        assert!(part.array("unused").is_err() && part.get_notes().concat().contains("unused"));
        assert_eq!(read(&path).unwrap().array("unused").unwrap().len(), 5_000_000);
    }
}

#[test]
fn one_frame_equals_that_of_the_whole_trajectory() {
    let (directory, mut data) = (tempfile::tempdir().unwrap(), Dataset::new());
    data.insert(
        "points",
        Array3::from_shape_fn((5, 4, 3), |(t, n, axis)| (100 * t + 10 * n + axis) as f64),
    );
    data.insert("u", Array2::from_shape_fn((5, 4), |(t, n)| (t * n) as f64));
    data.insert("times", Array1::linspace(0.0, 2.0, 5));
    for extension in ["npz", "h5", "nc", "pvd"] {
        let path = directory.path().join(format!("a.{extension}"));
        write(&path, &data).unwrap();
        for (suffix, index) in [("1", 1), ("-1", 4)] {
            let (actual, expected) = (
                read(format!("{}@{suffix}", path.display())).unwrap(),
                data.extract_frame(index).unwrap(),
            );
            assert_eq!(actual.points(&[]).unwrap(), expected.points(&[]).unwrap(), "{extension}");
            assert_eq!(
                ["u", "time"].map(|it| numbers(&actual, it)),
                ["u", "time"].map(|it| numbers(&expected, it))
            );
        }
        assert_error_contains(read(format!("{}@5", path.display())), "its 5 frames");
    }
}

#[test]
fn a_frame_of_text_is_read_without_parsing_the_others() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("a.xyz");
    let format_frame =
        |x: &str| format!("30000\n\n{}", format!("H {x} 0.000 0.000\n").repeat(30_000));
    std::fs::write(&path, ["0", "bad", "2", "3"].map(format_frame).concat()).unwrap();
    for (suffix, x) in [("2", 2.0), ("-1", 3.0), ("-4", 0.0)] {
        assert_eq!(numbers(&read(format!("{}@{suffix}", path.display())).unwrap(), "points")[3], x);
    }
    assert_error_contains(read(format!("{}@1", path.display())), "line 30005");
}

#[test]
fn positions_select_the_columns_of_a_matrix_and_vectors_span_targets() {
    let (directory, mut data) = (tempfile::tempdir().unwrap(), Dataset::new());
    data.insert("array", array![[0.0, 1.0, 7.0], [2.0, 3.0, 8.0]]);
    write(directory.path().join("a.npy"), &data).unwrap();
    let samples = read_arrays(directory.path().join("a.npy"), &names("3"))
        .unwrap()
        .samples(&[], &names("3"))
        .unwrap();
    assert_eq!(
        (samples.points, samples.values),
        (array![[0.0, 1.0], [2.0, 3.0]], array![[7.0], [8.0]])
    );

    let mut axes = Dataset::new();
    axes.insert("x", array![0.0, 1.0, 2.0]);
    axes.insert("y", array![5.0, 6.0]);
    assert_eq!(axes.resolve_targets(&[]).unwrap().coordinates.row(4), array![1.0, 6.0]);
    assert!(axes.resolve_points(&[]).is_err());
}

#[test]
fn a_group_or_a_path_selects_one_time_step_on_the_shared_mesh() {
    let (directory, mut file) = (tempfile::tempdir().unwrap(), hdf5_pure::FileBuilder::new());
    for (group_name, name, values) in
        [("mesh", "x", [0.0, 1.0]), ("step_1", "u", [2.0, 3.0]), ("step_10", "u", [4.0, 5.0])]
    {
        let mut group = file.create_group(group_name);
        group.create_dataset(name).with_f64_data(&values).with_shape(&[2]);
        file.add_group(group.finish());
    }
    let path = directory.path().join("a.h5");
    std::fs::write(&path, file.finish().unwrap()).unwrap();
    for (suffix, field, first) in [("", "u", 2.0), ("#step_10", "u", 4.0), ("", "/step_10/u", 4.0)]
    {
        let data = read_arrays(format!("{}{suffix}", path.display()), &names(field)).unwrap();
        let samples = data.samples(&[], &names(field)).unwrap();
        assert_eq!((samples.points[[1, 0]], samples.values[[0, 0]]), (1.0, first));
    }
}

#[test]
fn a_netcdf_variable_without_time_is_one_frame() {
    let (directory, mut data) = (tempfile::tempdir().unwrap(), Dataset::new());
    data.insert("points", array![[0.0], [1.0]]);
    data.insert("times", array![0.0, 1.0, 2.0]);
    data.insert("u", Array2::ones((3, 2)));
    data.insert("depth", array![5.0, 6.0]);
    let path = directory.path().join("a.nc");
    write(&path, &data).unwrap();
    let count_frames =
        |name| FrameSeries::open(&path, Selection::from_field(&[name])).unwrap().get_frame_count();
    assert_eq!(["u", "depth"].map(count_frames), [3, 1]);
}
