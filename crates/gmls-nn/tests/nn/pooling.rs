use gmls_nn::{
    Backend, Points, Pool,
    tch::{Device, Kind, Tensor},
};

use crate::fixtures::{assert_close, generate_noise, generate_positions};

/// [M, N], with the first axis of period 1.
fn compute_distances(targets: &Tensor, sources: &Tensor) -> Tensor {
    let [x, y] = [0, 1].map(|axis| targets.select(1, axis).unsqueeze(1) - sources.select(1, axis));
    (&x - x.round()).hypot(&y)
}

fn index_cloud(cloud: &Tensor) -> Points {
    Points::periodic(cloud, &[1.0, 0.0]).unwrap()
}

#[test]
fn pools_match_a_brute_force_search() {
    let (sources, targets, field) = (
        generate_positions(&[9, 9], 1),
        generate_positions(&[4, 3], 2),
        generate_noise(&[3, 81, 7], 3),
    );
    let (distances, source_points, target_points) =
        (compute_distances(&targets, &sources), index_cloud(&sources), index_cloud(&targets));
    let pools = [
        (Pool::within(&source_points, &target_points, 0.25), distances.le(0.25)),
        (
            Pool::nearest(&source_points, &target_points, 5),
            distances.le_tensor(&distances.kthvalue(5, 1, true).0),
        ),
    ];
    for (pool, is_neighbour) in pools {
        let (pool, indicator) = (pool.unwrap(), is_neighbour.to_kind(Kind::Double));
        let means = (&indicator / indicator.sum_dim_intlist(1, true, None)).matmul(&field);
        let maxima = (field.unsqueeze(1) + indicator.log().unsqueeze(2)).amax(2, false);
        for backend in [Backend::Auto, Backend::Libtorch] {
            let pool = pool.clone().with_backend(backend);
            assert_close(&pool.mean(&field).unwrap(), &means, 1e-12);
            assert_close(&pool.max(&field).unwrap(), &maxima, 1e-12);
        }
    }
    assert_close(&source_points.global_max(&field).unwrap(), &field.amax(1, false), 1e-12);
    assert_close(
        &source_points.global_mean(&field).unwrap(),
        &field.mean_dim(1, false, None),
        1e-12,
    );
}

#[test]
fn each_sampled_point_is_the_farthest_from_its_predecessors() {
    let cloud = generate_positions(&[30, 25], 1);
    let selected = index_cloud(&cloud).farthest(80).unwrap().get_positions().unwrap();
    let distances = compute_distances(&selected, &cloud).cummin(0).0;
    assert!(
        cloud
            .index_select(0, &distances.argmax(1, false))
            .narrow(0, 0, 79)
            .equal(&selected.narrow(0, 1, 79))
    );
}

#[test]
fn random_subsample_is_seeded_and_has_no_duplicates() {
    let cloud = generate_positions(&[9, 9], 1);
    let [first, repeated, other] = [5, 5, 6]
        .map(|seed| index_cloud(&cloud).random(40, seed).unwrap().get_positions().unwrap());
    assert!(first.equal(&repeated) && !first.equal(&other));
    assert_eq!(
        compute_distances(&first, &cloud).eq(0.0).any_dim(0, false).sum(None).int64_value(&[]),
        40
    );
}

#[test]
fn farthest_point_ties_go_to_the_lowest_row() {
    // Every distance on this grid is exact, so ties are frequent. `argmax` returns the first one.
    let axis = Tensor::arange(32, (Kind::Double, Device::Cpu)) / 32.0;
    let grid = Tensor::cartesian_prod(&[&axis, &axis]);
    let selected = Points::new(&grid).unwrap().farthest(200).unwrap().get_positions().unwrap();
    let squares = (selected.unsqueeze(1) - &grid).square().sum_dim_intlist(2, false, None);
    let expected = grid.index_select(0, &squares.cummin(0).0.argmax(1, false));
    assert!(expected.narrow(0, 0, 199).equal(&selected.narrow(0, 1, 199)));
}
