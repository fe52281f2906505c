use sciml_workflow::{
    ComputeDevice, Diagnostic,
    compare::{CompareOptions, MetricName},
    derive::{DeriveOperator, DeriveOptions},
    gmls_gpu::Gpu,
};

use crate::fixtures::*;

fn select_emulator() -> ComputeDevice {
    ComputeDevice::Given(Gpu::open_emulator().unwrap())
}

#[test]
fn derive_on_a_gpu_equals_the_cpu_which_takes_over_for_masks() {
    let points = create_cloud(30);
    let mut field = evaluate_wave(&points);
    for is_masked in [false, true] {
        field[40] = if is_masked { f64::NAN } else { field[40] };
        let data = create_dataset([
            ("points", points.clone().into_dyn()),
            ("u", field.clone().into_dyn()),
        ]);
        let [expected, actual] = [ComputeDevice::Cpu, select_emulator()].map(|device| {
            let options = create_options(DeriveOperator::Laplacian, 2);
            derive_field(&data, &DeriveOptions { device, periodic: vec![1.0; 2], ..options })
                .unwrap()
        });
        assert!(compute_max_error(&actual.outputs[0].values, &expected.outputs[0].values) < 1e-9);
        assert_eq!(matches!(actual.diagnostics[..], [Diagnostic::CpuFallback { .. }]), is_masked);
    }
}

#[test]
fn compare_on_a_gpu_equals_the_cpu() {
    let [a, b] = [create_cloud(12), create_cloud(15).pow2()]
        .map(|points| create_dataset([("points", points.into_dyn())]));
    let compare_on = |device| {
        compare_datasets(&a, &b, &CompareOptions { device, ..select_metric(MetricName::Energy) })
    };
    let [expected, actual] = [ComputeDevice::Cpu, select_emulator()]
        .map(|device| compare_on(device).unwrap().scores[0].value);
    assert!((actual / expected - 1.0).abs() < 1e-12);
    assert_error(
        compare_on(ComputeDevice::Given(Gpu::open_emulator().unwrap().with_memory_limit(100))),
        "no memory",
    );
    if Gpu::open(0).is_err() {
        assert_error(compare_on(ComputeDevice::Cuda), "--device cuda: no GPU");
    }
}
