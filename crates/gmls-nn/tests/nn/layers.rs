use gmls_nn::{
    Backend, Encoding, Layer, Points,
    gmls_core::{Gmls, Integrals, Space, Support},
    sciml_train::to_array,
    tch::{
        Device, Kind, Tensor,
        nn::{self, Module, OptimizerConfig, VarStore},
    },
};

use crate::fixtures::{
    assert_close, create_layer, create_points, generate_noise, generate_positions,
};

#[test]
fn linear_layer_on_a_grid_equals_convolution_with_its_stencil() {
    let (options, radius) = ((Kind::Double, Device::Cpu), 2.5);
    let square = |axis: Tensor| Tensor::cartesian_prod(&[&axis, &axis]);
    let grid = Points::periodic(&square(Tensor::arange(8, options)), &[8.0, 8.0]).unwrap();
    let encoder = Encoding::new(Gmls::order(2).support(Support::Radius(radius))).on(&grid).unwrap();
    let (layer, field) = (create_layer(&encoder, &[3, 4]), generate_noise(&[2, 64, 3], 1));

    // The weighted least-squares fit on a 5 × 5 patch, by libtorch's pseudo-inverse.
    let offsets = square(Tensor::arange_start(-2, 3, options)) / radius;
    let (x, y) = (offsets.select(1, 0), offsets.select(1, 1));
    let root_weights = (-x.hypot(&y) + 1.0).relu().square();
    let basis = Tensor::stack(&[&x.ones_like(), &x, &y, &(&x * &x), &(&x * &y), &(&y * &y)], 1);
    let stencils = (basis * root_weights.unsqueeze(1)).pinverse(1e-12) * root_weights;
    let dense = &layer.get_weights()[0];
    let taps = dense.weight.view([4, 3, 6]).matmul(&stencils).view([4, 3, 5, 5]);
    let image = field.transpose(1, 2).reshape([2, 3, 8, 8]).pad([2; 4], "circular", None);
    let expected = image.conv2d(&taps, Some(&dense.bias), [1], [0], [1], 1);
    assert_close(
        &layer.forward(&encoder, &field).unwrap(),
        &expected.flatten(2, 3).transpose(1, 2),
        1e-12,
    );
}

#[test]
fn layer_is_invariant_to_translation_and_equivariant_to_permutation() {
    let (cloud, field) = (generate_positions(&[9, 8], 1), generate_noise(&[2, 72, 2], 2));
    let encoder = |cloud: &Tensor| Encoding::order(2).on(&Points::new(cloud).unwrap()).unwrap();
    let layer = create_layer(&encoder(&cloud), &[2, 8, 3]);
    let run = |cloud: &Tensor, field: &Tensor| layer.forward(&encoder(cloud), field).unwrap();
    let (reference, order) = (run(&cloud, &field), generate_noise(&[72], 3).argsort(0, false));
    assert_close(&run(&(&cloud + Tensor::from_slice(&[300.0, -7.0])), &field), &reference, 1e-9);
    let reordered = run(&cloud.index_select(0, &order), &field.index_select(1, &order));
    assert_close(&reordered, &reference.index_select(1, &order), 1e-12);
}

#[test]
fn fused_kernel_matches_libtorch_at_every_width() {
    let (sources, targets) = (create_points(&[12, 11], 1), create_points(&[9, 9], 2));
    // Batches and channels on both sides of a vector's and a tile's length.
    let sizes = [
        [1, 1, 1],
        [100, 1, 1],
        [32, 1, 1],
        [5, 2, 2],
        [9, 4, 3],
        [1, 1, 5],
        [3, 5, 1],
        [4, 8, 16],
        [49, 3, 17],
        [2, 33, 40],
    ];
    for ([batch, inputs, outputs], order) in sizes.into_iter().zip((0..4).cycle()) {
        let encoders = [Backend::Auto, Backend::Libtorch].map(|backend| {
            Encoding::order(order).with_backend(backend).between(&sources, &targets).unwrap()
        });
        for (kind, tolerance) in [(Kind::Double, 1e-12), (Kind::Float, 1e-4)] {
            let mut store = VarStore::new(Device::Cpu);
            let layer = Layer::linear(store.root(), &encoders[0], inputs, outputs).unwrap();
            store.set_kind(kind);
            let field = generate_noise(&[batch as i64, 132, inputs as i64], 3).to_kind(kind);
            let dense = &layer.get_weights()[0];
            let leaves = [&field.set_requires_grad(true), &dense.weight, &dense.bias];
            let [fused, reference] = encoders.each_ref().map(|encoder| {
                let output = layer.forward(encoder, &field).unwrap();
                let mut results =
                    Tensor::run_backward(&[output.square().sum(None)], &leaves, false, false);
                results.push(output);
                results
            });
            fused.iter().zip(&reference).for_each(|(a, b)| assert_close(a, b, tolerance));
        }
    }
}

#[test]
fn gradient_is_independent_of_thread_count() {
    let encoder = Encoding::order(2).on(&create_points(&[40, 40], 1)).unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let (encoder, pool) =
            (encoder.clone(), rayon::ThreadPoolBuilder::new().num_threads(threads));
        pool.build().unwrap().install(move || {
            let layer = create_layer(&encoder, &[4, 8]);
            let output = layer.forward(&encoder, &generate_noise(&[8, 1600, 4], 2)).unwrap();
            output.square().sum(None).backward();
            layer.get_weights()[0].weight.grad()
        })
    });
    assert!(one.equal(&three));
}

