use std::f64::consts::TAU;

use sciml_workflow::{
    Result,
    compare::{CompareOptions, Comparison, MetricName, compare_series},
    derive::{Derivatives, DeriveOperator, DeriveOptions, compute_derivatives},
    learn::{LearnOptions, LearnedModel, MapKind, learn_model},
    ndarray::{Array1, Array2, ArrayD, Axis},
    sciml_data::{
        Dataset, FrameSeries, Selection,
        fields::{jittered_grid, uniform_cloud},
    },
};

pub fn create_dataset<const N: usize>(arrays: [(&str, ArrayD<f64>); N]) -> Dataset {
    let mut data = Dataset::new();
    for (name, values) in arrays {
        data.insert(name, values);
    }
    data
}

/// A jittered grid of `side`² points in the unit square.
pub fn create_cloud(side: usize) -> Array2<f64> {
    jittered_grid(&[side, side], &[1.0, 1.0], 0.6, 1).unwrap()
}

/// sin 2πx · cos 2πy, whose Laplacian is −8π² times itself.
pub fn evaluate_wave(points: &Array2<f64>) -> Array1<f64> {
    points.map_axis(Axis(1), |p| (TAU * p[0]).sin() * (TAU * p[1]).cos())
}

pub fn derive_field(data: &Dataset, options: &DeriveOptions) -> Result<Derivatives> {
    compute_derivatives(&data.resolve_frame(&Selection::from_field(&["u"]))?, options)
}

pub fn create_options(operator: DeriveOperator, order: usize) -> DeriveOptions {
    DeriveOptions { order: Some(order), ..DeriveOptions::new([operator]) }
}

pub fn compare_datasets(a: &Dataset, b: &Dataset, options: &CompareOptions) -> Result<Comparison> {
    let open = |data: &Dataset| FrameSeries::from_dataset(data.clone(), Selection::default());
    compare_series(&open(a)?, &open(b)?, options)
}

pub fn select_metric(metric: MetricName) -> CompareOptions {
    CompareOptions { metrics: vec![metric], ..CompareOptions::default() }
}

pub fn compute_supremum(a: &Dataset, b: &Dataset) -> Result<f64> {
    Ok(compare_datasets(a, b, &select_metric(MetricName::Supremum))?.scores[0].value)
}

/// Three modes of u_t = 0.1 u_xx with the period 2π, as `points`, `times` and `snapshots`.
pub fn create_heat_data() -> Dataset {
    let x = jittered_grid(&[80], &[TAU], 0.5, 2).unwrap();
    let times = Array1::linspace(0.0, 2.0, 41);
    let snapshots = Array2::from_shape_fn((41, 80), |(frame, row)| {
        let evaluate_mode =
            |k: f64| (-0.1 * k * k * times[frame]).exp() * (k * x[[row, 0]] + k * k).sin();
        [1.0, 2.0, 3.0].map(evaluate_mode).iter().sum::<f64>()
    });
    create_dataset([
        ("points", x.into_dyn()),
        ("times", times.into_dyn()),
        ("snapshots", snapshots.into_dyn()),
    ])
}

pub fn learn_equation(data: &Dataset) -> gmls_pde::Model {
    let options = LearnOptions { map: Some(MapKind::Linear), ..LearnOptions::default() };
    match learn_model(data, &options, None).unwrap().model {
        LearnedModel::Equation(equation) => equation,
        LearnedModel::Network(_) => unreachable!("the map is linear"),
    }
}

/// A travelling wave of 0.7 cycles per unit time on 30 channels, at these times.
pub fn create_wave_snapshots(times: &Array1<f64>) -> Array2<f64> {
    Array2::from_shape_fn((times.len(), 30), |(frame, x)| {
        (0.3 * x as f64 - TAU * 0.7 * times[frame]).cos()
    })
}

pub fn compute_max_error<'a>(
    actual: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let errors = actual.into_iter().zip(expected).map(|(a, b)| (a - b).abs());
    errors.max_by(f64::total_cmp).unwrap()
}

#[track_caller]
pub fn assert_error<T>(result: Result<T>, expected: &str) {
    let message = result.err().expect("the call must fail").to_string();
    assert!(message.contains(expected), "{message}");
}

pub fn create_samples(points: &Array2<f64>, values: &Array1<f64>) -> Dataset {
    create_dataset([("points", points.clone().into_dyn()), ("u", values.clone().into_dyn())])
}

/// Uniform in the unit cube.
pub fn create_random_points(count: usize, dimension: usize, seed: u64) -> Array2<f64> {
    let values = uniform_cloud(count * dimension, &[1.0], seed).unwrap();
    values.into_shape_with_order((count, dimension)).unwrap()
}

/// By the Box–Muller transform.
pub fn create_normal_noise(count: usize, seed: u64) -> Array1<f64> {
    let draws = create_random_points(count, 2, 1000 + seed);
    draws.map_axis(Axis(1), |it| (-2.0 * (1.0 - it[0]).ln()).sqrt() * (TAU * it[1]).cos())
}

/// The tensor product of `axes`, with the last varying fastest.
pub fn create_lattice(axes: &[Array1<f64>]) -> Array2<f64> {
    let count_points = |axes: &[Array1<f64>]| axes.iter().map(Array1::len).product::<usize>();
    Array2::from_shape_fn((count_points(axes), axes.len()), |(row, axis)| {
        axes[axis][row / count_points(&axes[axis + 1..]) % axes[axis].len()]
    })
}

/// sin(4x + 2y + z) + x², and its gradient.
pub fn evaluate_smooth_field(points: &Array2<f64>) -> (Array1<f64>, Array2<f64>) {
    let wavevector = Array1::from_iter([4.0, 2.0, 1.0].into_iter().take(points.ncols()));
    let phases = points.dot(&wavevector);
    let mut gradient = phases.cos().insert_axis(Axis(1)) * wavevector;
    gradient.column_mut(0).scaled_add(2.0, &points.column(0));
    (phases.sin() + points.column(0).pow2(), gradient)
}

pub fn compute_relative_error<'a>(
    actual: impl IntoIterator<Item = &'a f64>,
    expected: impl IntoIterator<Item = &'a f64>,
) -> f64 {
    let pairs = actual.into_iter().zip(expected);
    let (error, norm) =
        pairs.fold((0.0, 0.0), |sums, (a, b)| (sums.0 + (a - b).powi(2), sums.1 + b * b));
    (error / norm).sqrt()
}
