//! Data sets, predictions and scores, as plain arrays.

use gmls_core::Real;
use ndarray::{
    Array1, Array2, Array3, ArrayView, ArrayView1, ArrayView2, ArrayView3, Axis, Dimension,
    IntoDimension,
};
use sciml_train::require_parameter;
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// What a model predicts from a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputKind {
    /// Another field.
    Field,
    /// Numbers.
    Quantity,
    /// A label.
    Class,
}

/// S samples of a field on one cloud, with the expected output of each.
#[derive(Clone, Copy, Debug)]
pub struct Dataset<'a, T> {
    /// The cloud [N, d].
    pub points: ArrayView2<'a, T>,
    /// The fields [S, N, C].
    pub inputs: ArrayView3<'a, T>,
    /// The expected outputs, which determine the [`OutputKind`].
    pub outputs: Outputs<'a, T>,
}

/// The expected output of each sample.
#[derive(Clone, Copy, Debug)]
pub enum Outputs<'a, T> {
    /// Another field.
    Field {
        /// [S, M, K].
        values: ArrayView3<'a, T>,
        /// Its points [M, d], if they are not those of the inputs.
        targets: Option<ArrayView2<'a, T>>,
    },
    /// Numbers [S, K].
    Quantity(ArrayView2<'a, T>),
    /// A label \[S\]: any integers.
    Class(ArrayView1<'a, i64>),
}

/// A model's output for each sample, in the units of its training data.
#[derive(Clone, Debug, PartialEq)]
pub enum Prediction<T> {
    /// [S, M, K].
    Field(Array3<T>),
    /// [S, K].
    Quantity(Array2<T>),
    /// The most probable label, and the probability of each class.
    Class {
        /// \[S\].
        labels: Array1<i64>,
        /// [S, classes], in ascending order of the labels.
        probabilities: Array2<T>,
    },
}

/// A model's score on some samples.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum HoldoutScore {
    /// ‖prediction − truth‖ / ‖truth‖, over all samples, points and channels together.
    RelativeL2(f64),
    /// The fraction of labels that are correct.
    Accuracy(f64),
}

/// The shuffled training samples, split into those that are fitted and those for validation.
pub(super) struct TrainingSplit<'a> {
    pub fitted: &'a [usize],
    pub validation: &'a [usize],
    pub seed: u64,
}

impl<'a, T: Real> Dataset<'a, T> {
    pub(super) fn get_output_kind(&self) -> OutputKind {
        match self.outputs {
            Outputs::Field { .. } => OutputKind::Field,
            Outputs::Quantity(_) => OutputKind::Quantity,
            Outputs::Class(_) => OutputKind::Class,
        }
    }

    /// The points of the outputs, if they are given and are not the inputs'.
    pub(super) fn get_targets(&self) -> Option<ArrayView2<'a, T>> {
        match self.outputs {
            Outputs::Field { targets, .. } => targets.filter(|targets| *targets != self.points),
            _ => None,
        }
    }

    /// The outputs [S, M, K], with M = 1 for quantities; none for classes.
    pub fn get_output_values(&self) -> Option<ArrayView3<'a, T>> {
        match self.outputs {
            Outputs::Field { values, .. } => Some(values),
            Outputs::Quantity(values) => Some(values.insert_axis(Axis(1))),
            Outputs::Class(_) => None,
        }
    }

    /// Checks the shapes, and the values of these samples.
    pub(super) fn validate_samples(&self, samples: &[usize]) -> Result<()> {
        let sample_count = self.inputs.len_of(Axis(0));
        for &sample in samples {
            require_parameter(
                sample < sample_count,
                "a sample's index",
                sample,
                format_args!("below {sample_count}"),
            )?;
        }
        validate_inputs(self.inputs, self.points.nrows(), None, samples)?;
        let points = self.get_targets().unwrap_or(self.points).nrows();
        let create_shape_error =
            |shape: &[usize], expected: String| Err(Error::from_shape("outputs", shape, expected));
        match self.outputs {
            Outputs::Field { values, .. } => match values.dim() {
                (s, m, 1..) if (s, m) == (sample_count, points) => {
                    require_finite("outputs", values, samples)
                }
                _ => create_shape_error(
                    values.shape(),
                    format!("[{sample_count} samples, {points} points, channels]"),
                ),
            },
            Outputs::Quantity(values) => match values.dim() {
                (s, 1..) if s == sample_count => require_finite("outputs", values, samples),
                _ => create_shape_error(
                    values.shape(),
                    format!("[{sample_count} samples, quantities]"),
                ),
            },
            Outputs::Class(labels) if labels.len() == sample_count => Ok(()),
            Outputs::Class(labels) => {
                create_shape_error(labels.shape(), format!("[{sample_count} samples]"))
            }
        }
    }

    /// A hash of the clouds and these samples, which identifies the data in a checkpoint.
    pub(super) fn compute_hash(&self, samples: &[usize]) -> u64 {
        let mut hash = 0u64;
        // With an odd multiplier and a rotation, every bit of every word affects the result.
        let mut add_word =
            |word: u64| hash = (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let to_bits = |value: &T| value.to_double().to_bits();
        self.points
            .iter()
            .chain(self.get_targets().iter().flatten())
            .map(to_bits)
            .for_each(&mut add_word);
        for &sample in samples {
            for array in [Some(self.inputs), self.get_output_values()].into_iter().flatten() {
                array.index_axis(Axis(0), sample).iter().map(to_bits).for_each(&mut add_word);
            }
            if let Outputs::Class(labels) = self.outputs {
                add_word(labels[sample] as u64);
            }
        }
        hash
    }
}

pub(super) fn validate_inputs<T: Real>(
    inputs: ArrayView3<T>,
    points: usize,
    channels: Option<usize>,
    samples: &[usize],
) -> Result<()> {
    let (_, rows, found) = inputs.dim();
    if rows != points || found == 0 || channels.is_some_and(|channels| channels != found) {
        let channels =
            channels.map_or("channels".into(), |count| format!("{count} channels as in training"));
        return Err(Error::from_shape(
            "inputs",
            inputs.shape(),
            format!("[samples, {points} points, {channels}]"),
        ));
    }
    require_finite("inputs", inputs, samples)
}

fn require_finite<T: Real, D: ndarray::RemoveAxis>(
    name: &'static str,
    array: ArrayView<T, D>,
    samples: &[usize],
) -> Result<()> {
    for &sample in samples {
        let values = array.index_axis(Axis(0), sample);
        if !values.fold(true, |is_finite, value| is_finite & value.is_finite())
            && let Some((position, value)) =
                values.indexed_iter().find(|(_, value)| !value.is_finite())
        {
            let index = [&[sample], position.into_dimension().slice()].concat();
            return Err(Error::NotFinite { name, index, value: value.to_double() });
        }
    }
    Ok(())
}
