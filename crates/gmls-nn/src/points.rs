//! Point clouds, indexed for neighbour search.

use std::{f64::consts::TAU, ops::Range, sync::Arc};

use gmls_core::Real;
use ndarray::ArrayView2;
use sciml_train::{
    SharedTensors, get_float_kind, require_like, require_parameter,
    tch::{Kind, Tensor},
    to_tensor,
};

use crate::{Error, Result, point_index::PointIndex};

/// Points that are indexed for search: one cloud that all samples share, or a batch of clouds.
///
/// A field on them is a tensor [B, N, C] of samples, points and channels. The clouds of a batch are
/// concatenated along the point axis, so its fields are [1, ΣN, C].
///
/// If the positions require a gradient, every encoder on them propagates one. The index is a
/// snapshot: after a step that moves the points, rebuild `Points` and the encoder.
#[derive(Clone, Debug)]
pub struct Points {
    positions: Arc<SharedTensors<Vec<Tensor>>>,
    pub(crate) index: Arc<PointIndex>,
}

impl Points {
    /// One cloud [N, d].
    ///
    /// # Errors
    /// If `positions` is not a matrix of finite floats.
    pub fn new(positions: &Tensor) -> Result<Self> {
        Self::batch(&[positions], &[])
    }

    /// One cloud [N, d] in a periodic box. A period of 0 leaves that axis open.
    ///
    /// # Errors
    /// As for [`new`](Self::new), or if there is not one period per axis.
    pub fn periodic(positions: &Tensor, periods: &[f64]) -> Result<Self> {
        Self::batch(&[positions], periods)
    }

    /// One cloud from an array [N, d], with no periods or one per axis.
    ///
    /// # Errors
    /// As for [`periodic`](Self::periodic).
    pub fn from_array<T: Real>(positions: ArrayView2<T>, periods: &[f64]) -> Result<Self> {
        let kind = if size_of::<T>() == size_of::<f32>() { Kind::Float } else { Kind::Double };
        Self::periodic(&to_tensor(positions.mapv(T::to_double).view())?.f_to_kind(kind)?, periods)
    }

    /// A cloud [Nᵢ, d] for each sample, with no periods or one per axis. Neighbourhoods never cross
    /// clouds.
    ///
    /// # Errors
    /// As for [`periodic`](Self::periodic), or if the clouds differ in dimension, type or device.
    pub fn batch(clouds: &[impl std::borrow::Borrow<Tensor>], periods: &[f64]) -> Result<Self> {
        require_parameter(!clouds.is_empty(), "the number of clouds", 0, "at least 1")?;
        let positions: Vec<_> = clouds.iter().map(|cloud| cloud.borrow().shallow_clone()).collect();
        get_float_kind("points", &positions[0])?;
        let (dimension, mut spans, mut end) = (positions[0].size().get(1).copied(), Vec::new(), 0);
        for (cloud, tensor) in positions.iter().enumerate() {
            let len = count_points(tensor, &positions[0], dimension)
                .map_err(|error| error.with_cloud(cloud, positions.len()))?;
            spans.push(end..end + len);
            end += len;
        }
        let open_axes = || vec![0.0; dimension.unwrap_or(0) as usize];
        let periods = if periods.is_empty() { open_axes() } else { periods.to_vec() };
        let index = PointIndex::new(Tensor::f_cat(&positions, 0)?.f_detach()?, spans, periods)?;
        Ok(Self { positions: Arc::new(SharedTensors::new(positions)), index: Arc::new(index) })
    }

    /// The number of points in all clouds.
    #[expect(clippy::len_without_is_empty, reason = "there is always a point")]
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// The number of coordinates of a point.
    pub fn get_dimension(&self) -> usize {
        self.index.periods.len()
    }

    /// The period of each axis, 0 where it is open.
    pub fn get_periods(&self) -> &[f64] {
        &self.index.periods
    }

    /// The rows of each cloud.
    pub fn get_spans(&self) -> &[Range<usize>] {
        &self.index.spans
    }

    /// The positions [N, d] of all clouds, through which gradients pass.
    ///
    /// # Errors
    /// If they require a gradient and have moved since they were indexed.
    pub fn get_positions(&self) -> Result<Tensor> {
        let positions = Tensor::f_cat(&self.positions.clone_handles(), 0)?;
        if self.requires_gradient() && !positions.f_equal(&self.index.snapshot.clone_handles())? {
            return Err(Error::Moved);
        }
        Ok(positions)
    }

