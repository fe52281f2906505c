//! A handle to a device.

use std::{
    collections::{BTreeMap, HashMap, btree_map::Entry},
    fmt,
    sync::{
        Arc, Mutex, OnceLock, PoisonError,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{cuda::CudaDriver, driver::Driver, emulator::Emulator};
use crate::{Error, Result};

/// A kernel that is ready to launch.
#[derive(Clone, Copy, Debug)]
pub(super) struct CompiledKernel {
    pub function: usize,
    pub shared_bytes: u32,
    /// The size of the last parameter, which holds all scalars.
    pub scalar_bytes: usize,
}

/// What all handles to one device share.
pub(super) struct DeviceState {
    pub driver: Box<dyn Driver>,
    /// By the kernel's name, argument types and constants.
    pub kernels: Mutex<HashMap<String, Arc<OnceLock<Result<CompiledKernel>>>>>,
}

/// A GPU, with its compiled kernels. Clones are cheap. Each kernel is compiled on its first use
/// with given settings, once per process.
#[derive(Clone)]
pub struct Gpu {
    pub(super) state: Arc<DeviceState>,
    /// The bytes that may still be allocated through this handle and its clones.
    remaining_bytes: Arc<AtomicUsize>,
}

impl Gpu {
    /// The CUDA device of this index, from 0.
    ///
    /// # Errors
    /// [`Error::Unavailable`] if the driver, NVRTC or the device is missing.
    pub fn open(index: usize) -> Result<Self> {
        Self::open_cached(Some(index))
    }

    /// A software device that runs the same kernels on one thread of the CPU, for tests. Its
    /// addresses are the host's. It compiles them with the system's `c++`.
    ///
    /// # Errors
    /// None yet: a missing compiler is reported by the first kernel.
    pub fn open_emulator() -> Result<Self> {
        Self::open_cached(None)
    }

    fn open_cached(index: Option<usize>) -> Result<Self> {
        static DEVICES: Mutex<BTreeMap<Option<usize>, Gpu>> = Mutex::new(BTreeMap::new());
        match DEVICES.lock().unwrap_or_else(PoisonError::into_inner).entry(index) {
            Entry::Occupied(entry) => Ok(entry.get().clone()),
            Entry::Vacant(entry) => {
                let driver: Box<dyn Driver> = match index {
                    Some(index) => Box::new(CudaDriver::open(index)?),
                    None => Box::new(Emulator),
                };
                let state = Arc::new(DeviceState { driver, kernels: Mutex::default() });
                let remaining_bytes = Arc::new(usize::MAX.into());
                Ok(entry.insert(Self { state, remaining_bytes }).clone())
            }
        }
    }

    /// A handle through which at most `bytes` are allocated at a time.
    #[must_use]
    pub fn with_memory_limit(&self, bytes: usize) -> Self {
        Self { state: Arc::clone(&self.state), remaining_bytes: Arc::new(bytes.into()) }
    }

    /// The device's name.
    pub fn get_name(&self) -> String {
        self.state.driver.get_name()
    }

    /// The free memory, within the limit.
    ///
    /// # Errors
    /// If the driver fails.
    pub fn get_free_bytes(&self) -> Result<usize> {
        Ok(self.state.driver.get_free_bytes()?.min(self.remaining_bytes.load(Relaxed)))
    }

    /// Waits for all queued work.
    ///
    /// # Errors
    /// If any of it failed.
    pub fn wait_until_idle(&self) -> Result<()> {
        self.state.driver.wait_until_idle()
    }

    pub(super) fn is_same_device(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.state, &other.state)
    }

    pub(super) fn allocate_bytes(&self, bytes: usize) -> Result<u64> {
        self.remaining_bytes
            .fetch_update(Relaxed, Relaxed, |remaining| remaining.checked_sub(bytes))
            .map_err(|_| Error::OutOfMemory { bytes })?;
        self.state.driver.allocate_bytes(bytes).inspect_err(|_| self.release_budget(bytes))
    }

    pub(super) fn release_budget(&self, bytes: usize) {
        self.remaining_bytes.fetch_add(bytes, Relaxed);
    }
}

impl fmt::Debug for Gpu {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "Gpu({})", self.get_name())
    }
}
