//! A fit bound to a cloud, with its targets, sampling and constraints.

use ndarray::{Array2, ArrayD, ArrayView, ArrayView2, Dimension};

use crate::{
    Cloud, Functional, Gmls, Real, Result, coordinates::check_coordinates, neighbours::Targets,
};

/// Two orthonormal tangents of a surface.
pub(crate) type TangentFrame = [[f64; 3]; 2];

/// A GMLS fit on one cloud, created by [`Gmls::on`]. It is lazy: nothing is computed until values,
/// stencils, gradients or diagnostics are requested.
///
/// # Shapes
/// Samples are \[N\] or [N, F…] for many scalar fields, and [N, d] or [N, F…, d] for vector
/// fields. Results are [M, F…] followed by the shape that the [`Operator`](crate::Operator) gives.
///
/// # Unsolved targets
/// A target that no neighbourhood supports, or that lies far outside the samples, gets NaN and is
/// listed as an [`UnsolvedTarget`](crate::UnsolvedTarget).
#[derive(Clone, Debug)]
pub struct Reconstruction<'a> {
    pub(crate) gmls: Gmls,
    pub(crate) cloud: &'a Cloud,
    pub(crate) targets: Targets,
    pub(crate) sampling: Option<&'a dyn Functional>,
    pub(crate) normals: Option<Array2<f64>>,
    pub(crate) normal_derivatives: Option<ArrayD<f64>>,
    pub(crate) frames: Option<&'a [TangentFrame]>,
    /// Per target, whether it is known to lie outside the samples; empty if none is.
    pub(crate) outside: &'a [bool],
    /// Whether the fit is regularised, and so needs no minimum point count.
    pub(crate) is_damped: bool,
}

impl Gmls {
    /// Binds the settings to a cloud. Targets, sampling and constraints are set on the result.
    pub fn on<'a>(&self, cloud: &'a Cloud) -> Reconstruction<'a> {
        Reconstruction::new(self.clone(), cloud)
    }
}

impl<'a> Reconstruction<'a> {
    pub(crate) fn new(gmls: Gmls, cloud: &'a Cloud) -> Self {
        Self {
            gmls,
            cloud,
            targets: Targets::Samples,
            sampling: None,
            normals: None,
            normal_derivatives: None,
            frames: None,
            outside: &[],
            is_damped: false,
        }
    }

    /// Estimates at `targets` [M, d] instead of at the points of the cloud.
    ///
    /// # Errors
    /// If the dimension differs from the cloud's, or a coordinate is not finite.
    pub fn at<T: Real>(self, targets: ArrayView2<T>) -> Result<Self> {
        Ok(Self { targets: Targets::new(&self.cloud.index, targets)?, ..self })
    }

    /// Interprets each sample as this `functional` of the field, such as a cell average or a face
    /// flux, instead of as a point value.
    #[must_use]
    pub fn sampled_by(self, functional: &'a dyn Functional) -> Self {
        Self { sampling: Some(functional), ..self }
    }

    /// Constrains the fit at each target to satisfy a Neumann condition along its normal [M, d]
    /// exactly. A row of zeros leaves its target unconstrained; other rows are normalised.
    ///
    /// The normal derivative is zero unless [`with_normal_derivatives`](Self::with_normal_derivatives) sets it.
    ///
    /// # Errors
    /// If a normal is not finite.
    pub fn neumann<T: Real>(self, normals: ArrayView2<T>) -> Result<Self> {
        check_coordinates("normals", normals)?;
        let mut normals = normals.mapv(T::to_double);
        for mut normal in normals.rows_mut() {
            let length = normal.dot(&normal).sqrt();
            normal /= if length > 0.0 { length } else { 1.0 };
        }
        Ok(Self { normals: Some(normals), ..self })
    }

    /// Prescribes ∂u/∂n at the targets, as \[M\] or [M, F…] like the samples. Stencils exclude this
    /// term, and provide its [weights](crate::Stencils::get_neumann_weights).
    #[must_use]
    pub fn with_normal_derivatives<T: Real, D: Dimension>(self, values: ArrayView<T, D>) -> Self {
        let values = values.as_standard_layout().mapv(T::to_double).into_dyn();
        Self { normal_derivatives: Some(values), ..self }
    }

    /// The number of targets.
    pub fn get_target_count(&self) -> usize {
        self.targets.len(&self.cloud.index)
    }
}
