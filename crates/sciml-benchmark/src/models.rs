//! The table from a model's name to its constructor.

use std::path::Path;

#[cfg(feature = "torch")]
use dd_baselines::{Cnn, Gmls, Gnn, Local, LocalNetwork, NodePredictor, ParticleNode};
use dd_baselines::{Forecaster, Linear, Reduced, Trivial};

use crate::{error::ConfigError, settings::ModelSettings};

pub type BoxedForecaster = Box<dyn Forecaster>;
type Result<T> = std::result::Result<T, ConfigError>;
type Constructor = Box<dyn Fn(&mut ModelSettings) -> Result<BoxedForecaster>>;

#[derive(Clone, Copy, PartialEq)]
pub enum ModelFamily {
    Trivial,
    /// Acts on the coefficients of DMD modes.
    Reduced,
    /// Predicts each particle independently.
    Particle,
    /// Predicts each particle from its neighbourhood.
    Local,
    /// Added with `Bench::with_model`.
    Custom,
}

pub struct ModelKind {
    pub name: &'static str,
    pub family: ModelFamily,
    /// Identifies the code of a custom model in the keys of its jobs.
    pub revision: String,
    /// `None` if it needs libtorch, and this build has none.
    pub create: Option<Constructor>,
    pub load: fn(&Path) -> dd_baselines::Result<BoxedForecaster>,
}

impl ModelKind {
    pub fn new<F: Forecaster + 'static>(
        name: &'static str,
        family: ModelFamily,
        create: impl Fn(&mut ModelSettings) -> Result<F> + 'static,
    ) -> Self {
        Self {
            name,
            family,
            revision: String::new(),
            create: Some(Box::new(move |settings| Ok(Box::new(create(settings)?)))),
            load: |path| Ok(Box::new(F::load(path)?)),
        }
    }
}

/// A model kind whose constructor needs libtorch.
macro_rules! network_kind {
    ($name:literal, $family:expr, $create:expr) => {{
        #[cfg(feature = "torch")]
        let kind = ModelKind::new($name, $family, $create);
        #[cfg(not(feature = "torch"))]
        let kind = ModelKind {
            create: None,
            ..ModelKind::new($name, $family, |_| Ok(Trivial::Persistence))
        };
        kind
    }};
}

pub fn list_built_in_kinds() -> Vec<ModelKind> {
    vec![
        ModelKind::new("persistence", ModelFamily::Trivial, |_| Ok(Trivial::Persistence)),
        ModelKind::new("constant-velocity", ModelFamily::Trivial, |_| {
            Ok(Trivial::ConstantVelocity)
        }),
        ModelKind::new("dmd", ModelFamily::Reduced, |settings| {
            create_reduced(settings, Linear::default())
        }),
        network_kind!("node", ModelFamily::Particle, |settings| Ok(ParticleNode {
            predictor: create_node(settings)?
        })),
        network_kind!("gnn", ModelFamily::Local, create_local::<Gnn>),
        network_kind!("node-dmd", ModelFamily::Reduced, |settings| create_node(settings)
            .and_then(|node| create_reduced(settings, node))),
        network_kind!("cnn-dmd", ModelFamily::Reduced, |settings| create_cnn(settings)
            .and_then(|cnn| create_reduced(settings, cnn))),
        network_kind!("gmls", ModelFamily::Local, create_local::<Gmls>),
    ]
}

fn create_reduced<P: Default>(settings: &mut ModelSettings, predictor: P) -> Result<Reduced<P>> {
    let mut model = Reduced::default();
    model.predictor = predictor;
    settings.resolve_field("rank", &mut model.rank)?;
    settings.resolve_field("keep_residual", &mut model.keep_residual)?;
    Ok(model)
}

#[cfg(feature = "torch")]
fn create_node(settings: &mut ModelSettings) -> Result<NodePredictor> {
    let mut predictor = NodePredictor::default();
    settings.resolve_field("hidden", &mut predictor.node.hidden)?;
    settings.resolve_budget(&mut predictor.node.budget, 1.0)?;
    predictor.node.device = settings.get_device();
    Ok(predictor)
}

#[cfg(feature = "torch")]
fn create_cnn(settings: &mut ModelSettings) -> Result<Cnn> {
    let mut cnn = Cnn::default();
    settings.resolve_field("width", &mut cnn.width)?;
    // There is a network for each direction of time.
    settings.resolve_budget(&mut cnn.budget, 2.0)?;
    Ok(cnn)
}

#[cfg(feature = "torch")]
fn create_local<N: LocalNetwork + Default>(settings: &mut ModelSettings) -> Result<Local<N>> {
    let mut model = Local::<N>::default();
    model.device = settings.get_device();
    settings.resolve_fields(&mut model.network)?;
    settings.resolve_field("noise", &mut model.noise)?;
    settings.resolve_field("history", &mut model.history)?;
    settings.resolve_field("unroll", &mut model.unroll)?;
    settings.resolve_budget(&mut model.budget, 1.0)?;
    Ok(model)
}
