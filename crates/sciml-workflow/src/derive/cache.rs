//! What the frames of a series reuse from earlier ones.

use gmls_core::{Stencils, measured::FitChoice};

/// A selection serves this many fits, since the field's scales may change.
const MAX_SELECTION_USES: usize = 8;

/// A selection serves noise levels and point counts within this factor of its own.
const MAX_CHANGE_FACTOR: f64 = 1.25;

/// A selected order and support.
#[derive(Clone, Copy, Debug)]
pub(super) struct WideFit {
    pub choice: FitChoice,
    /// Whether it applies in the space of the narrowest fits, rather than in the user's.
    pub is_in_narrow_space: bool,
}

/// What a selection depends on: the derivative's degree, and the noise levels and point count.
pub(super) type SelectionKey = (usize, Vec<f64>);

#[derive(Default)]
pub(super) struct FitCache {
    selections: Vec<(SelectionKey, WideFit, usize)>,
    /// `Some` while the points and the targets stay fixed. The key is the operators' actions.
    pub stencils: Option<Vec<(Vec<f64>, Vec<Stencils>)>>,
}

impl FitCache {
    pub fn find_selection(&mut self, (degree, scales): &SelectionKey) -> Option<WideFit> {
        self.selections.retain(|entry| entry.2 < MAX_SELECTION_USES);
        let is_similar = |(a, b): (&f64, &f64)| a.max(*b) <= MAX_CHANGE_FACTOR * a.min(*b);
        let (_, fit, use_count) =
            self.selections.iter_mut().find(|((own_degree, own_scales), ..)| {
                own_degree == degree
                    && own_scales.len() == scales.len()
                    && own_scales.iter().zip(scales).all(is_similar)
            })?;
        *use_count += 1;
        Some(*fit)
    }

    pub fn store_selection(&mut self, key: SelectionKey, fit: WideFit) {
        self.selections.push((key, fit, 1));
    }
}
