//! The search structures of [`Points`](crate::Points), on the host and on a GPU.

use std::{ops::Range, sync::OnceLock};

use gmls_core::Cloud;
use gmls_gpu::DeviceCloud;
use ndarray::{Array2, ArrayView2, s};
use sciml_base::spatial_order::compute_spatial_order;
use sciml_train::{
    SharedTensors,
    tch::{Kind, Tensor},
    to_array,
};

use crate::{Backend, Result, TensorGpu};

/// Ordering fewer points than this does not improve cache reuse.
const LEAF_SIZE: usize = 8;

#[derive(Debug)]
pub(crate) struct PointIndex {
    /// Each cloud's rows.
    pub spans: Vec<Range<usize>>,
    pub periods: Vec<f64>,
    pub kind: Kind,
    /// [N, d]: a copy of the positions of all clouds.
    pub snapshot: SharedTensors<Tensor>,
    /// Present for one cloud on a CUDA device, which is downloaded only if the host needs it.
    device_cloud: Option<(TensorGpu, DeviceCloud)>,
    host: OnceLock<HostIndex>,
}

#[derive(Debug)]
pub(crate) struct HostIndex {
    pub clouds: Vec<Cloud>,
    pub coordinates: Array2<f64>,
    spans: Vec<Range<usize>>,
}

impl PointIndex {
    /// # Errors
    /// If a coordinate or a period is invalid.
    pub fn new(snapshot: Tensor, spans: Vec<Range<usize>>, periods: Vec<f64>) -> Result<Self> {
        let (kind, gpu) = (snapshot.f_kind()?, Backend::Auto.select_gpu(snapshot.device()));
        // The host's index reports why a cloud is invalid.
        let device_cloud = gpu
            .filter(|_| spans.len() == 1)
            .and_then(|gpu| gpu.create_cloud(&snapshot, &periods).ok().map(|cloud| (gpu, cloud)));
        let snapshot = SharedTensors::new(snapshot);
        let index = Self { spans, periods, kind, snapshot, device_cloud, host: OnceLock::new() };
        if index.device_cloud.is_none() {
            index.get_host()?;
        }
        Ok(index)
    }

    pub fn len(&self) -> usize {
        self.spans.last().map_or(0, |span| span.end)
    }

    pub fn get_host(&self) -> Result<&HostIndex> {
        if let Some(host) = self.host.get() {
            return Ok(host);
        }
        let coordinates: Array2<f64> = to_array(&self.snapshot.clone_handles())?;
        // The precision determines which points a `Cloud` treats as duplicates.
        let precision = if self.kind == Kind::Float { f32::EPSILON.into() } else { 0.0 };
        let index_cloud = |(cloud, span): (usize, &Range<usize>)| {
            Cloud::periodic(coordinates.slice(s![span.clone(), ..]), &self.periods)
                .map(|index| index.with_precision(precision))
                .map_err(|error| crate::Error::from(error).with_cloud(cloud, self.spans.len()))
        };
        let clouds = self.spans.iter().enumerate().map(index_cloud).collect::<Result<_>>()?;
        Ok(self.host.get_or_init(|| HostIndex { clouds, coordinates, spans: self.spans.clone() }))
    }

    /// The cloud on the GPU that `backend` selects for these points, if there is one.
    pub fn find_device_cloud(&self, backend: Backend) -> Option<(TensorGpu, DeviceCloud)> {
        match backend {
            Backend::Auto => self.device_cloud.clone(),
            Backend::Emulator if self.spans.len() == 1 => {
                let snapshot = self.snapshot.clone_handles();
                let gpu = backend.select_gpu(snapshot.device())?;
                gpu.create_cloud(&snapshot, &self.periods).ok().map(|cloud| (gpu, cloud))
            }
            _ => None,
        }
    }
}

impl HostIndex {
    pub fn get_coordinates(&self, cloud: usize) -> ArrayView2<'_, f64> {
        self.coordinates.slice(s![self.spans[cloud].clone(), ..])
    }

    /// The rows of one cloud, from 0, in an order in which successive points are close.
    pub fn compute_spatial_order(&self, cloud: usize) -> impl Iterator<Item = usize> {
        let order = compute_spatial_order(self.get_coordinates(cloud), LEAF_SIZE);
        order.into_iter().map(|row| row as usize)
    }
}
