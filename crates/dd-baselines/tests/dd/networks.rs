use std::ops::ControlFlow;

use dd_baselines::{
    ActivationCache, Cnn, Connection, Error, Forecaster, Gmls, Gnn, Graph, GraphNetwork, Local,
    Motion, NeuralField, Node, NodeModel, NodePredictor, ParticleNode, Progress, Reduced, Series,
    TrainingBudget, Trivial,
    ode::{GradientMethod, Solver},
};
use ndarray::{Array1, Array2, Axis, s};
use rayon::prelude::*;
use sciml_data::liquid::Scene;
use sciml_train::{
    tch::{Kind, Tensor},
    to_array,
};

use crate::{
    forecasts::{check_model, compute_errors, create_oscillators},
    normal, relative_error,
};

pub fn simulate_pendulum(times: &[f64]) -> Array2<f64> {
    let mut field = |_: f64, y: &[f64], rate: &mut [f64]| {
        rate.copy_from_slice(&[y[1], -y[0].sin() - 0.1 * y[1]])
    };
    Solver::with_tolerances(1e-10, 1e-10).solve(&mut field, &[2.0, 0.0], times).unwrap()
}

/// Trains on the first half of the times, and returns the relative error over all of them.
fn fit_pendulum(node: &Node, times: &[f64]) -> (NodeModel, f64) {
    let (reference, half) = (simulate_pendulum(times), times.len() / 2 + 1);
    let model = node
        .fit(&[Series { times: &times[..half], states: reference.slice(s![..half, ..]) }], &[])
        .unwrap();
    let forecast = model.forecast(reference.slice(s![..1, ..]), times).unwrap();
    let error = relative_error(forecast.slice(s![.., 0, ..]), reference.view());
    (model, error)
}

#[test]
fn node_forecasts_a_damped_pendulum_over_twice_the_trained_span() {
    let (model, error) = fit_pendulum(&Node::default(), &Array1::linspace(0.0, 50.0, 251).to_vec());
    assert!(error < 0.05, "{error}");
    let directory = tempfile::tempdir().unwrap();
    model.save(directory.path().join("node")).unwrap();
    let [before, after] = [model, NodeModel::load(directory.path().join("node")).unwrap()]
        .map(|model| model.forecast(ndarray::array![[1.0, 0.2]].view(), &[3.0, -1.0]).unwrap());
    assert_eq!(before, after);
}

#[test]
fn node_learns_from_uneven_times_with_augmentation_and_the_adjoint() {
    let times: Vec<f64> =
        (0..251).map(|step| 0.2 * step as f64 + 0.08 * (step as f64).sin()).collect();
    let (budget, gradient) = (TrainingBudget::new(1000, 16, 1e-2), GradientMethod::Adjoint);
    let node = Node {
        augmentation: 1,
        hidden: vec![32, 32],
        horizon: 4,
        gradient,
        budget,
        ..Node::default()
    };
    assert!(fit_pendulum(&node, &times).1 < 0.1);
}

/// Reads a flat vector of weights as libtorch's own layers.
struct WeightReader(Tensor, i64);

impl WeightReader {
    fn new(weights: &[f32]) -> Self {
        Self(Tensor::from_slice(weights).to_kind(Kind::Double).set_requires_grad(true), 0)
    }

    fn read_matrix(&mut self, rows: i64, columns: i64) -> Tensor {
        self.1 += rows * columns;
        self.0.narrow(0, self.1 - rows * columns, rows * columns).view([rows, columns])
    }

    fn apply_mlp(
        &mut self,
        input: &Tensor,
        widths: &[i64],
        activation: fn(&Tensor) -> Tensor,
    ) -> Tensor {
        widths.iter().enumerate().fold(input.shallow_clone(), |x, (layer, &width)| {
            let x = if layer == 0 { x } else { activation(&x) };
            x.matmul(&self.read_matrix(x.size()[1], width)) + self.read_matrix(1, width)
        })
    }

    fn apply_block(&mut self, input: &Tensor, width: i64) -> Tensor {
        let sums = self.apply_mlp(input, &[width; 3], Tensor::relu);
        sums.layer_norm::<Tensor>([width], None, None, 1e-5, false) * self.read_matrix(1, width)
            + self.read_matrix(1, width)
    }
}

pub fn assert_matches_tensor<T: Copy + Into<f64>>(actual: &[T], expected: &Tensor) {
    let actual: Array1<f64> = actual.iter().map(|&x| x.into()).collect();
    let error = relative_error(actual.view(), to_array(&expected.flatten(0, -1)).unwrap().view());
    assert!(error < 1e-4, "{error}");
}

