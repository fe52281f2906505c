//! Checked allocation of large arrays.

use bytemuck::Zeroable;

use crate::{FileError, MAX_VALUES};

/// Allocates `count` zeros. Fails if they exceed the size of [`MAX_VALUES`] doubles or the memory.
pub(crate) fn allocate_zeros<T: Zeroable>(count: u64) -> Result<Vec<T>, FileError> {
    let max_count = if size_of::<T>() == 1 { 8 * MAX_VALUES } else { MAX_VALUES };
    let values = (count <= max_count).then(|| bytemuck::try_zeroed_vec(count as usize).ok());
    let mut values = values.flatten().ok_or(FileError::TooLarge { values: count })?;
    request_huge_pages(&mut values);
    Ok(values)
}

/// Faults on 4 KiB pages take longer than reading a file from the page cache.
#[cfg(target_os = "linux")]
fn request_huge_pages<T>(values: &mut [T]) {
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    let start = values.as_mut_ptr().cast::<u8>();
    let offset = start.align_offset(HUGE_PAGE_BYTES);
    let length = size_of_val(values).saturating_sub(offset) / HUGE_PAGE_BYTES * HUGE_PAGE_BYTES;
    if length > 0 {
        // SAFETY: the range lies within `values`, and this advice changes no contents.
        unsafe { libc::madvise(start.add(offset).cast(), length, libc::MADV_HUGEPAGE) };
    }
}

#[cfg(not(target_os = "linux"))]
fn request_huge_pages<T>(_: &mut [T]) {}
