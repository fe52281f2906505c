//! The validated settings and precomputed tables of a fit.

use ndarray::{Array2, ArrayD};
use sciml_base::{Progress, ProgressStage};

use crate::{
    Basis, Cloud, Kernel, Reconstruction, Space, Support,
    error::{Error, Result, require_parameter, require_shape},
    functional::check_sites,
    moments::Monomials,
    neighbours::{SpatialIndex, Targets},
    reconstruction::TangentFrame,
    reference_pivots::ReferencePivots,
    sampling::Sampling,
    space::SpaceBasis,
};

/// How the support radii are determined.
#[derive(Clone, Copy, Debug)]
pub(crate) enum RadiusRule<'a> {
    Nearest {
        count: usize,
        factor: f64,
    },
    /// One radius for all targets, or one per target.
    Fixed(&'a [f64]),
}

#[derive(Debug)]
pub(crate) struct Plan<'a> {
    pub cloud: &'a Cloud,
    /// The index without duplicates and the largest multiplicity, if there are duplicates.
    pub deduplicated: Option<&'a (SpatialIndex, usize)>,
    pub targets: &'a Targets,
    pub kernel: &'a Kernel,
    pub rule: RadiusRule<'a>,
    pub allow_unsolved: bool,
    pub progress: &'a Progress,
    pub basis: Basis,
    pub monomials: Monomials,
    /// Monomials up to twice the order: the distinct entries of the moment matrix.
    pub doubled: Monomials,
    pub space: SpaceBasis,
    pub sampling: Option<Sampling>,
    /// The number of samples per point that one fit consumes.
    pub inputs: usize,
    pub normals: Option<&'a Array2<f64>>,
    pub normal_derivatives: Option<&'a ArrayD<f64>>,
    pub frames: Option<&'a [TangentFrame]>,
    pub outside: &'a [bool],
    pub reference_pivots: ReferencePivots,
    /// The cloud's extent per axis of the basis; infinite where it does not explain a small pivot.
    pub extents: Vec<f64>,
    pub min_extent: f64,
}

impl<'a> Plan<'a> {
    pub fn new(fit: &'a Reconstruction) -> Result<Self> {
        let (cloud, gmls) = (fit.cloud, &fit.gmls);
        let dimension = if fit.frames.is_some() { 2 } else { cloud.get_dimension() };
        let basis = Basis::new(dimension, gmls.order)?;
        let doubled = Basis::new_unchecked(dimension, 2 * gmls.order);
        gmls.kernel.validate_profile()?;
        let space = SpaceBasis::new(resolve_space(fit)?, &basis, &doubled);
        let inputs =
            fit.sampling.map_or(space.components, |functional| functional.get_output_count());
        require_parameter(inputs > 0, "the number of outputs of a functional", 0.0, "at least 1")?;
        let (found, required) = (cloud.index.len(), space.get_size().div_ceil(inputs));
        if found < required && !fit.is_damped {
            return Err(Error::TooFewPoints { found, required, order: gmls.order, dimension });
        }
        if let Some(functional) = fit.sampling.filter(|_| found == cloud.len()) {
            check_sites(functional, "cloud", cloud, || cloud.to_points())?;
        }
        check_neumann(fit, space.components)?;
        let extent = |axis: usize| {
            let pending_rows = fit.frames.is_none() && cloud.get_periods()[axis] == 0.0;
            cloud.scale.extents[axis].filter(|_| pending_rows).unwrap_or(f64::INFINITY)
        };
        let extents: Vec<f64> = (0..dimension).map(extent).collect();
        Ok(Self {
            cloud,
            deduplicated: cloud.get_deduplicated(),
            targets: &fit.targets,
            kernel: &gmls.kernel,
            rule: resolve_radius_rule(fit, required.max(basis.get_size()), dimension)?,
            allow_unsolved: gmls.allow_unsolved,
            progress: &gmls.progress,
            monomials: Monomials::new(&basis),
            doubled: Monomials::new(&doubled),
            sampling: fit
                .sampling
                .map(|functional| Sampling::new(functional, cloud, &basis, space.components)),
            inputs,
            normals: fit.normals.as_ref(),
            normal_derivatives: (fit.normal_derivatives.as_ref())
                .filter(|values| values.shape().first() == Some(&fit.get_target_count())),
            frames: fit.frames,
            outside: fit.outside,
            reference_pivots: ReferencePivots::new(&doubled, &space, &gmls.kernel),
            min_extent: extents.iter().copied().fold(f64::INFINITY, f64::min),
            extents,
            space,
            basis,
        })
    }

