//! The nodes of the grid, and interpolation from a cloud to them.

use gmls_core::Cloud;
use ndarray::{Array2, ArrayView1, ArrayView2, Axis, Dimension};

use crate::{
    Result,
    derivatives::{Differentiator, GmlsScheme},
};

/// Grids cost too much in more dimensions.
pub(crate) const MAX_GRID_DIMENSION: usize = 3;

/// Nodes per scattered point in 1D, 2D and 3D. Products of fields need more nodes than the fields.
const NODES_PER_POINT: [f64; MAX_GRID_DIMENSION] = [2.0, 1.5, 1.0];

/// If the points lie on a lattice with at most this many nodes per point, that lattice is the grid.
const MAX_NODES_PER_POINT: usize = 4;

/// A point may be this fraction of a step from its node, to allow for rounding in text files.
const LATTICE_TOLERANCE: f64 = 2e-3;

/// Coordinates closer than this fraction of the extent are equal.
const COORDINATE_TOLERANCE: f64 = 1e-6;

/// Evenly spaced coordinates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct GridAxis {
    pub start: f64,
    pub step: f64,
    pub len: usize,
    pub is_periodic: bool,
}

impl GridAxis {
    /// About `cell_count` steps from `start`, over a period or an extent.
    fn from_extent(start: f64, length: f64, cell_count: f64, is_periodic: bool) -> Self {
        let cell_count = cell_count.round().max(1.0);
        let len = (cell_count as usize).saturating_add(usize::from(!is_periodic));
        Self { start, step: length / cell_count, len, is_periodic }
    }

    fn find_node_index(&self, x: f64) -> Option<usize> {
        let steps = (x - self.start) / self.step;
        ((steps - steps.round()).abs() < LATTICE_TOLERANCE)
            .then(|| steps.round() as usize % self.len)
    }
}

/// Nodes in row-major order over the box of a cloud.
pub(crate) struct Grid {
    pub axes: Vec<GridAxis>,
    /// The node of each point, if all points lie on nodes.
    pub point_nodes: Option<Vec<usize>>,
}

impl Grid {
    /// `None` if the cloud has too many dimensions, or no extent.
    pub fn from_cloud(cloud: &Cloud) -> Option<Self> {
        let (points, d) = (cloud.to_points(), cloud.get_dimension());
        let nodes = NODES_PER_POINT.get(d - 1)? * cloud.len() as f64;
        let extents = points.columns().into_iter().zip(cloud.get_periods());
        let extents: Vec<AxisExtent> = extents
            .map(|(axis, &period)| AxisExtent::from_coordinates(axis, period))
            .collect::<Option<_>>()?;
        let build_grid = |step: &dyn Fn(&AxisExtent) -> f64| {
            let grid_axis = |extent: &AxisExtent| {
                GridAxis::from_extent(
                    extent.start,
                    extent.length,
                    extent.length / step(extent),
                    extent.is_periodic,
                )
            };
            Self { axes: extents.iter().map(grid_axis).collect(), point_nodes: None }
        };
        let max_nodes = MAX_NODES_PER_POINT * cloud.len();
        let mut lattice = build_grid(&|extent| extent.min_spacing);
        if lattice.len() <= max_nodes {
            lattice.point_nodes =
                points.outer_iter().map(|point| lattice.find_node(point)).collect();
            if lattice.point_nodes.is_some() {
                return Some(lattice);
            }
        }
        let root = |x: f64| x.powf(1.0 / d as f64);
        let step = extents.iter().map(|extent| root(extent.length)).product::<f64>() / root(nodes);
        Some(build_grid(&|_| step)).filter(|grid| grid.len() <= max_nodes)
    }

    fn find_node(&self, point: ArrayView1<f64>) -> Option<usize> {
        let mut axes = self.axes.iter().zip(point);
        axes.try_fold(0, |node, (grid_axis, &x)| {
            Some(node * grid_axis.len + grid_axis.find_node_index(x)?)
        })
    }

    pub fn get_shape(&self) -> Vec<usize> {
        self.axes.iter().map(|grid_axis| grid_axis.len).collect()
    }

    pub fn len(&self) -> usize {
        self.axes.iter().fold(1, |len, grid_axis| grid_axis.len.saturating_mul(len))
    }

    pub fn compute_nodes(&self) -> Array2<f64> {
        let mut nodes = Array2::zeros((self.len(), self.axes.len()));
        for (mut node, index) in nodes.outer_iter_mut().zip(ndarray::indices(self.get_shape())) {
            for ((x, grid_axis), &index) in node.iter_mut().zip(&self.axes).zip(index.slice()) {
                *x = grid_axis.start + grid_axis.step * index as f64;
            }
        }
        nodes
    }

    /// Fields [point, field] at the nodes, by local fits; NaN outside the samples.
    pub fn interpolate_fields(
        &self,
        cloud: &Cloud,
        fields: ArrayView2<f64>,
        scheme: GmlsScheme,
    ) -> Result<Array2<f64>> {
        let fit = Differentiator::new(cloud, Some(self.compute_nodes().view()), scheme, 0)?;
        Ok(fit.compute_derivatives(fields)?.remove_axis(Axis(2)))
    }

    /// As [`interpolate_fields`](Self::interpolate_fields), but a node that has a sample keeps its
    /// value.
    pub fn transfer_fields(
        &self,
        cloud: &Cloud,
        fields: ArrayView2<f64>,
        scheme: GmlsScheme,
    ) -> Result<Array2<f64>> {
        let Some(point_nodes) = &self.point_nodes else {
            return self.interpolate_fields(cloud, fields, scheme);
        };
        let copy_samples = |values: &mut Array2<f64>| {
            for (&node, samples) in point_nodes.iter().zip(fields.outer_iter()) {
                values.row_mut(node).zip_mut_with(&samples, |value, &sample| {
                    *value = if sample.is_nan() { *value } else { sample };
                });
            }
        };
        let mut values = Array2::from_elem((self.len(), fields.ncols()), f64::NAN);
        copy_samples(&mut values);
        if values.iter().any(|value| value.is_nan()) {
            values = self.interpolate_fields(cloud, fields, scheme)?;
            copy_samples(&mut values);
        }
        Ok(values)
    }
}

/// The extent of a cloud along one axis.
struct AxisExtent {
    start: f64,
    length: f64,
    min_spacing: f64,
    is_periodic: bool,
}

impl AxisExtent {
    fn from_coordinates(coordinates: ArrayView1<f64>, period: f64) -> Option<Self> {
        let mut sorted = coordinates.to_vec();
        sorted.sort_unstable_by(f64::total_cmp);
        let (start, end) = (*sorted.first()?, *sorted.last()?);
        let length = if period > 0.0 { period } else { end - start };
        let gaps = sorted.windows(2).map(|pair| pair[1] - pair[0]);
        let gaps: Vec<f64> = gaps.filter(|&gap| gap > COORDINATE_TOLERANCE * length).collect();
        // One gap between rounded coordinates is too inaccurate for a thousand steps, so similar
        // gaps are averaged.
        let min_gap = gaps.iter().copied().reduce(f64::min)?;
        let similar_gaps: Vec<f64> = gaps.into_iter().filter(|&gap| gap < 1.5 * min_gap).collect();
        let min_spacing = similar_gaps.iter().sum::<f64>() / similar_gaps.len() as f64;
        Some(Self { start, length, min_spacing, is_periodic: period > 0.0 })
    }
}
