//! Learned implicit schemes for u_t = −u_x + ν u_xx on [0, 30].

use std::f64::consts::TAU;

use gmls_pde::{Discretisation, Error, Stepper};
use ndarray::{Array1, Axis, array, s};
use sciml_data::fields::uniform_cloud;

/// Uniform, or with spacing that varies threefold and is jittered.
fn generate_edges(cells: usize, is_uneven: bool) -> Array1<f64> {
    let jitter = uniform_cloud(cells, &[0.4], 1).unwrap();
    Array1::from_shape_fn(cells + 1, |edge| {
        let fraction =
            (edge as f64 + f64::from(is_uneven) * jitter[[edge % cells, 0]]) / cells as f64;
        30.0 * (fraction + f64::from(is_uneven) * 0.5 * (TAU * fraction).sin() / TAU)
    })
}

/// A pulse, by Simpson's rule over each cell or else at its left edge.
fn sample_pulse(
    edges: &Array1<f64>,
    is_finite_volume: bool,
    viscosity: f64,
    start: f64,
    t: f64,
) -> Array1<f64> {
    let image = |x: f64| (-(x - start - t).powi(2) / (4.0 * viscosity * t)).exp() / t.sqrt();
    let at = |x: f64| image(x - 30.0) + image(x) + image(x + 30.0);
    let average = |a: f64, b: f64| (at(a) + 4.0 * at((a + b) / 2.0) + at(b)) / 6.0;
    edges
        .windows(2)
        .into_iter()
        .map(|cell| if is_finite_volume { average(cell[0], cell[1]) } else { at(cell[0]) })
        .collect()
}

fn build_mesh(edges: &Array1<f64>, is_finite_volume: bool) -> Discretisation {
    match is_finite_volume {
        true => Discretisation::from_finite_volumes(edges.view(), true, 4),
        false => Discretisation::from_finite_differences(edges.slice(s![..-1]), 30.0, 4),
    }
    .unwrap()
}

fn fit_to_data(
    mesh: &Discretisation,
    state: impl Fn(f64) -> Array1<f64>,
    step: f64,
) -> Stepper<'_> {
    let [before, after] = [4.0, 4.0 + step].map(|t| state(t).insert_axis(Axis(0)));
    mesh.learn_step(before.view(), after.view(), step).unwrap()
}

#[test]
fn learned_long_step_beats_the_exact_operator_on_another_pulse() {
    for (is_finite_volume, is_uneven, gain) in
        [(true, false, 100.0), (false, false, 12.0), (true, true, 20.0), (false, true, 8.0)]
    {
        let edges = generate_edges(300, is_uneven);
        let (mesh, other) = (build_mesh(&edges, is_finite_volume), |t| {
            sample_pulse(&edges, is_finite_volume, 0.1, 11.0, t)
        });
        let exact = mesh
            .build_stepper(if is_finite_volume { &[-1.0, 0.1] } else { &[0.0, -1.0, 0.1] }, 0.25)
            .unwrap();
        let learned =
            fit_to_data(&mesh, |t| sample_pulse(&edges, is_finite_volume, 0.1, 5.0, t), 0.25);
        let [exact_error, learned_error] = [exact, learned].map(|scheme| {
            (scheme.advance_state(other(5.0).view(), 40).unwrap() - other(15.0)).pow2().sum().sqrt()
        });
        assert!(
            exact_error > gain * learned_error,
            "volumes {is_finite_volume}, uneven {is_uneven}: {}",
            exact_error / learned_error
        );
    }
}

#[test]
fn learned_schemes_are_stable_and_finite_volumes_conserve_mass() {
    for (cells, viscosity, is_uneven) in [
        (100, 0.02f64, false),
        (100, 0.02, true),
        (100, 0.5, false),
        (200, 0.02, false),
        (200, 0.1, true),
    ] {
        for is_finite_volume in [false, true] {
            let (edges, width) = (generate_edges(cells, is_uneven), 30.0 / cells as f64);
            let (mesh, step) = (
                build_mesh(&edges, is_finite_volume),
                10.0 * f64::min(width / 2.0, width * width / (4.0 * viscosity)),
            );
            let start = uniform_cloud(cells, &[1.0], 5).unwrap().remove_axis(Axis(1));
            let end = fit_to_data(
                &mesh,
                |t| sample_pulse(&edges, is_finite_volume, viscosity, 5.0, t),
                step,
            )
            .advance_state(start.view(), 10_000)
            .unwrap();
            let [before, after] = [&start, &end].map(|state| {
                [state.dot(mesh.get_measures()), state.pow2().dot(mesh.get_measures())]
            });
            assert!(
                after[1] <= before[1],
                "{cells} cells, ν {viscosity}, volumes {is_finite_volume}"
            );
            assert!(!is_finite_volume || (after[0] / before[0] - 1.0).abs() < 1e-12);
        }
    }
}

#[test]
fn zero_flux_and_dirichlet_boundaries_match_exact_solutions() {
    let edges = Array1::linspace(0.0, TAU / 2.0, 81);
    let is_finite_volume = Discretisation::from_finite_volumes(edges.view(), false, 4).unwrap();
    let end = is_finite_volume
        .build_stepper(&[0.0, 1.0], 1e-3)
        .unwrap()
        .advance_state(is_finite_volume.get_centres().cos().view(), 500)
        .unwrap();
    assert!(
        (end - is_finite_volume.get_centres().cos() * (-0.5f64).exp())
            .iter()
            .all(|error| error.abs() < 1e-3)
    );
    let points = Discretisation::from_finite_differences(edges.view(), 0.0, 3).unwrap();
    let end = points
        .build_stepper(&[0.0, 0.0, 1.0], 1e-3)
        .unwrap()
        .advance_state((edges.sin() + &edges).view(), 500)
        .unwrap();
    assert!((end - edges.sin() * (-0.5f64).exp() - &edges).iter().all(|error| error.abs() < 1e-3));
}

#[test]
fn invalid_meshes_and_states_are_rejected() {
    let unsorted = Discretisation::from_finite_volumes(array![0.0, 2.0, 1.0].view(), true, 1);
    assert!(matches!(unsorted, Err(Error::MeshNotAscending { row: 2 })));
    assert!(Discretisation::from_finite_differences(array![].view(), 1.0, 2).is_err());
    let mesh = build_mesh(&generate_edges(20, false), true);
    let mut state = Array1::ones(20).insert_axis(Axis(0));
    assert!(matches!(mesh.learn_step(state.view(), state.view(), 0.0), Err(Error::InvalidStep(_))));
    assert!(matches!(
        mesh.learn_step(state.view(), state.slice(s![.., ..5]), 1.0),
        Err(Error::Shape { .. })
    ));
    assert!(
        mesh.learn_step(state.view(), state.view(), 1.0)
            .unwrap()
            .get_coefficients()
            .iter()
            .all(|c| c.abs() < 1e-9)
    );
    state[[0, 3]] = f64::NAN;
    assert!(matches!(
        mesh.learn_step(state.view(), state.view(), 1.0),
        Err(Error::NotFinite { point: 3, .. })
    ));
}
