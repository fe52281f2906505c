//! Learning of an operator, a quantity or an equation: `sciml learn`.

mod arrays;
mod backend;
mod equation;
mod learned;
mod network;
mod options;
mod plot;
mod training;
mod valid_points;

pub use self::{
    arrays::ArrayNames,
    backend::{
        Network, NetworkBackend, NetworkOutputs, NetworkReport, NetworkRequest, NetworkTargets,
        TrainedNetwork,
    },
    learned::{HeldOutScore, LearnReport, LearnedModel},
    options::{LearnOptions, MapKind},
    training::learn_model,
};
pub(crate) use self::{arrays::Domain, valid_points::ValidPoints};
