//! The neighbourhoods of a group: scaled offsets, weights and the action of the samples on
//! polynomials.

use crate::{
    cholesky::get_row_start,
    lanes::{LANES, Lanes, as_flat, as_flat_mut, dispatch_simd, dot, resize_zeroed},
    moments::{RunCache, UNROLL},
    neighbours::NeighbourLists,
    plan::Plan,
    sampling::Sampling,
};

/// The scaled offset of a padding entry, outside the support of every kernel.
const PADDING: f64 = 2.0;

/// Per-neighbour data is laid out [input, slot], one neighbour of each lane's target in a slot.
#[derive(Default)]
pub(crate) struct Patch {
    pub lists: NeighbourLists,
    /// Whether the neighbours of a single target fill all lanes, as in the fallback.
    pub is_single_target: bool,
    pub slots: usize,
    /// ξ = (xⱼ − xᵢ)/ε, [axis, slot].
    pub offsets: Vec<Lanes>,
    pub weights: Vec<Lanes>,
    /// For samples that are not point values: their action on the basis, [input, slot, monomial].
    rows: Vec<Lanes>,
    starts: RunCache,
    work: Vec<Lanes>,
}

impl Patch {
    /// A lane's neighbours as (index into flattened per-slot data, sorted index).
    #[inline(always)]
    pub fn iter_members(&self, lane: usize) -> impl ExactSizeIterator<Item = (usize, usize)> {
        let stride = self.get_stride();
        let sorted_indices = self.lists.get_sorted_indices(lane).iter().enumerate();
        sorted_indices
            .map(move |(member, &sorted_index)| (lane + member * stride, sorted_index as usize))
    }

    #[inline(always)]
    pub fn get_stride(&self) -> usize {
        if self.is_single_target { 1 } else { LANES }
    }

    /// Builds offsets and weights from the lists.
    pub fn gather_neighbours(&mut self, plan: &Plan, targets: &[usize; LANES], radius: Lanes) {
        let longest = self.lists.counts.into_iter().max().unwrap_or(0);
        let slots = if self.is_single_target { longest.div_ceil(LANES) } else { longest };
        self.slots = slots.max(1).next_multiple_of(UNROLL);
        // Not vectorised: scatter instructions are no faster.
        match plan.cloud.get_dimension() {
            2 => self.gather_offsets(plan, 2, radius),
            3 => self.gather_offsets(plan, 3, radius),
            dimension => self.gather_offsets(plan, dimension, radius),
        }
        dispatch_simd!(_ => {
            self.weights.resize(self.slots, Lanes::ZERO);
            compute_squared_lengths(&self.offsets, &mut self.weights);
            plan.kernel.compute_weights(as_flat_mut(&mut self.weights));
        });
        if let Some(frames) = plan.frames {
            self.project_on_tangents(targets.map(|target| frames[target]));
        }
        if let Some(sampling) = &plan.sampling {
            self.build_rows(plan, sampling, radius);
        }
    }

    #[inline(always)]
    fn gather_offsets(&mut self, plan: &Plan, dimension: usize, radius: Lanes) {
        let (stride, axis_len) = (self.get_stride(), self.slots * LANES);
        let points = as_flat(&plan.cloud.index.cells.points);
        self.offsets.clear();
        self.offsets.resize(dimension * self.slots, Lanes::splat(PADDING));
        let offsets = as_flat_mut(&mut self.offsets);
        let inverse = Lanes::splat(1.0) / radius;
        for lane in 0..LANES {
            let mut entry = lane;
            for (sorted_indices, centre) in self.lists.iter_images(lane) {
                let (centre, inverse) = (&centre[..dimension], inverse[lane]);
                for &sorted_index in sorted_indices {
                    let first = sorted_index as usize / LANES * LANES * dimension
                        + sorted_index as usize % LANES;
                    for axis in 0..dimension {
                        let offset = points[first + axis * LANES] - centre[axis][lane];
                        offsets[axis * axis_len + entry] = offset * inverse;
                    }
                    entry += stride;
                }
            }
        }
    }

    /// Replaces offsets in space by coordinates along two tangents.
    fn project_on_tangents(&mut self, frames: [[[f64; 3]; 2]; LANES]) {
        let tangents = [0, 1].map(|tangent| {
            [0, 1, 2].map(|axis| Lanes::from_fn(|lane| frames[lane][tangent][axis]))
        });
        for slot in 0..self.slots {
            let offset = [0, 1, 2].map(|axis| self.offsets[axis * self.slots + slot]);
            self.offsets[slot] = dot(&offset, &tangents[0]);
            self.offsets[self.slots + slot] = dot(&offset, &tangents[1]);
        }
        self.offsets.truncate(2 * self.slots);
    }

