//! Neural ODEs, the graph network and the particle models. Throughput counts states or particles.

mod throughput;

use anyhow::Result;
use dd_baselines::{
    ActivationCache, Boundary, Cnn, Connection, Device, Forecaster, Gmls, Gnn, Graph, GraphNetwork,
    HISTORY, Linear, Local, LocalNetwork, Motion, NeuralField, Node, NodePredictor,
    ParticleFeatures, ParticleNode, Reduced, Series, Trivial,
    ode::{GradientMethod, Scheme, Solver},
};
use gmls_nn::{
    Activation, Encoding, Layer, Points,
    gmls_core::{self, Kernel, Support},
    sciml_train::{Dense, Mlp, run_single_threaded},
    tch::{Kind, Tensor, nn::VarStore},
};
use ndarray::{Array1, Array2, Array3, s};
use sciml_data::fields::{jittered_grid, uniform_cloud};
use throughput::Benches;

/// A benchmark of `fit` times only this many optimiser steps.
const TRAINING_STEPS: usize = 20;

fn add_node(benches: &mut Benches) -> Result<()> {
    let mut field = NeuralField::new(20, &[64, 64], 0)?;
    let [start, times] = [64 * 20, 11].map(|count| Array1::linspace(0.0, 1.0, count).to_vec());
    for (name, solver) in [
        ("RK4", Solver::with_fixed_step(Scheme::Rk4, 0.1)),
        ("Dopri5", Solver::with_tolerances(1e-5, 1e-7)),
    ] {
        for gradient in [GradientMethod::Backpropagation, GradientMethod::Adjoint] {
            benches.add(&format!("node/{name}, {gradient:?}"), 64, || {
                let solved = solver.record(&mut field, &start, &times, gradient)?;
                solved.compute_gradients(&mut field, solved.states.view())
            });
        }
    }
    let times = Array1::linspace(0.0, 20.0, 200).to_vec();
    let states = Array2::from_shape_fn((200, 2), |(row, axis)| (times[row] + axis as f64).sin());
    let (series, mut node) = ([Series { times: &times, states: states.view() }], Node::default());
    node.budget.steps = TRAINING_STEPS;
    benches.add("node/fit", TRAINING_STEPS * node.budget.batch, || node.fit(&series, &series));
    let model = node.fit(&series, &series)?;
    benches.add("node/forecast", 64 * times.len(), || {
        model.forecast(states.slice(s![..64, ..]), &times)
    });
    Ok(())
}

fn add_graph_network(benches: &mut Benches) -> Result<()> {
    const NODE_COUNT: usize = 2500;
    let points = uniform_cloud(NODE_COUNT, &[50.0; 2], 0)?;
    let build_graph = || Graph::new(points.view(), &[0.0; 2], Connection::Nearest(12));
    let (graph, network) = (build_graph()?, GraphNetwork::new(2, 2, 64, 5)?);
    let (weights, features) =
        (network.initialise_weights(0), Vec::from_iter(points.iter().map(|&x| x as f32)));
    let mut cache = ActivationCache::default();
    let outputs = network.forward(&weights, &graph, &features, Some(&mut cache))?;
    benches.add("gnn/graph", NODE_COUNT, build_graph);
    benches.add("gnn/forward", NODE_COUNT, || network.forward(&weights, &graph, &features, None));
    benches.add("gnn/backward", NODE_COUNT, || {
        network.backward(&weights, &graph, &features, &cache, &outputs)
    });
    Ok(())
}

/// The forward and backward pass on the CPU with the tiled Rust MLP, and with sciml-train's MLP on
/// libtorch: the reason why both exist.
fn add_mlp_kernels(benches: &mut Benches) -> Result<()> {
    let mut field = NeuralField::new(20, &[64, 64], 0)?;
    let [start, times] = [64 * 20, 11].map(|count| Array1::linspace(0.0, 1.0, count).to_vec());
    let solver = Solver::with_fixed_step(Scheme::Rk4, 0.1);
    for (kernel, device) in [("tiled Rust", None), ("libtorch", Some(Device::Cpu))] {
        field.device = device;
        benches.add(&format!("mlp kernel/neural ODE, {kernel}"), 64, || {
            run_single_threaded(|| {
                let solved =
                    solver.record(&mut field, &start, &times, GradientMethod::default())?;
                solved.compute_gradients(&mut field, solved.states.view())
            })
        });
    }

    const NODE_COUNT: usize = 2500;
    let points = uniform_cloud(NODE_COUNT, &[50.0; 2], 0)?;
    let graph = Graph::new(points.view(), &[0.0; 2], Connection::Nearest(12))?;
    let network = GraphNetwork::new(2, 2, 64, 5)?;
    let (weights, features) =
        (network.initialise_weights(0), Vec::from_iter(points.iter().map(|&x| x as f32)));
    benches.add("mlp kernel/graph network, tiled Rust", NODE_COUNT, || {
        let mut cache = ActivationCache::default();
        let outputs = network.forward(&weights, &graph, &features, Some(&mut cache))?;
        network.backward(&weights, &graph, &features, &cache, &outputs)
    });
    let (weights, features) =
        (Tensor::from_slice(&weights).set_requires_grad(true), Tensor::from_slice(&features));
    let graph = graph.to_device(Device::Cpu)?;
    benches.add("mlp kernel/graph network, libtorch", NODE_COUNT, || {
        let loss = network.on_device(&weights, &graph, &features)?.square().sum(None);
        anyhow::Ok(loss.f_backward()?)
    });
    Ok(())
}

