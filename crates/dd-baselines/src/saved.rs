//! A model in its stored form.

use std::{io::Write, path::Path};

use ndarray::{Array, ArrayView, Dimension};
use sciml_dmd::ModelFile;
use serde::{Serialize, de::DeserializeOwned};

use crate::Result;

/// A model as it is stored: its name, a description and named arrays.
///
/// It is a [`ModelFile`] whose methods return this crate's errors, as those of a
/// [`Forecaster`](crate::Forecaster) must.
#[derive(Clone, Debug)]
pub struct Saved(ModelFile);

impl Saved {
    /// A model without arrays. Fails if `description` cannot be serialized as JSON.
    pub fn new(model_name: &str, description: &impl Serialize) -> Result<Self> {
        Ok(Self(ModelFile::new(model_name, description)?))
    }

    /// Adds an array.
    pub fn with_array<D: Dimension>(self, name: &str, array: ArrayView<f64, D>) -> Self {
        Self(self.0.with_array(name, array))
    }

    /// The model's name.
    pub fn get_model_name(&self) -> &str {
        self.0.get_model_name()
    }

    /// Deserializes the description. Fails if the file holds another model than `model_name`.
    pub fn description<T: DeserializeOwned>(&self, model_name: &str) -> Result<T> {
        Ok(self.0.parse_description(model_name)?)
    }

    /// A copy of an array. Fails if it is missing, not finite or not of this `shape`.
    pub fn get_array<D: Dimension>(&self, name: &str, shape: D) -> Result<Array<f64, D>> {
        Ok(self.0.get_array(name, shape)?)
    }

    /// Writes the file atomically.
    pub fn write(&self, path: &Path) -> Result<()> {
        let bytes = self.0.to_bytes()?;
        Ok(sciml_data::write_atomically(path, |file| file.write_all(&bytes))?)
    }

    /// Reads a file. Fails if it is damaged, of another format or of a newer version.
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self(ModelFile::read(path)?))
    }
}