    /// Starts counting fitted targets, and reports a count of 0.
    pub fn begin_stage(&self) -> Result<ProgressStage<'a>> {
        let stage =
            self.progress.start_stage("fitting targets", Some(self.get_target_count() as u64));
        stage.advance_by(0)?;
        Ok(stage)
    }

    /// The number of coefficients [component, monomial] of one fit.
    pub fn get_coefficient_count(&self) -> usize {
        self.space.components * self.basis.get_size()
    }

    /// The minimum number of points that determines a fit.
    pub fn get_min_point_count(&self) -> usize {
        self.space.get_size().div_ceil(self.inputs)
    }

    #[inline]
    pub fn is_outside(&self, target: usize) -> bool {
        self.outside.get(target) == Some(&true)
    }

    pub fn get_target_count(&self) -> usize {
        self.targets.len(&self.cloud.index)
    }

    pub fn collect_target_positions(&self) -> Array2<f64> {
        let d = self.cloud.get_dimension();
        match self.targets {
            Targets::Samples => self.cloud.to_points(),
            Targets::Other { positions, order } => {
                Array2::from_shape_fn((order.len(), d), |(row, axis)| positions[row * d + axis])
            }
        }
    }
}

fn resolve_space(fit: &Reconstruction) -> Result<Space> {
    match (fit.gmls.space, fit.sampling.map(|functional| functional.takes_vectors())) {
        (Space::Scalar, Some(true)) => Ok(Space::Vector),
        (Space::Vector | Space::DivergenceFree, Some(false)) => Err(Error::Unsupported(
            "samples of a scalar functional need `Space::Scalar`, which fits each component on its own",
        )),
        (Space::DivergenceFree, _) if fit.cloud.get_dimension() == 1 => Err(Error::Unsupported(
            "a divergence-free field in 1D is a constant; use `Space::Scalar`",
        )),
        (space, _) => Ok(space),
    }
}

fn check_neumann(fit: &Reconstruction, components: usize) -> Result<()> {
    let Some(normals) = &fit.normals else {
        return match fit.normal_derivatives {
            Some(_) => {
                Err(Error::Unsupported("normal derivatives need normals; call `neumann` too"))
            }
            None => Ok(()),
        };
    };
    if components > 1 {
        return Err(Error::Unsupported("a Neumann constraint needs `Space::Scalar`"));
    }
    if fit.gmls.order == 0 {
        return Err(Error::OrderTooLow { operator: "a Neumann constraint", required: 1, order: 0 });
    }
    require_shape("normals", normals.shape(), &[fit.get_target_count(), fit.cloud.get_dimension()])
}

fn resolve_radius_rule<'a>(
    fit: &'a Reconstruction,
    unknowns: usize,
    dimension: usize,
) -> Result<RadiusRule<'a>> {
    let given = |radii: &'a [f64]| {
        for &radius in radii {
            require_parameter(radius > 0.0, "the radius", radius, "positive")?;
            fit.cloud.index.check_radius(radius)?;
        }
        Ok(RadiusRule::Fixed(radii))
    };
    let support = &fit.gmls.support;
    if let Some((count, factor)) =
        support.resolve_nearest(unknowns, dimension, fit.cloud.index.len())?
    {
        return Ok(RadiusRule::Nearest { count, factor });
    }
    match support {
        Support::Radii(radii) => {
            require_shape("radii", &[radii.len()], &[fit.get_target_count()])?;
            given(radii)
        }
        Support::Radius(radius) => given(std::slice::from_ref(radius)),
        Support::Adaptive | Support::Nearest { .. } => unreachable!("they were resolved above"),
    }
}
