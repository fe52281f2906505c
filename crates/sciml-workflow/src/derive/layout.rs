//! A cloud, prepared for the fits that its shape needs.

use gmls_core::{
    frames::{CloudShape, LocalFrames, MeshGraph},
    measured::MergedPoints,
};
use ndarray::{ArrayView2, Axis, CowArray, Ix2};

use super::{DeriveOptions, options::DEFAULT_ORDER, space::FitSpace};
use crate::{Diagnostic, Result};

/// How the sources of the fits follow from the samples, if they are fewer.
enum Reduction {
    Merged(MergedPoints),
    /// The rows that are kept, ascending.
    Thinned(Vec<usize>),
}

/// The sources of all fits on one set of points.
pub(super) struct CloudLayout {
    pub space: FitSpace,
    /// For a uniformly stretched cloud: a space in which it is not, and its aspect ratio.
    pub unstretched: Option<(FitSpace, f64)>,
    pub frames: Option<LocalFrames>,
    reduction: Option<Reduction>,
}

impl CloudLayout {
    /// `samples` tell a thin slab from a plane with jitter, and whether dense lines can be thinned.
    pub fn new(
        space: FitSpace,
        mesh: Option<MeshGraph>,
        samples: ArrayView2<f64>,
        options: &DeriveOptions,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<Self> {
        let mut layout = Self { space, unstretched: None, frames: None, reduction: None };
        if mesh.is_none()
            && let Some(merged) = MergedPoints::detect(&layout.space.cloud)?
        {
            let (count, site_count) = (merged.clusters.len(), merged.centroids.nrows());
            diagnostics.push(Diagnostic::MergedRepeats { count, site_count });
            layout.space = layout.space.replace_sources(merged.centroids.view())?;
            layout.reduction = Some(Reduction::Merged(merged));
        }
        // A given neighbour count means a ball, unless cells or a surface say otherwise.
        let max_order =
            options.neighbours.is_none().then(|| options.order.unwrap_or(DEFAULT_ORDER));
        let shape = CloudShape::detect(
            &layout.space.cloud,
            layout.space.sources.clone(),
            mesh,
            layout.reduce_samples(samples).view(),
            max_order,
        )?;
        match shape {
            CloudShape::Stretched { jacobian, aspect_ratio } => {
                layout.unstretched = Some((layout.space.apply_map(jacobian)?, aspect_ratio));
            }
            CloudShape::Oversampled { groups } if layout.reduction.is_none() => {
                let mut rows = Vec::from_iter(groups.iter().map(|group| group[0] as usize));
                rows.sort_unstable();
                let thinned = layout
                    .space
                    .replace_sources(layout.space.sources.select(Axis(0), &rows).view())?;
                let all = std::mem::replace(&mut layout.space, thinned);
                layout.reduction = Some(Reduction::Thinned(rows));
                // Means lower the noise, but single samples keep polynomials exact.
                if !layout.estimate_noise(layout.reduce_samples(samples).view(), 1)?.is_clean {
                    let merged = MergedPoints::from_groups(&all.cloud, &groups);
                    layout.space = all.replace_sources(merged.centroids.view())?;
                    layout.reduction = Some(Reduction::Merged(merged));
                }
                diagnostics.push(Diagnostic::Oversampled {
                    count: samples.nrows(),
                    site_count: groups.len(),
                });
            }
            CloudShape::Framed(frames) => {
                diagnostics.extend(frames.is_surface().then_some(Diagnostic::Surface));
                layout.frames = Some(frames);
            }
            CloudShape::Regular | CloudShape::Oversampled { .. } => {}
        }
        Ok(layout)
    }

    /// Whether the sources are not the samples.
    pub fn is_reduced(&self) -> bool {
        self.reduction.is_some()
    }

    /// The space of the narrowest fits, and their aspect ratio in the user's space.
    pub fn get_narrow_space(&self) -> (&FitSpace, f64) {
        self.unstretched.as_ref().map_or((&self.space, 1.0), |(space, ratio)| (space, *ratio))
    }

    /// The values at the sources.
    pub fn reduce_samples<'a>(&self, samples: ArrayView2<'a, f64>) -> CowArray<'a, f64, Ix2> {
        match &self.reduction {
            None => samples.into(),
            Some(Reduction::Merged(merged)) => merged.average_samples(samples).into(),
            Some(Reduction::Thinned(rows)) => samples.select(Axis(0), rows).into(),
        }
    }

    /// The rows of the samples behind these ascending `sources`.
    pub fn list_sample_rows(&self, sources: Vec<usize>) -> Vec<usize> {
        match &self.reduction {
            None => sources,
            Some(Reduction::Merged(MergedPoints { clusters, .. })) => (0..clusters.len())
                .filter(|&row| sources.binary_search(&clusters[row]).is_ok())
                .collect(),
            Some(Reduction::Thinned(rows)) => sources.iter().map(|&source| rows[source]).collect(),
        }
    }
}
