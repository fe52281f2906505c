//! The features that we share with Compadre, on the neighbourhoods that it chose.

use std::sync::Arc;

use anyhow::{Result, bail};
use gmls_core::{Cloud, Gmls, Integrals, Kernel, Operator, Profile, Space, Support, Surface};
use ndarray::Ix3;
use sciml_data::Dataset;
use serde::Deserialize;

use crate::get_matrix;

#[derive(Deserialize)]
#[serde(tag = "job", rename_all = "snake_case")]
pub enum Job {
    /// One feature on given radii.
    Feature {
        order: usize,
        kernel: String,
        operator: String,
        divergence_free: bool,
        sampling: Option<String>,
    },
    /// The unit sphere with a fixed radius.
    Sphere { order: usize, radius: f64 },
}

/// A kernel without a slope, since the comparison takes no gradients.
#[derive(Debug)]
struct FormulaProfile(fn(f64, f64) -> f64, f64);

impl Profile for FormulaProfile {
    fn weight(&self, s: f64) -> f64 {
        self.0(s, self.1)
    }

    fn slope(&self, _: f64) -> f64 {
        f64::NAN
    }
}

fn create_custom_kernel(weight: fn(f64, f64) -> f64, parameter: f64) -> Kernel {
    Kernel::Custom(Arc::new(FormulaProfile(weight, parameter)))
}

fn parse_kernel(name: &str) -> Result<Kernel> {
    Ok(match name {
        "Power" => Kernel::Power(4),
        "Gaussian" => Kernel::Gaussian(4.0),
        "CubicSpline" => Kernel::CubicHermite,
        "CardinalCubicBSpline" => Kernel::CubicSpline,
        "Cosine" => create_custom_kernel(|s, _| (s * std::f64::consts::FRAC_PI_2).cos(), 0.0),
        other => bail!("unknown kernel {other}"),
    })
}

fn create_integrals(input: &Dataset, name: &str) -> Result<Integrals> {
    let elements = input.array("elements")?.view().into_dimensionality::<Ix3>()?;
    let integrals = match name.split('_').next() {
        Some("cell") => Integrals::from_polygons(elements)?,
        Some("face") => Integrals::from_face_fluxes(elements)?,
        Some("edge") => Integrals::from_edge_circulations(elements)?,
        _ => bail!("unknown functional {name}"),
    };
    Ok(if name.ends_with("average") { integrals.averages() } else { integrals })
}

fn parse_operator(input: &Dataset, name: &str, dimension: usize) -> Result<Operator> {
    Ok(match name {
        "value" => Operator::Value,
        "gradient" => Operator::Gradient,
        "laplacian" => Operator::Laplacian,
        "partial_y" => {
            Operator::Partial((0..dimension).map(|axis| usize::from(axis == 1)).collect())
        }
        "divergence" => Operator::Divergence,
        "curl" => Operator::Curl,
        "curl_curl" => Operator::CurlCurl,
        other => create_integrals(input, other)?.into(),
    })
}

pub fn run_job(job: Job, input: &Dataset) -> Result<Dataset> {
    let (points, field) = (get_matrix(input, "points")?, input.array("field")?.view());
    let mut output = Dataset::new();
    match job {
        Job::Feature { order, kernel: name, operator: target, divergence_free, sampling } => {
            let gmls = Gmls::order(order)
                .kernel(parse_kernel(&name)?)
                .support(Support::Radii(input.array("radii")?.iter().copied().collect()))
                .with_space(if divergence_free { Space::DivergenceFree } else { Space::Scalar });
            let cloud = Cloud::new(points)?;
            let sampling = sampling.map(|name| create_integrals(input, &name)).transpose()?;
            let mut fit = gmls.on(&cloud).at(get_matrix(input, "targets")?)?;
            if let Some(sampling) = &sampling {
                fit = fit.sampled_by(sampling);
            }
            if input.contains("normals") {
                fit = fit.neumann(get_matrix(input, "normals")?)?;
            }
            let stencils = fit.stencils(parse_operator(input, &target, points.ncols())?)?;
            output.insert("result", stencils.apply(field)?);
            if let Some(weights) = stencils.get_neumann_weights() {
                output.insert("neumann_weights", weights.to_owned());
            }
        }
        Job::Sphere { order, radius } => {
            // Compadre weighs by distance in the tangent plane, which on a sphere follows from the chord.
            let tangential =
                |s: f64, radius: f64| (1.0 - s * (1.0 - (s * radius / 2.0).powi(2)).sqrt()).powi(2);
            let gmls = Gmls::order(order)
                .kernel(create_custom_kernel(tangential, radius))
                .support(Support::Radius(radius));
            let cloud = Cloud::new(points)?;
            let surface = Surface::with_normals(&cloud, &gmls, points)?;
            output.insert(
                "laplacian",
                surface.build_laplace_beltrami_stencils()?.apply(field.view())?,
            );
            output.insert("gradient", surface.build_gradient_stencils()?.apply(field)?);
            output.insert("normals", surface.normals());
            output.insert("curvature", surface.gaussian_curvature());
        }
    }
    Ok(output)
}
