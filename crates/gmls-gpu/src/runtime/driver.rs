//! What a device must provide.

use std::{ffi::c_void, fmt::Debug};

use crate::Result;

/// The name of the entry point in every generated source.
pub(super) const ENTRY_POINT: &str = "run_kernel";

/// The geometry of one launch.
#[derive(Clone, Copy, Debug)]
pub(super) struct LaunchGeometry {
    pub block_count: u32,
    pub block_size: u32,
    pub shared_bytes: u32,
}

/// All operations of a driver take effect in the order of the calls.
pub(super) trait Driver: Debug + Send + Sync {
    fn get_name(&self) -> String;

    fn get_free_bytes(&self) -> Result<usize>;

    /// Uninitialised memory of at least one byte.
    fn allocate_bytes(&self, bytes: usize) -> Result<u64>;

    /// # Safety
    /// `address` and `bytes` are those of an allocation that is not used again.
    unsafe fn free_bytes(&self, address: u64, bytes: usize);

    /// # Safety
    /// `address` is valid for writes of `bytes`.
    unsafe fn zero_bytes(&self, address: u64, bytes: usize) -> Result<()>;

    /// # Safety
    /// `address` is valid for writes of the slice's length.
    unsafe fn write_bytes(&self, address: u64, source: &[u8]) -> Result<()>;

    /// # Safety
    /// `address` is valid for reads of the slice's length.
    unsafe fn read_bytes(&self, address: u64, destination: &mut [u8]) -> Result<()>;

    /// Compiles CUDA C++, and returns a handle that is valid as long as the driver.
    fn compile_source(&self, kernel: &'static str, source: &str) -> Result<usize>;

    /// # Safety
    /// `function` came from `compile_source`, `parameters` point to its arguments, and it accesses
    /// only valid memory with them.
    unsafe fn launch_function(
        &self,
        function: usize,
        geometry: LaunchGeometry,
        parameters: &mut [*mut c_void],
    ) -> Result<()>;

    fn wait_until_idle(&self) -> Result<()>;
}
