//! The public API against brute force, closed forms and optimality certificates.

mod bad_input;
mod fixtures;
mod hard_inputs;
mod hausdorff;
mod mmd;
mod paired;
mod progress;
mod sinkhorn;
mod transport;
