//! The fit of a surface, and the geometry and stencils derived from it.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayView2, ArrayViewD, Axis};

use super::{
    normals::estimate_normals,
    vector::{Vector, cross, dot, normalise_vector},
};
use crate::{
    Basis, Cloud, Functional, Gmls, Operator, Real, Reconstruction, Space, Stencils,
    UnsolvedTarget,
    coordinates::check_coordinates,
    error::{Error, Result, require_parameter, require_shape},
    reconstruction::TangentFrame,
};

/// The monomials s, t, s², st and t².
const JET_SIZE: usize = 5;

/// Normals, curvature and derivatives on a surface. Results are NaN at unsolved points.
///
/// ```
/// use gmls_core::{Cloud, Gmls, Surface};
///
/// let sphere = ndarray::Array2::from_shape_fn((2000, 3), |(i, axis)| {
///     let (z, angle) = ((i as f64 + 0.5) / 1000.0 - 1.0, i as f64 * 2.399963);
///     2.0 * [(1.0 - z * z).sqrt() * angle.cos(), (1.0 - z * z).sqrt() * angle.sin(), z][axis]
/// });
/// let cloud = Cloud::new(sphere.view())?;
/// let surface = Surface::new(&cloud, &Gmls::order(4))?;
/// assert!(surface.mean_curvature().iter().all(|h| (h - 0.5).abs() < 1e-3));
/// # Ok::<(), gmls_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Surface<'a> {
    cloud: &'a Cloud,
    gmls: Gmls,
    frames: Vec<TangentFrame>,
    geometries: Vec<PointGeometry>,
    unsolved: Vec<UnsolvedTarget>,
}

/// The geometry at one point.
#[derive(Clone, Debug)]
struct PointGeometry {
    normal: Vector,
    gaussian: f64,
    mean: f64,
    /// ∇s and ∇t.
    duals: [Vector; 2],
    laplace_beltrami: [f64; JET_SIZE],
}

impl<'a> Surface<'a> {
    /// Fits the surface through a cloud in 3D, at order 2 or more. Normals are oriented
    /// consistently, and point out of a closed surface.
    ///
    /// # Errors
    /// If the cloud is not in open 3D space, the order is under 2, or no point can be fitted.
    pub fn new(cloud: &'a Cloud, gmls: &Gmls) -> Result<Self> {
        validate_surface_inputs(cloud, gmls)?;
        let points = cloud.to_points();
        Self::fit_embedding(cloud, gmls, &points, estimate_normals(cloud, &points, &gmls.progress)?)
    }

    /// As [`new`](Self::new), from approximate normals [N, 3] that set the tangent planes and the
    /// orientation.
    ///
    /// # Errors
    /// As for [`new`](Self::new), or if a normal is zero or not finite.
    pub fn with_normals<T: Real>(
        cloud: &'a Cloud,
        gmls: &Gmls,
        normals: ArrayView2<T>,
    ) -> Result<Self> {
        validate_surface_inputs(cloud, gmls)?;
        require_shape("normals", normals.shape(), &[cloud.len(), 3])?;
        let normals: Vec<Vector> = normals
            .outer_iter()
            .map(|n| normalise_vector([0, 1, 2].map(|axis| n[axis].to_double())))
            .collect();
        check_coordinates("normals, once scaled to unit length,", ndarray::aview2(&normals))?;
        Self::fit_embedding(cloud, gmls, &cloud.to_points(), normals)
    }

    fn fit_embedding(
        cloud: &'a Cloud,
        gmls: &Gmls,
        points: &Array2<f64>,
        normals: Vec<Vector>,
    ) -> Result<Self> {
        let frame = |normal: Vector| {
            let across = if normal[0].abs() < 0.6 { [1.0, 0.0, 0.0] } else { [0.0, 1.0, 0.0] };
            let first = normalise_vector(cross(across, normal));
            [first, cross(normal, first)]
        };
        let frames = normals.into_iter().map(frame).collect();
        let mut surface = Self {
            cloud,
            gmls: gmls.clone(),
            frames,
            geometries: Vec::new(),
            unsolved: Vec::new(),
        };
        let embedding = surface
            .create_tangent_fit()
            .evaluate_all(points.view(), &[Operator::Derivatives(2)])?;
        surface.geometries =
            embedding.values[0].axis_iter(Axis(0)).map(PointGeometry::new).collect();
        surface.unsolved = embedding.unsolved;
        Ok(surface)
    }

