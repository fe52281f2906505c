//! Seeded inputs, and reference implementations.

use metrics::{Cloud, Transport};
use ndarray::{Array1, Array2, ArrayView1, Axis};
use proptest::{prelude::*, test_runner::RngSeed};
use rand::{RngExt, SeedableRng, seq::SliceRandom};
use rand_chacha::ChaCha8Rng;

pub fn generate_uniform(points: usize, dimension: usize, seed: u64) -> Array2<f64> {
    let mut random = ChaCha8Rng::seed_from_u64(seed);
    Array2::from_shape_simple_fn((points, dimension), || random.random())
}

pub fn shuffle_rows(points: &Array2<f64>) -> Array2<f64> {
    let mut order: Vec<usize> = (0..points.nrows()).collect();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(7));
    points.select(Axis(0), &order)
}

pub fn generate_grid(side: usize) -> Array2<f64> {
    let coordinate = |(k, axis): (usize, usize)| [k / side, k % side][axis] as f64 / side as f64;
    Array2::from_shape_fn((side * side, 2), coordinate)
}

/// Two weighted clouds in a box.
#[derive(Clone, Debug)]
pub struct Case {
    pub points: [Array2<f64>; 2],
    pub weights: [Array1<f64>; 2],
    pub periods: Vec<f64>,
}

impl Case {
    pub fn new_unweighted(a: Array2<f64>, b: Array2<f64>) -> Self {
        let equal =
            |points: &Array2<f64>| Array1::from_elem(points.nrows(), 1.0 / points.nrows() as f64);
        Self { weights: [equal(&a), equal(&b)], periods: vec![0.0; a.ncols()], points: [a, b] }
    }

    pub fn get_cloud(&self, side: usize) -> Cloud<'_> {
        let cloud = Cloud::new(&self.points[side]).weights(&self.weights[side]);
        cloud.periodic(&self.periods)
    }

    /// The distances from each point of one side to each of another.
    pub fn compute_distances(&self, from: usize, to: usize) -> Array2<f64> {
        let (a, b) = (&self.points[from], &self.points[to]);
        Array2::from_shape_fn((a.nrows(), b.nrows()), |(i, j)| {
            self.compute_distance(a.row(i), b.row(j))
        })
    }

    pub fn compute_distance(&self, x: ArrayView1<f64>, y: ArrayView1<f64>) -> f64 {
        let gap = |k: usize| match (x[k] - y[k], self.periods[k]) {
            (gap, 0.0) => gap,
            (gap, period) => gap - period * (gap / period).round(),
        };
        (0..x.len()).map(|k| gap(k).powi(2)).sum::<f64>().sqrt()
    }
}

/// Clouds of up to `maximum` points: equal or unequal in size, with or without weights (some zero),
/// ties, tight clusters and periodic axes.
pub fn generate_cases(maximum: usize) -> impl Strategy<Value = Case> {
    let dimension = prop::sample::select(vec![1, 2, 2, 2, 3, 3, 5, 12]);
    let traits = (1..=maximum, 1..=maximum, dimension, any::<[bool; 3]>(), 0..4, 0..1_u64 << 32);
    traits.prop_map(|(n, m, d, [is_square, is_weighted, is_periodic], layout, seed)| {
        let transform = |x: f64| match layout {
            0 => (x * 4.0).floor() / 4.0,
            1 => (x * 3.0).floor() + x.powi(6) * 0.01,
            _ => x,
        };
        let a = generate_uniform(n, d, seed).mapv(transform);
        let b =
            generate_uniform(if is_square { n } else { m }, d, seed + 1).mapv(|x| transform(x * x));
        let mut case = Case::new_unweighted(a, b);
        for (weights, seed) in case.weights.iter_mut().zip(seed + 2..).filter(|_| is_weighted) {
            *weights = generate_uniform(weights.len(), 1, seed).column(0).to_owned();
            weights.mapv_inplace(|w| if w < 0.1 { 0.0 } else { w.powi(3) });
            weights[0] += 0.1;
            *weights /= weights.sum();
        }
        if is_periodic {
            case.periods = (0..d).map(|axis| [1.0, 0.7, 0.0][axis % 3]).collect();
        }
        case
    })
}

pub fn create_seeded_config(cases: u32) -> ProptestConfig {
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    }
}

/// Checks the proof of optimality from scratch: a feasible plan, feasible potentials, equal values.
pub fn assert_optimal(
    transport: &Transport,
    [a, b]: &[Array1<f64>; 2],
    cost: impl Fn(usize, usize) -> f64,
) {
    let (mut supply, mut demand, mut primal) = (a.clone(), b.clone(), 0.0);
    for flow in &transport.plan {
        assert!(flow.mass > 0.0);
        supply[flow.from] -= flow.mass;
        demand[flow.to] -= flow.mass;
        primal += flow.mass * cost(flow.from, flow.to);
    }
    assert!(transport.plan.len() < a.len() + b.len());
    assert!(supply.iter().chain(&demand).all(|left| left.abs() < 1e-11));
    let [u, v] = transport.potentials.clone().map(Array1::from);
    for (i, u) in u.iter().enumerate() {
        for (j, v) in v.iter().enumerate() {
            let slack = cost(i, j) - u - v;
            let rounding = 1e-13 * (u.abs() + v.abs() + primal.abs()) + 1e-15;
            assert!(slack >= -rounding, "pair ({i}, {j}) has the slack {slack:e}");
        }
    }
    let tolerance = 1e-8 * primal.abs() + 1e-15;
    let gap = primal - a.dot(&u) - b.dot(&v);
    assert!(gap.abs() <= tolerance, "the gap is {gap:e} of {primal:e}");
    assert!((transport.cost - primal).abs() <= tolerance);
    assert!(transport.duality_gap <= tolerance);
}

/// Solves `case` with the exponent `p`, and checks the certificate.
pub fn solve_and_certify(case: &Case, p: f64) -> Transport {
    let cost = metrics::Cost::Power(p);
    let transport = metrics::optimal_transport(case.get_cloud(0), case.get_cloud(1), cost).unwrap();
    let [a, b] = &case.points;
    let power = |r: f64| if p == 2.0 { r * r } else { r.powf(p) };
    assert_optimal(&transport, &case.weights, |i, j| {
        power(case.compute_distance(a.row(i), b.row(j)))
    });
    transport
}
