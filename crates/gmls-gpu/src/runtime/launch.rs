//! Translation of a kernel on its first use, and its launch.

use std::{
    ffi::c_void,
    fmt::{Debug, Write},
    sync::{Arc, Mutex, PoisonError},
};

use cubecl::{
    Compiler,
    ir::{AddressType, StorageType},
    prelude::*,
};
use cubecl_cpp::{
    cuda::{CudaDialect, mma::CudaWmmaCompiler},
    shared::{CompilationOptions, CppCompiler, CppSupportedFeatures},
};

use super::{
    buffer::{Buffer, Element},
    driver::{ENTRY_POINT, LaunchGeometry},
    gpu::{CompiledKernel, Gpu},
};
use crate::{Error, Result, error::require_argument};

/// The number of blocks of a launch.
#[derive(Clone, Copy, Debug)]
pub(crate) enum LaunchSize {
    /// Enough for this many threads. The kernel must ignore the excess ones.
    Threads(usize),
    Blocks(usize),
}

impl LaunchSize {
    /// The threads per block: four warps, which leaves each thread the most registers.
    pub const BLOCK_SIZE: usize = 128;
}

/// The values of a launch's arguments.
#[derive(Default)]
pub(crate) struct Bindings {
    /// Identifies the kernel's variant.
    key: String,
    addresses: Vec<u64>,
    /// The type and the little-endian bytes of each scalar.
    scalars: Vec<(StorageType, [u8; 8])>,
    devices: Vec<Gpu>,
}

impl Bindings {
    pub fn add_buffer<T: Element>(&mut self, buffer: &Buffer<T>) {
        self.key.push_str(std::any::type_name::<T>());
        self.addresses.push(buffer.address);
        if !self.devices.iter().any(|gpu| gpu.is_same_device(&buffer.gpu)) {
            self.devices.push(buffer.gpu.clone());
        }
    }

    pub fn add_scalar<T: Element>(&mut self, value: T) {
        let mut bytes = [0; 8];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        self.scalars.push((T::cube_type(), bytes));
    }

    pub fn add_constant(&mut self, value: &impl Debug) {
        let _ = write!(self.key, " {value:?} ");
    }

    /// CubeCL's layout: one array per type, in the types' order, each padded to 8 bytes.
    fn pack_scalars(&mut self, total_bytes: usize) -> Vec<u64> {
        self.scalars.sort_by_key(|scalar| scalar.0);
        let mut bytes = Vec::with_capacity(total_bytes);
        for group in self.scalars.chunk_by(|a, b| a.0 == b.0) {
            group.iter().for_each(|(kind, value)| bytes.extend(&value[..kind.size()]));
            bytes.resize(bytes.len().next_multiple_of(8), 0);
        }
        bytes.resize(total_bytes.next_multiple_of(8), 0);
        bytemuck::pod_collect_to_vec(&bytes)
    }

    /// Launches the kernel, after compiling it from `define` if this variant is new.
    ///
    /// # Safety
    /// `define` declares the bound arguments in order, and the kernel stays within their bounds.
    pub unsafe fn launch_kernel(
        mut self,
        name: &'static str,
        size: LaunchSize,
        define: &mut dyn FnMut(&mut KernelBuilder),
    ) -> Result<()> {
        require_argument(self.devices.len() == 1, "every buffer", "on the same device")?;
        let block_count = match size {
            LaunchSize::Threads(count) => count.div_ceil(LaunchSize::BLOCK_SIZE),
            LaunchSize::Blocks(count) => count,
        };
        if block_count == 0 {
            return Ok(());
        }
        let gpu = self.devices.swap_remove(0);
        self.key.push_str(name);
        let entry = {
            let mut kernels = gpu.state.kernels.lock().unwrap_or_else(PoisonError::into_inner);
            Arc::clone(kernels.entry(std::mem::take(&mut self.key)).or_default())
        };
        let kernel = entry.get_or_init(|| compile_kernel(&gpu, name, define)).clone()?;
        let mut scalars = self.pack_scalars(kernel.scalar_bytes);
        let addresses = self.addresses.iter_mut().map(|address| (&raw mut *address).cast());
        let mut parameters: Vec<*mut c_void> =
            addresses.chain([scalars.as_mut_ptr().cast()]).collect();
        let geometry = LaunchGeometry {
            block_count: block_count as u32,
            block_size: LaunchSize::BLOCK_SIZE as u32,
            shared_bytes: kernel.shared_bytes,
        };
        // SAFETY: the parameters have the generated signature's layout; the rest is the caller's.
        unsafe { gpu.state.driver.launch_function(kernel.function, geometry, &mut parameters) }
    }
}

