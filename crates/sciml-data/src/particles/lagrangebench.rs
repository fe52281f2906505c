//! LagrangeBench's layout: HDF5 files with one group per trajectory, and a `metadata.json`.

use crate::{
    Dataset, Error, FileError, NumberKind, ParticleTrajectory, Variable,
    binary::hdf5_writer::store_array, create_directory, settings, write_atomically,
};
use hdf5_pure::FileBuilder;
use ndarray::{Array1, Array3, Axis, Zip, arr2, s};
use sciml_base::periodic::compute_minimum_image;
use serde::Deserialize;
use serde_json::json;
use std::{io, path::Path};

pub(crate) const METADATA_FILE_NAME: &str = "metadata.json";

/// The version of this crate's extension to the layout, which is the array `mask`.
const VERSION: u32 = 1;

/// The `particle_type` of a padding particle.
const PADDING_TYPE: f64 = -1.0;

/// The connectivity radius of LagrangeBench's own 2D data sets, in particle spacings.
const RELATIVE_CONNECTIVITY_RADIUS: f64 = 1.45;

#[derive(Deserialize)]
struct Metadata {
    dt: Option<f64>,
    write_every: Option<f64>,
    #[serde(default)]
    periodic_boundary_conditions: Vec<bool>,
    #[serde(default)]
    bounds: Vec<[f64; 2]>,
}

/// If a group of the HDF5 file `path` is a trajectory, adds its mask, times and box.
pub(crate) fn interpret_group(mut data: Dataset, path: &Path) -> Result<Dataset, FileError> {
    let position = data.variables.iter_mut().find(|v| v.name == "position" && v.values.ndim() == 3);
    let Some(position) = position else { return Ok(data) };
    position.name = "points".into();
    position.aliases.push("position".into());
    let &[frame_count, particle_count, dimension] = position.values.shape() else {
        return Ok(data);
    };
    let types = data.array("particle_type").ok().filter(|types| types.shape() == [particle_count]);
    if let Some(types) = types.filter(|types| types.iter().any(|&code| code == PADDING_TYPE)) {
        let shape = [frame_count, particle_count];
        let stored_mask = data.array("mask").ok().filter(|mask| mask.shape() == shape);
        let mask = ndarray::Array2::from_shape_fn(shape, |(frame, particle)| {
            let is_masked = stored_mask.is_some_and(|mask| mask[[frame, particle]] != 0.0);
            f64::from(types[particle] == PADDING_TYPE || is_masked)
        });
        data.insert("mask", mask).kind = NumberKind::Integer;
    }
    let metadata_path = path.with_file_name(METADATA_FILE_NAME);
    if !metadata_path.is_file() {
        data.notes
            .push(format!("its directory has no {METADATA_FILE_NAME}, so the box is read as open"));
        return Ok(data);
    }
    let metadata: Metadata = settings::read_json(&metadata_path, VERSION)
        .map_err(|error| FileError::Settings(error.to_string()))?;
    if let Some(time_step) = metadata.dt {
        let first_frame = data.loaded_frame.unwrap_or(0);
        let interval = time_step * metadata.write_every.unwrap_or(1.0);
        data.insert(
            "times",
            Array1::from_shape_fn(frame_count, |frame| (first_frame + frame) as f64 * interval),
        );
    }
    if let Some(bounds) = metadata.bounds.get(..dimension) {
        let is_periodic =
            |axis: usize| metadata.periodic_boundary_conditions.get(axis) == Some(&true);
        let get_period =
            |axis: usize| if is_periodic(axis) { bounds[axis][1] - bounds[axis][0] } else { 0.0 };
        if (0..dimension).any(is_periodic) {
            data.insert("periods", Array1::from_shape_fn(dimension, get_period));
        }
        data.insert("bounds", arr2(bounds));
    }
    Ok(data)
}

/// Collects trajectories and writes them as a LagrangeBench directory.
///
/// The layout has a fixed particle count per trajectory. In frames without it, a particle keeps its
/// last position, or its first if it has not yet appeared. An additional array `mask` marks those
/// frames, and [`read`](crate::read) applies it.
#[derive(Default)]
pub struct LagrangeBench {
    train: Split,
    valid: Split,
    test: Split,
    /// The per-axis moments of the first and second differences in time, in the training split.
    moments: [Vec<Moments>; 2],
    max_particle_count: usize,
    domain: Option<Domain>,
}

/// One of the three HDF5 files of a LagrangeBench directory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LagrangeFile {
    /// `train.h5`, from which the statistics in the metadata are computed.
    Train,
    /// `valid.h5`.
    Valid,
    /// `test.h5`.
    Test,
}

#[derive(Default)]
struct Split {
    file: FileBuilder,
    trajectory_count: usize,
    min_frame_count: Option<usize>,
}

