//! A model's file: safetensors, with the description in the metadata.

use std::{fmt::Display, path::Path};

use sciml_train::{DeviceChoice, Format, collect_variables};

use super::{Model, description::Description, hierarchy::Level};
use crate::{
    Points, Result,
    file::{read_file, write_file},
};

const FORMAT: Format = Format { name: "GMLS network", version: 1 };

impl Model {
    /// Writes the model to one safetensors file, atomically.
    ///
    /// # Errors
    /// If the file cannot be written, or as for [`to_bytes`](Self::to_bytes).
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        Ok(write_file(path.as_ref(), &self.to_bytes()?)?)
    }

    /// Reads a model onto the default device: a GPU if there is one, otherwise the CPU. Use
    /// [`from_bytes`](Self::from_bytes) to select the device.
    ///
    /// # Errors
    /// If the file cannot be read, or as for `from_bytes`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&read_file(path.as_ref())?, DeviceChoice::default())
    }

    /// The contents of the model's file.
    ///
    /// # Errors
    /// If libtorch cannot copy the weights from their device.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut tensors = collect_variables(&self.store);
        for (index, level) in self.levels.iter().enumerate() {
            tensors.insert(format!("points.{index}"), level.get_points().get_positions()?);
        }
        if let Some(targets) = &self.targets {
            tensors.insert("points.targets".into(), targets.get_positions()?);
        }
        Ok(FORMAT.serialize_tensors(&self.description, &tensors)?)
    }

    /// Parses the contents of a model's file, and puts the weights on `device`.
    ///
    /// # Errors
    /// If `bytes` are damaged, of another format or of a newer version.
    pub fn from_bytes(bytes: &[u8], device: DeviceChoice) -> Result<Self> {
        let (description, tensors): (Description, _) = FORMAT.deserialize_tensors(bytes)?;
        let Description { feature_options, channel_count, periods, feature_scaling, .. } =
            &description;
        if !(feature_scaling.is_consistent()
            && description.output_scaling.is_consistent()
            && feature_options.count_features(*channel_count, periods)? == feature_scaling.len())
        {
            let error = FORMAT.create_damaged_error("the sizes in its description disagree");
            return Err(error.into());
        }
        let load_points = |name: &dyn Display| {
            let name = format!("points.{name}");
            let create_error = || FORMAT.create_damaged_error(format!("it has no tensor {name}"));
            Points::periodic(tensors.get(&name).ok_or_else(create_error)?, periods)
        };
        let load_level = |(index, &options)| Level::new(options, &load_points(&index)?);
        let levels =
            description.levels.iter().enumerate().map(load_level).collect::<Result<_>>()?;
        let targets =
            description.has_separate_targets.then(|| load_points(&"targets")).transpose()?;
        let model = Self::new(description, levels, targets, device.resolve_device()?)?;
        FORMAT.restore_tensors(&tensors, "", &collect_variables(&model.store))?;
        Ok(model)
    }
}
