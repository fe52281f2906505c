//! libtorch's operations against the Rust kernels, on the CPU and on a GPU.

use dd_baselines::{
    ActivationCache, Connection, Device, Forecaster, Gnn, Graph, GraphNetwork, Local, NeuralField,
    Node, NodeModel, Series, TrainingBudget, Trivial,
    ode::{GradientMethod, Scheme, Solver},
};
use ndarray::{Array2, array};
use sciml_train::{
    DeviceChoice,
    tch::{self, Kind, Tensor},
};

use crate::{
    assert_refused,
    forecasts::create_oscillators,
    networks::{assert_matches_tensor, simulate_pendulum},
    normal, relative_error,
};

/// Declares a test of `$check` on libtorch's CPU, and one on a GPU that fails if there is none.
macro_rules! test_on_cpu_and_cuda {
    ($($check:ident: $cpu_test:ident, $cuda_test:ident;)*) => {$(
        #[test]
        fn $cpu_test() {
            $check(Device::Cpu);
        }

        #[test]
        #[ignore = "needs a CUDA device"]
        fn $cuda_test() {
            $check(DeviceChoice::Cuda.resolve_device().unwrap());
        }
    )*};
}

test_on_cpu_and_cuda! {
    check_field: field_on_cpu_matches_rust_kernel, field_on_cuda_matches_rust_kernel;
    check_node: node_trained_on_cpu_loads_anywhere, node_trained_on_cuda_loads_anywhere;
    check_field_errors: field_on_cpu_rejects_invalid_input, field_on_cuda_rejects_invalid_input;
    check_graph_network: graph_on_cpu_matches_rust_kernel, graph_on_cuda_matches_rust_kernel;
    check_gnn: gnn_trained_on_cpu_matches_rust_kernel, gnn_trained_on_cuda_matches_rust_kernel;
}

fn check_field(device: Device) {
    let (mut field, mut sample_normal) = (NeuralField::new(3, &[10, 7], 0).unwrap(), normal(1));
    field
        .set_weights(&Vec::from_iter(field.get_weights().iter().map(|_| sample_normal() as f32)))
        .unwrap();
    let start = Vec::from_iter((0..12).map(|_| sample_normal()));
    let output_gradient = Array2::from_shape_simple_fn((5, 12), sample_normal);
    let fixed = [Scheme::Euler, Scheme::Rk4, Scheme::Dopri5]
        .map(|scheme| Solver::with_fixed_step(scheme, 0.05));
    for solver in fixed.into_iter().chain([Solver::default()]) {
        let mut run = |device| {
            field.device = device;
            let times = [0.5, 0.5, 0.4, 0.13, -0.1];
            let recording =
                solver.record(&mut field, &start, &times, GradientMethod::default()).unwrap();
            assert_eq!(solver.solve(&mut field, &start, &times).unwrap(), recording.states);
            let actual = recording.compute_gradients(&mut field, output_gradient.view()).unwrap();
            [recording.states.into_raw_vec_and_offset().0, actual.start, actual.parameters]
        };
        let rust_result = run(None);
        for (actual, expected) in rust_result.iter().zip(tch::no_grad(|| run(Some(device)))) {
            assert_matches_tensor(actual, &Tensor::from_slice(&expected));
        }
    }
}

fn check_node(device: Device) {
    let times = Vec::from_iter((0..40).map(|step| 0.2 * step as f64 + 0.08 * (step as f64).sin()));
    let (states, directory) = (simulate_pendulum(&times), tempfile::tempdir().unwrap());
    let series = [Series { times: &times, states: states.view() }];
    let fit = |device| {
        let (hidden, budget) = (vec![16], TrainingBudget::new(20, 8, 1e-2));
        let node = Node { hidden, horizon: 2, budget, device, ..Node::default() };
        Node { second_order: true, augmentation: 1, ..node }.fit(&series, &series).unwrap()
    };
    let forecast = |model: &NodeModel| model.forecast(array![[1.0, 0.2]].view(), &times).unwrap();
    let rust_result = forecast(&fit(None));
    let (model, path) = (fit(Some(device)), directory.path().join("node"));
    assert!(relative_error(forecast(&model).view(), rust_result.view()) < 1e-3);
    model.save(&path).unwrap();
    let mut loaded = NodeModel::load(&path).unwrap();
    assert!(relative_error(forecast(&loaded).view(), rust_result.view()) < 1e-3);
    loaded.set_device(Some(device));
    assert_eq!(forecast(&loaded), forecast(&model));
}

