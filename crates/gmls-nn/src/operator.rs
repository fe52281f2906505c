//! A differentiable sparse operator on tensors, on either backend.

use std::{
    collections::hash_map::{Entry, HashMap},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use gmls_gpu::{BlockMatrix, DeviceFloat};
use sciml_train::{
    BackwardContext, create_tensor_with, get_elements, record,
    tch::{Device, Kind, Tensor},
};

use crate::{
    Result, TensorGpu,
    device_csr::DeviceCsr,
    kernel::{BlockCsr, KernelFloat, find_row_maxima, multiply_contracting, multiply_expanding},
};

/// The implementation that evaluates an encoder or a pool.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Our own kernels on the CPU and on CUDA devices, and libtorch's operations on any other.
    #[default]
    Auto,
    /// libtorch's operations on every device.
    Libtorch,
    /// The CUDA kernels on [`TensorGpu::open_emulator`], for tests with tensors on the CPU.
    Emulator,
}

impl Backend {
    pub(crate) fn uses_rust_kernels(self, field: &Tensor) -> bool {
        self == Self::Auto && field.device() == Device::Cpu
    }

    /// The GPU whose kernels serve tensors on `device`, if any.
    pub(crate) fn select_gpu(self, device: Device) -> Option<TensorGpu> {
        match (self, device) {
            (Self::Auto, Device::Cuda(_)) => TensorGpu::open(device).ok(),
            (Self::Emulator, Device::Cpu) => TensorGpu::open_emulator().ok(),
            _ => None,
        }
    }
}

/// Evaluates `$body` with `$T` as the Rust type of the float kind `$kind`.
macro_rules! with_float_type {
    ($kind:expr, $T:ident => $body:expr) => {
        if $kind == sciml_train::tch::Kind::Float {
            type $T = f32;
            $body
        } else {
            type $T = f64;
            $body
        }
    };
}
pub(crate) use with_float_type;

/// The key is the device, and whether the matrix is transposed.
type GpuMatrices<T> = HashMap<(Device, bool), Arc<BlockMatrix<T>>>;

/// A matrix and its transpose in one precision.
#[derive(Debug, Default)]
pub(crate) struct MatrixCache<T> {
    host: [OnceLock<BlockCsr<T>>; 2],
    gpu: Mutex<GpuMatrices<T>>,
}

impl<T> MatrixCache<T> {
    fn lock_gpu_matrices(&self) -> MutexGuard<'_, GpuMatrices<T>> {
        self.gpu.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A float type for which a [`SparseOperator`] has a cache.
pub(crate) trait CachedFloat: KernelFloat + DeviceFloat {
    type OtherPrecision: CachedFloat;
    fn get_cache(operator: &SparseOperator) -> &MatrixCache<Self>;
}

impl CachedFloat for f32 {
    type OtherPrecision = f64;
    fn get_cache(operator: &SparseOperator) -> &MatrixCache<Self> {
        &operator.f32_cache
    }
}

impl CachedFloat for f64 {
    type OtherPrecision = f32;
    fn get_cache(operator: &SparseOperator) -> &MatrixCache<Self> {
        &operator.f64_cache
    }
}

/// E[row, column, q]. The transpose, the other precision and device copies are built on first use.
#[derive(Debug)]
pub(crate) struct SparseOperator {
    pub row_count: usize,
    pub column_count: usize,
    pub block_len: usize,
    f32_cache: MatrixCache<f32>,
    f64_cache: MatrixCache<f64>,
    /// The key is the device, the element type, and whether the matrix is transposed.
    device_cache: Mutex<HashMap<(Device, Kind, bool), DeviceCsr>>,
}

impl SparseOperator {
    fn from_shape(row_count: usize, column_count: usize, block_len: usize) -> Self {
        let (f32_cache, f64_cache, device_cache) = Default::default();
        Self { row_count, column_count, block_len, f32_cache, f64_cache, device_cache }
    }

