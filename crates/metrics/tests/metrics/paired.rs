use approx::assert_relative_eq;
use metrics::{
    Cloud, Metric, Trajectory, compute_point_errors, compute_score, mse, paired_errors,
    relative_l2, score_frames, supremum,
};
use ndarray::{Array3, Axis, array};

use crate::fixtures::generate_uniform;
use crate::hard_inputs::list_unpaired_metrics;

fn generate_frames(count: usize, points: usize, seed: u64) -> Array3<f64> {
    let all = generate_uniform(count * points, 2, seed);
    all.into_shape_with_order((count, points, 2)).unwrap()
}

#[test]
fn errors_of_clouds_follow_their_definitions() {
    let (a, b) = (array![[3.0, 5.0], [2.0, 0.0]], array![[0.0_f32, 1.0], [2.0, 2.0]]);
    assert_eq!(mse(&a, &b).unwrap(), 29.0 / 4.0);
    assert_eq!(supremum(&a, &b).unwrap(), 5.0);
    assert_relative_eq!(relative_l2(&a, &b).unwrap(), 29_f64.sqrt() / 3.0);
    assert_eq!(compute_point_errors(&a, &b).unwrap(), [Some(5.0), Some(2.0)]);
}

#[test]
fn errors_use_the_minimum_image() {
    let (a, b) = (array![[-1e-17, 0.0], [7.25, 0.0]], array![[1.0, 3.0], [0.875, 0.0]]);
    let errors = compute_point_errors(Cloud::new(&a).periodic(&[1.0, 0.0]), &b).unwrap();
    assert_eq!(errors, [Some(3.0), Some(0.375)]);
}

#[test]
fn absent_particles_are_excluded_from_errors() {
    let nan = f64::NAN;
    let a = array![[[nan], [nan]], [[4.0], [nan]], [[2.0], [5.0]]];
    let b = Array3::from_elem((3, 2, 1), 1.0);
    let present = array![[false, false], [true, false], [true, true]];
    let a = Trajectory::new(&a).mask(&present);
    let errors = paired_errors(&a, &b).unwrap();
    assert_eq!(errors.mse, 26.0 / 3.0);
    assert_eq!(errors.row_wise_mse, array![0.0, 9.0, 8.5]);
    assert_eq!(errors.uniform_mse, array![[0.0, 0.0], [9.0, 0.0], [1.0, 16.0]]);
    assert_eq!(errors.supremum, array![0.0, 3.0, 4.0]);
    assert_eq!(errors.counts, array![0, 1, 2]);
    assert_relative_eq!(errors.relative_l2.unwrap(), (26.0_f64 / 3.0).sqrt());
    let scores = score_frames(&a, &b, Metric::W1).unwrap();
    assert_eq!(scores.per_frame, [None, Some(3.0), Some(2.5)]);
    assert_eq!(scores.mean, 2.75);
    assert_eq!(a.compute_median_bandwidth(&(&b).into()).unwrap(), 3.0);
}

#[test]
fn frame_scores_equal_cloud_scores() {
    let (a, b, weights) =
        (generate_frames(4, 30, 1), generate_frames(4, 21, 2), generate_uniform(4, 30, 3));
    let weighted = Trajectory::new(&a).with_frame_weights(&weights).periodic(&[0.0, 0.0]);
    for metric in list_unpaired_metrics(1.0) {
        let scores = score_frames(&weighted, &b, metric).unwrap();
        for (t, value) in scores.per_frame.into_iter().enumerate() {
            let cloud = Cloud::new(a.index_axis(Axis(0), t)).weights(weights.row(t));
            assert_eq!(value, compute_score(cloud, b.index_axis(Axis(0), t), metric).ok());
        }
    }
}

#[test]
fn results_depend_on_neither_threads_nor_memory_order() {
    let (a, b) = (generate_uniform(2500, 2, 1), generate_uniform(2100, 2, 2));
    let columns = a.t().as_standard_layout().into_owned();
    for metric in list_unpaired_metrics(1.0) {
        let [one, three] = [(1, a.view()), (3, columns.t())].map(|(threads, a)| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
            pool.unwrap().install(|| compute_score(a, &b, metric).unwrap())
        });
        assert_eq!(one, three, "{metric:?}");
    }
}

#[test]
fn a_common_factor_of_paired_samples_adds_no_error_to_their_ratio() {
    let doubled = metrics::Estimate::from_log_ratio([(2.0, 1.0), (8.0, 4.0)]).unwrap();
    assert_eq!((doubled.mean, doubled.standard_error), (2f64.ln(), Some(0.0)));
    let [a, b] =
        [[0.0, 6.0], [0.0, 8.0]].map(|samples| metrics::Estimate::from_samples(samples).unwrap());
    assert_eq!(
        (a.subtract_estimate(b).mean, a.subtract_estimate(b).standard_error),
        (-1.0, Some(5.0))
    );
}
