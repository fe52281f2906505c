//! Saving and loading models.

use ndarray::{Array2, s};
use sciml_dmd::{Complex64, ControlledDmd, Dmd, DmdModel, Number};

use crate::signals::*;

#[test]
fn saved_model_forecasts_identically_and_damaged_file_is_rejected() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    let model =
        Dmd::default().fit(generate_real_waves(&generate_times(40), 9, 0.0).view()).unwrap();
    model.save(&path).unwrap();
    let loaded = DmdModel::load(&path).unwrap();
    assert_eq!(loaded.forecast(&[55.5]).unwrap(), model.forecast(&[55.5]).unwrap());
    assert_error_contains(model.save(path.join("child")), "cannot write");
    let mut bytes = std::fs::read(&path).unwrap();
    let key = br#"version\":"#;
    let offset = bytes.windows(key.len()).position(|window| window == key).unwrap();
    bytes[offset + key.len()] = b'9';
    std::fs::write(&path, &bytes).unwrap();
    assert_error_contains(DmdModel::load(&path), "version 9");
    std::fs::write(&path, &bytes[..bytes.len() - 1]).unwrap();
    assert_error_contains(DmdModel::load(&path), "not a valid dynamics model");
}

#[test]
fn model_without_modes_survives_saving() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    Dmd::default().fit(Array2::<f64>::zeros((5, 3)).view()).unwrap().save(&path).unwrap();
    assert_eq!(
        DmdModel::load(&path).unwrap().forecast(&[1.0]).unwrap(),
        Array2::<f64>::zeros((1, 3))
    );
}

/// Saves a model of `A`, and loads it as `A`, as the other type and as a model without control.
fn check_controlled_round_trip<A: Number, Other: Number>(type_name: &str) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("model");
    let mut sample_normal = create_normal_sampler(5);
    let data = Array2::from_shape_simple_fn((30, 6), || {
        A::from_complex(Complex64::new(sample_normal(), sample_normal()))
    });
    let (snapshots, inputs) = (data.slice(s![.., ..4]), data.slice(s![.., 4..]));
    let model = Dmd::default().with_rank(3).fit_controlled(snapshots, inputs).unwrap();
    model.save(&path).unwrap();
    let loaded = ControlledDmd::<A>::load(&path).unwrap();
    // Memory layouts differ after loading, and with them the order of summation.
    let difference = loaded.predict(snapshots.row(0), inputs).unwrap()
        - model.predict(snapshots.row(0), inputs).unwrap();
    assert!(difference.iter().all(|value| value.to_complex().norm() < 1e-14));
    assert!((loaded.get_modes() - model.get_modes()).iter().all(|value| value.norm() < 1e-14));
    assert_eq!(loaded.get_eigenvalues(), model.get_eigenvalues());
    assert_error_contains(ControlledDmd::<Other>::load(&path), type_name);
    assert_error_contains(DmdModel::load(&path), "holds the model controlled-modes");
}

#[test]
fn controlled_model_survives_saving() {
    check_controlled_round_trip::<f64, Complex64>("<f64>");
    check_controlled_round_trip::<Complex64, f64>("<Complex64>");
}
