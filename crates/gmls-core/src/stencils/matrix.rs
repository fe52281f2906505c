//! The [`Stencils`] type and its accessors.

use ndarray::{Array2, ArrayView2, ArrayView3};

use super::storage::StencilStorage;
use crate::UnsolvedTarget;

/// The weights that map samples to an operator's estimate at each target.
///
/// With serde they are stored in a versioned format that is validated when read.
#[derive(Clone, Debug)]
pub struct Stencils {
    /// The weights of a row are [output, input, neighbour].
    pub(super) storage: StencilStorage<f64>,
    pub(super) inputs: usize,
    pub(super) shape: Vec<usize>,
    pub(super) neumann_weights: Option<Array2<f64>>,
}

impl Stencils {
    /// The number of points that are sampled.
    pub fn get_source_count(&self) -> usize {
        self.storage.pattern.source_count
    }

    /// The number of targets.
    pub fn get_target_count(&self) -> usize {
        self.storage.pattern.target_count
    }

    /// The number of samples per point and field: 1, or d for a vector field.
    pub fn get_input_count(&self) -> usize {
        self.inputs
    }

    /// The number of results per target and field.
    pub fn get_output_count(&self) -> usize {
        self.shape.iter().product()
    }

    /// The targets that have no stencil, by row.
    pub fn get_unsolved(&self) -> &[UnsolvedTarget] {
        &self.storage.pattern.unsolved
    }

    /// Under a Neumann constraint, the weight [M, outputs] of each target's prescribed normal
    /// derivative. The estimate is [`apply`](Self::apply) plus that derivative times this weight.
    pub fn get_neumann_weights(&self) -> Option<ArrayView2<'_, f64>> {
        self.neumann_weights.as_ref().map(|table| table.view())
    }

    /// A target's neighbours, and their weights [output, input, neighbour], if it is solved. In a
    /// periodic box a neighbour appears once per image.
    pub fn get_stencil(&self, target: usize) -> Option<(&[u32], ArrayView3<'_, f64>)> {
        let (neighbours, weights) = self.storage.find_stencil(target)?;
        let shape = (self.get_output_count(), self.inputs, neighbours.len());
        Some((neighbours, ArrayView3::from_shape(shape, weights).ok()?))
    }
}
