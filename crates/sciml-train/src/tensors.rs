//! Conversions between tensors, slices and arrays, and checks that prevent libtorch exceptions.

use std::{mem::MaybeUninit, ptr::NonNull, slice};

use ndarray::{Array, ArrayView, Dimension, IxDyn};
use tch::{Device, Kind, Tensor, kind::Element};

use crate::{Error, Result};

/// The element type of a dense tensor of `f32` or `f64`.
///
/// # Errors
/// For any other tensor.
pub fn get_float_kind(name: &'static str, tensor: &Tensor) -> Result<Kind> {
    if !tensor.defined() || tensor.is_sparse() || tensor.is_mkldnn() {
        return Err(Error::NotDense { name });
    }
    match tensor.f_kind()? {
        kind @ (Kind::Float | Kind::Double) => Ok(kind),
        found => Err(Error::Kind { name, found, expected: "Float or Double".into() }),
    }
}

/// Checks that `tensor` has the element type and the device of `weights`.
///
/// # Errors
/// If either differs.
pub fn require_like(name: &'static str, tensor: &Tensor, weights: &Tensor) -> Result<()> {
    let (found, expected) = (get_float_kind(name, tensor)?, weights.f_kind()?);
    if found != expected {
        return Err(Error::Kind { name, found, expected: format!("{expected:?}, as the weights") });
    }
    require_device(name, tensor, weights.device())
}

fn require_device(name: &'static str, tensor: &Tensor, expected: Device) -> Result<()> {
    let found = tensor.device();
    if found == expected { Ok(()) } else { Err(Error::Device { name, found, expected }) }
}

/// The non-null, aligned address and the length of a contiguous CPU tensor of `T`.
fn get_raw_parts<T: Element>(tensor: &Tensor) -> Result<(NonNull<T>, usize)> {
    let len = tensor.numel();
    let pointer = if len == 0 { std::ptr::dangling_mut() } else { tensor.data_ptr().cast() };
    // libtorch's lazy zero tensors have elements but no storage.
    let pointer = NonNull::new(pointer).filter(|pointer| pointer.is_aligned());
    Ok((pointer.ok_or(Error::NotDense { name: "tensor" })?, len))
}

/// Borrows the elements of a contiguous float tensor on the CPU, without copying.
///
/// # Errors
/// For any other tensor, or if the element type is not `T`.
///
/// # Safety
/// Borrowing `tensor` does not exclude its aliases, such as views and shallow clones. While the
/// slice is in use, no alias may be written, resized or given other storage, on any thread. Every
/// libtorch operation has the same requirement for its inputs, so a caller meets it by using the
/// slice only within one operation that modifies none of them.
pub unsafe fn get_elements<T: Element>(tensor: &Tensor) -> Result<&[T]> {
    let (name, found) = ("tensor", get_float_kind("tensor", tensor)?);
    require_device(name, tensor, Device::Cpu)?;
    if found != T::KIND {
        return Err(Error::Kind { name, found, expected: format!("{:?}", T::KIND) });
    }
    if !tensor.is_contiguous() {
        return Err(Error::from_shape("tensor's strides", &tensor.stride(), "contiguous"));
    }
    let (pointer, len) = get_raw_parts(tensor)?;
    // SAFETY: the type, device, layout and address were checked above. The borrow keeps the tensor
    // alive, and the caller guarantees that its storage is neither written nor replaced.
    Ok(unsafe { slice::from_raw_parts(pointer.as_ptr(), len) })
}

/// Creates a tensor on the CPU without zeroing it first.
///
/// `initialise` receives the uninitialised elements and returns the same memory as `&mut [T]`,
/// which proves that it has written them all. Its second result is passed on to the caller.
///
/// ```
/// use sciml_train::{create_tensor_with, fill_uninitialised};
///
/// let (tensor, ()) = create_tensor_with(&[2, 3], |slots| (fill_uninitialised(slots, 1f32), ()))?;
/// assert_eq!(tensor.sum(None).double_value(&[]), 6.0);
/// # Ok::<(), sciml_train::Error>(())
/// ```
///
/// # Errors
/// If the allocation fails.
///
/// # Panics
/// If `initialise` returns another slice than it received.
pub fn create_tensor_with<T: Element, R>(
    shape: &[i64],
    initialise: impl FnOnce(&mut [MaybeUninit<T>]) -> (&mut [T], R),
) -> Result<(Tensor, R)> {
    let tensor = Tensor::f_empty(shape, (T::KIND, Device::Cpu))?;
    let (pointer, len) = get_raw_parts::<T>(&tensor)?;
    // SAFETY: the new tensor holds `len` contiguous elements of `T` and has no alias, and
    // `MaybeUninit` requires no initialisation.
    let slots = unsafe { slice::from_raw_parts_mut(pointer.as_ptr().cast(), len) };
    let (elements, result) = initialise(slots);
    assert!(
        elements.len() == len && (len == 0 || elements.as_mut_ptr() == pointer.as_ptr()),
        "`initialise` must return the slice that it received"
    );
    Ok((tensor, result))
}

/// Writes `value` to each of `slots`, and returns them as initialised.
pub fn fill_uninitialised<T: Copy>(slots: &mut [MaybeUninit<T>], value: T) -> &mut [T] {
    slots.fill(MaybeUninit::new(value));
    // SAFETY: each element was just written, and `MaybeUninit<T>` has the layout of `T`.
    unsafe { slice::from_raw_parts_mut(slots.as_mut_ptr().cast(), slots.len()) }
}

/// Copies an array, in any memory order, to a tensor on the CPU.
///
/// # Errors
/// If the allocation fails.
pub fn to_tensor<T: Element, D: Dimension>(array: ArrayView<T, D>) -> Result<Tensor> {
    let shape: Vec<i64> = array.shape().iter().map(|&len| len as i64).collect();
    let array = array.as_standard_layout();
    Ok(Tensor::f_from_slice(array.as_slice().unwrap_or_default())?.f_reshape(shape)?)
}

/// Copies a tensor of any element type, on any device, to an array.
///
/// # Errors
/// If its number of axes is not that of `D`.
pub fn to_array<T: Element, D: Dimension>(tensor: &Tensor) -> Result<Array<T, D>> {
    let contiguous =
        tensor.f_detach()?.f_to_device(Device::Cpu)?.f_to_kind(T::KIND)?.f_contiguous()?;
    let (size, len) = (contiguous.size(), contiguous.numel());
    let mut values = vec![T::ZERO; len];
    if len > 0 {
        contiguous.f_copy_data(&mut values, len)?;
    }
    let shape: Vec<usize> = size.iter().map(|&len| len as usize).collect();
    Array::from_shape_vec(IxDyn(&shape), values).and_then(Array::into_dimensionality).map_err(
        |_| Error::from_shape("tensor", &size, format!("of {} axes", D::NDIM.unwrap_or(0))),
    )
}
