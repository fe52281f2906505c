//! NVIDIA's driver and run-time compiler, loaded on first use.
//!
//! All work goes to the default stream of the device's primary context, which libtorch uses too.

use std::{
    ffi::{CStr, CString, c_void},
    ptr::null_mut,
};

use cudarc::{
    driver::sys::{self, CUdevice_attribute as Attribute, CUresult},
    nvrtc,
};

use super::driver::{Driver, ENTRY_POINT, LaunchGeometry};
use crate::{Error, Result};

/// The pool keeps freed memory for reuse, up to the device's total over this number.
const CACHED_MEMORY_DIVISOR: usize = 8;

/// It is never destroyed: each device has one for the life of the process.
#[derive(Debug)]
pub(super) struct CudaDriver {
    name: String,
    architecture: String,
    context: sys::CUcontext,
    pool: sys::CUmemoryPool,
}

// SAFETY: the handles are opaque, and the driver's API is thread-safe.
unsafe impl Send for CudaDriver {}
// SAFETY: as above.
unsafe impl Sync for CudaDriver {}

fn check_status(status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        error => Err(Error::Driver(format!("{error:?}"))),
    }
}

impl CudaDriver {
    pub fn open(index: usize) -> Result<Self> {
        let fail = |cause: &str| Err(Error::Unavailable { cause: cause.into() });
        // SAFETY: loading runs only the library's own initialisers, as linking it would.
        if !unsafe { sys::is_culib_present() } {
            return fail("NVIDIA's driver, libcuda.so.1, was not found");
        }
        // SAFETY: as above.
        if !unsafe { nvrtc::sys::is_culib_present() } {
            return fail("libnvrtc.so of CUDA 12 or 13 was not found on the library path");
        }
        Self::initialise_device(index)
            .or_else(|error| fail(&format!("device {index} did not start, as {error}")))
    }

