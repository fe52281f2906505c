//! `sciml info`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use sciml_data::{ArrayDescription, Geometry};
use serde_json::{Map, Value, json};

use super::{
    inputs::LayoutArguments,
    summary::{Summary, print_note},
};

#[derive(Args)]
#[command(after_help = "Example:\n  sciml info flow.nc")]
pub struct InfoArguments {
    /// Any file, pattern or directory that the other commands read.
    file: PathBuf,

    #[command(flatten)]
    layout: LayoutArguments,
}

fn format_label(name: &str, shape: &[usize], unit: Option<&str>) -> String {
    let lengths = Vec::from_iter(shape.iter().map(usize::to_string)).join("×");
    let shape = if shape.is_empty() { String::new() } else { format!(" ({lengths})") };
    format!("{name}{shape}{}", unit.map_or(String::new(), |unit| format!(" [{unit}]")))
}

fn format_array(array: &ArrayDescription) -> String {
    let label = format_label(&array.name, &array.shape, array.unit.as_deref());
    if array.missing_count == 0 {
        label
    } else {
        format!("{label} with {} missing", array.missing_count)
    }
}

fn join_labels(labels: impl Iterator<Item = String>) -> String {
    Some(Vec::from_iter(labels).join(", ")).filter(|text| !text.is_empty()).unwrap_or("none".into())
}

fn list_arrays(arrays: &[ArrayDescription]) -> Map<String, Value> {
    let describe = |it: &ArrayDescription| json!({"shape": it.shape, "unit": it.unit, "missing": it.missing_count});
    arrays.iter().map(|array| (array.name.clone(), describe(array))).collect()
}

impl InfoArguments {
    pub fn run_job(self) -> Result<Summary> {
        let file = sciml_workflow::describe_file(&self.file, self.layout.into())?;
        file.notes.iter().for_each(print_note);
        let geometry = match &file.geometry {
            Geometry::Open => Value::Null,
            Geometry::Periodic(cell) => json!({"periods": cell.get_periods()}),
            Geometry::Triclinic(edges) => {
                json!({"cell_vectors": Vec::from_iter(edges.outer_iter().map(|it| it.to_vec()))})
            }
            Geometry::Spherical { .. } => json!({"sphere_radius": sciml_data::EARTH_RADIUS}),
        };
        let axes = || file.axes.iter().map(|axis| (&axis.name, &axis.unit));
        let units = axes().chain(file.fields.iter().map(|field| (&field.name, &field.unit)));
        let units = Map::from_iter(
            units.filter_map(|(name, unit)| Some((name.clone(), unit.clone()?.into()))),
        );
        let format_axis = |((name, unit), [low, high]): ((&String, &Option<String>), &[f64; 2])| {
            format!(
                "{} from {} to {}",
                format_label(name, &[], unit.as_deref()),
                *low as f32,
                *high as f32
            )
        };
        let masks = file.masks.iter().map(|(name, count)| format!("{name} excludes {count}"));
        let mut summary = Summary::default()
            .with_table_value("coordinates", join_labels(axes().zip(&file.bounds).map(format_axis)))
            .with_table_value("fields", join_labels(file.fields.iter().map(format_array)))
            .with_table_value("masks", join_labels(masks))
            .with_table_value("box", file.geometry.to_string())
            .with_json_value("coordinates", Vec::from_iter(axes().map(|axis| axis.0.clone())))
            .with_json_value("bounds", json!(file.bounds))
            .with_json_value("fields", list_arrays(&file.fields))
            .with_json_value("units", units)
            .with_json_value(
                "masks",
                Map::from_iter(file.masks.iter().map(|it| (it.0.clone(), it.1.into()))),
            )
            .with_json_value("box", geometry)
            .with_json_value("arrays", list_arrays(&file.other_arrays))
            .with_json_value(
                "unread",
                Map::from_iter(
                    file.unread_arrays.iter().map(|it| (it.0.clone(), it.1.clone().into())),
                ),
            );
        if !file.other_arrays.is_empty() {
            summary = summary.with_table_value(
                "arrays",
                join_labels(file.other_arrays.iter().map(format_array)),
            );
        }
        if !file.unread_arrays.is_empty() {
            let unread =
                file.unread_arrays.iter().map(|(name, content)| format!("{name} ({content})"));
            summary = summary.with_table_value("unread", join_labels(unread));
        }
        Ok(summary
            .with_value("points", file.point_count)
            .with_value("cells", file.cell_count)
            .with_optional_value("ids", file.id_name)
            .with_optional_value(
                "patches",
                Some(file.patch_names).filter(|names| !names.is_empty()),
            )
            .with_value("frames", file.frame_count)
            .with_optional_value("times", file.times))
    }
}
