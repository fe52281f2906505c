//! The file format of all dynamics models: safetensors with a versioned JSON description.

use std::{collections::BTreeMap, io::Write, path::Path};

use ndarray::{Array, ArrayD, ArrayView, Axis, Dimension, IxDyn};
use num_complex::Complex64;
use safetensors::{Dtype, tensor::TensorView};
use sciml_base::{atomic_write::write_atomically, model_container::ContainerError};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{ModelFileError, Number, model_file_error::FORMAT};

type Result<T> = std::result::Result<T, ModelFileError>;

/// The contents of a model file: the model's name, a description and named arrays.
///
/// A complex array is stored with a last axis of length 2, for its real and imaginary parts.
#[derive(Clone, Debug)]
pub struct ModelFile {
    model_name: String,
    description: Value,
    arrays: BTreeMap<String, ArrayD<f64>>,
}

fn get_stored_shape<A: Number>(shape: &[usize]) -> IxDyn {
    IxDyn(&[shape, if A::IS_REAL { &[] } else { &[2] }].concat())
}

impl ModelFile {
    /// A model without arrays.
    ///
    /// # Errors
    /// If `description` cannot be serialized as JSON.
    pub fn new(model_name: &str, description: &impl Serialize) -> Result<Self> {
        let description = serde_json::to_value(description).map_err(ModelFileError::from_defect)?;
        Ok(Self { model_name: model_name.into(), description, arrays: BTreeMap::new() })
    }

    /// Adds an array.
    pub fn with_array<A: Number, D: Dimension>(
        mut self,
        name: &str,
        array: ArrayView<A, D>,
    ) -> Self {
        let array = array.as_standard_layout();
        let parts = bytemuck::cast_slice(array.as_slice().expect("the layout is standard"));
        let stored = ArrayD::from_shape_vec(get_stored_shape::<A>(array.shape()), parts.to_vec());
        self.arrays.insert(name.into(), stored.expect("the lengths agree"));
        self
    }

    /// The model's name.
    pub fn get_model_name(&self) -> &str {
        &self.model_name
    }

    /// Deserializes the description.
    ///
    /// # Errors
    /// If the file holds another model than `model_name`, or the description is not a `T`.
    pub fn parse_description<T: DeserializeOwned>(&self, model_name: &str) -> Result<T> {
        if self.model_name != model_name {
            let reason = format!("it holds the model {}, not {model_name}", self.model_name);
            return Err(ModelFileError::from_defect(reason));
        }
        T::deserialize(&self.description).map_err(ModelFileError::from_defect)
    }

    /// A copy of an array.
    ///
    /// # Errors
    /// If the array is missing, not finite or not of this `shape`.
    pub fn get_array<A: Number, D: Dimension>(&self, name: &str, shape: D) -> Result<Array<A, D>> {
        let shape = get_stored_shape::<A>(shape.slice());
        let is_valid = |array: &&ArrayD<f64>| {
            array.shape() == shape.slice() && array.iter().all(|value| value.is_finite())
        };
        let stored = self.arrays.get(name).filter(is_valid).ok_or_else(|| {
            ModelFileError::from_defect(format!("it has no finite array {name} of shape {shape:?}"))
        })?;
        let array = match A::IS_REAL {
            true => stored.mapv(Into::into),
            false => stored.map_axis(Axis(shape.ndim() - 1), |parts| {
                A::from_complex(Complex64::new(parts[0], parts[1]))
            }),
        };
        array.into_dimensionality().map_err(ModelFileError::from_defect)
    }

    /// The bytes of the file.
    ///
    /// # Errors
    /// If safetensors rejects an array or its name.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let views = self.arrays.values().map(|array| {
            let bytes = bytemuck::cast_slice(array.as_slice().unwrap_or_default());
            TensorView::new(Dtype::F64, array.shape().to_vec(), bytes).expect("the lengths agree")
        });
        let fields =
            [("model", self.get_model_name().into()), ("description", self.description.clone())];
        let bytes = FORMAT.serialize_container(fields, self.arrays.keys().zip(views));
        bytes.map_err(ModelFileError::from_defect)
    }

    /// Writes the file atomically.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn write(&self, path: &Path) -> Result<()> {
        let bytes = self.to_bytes()?;
        write_atomically(path, |file| file.write_all(&bytes))
            .map_err(|cause| ModelFileError::Write { path: path.into(), cause })
    }

    /// Reads a file.
    ///
    /// # Errors
    /// If it is unreadable, damaged, of another format or of a newer version.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path)
            .map_err(|cause| ModelFileError::Read { path: path.into(), cause })?;
        let (header, tensors) = FORMAT.parse_container(&bytes).map_err(|error| match error {
            ContainerError::Damaged(reason) => {
                ModelFileError::from_defect(format!("{}: {reason}", path.display()))
            }
            ContainerError::NewerVersion { found } => ModelFileError::NewerVersion { found },
        })?;
        let mut arrays = BTreeMap::new();
        for (name, view) in tensors.tensors() {
            if view.dtype() != Dtype::F64 {
                let reason = format!("the array {name} has type {}, not F64", view.dtype());
                return Err(ModelFileError::from_defect(reason));
            }
            let values = view.data().as_chunks().0.iter().map(|&raw| f64::from_le_bytes(raw));
            let array = ArrayD::from_shape_vec(view.shape(), values.collect());
            arrays.insert(name, array.map_err(ModelFileError::from_defect)?);
        }
        let model_name = header["model"].as_str().unwrap_or_default().into();
        Ok(Self { model_name, description: header["description"].clone(), arrays })
    }
}
