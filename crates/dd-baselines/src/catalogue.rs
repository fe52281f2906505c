//! This crate's particle models by name.

use std::path::Path;

use crate::{Error, Forecaster, Linear, Reduced, Result, Saved, Trivial};

type Model = Box<dyn Forecaster>;
type Reader = fn(&Saved) -> Result<Model>;

fn create_entry<F: Forecaster + 'static>(model: F) -> (Model, Reader) {
    (Box::new(model), |saved| Ok(Box::new(F::from_saved(saved)?)))
}

fn list_entries() -> Vec<(Model, Reader)> {
    vec![
        create_entry(Trivial::Persistence),
        create_entry(Trivial::ConstantVelocity),
        create_entry(Reduced::<Linear>::default()),
        #[cfg(feature = "torch")]
        create_entry(crate::ParticleNode::default()),
        #[cfg(feature = "torch")]
        create_entry(crate::Local::<crate::Gnn>::default()),
        #[cfg(feature = "torch")]
        create_entry(Reduced::<crate::NodePredictor>::default()),
        #[cfg(feature = "torch")]
        create_entry(Reduced::<crate::Cnn>::default()),
        #[cfg(feature = "torch")]
        create_entry(crate::Local::<crate::Gmls>::default()),
    ]
}

/// Every model of this build, with its default settings and yet to be fitted.
pub fn baselines() -> Vec<Box<dyn Forecaster>> {
    list_entries().into_iter().map(|(model, _)| model).collect()
}

/// Reads any particle model of this crate.
///
/// # Errors
/// If the file is damaged or newer, or holds a model that this build lacks.
pub fn load_forecaster(path: impl AsRef<Path>) -> Result<Box<dyn Forecaster>> {
    let (saved, entries) = (Saved::read(path.as_ref())?, list_entries());
    let unknown = || {
        let names: Vec<_> = entries.iter().map(|(model, _)| model.name()).collect();
        let expected = format!("one of {}; networks need the feature `torch`", names.join(", "));
        Error::Parameter { name: "the saved model", value: saved.get_model_name().into(), expected }
    };
    entries.iter().find(|(model, _)| model.name() == saved.get_model_name()).ok_or_else(unknown)?.1(
        &saved,
    )
}