    fn initialise_device(index: usize) -> Result<Self> {
        let (mut device, mut context, mut pool) = (0, null_mut(), null_mut());
        let (mut major, mut minor, mut total_bytes, mut name) = (0, 0, 0, [0; 256]);
        // SAFETY: each pointer refers to a local of the type and size that the call writes, and
        // zero is the documented default of every field of the pool's properties.
        unsafe {
            check_status(sys::cuInit(0))?;
            check_status(sys::cuDeviceGet(&mut device, index.try_into().unwrap_or(-1)))?;
            check_status(sys::cuDeviceGetName(name.as_mut_ptr(), name.len() as i32 - 1, device))?;
            check_status(sys::cuDeviceTotalMem_v2(&mut total_bytes, device))?;
            for (value, attribute) in [
                (&mut major, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                (&mut minor, Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
            ] {
                check_status(sys::cuDeviceGetAttribute(value, attribute, device))?;
            }
            check_status(sys::cuDevicePrimaryCtxRetain(&mut context, device))?;
            let mut properties: sys::CUmemPoolProps = std::mem::zeroed();
            properties.allocType = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
            properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
            properties.location.id = device;
            check_status(sys::cuMemPoolCreate(&mut pool, &properties))?;
            let mut threshold = (total_bytes / CACHED_MEMORY_DIVISOR) as u64;
            let attribute = sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
            check_status(sys::cuMemPoolSetAttribute(pool, attribute, (&raw mut threshold).cast()))?;
            let name = CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned();
            Ok(Self { name, architecture: format!("sm_{major}{minor}"), context, pool })
        }
    }

    /// Runs a call of the driver in this device's context, and restores the thread's own.
    fn call_in_context(&self, call: impl FnOnce() -> CUresult) -> CUresult {
        // SAFETY: the context is retained for the life of the process.
        let status = unsafe { sys::cuCtxPushCurrent_v2(self.context) };
        if status != CUresult::CUDA_SUCCESS {
            return status;
        }
        let status = call();
        // SAFETY: it pops the context that was just pushed, into a local.
        unsafe { sys::cuCtxPopCurrent_v2(&mut null_mut()) };
        status
    }
}

/// Machine code for `architecture`, which a driver older than the compiler still loads.
fn compile_binary(source: &str, architecture: &str) -> Result<Vec<u8>, String> {
    let source = CString::new(source).map_err(|error| error.to_string())?;
    let program =
        nvrtc::result::create_program(&source, None).map_err(|error| error.to_string())?;
    // SAFETY: the program is live until its destruction at the end, the buffer has the size that
    // the compiler reports, and the log ends with a null byte.
    unsafe {
        let (mut binary, mut size) = (Vec::new(), 0);
        let result = nvrtc::result::compile_program(program, &[format!("-arch={architecture}")])
            .and_then(|()| nvrtc::sys::nvrtcGetCUBINSize(program, &mut size).result())
            .and_then(|()| {
                binary.resize(size, 0u8);
                nvrtc::sys::nvrtcGetCUBIN(program, binary.as_mut_ptr().cast()).result()
            })
            .map_err(|error| match nvrtc::result::get_program_log(program) {
                Ok(log) => format!("{error} {}", CStr::from_ptr(log.as_ptr()).to_string_lossy()),
                Err(_) => error.to_string(),
            });
        let _ = nvrtc::result::destroy_program(program);
        result.map(|()| binary)
    }
}

impl Driver for CudaDriver {
    fn get_name(&self) -> String {
        self.name.clone()
    }

    fn get_free_bytes(&self) -> Result<usize> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: both pointers refer to locals.
        let query = || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) };
        check_status(self.call_in_context(query))?;
        Ok(free)
    }

    fn allocate_bytes(&self, bytes: usize) -> Result<u64> {
        let mut address = 0;
        // SAFETY: the pointer refers to a local, and the pool is never destroyed.
        let allocate =
            || unsafe { sys::cuMemAllocFromPoolAsync(&mut address, bytes, self.pool, null_mut()) };
        match self.call_in_context(allocate) {
            CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(Error::OutOfMemory { bytes }),
            status => check_status(status).map(|()| address),
        }
    }

    unsafe fn free_bytes(&self, address: u64, _: usize) {
        // SAFETY: the caller's guarantee. The release follows all work that was queued before it.
        self.call_in_context(|| unsafe { sys::cuMemFreeAsync(address, null_mut()) });
    }

    unsafe fn zero_bytes(&self, address: u64, bytes: usize) -> Result<()> {
        // SAFETY: the caller's guarantee.
        check_status(
            self.call_in_context(|| unsafe { sys::cuMemsetD8Async(address, 0, bytes, null_mut()) }),
        )
    }

    unsafe fn write_bytes(&self, address: u64, source: &[u8]) -> Result<()> {
        let (pointer, bytes) = (source.as_ptr().cast(), source.len());
        // SAFETY: the caller's guarantee. The call returns once it has read `source`.
        check_status(
            self.call_in_context(|| unsafe { sys::cuMemcpyHtoD_v2(address, pointer, bytes) }),
        )
    }

    unsafe fn read_bytes(&self, address: u64, destination: &mut [u8]) -> Result<()> {
        let (pointer, bytes) = (destination.as_mut_ptr().cast(), destination.len());
        // SAFETY: the caller's guarantee. The call returns once it has written `destination`.
        check_status(
            self.call_in_context(|| unsafe { sys::cuMemcpyDtoH_v2(pointer, address, bytes) }),
        )
    }

    fn compile_source(&self, kernel: &'static str, source: &str) -> Result<usize> {
        let binary = compile_binary(source, &self.architecture)
            .map_err(|log| Error::Compilation { kernel, log })?;
        let (mut module, mut function) = (null_mut(), null_mut());
        let name = CString::new(ENTRY_POINT).unwrap_or_default();
        // SAFETY: `binary` is the compiler's output, and the results are written to locals.
        check_status(self.call_in_context(|| unsafe {
            match sys::cuModuleLoadData(&mut module, binary.as_ptr().cast()) {
                CUresult::CUDA_SUCCESS => {
                    sys::cuModuleGetFunction(&mut function, module, name.as_ptr())
                }
                error => error,
            }
        }))?;
        Ok(function as usize)
    }

    unsafe fn launch_function(
        &self,
        function: usize,
        LaunchGeometry { block_count, block_size, shared_bytes }: LaunchGeometry,
        parameters: &mut [*mut c_void],
    ) -> Result<()> {
        let (function, parameters) = (function as sys::CUfunction, parameters.as_mut_ptr());
        let (stream, options) = (null_mut(), null_mut());
        // SAFETY: the caller's guarantee.
        check_status(self.call_in_context(|| unsafe {
            sys::cuLaunchKernel(
                function,
                block_count,
                1,
                1,
                block_size,
                1,
                1,
                shared_bytes,
                stream,
                parameters,
                options,
            )
        }))
    }

    fn wait_until_idle(&self) -> Result<()> {
        // SAFETY: the default stream always exists.
        check_status(self.call_in_context(|| unsafe { sys::cuStreamSynchronize(null_mut()) }))
    }
}