    pub fn new<T: CachedFloat>(matrix: BlockCsr<T>) -> Arc<Self> {
        let operator =
            Self::from_shape(matrix.get_row_count(), matrix.column_count, matrix.block_len);
        T::get_cache(&operator).host[0].get_or_init(|| matrix);
        Arc::new(operator)
    }

    /// The matrix is downloaded only if a field on another device or of another type needs it.
    pub fn from_gpu_matrix<T: CachedFloat>(gpu: &TensorGpu, matrix: BlockMatrix<T>) -> Arc<Self> {
        let operator = Self::from_shape(
            matrix.get_row_count(),
            matrix.get_column_count(),
            matrix.get_block_len(),
        );
        T::get_cache(&operator)
            .lock_gpu_matrices()
            .insert((gpu.get_device(), false), matrix.into());
        Arc::new(operator)
    }

    pub fn get_matrix<T: CachedFloat>(&self, is_transposed: bool) -> Result<&BlockCsr<T>> {
        let cache = T::get_cache(self);
        if let Some(matrix) = cache.host[usize::from(is_transposed)].get() {
            return Ok(matrix);
        }
        let on_gpu = cache
            .lock_gpu_matrices()
            .iter()
            .find(|(key, _)| !key.1)
            .map(|entry| Arc::clone(entry.1));
        let matrix = match on_gpu {
            _ if is_transposed => self.get_matrix::<T>(false)?.to_transposed(),
            Some(matrix) => BlockCsr::from_row_major(&matrix.to_host()?),
            None => self.get_matrix::<T::OtherPrecision>(false)?.to_precision(),
        };
        Ok(cache.host[usize::from(is_transposed)].get_or_init(|| matrix))
    }

    pub fn get_gpu_matrix<T: CachedFloat>(
        &self,
        gpu: &TensorGpu,
        is_transposed: bool,
    ) -> Result<Arc<BlockMatrix<T>>> {
        let (cache, key) = (T::get_cache(self), (gpu.get_device(), is_transposed));
        if let Some(matrix) = cache.lock_gpu_matrices().get(&key) {
            return Ok(Arc::clone(matrix));
        }
        let matrix = match is_transposed {
            true => self.get_gpu_matrix::<T>(gpu, false)?.to_transposed()?,
            false => BlockMatrix::from_host(
                gpu.get_gpu(),
                &self.get_matrix::<T>(false)?.to_row_major()?,
            )?,
        };
        Ok(Arc::clone(cache.lock_gpu_matrices().entry(key).or_insert(matrix.into())))
    }

    /// Maps a contiguous field [column_count, B, C] to [row_count, block_len, B, C].
    pub fn multiply_field(self: &Arc<Self>, field: &Tensor, backend: Backend) -> Result<Tensor> {
        let (_, batch_size, channel_count) = field.size3()?;
        let product =
            self.record_product(&field.f_view([-1, batch_size * channel_count])?, false, backend)?;
        Ok(product.f_view([
            self.row_count as i64,
            self.block_len as i64,
            batch_size,
            channel_count,
        ])?)
    }

    fn record_product(
        self: &Arc<Self>,
        input: &Tensor,
        is_transposed: bool,
        backend: Backend,
    ) -> Result<Tensor> {
        let operator = Arc::clone(self);
        let backward = move |context: BackwardContext| -> Result<_> {
            let output_gradient = context.output_gradient.f_contiguous()?;
            Ok(vec![Some(operator.multiply_matrix(&output_gradient, !is_transposed, backend)?)])
        };
        let product = self.multiply_matrix(&input.f_detach()?, is_transposed, backend)?;
        Ok(record(&product, &[input], backward)?)
    }

