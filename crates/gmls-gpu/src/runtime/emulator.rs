//! A software device: the generated CUDA C++, compiled by the host's `c++` and run on host memory.

use std::{
    alloc::{Layout, alloc, dealloc},
    error::Error as StdError,
    ffi::c_void,
    process::Command,
};

use super::driver::{Driver, ENTRY_POINT, LaunchGeometry};
use crate::{Error, Result};

const PRELUDE: &str = include_str!("emulator.h");

/// The free memory that it reports.
const CAPACITY_BYTES: usize = 4 << 30;

type GridFunction = unsafe extern "C" fn(u32, u32, bool, *mut *mut c_void);

#[derive(Debug)]
pub(super) struct Emulator;

fn get_layout(bytes: usize) -> Result<Layout> {
    Layout::from_size_align(bytes, 16).map_err(|_| Error::OutOfMemory { bytes })
}

/// The library stays loaded for the life of the process.
fn build_library(source: &str) -> Result<GridFunction, Box<dyn StdError>> {
    let directory = tempfile::tempdir()?;
    let (input, library) =
        (directory.path().join("kernel.cpp"), directory.path().join("kernel.so"));
    let epilogue = format!("static void run_thread() {{ call_kernel({ENTRY_POINT}); }}");
    std::fs::write(&input, [PRELUDE, source, &epilogue].join("\n"))?;
    let output = Command::new("c++")
        .args(["-std=c++17", "-O1", "-fno-strict-aliasing", "-shared", "-fPIC", "-w", "-o"])
        .args([&library, &input])
        .output()?;
    if !output.status.success() {
        return Err(String::from_utf8_lossy(&output.stderr).into());
    }
    // SAFETY: the library was just built from the prelude, which defines `run_grid` with this type.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(&library)?));
        Ok(*library.get::<GridFunction>("run_grid")?)
    }
}

impl Driver for Emulator {
    fn get_name(&self) -> String {
        "the emulator".into()
    }

    fn get_free_bytes(&self) -> Result<usize> {
        Ok(CAPACITY_BYTES)
    }

    fn allocate_bytes(&self, bytes: usize) -> Result<u64> {
        // SAFETY: `bytes` is not zero.
        let pointer = unsafe { alloc(get_layout(bytes)?) };
        if pointer.is_null() {
            return Err(Error::OutOfMemory { bytes });
        }
        // SAFETY: the allocation has this size. The pattern is NaN, which exposes unwritten values.
        unsafe { pointer.write_bytes(0xFF, bytes) };
        Ok(pointer as u64)
    }

    unsafe fn free_bytes(&self, address: u64, bytes: usize) {
        if let Ok(layout) = get_layout(bytes) {
            // SAFETY: the caller's guarantee.
            unsafe { dealloc(address as *mut u8, layout) };
        }
    }

    unsafe fn zero_bytes(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's guarantee.
        unsafe { (address as *mut u8).write_bytes(0, bytes) };
        Ok(())
    }

    unsafe fn write_bytes(&self, address: u64, source: &[u8]) -> Result<()> {
        // SAFETY: the caller's guarantee.
        unsafe { source.as_ptr().copy_to(address as *mut u8, source.len()) };
        Ok(())
    }

    unsafe fn read_bytes(&self, address: u64, destination: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's guarantee.
        unsafe { destination.as_mut_ptr().copy_from(address as *const u8, destination.len()) };
        Ok(())
    }

    fn compile_source(&self, kernel: &'static str, source: &str) -> Result<usize> {
        let function = build_library(source);
        Ok(function.map_err(|error| Error::Compilation { kernel, log: error.to_string() })?
            as usize)
    }

    unsafe fn launch_function(
        &self,
        function: usize,
        LaunchGeometry { block_count, block_size, shared_bytes }: LaunchGeometry,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        // SAFETY: the caller's guarantee. Only kernels with shared memory have barriers.
        unsafe {
            let run_grid = std::mem::transmute::<usize, GridFunction>(function);
            run_grid(block_count, block_size, shared_bytes > 0, parameters.as_mut_ptr());
        }
        Ok(())
    }

    fn wait_until_idle(&self) -> Result<()> {
        Ok(())
    }
}
