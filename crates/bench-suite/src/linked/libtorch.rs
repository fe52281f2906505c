//! Initialisation of libtorch.

use anyhow::Result;
use gmls_nn::DeviceChoice;

use crate::cli::Device;

/// Loads CUDA if it may be used, and sets libtorch's threads. It must precede every other call into
/// libtorch, which looks for CUDA once.
pub fn start_libtorch(device: Device) -> Result<DeviceChoice> {
    // SAFETY: loading runs only the libraries' own initialisers, as linking them would.
    let load_library = |name: &str| unsafe { libloading::Library::new(name) }.map(std::mem::forget);
    if device != Device::Cpu && load_library("libcuda.so.1").is_ok() {
        // Without it no GPU is found, which `resolve_device` reports if one was requested.
        let _ = load_library("libtorch.so");
    }
    gmls_nn::set_threads(0)?;
    Ok(match device {
        Device::Auto => DeviceChoice::Auto,
        Device::Cpu => DeviceChoice::Cpu,
        Device::Cuda => DeviceChoice::Cuda,
    })
}