fn compile_kernel(
    gpu: &Gpu,
    name: &'static str,
    define: &mut dyn FnMut(&mut KernelBuilder),
) -> Result<CompiledKernel> {
    // CubeCL numbers its temporaries with a global counter, which each translation resets.
    static TRANSLATION: Mutex<()> = Mutex::new(());
    let guard = TRANSLATION.lock().unwrap_or_else(PoisonError::into_inner);
    let mut builder = KernelBuilder::new();
    AddressType::U32.register(&mut builder.scope);
    define(&mut builder);
    let settings = KernelSettings::default()
        .kernel_name(ENTRY_POINT)
        .cube_dim(CubeDim::new_1d(LaunchSize::BLOCK_SIZE as u32));
    let supports_features = CppSupportedFeatures { grid_constants: true, ..Default::default() };
    let options = CompilationOptions { supports_features, ..Default::default() };
    let index_type = AddressType::U32.unsigned_type();
    let kernel = CppCompiler::<CudaDialect<CudaWmmaCompiler>>::default()
        .compile(builder.build(settings), &options, ExecutionMode::Unchecked, index_type)
        .map_err(|error| Error::Compilation { kernel: name, log: error.to_string() })?;
    // NVRTC predefines all that the kernels use of this header, which needs the whole toolkit.
    let source = sort_declarations(&kernel.to_string().replace("#include <cuda_runtime.h>", ""));
    drop(guard);
    Ok(CompiledKernel {
        function: gpu.state.driver.compile_source(name, &source)?,
        shared_bytes: kernel.shared_memory_size() as u32,
        scalar_bytes: kernel.info.dynamic_meta_offset,
    })
}

/// CubeCL declares its mutable locals in a random order. NVRTC caches compiled kernels on disk by
/// their text, which must therefore be the same in every process.
fn sort_declarations(source: &str) -> String {
    let is_declaration = |line: &str| {
        line.split_once(' ')
            .is_some_and(|(_, name)| name.starts_with("l_mut_") && !name.contains(' '))
    };
    let mut lines = Vec::from_iter(source.lines());
    lines
        .chunk_by_mut(|a, b| is_declaration(a) && is_declaration(b))
        .for_each(|run| run.sort_unstable());
    lines.join("\n")
}

/// `launch!(size, kernel::<F>(arguments…))` runs a `#[cube]` function on the device of its buffers.
/// Each argument is an [`Argument`](super::Argument), and is evaluated more than once.
///
/// Kernels do not check indices. A function that launches one must itself ensure the lengths that
/// the kernel's documentation states.
macro_rules! launch {
    ($size:expr, $kernel:ident $(::<$($types:ty),*>)? ($($argument:expr),* $(,)?)) => {{
        let mut bindings = $crate::runtime::Bindings::default();
        $($crate::runtime::Argument::bind_value(&$argument, &mut bindings);)*
        let size = $size;
        let define: &mut dyn FnMut(&mut cubecl::prelude::KernelBuilder) = &mut |builder| {
            let expand = $kernel::expand$(::<$($types),*>)?;
            launch!(@declare builder, expand, [], $($argument,)*);
        };
        // SAFETY: one list gives the bindings and the declarations; the bounds are as stated above.
        unsafe { bindings.launch_kernel(stringify!($kernel), size, define) }
    }};
    (@declare $builder:ident, $expand:ident, [$($done:ident)*], $next:expr, $($rest:expr,)*) => {
        let declared = $crate::runtime::Argument::declare_parameter(&$next, $builder);
        launch!(@declare $builder, $expand, [$($done)* declared], $($rest,)*);
    };
    (@declare $builder:ident, $expand:ident, [$($done:ident)*],) => {
        $expand(&mut $builder.scope, $($done),*)
    };
}
pub(crate) use launch;
