//! Tests of the autograd bridge, the training loop, thread limits and the file format.

mod archive;
mod bridge;
mod tensors;
mod threads;
mod training;

/// The message of a call that must fail.
fn get_error_message<T, E: ToString>(result: Result<T, E>) -> String {
    result.err().expect("an error").to_string()
}
