//! Which samples have a frame of their own, and their neighbourhoods.

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::{MeshGraph, stretched::Neighbourhood};
use crate::{
    Cloud, Result, Support,
    least_squares::dot,
    measured::FitChoice,
    principal_axes::{PointTable, Vector, add_scaled},
};

/// How a sample's neighbourhood is found.
#[derive(Clone, Debug)]
enum Rule {
    Ball,
    /// Rings of cells, or else the nearest points.
    Connected,
    Column(Vec<u32>),
    Lattice(Vec<u32>),
}

/// A target, as an offset from the sample whose neighbourhood it takes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Anchor {
    pub row: usize,
    pub offset: Vector,
}

/// The frames of a cloud. [`FramedField`](super::FramedField) fits in them.
#[derive(Debug)]
pub struct LocalFrames {
    pub(super) table: PointTable,
    mesh: Option<MeshGraph>,
    rules: Vec<Rule>,
    has_walls: bool,
    /// The dimension of the polynomials.
    pub(super) dimension: usize,
}

impl LocalFrames {
    pub(super) fn from_surface(table: PointTable, mesh: Option<MeshGraph>) -> Self {
        Self {
            rules: vec![Rule::Connected; table.len()],
            table,
            mesh,
            dimension: 2,
            has_walls: false,
        }
    }

    /// A vertex that is stretched or near a wall, by `flags`, takes its list in `columns`, or else rings of cells.
    pub(super) fn from_mesh(
        table: PointTable,
        mesh: MeshGraph,
        flags: [Vec<bool>; 2],
        columns: Vec<Neighbourhood>,
    ) -> Self {
        let mut frames = Self {
            mesh: Some(mesh),
            has_walls: flags[1].contains(&true),
            ..Self::from_lists(table, columns, Vec::new())
        };
        for (row, rule) in frames.rules.iter_mut().enumerate() {
            if matches!(rule, Rule::Ball) && (flags[0][row] || flags[1][row]) {
                *rule = Rule::Connected;
            }
        }
        frames
    }

    pub(super) fn from_lists(
        table: PointTable,
        columns: Vec<Neighbourhood>,
        lattices: Vec<Neighbourhood>,
    ) -> Self {
        let mut rules = vec![Rule::Ball; table.len()];
        columns.into_iter().for_each(|(row, list)| rules[row] = Rule::Column(list));
        lattices.into_iter().for_each(|(row, list)| rules[row] = Rule::Lattice(list));
        Self { dimension: table.get_dimension(), table, mesh: None, rules, has_walls: false }
    }

    /// Whether the cloud is a surface in 3D, on which a ball supports no fit.
    pub fn is_surface(&self) -> bool {
        self.dimension < self.table.get_dimension()
    }

    /// Whether the mesh has a wall that a ball could cross.
    pub fn has_walls(&self) -> bool {
        self.has_walls
    }

    /// Whether every sample can have a frame of any width, as the selection for noisy data needs.
    pub fn can_widen(&self) -> bool {
        self.mesh.is_some() || self.is_surface()
    }

    /// The fraction of the samples that a ball does not suit.
    pub fn compute_framed_fraction(&self) -> f64 {
        (0..self.rules.len()).filter(|&row| self.needs_frame(row)).count() as f64
            / self.rules.len() as f64
    }

    /// Whether a ball does not suit the sample in `row`.
    pub fn needs_frame(&self, row: usize) -> bool {
        !matches!(self.rules.get(row), None | Some(Rule::Ball))
    }

    /// Whether the neighbourhood consists of layers that may follow a curved wall.
    pub(super) fn has_layers(&self, row: usize) -> bool {
        !self.is_surface() && !matches!(self.rules[row], Rule::Lattice(_))
    }

    /// The anchor of each of `targets` [M, d].
    pub(super) fn find_anchors(
        &self,
        cloud: &Cloud,
        targets: ArrayView2<f64>,
    ) -> Result<Vec<Anchor>> {
        let nearest = cloud.nearest(targets, if self.mesh.is_some() { 2 } else { 1 })?;
        let find_anchor = |(index, target)| {
            let anchors = nearest.get_indices(index).iter().map(|&row| Anchor {
                row: row as usize,
                offset: self.table.compute_offset_to_point(row as usize, target),
            });
            // The vertices on the two sides of a wall may coincide, but their cells do not.
            let measure_distance = |anchor: &Anchor| {
                let ring = self.mesh.as_ref().map_or(&[][..], |mesh| mesh.get_adjacent(anchor.row));
                let offsets = self.table.list_offsets(anchor.row, ring).into_iter();
                let rest = offsets
                    .fold(anchor.offset, |rest, it| add_scaled(rest, -1.0 / ring.len() as f64, it));
                dot(&rest, &rest)
            };
            anchors.min_by(|a, b| measure_distance(a).total_cmp(&measure_distance(b)))
        };
        Ok(targets.outer_iter().enumerate().filter_map(find_anchor).collect())
    }

    /// The neighbourhood of each of `rows`. It grows with `attempt`; a listed one is then empty.
    pub(super) fn list_neighbourhoods(
        &self,
        cloud: &Cloud,
        rows: &[usize],
        choice: FitChoice,
        attempt: usize,
    ) -> Result<Vec<Vec<u32>>> {
        let ball_count =
            choice.neighbours as f64 * Support::DEFAULT_RADIUS_FACTOR.powi(self.dimension as i32);
        let min_choice = FitChoice::from_order(self.dimension, choice.order.max(2))?;
        if self.mesh.is_none() && self.is_surface() {
            let count = (ball_count as usize).max(4 * min_choice.neighbours) << (2 * attempt);
            let nearest =
                cloud.nearest(self.table.select_rows(rows).view(), count.min(cloud.len()))?;
            return Ok((0..rows.len()).map(|index| nearest.get_indices(index).to_vec()).collect());
        }
        let is_wide = choice.neighbours > 2 * min_choice.neighbours;
        let min_count = if is_wide { ball_count as usize } else { 0 };
        let list_neighbourhood = |&row: &usize| match (&self.rules[row], &self.mesh) {
            (Rule::Column(list) | Rule::Lattice(list), mesh)
                if attempt == 0 && (mesh.is_none() || !is_wide) =>
            {
                list.clone()
            }
            (_, Some(mesh)) => mesh.list_rings(row, min_choice.order / 2 + 1 + attempt, min_count),
            (_, None) => Vec::new(),
        };
        Ok(rows.par_iter().map(list_neighbourhood).collect())
    }
}