#[derive(Clone, Copy, Default)]
struct Moments {
    count: f64,
    sum: f64,
    sum_of_squares: f64,
}

/// The box and the resolution that all trajectories have in common.
struct Domain {
    bounds: Vec<[f64; 2]>,
    periods: Vec<f64>,
    frame_interval: f64,
    spacing: f64,
}

impl LagrangeBench {
    /// Adds a trajectory. The first one's `bounds`, `periods`, `times` and `spacing` apply to all.
    pub fn add(&mut self, file: LagrangeFile, data: &Dataset) -> Result<(), Error> {
        let trajectory = data.to_trajectory()?;
        let (frame_count, particle_count, dimension) = trajectory.points.dim();
        let domain = self.domain.get_or_insert_with(|| Domain::new(data, &trajectory));
        if domain.periods.len() != dimension {
            let (name, found) = ("points".into(), trajectory.points.shape().into());
            return Err(Error::Shape {
                name,
                found,
                expected: format!("[T, N, {}]", domain.periods.len()),
            });
        }
        if file == LagrangeFile::Train {
            let mut differences = trajectory.points.clone();
            for moments in &mut self.moments {
                differences = compute_differences(&differences, &domain.periods, moments);
            }
        }
        self.max_particle_count = self.max_particle_count.max(particle_count);
        let split = match file {
            LagrangeFile::Train => &mut self.train,
            LagrangeFile::Valid => &mut self.valid,
            LagrangeFile::Test => &mut self.test,
        };
        add_group(&mut split.file, split.trajectory_count, data, trajectory, false)?;
        split.trajectory_count += 1;
        split.min_frame_count = Some(frame_count.min(split.min_frame_count.unwrap_or(usize::MAX)));
        Ok(())
    }

    /// Writes `train.h5`, `valid.h5`, `test.h5` and `metadata.json`, each atomically.
    pub fn write(self, directory: impl AsRef<Path>) -> Result<(), Error> {
        let directory = directory.as_ref();
        let domain =
            self.domain.ok_or(Error::Write { path: directory.into(), cause: FileError::Empty })?;
        let [velocity, acceleration] = &self.moments;
        let map_axes = |moments: &[Moments], statistic: fn(&Moments) -> f64| -> Vec<f64> {
            moments.iter().map(statistic).collect()
        };
        let metadata = json!({
            "version": VERSION,
            "solver": "sciml",
            "dim": domain.periods.len(),
            "dx": domain.spacing,
            "dt": domain.frame_interval,
            "write_every": 1,
            "sequence_length_train": self.train.min_frame_count.unwrap_or(0),
            "num_trajs_train": self.train.trajectory_count,
            "sequence_length_test": self.test.min_frame_count.unwrap_or(0),
            "num_trajs_test": self.test.trajectory_count,
            "num_particles_max": self.max_particle_count,
            "periodic_boundary_conditions": domain.periods.iter().map(|&p| p > 0.0).collect::<Vec<_>>(),
            "bounds": domain.bounds,
            "default_connectivity_radius": RELATIVE_CONNECTIVITY_RADIUS * domain.spacing,
            "vel_mean": map_axes(velocity, Moments::compute_mean),
            "vel_std": map_axes(velocity, Moments::compute_standard_deviation),
            "acc_mean": map_axes(acceleration, Moments::compute_mean),
            "acc_std": map_axes(acceleration, Moments::compute_standard_deviation),
        });
        create_directory(directory)?;
        for (name, split) in
            [("train.h5", self.train), ("valid.h5", self.valid), ("test.h5", self.test)]
        {
            save_builder(&directory.join(name), split.file)?;
        }
        settings::write_json(&directory.join(METADATA_FILE_NAME), &metadata)
    }
}

/// Writes one HDF5 file without `metadata.json`: a trajectory as one group that includes its times
/// and box, or any other data set as top-level arrays.
pub(crate) fn write_file(path: &Path, data: &Dataset) -> Result<(), Error> {
    let mut file = FileBuilder::new();
    match data.get_frame_count() {
        Some(_) => add_group(&mut file, 0, data, data.to_trajectory()?, true)?,
        None => data
            .variables
            .iter()
            .for_each(|array| store_array(file.create_dataset(&array.name), array)),
    }
    save_builder(path, file)
}

fn save_builder(path: &Path, file: FileBuilder) -> Result<(), Error> {
    write_atomically(path, |output| file.finish_to(output).map_err(io::Error::other))
}

