//! Training and rollouts of the local models on the GPU kernels, against the CPU's.

use dd_baselines::{
    Boundary, Connection, Device, Forecaster, Gmls, Gnn, Local, LocalNetwork, Motion, TensorGpu,
    TrainingBudget, Trivial,
};
use ndarray::{Array3, s};

use crate::{assert_refused, normal, relative_error};

/// Particles that circle their own sites. If `is_irregular`, some come late, leave or are driven.
fn create_run(seed: u64, is_irregular: bool) -> Motion {
    let mut sample_normal = normal(seed);
    let sites = Array3::from_shape_simple_fn((2, 150, 2), &mut sample_normal);
    let mut points = Array3::from_shape_fn((16, 150, 2), |(t, n, axis)| {
        let site = [n % 15, n / 15][axis] as f64 + 0.2 * sites[[0, n, axis]];
        site + 0.3 * (0.4 * t as f64 + sites[[1, n, axis]]).sin()
    });
    if is_irregular {
        points.slice_mut(s![..5, ..20, ..]).fill(f64::NAN);
        points.slice_mut(s![7.., 30..35, ..]).fill(f64::NAN);
    }
    let run =
        Motion::new(points.view(), &[Boundary::Periodic(0.0, 15.0), Boundary::Walls(-0.5, 9.5)]);
    run.unwrap().with_driven((0..150).map(|n| is_irregular && n > 140).collect()).unwrap()
}

fn check_network<N: LocalNetwork>(network: N, gpu: &TensorGpu) {
    let fit_model = |gpu: Option<TensorGpu>| {
        let mut model = Local::new(network.clone());
        model.budget = TrainingBudget::new(10, 1, 1e-3);
        model.set_gpu(gpu).unwrap();
        model.fit(&[create_run(1, true)], &[]).unwrap();
        model
    };
    let (on_cpu, on_gpu) = (fit_model(None), fit_model(Some(gpu.clone())));
    let mut moved = Local::<N>::from_saved(&on_cpu.to_saved().unwrap()).unwrap();
    moved.set_gpu(Some(gpu.clone())).unwrap();
    let reloaded = Local::<N>::from_saved(&on_gpu.to_saved().unwrap()).unwrap();
    for (run, frame) in
        [(create_run(2, true), 0), (create_run(2, true), 5), (create_run(3, false), 12)]
    {
        let baseline = Trivial::ConstantVelocity.roll_out(&run, frame, 6).unwrap();
        let predict_change = |model: &Local<N>| {
            let forecast = model.roll_out(&run, frame, 6).unwrap();
            assert_eq!(forecast.is_nan(), baseline.is_nan());
            (forecast - &baseline).mapv(|x| if x.abs() < 5.0 { x } else { 0.0 })
        };
        for (model, tolerance) in [(&moved, 1e-4), (&on_gpu, 1e-2), (&reloaded, 1e-2)] {
            let error =
                relative_error(predict_change(model).view(), predict_change(&on_cpu).view());
            assert!(error < tolerance, "{} from frame {frame}: {error}", N::NAME);
        }
    }
}

fn check_all_networks(gpu: &TensorGpu) {
    check_network(Gmls::default(), gpu);
    check_network(Gmls { conserve_momentum: true, layers: vec![1, 1], ..Gmls::default() }, gpu);
    for connection in [Connection::Radius(2.6), Connection::Nearest(5)] {
        check_network(Gnn { connections: vec![connection], layers: 2, ..Gnn::default() }, gpu);
    }
}

#[test]
fn local_models_on_the_emulator_match_the_cpu() {
    check_all_networks(&TensorGpu::open_emulator().unwrap());
}

#[test]
#[ignore = "needs a CUDA device"]
fn local_models_on_cuda_match_the_cpu() {
    check_all_networks(&TensorGpu::open(Device::Cuda(0)).unwrap());
}

#[test]
fn training_on_a_missing_gpu_is_refused() {
    let mut model = Local::<Gmls>::default();
    model.device = Some(Device::Cuda(99));
    assert_refused(model.fit(&[create_run(1, false)], &[]), "GPU");
}
