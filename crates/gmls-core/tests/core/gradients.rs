//! The adjoints against central differences.

use std::sync::Arc;

use gmls_core::{
    Basis, Cloud, Functional, Gmls, Integrals, Kernel, Operator, Profile, Reconstruction, Space,
    Support,
};
use ndarray::{Array1, Array2, ArrayD, Axis, concatenate, stack};

use crate::fixtures::*;

#[derive(Debug)]
struct Bell;

impl Profile for Bell {
    fn weight(&self, s: f64) -> f64 {
        (1.0 - s * s).powi(3)
    }

    fn slope(&self, s: f64) -> f64 {
        -6.0 * s * (1.0 - s * s).powi(2)
    }
}

/// Two outputs that differ from site to site.
#[derive(Debug)]
struct Arbitrary;

impl Functional for Arbitrary {
    fn get_output_count(&self) -> usize {
        2
    }

    fn apply_to_monomials(&self, site: usize, _: &Basis, action: &mut [f64]) {
        action
            .iter_mut()
            .enumerate()
            .for_each(|(index, value)| *value = ((site + 3 * index) as f64).sin());
    }
}

#[derive(Clone)]
struct Case {
    gmls: Gmls,
    operator: Operator,
    periods: Vec<f64>,
    points: Array2<f64>,
    /// `None` puts the targets at the points.
    targets: Option<Array2<f64>>,
    samples: ArrayD<f64>,
    radii: Option<Array1<f64>>,
    elements: Option<fn(&Array2<f64>) -> Integrals>,
    neumann: bool,
}

impl Case {
    fn new(d: usize, gmls: Gmls, operator: Operator) -> Self {
        let points = generate_grid(&vec![[30, 9, 5][d - 1]; d], 0.9);
        let columns = if operator.takes_vectors() { d } else { 2 };
        let samples = generate_noise(&[points.nrows(), columns], 3);
        let targets = Some(generate_random_points(11, d, 4));
        Self {
            gmls,
            operator,
            periods: vec![0.0; d],
            points,
            targets,
            samples,
            radii: None,
            elements: None,
            neumann: false,
        }
    }

    fn with_fit<R>(&self, work: impl FnOnce(Reconstruction) -> gmls_core::Result<R>) -> R {
        let cloud = Cloud::periodic(self.points.view(), &self.periods).unwrap();
        let support =
            self.radii.as_ref().map_or(Support::Adaptive, |radii| Support::Radii(radii.to_vec()));
        let elements = self.elements.map(|build| build(&self.points));
        let mut fit = self.gmls.clone().support(support).on(&cloud);
        if let Some(targets) = &self.targets {
            fit = fit.at(targets.view()).unwrap();
        }
        if let Some(elements) = &elements {
            fit = fit.sampled_by(elements);
        }
        if self.neumann {
            let count = fit.get_target_count();
            fit = fit
                .neumann(generate_random_points(count, cloud.get_dimension(), 5).view())
                .unwrap()
                .with_normal_derivatives(generate_noise(&[count, 2], 6).view());
        }
        work(fit).unwrap()
    }

    fn evaluate_fit(&self) -> ArrayD<f64> {
        self.with_fit(|fit| fit.evaluate(self.samples.view(), self.operator.clone()))
    }

    fn assert_gradients_match(&self) {
        let incoming = generate_noise(self.evaluate_fit().shape(), 8) - 0.5;
        let actual = self.with_fit(|fit| {
            fit.backward(self.samples.view(), self.operator.clone(), incoming.view())
        });
        let compare = |name: &str,
                       gradient: ArrayD<f64>,
                       step: f64,
                       perturb: &dyn Fn(&mut Case, ArrayD<f64>)| {
            for seed in 0..2 {
                let direction = generate_noise(gradient.shape(), seed) - 0.5;
                let loss = |step: f64| {
                    let mut moved = self.clone();
                    perturb(&mut moved, &direction * step);
                    (moved.evaluate_fit() * &incoming).sum()
                };
                let (numeric, parts) =
                    ((loss(step) - loss(-step)) / (2.0 * step), &gradient * &direction);
                let gap = (numeric - parts.sum()).abs() / parts.pow2().sum().sqrt();
                assert!(
                    gap < 1e-6,
                    "{name} of {:?}, {:?}, periods {:?}: {gap:e}",
                    self.operator,
                    self.gmls,
                    self.periods
                );
            }
        };
        compare("samples", actual.samples, 1e-3, &|case, change| case.samples += &change);
        if self.targets.is_some() {
            compare("sources", actual.sources.into_dyn(), 1e-7, &|case, change| {
                case.points += &change
            });
            compare("targets", actual.targets.into_dyn(), 1e-7, &|case, change| {
                *case.targets.as_mut().unwrap() += &change
            });
        } else {
            compare(
                "points",
                (actual.sources + actual.targets).into_dyn(),
                1e-7,
                &|case, change| case.points += &change,
            );
        }
        if self.radii.is_some() {
            compare("radii", actual.radii.into_dyn(), 1e-6, &|case, change| {
                *case.radii.as_mut().unwrap() += &change
            });
        }
    }
}

