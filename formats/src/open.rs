//! Opens one file, and computes numbers from it.

use std::{fs, path::Path};

use anyhow::{Result, ensure};
use dd_baselines::DmdModel;
use gmls_core::Stencils;
use ndarray::s;
use sciml_benchmark::{Bench, Config};
use sciml_data::{
    Dataset,
    liquid::{RunCollection, Scene},
    mnist::Mnist,
};

use crate::inputs::{create_oscillating_motion, create_points, create_wave_fields};

/// Opens a file in the format that its name selects, and returns numbers that depend on all of it.
pub fn open_sample(path: &Path) -> Result<Vec<f64>> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let directory = path.parent().unwrap_or(path);
    Ok(match &*name {
        "equation.json" => {
            let model = gmls_pde::Model::from_json(&fs::read(path)?)?;
            let _ = model.to_string();
            model
                .predict(create_points().view(), create_wave_fields(1).view(), None)?
                .into_iter()
                .collect()
        }
        "stencils.json" => {
            let stencils: Stencils = serde_json::from_slice(&fs::read(path)?)?;
            stencils.apply(create_wave_fields(1).slice(s![0, .., 0]))?.into_iter().collect()
        }
        "modes.safetensors" => DmdModel::load(path)?.forecast(&[2.5])?.into_iter().collect(),
        _ if name.starts_with("particles-") => dd_baselines::load_forecaster(path)?
            .predict_next_frame(&create_oscillating_motion(0.7), 9)?
            .into_iter()
            .collect(),
        #[cfg(feature = "torch")]
        _ if name.ends_with(".safetensors") => crate::networks::open_sample(&name, path)?,
        "manifest.json" => {
            let runs = RunCollection::open_directory(directory)?;
            vec![runs.runs.len() as f64, runs.compute_summary().particles as f64]
        }
        "bench.toml" => {
            let config = Config::read(path)?;
            vec![config.seed as f64, Bench::new(config).count_shards()? as f64]
        }
        "scene.toml" => simulate_first_steps(Scene::read_toml(path)?)?,
        "metadata.json" => summarise_dataset(&sciml_data::read(directory.join("train.h5"))?),
        _ if name.starts_with("foam-") => summarise_dataset(&read_foam_case(directory)?),
        _ if name.contains("-ubyte") => {
            summarise_dataset(&Mnist::read(directory)?.train.to_dataset())
        }
        _ => {
            let _ = sciml_data::describe_file(path, Default::default());
            let _ = sciml_data::read(format!("{}@-1", path.display()));
            summarise_dataset(&sciml_data::read(path)?)
        }
    })
}

/// Arranges the samples `foam-*` as a case, and reads its cells and a patch.
pub fn read_foam_case(samples: &Path) -> Result<Dataset> {
    let case = tempfile::tempdir()?;
    let mesh_files = ["points", "faces", "owner", "neighbour", "boundary"];
    for (directory, names) in [("constant/polyMesh", &mesh_files[..]), ("0.5", &["U", "p"])] {
        fs::create_dir_all(case.path().join(directory))?;
        for name in names {
            fs::copy(samples.join(format!("foam-{name}")), case.path().join(directory).join(name))?;
        }
    }
    Ok(sciml_data::read(format!("{}#internalMesh,movingWall", case.path().display()))?)
}

/// The sum of each array, after the queries that the commands make of a file.
fn summarise_dataset(data: &Dataset) -> Vec<f64> {
    let _ = (data.points(&[]), data.to_trajectory(), data.extract_frame(0));
    let _ = data.samples(&[], data.list_names().last().map_or(&[], std::slice::from_ref));
    let grid_shape = data.resolve_points(&[]).map(|points| points.grid_shape).unwrap_or_default();
    let last = data.get_variables().last();
    let _ = last.map(|variable| data.resolve_field_batch(variable, None, &grid_shape, None));
    let series = sciml_data::FrameSeries::from_dataset(data.clone(), Default::default());
    let _ = series.map(|series| sciml_data::align_series(&series, &series, &Default::default()));
    let sum_finite = |values: &ndarray::ArrayD<f64>| values.iter().filter(|x| x.is_finite()).sum();
    data.get_variables().iter().map(|variable| sum_finite(&variable.values)).collect()
}

/// The first steps of a small scene.
fn simulate_first_steps(scene: Scene) -> Result<Vec<f64>> {
    let frames = scene.get_frame_count() as f64;
    let duration = scene.duration.min(scene.spacing / scene.get_sound_speed());
    let is_small = scene.size.iter().all(|side| side / scene.spacing < 50.0);
    let is_slow = scene.emitters.iter().all(|jet| jet.speed < scene.get_sound_speed());
    ensure!(is_small && is_slow, "the scene is too large or too fast for a test");
    let run = Scene { duration, frame_interval: Some(duration), ..scene }.run_simulation()?;
    Ok(vec![frames, run.summary.particles as f64])
}