    fn build_rows(&mut self, plan: &Plan, sampling: &Sampling, radius: Lanes) {
        let width = plan.get_coefficient_count();
        let mut rows = std::mem::take(&mut self.rows);
        resize_zeroed(&mut rows, plan.inputs * self.slots * width);
        for lane in 0..LANES {
            for (entry, sorted_index) in self.iter_members(lane) {
                for (input, action) in sampling.get_action(sorted_index).chunks(width).enumerate() {
                    let row = &mut rows[(input * self.slots + entry / LANES) * width..];
                    row.iter_mut().zip(action).for_each(|(row, &value)| row[entry % LANES] = value);
                }
            }
        }
        dispatch_simd!(_ => sampling.recentre_actions(&plan.basis, &self.offsets, radius, &mut rows, &mut self.work));
        self.rows = rows;
    }

    /// For a single target, replaces each lane by the sum over all lanes.
    fn reduce_lanes(&self, sums: &mut [Lanes]) {
        if self.is_single_target {
            sums.iter_mut().for_each(|sum| *sum = Lanes::splat(sum.sum()));
        }
    }

    /// M = Σⱼ wⱼ pⱼ pⱼᵀ over the functions of the space, as a packed lower triangle.
    pub fn build_moment_matrix(&mut self, plan: &Plan, matrix: &mut Vec<Lanes>) {
        let size = plan.space.get_size();
        let mut work = std::mem::take(&mut self.work);
        if plan.sampling.is_none() {
            work.resize(plan.doubled.get_size(), Lanes::ZERO);
            plan.doubled.sum_moments(&self.offsets, &self.weights, &mut work, &mut self.starts);
            self.reduce_lanes(&mut work);
            dispatch_simd!(_ => plan.space.assemble_matrix(&work, matrix));
        } else {
            let matrix = resize_zeroed(matrix, get_row_start(size));
            work.resize(size, Lanes::ZERO);
            dispatch_simd!(_ => for (row, &weight) in self.rows.chunks(plan.get_coefficient_count()).zip(self.weights.iter().cycle()) {
                plan.space.restrict_action(row, &mut work);
                for (index, &left) in work.iter().enumerate() {
                    let weighted = left * weight;
                    for (entry, &right) in matrix[get_row_start(index)..][..=index].iter_mut().zip(&work) {
                        *entry += weighted * right;
                    }
                }
            });
            self.reduce_lanes(matrix);
        }
        self.work = work;
    }

    /// sums = Σⱼ values[j] pⱼ, [component, monomial].
    pub fn project_values(&mut self, plan: &Plan, values: &[Lanes], sums: &mut [Lanes]) {
        if plan.sampling.is_none() {
            for (values, sums) in
                values.chunks(self.slots).zip(sums.chunks_mut(plan.basis.get_size()))
            {
                plan.monomials.sum_moments(&self.offsets, values, sums, &mut self.starts);
            }
        } else {
            sums.fill(Lanes::ZERO);
            dispatch_simd!(_ => for (row, &value) in self.rows.chunks(plan.get_coefficient_count()).zip(values) {
                for (sum, &entry) in sums.iter_mut().zip(row) {
                    *sum += entry * value;
                }
            });
        }
        self.reduce_lanes(sums);
    }

    /// values[j] = pⱼ · polynomial, times wⱼ if `weighted`.
    pub fn sample_polynomial(
        &mut self,
        plan: &Plan,
        polynomial: &[Lanes],
        weighted: bool,
        values: &mut [Lanes],
    ) {
        let scales = weighted.then_some(self.weights.as_slice());
        if plan.sampling.is_none() {
            for (polynomial, values) in
                polynomial.chunks(plan.basis.get_size()).zip(values.chunks_mut(self.slots))
            {
                plan.monomials.evaluate_polynomial(
                    &self.offsets,
                    polynomial,
                    scales,
                    values,
                    &mut self.starts,
                );
            }
        } else {
            dispatch_simd!(_ => for (index, (row, value)) in self.rows.chunks(plan.get_coefficient_count()).zip(values).enumerate() {
                *value = dot(row, polynomial) * scales.map_or(Lanes::splat(1.0), |w| w[index % w.len()]);
            });
        }
    }
}

/// |ξ|² of each slot.
#[inline(always)]
pub(crate) fn compute_squared_lengths(offsets: &[Lanes], squares: &mut [Lanes]) {
    let slots = squares.len();
    for (slot, square) in squares.iter_mut().enumerate() {
        let (mut sum, mut entry) = (Lanes::ZERO, slot);
        while entry < offsets.len() {
            sum += offsets[entry] * offsets[entry];
            entry += slots;
        }
        *square = sum;
    }
}