    /// The number of channels that [`with_position`](Self::with_position) adds.
    pub fn compute_position_channels(&self) -> usize {
        count_position_channels(self.get_periods())
    }

    /// Appends the position to a field's channels, so that an operator can vary in space: x on an
    /// open axis, and the sine and cosine of 2πx/L on a periodic one.
    ///
    /// # Errors
    /// If the field is not on these points.
    pub fn with_position(&self, field: &Tensor) -> Result<Tensor> {
        let point_major = self.to_point_major(field)?;
        let position = self.compute_position_features()?.f_to_kind(field.f_kind()?)?;
        let position = position.f_to_device(field.device())?.f_unsqueeze(1)?;
        let position = position.f_expand([-1, point_major.size3()?.1, -1], false)?;
        Ok(Tensor::f_cat(&[point_major, position], 2)?.f_transpose(0, 1)?)
    }

    /// The channels of [`with_position`](Self::with_position), as [N, channels].
    pub(crate) fn compute_position_features(&self) -> Result<Tensor> {
        let mut channels = Vec::new();
        for (axis, &period) in
            self.get_positions()?.f_unbind(1)?.into_iter().zip(self.get_periods())
        {
            if period > 0.0 {
                let angle = axis.f_mul_scalar(TAU / period)?;
                channels.extend([angle.f_sin()?, angle.f_cos()?]);
            } else {
                channels.push(axis);
            }
        }
        Ok(Tensor::f_stack(&channels, 1)?)
    }

    /// Selects these rows of each cloud. Gradients propagate to the original positions.
    pub(crate) fn select_rows(&self, rows: impl Iterator<Item = Vec<usize>>) -> Result<Self> {
        let select_from_cloud = |(positions, rows): (&Tensor, Vec<usize>)| {
            let rows: Vec<i64> = rows.into_iter().map(|row| row as i64).collect();
            positions
                .f_index_select(0, &Tensor::f_from_slice(&rows)?.f_to_device(positions.device())?)
        };
        let positions = self.positions.clone_handles();
        let clouds =
            positions.iter().zip(rows).map(select_from_cloud).collect::<Result<Vec<_>, _>>()?;
        Self::batch(&clouds, self.get_periods())
    }

    pub(crate) fn requires_gradient(&self) -> bool {
        self.positions.clone_handles().iter().any(Tensor::requires_grad)
    }

    /// Validates a field [B, N, C], and returns it as contiguous [N, B, C]. Layers store their
    /// results in that memory order, so only the first layer of a network copies.
    pub(crate) fn to_point_major(&self, field: &Tensor) -> Result<Tensor> {
        get_float_kind("field", field)?;
        match field.size()[..] {
            [batch, points, channels]
                if batch.min(channels) > 0 && points as usize == self.len() =>
            {
                Ok(field.f_transpose(0, 1)?.f_contiguous()?)
            }
            ref shape => {
                let expected =
                    format!("[samples, {} points, channels], none of them 0", self.len());
                Err(Error::from_shape("field", shape, expected))
            }
        }
    }

    /// Checks that `targets` has a cloud for each of these, in the same space.
    pub(crate) fn require_compatible_targets(&self, targets: &Self) -> Result<()> {
        let (expected, found) = (self.get_spans().len(), targets.get_spans().len());
        require_parameter(
            expected == found,
            "the number of target clouds",
            found,
            format_args!("{expected}, the number of source clouds"),
        )?;
        let (expected, found) = (self.get_dimension(), targets.get_dimension());
        Ok(require_parameter(
            expected == found,
            "the targets' dimension",
            found,
            format_args!("{expected}, the sources' dimension"),
        )?)
    }
}

pub(crate) fn count_position_channels(periods: &[f64]) -> usize {
    periods.len() + periods.iter().filter(|&&period| period > 0.0).count()
}

/// Validates one cloud of a batch against the first.
fn count_points(positions: &Tensor, first: &Tensor, dimension: Option<i64>) -> Result<usize> {
    require_like("points", positions, first)?;
    match positions.size()[..] {
        [rows, columns] if rows > 0 && Some(columns) == dimension => Ok(rows as usize),
        ref shape => {
            Err(Error::from_shape("points", shape, "[N, d], with N at least 1 and one d for all"))
        }
    }
}
