//! The hierarchy of the particles and successively coarser clouds of their centroids, with the GMLS
//! fits on and between the levels.

use std::collections::HashMap;

use gmls_core::{Cloud, DampedStencils};
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use sciml_base::periodic::compute_minimum_image;

use super::{
    Gmls,
    levels::{CELL_KEY_FACTOR, FEATURE_GAIN, fit_cells_to_box, list_distinct_pairs},
    stencil_kernels::{FieldVector, TILE_POINTS, gather_coefficients},
};
use crate::{ParticleFeatures, Result, local::features::saturate_value};

pub(super) struct Hierarchy {
    /// The network's input [point, feature] on each level.
    pub features: Vec<Vec<f32>>,
    pub point_counts: Vec<usize>,
    fits: Vec<([usize; 2], DampedStencils<f32>)>,
}

/// The centroid and the mass of the points in each non-empty cell of a grid.
fn compute_cell_centroids(
    points: ArrayView2<f64>,
    masses: &[f64],
    periods: &[f64],
    cell: f64,
) -> (Array2<f64>, Vec<f64>) {
    let dimension = periods.len();
    let (mut rows, mut sums, mut cell_masses) = (HashMap::new(), Vec::new(), Vec::new());
    let cells = fit_cells_to_box(cell, periods);
    for (point, &mass) in points.outer_iter().zip(masses) {
        let get_box_coordinate =
            |axis: usize| compute_minimum_image(point[axis], periods[axis]) + periods[axis] / 2.0;
        let key = (0..dimension).fold(0i64, |key, axis| {
            key.wrapping_mul(CELL_KEY_FACTOR)
                .wrapping_add((get_box_coordinate(axis) / cells[axis]).floor() as i64)
        });
        let row = *rows.entry(key).or_insert(cell_masses.len());
        cell_masses.resize(rows.len(), 0.0);
        sums.resize(rows.len() * dimension, 0.0);
        cell_masses[row] += mass;
        for axis in 0..dimension {
            sums[row * dimension + axis] +=
                mass * compute_minimum_image(point[axis], periods[axis]);
        }
    }
    let get_centroid =
        |(row, axis): (usize, usize)| sums[row * dimension + axis] / cell_masses[row];
    (Array2::from_shape_fn((cell_masses.len(), dimension), get_centroid), cell_masses)
}

impl Hierarchy {
    /// The number of features of a point on `level`, for particles with this many features and
    /// axes.
    pub fn count_features(
        level: usize,
        features: usize,
        dimension: usize,
        basis_size: usize,
    ) -> usize {
        basis_size + if level == 0 { features + (basis_size - 1) * dimension } else { 1 }
    }

    /// `level_pairs` holds the source level and the target level of each layer.
    pub fn new(
        options: &Gmls,
        level_pairs: &[[usize; 2]],
        particles: &ParticleFeatures,
    ) -> Result<Self> {
        let (periods, dimension) = (&particles.periods, particles.periods.len());
        let coarsen = || -> Result<_> {
            let mut points =
                vec![(particles.positions.clone(), vec![1.0; particles.positions.nrows()])];
            let mut clouds = Vec::new();
            for level in 1..options.layers.len() {
                let (finer, masses) = &points[level - 1];
                points.push(compute_cell_centroids(
                    finer.view(),
                    masses,
                    periods,
                    options.get_cell_width(level),
                ));
                clouds.push(Cloud::periodic(points[level].0.view(), periods)?);
            }
            Ok((points, clouds))
        };
        let (fine, coarse) =
            rayon::join(|| Cloud::periodic(particles.positions.view(), periods), coarsen);
        let (fine, (points, mut clouds)) = (fine?, coarse?);
        clouds.insert(0, fine);
        let fits =
            list_distinct_pairs(level_pairs).into_par_iter().map(|pair @ [source, target]| {
                let fit = options.configure_fit(pair, periods).on(&clouds[source]);
                let fit = if source == target { fit } else { fit.at(points[target].0.view())? };
                Ok((pair, fit.damped(options.penalty)?))
            });
        let mut hierarchy = Self {
            features: vec![],
            point_counts: points.iter().map(|(_, masses)| masses.len()).collect(),
            fits: fits.collect::<Result<_>>()?,
        };
        hierarchy.features.push(compute_particle_features(
            hierarchy.get_stencils([0, 0]),
            particles,
            options.compute_kernel_integral(0, dimension),
        ));
        for (level, (_, masses)) in points.iter().enumerate().skip(1) {
            let (fit, kernel_integral) = (
                hierarchy.get_stencils([level - 1, level]),
                options.compute_kernel_integral(level, dimension),
            );
            let compute_row = |(point, mass): (usize, &f64)| {
                let density = (mass / options.get_cell_width(level).powi(dimension as i32)) as f32;
                fit.get_moments(point)
                    .iter()
                    .map(move |moment| moment / kernel_integral)
                    .chain([density])
                    .map(saturate_value)
            };
            hierarchy.features.push(masses.iter().enumerate().flat_map(compute_row).collect());
        }
        Ok(hierarchy)
    }

    /// The stencils from the points of level `pair[0]` to those of level `pair[1]`.
    pub fn get_stencils(&self, pair: [usize; 2]) -> &DampedStencils<f32> {
        &self
            .fits
            .iter()
            .find(|(stored_pair, _)| *stored_pair == pair)
            .expect("each layer has a fit")
            .1
    }
}

/// Each particle's input features, the moments of its neighbourhood, and the non-constant
/// coefficients of the velocity.
fn compute_particle_features(
    fit: &DampedStencils<f32>,
    particles: &ParticleFeatures,
    kernel_integral: f32,
) -> Vec<f32> {
    let (dimension, basis_size, input_width) =
        (particles.periods.len(), fit.get_basis_size(), particles.features.ncols());
    let inputs = particles.features.as_standard_layout();
    let inputs = inputs.as_slice().unwrap_or_default();
    let width = Hierarchy::count_features(0, input_width, dimension, basis_size);
    let get_velocity =
        |row: &[f32]| std::array::from_fn(|axis| if axis < dimension { row[axis] } else { 0.0 });
    let velocities: Vec<FieldVector> = inputs.chunks_exact(input_width).map(get_velocity).collect();
    let mut features = vec![0.0; fit.get_target_count() * width];
    features.par_chunks_mut(TILE_POINTS * width).enumerate().for_each(|(tile, rows)| {
        let mut coefficients = vec![FieldVector::default(); basis_size];
        sciml_base::dispatch_simd!(simd => {
            for (row, point) in rows.chunks_exact_mut(width).zip(tile * TILE_POINTS..) {
                let (moments, derivatives) = row[input_width..].split_at_mut(basis_size);
                for (feature, moment) in moments.iter_mut().zip(fit.get_moments(point)) {
                    *feature = moment / kernel_integral;
                }
                moments[0] -= 1.0;
                gather_coefficients(simd, fit, point, &velocities, &mut coefficients);
                let vectors = derivatives.chunks_exact_mut(dimension);
                for (vector, fields) in vectors.zip(&coefficients[1..]) {
                    vector.iter_mut().zip(fields).for_each(|(feature, field)| *feature = *field);
                }
            }
            // One long loop is faster than many short ones.
            rows.iter_mut().for_each(|value| *value = saturate_value(FEATURE_GAIN * *value));
        });
        let input_rows = inputs[tile * TILE_POINTS * input_width..].chunks(input_width);
        for (row, inputs) in rows.chunks_exact_mut(width).zip(input_rows) {
            row[..input_width].copy_from_slice(inputs);
        }
    });
    features
}
