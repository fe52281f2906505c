use gmls_core::{Cloud, Gmls, Kernel, Operator, Support};
use gmls_gpu::{
    BlockMatrix, Buffer, DampedMatrix, DeviceCloud, DeviceFit, Gpu, LayerPass, LayerShape,
};
use ndarray::{Array, Array2, Array3, ArrayD, Axis, Dimension, IxDyn};

use crate::{assert_close, create_graded, create_uniform};

test_on_devices!(
    stencils_and_their_transpose_equal_the_cpus,
    damped_stencils_equal_the_cpus,
    position_gradients_equal_the_cpus,
    fused_layer_equals_dense_products,
);

fn upload_array<D: Dimension>(gpu: &Gpu, array: &Array<f64, D>) -> Buffer<f64> {
    gpu.upload_slice(&Vec::from_iter(array.iter().copied())).unwrap()
}

fn download_array(buffer: &Buffer<f64>, shape: &[usize]) -> ArrayD<f64> {
    ArrayD::from_shape_vec(IxDyn(shape), buffer.download_all().unwrap()).unwrap()
}

/// [row, q, column].
fn to_dense(matrix: &BlockMatrix<f64>) -> Array3<f64> {
    let host = matrix.to_host().unwrap();
    let mut dense = Array3::zeros((host.row_order.len(), host.block_len, host.column_count));
    let rows = matrix.list_entry_rows().unwrap().download_all().unwrap();
    for (index, weight) in host.weights.iter().enumerate() {
        let entry = index / host.block_len;
        dense[[rows[entry] as usize, index % host.block_len, host.columns[entry] as usize]] +=
            weight;
    }
    dense
}

fn stencils_and_their_transpose_equal_the_cpus(gpu: &Gpu) {
    let (points, field) = (create_graded(5000, 1), create_uniform(5000, 3, 2));
    let fit = DeviceFit::new(
        &Gmls::order(2),
        &DeviceCloud::from_array(gpu, points.view(), &[0.0; 2]).unwrap(),
        None,
    )
    .unwrap();
    assert!(fit.get_fallback_rows().contains(&7) && fit.get_fallback_rows().len() < 500);
    for (operator, outputs) in [(Operator::Laplacian, 1), (Operator::Coefficients, 6)] {
        let (matrix, unsolved) = fit.build_stencils::<f64>(&operator, &[]).unwrap();
        let stencils =
            Gmls::order(2).stencils(&Cloud::new(points.view()).unwrap(), operator).unwrap();
        assert_eq!(unsolved.len(), stencils.get_unsolved().len());
        let mut product = gpu.allocate_zeros(5000 * outputs * 3).unwrap();
        matrix.multiply_expanding(&upload_array(gpu, &field), 3, &mut product).unwrap();
        let expected =
            stencils.apply(field.view()).unwrap().mapv(|x| if x.is_nan() { 0.0 } else { x });
        let actual = download_array(&product, &[5000, outputs, 3]).permuted_axes(vec![0, 2, 1]);
        assert_close(&actual.to_shape(expected.shape()).unwrap(), &expected, 1e-7);

        let mut adjoint = gpu.allocate_zeros(5000 * 3).unwrap();
        matrix.to_transposed().unwrap().multiply_contracting(&product, 3, &mut adjoint).unwrap();
        assert_close(
            &download_array(&adjoint, &[5000, 3]),
            &stencils.apply_transposed(expected.view()).unwrap(),
            1e-6,
        );
    }
}

fn damped_stencils_equal_the_cpus(gpu: &Gpu) {
    let (points, targets, periods) =
        (create_uniform(200, 2, 3), create_uniform(60, 2, 4) * 2.0, [0.3, 0.0]);
    let gmls = Gmls::order(2).kernel(Kernel::Wendland).support(Support::Radius(0.25));
    let upload =
        |points: &Array2<f64>| DeviceCloud::from_array(gpu, points.view(), &periods).unwrap();
    let actual =
        DampedMatrix::<f64>::new(&gmls, &upload(&points), Some(&upload(&targets)), 0.2).unwrap();
    let cloud = Cloud::periodic(points.view(), &periods).unwrap();
    let stencils = gmls.on(&cloud).at(targets.view()).unwrap().damped::<f64>(0.2).unwrap();
    let mut expected = Array3::zeros((60, 6, 200));
    for row in 0..60 {
        let (columns, weights) = stencils.get_stencil(row);
        weights.iter().enumerate().for_each(|(index, weight)| {
            expected[[row, index % 6, columns[index / 6] as usize]] += weight
        });
    }
    assert_close(&to_dense(&actual.stencils), &expected, 1e-7);
    let moments = Array2::from_shape_fn((60, 6), |(row, q)| stencils.get_moments(row)[q]);
    assert_close(&download_array(&actual.moments, &[60, 6]), &moments.into_dyn(), 1e-9);
}

