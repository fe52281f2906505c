use gmls_core::{Basis, Cloud, DampedStencils, Gmls, Kernel, Support};
use ndarray::{Array2, ArrayView2, array};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

const RADIUS: f64 = 0.2;

fn fit_damped(
    points: ArrayView2<f64>,
    targets: ArrayView2<f64>,
    penalty: f64,
) -> DampedStencils<f64> {
    let (cloud, gmls) =
        (Cloud::new(points).unwrap(), Gmls::order(2).support(Support::Radius(RADIUS)));
    gmls.on(&cloud).at(targets).unwrap().damped(penalty).unwrap()
}

#[test]
fn damped_coefficients_zero_the_gradient_of_the_penalised_error() {
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for (dimension, count) in [(1, 9), (2, 3), (2, 60), (2, 400), (3, 200)] {
        let points = Array2::from_shape_simple_fn((count, dimension), || random.random::<f64>());
        let samples = Vec::from_iter((0..count).map(|_| random.random::<f64>()));
        let (damped, basis) =
            (fit_damped(points.view(), points.view(), 0.3), Basis::new(dimension, 2).unwrap());
        for target in 0..count {
            let (neighbours, weights) = damped.get_stencil(target);
            let mut actual = vec![0.0; basis.get_size()];
            for (&neighbour, weights) in neighbours.iter().zip(weights.chunks(basis.get_size())) {
                actual
                    .iter_mut()
                    .zip(weights)
                    .for_each(|(a, w)| *a += w * samples[neighbour as usize]);
            }
            let mut gradient = Vec::from_iter(actual.iter().map(|a| 0.3 * a));
            gradient[0] = 0.0;
            let mut moments = damped.get_moments(target).to_vec();
            for (point, sample) in points.outer_iter().zip(&samples) {
                let offset = (&point - &points.row(target)) / RADIUS;
                let weight = Kernel::default().weight(offset.dot(&offset).sqrt().min(1.0));
                let monomial = |row| -> f64 {
                    basis
                        .get_exponents(row)
                        .iter()
                        .zip(&offset)
                        .map(|(&k, x)| (2.0 * x).powi(k as i32))
                        .product()
                };
                let residual =
                    (0..basis.get_size()).map(|row| actual[row] * monomial(row)).sum::<f64>()
                        - sample;
                for row in 0..basis.get_size() {
                    gradient[row] += weight * residual * monomial(row);
                    moments[row] -= weight * monomial(row);
                }
            }
            assert!(
                gradient.iter().chain(&moments).all(|x| x.abs() < 1e-10),
                "{gradient:?} {moments:?}"
            );
        }
    }
}

#[test]
fn isolated_point_fits_a_constant_and_distant_target_has_an_empty_stencil() {
    let damped = fit_damped(array![[0.5, 0.5]].view(), array![[0.5, 0.5], [9.0, 9.0]].view(), 0.1);
    let expected = [1.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    assert!(damped.get_stencil(0).1.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-11));
    assert!(damped.get_stencil(1).0.is_empty() && damped.get_moments(1) == [0.0; 6]);
    let cloud = Cloud::new(array![[0.0], [1.0]].view()).unwrap();
    let message = Gmls::order(1).on(&cloud).damped::<f32>(0.1).unwrap_err().to_string();
    assert!(message.contains("Support::Radius"), "{message}");
}
