//! The kernels of `gmls-gpu` on libtorch's tensors.
//!
//! Both libraries queue their work on the device's default stream, the only one that `tch` can
//! select. So a kernel reads and writes tensors in place, with no copy and no synchronisation.

use gmls_gpu::{Buffer, DeviceCloud, Element, Gpu};
use sciml_train::{
    DeviceChoice, require_parameter,
    tch::{self, Device, Kind, Tensor},
};

use crate::Result;

/// A [`Gpu`], and the device of the tensors that lie in its memory.
#[derive(Clone, Debug)]
pub struct TensorGpu {
    gpu: Gpu,
    device: Device,
}

impl TensorGpu {
    /// A CUDA device.
    ///
    /// # Errors
    /// If `device` is of another kind, or cannot be used.
    pub fn open(device: Device) -> Result<Self> {
        let Device::Cuda(index) = device else {
            return Err(gmls_gpu::Error::Unsupported("devices other than CUDA").into());
        };
        DeviceChoice::Cuda.resolve_device()?;
        Ok(Self { gpu: Gpu::open(index)?, device })
    }

    /// [`Gpu::open_emulator`], with tensors on the CPU.
    ///
    /// # Errors
    /// As for that.
    pub fn open_emulator() -> Result<Self> {
        Ok(Self { gpu: Gpu::open_emulator()?, device: Device::Cpu })
    }

    /// The device of its tensors.
    pub fn get_device(&self) -> Device {
        self.device
    }

    pub(crate) fn get_gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Runs `kernel` on the memory of `inputs` and of new tensors of `output_shapes`, which it must
    /// write completely.
    pub(crate) fn run_kernel<T, U, R, const INPUTS: usize, const OUTPUTS: usize>(
        &self,
        inputs: [&Tensor; INPUTS],
        output_shapes: [&[i64]; OUTPUTS],
        kernel: impl FnOnce([&Buffer<T>; INPUTS], [&mut Buffer<U>; OUTPUTS]) -> gmls_gpu::Result<R>,
    ) -> Result<([Tensor; OUTPUTS], R)>
    where
        T: Element + tch::kind::Element,
        U: Element + tch::kind::Element,
    {
        let inputs = try_map(inputs, |input| {
            let (found, expected) = ((input.f_kind()?, input.device()), (T::KIND, self.device));
            let name = "a tensor's type and device";
            require_parameter(
                found == expected,
                name,
                format_args!("{found:?}"),
                format_args!("{expected:?}"),
            )?;
            Ok(input.f_contiguous()?)
        })?;
        let outputs =
            try_map(output_shapes, |shape| Ok(Tensor::f_empty(shape, (U::KIND, self.device))?))?;
        let input_buffers = try_map(inputs.each_ref(), |tensor| self.borrow_tensor(tensor))?;
        let mut output_buffers = try_map(outputs.each_ref(), |tensor| self.borrow_tensor(tensor))?;
        let result = kernel(input_buffers.each_ref(), output_buffers.each_mut())?;
        Ok((outputs, result))
    }

    /// Only for [`run_kernel`](Self::run_kernel), which checks the tensor and outlives the buffer.
    fn borrow_tensor<T: Element>(&self, tensor: &Tensor) -> Result<Buffer<T>> {
        let (address, len) = (tensor.data_ptr() as u64, tensor.numel());
        // libtorch's lazy zero tensors have elements but no storage.
        require_parameter(address != 0 || len == 0, "a tensor's storage", "absent", "allocated")?;
        // SAFETY: the tensor is contiguous, of type `T` and on this device, and libtorch orders its
        // accesses and its release on the default stream.
        Ok(unsafe { self.gpu.borrow_memory(address, len) }?)
    }

    /// Copies a buffer on this device to a tensor of `shape`, with elements of the type `U`.
    ///
    /// # Errors
    /// If the lengths or the devices differ.
    pub fn copy_to_tensor<T: Element, U: Element + tch::kind::Element>(
        &self,
        buffer: &Buffer<T>,
        shape: &[usize],
    ) -> Result<Tensor> {
        let shape = Vec::from_iter(shape.iter().map(|&len| len as i64));
        let ([tensor], ()) = self.run_kernel::<U, U, _, 0, 1>([], [&shape], |[], [output]| {
            buffer.convert_into(output)
        })?;
        Ok(tensor)
    }

    /// A snapshot of `positions` [N, d] on this device, with one period per axis.
    ///
    /// # Errors
    /// As for [`DeviceCloud::new`].
    pub fn create_cloud(&self, positions: &Tensor, periods: &[f64]) -> Result<DeviceCloud> {
        let dimension = positions.size2()?.1 as usize;
        require_parameter(
            periods.len() == dimension,
            "the number of periods",
            periods.len(),
            dimension,
        )?;
        let precision = if positions.f_kind()? == Kind::Float { f32::EPSILON.into() } else { 0.0 };
        let positions = positions.f_detach()?.f_to_kind(Kind::Double)?;
        let ([], coordinates) =
            self.run_kernel::<f64, f64, _, 1, 0>([&positions], [], |[input], []| {
                input.to_converted()
            })?;
        Ok(DeviceCloud::new(coordinates, periods)?.with_precision(precision))
    }
}

fn try_map<T, U, const N: usize>(items: [T; N], map: impl FnMut(T) -> Result<U>) -> Result<[U; N]> {
    let results: Vec<U> = items.into_iter().map(map).collect::<Result<_>>()?;
    Ok(results.try_into().unwrap_or_else(|_| unreachable!("there is one result per item")))
}
