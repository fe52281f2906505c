use std::sync::Arc;

use gmls_gpu::Gpu;
use metrics::{Cloud, Cost, Kernel, Metric, Sinkhorn, compute_score};

use crate::create_uniform;

test_on_devices!(metrics_equal_the_cpus, gaussian_mmd_of_two_points_has_its_closed_form);

fn metrics_equal_the_cpus(gpu: &Gpu) {
    for (dimension, period) in [(3, 0.0), (2, 1.0), (20, 0.0)] {
        let (a, b) = (create_uniform(900, dimension, 1), create_uniform(700, dimension, 2).pow2());
        let weights = create_uniform(900, 1, 3);
        let first = Cloud::new(&a).weights(weights.column(0)).periodic(&vec![period; dimension]);
        for (metric, tolerance) in [
            (Metric::Mmd(Kernel::Gaussian(0.3)), 1e-11),
            (Metric::Mmd(Kernel::Gaussian(1e-5)), 1e-11),
            (Metric::Mmd(Kernel::Laplacian(0.3)), 1e-11),
            (Metric::Mmd(Kernel::Energy), 1e-11),
            (Metric::Chamfer(Cost::Euclidean), 1e-13),
            (Metric::Sinkhorn(Sinkhorn::new(0.01 * dimension as f64)), 1e-6),
        ] {
            let actual =
                compute_score(first.clone().with_backend(Arc::new(gpu.clone())), &b, metric)
                    .unwrap();
            let expected = compute_score(&first, &b, metric).unwrap();
            assert!(
                (actual / expected - 1.0).abs() < tolerance,
                "{metric:?} in {dimension}D: {actual}, {expected}"
            );
        }
    }
}

fn gaussian_mmd_of_two_points_has_its_closed_form(gpu: &Gpu) {
    let origin = ndarray::Array2::<f64>::zeros((1, 3));
    for point in (create_uniform(50, 3, 4) * 2.0 + 0.2).rows() {
        let first = Cloud::new(&origin).with_backend(Arc::new(gpu.clone()));
        let mmd = metrics::mmd(first, point.insert_axis(ndarray::Axis(0)), Kernel::Gaussian(1.0))
            .unwrap();
        assert!((mmd.biased_squared - 2.0 + 2.0 * (-0.5 * point.dot(&point)).exp()).abs() < 2e-15);
    }
}
