//! The serialised form of stencils.

use std::sync::Arc;

use ndarray::Array2;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error as _};

use super::{
    Stencils,
    storage::{Chunk, Pattern, StencilStorage},
};
use crate::{
    MAX_POINTS, UnsolvedTarget,
    error::{Error, Result},
};

const VERSION: u32 = 2;

/// Fields default to empty, so that a newer format is rejected for its version, not for a missing
/// field.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename = "Stored")]
struct StoredStencils {
    version: u32,
    sources: usize,
    inputs: usize,
    shape: Vec<usize>,
    parts: Vec<StoredChunk>,
    #[serde(rename = "repeats")]
    duplicates: Vec<(usize, usize)>,
    unsolved: Vec<UnsolvedTarget>,
    neumann_weights: Option<Vec<f64>>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename = "StoredPart")]
struct StoredChunk {
    targets: Vec<u32>,
    ends: Vec<usize>,
    neighbours: Vec<u32>,
    weights: Vec<f64>,
}

impl Serialize for Stencils {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let chunk = |(chunk, weights): (&Chunk, &Vec<f64>)| {
            let Chunk { targets, ends, neighbours } = chunk.clone();
            StoredChunk { targets, ends, neighbours, weights: weights.clone() }
        };
        let stored = StoredStencils {
            version: VERSION,
            sources: self.get_source_count(),
            inputs: self.inputs,
            shape: self.shape.clone(),
            parts: self
                .storage
                .pattern
                .chunks
                .iter()
                .zip(&self.storage.weights)
                .map(chunk)
                .collect(),
            duplicates: self.storage.pattern.duplicates.clone(),
            unsolved: self.get_unsolved().to_vec(),
            neumann_weights: self
                .neumann_weights
                .as_ref()
                .map(|table| table.iter().copied().collect()),
        };
        stored.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stencils {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let stored = StoredStencils::deserialize(deserializer)?;
        if stored.version > VERSION {
            return Err(D::Error::custom(Error::NewerFormat {
                found: stored.version,
                known: VERSION,
            }));
        }
        stored.into_validated().ok_or_else(|| {
            D::Error::custom(
                "the stencils are damaged: their sizes and indices are inconsistent; rebuild them",
            )
        })
    }
}

impl StoredStencils {
    /// Checks all sizes and indices, and that each target occurs exactly once.
    fn into_validated(self) -> Option<Stencils> {
        let outputs =
            self.shape.iter().try_fold(1usize, |product, &len| product.checked_mul(len))?;
        let block_size = outputs.checked_mul(self.inputs).filter(|&block_size| block_size > 0)?;
        let solved =
            self.parts.iter().flat_map(|chunk| &chunk.targets).map(|&target| target as usize);
        let mut rows: Vec<usize> = solved.collect();
        rows.sort_unstable();
        self.duplicates.iter().all(|(_, first)| rows.binary_search(first).is_ok()).then_some(())?;
        rows.extend(self.duplicates.iter().map(|&(row, _)| row));
        rows.extend(self.unsolved.iter().map(|unsolved_target| unsolved_target.target));
        rows.sort_unstable();
        let is_valid_chunk = |chunk: &StoredChunk| {
            chunk.ends.len() == chunk.targets.len()
                && chunk.ends.is_sorted()
                && chunk.ends.last().copied().unwrap_or(0) == chunk.neighbours.len()
                && chunk.neighbours.len().checked_mul(block_size) == Some(chunk.weights.len())
                && chunk.neighbours.iter().all(|&neighbour| (neighbour as usize) < self.sources)
        };
        let targets = rows.len();
        let is_consistent =
            rows.into_iter().eq(0..targets) && self.parts.iter().all(is_valid_chunk);
        (self.version > 0 && self.sources <= MAX_POINTS && is_consistent).then_some(())?;
        let neumann_weights =
            self.neumann_weights.map(|values| Array2::from_shape_vec((targets, outputs), values));
        let split = |StoredChunk { targets, ends, neighbours, weights }| {
            (Chunk { targets, ends, neighbours }, weights)
        };
        let (chunks, weights) = self.parts.into_iter().map(split).unzip();
        let pattern = Arc::new(Pattern::new(self.sources, chunks, self.duplicates, self.unsolved));
        Some(Stencils {
            storage: StencilStorage { pattern, weights, block_size },
            inputs: self.inputs,
            shape: self.shape,
            neumann_weights: neumann_weights.transpose().ok()?,
        })
    }
}
