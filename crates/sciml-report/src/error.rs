//! The error type.

use plotters::drawing::DrawingAreaErrorKind;
use std::path::PathBuf;

/// A failure to draw a figure.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The file's extension names no known format.
    #[error("cannot draw {}: the extension must be .png or .svg", .0.display())]
    Extension(PathBuf),
    /// Arrays that belong together differ in length.
    #[error("`{label}` has {values} values for {points} points; give one for each")]
    Length {
        /// The series or field.
        label: String,
        /// The count of points.
        points: usize,
        /// The count of values.
        values: usize,
    },
    /// Points have no coordinates.
    #[error("the points of `{0}` have no coordinates; give an array [N, d] with d above 0")]
    NoCoordinates(String),
    /// An animation has no frames, or frames of several sizes.
    #[error("an animation needs at least one figure, and the same number of panels in all")]
    Frames,
    /// The drawing library or the encoder failed.
    #[error("cannot draw the figure: {0}")]
    Drawing(String),
}

impl<E: std::error::Error + Send + Sync> From<DrawingAreaErrorKind<E>> for Error {
    fn from(error: DrawingAreaErrorKind<E>) -> Self {
        Self::Drawing(error.to_string())
    }
}

pub(crate) fn check_length(label: &str, points: usize, values: usize) -> Result<(), Error> {
    if points != values {
        return Err(Error::Length { label: label.into(), points, values });
    }
    Ok(())
}
