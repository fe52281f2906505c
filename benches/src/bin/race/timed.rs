//! The library calls that the scoreboard times. Each prints its best `seconds` as JSON.

use std::path::PathBuf;

use anyhow::{Result, bail};
use gmls_core::{Cloud, Gmls, Neighbours, Operator};
use metrics::{Cost, Kernel, Metric, Sinkhorn};
use ndarray::{Array1, Array2, ArrayView2, arr0};
use sciml_data::Dataset;
use serde::Deserialize;

use crate::{get_matrix, peaks, repeat::RepeatOptions};

/// Far more than any cache holds.
const STREAMED_BYTES: usize = 1 << 30;

#[derive(Deserialize)]
pub struct Job {
    #[serde(flatten)]
    work: Work,
    /// Whether the library is given the points as `f32`.
    #[serde(default)]
    single: bool,
    #[serde(flatten)]
    repeat: RepeatOptions,
}

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
enum Work {
    Stencils {
        order: usize,
    },
    /// The product of the Laplacian's stencils, which are exported for the peer, with `field`.
    Apply {
        order: usize,
        export: bool,
    },
    Nearest {
        count: usize,
    },
    Within {
        radius: f64,
        periods: Vec<f64>,
    },
    Metric {
        name: String,
        parameter: f64,
    },
    Read {
        path: PathBuf,
    },
    MultiplyAdd,
    Stream,
}

fn parse_metric(name: &str, parameter: f64) -> Result<Metric> {
    Ok(match name {
        "W1" => Metric::W1,
        "W2" => Metric::W2,
        "Sinkhorn" => Metric::Sinkhorn(Sinkhorn::new(parameter)),
        "MMD" => Metric::Mmd(Kernel::Gaussian(parameter)),
        "Hausdorff" => Metric::Hausdorff,
        "Chamfer" => Metric::Chamfer(Cost::Euclidean),
        "MSE" => Metric::Mse,
        _ => bail!("unknown metric {name}"),
    })
}

fn convert_indices(values: impl IntoIterator<Item = usize>) -> Array1<f64> {
    values.into_iter().map(|index| index as f64).collect()
}

/// For each target, the sum of `term(row, distance)` over its neighbours.
fn sum_over_neighbours(neighbours: &Neighbours, term: fn(u32, f64) -> f64) -> Array1<f64> {
    let pairs =
        |target| neighbours.get_indices(target).iter().zip(neighbours.get_distances(target));
    (0..neighbours.len()).map(|target| pairs(target).map(|(&row, &r)| term(row, r)).sum()).collect()
}

pub fn run_job(job: Job, input: &Dataset) -> Result<Dataset> {
    let clouds = ["points", "other"].map(|name| get_matrix(input, name).ok());
    let empty = Array2::zeros((0, 1));
    let clouds = clouds.map(|points| points.unwrap_or(empty.view()));
    if job.single {
        let [points, other] = clouds.map(|points| points.mapv(|x| x as f32));
        return run_job_on_points(&job, input, points.view(), other.view());
    }
    run_job_on_points(&job, input, clouds[0], clouds[1])
}

fn run_job_on_points<T: gmls_core::Real>(
    job: &Job,
    input: &Dataset,
    points: ArrayView2<T>,
    other: ArrayView2<T>,
) -> Result<Dataset> {
    let (mut output, repeat) = (Dataset::new(), &job.repeat);
    match job.work {
        Work::Stencils { order } => {
            let operators = [Operator::Laplacian, Operator::Gradient];
            let stencils = repeat.time_best_run(|| {
                Ok(Gmls::order(order).on(&Cloud::new(points)?).build_stencils_for(&operators)?)
            })?;
            for (name, stencils) in ["laplacian", "gradient"].into_iter().zip(stencils) {
                output.insert(name, stencils.apply(input.array("field")?.view())?);
            }
        }
        Work::Apply { order, export } => {
            let stencils =
                Gmls::order(order).stencils(&Cloud::new(points)?, Operator::Laplacian)?;
            let field = input.array("field")?;
            output.insert("result", repeat.time_best_run(|| Ok(stencils.apply(field.view())?))?);
            if export {
                let csr = stencils.to_csr::<f64>();
                output.insert("values", Array1::from(csr.values));
                output.insert("columns", convert_indices(csr.columns));
                output.insert("row_starts", convert_indices(csr.row_starts));
            }
        }
        Work::Nearest { count } => {
            let neighbours =
                repeat.time_best_run(|| Ok(Cloud::new(points)?.nearest(points, count)?))?;
            output.insert("sums", sum_over_neighbours(&neighbours, |_, distance| distance));
        }
        Work::Within { radius, ref periods } => {
            let neighbours = repeat
                .time_best_run(|| Ok(Cloud::periodic(points, periods)?.within(points, radius)?))?;
            output.insert("sums", sum_over_neighbours(&neighbours, |row, _| row.into()));
        }
        Work::Metric { ref name, parameter } => {
            let metric = parse_metric(name, parameter)?;
            output.insert(
                "value",
                arr0(repeat.time_best_run(|| Ok(metrics::compute_score(points, other, metric)?))?),
            );
        }
        Work::Read { ref path } => {
            output.insert(
                "points",
                repeat.time_best_run(|| Ok(sciml_data::read(path)?))?.points(&[])?,
            );
        }
        Work::MultiplyAdd => {
            output.insert("amount", arr0(repeat.time_best_run(|| Ok(peaks::run_multiply_adds()))?));
        }
        Work::Stream => {
            let words = vec![1; STREAMED_BYTES / size_of::<u64>()];
            output.insert("amount", arr0(repeat.time_best_run(|| Ok(peaks::read_words(&words)))?));
        }
    }
    Ok(output)
}