#[test]
fn neural_field_gradients_match_libtorch_with_both_methods() {
    let (mut field, mut sample_normal) = (NeuralField::new(3, &[10, 7], 0).unwrap(), normal(5));
    let weights: Vec<f32> =
        field.get_weights().iter().map(|_| 0.5 * sample_normal() as f32).collect();
    field.set_weights(&weights).unwrap();
    let start: Vec<f64> = (0..12).map(|_| sample_normal()).collect();
    let (mut reader, mut state) =
        (WeightReader::new(&weights), Tensor::from_slice(&start).view([4, 3]));
    for _ in 0..250 {
        let mut rate = |state: &Tensor| {
            reader.1 = 0;
            reader.apply_mlp(state, &[10, 7, 3], Tensor::tanh)
        };
        let middle = rate(&state) * 0.001 + &state;
        state = rate(&middle) * 0.002 + state;
    }
    state.sum(Kind::Double).backward();
    let output_gradient = Array2::from_shape_fn((2, 12), |(time, _)| time as f64);
    for gradient in [GradientMethod::Backpropagation, GradientMethod::Adjoint] {
        let recording =
            Solver::default().record(&mut field, &start, &[0.0, 0.5], gradient).unwrap();
        assert_matches_tensor(&recording.states.row(1).to_vec(), &state);
        assert_matches_tensor(
            &recording.compute_gradients(&mut field, output_gradient.view()).unwrap().parameters,
            &reader.0.grad(),
        );
    }
}

#[test]
fn graph_network_output_and_gradient_match_libtorch() {
    let (mut sample_normal, network) = (normal(6), GraphNetwork::new(4, 3, 12, 2).unwrap());
    let points = Array2::from_shape_simple_fn((300, 3), || 2.0 * sample_normal());
    let graph = Graph::new(points.view(), &[0.0, 5.0, 0.0], Connection::Radius(1.2)).unwrap();
    assert!((0..300).any(|node| graph.get_senders(node).is_empty()));
    let weights: Vec<f32> = network
        .initialise_weights(0)
        .iter()
        .map(|weight| weight + 0.1 * sample_normal() as f32)
        .collect();
    let [features, output_gradient] =
        [1200, 900].map(|count| Vec::from_iter((0..count).map(|_| sample_normal() as f32)));
    let mut cache = ActivationCache::default();
    let outputs = network.forward(&weights, &graph, &features, Some(&mut cache)).unwrap();

    let to_matrix =
        |values: &[f32], width| Tensor::from_slice(values).view([-1, width]).to_kind(Kind::Double);
    let pairs = (0..300)
        .flat_map(|to| graph.get_senders(to).iter().map(move |&from| (i64::from(from), to as i64)));
    let (senders, receivers): (Vec<_>, Vec<_>) = pairs.unzip();
    let [senders, receivers] = [senders, receivers].map(|indices| Tensor::from_slice(&indices));
    let mut reader = WeightReader::new(&weights);
    let mut nodes = reader.apply_block(&to_matrix(&features, 4), 12);
    let mut edges = reader.apply_block(&to_matrix(graph.get_edge_features(), 4), 12);
    for _ in 0..2 {
        let [from, to] = [&senders, &receivers].map(|indices| nodes.index_select(0, indices));
        let messages = reader.apply_block(&Tensor::cat(&[&from, &to, &edges], 1), 12);
        let sums = nodes.zeros_like().index_add(0, &receivers, &messages);
        nodes = reader.apply_block(&Tensor::cat(&[&nodes, &sums], 1), 12) + nodes;
        edges = &edges + messages;
    }
    let reference = reader.apply_mlp(&nodes, &[12, 12, 3], Tensor::relu);
    (&reference * to_matrix(&output_gradient, 3)).sum(Kind::Double).backward();
    assert_matches_tensor(&outputs, &reference);
    let gradient = |cache: &ActivationCache| {
        network.backward(&weights, &graph, &features, cache, &output_gradient).unwrap()
    };
    assert_matches_tensor(&gradient(&cache), &reader.0.grad());

    // Reused memory, and recomputed activations, give bitwise identical gradients.
    let first = gradient(&cache);
    network.forward(&network.initialise_weights(1), &graph, &features, Some(&mut cache)).unwrap();
    drop(cache);
    for mut cache in [ActivationCache::default(), ActivationCache::with_recomputation()] {
        network.forward(&weights, &graph, &features, Some(&mut cache)).unwrap();
        assert_eq!(gradient(&cache), first);
    }
}

#[test]
fn graph_network_is_permutation_equivariant_even_on_a_lattice() {
    let (mut sample_normal, network) = (normal(7), GraphNetwork::new(2, 2, 16, 3).unwrap());
    let points = Array2::from_shape_fn((100, 2), |(n, axis)| [n % 10, n / 10][axis] as f64);
    let features = Array2::from_shape_simple_fn((100, 2), || sample_normal() as f32);
    let order: Vec<usize> = (0..100).map(|n| n * 37 % 100).collect();
    let run = |points: &Array2<f64>, features: &Array2<f32>| {
        let graph = Graph::new(points.view(), &[10.0, 0.0], Connection::Nearest(6)).unwrap();
        assert!((0..100).all(|node| (3..=6).contains(&graph.get_senders(node).len())));
        let outputs = network.forward(
            &network.initialise_weights(1),
            &graph,
            &Vec::from_iter(features.iter().copied()),
            None,
        );
        Array2::from_shape_vec((100, 2), outputs.unwrap()).unwrap().mapv(f64::from)
    };
    let shuffled = run(&points.select(Axis(0), &order), &features.select(Axis(0), &order));
    assert!(
        relative_error(shuffled.view(), run(&points, &features).select(Axis(0), &order).view())
            < 1e-5
    );
    let empty = Graph::new(points.slice(s![..0, ..]), &[0.0; 2], Connection::Radius(1.0)).unwrap();
    assert!(network.forward(&network.initialise_weights(1), &empty, &[], None).unwrap().is_empty());
}

