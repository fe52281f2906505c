//! The data set in memory, and reading it from a directory.

use super::idx;
use crate::{Dataset, Error, FileError, NumberKind};
use ndarray::{Array1, Array2, Array3, Ix1, Ix3};
use std::path::{Path, PathBuf};

/// The training images and labels, then the test images and labels.
pub(super) const FILE_NAMES: [&str; 4] = [
    "train-images-idx3-ubyte",
    "train-labels-idx1-ubyte",
    "t10k-images-idx3-ubyte",
    "t10k-labels-idx1-ubyte",
];

/// Both parts of the data set.
#[derive(Clone, Debug)]
pub struct Mnist {
    /// 60,000 digits.
    pub train: Digits,
    /// 10,000 digits.
    pub test: Digits,
}

/// Images with their classes.
#[derive(Clone, Debug)]
pub struct Digits {
    /// `[S, rows, columns]`, from the top left; 0 is background and 255 foreground.
    pub images: Array3<u8>,
    /// `[S]`.
    pub labels: Array1<u8>,
}

impl Mnist {
    /// Reads the four files in `directory`, plain or gzipped.
    pub fn read(directory: impl AsRef<Path>) -> Result<Self, Error> {
        let path = |name: &str| {
            let cause = FileError::Io(std::io::Error::other(format!(
                "it has neither {name} nor {name}.gz; put MNIST's four files there, or download them"
            )));
            find_file(directory.as_ref(), name)
                .ok_or(Error::Read { path: directory.as_ref().into(), cause })
        };
        let read_digits = |names: &[&str]| {
            let (images, labels) = (
                idx::read_array::<Ix3>(&path(names[0])?)?,
                idx::read_array::<Ix1>(&path(names[1])?)?,
            );
            if images.dim().0 != labels.len() {
                let (name, expected) = (names[1].into(), format!("[{}]", images.dim().0));
                return Err(Error::Shape { name, found: vec![labels.len()], expected });
            }
            Ok(Digits { images, labels })
        };
        Ok(Self { train: read_digits(&FILE_NAMES[..2])?, test: read_digits(&FILE_NAMES[2..])? })
    }
}

/// The path of the file `name`, under any of the spellings that mirrors and archive tools use.
pub(super) fn find_file(directory: &Path, name: &str) -> Option<PathBuf> {
    let spellings = [name.into(), format!("{name}.gz"), name.replace("-idx", ".idx")];
    spellings.into_iter().map(|name| directory.join(name)).find(|path| path.is_file())
}

impl Digits {
    /// The pixels' centres `[rows × columns, 2]` in the unit square, with y upwards.
    pub fn compute_points(&self) -> Array2<f64> {
        let (_, rows, columns) = self.images.dim();
        Array2::from_shape_fn((rows * columns, 2), |(pixel, axis)| match axis {
            0 => ((pixel % columns) as f64 + 0.5) / columns as f64,
            _ => 1.0 - ((pixel / columns) as f64 + 0.5) / rows as f64,
        })
    }

    /// The intensities `[S, rows × columns]` at the [`compute_points`](Self::compute_points), from
    /// 0 to 1.
    pub fn compute_values(&self) -> Array2<f32> {
        let (count, rows, columns) = self.images.dim();
        let intensity = self.images.iter().map(|&intensity| f32::from(intensity) / 255.0).collect();
        Array2::from_shape_vec((count, rows * columns), intensity).expect("the lengths agree")
    }

    /// The arrays `points`, `inputs` and `labels` of a classification task.
    pub fn to_dataset(&self) -> Dataset {
        let mut data = Dataset::new();
        data.insert("points", self.compute_points());
        data.insert("inputs", self.compute_values().mapv(f64::from)).kind = NumberKind::Float32;
        data.insert("labels", self.labels.mapv(f64::from)).kind = NumberKind::Integer;
        data
    }
}
