//! The noise and the outliers of one field, and the fit that they call for.

use gmls_core::{
    frames::{FramedField, LocalFrames},
    measured::{FitFamily, NoiseEstimate, Smoother, find_outliers, select_fit},
};
use ndarray::ArrayView2;

use super::{
    DeriveOptions,
    cache::{FitCache, WideFit},
    layout::CloudLayout,
};
use crate::Result;

/// Balls can judge noise and outliers if they suit all but this fraction of the samples.
const MAX_FRAMED_FRACTION: f64 = 0.2;

/// Stretched supports are taken for noisy data only if they lower the risk by this factor.
const MIN_STRETCHED_GAIN: f64 = 1.1;

impl CloudLayout {
    /// Calls `work` with the narrowest fits that can judge `samples`, if there are any.
    fn with_family<T>(
        &self,
        samples: ArrayView2<f64>,
        work: impl FnOnce(&dyn FitFamily) -> gmls_core::Result<T>,
    ) -> Result<Option<T>> {
        let cloud = &self.get_narrow_space().0.cloud;
        Ok(
            match self
                .frames
                .as_ref()
                .filter(|it| it.compute_framed_fraction() > MAX_FRAMED_FRACTION)
            {
                Some(frames) if frames.can_widen() => {
                    Some(work(&FramedField::new(cloud, frames, samples.view())?)?)
                }
                Some(_) => None,
                None => Some(work(&Smoother::new(cloud, samples.view())?)?),
            },
        )
    }

    /// The frames in which noisy data is fitted everywhere, since a wide ball could cross a wall.
    pub fn get_wide_frames(&self) -> Option<&LocalFrames> {
        self.frames.as_ref().filter(|frames| frames.can_widen())
    }

    /// The independent noise, which counts as clean if it hardly affects derivatives of `degree`.
    pub fn estimate_noise(&self, samples: ArrayView2<f64>, degree: usize) -> Result<NoiseEstimate> {
        let aspect_ratio = self.get_narrow_space().1;
        let noise =
            self.with_family(samples, |family| NoiseEstimate::new(family, aspect_ratio, degree))?;
        Ok(noise.unwrap_or_else(|| NoiseEstimate::create_clean(samples.ncols())))
    }

    /// The rows of the outliers. Samples in stretched cells or beside a wall are never among them.
    pub fn find_outliers(
        &self,
        samples: ArrayView2<f64>,
        options: &DeriveOptions,
    ) -> Result<Vec<usize>> {
        let frames = self.frames.as_ref().filter(|frames| !frames.is_surface());
        if frames.is_some_and(|frames| frames.compute_framed_fraction() > MAX_FRAMED_FRACTION) {
            return Ok(Vec::new());
        }
        let mut rows = self
            .with_family(samples, |it| find_outliers(it, &options.progress))?
            .unwrap_or_default();
        rows.retain(|&row| frames.is_none_or(|frames| !frames.needs_frame(row)));
        Ok(rows)
    }

    /// Corrects `noise` if neighbouring samples share it.
    pub fn estimate_correlation(
        &self,
        samples: ArrayView2<f64>,
        noise: NoiseEstimate,
    ) -> Result<NoiseEstimate> {
        if noise.is_clean || self.frames.is_some() || self.unstretched.is_some() {
            return Ok(noise);
        }
        Ok(Smoother::new(&self.space.cloud, samples.view())?.estimate_correlation(noise)?)
    }

    /// The order and the support for derivatives of `degree`; `None` if [`select_fit`] finds none.
    pub fn select_wide_fit(
        &self,
        samples: ArrayView2<f64>,
        (noise, degree): (&NoiseEstimate, usize),
        options: &DeriveOptions,
        cache: &mut FitCache,
    ) -> Result<Option<WideFit>> {
        let key = (degree, [&noise.deviations[..], &[samples.nrows() as f64]].concat());
        if let Some(fit) = cache.find_selection(&key) {
            return Ok(Some(fit));
        }
        let select = |family: &dyn FitFamily, aspect_ratio: f64| {
            select_fit(family, noise, aspect_ratio, (degree, options.order), &options.progress)
        };
        let (narrow_space, aspect_ratio) = self.get_narrow_space();
        let narrow = match self.get_wide_frames() {
            Some(frames) => {
                select(&FramedField::new(&narrow_space.cloud, frames, samples.view())?, 1.0)?
            }
            None => select(&Smoother::new(&narrow_space.cloud, samples.view())?, 1.0)?,
        };
        // Scan lines oversample the field along one axis, but a stretched grid may need that.
        let mut isotropic = None;
        if self.unstretched.is_some() {
            isotropic = select(&Smoother::new(&self.space.cloud, samples.view())?, aspect_ratio)?
                .filter(|fit| {
                    narrow.is_none_or(|it| fit.value_risk < MIN_STRETCHED_GAIN * it.value_risk)
                });
        }
        let is_in_narrow_space = isotropic.is_none();
        let fit = isotropic.or(narrow).map(|it| WideFit { choice: it.choice, is_in_narrow_space });
        Ok(fit.inspect(|&fit| cache.store_selection(key, fit)))
    }
}