/// One training step on a new frame (stencils, forward and backward pass) of the two layers that
/// the particle model has on its finest level, and of the same widths built from gmls-nn's `Layer`:
/// the reason why the particle model has its own layer.
fn add_gmls_layers(benches: &mut Benches) -> Result<()> {
    const PARTICLE_COUNT: usize = 2500;
    const FEATURE_COUNT: usize = (HISTORY + 4) * 2 + 1;
    /// The number of fields that a layer of the particle model fits.
    const FIELD_COUNT: usize = 16;
    let particles = ParticleFeatures {
        positions: jittered_grid(&[50; 2], &[50.0; 2], 0.7, 0)?,
        periods: vec![0.0; 2],
        features: Array2::from_elem((PARTICLE_COUNT, FEATURE_COUNT), 0.5),
    };
    let (options, store) =
        (Gmls { layers: vec![2], ..Gmls::default() }, VarStore::new(Device::Cpu));
    let built = options.build_weights(&store, FEATURE_COUNT, 2, 0)?;
    benches.add("gmls layer on moving points/particle model", PARTICLE_COUNT, || {
        let loss = options.compute_accelerations(&built, &particles)?.square().sum(None);
        anyhow::Ok(loss.f_backward()?)
    });

    let fit = gmls_core::Gmls::order(options.order).kernel(Kernel::Wendland);
    let encoding = Encoding::new(fit.support(Support::Radius(options.radius)));
    let build_encoder = || encoding.on(&Points::from_array(particles.positions.view(), &[])?);
    let (root, width, encoder) = (store.root(), options.width, build_encoder()?);
    let embedding = Mlp::new(&root / "in", &[FEATURE_COUNT, width, width], Activation::Relu)?;
    let decoder = Mlp::new(&root / "out", &[width, width, 2], Activation::Relu)?;
    let create_block = |index: usize| {
        let projection = Dense::new(&root / index / "projection", width, FIELD_COUNT)?;
        let layer = Layer::linear(&root / index / "layer", &encoder, FIELD_COUNT, width)?;
        anyhow::Ok((projection, layer, Mlp::new(&root / index, &[width; 3], Activation::Relu)?))
    };
    let blocks = [create_block(0)?, create_block(1)?];
    let features =
        Tensor::ones([1, PARTICLE_COUNT as i64, FEATURE_COUNT as i64], (Kind::Float, Device::Cpu));
    benches.add("gmls layer on moving points/gmls-nn", PARTICLE_COUNT, || {
        let (encoder, mut state) = (build_encoder()?, embedding.forward(&features)?);
        for (projection, layer, mlp) in &blocks {
            let neighbour_term = layer.forward(&encoder, &projection.forward(&state)?)?;
            let first_output = mlp.get_layers()[0].forward(&state)? + neighbour_term;
            state = mlp.forward_after_first(first_output)? + state;
        }
        anyhow::Ok(decoder.forward(&state)?.square().sum(None).f_backward()?)
    });
    Ok(())
}

fn add_forecasters(benches: &mut Benches) -> Result<()> {
    const PARTICLE_COUNT: usize = 100;
    let centres = uniform_cloud(PARTICLE_COUNT, &[10.0; 2], 0)?;
    let compute_position = |(frame, particle, axis): (usize, usize, usize)| {
        centres[[particle, axis]] + (0.3 * frame as f64 + (particle + axis) as f64).sin()
    };
    let points = Array3::from_shape_fn((60, PARTICLE_COUNT, 2), compute_position);
    let runs = [Motion::new(points.view(), &[Boundary::Walls(-2.0, 12.0); 2])?];
    let (mut gnn, mut gmls) = (Local::<Gnn>::default(), Local::<Gmls>::default());
    let (mut cnn, mut reduced) = (Reduced::<Cnn>::default(), Reduced::<NodePredictor>::default());
    let mut node = ParticleNode::default();
    for budget in [
        &mut gnn.budget,
        &mut gmls.budget,
        &mut cnn.predictor.budget,
        &mut reduced.predictor.node.budget,
        &mut node.predictor.node.budget,
    ] {
        budget.steps = TRAINING_STEPS;
    }
    let models: [Box<dyn Forecaster>; 7] = [
        Box::new(Trivial::ConstantVelocity),
        Box::new(Reduced::<Linear>::default()),
        Box::new(node),
        Box::new(gnn),
        Box::new(reduced),
        Box::new(cnn),
        Box::new(gmls),
    ];
    for mut model in models {
        let name = model.name();
        benches.add(&format!("{name}/fit"), 60 * PARTICLE_COUNT, || model.fit(&runs, &runs));
        model.fit(&runs, &runs)?;
        benches.add(&format!("{name}/roll out"), 20 * PARTICLE_COUNT, || {
            model.roll_out(&runs[0], 20, 20)
        });
        benches.add(&format!("{name}/step back"), PARTICLE_COUNT, || {
            model.predict_previous_frame(&runs[0], 20)
        });
    }
    Ok(())
}

fn main() -> Result<()> {
    Benches::run(|benches| {
        [add_node, add_graph_network, add_mlp_kernels, add_gmls_layers, add_forecasters]
            .iter()
            .try_for_each(|add| add(benches))
    })
}
