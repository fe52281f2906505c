//! Typed arrays in device memory.

use std::marker::PhantomData;

use bytemuck::Pod;
use cubecl::prelude::{CubeElement, Numeric};

use super::gpu::Gpu;
use crate::{Error, Result};

/// Kernels index with 32 bits, and the greatest value marks an overflowed count.
const MAX_LENGTH: usize = u32::MAX as usize - 1;

/// An element type of a [`Buffer`].
pub trait Element: Numeric + CubeElement + Pod {}

impl Element for f32 {}
impl Element for f64 {}
impl Element for i32 {}
impl Element for u32 {}

/// An array in a device's memory.
#[derive(Debug)]
pub struct Buffer<T> {
    pub(super) gpu: Gpu,
    pub(super) address: u64,
    len: usize,
    /// 0 if the memory belongs to someone else.
    owned_bytes: usize,
    element: PhantomData<fn() -> T>,
}

fn count_bytes<T>(len: usize) -> Result<usize> {
    let bytes = len.saturating_mul(size_of::<T>());
    if len <= MAX_LENGTH { Ok(bytes) } else { Err(Error::OutOfMemory { bytes }) }
}

impl Gpu {
    /// An array of unspecified values, which a kernel is to write.
    pub(crate) fn allocate_buffer<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let owned_bytes = count_bytes::<T>(len)?.max(1);
        let address = self.allocate_bytes(owned_bytes)?;
        Ok(Buffer { gpu: self.clone(), address, len, owned_bytes, element: PhantomData })
    }

    /// An array of `len` zeros.
    ///
    /// # Errors
    /// If the memory is exhausted.
    pub fn allocate_zeros<T: Element>(&self, len: usize) -> Result<Buffer<T>> {
        let buffer = self.allocate_buffer(len)?;
        // SAFETY: the allocation has this size.
        unsafe { self.state.driver.zero_bytes(buffer.address, buffer.owned_bytes) }?;
        Ok(buffer)
    }

    /// Copies `values` to the device.
    ///
    /// # Errors
    /// If the memory is exhausted.
    pub fn upload_slice<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        let buffer = self.allocate_buffer(values.len())?;
        // SAFETY: the allocation has the size of `values`.
        unsafe { self.state.driver.write_bytes(buffer.address, bytemuck::cast_slice(values)) }?;
        Ok(buffer)
    }

    /// Uses `len` elements of another library's device memory, such as a tensor's, without a copy.
    ///
    /// # Errors
    /// If `len` exceeds the range of 32-bit indices.
    ///
    /// # Safety
    /// `address` must be aligned and valid on this device for `len` elements while the buffer
    /// exists. The owner must access and release the memory only in order with the device's default
    /// stream, and must not write to it while the buffer is an input.
    pub unsafe fn borrow_memory<T: Element>(&self, address: u64, len: usize) -> Result<Buffer<T>> {
        count_bytes::<T>(len)?;
        Ok(Buffer { gpu: self.clone(), address, len, owned_bytes: 0, element: PhantomData })
    }
}

impl<T: Element> Buffer<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn get_gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Waits for the device, and copies the elements to the host.
    ///
    /// # Errors
    /// If earlier work on the device failed.
    pub fn download_all(&self) -> Result<Vec<T>> {
        self.download_from(0)
    }

    /// As [`download_all`](Self::download_all), for the elements from the index `start` on.
    pub(crate) fn download_from(&self, start: usize) -> Result<Vec<T>> {
        let mut values = bytemuck::zeroed_vec::<T>(self.len.saturating_sub(start));
        if !values.is_empty() {
            let address = self.address + (start * size_of::<T>()) as u64;
            // SAFETY: the range ends with the buffer.
            unsafe {
                self.gpu.state.driver.read_bytes(address, bytemuck::cast_slice_mut(&mut values))
            }?;
        }
        Ok(values)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if self.owned_bytes > 0 {
            // SAFETY: this buffer is the allocation's only owner.
            unsafe { self.gpu.state.driver.free_bytes(self.address, self.owned_bytes) };
            self.gpu.release_budget(self.owned_bytes);
        }
    }
}
