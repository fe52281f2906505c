//! The classic image network on any cloud: several stages of filter, pool and activation, then one
//! linear map (§2.4 and §2.5 of the GMLS-Nets paper).

mod file;
mod network;
mod options;
mod stage;

pub use self::{
    network::Stack,
    options::{Filter, StackOutput, Stage},
};
