//! The description of a stack's architecture.

use serde::{Deserialize, Serialize};

use crate::{Encoding, Points};

/// The trainable operation of a stage, which precedes its pooling.
#[derive(Clone, Debug)]
pub enum Filter {
    /// A linear GMLS layer on scalar fields. It runs on the Rust kernels, whatever the encoding's
    /// backend.
    Gmls(Encoding),
    /// A zero-padded convolution of this odd width, as a baseline. The points must be a square grid
    /// in row-major order.
    Convolution(usize),
}

/// One stage of a [`Stack`](crate::Stack).
#[derive(Clone, Debug)]
pub struct Stage {
    /// The trainable operation.
    pub filter: Filter,
    /// The number of output channels.
    pub channels: usize,
    /// The pooling targets, which are the points of the next stage.
    pub targets: Points,
    /// The number of nearest points that each target pools.
    pub pool_size: usize,
}

/// What a [`Stack`](crate::Stack) predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StackOutput {
    /// The logits of this many classes. The stages use max pooling and ReLU.
    Classes(usize),
    /// This many quantities. The stages use SiLU and mean pooling, which keep the quantities smooth
    /// functions of the field.
    Quantities(usize),
}
