use std::ops::ControlFlow;

use gmls_core::{Cloud, Gmls, Kernel, Operator, Progress, Support};
use gmls_gpu::{DeviceCloud, DeviceFit, Error, Gpu, HostEstimates, HostPoints};
use ndarray::{Array2, ArrayView2, Axis, concatenate, s};

use crate::{assert_close, create_graded, create_uniform};

test_on_devices!(
    derivatives_equal_the_cpus_at_each_order,
    kernels_and_supports_equal_the_cpus,
    hard_clouds_equal_the_cpus,
    slabs_equal_the_whole_cloud,
    errors_are_the_cpus,
    laplacian_on_the_device_converges_and_repeats,
);

/// A noisy vector field that no polynomial fits.
fn sample_field(points: ArrayView2<f64>) -> Array2<f64> {
    let noise = create_uniform(points.nrows(), points.ncols(), 9) * 1e-3;
    noise + &points.mapv(|x| (6.0 * x).sin()) * &points.column(0).cos().insert_axis(Axis(1))
}

#[track_caller]
fn compare_with_cpu(
    gpu: &Gpu,
    gmls: &Gmls,
    points: &HostPoints,
    operators: &[Operator],
) -> HostEstimates {
    let samples = sample_field(points.sources);
    let actual =
        gpu.evaluate_operators(gmls, points, samples.view().into_dyn(), operators).unwrap();
    let cloud = Cloud::periodic(points.sources, &points.periods).unwrap();
    let fit =
        points.targets.map_or(gmls.on(&cloud), |targets| gmls.on(&cloud).at(targets).unwrap());
    let expected = fit.evaluate_all(samples.view(), operators).unwrap();
    let list_rows = |unsolved: &[gmls_core::UnsolvedTarget]| {
        Vec::from_iter(unsolved.iter().map(|it| (it.target, it.cause)))
    };
    assert_eq!(list_rows(&actual.estimates.unsolved), list_rows(&expected.unsolved));
    actual
        .estimates
        .values
        .iter()
        .zip(&expected.values)
        .for_each(|(a, b)| assert_close(a, b, 1e-7));
    actual
}

fn derivatives_equal_the_cpus_at_each_order(gpu: &Gpu) {
    let operators = [Operator::Laplacian, Operator::Divergence, Operator::Hessian, Operator::Value];
    for (dimension, order, period) in
        [(1, 3, 0.0), (2, 2, 0.0), (2, 2, 1.0), (2, 4, 0.0), (3, 2, 1.0), (3, 4, 0.0)]
    {
        let sources = create_uniform(1500, dimension, 1);
        let points =
            HostPoints { periods: vec![period; dimension], ..HostPoints::new(sources.view()) };
        let result = compare_with_cpu(gpu, &Gmls::order(order), &points, &operators);
        assert!(
            result.fallback_count < 15,
            "{dimension}D, order {order}: {}",
            result.fallback_count
        );
    }
}

fn kernels_and_supports_equal_the_cpus(gpu: &Gpu) {
    let sources = create_uniform(1000, 2, 2);
    for (kernel, support) in [
        (Kernel::Gaussian(3.0), Support::Radius(0.15)),
        (Kernel::CubicSpline, Support::Nearest { count: 60, factor: 1.2 }),
        (Kernel::CubicHermite, Support::Adaptive),
    ] {
        let gmls = Gmls::order(2).kernel(kernel).support(support);
        let result =
            compare_with_cpu(gpu, &gmls, &HostPoints::new(sources.view()), &[Operator::Curl]);
        assert_eq!(result.fallback_count, 0);
    }
}

fn hard_clouds_equal_the_cpus(gpu: &Gpu) {
    let uniform = create_uniform(2000, 2, 3);
    let duplicated =
        concatenate![Axis(0), uniform, uniform.slice(s![..700, ..]), uniform.slice(s![..90, ..])];
    let scan_lines = Array2::from_shape_fn((3000, 2), |(i, axis)| {
        [uniform[[i % 2000, 0]], (i % 15) as f64 / 15.0][axis]
    });
    let (thin, distant) = (&uniform * &ndarray::array![1.0, 0.004], &uniform + 1e4);
    for sources in [duplicated, scan_lines, thin, distant, create_graded(20_000, 4)] {
        let result = compare_with_cpu(
            gpu,
            &Gmls::order(2),
            &HostPoints::new(sources.view()),
            &[Operator::Gradient],
        );
        assert!(
            result.fallback_count < sources.nrows() / 10,
            "{} of {}",
            result.fallback_count,
            sources.nrows()
        );
    }
    let targets = create_uniform(500, 2, 5) * 1.3;
    let points = HostPoints { targets: Some(targets.view()), ..HostPoints::new(uniform.view()) };
    let result = compare_with_cpu(gpu, &Gmls::order(2), &points, &[Operator::Gradient]);
    assert!(result.estimates.unsolved.len() > 100 && result.fallback_count < 250);
}

fn slabs_equal_the_whole_cloud(gpu: &Gpu) {
    let sources = create_uniform(20_000, 2, 6);
    for period in [0.0, 1.0] {
        let points = HostPoints { periods: vec![period; 2], ..HostPoints::new(sources.view()) };
        let result = compare_with_cpu(
            &gpu.with_memory_limit(2 << 20),
            &Gmls::order(2),
            &points,
            &[Operator::Laplacian],
        );
        assert!(result.chunk_count > 4 && result.fallback_count < 20, "{}", result.fallback_count);
    }
}

fn errors_are_the_cpus(gpu: &Gpu) {
    let uniform = create_uniform(600, 2, 7);
    let circle =
        Array2::from_shape_fn((600, 2), |(i, axis)| (6.3 * uniform[[i, 0]] + axis as f64).cos());
    let cancelled = Gmls::order(2).with_progress(Progress::new(|_| ControlFlow::Break(())));
    for (gmls, sources) in [
        (Gmls::order(2).support(Support::Radius(0.08)), uniform.view()),
        (Gmls::order(2), circle.view()),
        (Gmls::order(2), uniform.slice(s![..4, ..])),
        (Gmls::order(1), uniform.view()),
        (cancelled, uniform.view()),
    ] {
        let samples = sample_field(sources).into_dyn();
        let actual = gpu.evaluate_operators(
            &gmls,
            &HostPoints::new(sources),
            samples.view(),
            &[Operator::Laplacian],
        );
        let expected =
            gmls.evaluate(&Cloud::new(sources).unwrap(), samples.view(), Operator::Laplacian);
        assert_eq!(actual.unwrap_err(), Error::Fit(expected.unwrap_err()));
    }
}

fn laplacian_on_the_device_converges_and_repeats(gpu: &Gpu) {
    let compute_error = |count: usize| {
        let points = create_uniform(count, 2, 8);
        let u = points.map_axis(Axis(1), |x| (2.0 * x[0]).sin() * x[1].exp());
        let cloud = DeviceCloud::from_array(gpu, points.view(), &[0.0; 2]).unwrap();
        let samples = gpu.upload_slice(&u.to_vec()).unwrap();
        let [first, second] = [(); 2].map(|()| {
            let fit = DeviceFit::new(&Gmls::order(4), &cloud, None).unwrap();
            fit.evaluate_operators(&samples, &[], &[Operator::Laplacian])
                .unwrap()
                .values
                .download_all()
                .unwrap()
        });
        assert_eq!(first, second);
        (ndarray::Array1::from(first) + 3.0 * u).abs().mean().unwrap()
    };
    let order = (compute_error(2000) / compute_error(8000)).log2();
    assert!(order > 2.8, "{order}");
}