fn create_quick_node() -> NodePredictor {
    let mut predictor = NodePredictor::default();
    predictor.node.budget = TrainingBudget::new(300, 64, 1e-2);
    predictor
}

fn create_small_gnn(steps: usize) -> Local<Gnn> {
    let connections = vec![Connection::Nearest(8), Connection::Radius(1.6)];
    let mut model = Local::new(Gnn { connections, width: 16, layers: 1, device: None });
    model.budget = TrainingBudget::new(steps, 1, 1e-2);
    model
}

#[test]
fn particle_node_forecasts_particles() {
    let mut model = ParticleNode { predictor: create_quick_node() };
    model.predictor.node.budget.steps = 600;
    check_model(&mut model);
}

#[test]
fn node_with_dmd_forecasts_particles() {
    check_model(&mut Reduced::new(8, create_quick_node()));
}

#[test]
fn cnn_with_dmd_forecasts_particles() {
    let mut cnn = Cnn::default();
    (cnn.width, cnn.budget) = (16, TrainingBudget::new(200, 32, 1e-2));
    check_model(&mut Reduced::new(8, cnn));
}

#[test]
fn graph_network_forecasts_particles_with_the_tuned_connection_rule() {
    let mut model = create_small_gnn(300);
    check_model(&mut model);
    let [first, second] = model.get_trials() else { panic!("expected two trials") };
    assert_eq!(
        model.get_selected_candidate(),
        Some(if first.1 <= second.1 { &first.0 } else { &second.0 })
    );
}

#[test]
fn graph_network_beats_constant_velocity_on_a_held_out_liquid() {
    let run = |index| {
        let scene = Scene { spacing: 0.5, duration: 4.0, ..Scene::from_two_jets(0, index) };
        Motion::from_dataset(&scene.run_simulation().unwrap().data).unwrap()
    };
    let (mut model, held_out) = (create_small_gnn(1000), run(1));
    model.fit(&[run(0), run(4), run(5)], &[]).unwrap();
    for steps in [1, 20] {
        let score = |model: &dyn Forecaster| -> f64 {
            (10..60)
                .step_by(7)
                .flat_map(|frame| compute_errors(model, &held_out, frame, steps))
                .sum()
        };
        let (actual, trivial) = (score(&model), score(&Trivial::ConstantVelocity));
        assert!(actual < trivial, "{steps} steps: {actual} against {trivial}");
    }
}

#[test]
fn trained_models_are_send_and_sync() {
    fn assert_send_sync<T: Send + Sync + 'static>() {}
    assert_send_sync::<(NodeModel, ParticleNode, Reduced<Cnn>, Local<Gnn>, Local<Gmls>)>();
}

#[test]
fn local_model_predicts_identically_from_concurrent_rayon_tasks() {
    let (mut model, runs) = (create_small_gnn(5), [create_oscillators(0, 2)]);
    model.fit(&runs, &[]).unwrap();
    let predict = || model.predict_next_frame(&runs[0], 20).unwrap().mapv(f64::to_bits);
    let (expected, pool) = (predict(), rayon::ThreadPoolBuilder::new().num_threads(4).build());
    pool.unwrap().install(|| (0..16).into_par_iter().for_each(|_| assert_eq!(predict(), expected)));
}

#[test]
fn training_of_each_network_can_be_cancelled() {
    let progress = Progress::new(|update| match update.completed {
        ..3 => ControlFlow::Continue(()),
        _ => ControlFlow::Break(()),
    });
    let budget = TrainingBudget { progress, ..TrainingBudget::new(100, 2, 1e-3) };
    let (mut node, mut cnn) = (ParticleNode::default(), Reduced::new(4, Cnn::default()));
    let (mut gnn, mut gmls) = (Local::<Gnn>::default(), Local::<Gmls>::default());
    for slot in [
        &mut node.predictor.node.budget,
        &mut cnn.predictor.budget,
        &mut gnn.budget,
        &mut gmls.budget,
    ] {
        *slot = budget.clone();
    }
    let models: [&mut dyn Forecaster; 4] = [&mut node, &mut cnn, &mut gnn, &mut gmls];
    for model in models {
        let result = model.fit(&[create_oscillators(0, 2)], &[]);
        assert!(matches!(result, Err(Error::Cancelled)), "{}: {result:?}", model.name());
    }
}
