//! `derive` on series, and what its output keeps.

use sciml_workflow::{
    Result,
    derive::{DeriveOperator::*, DeriveOptions, write_derivatives},
    ndarray::{Array1, Array3, ArrayD, Axis, array},
    sciml_data::{self, Dataset, FrameSeries, Selection},
};

use crate::fixtures::*;

const TIMES: [f64; 6] = [0.0, 0.01, 0.025, 0.03, 0.05, 0.06];

fn derive_series(data: Dataset, options: &DeriveOptions, file_name: &str) -> Result<Dataset> {
    let directory = tempfile::tempdir().unwrap();
    let (series, path) = (
        FrameSeries::from_dataset(data, Selection::from_field(&["u"]))?,
        directory.path().join(file_name),
    );
    write_derivatives(&series, options, &path, None)?;
    Ok(sciml_data::read(path)?)
}

/// u = (sin φ, cos φ) with φ = 2x + y − 3t, on points that drift at `speed`; and φ.
fn create_wave_series(speed: f64) -> (Dataset, ArrayD<f64>) {
    let start = create_cloud(30);
    let points = Array3::from_shape_fn((6, 900, 2), |(frame, row, axis)| {
        start[[row, axis]] + speed * TIMES[frame]
    });
    let phases = points.map_axis(Axis(2), |p| 2.0 * p[0] + p[1])
        - 3.0 * Array1::from(TIMES.to_vec()).insert_axis(Axis(1));
    let values = sciml_workflow::ndarray::stack![Axis(2), phases.sin(), phases.cos()];
    let arrays = [
        ("points", points.into_dyn()),
        ("u", values.into_dyn()),
        ("times", Array1::from(TIMES.to_vec()).into_dyn()),
    ];
    (create_dataset(arrays), phases.into_dyn())
}

#[test]
fn time_and_material_derivatives_hold_on_fixed_and_moving_points() {
    for speed in [0.0, 0.3] {
        let (data, phases) = create_wave_series(speed);
        let result = derive_series(
            data,
            &DeriveOptions::new([TimeDerivative, MaterialDerivative, Curl]),
            "out.npz",
        )
        .unwrap();
        let get_first = |name: &str| result.array(name).unwrap().index_axis(Axis(2), 0);
        assert!(
            compute_relative_error(get_first("time_derivative"), &(-3.0 * phases.cos())) < 0.005
        );
        let material = (2.0 * phases.sin() + phases.cos() - 3.0) * phases.cos();
        assert!(compute_relative_error(get_first("material_derivative"), &material) < 0.01);
        assert!(
            compute_relative_error(
                result.array("curl").unwrap(),
                &(-2.0 * phases.sin() - phases.cos())
            ) < 0.005
        );
    }
}

#[test]
fn time_derivatives_need_times_and_convert_their_unit() {
    let ((mut data, phases), options) =
        (create_wave_series(0.0), DeriveOptions::new([TimeDerivative]));
    let times = data.remove("times").unwrap().values;
    assert_error(derive_series(data.clone(), &options, "out.npz"), "--dt");
    assert_error(derive_field(&data.extract_frame(0).unwrap(), &options), "needs a series");
    data.insert("times", times * 1000.0).unit = Some("ms".into());
    let rates =
        derive_series(data, &options, "out.npz").unwrap().remove("time_derivative").unwrap().values;
    assert!(compute_relative_error(rates.index_axis(Axis(2), 0), &(-3.0 * phases.cos())) < 0.005);
}

#[test]
fn strain_rate_and_q_are_those_of_the_gradient_and_the_input_is_kept() {
    let points = create_cloud(8);
    let mut data = create_samples(&points, &points.column(0).to_owned());
    data.insert("u", points.dot(&array![[1.0, 4.0], [-2.0, -1.0]]));
    data.insert("pressure", points.column(1).to_owned());
    let options = DeriveOptions::new([StrainRate, QCriterion]);
    let result = derive_series(data.clone(), &options, "out.npz").unwrap();
    assert!(
        compute_max_error(
            result.array("strain_rate").unwrap(),
            [1.0, 1.0, 1.0, -1.0].iter().cycle()
        ) < 1e-9
    );
    assert!(
        compute_max_error(result.array("q_criterion").unwrap(), std::iter::repeat(&7.0)) < 1e-9
    );
    assert_eq!(result.array("pressure").unwrap(), data.array("pressure").unwrap());
    let gridded =
        derive_series(data, &DeriveOptions { grid: vec![5, 4], ..options }, "out.vti").unwrap();
    assert_eq!(gridded.array("q_criterion").unwrap().len(), 20);
}
