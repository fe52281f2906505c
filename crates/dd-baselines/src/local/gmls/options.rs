//! The options of the GMLS particle network.

use serde::{Deserialize, Serialize};

use crate::{Result, error::require};

/// The options of a GMLS network on particles. Lengths are in spacings.
///
/// Its layers fit polynomials to learned fields, on the particles and on coarser clouds of their
/// centroids, and an MLP maps each point's coefficients to its next state. The coarse clouds
/// propagate pressure across a body of liquid, for which a graph network needs one layer per
/// neighbour distance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Gmls {
    /// The number of layers on each level, from the particles to the coarsest cloud. A level
    /// applies that many on the downward pass and on the upward pass. By default 1, 2, 2 and 1.
    pub layers: Vec<usize>,
    /// The width of each point's state and of the hidden layers; 48 by default.
    pub width: usize,
    /// The order of the polynomials; 2 by default.
    pub order: usize,
    /// The radius of a fit on the particles; 2.6 by default.
    pub radius: f64,
    /// The ratio of each level's cell width to that of the next finer level; 2.8 by default.
    pub coarsening: f64,
    /// The [penalty](gmls_core::Reconstruction::damped) that keeps a fit on few neighbours
    /// well-posed; 0.2 by default.
    pub penalty: f64,
    /// Makes the forces between particles sum to zero. It is off by default, since it reduces the
    /// accuracy on a liquid.
    pub conserve_momentum: bool,
}

impl Default for Gmls {
    fn default() -> Self {
        Self {
            layers: vec![1, 2, 2, 1],
            width: 48,
            order: 2,
            radius: 2.6,
            coarsening: 2.8,
            penalty: 0.2,
            conserve_momentum: false,
        }
    }
}

impl Gmls {
    /// The level of each layer, in order of execution.
    pub(super) fn list_layer_levels(&self) -> impl Iterator<Item = usize> {
        let levels = (0..self.layers.len()).chain((0..self.layers.len() - 1).rev());
        levels.flat_map(|level| std::iter::repeat_n(level, self.layers[level]))
    }

    pub(super) fn validate_options(&self) -> Result<()> {
        let Self { layers, width, order, radius, coarsening, .. } = self;
        let is_valid =
            (1..=8).contains(&layers.len()) && layers.iter().all(|count| (1..=32).contains(count));
        require(
            is_valid,
            "the list of layers",
            format_args!("{layers:?}"),
            "1 to 8 counts from 1 to 32",
        )?;
        require((1..=1024).contains(width), "the width", width, "from 1 to 1024")?;
        require((1..=4).contains(order), "the order", order, "from 1 to 4")?;
        require((1.0..=10.0).contains(radius), "the radius", radius, "from 1 to 10 spacings")?;
        require((1.5..=8.0).contains(coarsening), "the coarsening", coarsening, "from 1.5 to 8")
    }
}
