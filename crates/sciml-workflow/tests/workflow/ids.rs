use sciml_workflow::{
    derive::DeriveOperator,
    ndarray::{Array1, Axis, array, s, stack},
    sciml_data::read,
};

use crate::fixtures::*;

#[test]
fn compare_pairs_particles_by_id() {
    let frames = stack![Axis(0), create_cloud(3), create_cloud(3) + 0.2];
    let ids = Array1::range(0.0, 9.0, 1.0);
    let forward =
        create_dataset([("points", frames.clone().into_dyn()), ("id", ids.clone().into_dyn())]);
    let mut reversed =
        create_dataset([("points", frames.slice(s![.., ..;-1, ..]).to_owned().into_dyn())]);
    assert!(compute_supremum(&forward, &reversed).unwrap() > 0.5);
    // Numbered from 0 and from 1.
    for offset in [0.0, 1.0] {
        reversed.insert("id", &ids.slice(s![..;-1]) + offset);
        assert_eq!(compute_supremum(&forward, &reversed).unwrap(), 0.0);
    }
    reversed.insert("id", array![20.0, 7.0, 6.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.0]);
    assert_error(compute_supremum(&forward, &reversed), "different ids, such as 8");
}

#[test]
fn derive_writes_the_ids() {
    let (points, ids) = (create_cloud(5), Array1::range(50.0, 0.0, -2.0).into_dyn());
    let data = create_dataset([
        ("u", evaluate_wave(&points).into_dyn()),
        ("points", points.into_dyn()),
        ("id", ids.clone()),
    ]);
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.csv");
    derive_field(&data, &create_options(DeriveOperator::Gradient, 2))
        .unwrap()
        .write_file(&path)
        .unwrap();
    assert_eq!(read(path).unwrap().array("id").unwrap(), ids);
}
