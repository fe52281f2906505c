use gmls_core::Cloud;
use gmls_gpu::{DeviceCloud, Error, Gpu};
use ndarray::Array2;

use crate::{create_graded, create_uniform};

test_on_devices!(
    radius_search_finds_every_periodic_image,
    nearest_neighbours_equal_the_cpus,
    invalid_points_and_exhausted_memory_are_errors,
);

fn radius_search_finds_every_periodic_image(gpu: &Gpu) {
    for (periods, radius) in
        [(&[1.0, 0.0][..], 0.05), (&[1.0, 0.3], 0.7), (&[1.0, 1.0], 0.004), (&[0.0; 3], 0.2)]
    {
        let dimension = periods.len();
        let (points, targets) =
            (create_uniform(500, dimension, 1) * 3.0 - 1.0, create_uniform(300, dimension, 2));
        let upload =
            |points: &Array2<f64>| DeviceCloud::from_array(gpu, points.view(), periods).unwrap();
        let found = upload(&points)
            .find_within(Some(&upload(&targets)), radius)
            .unwrap()
            .to_host()
            .unwrap();
        let expected = Cloud::periodic(points.view(), periods)
            .unwrap()
            .within(targets.view(), radius)
            .unwrap();
        for (row, span) in found.row_offsets.windows(2).enumerate() {
            let measure = |entry: usize| {
                let offset = &found.weights[entry * dimension..][..dimension];
                (offset.iter().map(|x| x * x).sum::<f64>().sqrt(), found.columns[entry])
            };
            let mut entries = Vec::from_iter((span[0] as usize..span[1] as usize).map(measure));
            entries.sort_by(|a, b| a.0.total_cmp(&b.0));
            assert_eq!(
                Vec::from_iter(entries.iter().map(|entry| entry.1)),
                expected.get_indices(row)
            );
            assert!(
                entries
                    .iter()
                    .zip(expected.get_distances(row))
                    .all(|(a, b)| (a.0 - b).abs() < 1e-14)
            );
        }
    }
}

fn nearest_neighbours_equal_the_cpus(gpu: &Gpu) {
    let lattice = Array2::from_shape_fn((900, 2), |(i, axis)| [i / 30, i % 30][axis] as f64);
    for (points, periods) in [
        (create_graded(20_000, 3), [0.0; 2]),
        (lattice, [0.0; 2]),
        (create_uniform(800, 2, 4), [1.0; 2]),
    ] {
        let cloud = DeviceCloud::from_array(gpu, points.view(), &periods).unwrap();
        let found = cloud.find_nearest(None, 7).unwrap().to_host().unwrap();
        let expected =
            Cloud::periodic(points.view(), &periods).unwrap().nearest(points.view(), 7).unwrap();
        for (row, columns) in found.columns.chunks(7).enumerate() {
            assert_eq!(columns, expected.get_indices(row), "row {row}");
        }
        assert!(found.weights.iter().all(|offset| offset.is_finite()));
    }
}

fn invalid_points_and_exhausted_memory_are_errors(gpu: &Gpu) {
    let mut points = create_uniform(5000, 2, 5);
    let limited = gpu.with_memory_limit(100_000);
    let cloud = DeviceCloud::from_array(&limited, points.view(), &[0.0; 2]).unwrap();
    assert!(matches!(cloud.find_within(None, 0.1), Err(Error::OutOfMemory { .. })));
    drop(cloud);
    assert_eq!(limited.get_free_bytes().unwrap(), 100_000);
    assert!(matches!(gpu.allocate_zeros::<f64>(1 << 40), Err(Error::OutOfMemory { .. })));
    for value in [f64::NAN, f64::NEG_INFINITY] {
        points[[4321, 1]] = value;
        let error = DeviceCloud::from_array(gpu, points.view(), &[0.0; 2]).unwrap_err();
        assert!(error.to_string().contains("row 4321"), "{error}");
    }
}
