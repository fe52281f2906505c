//! The kernels, and the sums of them that both algorithms compute.

/// MMD² is a small difference of large sums, so the exponential needs full precision.
pub(super) const EXP_DEGREE: usize = 12;

/// A kernel k as a function of the distance r. The bandwidth S is a length;
/// [`median_bandwidth`](crate::median_bandwidth) picks one from the data.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kernel {
    /// exp(−r² / 2S²), given S.
    Gaussian(f64),
    /// exp(−r / S), given S.
    Laplacian(f64),
    /// −r, which makes MMD² the energy distance.
    Energy,
}

/// The weighted kernel sums from which the estimates are computed.
pub(super) struct KernelSums {
    /// Over pairs from both clouds.
    pub cross: f64,
    /// Over pairs of different points of each cloud.
    pub distinct: [f64; 2],
    /// The biased MMD², where it is known without cancellation.
    pub biased: Option<f64>,
}
