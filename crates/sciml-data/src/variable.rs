//! One named array and its metadata.

use crate::Error;
use ndarray::{Array, ArrayD, CowArray, Dimension, Ix2};
use num_complex::Complex64;

/// Imaginary parts this far below the real parts are the rounding left by an inverse FFT.
const NEGLIGIBLE_IMAGINARY: f64 = 1e-6;

/// The type that numbers had in their file, and are written with in a NumPy file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NumberKind {
    /// Double precision or more.
    Float64,
    /// Single precision or less.
    Float32,
    /// Integers or booleans; in a table, a column of whole numbers.
    Integer,
}

/// A named array, or a column of a table.
#[derive(Clone, Debug)]
pub struct Variable {
    /// The name, without any unit.
    pub name: String,
    /// The values, or their real parts, in the memory order of the file.
    pub values: ArrayD<f64>,
    /// The imaginary parts, unless they are absent or negligible.
    pub imaginary: Option<ArrayD<f64>>,
    /// The type in the file.
    pub kind: NumberKind,
    /// The unit, as the file spells it.
    pub unit: Option<String>,
    /// Further names that match it: a column's full heading and its position.
    pub(crate) aliases: Vec<String>,
    /// The names of its axes that are longer than 1, if the file states them.
    pub(crate) dimensions: Vec<String>,
    /// Whether it lies in a group or a struct, and so may be unrelated to the other arrays.
    pub(crate) is_nested: bool,
}

impl Variable {
    /// A real array in double precision, without a unit.
    pub fn new<D: Dimension>(name: impl Into<String>, values: Array<f64, D>) -> Self {
        Self {
            name: name.into(),
            values: values.into_dyn(),
            imaginary: None,
            kind: NumberKind::Float64,
            unit: None,
            aliases: Vec::new(),
            dimensions: Vec::new(),
            is_nested: false,
        }
    }

    /// The values, or an error if they are complex.
    pub fn get_real_values(&self) -> Result<&ArrayD<f64>, Error> {
        match &self.imaginary {
            None => Ok(&self.values),
            Some(parts) => {
                Err(Error::Complex { name: self.name.clone(), largest: find_max_magnitude(parts) })
            }
        }
    }

    /// The values as complex numbers, whether or not the file held imaginary parts.
    pub fn to_complex(&self) -> ArrayD<Complex64> {
        let mut values = self.values.mapv(Complex64::from);
        if let Some(parts) = &self.imaginary {
            values.zip_mut_with(parts, |value, &part| value.im = part);
        }
        values
    }

    /// Whether its name is one of `names`, in any letter case.
    pub fn has_name_in(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.name.eq_ignore_ascii_case(name))
    }

    /// Whether at most one axis is longer than 1.
    pub fn is_vector(&self) -> bool {
        self.get_squeezed_shape().len() <= 1
    }

    /// The same variable, with `transform` applied to its real and imaginary parts.
    pub(crate) fn map_values(&self, transform: impl Fn(&ArrayD<f64>) -> ArrayD<f64>) -> Self {
        Self {
            name: self.name.clone(),
            values: transform(&self.values),
            imaginary: self.imaginary.as_ref().map(transform),
            kind: self.kind,
            unit: self.unit.clone(),
            aliases: self.aliases.clone(),
            dimensions: self.dimensions.clone(),
            is_nested: self.is_nested,
        }
    }

    pub(crate) fn has_integer_values(&self) -> bool {
        self.values.iter().all(|&value| value as i64 as f64 == value)
    }

    /// Keeps imaginary parts unless they are negligible.
    pub(crate) fn set_imaginary(&mut self, parts: ArrayD<f64>) {
        let is_significant =
            find_max_magnitude(&parts) > NEGLIGIBLE_IMAGINARY * find_max_magnitude(&self.values);
        self.imaginary = is_significant.then_some(parts);
    }

    /// The shape without axes of length 1, which MATLAB adds to every vector.
    pub(crate) fn get_squeezed_shape(&self) -> Vec<usize> {
        self.values.shape().iter().copied().filter(|&length| length != 1).collect()
    }

    /// An array `[count, …]` with its later axes flattened.
    pub(crate) fn flatten_rows(&self, count: usize) -> CowArray<'_, f64, Ix2> {
        let width: usize = self.values.shape().iter().skip(1).product();
        self.values.to_shape((count, width)).expect("the first axis has that length")
    }

    pub(crate) fn create_shape_error(&self, expected: String) -> Error {
        Error::Shape { name: self.name.clone(), found: self.values.shape().to_vec(), expected }
    }
}

fn find_max_magnitude(values: &ArrayD<f64>) -> f64 {
    values.fold(0.0, |max, value| if value.is_finite() { value.abs().max(max) } else { max })
}
