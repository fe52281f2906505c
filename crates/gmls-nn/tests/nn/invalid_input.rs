use gmls_nn::{
    Encoding, Layer, Points, Pool,
    gmls_core::{Gmls, Space},
    tch::{Device, Kind, Tensor, nn::VarStore},
};

use crate::fixtures::{
    assert_rejected, create_layer, create_points, generate_noise, generate_positions,
};

#[test]
fn invalid_field_is_rejected() {
    let points = create_points(&[6, 6], 1);
    let encoder = Encoding::order(2).on(&points).unwrap();
    let (layer, valid) = (create_layer(&encoder, &[2, 3]), generate_noise(&[4, 36, 2], 2));
    let fields = [
        (generate_noise(&[4, 35, 2], 2), "[samples, 36 points, channels]"),
        (generate_noise(&[36, 2], 2), "[36, 2]"),
        (valid.narrow(0, 0, 0), "none of them 0"),
        (generate_noise(&[4, 36, 5], 2), "channels is 5, but it must be 2"),
        (valid.to_kind(Kind::Float), "must be Double, as the weights"),
        (valid.to_kind(Kind::Int64), "Int64"),
        (valid.to_sparse_sparse_dim(2), "dense"),
        (Tensor::new(), "undefined"),
    ];
    for (field, expected_text) in fields {
        assert_rejected(layer.forward(&encoder, &field), expected_text);
    }
    assert_rejected(
        layer.forward(&Encoding::order(1).on(&points).unwrap(), &valid),
        "use the order",
    );
    assert_rejected(layer.forward_each(&[]), "channels is 0");
    let (other_encoder, half) =
        (Encoding::order(2).on(&create_points(&[6, 6], 7)).unwrap(), valid.narrow(2, 0, 1));
    assert_rejected(layer.forward_each(&[(&encoder, &half), (&other_encoder, &half)]), "targets");
    assert_rejected(Pool::nearest(&points, &points, 3).unwrap().max(&valid.select(0, 0)), "shape");
}

#[test]
fn missing_device_is_rejected() {
    let (encoder, store) =
        (Encoding::order(1).on(&create_points(&[9], 1)).unwrap(), VarStore::new(Device::Cuda(99)));
    assert_rejected(Layer::linear(store.root(), &encoder, 1, 1), "libtorch");
}

#[test]
fn invalid_cloud_or_option_is_rejected() {
    let (points, encoding) = (create_points(&[6, 6], 1), Encoding::order(2));
    assert_rejected(Points::new(&generate_noise(&[5], 1)), "[N, d]");
    assert_rejected(Points::new(&(generate_noise(&[5, 2], 1) * f64::NAN)), "NaN");
    assert_rejected(
        Points::batch(&[generate_noise(&[5, 2], 1), generate_noise(&[5, 3], 1)], &[]),
        "cloud 1",
    );
    assert_rejected(encoding.between(&points, &create_points(&[9], 1)), "dimension");
    let outside =
        Tensor::cat(&[generate_positions(&[2, 2], 2), generate_noise(&[1, 2], 1) + 50.0], 0);
    let outside = Points::new(&outside).unwrap();
    assert_rejected(encoding.between(&points, &outside), "target 4");
    assert_rejected(Pool::within(&points, &outside, 0.3), "target 4");
    assert_rejected(points.farthest(37), "from 1 to 36");
    let vectors = Encoding::new(Gmls::order(1).with_space(Space::Vector)).on(&points).unwrap();
    assert_rejected(vectors.encode_field(&generate_noise(&[1, 36, 3], 1)), "multiple of 2");
}

#[test]
fn encoder_whose_points_have_moved_is_rejected() {
    let cloud = generate_positions(&[6, 6], 1).set_requires_grad(true);
    let encoder = Encoding::order(1).on(&Points::new(&cloud).unwrap()).unwrap();
    cloud.detach().copy_(&generate_positions(&[6, 6], 2));
    assert_rejected(encoder.encode_field(&generate_noise(&[1, 36, 1], 1)), "have moved");
}