    /// The maximum of a contiguous field [column_count, B, C] over the columns of each row.
    pub fn compute_maxima(&self, field: &Tensor, backend: Backend) -> Result<Tensor> {
        if !backend.uses_rust_kernels(field) {
            return self.run_on_device(field, false, DeviceCsr::compute_maxima);
        }
        let (_, batch_size, channel_count) = field.size3()?;
        let shape = [self.row_count as i64, batch_size, channel_count];
        let row_len = (batch_size * channel_count) as usize;
        let (indices, ()) = with_float_type!(field.f_kind()?, T => {
            // SAFETY: the slice is used only by this operation, which writes only to a new tensor.
            let (matrix, values) = (self.get_matrix(false)?, unsafe { get_elements::<T>(field) }?);
            create_tensor_with(&shape, |slots| {
                (find_row_maxima(matrix, values, row_len, slots), ())
            })
        })?;
        Ok(field.f_gather(0, &indices, false)?)
    }

    fn multiply_matrix(
        &self,
        input: &Tensor,
        is_transposed: bool,
        backend: Backend,
    ) -> Result<Tensor> {
        let row_len = input.size2()?.1;
        let row_count =
            if is_transposed { self.column_count } else { self.row_count * self.block_len };
        let (shape, row_len) = ([row_count as i64, row_len], row_len as usize);
        if let Some(gpu) = backend.select_gpu(input.device()) {
            let ([product], ()) = with_float_type!(input.f_kind()?, T => {
                let matrix = self.get_gpu_matrix::<T>(&gpu, is_transposed)?;
                gpu.run_kernel([input], [&shape], |[input], [output]| match is_transposed {
                    true => matrix.multiply_contracting(input, row_len, output),
                    false => matrix.multiply_expanding(input, row_len, output),
                })
            })?;
            return Ok(product);
        } else if !backend.uses_rust_kernels(input) {
            return self.run_on_device(input, is_transposed, DeviceCsr::multiply_matrix);
        }
        let (product, ()) = with_float_type!(input.f_kind()?, T => {
            let kernel = if is_transposed { multiply_contracting } else { multiply_expanding::<T> };
            // SAFETY: the slice is used only by this operation, which writes only to a new tensor.
            let (matrix, input) = (self.get_matrix(is_transposed)?, unsafe { get_elements(input) }?);
            create_tensor_with(&shape, |slots| (kernel(matrix, input, row_len, slots), ()))
        })?;
        Ok(product)
    }

    /// Runs `operation` with the matrix in the element type and on the device of `field`.
    fn run_on_device(
        &self,
        field: &Tensor,
        is_transposed: bool,
        operation: fn(&DeviceCsr, &Tensor) -> Result<Tensor>,
    ) -> Result<Tensor> {
        let mut cache = self.device_cache.lock().unwrap_or_else(PoisonError::into_inner);
        let (device, kind) = (field.device(), field.f_kind()?);
        let matrix = match cache.entry((device, kind, is_transposed)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(with_float_type!(kind, T => {
                DeviceCsr::new(self.get_matrix::<T>(is_transposed)?, is_transposed, device)
            })?),
        };
        operation(matrix, field)
    }
}

/// Stencils E[target, source, q] on a GPU, as a differentiable operation on tensors.
#[derive(Clone, Debug)]
pub struct GpuStencils {
    operator: Arc<SparseOperator>,
    backend: Backend,
}

impl GpuStencils {
    /// `matrix` must lie on `gpu`.
    pub fn new(gpu: &TensorGpu, matrix: BlockMatrix<f32>) -> Self {
        let backend =
            if gpu.get_device() == Device::Cpu { Backend::Emulator } else { Backend::Auto };
        Self { operator: SparseOperator::from_gpu_matrix(gpu, matrix), backend }
    }

    /// Maps `fields` [N, F] to [M, Q·F].
    ///
    /// # Errors
    /// If the shape or the device does not match.
    pub fn apply_stencils(&self, fields: &Tensor) -> Result<Tensor> {
        let product = self.operator.record_product(fields, false, self.backend)?;
        Ok(product.f_view([self.operator.row_count as i64, -1])?)
    }

    /// The adjoint, from `values` [M·Q, F] to [N, F].
    ///
    /// # Errors
    /// If the shape or the device does not match.
    pub fn apply_transposed(&self, values: &Tensor) -> Result<Tensor> {
        self.operator.record_product(values, true, self.backend)
    }
}