fn position_gradients_equal_the_cpus(gpu: &Gpu) {
    let (points, field) = (create_uniform(700, 2, 5), create_uniform(700, 3, 6));
    for (gmls, operator, outputs) in [
        (Gmls::order(2), Operator::Coefficients, 6),
        (
            Gmls::order(2).kernel(Kernel::Wendland).support(Support::Radius(0.2)),
            Operator::Gradient,
            2,
        ),
    ] {
        let incoming =
            create_uniform(700, 3 * outputs, 7).into_shape_with_order((700, 3, outputs)).unwrap();
        let fit = DeviceFit::new(
            &gmls,
            &DeviceCloud::from_array(gpu, points.view(), &[1.0, 0.0]).unwrap(),
            None,
        )
        .unwrap();
        let actual = fit
            .compute_position_gradients(
                &operator,
                &[],
                &upload_array(gpu, &field),
                &upload_array(gpu, &incoming),
            )
            .unwrap();
        let cloud = Cloud::periodic(points.view(), &[1.0, 0.0]).unwrap();
        let expected = gmls.on(&cloud).backward(field.view(), operator, incoming.view()).unwrap();
        for (actual, expected) in actual.iter().zip([expected.sources, expected.targets]) {
            assert_close(&download_array(actual, &[700, 2]), &expected.into_dyn(), 1e-7);
        }
    }
}

fn fused_layer_equals_dense_products(gpu: &Gpu) {
    let upload = |count, seed| {
        DeviceCloud::from_array(gpu, create_uniform(count, 2, seed).view(), &[1.0; 2]).unwrap()
    };
    let fit = DeviceFit::new(&Gmls::order(2), &upload(150, 8), Some(&upload(70, 9))).unwrap();
    let matrix = fit.build_stencils::<f64>(&Operator::Coefficients, &[]).unwrap().0;
    let (transposed, dense) = (matrix.to_transposed().unwrap(), to_dense(&matrix));
    for (b, c, k) in [(3, 8, 16), (5, 3, 2), (1, 1, 1)] {
        let (field, weights) = (create_uniform(150 * b, c, 10), create_uniform(k, 6 * c, 11) - 0.5);
        let (bias, incoming) = (create_uniform(1, k, 12), create_uniform(70 * b, k, 13) - 0.5);
        let features = Array2::from_shape_fn((70 * b, 6 * c), |(pair, feature)| {
            (0..150)
                .map(|j| dense[[pair / b, feature % 6, j]] * field[[j * b + pair % b, feature / 6]])
                .sum::<f64>()
        });
        let feature_gradient = incoming.dot(&weights);
        let field_gradient = Array2::from_shape_fn((150 * b, c), |(pair, channel)| {
            (0..70 * 6)
                .map(|n| {
                    dense[[n / 6, n % 6, pair / b]]
                        * feature_gradient[[n / 6 * b + pair % b, channel * 6 + n % 6]]
                })
                .sum::<f64>()
        });
        let shape = LayerShape { batch_size: b, input_width: c, output_width: k };
        let run_pass = |matrix, is_backward, inputs: [&Array2<f64>; 3], expected: Array2<f64>| {
            let pass = LayerPass::new(matrix, shape, is_backward).unwrap();
            let count = pass.count_partial_gradients();
            let [mut output, mut partials] =
                [expected.len(), count * weights.len()].map(|len| gpu.allocate_zeros(len).unwrap());
            pass.run_kernel(
                inputs.map(|array| upload_array(gpu, array)).each_ref(),
                &mut output,
                &mut partials,
            )
            .unwrap();
            assert_close(&download_array(&output, expected.shape()), &expected.into_dyn(), 1e-11);
            download_array(&partials, &[count, k, 6 * c]).sum_axis(Axis(0))
        };
        run_pass(&matrix, false, [&field, &weights, &bias], features.dot(&weights.t()) + &bias);
        let weight_gradient =
            run_pass(&transposed, true, [&incoming, &weights, &field], field_gradient);
        assert_close(&weight_gradient, &incoming.t().dot(&features).into_dyn(), 1e-11);
    }
}