    fn create_tangent_fit(&self) -> Reconstruction<'_> {
        Reconstruction { frames: Some(&self.frames), ..self.gmls.on(self.cloud) }
    }

    /// Unit normals [N, 3].
    pub fn normals(&self) -> Array2<f64> {
        self.geometries.iter().map(|geometry| geometry.normal).collect::<Vec<_>>().into()
    }

    /// The product of the principal curvatures.
    pub fn gaussian_curvature(&self) -> Array1<f64> {
        self.geometries.iter().map(|geometry| geometry.gaussian).collect()
    }

    /// The mean of the principal curvatures: 1/R on a sphere whose normals point out.
    pub fn mean_curvature(&self) -> Array1<f64> {
        self.geometries.iter().map(|geometry| geometry.mean).collect()
    }

    /// The points without a fit, by row.
    pub fn unsolved(&self) -> &[UnsolvedTarget] {
        &self.unsolved
    }

    /// Stencils of the surface gradient, whose results are [N, 3].
    pub fn build_gradient_stencils(&self) -> Result<Stencils> {
        let along = |geometry: &PointGeometry| {
            [0, 1, 2].map(|axis| [geometry.duals[0][axis], geometry.duals[1][axis], 0.0, 0.0, 0.0])
        };
        self.build_jet_stencils(JetFunctional {
            outputs: 3,
            actions: self.geometries.iter().flat_map(along).collect(),
        })
    }

    /// Stencils of the Laplace–Beltrami operator.
    pub fn build_laplace_beltrami_stencils(&self) -> Result<Stencils> {
        self.build_jet_stencils(JetFunctional {
            outputs: 1,
            actions: self.geometries.iter().map(|geometry| geometry.laplace_beltrami).collect(),
        })
    }

    fn build_jet_stencils(&self, jets: JetFunctional) -> Result<Stencils> {
        self.create_tangent_fit().stencils(Operator::Custom(Arc::new(jets)))
    }
}

fn validate_surface_inputs(cloud: &Cloud, gmls: &Gmls) -> Result<()> {
    require_parameter(
        cloud.get_dimension() == 3,
        "the dimension of a surface's points",
        cloud.get_dimension() as f64,
        "3",
    )?;
    if gmls.order < 2 {
        return Err(Error::OrderTooLow { operator: "curvature", required: 2, order: gmls.order });
    }
    if gmls.space != Space::Scalar || cloud.get_periods().iter().any(|&period| period > 0.0) {
        return Err(Error::Unsupported(
            "a surface needs `Space::Scalar` and a cloud that is not periodic",
        ));
    }
    let (found, required) = (cloud.len(), Basis::new(2, gmls.order)?.get_size());
    if found < required {
        return Err(Error::TooFewPoints { found, required, order: gmls.order, dimension: 2 });
    }
    Ok(())
}

impl PointGeometry {
    /// From the derivatives [axis, derivative] of the embedding.
    fn new(derivatives: ArrayViewD<f64>) -> Self {
        let [xs, xt, xss, xst, xtt] =
            [1, 2, 3, 4, 5].map(|k| [0, 1, 2].map(|axis| derivatives[[axis, k]]));
        let determinant = dot(cross(xs, xt), cross(xs, xt));
        let [gss, gst, gtt] =
            [dot(xt, xt), -dot(xs, xt), dot(xs, xs)].map(|entry| entry / determinant);
        let normal = normalise_vector(cross(xs, xt));
        let duals = [(gss, gst), (gst, gtt)].map(|(a, b)| [0, 1, 2].map(|i| a * xs[i] + b * xt[i]));
        let traced = [0, 1, 2].map(|i| gss * xss[i] + 2.0 * gst * xst[i] + gtt * xtt[i]);
        Self {
            normal,
            gaussian: (dot(normal, xss) * dot(normal, xtt) - dot(normal, xst).powi(2))
                / determinant,
            mean: -0.5 * dot(normal, traced),
            duals,
            laplace_beltrami: [
                -dot(traced, duals[0]),
                -dot(traced, duals[1]),
                2.0 * gss,
                2.0 * gst,
                2.0 * gtt,
            ],
        }
    }
}

/// A functional defined per site and output by its action on the monomials of degrees 1 and 2.
#[derive(Debug)]
struct JetFunctional {
    outputs: usize,
    actions: Vec<[f64; JET_SIZE]>,
}

impl Functional for JetFunctional {
    fn get_output_count(&self) -> usize {
        self.outputs
    }

    fn apply_to_monomials(&self, site: usize, basis: &Basis, action: &mut [f64]) {
        for (action, jet) in
            action.chunks_mut(basis.get_size()).zip(&self.actions[site * self.outputs..])
        {
            action[1..=JET_SIZE].copy_from_slice(jet);
        }
    }
}