/// With `is_lossless`, the group has all arrays, and positions in their own precision.
fn add_group(
    file: &mut FileBuilder,
    index: usize,
    data: &Dataset,
    trajectory: ParticleTrajectory,
    is_lossless: bool,
) -> Result<(), Error> {
    let ParticleTrajectory { mut points, present, .. } = trajectory;
    for mut coordinates in points.lanes_mut(Axis(0)) {
        let mut last_valid = coordinates.iter().copied().find(|x| !x.is_nan()).unwrap_or(0.0);
        coordinates.map_inplace(|x| if x.is_nan() { *x = last_valid } else { last_valid = *x });
    }
    let particle_count = present.ncols();
    let mut types = match data.find_variable("particle_type")? {
        Some(types) => {
            types.view_oriented(&[Some(particle_count)])?.iter().map(|&code| code as i32).collect()
        }
        None => Array1::zeros(particle_count),
    };
    Zip::from(&mut types).and(present.columns()).for_each(|code, present| {
        if present.iter().all(|&is_present| !is_present) {
            *code = PADDING_TYPE as i32;
        }
    });
    let shape: Vec<u64> = points.shape().iter().map(|&length| length as u64).collect();
    let mut group = file.create_group(&format!("{index:05}"));
    let source = data.find_moving_points().filter(|_| is_lossless);
    let (kind, unit) = source.map_or((NumberKind::Float32, None), |it| (it.kind, it.unit.clone()));
    store_array(
        group.create_dataset("position"),
        &Variable { kind, unit, ..Variable::new("", points) },
    );
    group.create_dataset("particle_type").with_i32_data(&types.to_vec()).with_shape(&shape[1..2]);
    if present.iter().any(|&is_present| !is_present) {
        let mask: Vec<u8> = present.iter().map(|&is_present| u8::from(!is_present)).collect();
        group.create_dataset("mask").with_u8_data(&mask).with_shape(&shape[..2]);
    }
    let is_stored = |array: &&Variable| match source {
        Some(points) => {
            !std::ptr::eq(*array, points)
                && !array.is_mask()
                && !array.has_name_in(&["particle_type", "position"])
        }
        None => array.has_name_in(&["times", "periods", "bounds", "id"]),
    };
    data.variables
        .iter()
        .filter(is_stored)
        .for_each(|array| store_array(group.create_dataset(&array.name), array));
    file.add_group(group.finish());
    Ok(())
}

/// The minimum-image differences between consecutive frames. Adds the finite ones to `moments`.
fn compute_differences(
    values: &Array3<f64>,
    periods: &[f64],
    moments: &mut Vec<Moments>,
) -> Array3<f64> {
    moments.resize(periods.len(), Moments::default());
    let frame_count = values.len_of(Axis(0));
    let step_count = frame_count.saturating_sub(1);
    let mut differences = &values.slice(s![frame_count - step_count.., .., ..])
        - &values.slice(s![..step_count, .., ..]);
    for ((mut components, &period), moments) in
        differences.axis_iter_mut(Axis(2)).zip(periods).zip(moments)
    {
        for difference in components.iter_mut().filter(|difference| difference.is_finite()) {
            *difference = compute_minimum_image(*difference, period);
            moments.add_sample(*difference);
        }
    }
    differences
}

impl Moments {
    fn add_sample(&mut self, value: f64) {
        self.count += 1.0;
        self.sum += value;
        self.sum_of_squares += value * value;
    }

    fn compute_mean(&self) -> f64 {
        self.sum / self.count.max(1.0)
    }

    fn compute_standard_deviation(&self) -> f64 {
        (self.sum_of_squares / self.count.max(1.0) - self.compute_mean().powi(2)).max(0.0).sqrt()
    }
}

impl Domain {
    fn new(data: &Dataset, trajectory: &ParticleTrajectory) -> Self {
        let (_, particle_count, dimension) = trajectory.points.dim();
        let periods = trajectory.periods.clone().unwrap_or(vec![0.0; dimension]);
        let stored_bounds =
            data.array("bounds").ok().filter(|bounds| bounds.shape() == [dimension, 2]);
        let compute_bounds = |axis: usize| match stored_bounds {
            Some(bounds) => [bounds[[axis, 0]], bounds[[axis, 1]]],
            None if periods[axis] > 0.0 => [0.0, periods[axis]],
            None => {
                let coordinates = trajectory.points.index_axis(Axis(2), axis);
                coordinates.fold([f64::MAX, f64::MIN], |[low, high], &x| [low.min(x), high.max(x)])
            }
        };
        let bounds: Vec<_> = (0..dimension).map(compute_bounds).collect();
        let volume: f64 = bounds.iter().map(|[low, high]| high - low).product();
        let spacing = data.array("spacing").ok().and_then(|spacing| spacing.first().copied());
        let times = trajectory.times.as_deref().and_then(<[f64]>::first_chunk);
        Self {
            spacing: spacing
                .unwrap_or((volume / particle_count as f64).powf(1.0 / dimension as f64)),
            frame_interval: times.map_or(1.0, |[first, second]| second - first),
            bounds,
            periods,
        }
    }
}