#[test]
fn gradients_match_for_each_kernel_dimension_and_support() {
    let kernels = [
        Kernel::Power(4),
        Kernel::Power(3),
        Kernel::Gaussian(3.0),
        Kernel::CubicSpline,
        Kernel::CubicHermite,
        Kernel::Wendland,
        Kernel::Custom(Arc::new(Bell)),
    ];
    for (kernel, d, period) in kernels
        .iter()
        .flat_map(|kernel| (1..=3).flat_map(move |d| [(kernel, d, 0.0), (kernel, d, 1.0)]))
    {
        for operator in [Operator::Coefficients, Operator::Laplacian] {
            let case = Case {
                periods: vec![period; d],
                ..Case::new(d, Gmls::order(2).kernel(kernel.clone()), operator)
            };
            case.assert_gradients_match();
            Case { targets: None, ..case.clone() }.assert_gradients_match();
            Case {
                radii: Some(
                    generate_random_points(11, 1, 9).remove_axis(Axis(1)) * 0.1 + 0.25 * d as f64,
                ),
                ..case
            }
            .assert_gradients_match();
        }
    }
}

#[test]
fn gradients_match_for_each_operator_and_space() {
    for d in [2, 3] {
        let operators = [
            Operator::Value,
            Operator::Hessian,
            Operator::Divergence,
            Operator::Curl,
            Operator::CurlCurl,
            Operator::Custom(Arc::new(Arbitrary)),
        ];
        for operator in operators {
            Case::new(d, Gmls::order(3), operator).assert_gradients_match();
        }
        Case::new(d, Gmls::order(2).with_space(Space::DivergenceFree), Operator::Curl)
            .assert_gradients_match();
        Case { neumann: true, ..Case::new(d, Gmls::order(2), Operator::Laplacian) }
            .assert_gradients_match();
    }
}

#[test]
fn gradients_match_for_cell_averages_and_fluxes() {
    let cells = |points: &Array2<f64>| {
        Integrals::boxes((points - 0.04).view(), (points + 0.04).view()).unwrap().averages()
    };
    Case { elements: Some(cells), ..Case::new(2, Gmls::order(3), Operator::Gradient) }
        .assert_gradients_match();
    let faces = |points: &Array2<f64>| {
        let half = (generate_random_points(points.nrows(), 2, 1) - 0.5) * 0.1;
        Integrals::from_face_fluxes(stack![Axis(1), points - &half, points + &half].view())
            .unwrap()
            .averages()
    };
    Case { elements: Some(faces), ..Case::new(2, Gmls::order(1), Operator::Gradient) }
        .assert_gradients_match();
}

#[test]
fn gradients_match_after_radius_growth() {
    let points = generate_grid(&[80, 5], 0.0) + (generate_random_points(400, 2, 1) - 0.5) * 4e-3;
    let case = Case::new(2, Gmls::order(2), Operator::Laplacian);
    Case { samples: points.mapv(|x| (4.0 * x).sin()).into_dyn(), points, ..case }
        .assert_gradients_match();
}

#[test]
fn nan_samples_and_unsolved_targets_have_zero_gradient() {
    let points =
        concatenate![Axis(0), generate_random_points(60, 2, 1), Array2::from_elem((1, 2), 1e7)];
    let mut samples = generate_noise(&[61], 2);
    samples[5] = f64::NAN;
    let cloud = Cloud::new(points.view()).unwrap();
    let actual = Gmls::default()
        .on(&cloud)
        .backward(samples.view(), Operator::Laplacian, generate_noise(&[61], 3).view())
        .unwrap();
    assert!(compute_max_abs(&actual.sources).is_finite() && compute_max_abs(&actual.samples) > 0.0);
    assert_eq!([actual.samples[5], actual.sources[[5, 0]], actual.targets[[60, 0]]], [0.0; 3]);
}
