//! Explicit Runge–Kutta schemes, as data.

use serde::{Deserialize, Serialize};

/// A Runge–Kutta scheme.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scheme {
    /// Order 1, with fixed steps.
    Euler,
    /// The classical scheme of order 4, with fixed steps.
    Rk4,
    /// Dormand and Prince's pair of orders 5 and 4, with dense output of order 4.
    Dopri5,
}

/// kᵢ = f(t + cᵢ h, y + h Σⱼ aᵢⱼ kⱼ) with cᵢ = Σⱼ aᵢⱼ, and y' = y + h Σᵢ bᵢ kᵢ.
pub(super) struct Tableau {
    pub a: &'static [&'static [f64]],
    pub b: &'static [f64],
    /// b less the embedded scheme's. A tableau that has it ends with the stage f(t + h, y').
    pub error: &'static [f64],
    /// The weights of the quartic term of the dense output (Hairer, Nørsett and Wanner).
    pub dense: &'static [f64],
}

const EULER: Tableau = Tableau { a: &[&[]], b: &[1.0], error: &[], dense: &[] };

const RK4: Tableau = Tableau {
    a: &[&[], &[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]],
    b: &[1.0 / 6.0, 1.0 / 3.0, 1.0 / 3.0, 1.0 / 6.0],
    ..EULER
};

const FIFTH_ORDER: &[f64] =
    &[35.0 / 384.0, 0.0, 500.0 / 1113.0, 125.0 / 192.0, -2187.0 / 6784.0, 11.0 / 84.0, 0.0];

const DOPRI5: Tableau = Tableau {
    a: &[
        &[],
        &[1.0 / 5.0],
        &[3.0 / 40.0, 9.0 / 40.0],
        &[44.0 / 45.0, -56.0 / 15.0, 32.0 / 9.0],
        &[19372.0 / 6561.0, -25360.0 / 2187.0, 64448.0 / 6561.0, -212.0 / 729.0],
        &[9017.0 / 3168.0, -355.0 / 33.0, 46732.0 / 5247.0, 49.0 / 176.0, -5103.0 / 18656.0],
        FIFTH_ORDER.split_at(6).0,
    ],
    b: FIFTH_ORDER,
    error: &[
        71.0 / 57600.0,
        0.0,
        -71.0 / 16695.0,
        71.0 / 1920.0,
        -17253.0 / 339200.0,
        22.0 / 525.0,
        -1.0 / 40.0,
    ],
    dense: &[
        -12715105075.0 / 11282082432.0,
        0.0,
        87487479700.0 / 32700410799.0,
        -10690763975.0 / 1880347072.0,
        701980252875.0 / 199316789632.0,
        -1453857185.0 / 822651844.0,
        69997945.0 / 29380423.0,
    ],
};

impl Scheme {
    pub(super) fn get_tableau(self) -> &'static Tableau {
        match self {
            Self::Euler => &EULER,
            Self::Rk4 => &RK4,
            Self::Dopri5 => &DOPRI5,
        }
    }
}

impl Tableau {
    pub fn get_stage_time(&self, stage: usize) -> f64 {
        self.a[stage].iter().sum()
    }

    /// The b that reaches the fraction θ of a step: Hermite's cubic, and the quartic term.
    pub fn compute_dense_weights(&self, theta: f64) -> Vec<f64> {
        if theta == 1.0 {
            return self.b.to_vec();
        }
        let (rest, square) = (1.0 - theta, theta * theta);
        let weight = |(b, d): (&f64, &f64)| square * ((3.0 - 2.0 * theta) * b + rest * rest * d);
        let mut weights: Vec<f64> = self.b.iter().zip(self.dense).map(weight).collect();
        weights[0] += theta * rest * rest;
        weights[self.b.len() - 1] -= square * rest;
        weights
    }
}
