//! Operations whose gradients are written in Rust. tch has no custom autograd function, so
//! `bridge.cpp` supplies one that calls back here.

use std::{
    cell::RefCell,
    ffi::{CStr, CString, c_char, c_void},
    fmt::Display,
    mem::ManuallyDrop,
    panic::{AssertUnwindSafe, catch_unwind},
    ptr, slice,
};

use tch::Tensor;
use torch_sys::C_tensor;

use crate::{Error, Result};

/// The arguments of a backward pass.
#[derive(Debug)]
pub struct BackwardContext<'a> {
    /// The inputs, as they were recorded. libtorch fails the pass if one has changed since.
    pub inputs: &'a [&'a Tensor],
    /// Whether the gradient of each input is required.
    pub needs_gradient: &'a [bool],
    /// The gradient of the loss with respect to the output.
    pub output_gradient: &'a Tensor,
}

type BackwardFunction =
    Box<dyn Fn(BackwardContext) -> Result<Vec<Option<Tensor>>, String> + Send + Sync>;
type TensorPointer = *mut C_tensor;

unsafe extern "C" {
    fn sciml_record(
        output: *const C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        state: *mut c_void,
        backward: unsafe extern "C" fn(
            *mut c_void,
            *const TensorPointer,
            *const bool,
            usize,
            TensorPointer,
            *mut TensorPointer,
        ) -> *const c_char,
        release: unsafe extern "C" fn(*mut c_void),
        error_message: *mut *const c_char,
    ) -> TensorPointer;
}

/// Adds `output`, which was computed from `inputs` outside autograd, to the autograd graph.
/// `backward` returns one gradient per input, or `None` where none is required.
///
/// An error or panic in `backward` becomes the error of `Tensor::f_backward`, as does a request
/// for second derivatives.
///
/// # Errors
/// If libtorch rejects the tensors.
pub fn record<E: Display>(
    output: &Tensor,
    inputs: &[&Tensor],
    backward: impl Fn(BackwardContext) -> Result<Vec<Option<Tensor>>, E> + Send + Sync + 'static,
) -> Result<Tensor> {
    let function: BackwardFunction =
        Box::new(move |context| backward(context).map_err(|error| error.to_string()));
    let state = Box::into_raw(Box::new(function)).cast();
    let inputs: Vec<_> = inputs.iter().map(|input| input.as_ptr()).collect();
    let (input_pointers, count, mut error_message) = (inputs.as_ptr(), inputs.len(), ptr::null());
    // SAFETY: the tensors outlive the call, and `state` is the `BackwardFunction` that both
    // callbacks expect. The call returns a tensor that the caller owns, or returns null and points
    // `error_message` at a C string.
    unsafe {
        let node = sciml_record(
            output.as_ptr(),
            input_pointers,
            count,
            state,
            run_backward,
            release_state,
            &mut error_message,
        );
        if node.is_null() {
            return Err(Error::from_torch_message(
                &CStr::from_ptr(error_message).to_string_lossy(),
            ));
        }
        Ok(Tensor::from_ptr(node))
    }
}

unsafe extern "C" fn run_backward(
    state: *mut c_void,
    inputs: *const TensorPointer,
    needs_gradient: *const bool,
    count: usize,
    output_gradient: TensorPointer,
    gradients: *mut TensorPointer,
) -> *const c_char {
    thread_local!(static ERROR_MESSAGE: RefCell<CString> = RefCell::default());
    // SAFETY: libtorch keeps the tensors alive during this call, and they are never dropped here.
    let borrow_tensor =
        |&pointer: &TensorPointer| ManuallyDrop::new(unsafe { Tensor::from_ptr(pointer) });
    // SAFETY: `state` came from `record`, and `bridge.cpp` passes three arrays of `count` entries.
    // They are not null, because a node without inputs has no backward pass.
    let (function, inputs, needs_gradient, gradients) = unsafe {
        (
            &*state.cast::<BackwardFunction>(),
            slice::from_raw_parts(inputs, count),
            slice::from_raw_parts(needs_gradient, count),
            slice::from_raw_parts_mut(gradients, count),
        )
    };
    let (inputs, output_gradient): (Vec<_>, _) =
        (inputs.iter().map(borrow_tensor).collect(), borrow_tensor(&output_gradient));
    let inputs: Vec<&Tensor> = inputs.iter().map(|input| &**input).collect();
    let context =
        BackwardContext { inputs: &inputs, needs_gradient, output_gradient: &output_gradient };
    let message = match catch_unwind(AssertUnwindSafe(|| function(context))) {
        Ok(Ok(results)) if results.len() == count => {
            for (slot, result) in gradients.iter_mut().zip(results) {
                *slot = result
                    .map_or(ptr::null_mut(), |gradient| ManuallyDrop::new(gradient).as_mut_ptr());
            }
            return ptr::null();
        }
        Ok(Ok(results)) => format!("got {} gradients for {count} inputs", results.len()),
        Ok(Err(message)) => message,
        Err(_) => "the backward pass panicked".into(),
    };
    ERROR_MESSAGE.with_borrow_mut(|error_message| {
        *error_message = CString::new(message).unwrap_or_default();
        error_message.as_ptr()
    })
}

unsafe extern "C" fn release_state(state: *mut c_void) {
    // SAFETY: `state` came from `Box::into_raw` in `record`, and is released once.
    drop(unsafe { Box::from_raw(state.cast::<BackwardFunction>()) });
}
