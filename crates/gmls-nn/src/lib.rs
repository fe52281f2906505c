#![doc = include_str!("../README.md")]

mod device_csr;
mod encoder;
mod encoding;
mod error;
mod file;
mod fits;
mod fused_linear;
mod gpu_layer;
mod kernel;
mod layer;
mod model;
mod operator;
mod point_index;
mod points;
mod pooling;
mod position_gradients;
mod stack;
mod subsample;
mod tensor_gpu;

pub use gmls_core;
pub use gmls_gpu;
pub use sciml_train::{self, Activation, DeviceChoice, History, Progress, set_threads, tch};

pub use crate::{
    encoder::Encoder,
    encoding::Encoding,
    error::{Error, Result},
    layer::Layer,
    model::{
        Architecture, Dataset, HoldoutScore, Learning, Model, OutputKind, Outputs, Prediction,
        Scaling, TrainedModel,
    },
    operator::{Backend, GpuStencils},
    points::Points,
    pooling::Pool,
    stack::{Filter, Stack, StackOutput, Stage},
    tensor_gpu::TensorGpu,
};
