//! Writes to arbitrary elements of one slice from many threads.

use std::{
    marker::PhantomData,
    sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed},
};

use bytemuck::Pod;

/// Targets are solved in spatial order and stored in the caller's, so jobs cannot own subslices.
/// Relaxed atomic stores compile to plain stores, and cannot race even if two jobs write one index.
#[derive(Clone, Copy)]
pub(crate) struct Scatter<'a, T> {
    /// The slice, if `T` has 4 bytes.
    words_32: &'a [AtomicU32],
    /// The slice, if `T` has a multiple of 8 bytes.
    words_64: &'a [AtomicU64],
    element: PhantomData<fn(T)>,
}

impl<'a, T: Pod> Scatter<'a, T> {
    /// # Panics
    /// If `values` is not aligned for atomic access, which is impossible on 64-bit targets.
    #[allow(unsafe_code)]
    pub fn new(values: &'a mut [T]) -> Self {
        const { assert!(size_of::<T>() == 4 || size_of::<T>().is_multiple_of(8)) };
        let (byte_count, element) = (size_of_val(values), PhantomData);
        // SAFETY: `values` is borrowed exclusively for 'a, so it is accessed only through the
        // atomics. `T: Pod` and the atomic integers have no padding and are valid for every bit
        // pattern, so the transmutation is valid in both directions.
        let (words_32, words_64): (&[AtomicU32], &[AtomicU64]) = unsafe {
            match size_of::<T>() {
                4 => (values.align_to_mut().1, &[]),
                _ => (&[], values.align_to_mut().1),
            }
        };
        assert_eq!(size_of_val(words_32) + size_of_val(words_64), byte_count, "misaligned slice");
        Self { words_32, words_64, element }
    }

    #[inline(always)]
    pub fn write_at(self, index: usize, value: T) {
        let bytes = bytemuck::bytes_of(&value);
        if size_of::<T>() == 4 {
            return self.words_32[index].store(bytemuck::pod_read_unaligned(bytes), Relaxed);
        }
        let words = bytes.as_chunks::<8>().0;
        for (offset, &word) in words.iter().enumerate() {
            self.words_64[index * words.len() + offset].store(u64::from_ne_bytes(word), Relaxed);
        }
    }

    /// Writes `values` at `start`, `start + stride`, and so on.
    #[inline(always)]
    pub fn write_strided(self, start: usize, stride: usize, values: &[T]) {
        for (index, &value) in values.iter().enumerate() {
            self.write_at(start + index * stride, value);
        }
    }
}
