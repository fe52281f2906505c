//! Validation of the arguments of generators and simulators.

use crate::{Error, MAX_VALUES};

pub(crate) fn require_parameter(
    is_valid: bool,
    name: &'static str,
    value: f64,
    expected: &'static str,
) -> Result<(), Error> {
    if is_valid { Ok(()) } else { Err(Error::Parameter { name, value, expected }) }
}

pub(crate) fn require_positive(name: &'static str, value: f64) -> Result<(), Error> {
    require_parameter(value > 0.0 && value.is_finite(), name, value, "positive and finite")
}

pub(crate) fn require_non_negative(name: &'static str, value: f64) -> Result<(), Error> {
    require_parameter(value >= 0.0 && value.is_finite(), name, value, "finite and not negative")
}

pub(crate) fn require_finite(name: &'static str, value: f64) -> Result<(), Error> {
    require_parameter(value.is_finite(), name, value, "finite")
}

pub(crate) fn check_box(lengths: &[f64]) -> Result<(), Error> {
    require_parameter(!lengths.is_empty(), "the dimension", 0.0, "at least 1")?;
    lengths.iter().try_for_each(|&side| require_positive("a side of the box", side))
}

pub(crate) fn check_size(shape: impl IntoIterator<Item = usize>) -> Result<(), Error> {
    let count: f64 = shape.into_iter().map(|length| length as f64).product();
    require_parameter(
        count <= MAX_VALUES as f64,
        "the count of numbers to generate",
        count,
        "at most 2^30",
    )
}
