//! The hierarchy and the network on a GPU: `gmls-gpu` searches, fits and applies the stencils, and
//! libtorch evaluates the MLPs. Autograd gives the gradients.

use std::collections::BTreeMap;

use gmls_nn::{GpuStencils, gmls_gpu::DampedMatrix};
use sciml_train::tch::{Kind, Tensor};

use super::{
    Gmls,
    levels::{CELL_KEY_FACTOR, FEATURE_GAIN, fit_cells_to_box, list_distinct_pairs},
    network::{GmlsNetwork, Stage, StageKind},
    stencil_kernels::FIELD_COUNT,
};
use crate::{
    DeviceParticles, HISTORY, Result,
    local::device_features::saturate_tensor,
    neural::device::weights::{WeightReader, list_segment_lengths},
};

/// The centroid [m, d] and the mass [m, 1] of the points in each non-empty cell of a grid.
fn compute_cell_centroids(
    [points, masses]: &[Tensor; 2],
    periods: &[f64],
    cell_width: f64,
) -> Result<[Tensor; 2]> {
    let (mut columns, mut keys) = (points.f_unbind(1)?, None::<Tensor>);
    for ((column, &period), cell) in
        columns.iter_mut().zip(periods).zip(fit_cells_to_box(cell_width, periods))
    {
        let mut in_box = column.shallow_clone();
        if period > 0.0 {
            *column =
                column.f_sub(&column.f_div_scalar(period)?.f_round()?.f_mul_scalar(period)?)?;
            in_box = column.f_add_scalar(period / 2.0)?;
        }
        let indices = in_box.f_div_scalar(cell)?.f_floor()?.f_to_kind(Kind::Int64)?;
        keys = Some(match keys {
            Some(keys) => keys.f_mul_scalar(CELL_KEY_FACTOR)?.f_add(&indices)?,
            None => indices,
        });
    }
    let (cells, cell_of_point) = keys.unwrap_or_default().f_internal_unique(true, true)?;
    let terms = Tensor::f_cat(&[&Tensor::f_stack(&columns, 1)?.f_mul(masses)?, masses], 1)?;
    let dimension = periods.len() as i64;
    let sums = Tensor::f_zeros([cells.size1()?, dimension + 1], (Kind::Double, points.device()))?
        .f_index_add_(0, &cell_of_point, &terms)?;
    let cell_masses = sums.f_narrow(1, dimension, 1)?;
    Ok([sums.f_narrow(1, 0, dimension)?.f_div(&cell_masses)?, cell_masses])
}

struct DeviceHierarchy {
    /// The network's input on each level.
    features: Vec<Tensor>,
    /// By source level and target level.
    stencils: BTreeMap<[usize; 2], GpuStencils>,
}

impl DeviceHierarchy {
    fn new(
        options: &Gmls,
        level_pairs: &[[usize; 2]],
        particles: &DeviceParticles,
    ) -> Result<Self> {
        let DeviceParticles { gpu, positions, periods, features: inputs } = particles;
        let dimension = periods.len();
        let mut levels =
            vec![[positions.shallow_clone(), positions.f_narrow(1, 0, 1)?.f_ones_like()?]];
        for level in 1..options.layers.len() {
            levels.push(compute_cell_centroids(
                &levels[level - 1],
                periods,
                options.get_cell_width(level),
            )?);
        }
        let clouds = levels.iter().map(|[points, _]| gpu.create_cloud(points, periods));
        let clouds = clouds.collect::<Result<Vec<_>, _>>()?;
        let (mut stencils, mut features) = (BTreeMap::new(), Vec::new());
        for pair @ [source, target] in list_distinct_pairs(level_pairs) {
            let (gmls, targets) =
                (options.configure_fit(pair, periods), (source != target).then(|| &clouds[target]));
            let fit = DampedMatrix::<f32>::new(&gmls, &clouds[source], targets, options.penalty)?;
            let shape = [clouds[target].len(), fit.stencils.get_block_len()];
            let operator = stencils.entry(pair).or_insert(GpuStencils::new(gpu, fit.stencils));
            // The sorted pairs reach each level first from the next finer one.
            if target < features.len() {
                continue;
            }
            let integral = f64::from(options.compute_kernel_integral(target, dimension));
            let moments =
                gpu.copy_to_tensor::<f32, f32>(&fit.moments, &shape)?.f_div_scalar(integral)?;
            features.push(if target == 0 {
                let _ = moments.f_select(1, 0)?.f_sub_scalar_(1.0)?;
                let coefficients =
                    operator.apply_stencils(&inputs.f_narrow(1, 0, dimension as i64)?)?;
                let derivatives = coefficients.f_slice(1, dimension as i64, None, 1)?;
                let parts = Tensor::f_cat(&[moments, derivatives], 1)?
                    .f_mul_scalar(f64::from(FEATURE_GAIN))?;
                Tensor::f_cat(&[inputs, &saturate_tensor(&parts)?], 1)?
            } else {
                let density = levels[target][1]
                    .f_div_scalar(options.get_cell_width(target).powi(dimension as i32))?;
                saturate_tensor(&Tensor::f_cat(&[moments, density.f_to_kind(Kind::Float)?], 1)?)?
            });
        }
        Ok(Self { features, stencils })
    }
}

impl GmlsNetwork {
    /// The accelerations [n, d], from the weight vector of the CPU's kernels.
    pub(super) fn forward_on_device(
        &self,
        options: &Gmls,
        weights: &Tensor,
        particles: &DeviceParticles,
    ) -> Result<Tensor> {
        let DeviceHierarchy { features: mut states, stencils } =
            DeviceHierarchy::new(options, &self.level_pairs, particles)?;
        let (mut lengths, dimension) = (Vec::new(), particles.periods.len() as i64);
        for stage in &self.stages {
            lengths.extend(
                matches!(stage.kind, StageKind::Layer(_))
                    .then_some((self.width * FIELD_COUNT) as i64),
            );
            lengths.extend(list_segment_lengths(&stage.mlp));
        }
        lengths.extend(options.conserve_momentum.then_some(dimension));
        let mut reader = WeightReader::new(weights, &lengths)?;
        for &Stage { kind, level, ref mlp, .. } in &self.stages {
            states[level] = if let StageKind::Layer(source) = kind {
                let fields = states[source].f_mm(&reader.read_matrix(FIELD_COUNT)?)?;
                let input = Tensor::f_cat(
                    &[&states[level], &stencils[&[source, level]].apply_stencils(&fields)?],
                    1,
                )?;
                reader.read_mlp(mlp)?.forward(&input)?.f_add(&states[level])?
            } else {
                reader.read_mlp(mlp)?.forward(&states[level])?
            };
        }
        let outputs = states.swap_remove(0);
        if !options.conserve_momentum {
            return Ok(outputs);
        }
        // See `momentum.rs`.
        let wall_terms = outputs.f_narrow(1, 0, dimension)?;
        let stresses = Tensor::f_cat(
            &[wall_terms.f_zeros_like()?, outputs.f_slice(1, dimension, None, 1)?],
            1,
        )?;
        let walls = particles.features.f_narrow(1, HISTORY as i64 * dimension, 4 * dimension)?;
        let wall_proximity = walls.f_sum_dim_intlist(1, true, None)?.f_clamp_max(1.0)?;
        let divergence = stencils[&[0, 0]].apply_transposed(&stresses.f_view([-1, dimension])?)?;
        Ok(divergence.f_addcmul(&wall_proximity, &wall_terms)?.f_add(&reader.read_vector())?)
    }
}
