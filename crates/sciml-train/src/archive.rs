//! Named tensors and a versioned description, as one safetensors file.

use std::collections::BTreeMap;

use safetensors::{Dtype, tensor::TensorView};
use sciml_base::model_container::{ContainerError, ContainerFormat};
use serde::{Serialize, de::DeserializeOwned};
use tch::{Device, Kind, Tensor, nn::VarStore};

use crate::{Error, Result};

const DTYPES: [(Kind, Dtype); 3] =
    [(Kind::Float, Dtype::F32), (Kind::Double, Dtype::F64), (Kind::Int64, Dtype::I64)];

/// Tensors by name.
pub type Tensors = BTreeMap<String, Tensor>;

/// A file format. Its metadata key `sciml` holds a JSON object of `format`, `version` and
/// `description`.
#[derive(Clone, Copy, Debug)]
pub struct Format {
    /// The format's name, as stored and as shown in error messages.
    pub name: &'static str,
    /// The version that is written, and the newest that is read.
    pub version: u64,
}

impl Format {
    /// Creates the error for an invalid file of this format.
    pub fn create_damaged_error(self, reason: impl ToString) -> Error {
        Error::Damaged { format: self.name, reason: reason.to_string() }
    }

    /// Serializes `description` and `tensors`.
    ///
    /// # Errors
    /// If a tensor is not of `f32`, `f64` or `i64`.
    pub fn serialize_tensors(
        self,
        description: &impl Serialize,
        tensors: &Tensors,
    ) -> Result<Vec<u8>> {
        let buffers = tensors.values().map(copy_to_bytes).collect::<Result<Vec<_>>>()?;
        let views = buffers
            .iter()
            .map(|(dtype, shape, bytes)| TensorView::new(*dtype, shape.clone(), bytes));
        let views = views
            .collect::<Result<Vec<_>, _>>()
            .map_err(|error| self.create_damaged_error(error))?;
        let description =
            serde_json::to_value(description).map_err(|error| self.create_damaged_error(error))?;
        ContainerFormat { name: self.name, version: self.version }
            .serialize_container([("description", description)], tensors.keys().zip(views))
            .map_err(|error| self.create_damaged_error(error))
    }

    /// Parses the description and the tensors, which are loaded onto the CPU.
    ///
    /// # Errors
    /// If `bytes` are damaged, of another format or of a newer version.
    pub fn deserialize_tensors<D: DeserializeOwned>(self, bytes: &[u8]) -> Result<(D, Tensors)> {
        let Self { name: format, version: supported } = self;
        let (header, arrays) = ContainerFormat { name: format, version: supported }
            .parse_container(bytes)
            .map_err(|error| match error {
                ContainerError::Damaged(reason) => self.create_damaged_error(reason),
                ContainerError::NewerVersion { found } => {
                    Error::NewerFormat { format, found, supported }
                }
            })?;
        let description = D::deserialize(&header["description"])
            .map_err(|error| self.create_damaged_error(error))?;
        let load_tensor = |(name, view): (String, TensorView)| {
            let kind = DTYPES.iter().find(|pair| pair.1 == view.dtype());
            let kind = kind
                .ok_or_else(|| self.create_damaged_error(format!("{name} is {}", view.dtype())))?
                .0;
            let shape: Vec<i64> = view.shape().iter().map(|&len| len as i64).collect();
            Ok((name, Tensor::f_from_data_size(view.data(), &shape, kind)?))
        };
        Ok((description, arrays.tensors().into_iter().map(load_tensor).collect::<Result<_>>()?))
    }

    /// Overwrites each tensor of `destination` with the tensor of `source` that has the same name
    /// preceded by `prefix`.
    ///
    /// # Errors
    /// If a tensor is missing from `source`, or has another shape.
    pub fn restore_tensors(
        self,
        source: &Tensors,
        prefix: &str,
        destination: &Tensors,
    ) -> Result<()> {
        for (name, tensor) in destination {
            let (name, shape) = (format!("{prefix}{name}"), tensor.size());
            let stored = source.get(&name).filter(|stored| stored.size() == shape);
            let create_missing_error =
                || self.create_damaged_error(format!("it has no tensor {name} of shape {shape:?}"));
            tensor.f_detach()?.f_copy_(stored.ok_or_else(create_missing_error)?)?;
        }
        Ok(())
    }
}

/// Aliases of all variables of `store`, trainable or not.
pub fn collect_variables(store: &VarStore) -> Tensors {
    store.variables().into_iter().collect()
}

fn copy_to_bytes(tensor: &Tensor) -> Result<(Dtype, Vec<usize>, Vec<u8>)> {
    let found = tensor.f_kind()?;
    let dtype = DTYPES.iter().find(|pair| pair.0 == found).ok_or_else(|| Error::Kind {
        name: "tensor to save",
        found,
        expected: "Float, Double or Int64".into(),
    })?;
    let contiguous = tensor.f_detach()?.f_to_device(Device::Cpu)?.f_contiguous()?;
    let mut bytes = vec![0; contiguous.numel() * found.elt_size_in_bytes()];
    contiguous.f_copy_data_u8(&mut bytes, contiguous.numel())?;
    Ok((dtype.1, contiguous.size().iter().map(|&len| len as usize).collect(), bytes))
}
