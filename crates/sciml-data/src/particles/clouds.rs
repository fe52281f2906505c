//! Clouds in any layout as the frames of a trajectory.

use super::{
    fixed_sites::identify_fixed_sites,
    stack::{LabelledCloud, stack_frames},
};
use crate::{Dataset, Error, FileError};

/// Stacks clouds, matching their points by id, by their fixed coordinates, or by row.
pub(crate) fn stack_clouds(mut frames: Vec<LabelledCloud>) -> Result<Dataset, FileError> {
    let is_matched_by_site = identify_fixed_sites(&mut frames);
    let mut data = stack_frames(&frames)?;
    if is_matched_by_site {
        data.notes.push("the frames list their points in different rows, so they are matched by their coordinates".into());
    }
    Ok(data)
}

/// Complex arrays cannot be stacked, and are passed over.
pub(crate) fn create_labelled_cloud(
    label: String,
    mut data: Dataset,
) -> Result<LabelledCloud, Error> {
    let complex = data.variables.extract_if(.., |variable| variable.imaginary.is_some());
    data.non_numeric.extend(
        complex.map(|variable| (variable.name, "complex values in a series of files".into())),
    );
    Ok(LabelledCloud { label, data: data.merge_coordinates(&[])? })
}