fn check_field_errors(device: Device) {
    let (mut field, solver) =
        (NeuralField::new(2, &[], 0).unwrap(), Solver::with_fixed_step(Scheme::Rk4, 1.0));
    field.set_weights(&[1e6; 6]).unwrap();
    field.device = Some(device);
    assert_refused(solver.solve(&mut field, &[1.0; 3], &[0.0, 1.0]), "multiple of");
    assert_refused(solver.solve(&mut field, &[1.0; 2], &[0.0, 1.0, 2.0]), "t = 1 in 1 steps");
    assert_refused(
        solver.record(&mut field, &[1.0; 2], &[0.0], GradientMethod::Adjoint),
        "adjoint",
    );
    field.device = Some(Device::Cuda(99));
    assert_refused(solver.solve(&mut field, &[1.0; 2], &[0.0, 1.0]), "CUDA");
}

fn check_graph_network(device: Device) {
    let (mut sample_normal, network) = (normal(2), GraphNetwork::new(4, 3, 16, 2).unwrap());
    let weights = Vec::from_iter(
        network.initialise_weights(0).iter().map(|weight| weight + 0.1 * sample_normal() as f32),
    );
    // One particle has no edges.
    for count in [200, 1] {
        let points = Array2::from_shape_simple_fn((count, 3), || 2.0 * sample_normal());
        let graph = Graph::new(points.view(), &[0.0, 5.0, 0.0], Connection::Radius(1.2)).unwrap();
        let [features, output_gradient] =
            [4, 3].map(|width| Vec::from_iter((0..width * count).map(|_| sample_normal() as f32)));
        let mut cache = ActivationCache::default();
        let outputs = network.forward(&weights, &graph, &features, Some(&mut cache)).unwrap();
        let gradient =
            network.backward(&weights, &graph, &features, &cache, &output_gradient).unwrap();
        let [weights, features, output_gradient] = [&weights, &features, &output_gradient]
            .map(|values| Tensor::from_slice(values).to(device));
        let (weights, graph) = (weights.set_requires_grad(true), graph.to_device(device).unwrap());
        let run = |features: &Tensor| network.on_device(&weights, &graph, features);
        assert_matches_tensor(&outputs, &tch::no_grad(|| run(&features)).unwrap());
        run(&features).unwrap().view([-1]).dot(&output_gradient).backward();
        assert_matches_tensor(&gradient, &weights.grad());
        assert_refused(run(&output_gradient), "node features");
        assert_refused(run(&features.to_kind(Kind::Double)), "must be Float");
    }
}

fn check_gnn(device: Device) {
    let runs = [0, 1, 2].map(|seed| create_oscillators(seed, 2));
    let fit = |device| {
        let connections = vec![Connection::Nearest(4)];
        let mut model = Local::new(Gnn { connections, width: 16, layers: 2, device });
        model.budget = TrainingBudget::new(10, 1, 1e-3);
        model.fit(&runs[1..], &[]).unwrap();
        model
    };
    let predict_change = |model: &dyn Forecaster| {
        model.predict_next_frame(&runs[0], 20).unwrap()
            - Trivial::ConstantVelocity.predict_next_frame(&runs[0], 20).unwrap()
    };
    let rust_result = predict_change(&fit(None));
    let model = fit(Some(device));
    for model in [&model, &Local::from_saved(&model.to_saved().unwrap()).unwrap()] {
        let error = relative_error(predict_change(model).view(), rust_result.view());
        assert!(error < 1e-3, "{error}");
    }
}
