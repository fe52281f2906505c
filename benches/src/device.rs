//! The option `--device` of the programs that are compared with PyTorch.

use anyhow::{Result, bail};
use gmls_nn::{
    DeviceChoice,
    tch::{Cuda, Device},
};

/// The arguments before a final `--device NAME`, and where libtorch's operations are to run
/// instead of the Rust kernels. `libtorch` runs the code of `cuda` on the CPU.
pub fn parse_arguments() -> Result<(Vec<String>, Option<Device>)> {
    let mut arguments: Vec<String> = std::env::args().skip(1).collect();
    let option = arguments
        .split_off(arguments.iter().position(|word| word == "--device").unwrap_or(arguments.len()));
    let device = match option.get(1).map_or("cpu", String::as_str) {
        "cpu" => None,
        "libtorch" => Some(Device::Cpu),
        "cuda" => {
            // SAFETY: loading runs only the library's own initialisers, as linking it would.
            std::mem::forget(unsafe { libloading::Library::new("libtorch.so") }?);
            Some(DeviceChoice::Cuda.resolve_device()?)
        }
        other => bail!("the device is {other}, but it must be cpu, cuda or libtorch"),
    };
    Ok((arguments, device))
}

/// Waits until the device has finished all queued work.
pub fn synchronise_device(device: Device) {
    if let Device::Cuda(index) = device {
        Cuda::synchronize(index as i64);
    }
}
