//! Points that are sorted by their slot of a lattice.

use cubecl::prelude::*;

use super::{
    cloud::DeviceCloud,
    lattice::{HostLattice, Lattice},
};
use crate::{
    Buffer, Result,
    runtime::{Argument, Bindings, LaunchSize::Threads, launch},
    sort::sort_by_key,
};

/// The owner of a [`Grid`]'s arrays.
#[derive(Debug)]
pub(crate) struct SortedCloud {
    pub lattice: HostLattice,
    points: Buffer<f64>,
    pub rows: std::sync::Arc<Buffer<u32>>,
    starts: Buffer<u32>,
}

/// A sorted cloud, in a kernel.
#[derive(CubeType)]
pub(crate) struct Grid {
    pub lattice: Lattice,
    /// [sorted index, axis], wrapped into the box.
    pub points: Array<f64>,
    /// The caller's row of each sorted index.
    pub rows: Array<u32>,
    /// The first sorted index of each slot, with the first axis fastest, followed by `len`.
    pub starts: Array<u32>,
    pub len: usize,
}

#[cube]
fn compute_slots(lattice: &Lattice, points: &Array<f64>, len: usize, slots: &mut Array<u32>) {
    if ABSOLUTE_POS < len {
        let mut slot = 0u32;
        let mut stride = 1u32;
        #[unroll]
        for axis in 0..lattice.dimension {
            let x = lattice.wrap_coordinate(points[ABSOLUTE_POS * lattice.dimension + axis], axis);
            slot += stride * lattice.find_slot(lattice.find_own_cell(x, axis), axis) as u32;
            stride *= lattice.get_slot_count(axis) as u32;
        }
        slots[ABSOLUTE_POS] = slot;
    }
}

#[cube]
fn gather_points(
    lattice: &Lattice,
    points: &Array<f64>,
    rows: &Array<u32>,
    len: usize,
    sorted: &mut Array<f64>,
) {
    if ABSOLUTE_POS < len {
        #[unroll]
        for axis in 0..lattice.dimension {
            let x = points[rows[ABSOLUTE_POS] as usize * lattice.dimension + axis];
            sorted[ABSOLUTE_POS * lattice.dimension + axis] = lattice.wrap_coordinate(x, axis);
        }
    }
}

impl SortedCloud {
    /// `lattice` must have the dimension of `cloud`.
    pub fn new(cloud: &DeviceCloud, lattice: HostLattice) -> Result<Self> {
        let (gpu, len, coordinates) = (cloud.get_gpu(), cloud.len(), &*cloud.coordinates);
        let mut slots = gpu.allocate_buffer(len)?;
        launch!(Threads(len), compute_slots(&lattice, coordinates, len, &mut slots))?;
        let [starts, rows] = sort_by_key(&slots, lattice.slot_count)?;
        let mut points = gpu.allocate_buffer(coordinates.len())?;
        launch!(Threads(len), gather_points(&lattice, coordinates, &rows, len, &mut points))?;
        Ok(Self { lattice, points, rows: rows.into(), starts })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }
}

impl Argument for &SortedCloud {
    type Parameter = GridExpand;

    fn declare_parameter(&self, builder: &mut KernelBuilder) -> GridExpand {
        GridExpand {
            lattice: (&self.lattice).declare_parameter(builder),
            points: (&self.points).declare_parameter(builder),
            rows: (&*self.rows).declare_parameter(builder),
            starts: (&self.starts).declare_parameter(builder),
            len: self.len().declare_parameter(builder),
        }
    }

    fn bind_value(&self, bindings: &mut Bindings) {
        (&self.lattice).bind_value(bindings);
        bindings.add_buffer(&self.points);
        bindings.add_buffer(&self.rows);
        bindings.add_buffer(&self.starts);
        self.len().bind_value(bindings);
    }
}

#[cube]
impl Grid {
    pub fn load_point(&self, index: usize) -> Array<f64> {
        let mut point = Array::<f64>::new(self.lattice.dimension);
        #[unroll]
        for axis in 0..self.lattice.dimension {
            point[axis] = self.points[index * self.lattice.dimension + axis];
        }
        point
    }
}