#[test]
fn derivative_features_are_exact_on_polynomials_from_points_and_cell_averages() {
    let (centres, targets) = (generate_positions(&[20], 1), generate_positions(&[7], 2));
    let lower = to_array::<f64, _>(&centres).unwrap() - 0.05;
    let cells = Integrals::boxes(lower.view(), (&lower + 0.1).view()).unwrap().averages();
    let encoding = Encoding::order(2).derivatives(2, 0.5);
    let expected = Tensor::cat(&[targets.square(), &targets * 1.0, targets.full_like(0.25)], 1);
    // The mean of x² over a cell of width h exceeds its central value by h²/12.
    for (encoding, excess) in [(encoding.clone(), 0.0), (encoding.sampled_by(cells), 0.01 / 12.0)] {
        let [sources, targets] = [&centres, &targets].map(|cloud| Points::new(cloud).unwrap());
        let field = (centres.square() + excess).unsqueeze(0);
        let features = encoding.between(&sources, &targets).unwrap().encode_field(&field).unwrap();
        assert_close(&features.squeeze(), &expected, 1e-10);
    }
}

#[test]
fn divergence_free_encoder_has_zero_divergence_and_reproduces_a_rotation() {
    let (cloud, gmls) =
        (generate_positions(&[7, 7], 1), Gmls::order(2).with_space(Space::DivergenceFree));
    let encoder =
        Encoding::new(gmls).derivatives(1, 1.0).on(&Points::new(&cloud).unwrap()).unwrap();
    let rotation = Tensor::stack(&[-cloud.select(1, 1), cloud.select(1, 0)], 1).unsqueeze(0);
    // u, u_x, u_y, v, v_x, v_y of each of two fields.
    let features = encoder
        .encode_field(&Tensor::cat(&[rotation, generate_noise(&[1, 49, 2], 2)], 2))
        .unwrap()
        .unbind(2);
    assert_close(&features[4], &features[4].ones_like(), 1e-10);
    assert_close(&features[2], &-features[4].ones_like(), 1e-10);
    assert_close(&features[7], &-&features[11], 1e-10);
}

#[test]
fn batch_of_clouds_matches_separate_evaluation() {
    let (clouds, field) = (
        [generate_positions(&[6, 6], 1), generate_positions(&[5, 4], 2)],
        generate_noise(&[1, 56, 2], 3),
    );
    let layer = create_layer(&Encoding::order(2).on(&create_points(&[5, 5], 0)).unwrap(), &[2, 3]);
    let run = |points: Points, field: &Tensor| {
        let coarse = points.farthest(9).unwrap();
        let output = layer.forward(&Encoding::order(2).between(&points, &coarse).unwrap(), field);
        coarse.global_mean(&output.unwrap()).unwrap()
    };
    let separate = clouds.iter().zip(field.split_with_sizes([36, 20], 1));
    let separate: Vec<_> =
        separate.map(|(cloud, field)| run(Points::new(cloud).unwrap(), &field)).collect();
    assert_close(
        &run(Points::batch(&clouds, &[]).unwrap(), &field),
        &Tensor::cat(&separate, 0),
        1e-12,
    );
}

#[test]
fn custom_map_joins_channels_from_separate_clouds() {
    let (clouds, targets) = (
        [generate_positions(&[6, 6], 1), generate_positions(&[5, 4], 2)],
        generate_positions(&[3, 3], 3),
    );
    let target_points = Points::new(&targets).unwrap();
    let [first, second] = clouds.each_ref().map(|cloud| {
        Encoding::order(1)
            .derivatives(0, 1.0)
            .between(&Points::new(cloud).unwrap(), &target_points)
            .unwrap()
    });
    let product = Layer::custom(&first, 2, |a| Ok(a.f_prod_dim_int(2, false, None)?)).unwrap();
    let (x, y) = (clouds[0].narrow(1, 0, 1).unsqueeze(0), clouds[1].narrow(1, 1, 1).unsqueeze(0));
    let actual = product.forward_each(&[(&first, &x), (&second, &y)]).unwrap();
    assert_close(&actual.squeeze(), &targets.prod_dim_int(1, false, None), 1e-12);
}

#[test]
fn tch_optimiser_recovers_the_weights_of_a_laplacian() {
    let cloud = generate_positions(&[8, 8], 1);
    let encoder = Encoding::order(2).derivatives(2, 1.0).on(&Points::new(&cloud).unwrap()).unwrap();
    let (x, y) = (cloud.select(1, 0) - 0.5, cloud.select(1, 1) - 0.5);
    let basis = Tensor::stack(&[&x.ones_like(), &x, &y, &(&x * &x), &(&x * &y), &(&y * &y)], 0);
    let coefficients = generate_noise(&[30, 6], 2);
    let fields = coefficients.matmul(&basis).unsqueeze(2).to_kind(Kind::Float);
    let laplacians =
        ((coefficients.select(1, 3) + coefficients.select(1, 5)) * 2.0).view([30, 1, 1]);

    let store = VarStore::new(Device::Cpu);
    let layer = Layer::linear(store.root(), &encoder, 1, 1).unwrap();
    let network = nn::seq().add_fn(move |field| layer.forward(&encoder, field).unwrap());
    let mut optimiser = nn::Sgd::default().build(&store, 0.5).unwrap();
    for _ in 0..200 {
        optimiser.backward_step(&(network.forward(&fields) - &laplacians).square().mean(None));
    }
    let expected = Tensor::from_slice2(&[[0f32, 0.0, 0.0, 2.0, 0.0, 2.0]]);
    assert_close(&store.variables()["0.weight"], &expected, 1e-3);
}
