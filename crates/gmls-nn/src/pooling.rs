//! Maxima and means over neighbourhoods, and over entire clouds.

use std::sync::Arc;

use gmls_core::Cloud;
use ndarray::ArrayView2;
use sciml_train::tch::Tensor;

use crate::{Backend, Error, Points, Result, kernel::BlockCsr, operator::SparseOperator};

/// The neighbourhood of each target, to pool fields [B, N, C] into [B, M, C]. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Pool {
    /// The weights of the mean.
    pub(crate) operator: Arc<SparseOperator>,
    sources: Points,
    backend: Backend,
}

impl Pool {
    /// Pools the sources within `radius` of each target.
    ///
    /// # Errors
    /// If a target has no source within `radius`, or the two differ in dimension or in their number
    /// of clouds.
    pub fn within(sources: &Points, targets: &Points, radius: f64) -> Result<Self> {
        Self::new(sources, targets, |cloud, targets| {
            let search_result = cloud.within(targets, radius)?;
            let list_neighbours = |target| match search_result.get_indices(target) {
                [] => Err(Error::EmptyPool { target, radius }),
                neighbours => Ok(neighbours.to_vec()),
            };
            (0..search_result.len()).map(list_neighbours).collect()
        })
    }

    /// Pools the `count` sources nearest to each target.
    ///
    /// # Errors
    /// If a cloud has fewer than `count` points, or the two differ in dimension or in their number
    /// of clouds.
    pub fn nearest(sources: &Points, targets: &Points, count: usize) -> Result<Self> {
        Self::new(sources, targets, |cloud, targets| {
            let search_result = cloud.nearest(targets, count)?;
            Ok((0..search_result.len())
                .map(|target| search_result.get_indices(target).to_vec())
                .collect())
        })
    }

    fn new(
        sources: &Points,
        targets: &Points,
        search: impl Fn(&Cloud, ArrayView2<f64>) -> Result<Vec<Vec<u32>>>,
    ) -> Result<Self> {
        sources.require_compatible_targets(targets)?;
        let (mut matrix, clouds) =
            (BlockCsr::<f64>::new(1, sources.len()), &sources.index.get_host()?.clouds);
        for (cloud_index, cloud) in clouds.iter().enumerate() {
            let coordinates = targets.index.get_host()?.get_coordinates(cloud_index);
            let mut neighbour_lists = search(cloud, coordinates)
                .map_err(|error| error.with_cloud(cloud_index, clouds.len()))?;
            for target in targets.index.get_host()?.compute_spatial_order(cloud_index) {
                // A point counts once, even if several of its periodic images are neighbours.
                let neighbours = &mut neighbour_lists[target];
                neighbours.sort_unstable();
                neighbours.dedup();
                let first_source = sources.get_spans()[cloud_index].start as u32;
                matrix.columns.extend(neighbours.iter().map(|neighbour| first_source + neighbour));
                matrix.weights.resize(matrix.columns.len(), 1.0 / neighbours.len() as f64);
                matrix.finish_row(targets.get_spans()[cloud_index].start + target);
            }
        }
        Ok(Self {
            operator: SparseOperator::new(matrix),
            sources: sources.clone(),
            backend: Backend::default(),
        })
    }

    /// Sets the backend.
    #[must_use]
    pub fn with_backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The mean over each neighbourhood.
    ///
    /// # Errors
    /// If the field is not on the source points.
    pub fn mean(&self, field: &Tensor) -> Result<Tensor> {
        let means =
            self.operator.multiply_field(&self.sources.to_point_major(field)?, self.backend)?;
        Ok(means.f_squeeze_dim(1)?.f_transpose(0, 1)?)
    }

    /// The maximum over each neighbourhood.
    ///
    /// # Errors
    /// If the field is not on the source points.
    pub fn max(&self, field: &Tensor) -> Result<Tensor> {
        let field = self.sources.to_point_major(field)?;
        let maxima = self.operator.compute_maxima(&field, self.backend)?;
        Ok(maxima.f_transpose(0, 1)?)
    }
}

impl Points {
    /// The mean of a field [B, N, C] over each cloud, as [B·clouds, C].
    ///
    /// # Errors
    /// If the field is not on these points.
    pub fn global_mean(&self, field: &Tensor) -> Result<Tensor> {
        self.reduce_clouds(field, |part| Ok(part.f_mean_dim(0, false, None)?))
    }

    /// The maximum of a field [B, N, C] over each cloud, as [B·clouds, C].
    ///
    /// # Errors
    /// If the field is not on these points.
    pub fn global_max(&self, field: &Tensor) -> Result<Tensor> {
        self.reduce_clouds(field, |part| Ok(part.f_max_dim(0, false)?.0))
    }

    fn reduce_clouds(
        &self,
        field: &Tensor,
        reduce: impl Fn(&Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let sizes: Vec<i64> = self.get_spans().iter().map(|span| span.len() as i64).collect();
        let parts = self.to_point_major(field)?.f_split_with_sizes(sizes, 0)?;
        let reduced = parts.iter().map(reduce).collect::<Result<Vec<_>>>()?;
        Ok(Tensor::f_stack(&reduced, 1)?.f_flatten(0, 1)?)
    }
}
