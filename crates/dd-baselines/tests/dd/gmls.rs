use dd_baselines::{
    Forecaster, Gmls, HISTORY, Local, LocalNetwork, Motion, ParticleFeatures, TrainingBudget,
    Trivial,
};
use ndarray::{Array2, Axis, Ix1, Ix2, s};
use sciml_data::liquid::Scene;
use sciml_train::{
    tch::{self, Device, Kind, Tensor, nn::VarStore},
    to_array, to_tensor,
};

use crate::{
    assert_refused,
    forecasts::{check_model, compute_errors},
    normal, relative_error,
};

fn create_small_options(conserve_momentum: bool) -> Gmls {
    Gmls { layers: vec![1, 1, 1], width: 16, conserve_momentum, ..Gmls::default() }
}

/// A dense cluster with scattered outliers and duplicate points, far from any wall.
fn create_splash(count: usize, dimension: usize, period: f64) -> ParticleFeatures {
    let mut sample_normal = normal(3);
    let get_coordinate = |(row, _)| {
        if row % 50 < 3 { 1.0 } else { sample_normal() * if row % 7 == 0 { 40.0 } else { 4.0 } }
    };
    let positions = Array2::from_shape_fn((count, dimension), get_coordinate);
    let mut features = Array2::zeros((count, (HISTORY + 4) * dimension + 1));
    features.slice_mut(s![.., ..HISTORY * dimension]).mapv_inplace(|_| sample_normal() as f32);
    ParticleFeatures { positions, periods: vec![period; dimension], features }
}

/// A network whose weights, biases included, are all far from zero.
fn build_network(
    options: &Gmls,
    particles: &ParticleFeatures,
) -> (<Gmls as LocalNetwork>::Built, Tensor) {
    let (store, mut sample_normal) = (VarStore::new(Device::Cpu), normal(1));
    let built =
        options.build_weights(&store, particles.features.ncols(), particles.periods.len(), 0);
    let weights = store.trainable_variables().swap_remove(0);
    let shift = Vec::from_iter((0..weights.numel()).map(|_| 0.05 * sample_normal() as f32));
    let _ = weights.detach().f_add_(&Tensor::from_slice(&shift)).unwrap();
    (built.unwrap(), weights)
}

fn predict_accelerations(options: &Gmls, particles: &ParticleFeatures) -> Array2<f64> {
    let (built, _) = build_network(options, particles);
    to_array::<f64, Ix2>(&options.compute_accelerations(&built, particles).unwrap()).unwrap()
}

#[test]
fn gradient_matches_finite_differences_in_every_segment_of_the_weights() {
    for (dimension, period, conserve) in [(2, 0.0, false), (3, 25.0, true), (1, 0.0, false)] {
        let (options, mut particles) =
            (create_small_options(conserve), create_splash(400, dimension, period));
        particles.features.slice_mut(s![..40, HISTORY * dimension]).fill(0.5);
        let ((built, weights), mut sample_normal) =
            (build_network(&options, &particles), normal(2));
        let loss_weights = Array2::from_shape_simple_fn((400, dimension), || 1.0 + sample_normal());
        let loss_weights = to_tensor(loss_weights.view()).unwrap();
        let loss = || {
            (options.compute_accelerations(&built, &particles).unwrap() * &loss_weights)
                .sum(Kind::Double)
        };
        loss().backward();
        let gradient = to_array::<f64, Ix1>(&weights.grad()).unwrap();
        for start in (0..gradient.len()).step_by(500) {
            let part = gradient.slice(s![start..gradient.len().min(start + 500)]);
            let (size, step) = (part.dot(&part).sqrt(), 4e-3);
            let direction = to_tensor((&part / size).view()).unwrap().to_kind(Kind::Float);
            let mut slice = weights.detach().narrow(0, start as i64, part.len() as i64);
            let [forward_loss, backward_loss, _] = [step, -2.0 * step, step].map(|shift| {
                slice += &direction * shift;
                tch::no_grad(loss).double_value(&[])
            });
            let slope = (forward_loss - backward_loss) / (2.0 * step);
            assert!(
                (slope - size).abs() < 0.02 * size + 0.01,
                "{dimension}D, {start}: {slope}, {size}"
            );
        }
    }
}

#[test]
fn accelerations_are_independent_of_particle_order_and_thread_count() {
    let (options, particles) = (create_small_options(false), create_splash(700, 2, 0.0));
    let run_on_threads = |threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| predict_accelerations(&options, &particles))
    };
    assert_eq!(run_on_threads(1), run_on_threads(3));
    let order = Vec::from_iter((0..700).map(|row| row * 333 % 700));
    let shuffled = ParticleFeatures {
        positions: particles.positions.select(Axis(0), &order),
        features: particles.features.select(Axis(0), &order),
        ..particles.clone()
    };
    let expected = run_on_threads(1).select(Axis(0), &order);
    assert!(
        relative_error(predict_accelerations(&options, &shuffled).view(), expected.view()) < 1e-5
    );
}

#[test]
fn conserved_momentum_gives_the_mean_acceleration_of_an_isolated_particle() {
    let isolated = predict_accelerations(&create_small_options(true), &create_splash(1, 2, 0.0));
    let accelerations =
        predict_accelerations(&create_small_options(true), &create_splash(500, 2, 0.0));
    assert!(accelerations.std_axis(Axis(0), 0.0).iter().all(|&deviation| deviation > 0.01));
    assert!((accelerations.mean_axis(Axis(0)).unwrap() - isolated.row(0)).abs().sum() < 1e-5);
}

#[test]
fn gmls_forecasts_particles() {
    let mut model = Local::new(create_small_options(false));
    (model.budget, model.unroll) = (TrainingBudget::new(400, 1, 1e-2), 3);
    check_model(&mut model);
    model.network.layers.clear();
    assert_refused(model.fit(&[crate::forecasts::create_oscillators(0, 2)], &[]), "list of layers");
}

#[test]
fn gmls_keeps_a_held_out_liquid_in_its_box_and_at_its_depth() {
    let run = |index| {
        let scene = Scene { spacing: 0.5, duration: 8.0, ..Scene::from_two_jets(0, index) };
        Motion::from_dataset(&scene.run_simulation().unwrap().data).unwrap()
    };
    let (mut model, held_out) = (Local::<Gmls>::default(), run(1));
    model.budget.steps = 1000;
    model.fit(&[run(0), run(4), run(5)], &[]).unwrap();
    let score = |model: &dyn Forecaster| -> f64 {
        (10..140).step_by(13).flat_map(|frame| compute_errors(model, &held_out, frame, 20)).sum()
    };
    let (actual, trivial) = (score(&model), score(&Trivial::ConstantVelocity));
    assert!(actual < 0.25 * trivial, "{actual} against {trivial}");
    let forecast = model.roll_out(&held_out, 5, 155).unwrap();
    assert!(forecast.iter().all(|x| x.is_nan() || (0.0..=24.0).contains(x)));
    let depth = forecast.slice(s![-1, .., 1]).mean().unwrap();
    let reference = held_out.get_frame(160).unwrap().column(1).mean().unwrap();
    assert!((depth / reference - 1.0).abs() < 0.25, "{depth} against {reference}");
}
