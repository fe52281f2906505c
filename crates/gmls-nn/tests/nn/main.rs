//! Tests of the layers, the pools and the networks.

mod devices;
mod fixtures;
mod gradients;
mod invalid_input;
mod layers;
mod networks;
mod pooling;
mod stacks;
