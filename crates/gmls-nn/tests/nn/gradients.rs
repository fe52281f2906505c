use gmls_nn::{
    Backend, Encoding, Layer, Points, Pool,
    gmls_core::{Gmls, Integrals, Space, Support},
    sciml_train::to_array,
    tch::{Tensor, no_grad},
};

use crate::fixtures::{
    assert_close, create_layer, create_points, generate_noise, generate_positions,
};

const STEP: f64 = 1e-7;

/// Compares each leaf's gradient with central differences along three random directions.
#[track_caller]
fn check_gradients(leaves: &[&Tensor], output: impl Fn() -> Tensor) {
    let loss = || {
        let output = output();
        (&output * generate_noise(&output.size(), 9)).sum(None)
    };
    let leaves: Vec<_> = leaves.iter().map(|leaf| leaf.set_requires_grad(true)).collect();
    let gradients = Tensor::run_backward(&[loss()], &leaves, false, false);
    for (leaf, gradient) in leaves.iter().zip(gradients) {
        let compute_slopes = |seed| {
            let (direction, start) = (generate_noise(&leaf.size(), seed), leaf.detach().copy());
            let [forward_loss, backward_loss, _] = [STEP, -STEP, 0.0].map(|step| {
                leaf.detach().copy_(&(&start + &direction * step));
                no_grad(loss)
            });
            ((&gradient * direction).sum(None), (forward_loss - backward_loss) / (2.0 * STEP))
        };
        let (actual, expected): (Vec<_>, Vec<_>) = (20..23).map(compute_slopes).unzip();
        assert_close(&Tensor::stack(&actual, 0), &Tensor::stack(&expected, 0), 1e-6);
    }
}

fn list_weights(layer: &Layer) -> Vec<&Tensor> {
    layer.get_weights().iter().flat_map(|dense| [&dense.weight, &dense.bias]).collect()
}

#[test]
fn gradients_in_weights_and_fields_match_finite_differences() {
    let (sources, targets) = (create_points(&[7, 7], 1), create_points(&[4, 5], 2));
    for backend in [Backend::Auto, Backend::Libtorch] {
        let encoder = Encoding::order(2).with_backend(backend).between(&sources, &targets).unwrap();
        for widths in [&[1, 1][..], &[3, 5], &[2, 9, 2]] {
            let (layer, field) =
                (create_layer(&encoder, widths), generate_noise(&[3, 49, widths[0] as i64], 3));
            let forward = || layer.forward(&encoder, &field).unwrap();
            // The kernel takes a different path if the field requires no gradient.
            check_gradients(&list_weights(&layer), forward);
            check_gradients(&[list_weights(&layer), vec![&field]].concat(), forward);
        }
    }
}

#[test]
fn gradients_in_positions_match_finite_differences() {
    let encodings = [
        Encoding::order(2),
        Encoding::order(3).derivatives(2, 0.3).with_backend(Backend::Libtorch),
        Encoding::new(Gmls::order(2).support(Support::Radius(0.6))),
        Encoding::new(Gmls::order(2).with_space(Space::DivergenceFree)),
    ];
    for (encoding, period) in encodings.iter().zip([1.0, 0.0, 0.0, 0.0]) {
        let (sources, targets) = (generate_positions(&[7, 7], 1), generate_positions(&[4, 4], 2));
        let index_cloud = |cloud| Points::periodic(cloud, &[period, 0.0]).unwrap();
        let strided = || encoding.between(&index_cloud(&sources), &index_cloud(&targets)).unwrap();
        let (layer, field) = (create_layer(&strided(), &[4, 6, 2]), generate_noise(&[3, 49, 4], 3));
        let leaves = [list_weights(&layer), vec![&field, &sources, &targets]].concat();
        check_gradients(&leaves, || layer.forward(&strided(), &field).unwrap());
        check_gradients(&[&sources], || {
            layer.forward(&encoding.on(&index_cloud(&sources)).unwrap(), &field).unwrap()
        });
    }
}

#[test]
fn gradients_pass_through_batches_of_clouds_subsamples_and_position_channels() {
    let (clouds, field) = (
        [generate_positions(&[6, 6], 1), generate_positions(&[5, 4], 2)],
        generate_noise(&[1, 56, 1], 3),
    );
    let encoder = |points: &Points| {
        Encoding::order(1).between(points, &points.random(7, 0).unwrap()).unwrap()
    };
    let points = || Points::batch(&clouds, &[1.0, 0.0]).unwrap();
    let layer = create_layer(&encoder(&points()), &[4, 2]);
    check_gradients(&[&clouds[0], &clouds[1], &field], || {
        let points = points();
        layer.forward(&encoder(&points), &points.with_position(&field).unwrap()).unwrap()
    });
}

#[test]
fn gradients_pass_through_cell_averages_and_separate_clouds() {
    let (centres, targets) = (generate_positions(&[20], 1), generate_positions(&[9], 2));
    let lower = to_array::<f64, _>(&centres).unwrap() - 0.02;
    let cells = Integrals::boxes(lower.view(), (&lower + 0.04).view()).unwrap().averages();
    let encoders = || {
        let targets = Points::new(&targets).unwrap();
        let averaged = Encoding::order(2).sampled_by(cells.clone());
        [(averaged, Points::new(&centres).unwrap()), (Encoding::order(2), create_points(&[14], 3))]
            .map(|(encoding, sources)| encoding.between(&sources, &targets).unwrap())
    };
    let (layer, u, v) = (
        create_layer(&encoders()[0], &[3, 2]),
        generate_noise(&[2, 20, 1], 4),
        generate_noise(&[2, 14, 2], 5),
    );
    let forward = || {
        let [first, second] = encoders();
        layer.forward_each(&[(&first, &u), (&second, &v)]).unwrap()
    };
    check_gradients(&[list_weights(&layer), vec![&u, &v]].concat(), forward);
    check_gradients(&[&targets], forward);
}

#[test]
fn gradients_of_pools_match_finite_differences() {
    let (points, field) = (create_points(&[7, 7], 1), generate_noise(&[2, 49, 3], 2));
    for backend in [Backend::Auto, Backend::Libtorch] {
        let pool =
            Pool::within(&points, &create_points(&[3, 3], 3), 0.3).unwrap().with_backend(backend);
        check_gradients(&[&field], || pool.max(&field).unwrap());
        check_gradients(&[&field], || pool.mean(&field).unwrap());
    }
    check_gradients(&[&field], || {
        points.global_max(&field).unwrap() + points.global_mean(&field).unwrap()
    });
}
