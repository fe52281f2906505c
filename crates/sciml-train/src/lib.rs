#![doc = include_str!("../README.md")]

mod adam;
mod archive;
mod bridge;
mod checkpoint;
mod device;
mod error;
mod history;
mod mlp;
mod options;
mod shared;
mod tensors;
mod threads;
mod training;

pub use sciml_base::Progress;
pub use tch;

pub use crate::{
    archive::{Format, Tensors, collect_variables},
    bridge::{BackwardContext, record},
    device::DeviceChoice,
    error::{Error, Result, require_parameter},
    history::History,
    mlp::{Activation, Dense, Mlp, draw_weights},
    options::{Schedule, Training},
    shared::{ShallowClone, SharedTensors},
    tensors::{
        create_tensor_with, fill_uninitialised, get_elements, get_float_kind, require_like,
        to_array, to_tensor,
    },
    threads::{run_single_threaded, set_threads},
    training::Batch,
};
