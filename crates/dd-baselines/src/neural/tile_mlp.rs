//! The forward and backward pass of an MLP on one tile of rows, over a flat weight vector.
//!
//! The vector holds each layer's matrix [inputs, outputs] followed by its bias, and finally the
//! layer norm's gain and shift.

use ndarray::{ArrayView2, ArrayViewMut2};
use rand::RngExt;
use rand_chacha::ChaCha8Rng;
use sciml_base::dispatch_simd;

use crate::{Result, algebra::multiply, error::require};

/// Added to a layer norm's variance; PyTorch's default.
pub(super) const NORM_EPSILON: f32 = 1e-5;
/// Limits far above any practical size, which prevent a damaged file from exhausting the memory.
const MAX_WIDTH: usize = 1 << 14;
const MAX_DEPTH: usize = 16;

pub(crate) fn view_matrix(values: &[f32], width: usize) -> ArrayView2<'_, f32> {
    ArrayView2::from_shape((values.len() / width, width), values)
        .expect("the length is a multiple of the width")
}

pub(crate) fn view_matrix_mut(values: &mut [f32], width: usize) -> ArrayViewMut2<'_, f32> {
    ArrayViewMut2::from_shape((values.len() / width, width), values)
        .expect("the length is a multiple of the width")
}

#[inline(always)]
pub(crate) fn add_assign(sum: &mut [f32], term: &[f32]) {
    sum.iter_mut().zip(term).for_each(|(sum, term)| *sum += term);
}

/// Appends `count` weights whose distribution preserves the variance of a sum of `input_width`
/// terms.
pub(crate) fn append_uniform_weights(
    weights: &mut Vec<f32>,
    count: usize,
    input_width: usize,
    rng: &mut ChaCha8Rng,
) {
    let bound = (3.0 / input_width as f32).sqrt();
    weights.extend((0..count).map(|_| rng.random_range(-bound..bound)));
}

/// Σ term(leftᵢ, rightᵢ), with independent accumulators that the compiler can vectorise.
#[inline(always)]
fn sum_pairwise_terms(left: &[f32], right: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let ((left, left_remainder), (right, right_remainder)) =
        (left.as_chunks::<8>(), right.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (left, right) in left.iter().zip(right) {
        for lane in 0..8 {
            sums[lane] += term(left[lane], right[lane]);
        }
    }
    let remainder: f32 =
        left_remainder.iter().zip(right_remainder).map(|(&a, &b)| term(a, b)).sum();
    ((sums[0] + sums[4]) + (sums[2] + sums[6]))
        + ((sums[1] + sums[5]) + (sums[3] + sums[7]))
        + remainder
}

/// tanh x to a few units in the last place, without branches: Lambert's continued fraction for x/2,
/// then the double-angle formula.
#[inline(always)]
fn approximate_tanh(x: f32) -> f32 {
    let half = 0.5 * x.clamp(-9.0, 9.0);
    let square = half * half;
    let numerator = half * (135135.0 + square * (17325.0 + square * (378.0 + square)));
    let denominator = 135135.0 + square * (62370.0 + square * (3150.0 + square * 28.0));
    2.0 * numerator * denominator / (numerator * numerator + denominator * denominator)
}

/// The activation, and whether a layer norm follows the last layer.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum MlpKind {
    Tanh,
    Relu,
    /// ReLU, with a layer norm at the end.
    ReluLayerNorm,
}

#[derive(Clone, Debug)]
pub(crate) struct TileMlp {
    widths: Vec<usize>,
    kind: MlpKind,
}

/// The activations that the backward pass needs, and work buffers. All are reused between tiles.
#[derive(Default)]
pub(crate) struct MlpScratch {
    /// Each layer's activations. With a layer norm, the last layer's are standardised.
    layers: Vec<Vec<f32>>,
    output: Vec<f32>,
    inverse_deviations: Vec<f32>,
    gradient: Vec<f32>,
    next_gradient: Vec<f32>,
}

impl MlpScratch {
    /// Swaps the activations that the backward pass reads, and keeps the work buffers.
    pub fn swap_activations(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.layers, &mut other.layers);
        std::mem::swap(&mut self.inverse_deviations, &mut other.inverse_deviations);
    }
}

impl TileMlp {
    pub fn new(widths: Vec<usize>, kind: MlpKind) -> Result<Self> {
        let layers = widths.len().saturating_sub(1);
        require(
            (1..=MAX_DEPTH).contains(&layers),
            "an MLP's depth",
            layers,
            format_args!("from 1 to {MAX_DEPTH}"),
        )?;
        for width in &widths {
            require(
                (1..=MAX_WIDTH).contains(width),
                "a layer's width",
                width,
                format_args!("from 1 to {MAX_WIDTH}"),
            )?;
        }
        Ok(Self { widths, kind })
    }

    pub fn get_widths(&self) -> &[usize] {
        &self.widths
    }

    pub fn get_kind(&self) -> MlpKind {
        self.kind
    }

    pub fn get_input_width(&self) -> usize {
        self.widths[0]
    }

    pub fn get_output_width(&self) -> usize {
        self.widths[self.widths.len() - 1]
    }

    /// The offset of a layer's weights; beyond the last layer, that of the layer norm.
    fn compute_offset(&self, layer: usize) -> usize {
        self.widths.windows(2).take(layer).map(|pair| (pair[0] + 1) * pair[1]).sum()
    }

    pub fn count_parameters(&self) -> usize {
        self.compute_offset(usize::MAX)
            + if self.kind == MlpKind::ReluLayerNorm { 2 * self.get_output_width() } else { 0 }
    }

    /// Appends initial weights. A last layer without a norm is scaled down, so that the initial
    /// output is near zero.
    pub fn append_initial_weights(&self, weights: &mut Vec<f32>, rng: &mut ChaCha8Rng) {
        let mut last = 0;
        for pair in self.widths.windows(2) {
            last = weights.len();
            append_uniform_weights(weights, pair[0] * pair[1], pair[0], rng);
            weights.resize(weights.len() + pair[1], 0.0);
        }
        match self.kind {
            MlpKind::ReluLayerNorm => {
                weights.extend([1.0, 0.0].iter().flat_map(|&x| vec![x; self.get_output_width()]))
            }
            _ => weights[last..].iter_mut().for_each(|weight| *weight *= 0.1),
        }
    }

    /// The outputs of a tile. `add_first_layer_terms` may add to the first layer's pre-activations.
    pub fn forward<'s>(
        &self,
        weights: &[f32],
        input: &[f32],
        add_first_layer_terms: &dyn Fn(&mut [f32]),
        scratch: &'s mut MlpScratch,
    ) -> &'s [f32] {
        let (rows, depth) = (input.len() / self.get_input_width(), self.widths.len() - 1);
        scratch.layers.resize_with(depth, Vec::new);
        for (layer, pair) in self.widths.windows(2).enumerate() {
            let (matrix, bias) = weights
                [self.compute_offset(layer)..self.compute_offset(layer + 1)]
                .split_at(pair[0] * pair[1]);
            let (earlier_layers, sums) = scratch.layers.split_at_mut(layer);
            let (source, sums) = (earlier_layers.last().map_or(input, Vec::as_slice), &mut sums[0]);
            sums.resize(rows * pair[1], 0.0);
            multiply(
                view_matrix_mut(sums, pair[1]),
                false,
                view_matrix(source, pair[0]),
                view_matrix(matrix, pair[1]),
            );
            if layer == 0 {
                add_first_layer_terms(sums);
            }
            apply_activation(sums, bias, (layer + 1 < depth).then_some(self.kind));
        }
        let last = &mut scratch.layers[depth - 1];
        if self.kind != MlpKind::ReluLayerNorm {
            return last;
        }
        scratch.output.resize(last.len(), 0.0);
        scratch.inverse_deviations.resize(rows, 0.0);
        let norm = &weights[self.compute_offset(depth)..self.count_parameters()];
        apply_layer_norm(last, norm, &mut scratch.inverse_deviations, &mut scratch.output);
        &scratch.output
    }

    /// After [`forward`](Self::forward), accumulates into `weight_gradient` and `input_gradient`.
    /// Returns the gradient with respect to the first layer's pre-activations.
    pub fn backward<'s>(
        &self,
        weights: &[f32],
        (input, output_gradient): (&[f32], &[f32]),
        (weight_gradient, mut input_gradient): (&mut [f32], Option<&mut [f32]>),
        scratch: &'s mut MlpScratch,
    ) -> &'s [f32] {
        let MlpScratch { layers, inverse_deviations, gradient, next_gradient, .. } = scratch;
        gradient.clear();
        gradient.extend_from_slice(output_gradient);
        if self.kind == MlpKind::ReluLayerNorm {
            let norm = self.compute_offset(layers.len())..self.count_parameters();
            let standardised = &layers[layers.len() - 1];
            backpropagate_layer_norm(
                gradient,
                standardised,
                inverse_deviations,
                &weights[norm.clone()],
                &mut weight_gradient[norm],
            );
        }
        for (layer, pair) in self.widths.windows(2).enumerate().rev() {
            let (span, size) =
                (self.compute_offset(layer)..self.compute_offset(layer + 1), pair[0] * pair[1]);
            let transposed = view_matrix(&weights[span.clone()][..size], pair[1]).reversed_axes();
            let (matrix_gradient, bias_gradient) = weight_gradient[span].split_at_mut(size);
            let source = if layer == 0 { input } else { &layers[layer - 1] };
            let sum_gradient = view_matrix(gradient, pair[1]);
            multiply(
                view_matrix_mut(matrix_gradient, pair[1]),
                true,
                view_matrix(source, pair[0]).t(),
                sum_gradient,
            );
            dispatch_simd!(_ => for row in gradient.chunks_exact(pair[1]) {
                add_assign(bias_gradient, row);
            });
            if layer > 0 {
                next_gradient.resize(source.len(), 0.0);
                multiply(view_matrix_mut(next_gradient, pair[0]), false, sum_gradient, transposed);
                backpropagate_activation(next_gradient, source, self.kind);
                std::mem::swap(gradient, next_gradient);
            } else if let Some(input_gradient) = &mut input_gradient {
                multiply(view_matrix_mut(input_gradient, pair[0]), true, sum_gradient, transposed);
            }
        }
        gradient
    }
}

fn apply_activation(sums: &mut [f32], bias: &[f32], kind: Option<MlpKind>) {
    dispatch_simd!(_ => for row in sums.chunks_exact_mut(bias.len()) {
        let pairs = row.iter_mut().zip(bias);
        match kind {
            None => pairs.for_each(|(sum, bias)| *sum += bias),
            Some(MlpKind::Tanh) => {
                for (sum, bias) in pairs {
                    *sum = approximate_tanh(*sum + bias);
                }
            }
            Some(_) => pairs.for_each(|(sum, bias)| *sum = (*sum + bias).max(0.0)),
        }
    });
}

fn backpropagate_activation(gradient: &mut [f32], activations: &[f32], kind: MlpKind) {
    let pairs = gradient.iter_mut().zip(activations);
    dispatch_simd!(_ => match kind {
        MlpKind::Tanh => pairs.for_each(|(derivative, y)| *derivative *= 1.0 - y * y),
        _ => pairs.for_each(|(value, &y)| *value = if y > 0.0 { *value } else { 0.0 }),
    });
}

/// Standardises each row in place, and writes it with the gain and shift to `output`.
fn apply_layer_norm(
    rows: &mut [f32],
    norm: &[f32],
    inverse_deviations: &mut [f32],
    output: &mut [f32],
) {
    let width = norm.len() / 2;
    let ((gain, shift), inverse_width) = (norm.split_at(width), (width as f32).recip());
    let rows = rows.chunks_exact_mut(width).zip(output.chunks_exact_mut(width));
    dispatch_simd!(_ => for ((row, output), inverse) in rows.zip(inverse_deviations) {
        let mean = inverse_width * sum_pairwise_terms(row, row, |x, _| x);
        let variance = inverse_width * sum_pairwise_terms(row, row, |x, _| (x - mean) * (x - mean));
        let factor = (variance + NORM_EPSILON).sqrt().recip();
        *inverse = factor;
        for (((x, y), gain), shift) in row.iter_mut().zip(output).zip(gain).zip(shift) {
            *x = (*x - mean) * factor;
            *y = *x * gain + shift;
        }
    });
}

/// With g the output gradient times the gain, x̄ = (g − mean g − x̂ mean(g x̂)) / σ.
fn backpropagate_layer_norm(
    gradient: &mut [f32],
    standardised: &[f32],
    inverse_deviations: &[f32],
    norm: &[f32],
    norm_gradient: &mut [f32],
) {
    let width = norm.len() / 2;
    let ((gain_gradient, shift_gradient), inverse_width) =
        (norm_gradient.split_at_mut(width), (width as f32).recip());
    let rows = gradient.chunks_exact_mut(width).zip(standardised.chunks_exact(width));
    dispatch_simd!(_ => for ((row, standardised), &inverse) in rows.zip(inverse_deviations) {
        add_assign(shift_gradient, row);
        for (((derivative, x), gain_gradient), gain) in
            row.iter_mut().zip(standardised).zip(&mut *gain_gradient).zip(norm)
        {
            *gain_gradient += *derivative * x;
            *derivative *= gain;
        }
        let mean = inverse_width * sum_pairwise_terms(row, row, |derivative, _| derivative);
        let projection = inverse_width * sum_pairwise_terms(row, standardised, |g, x| g * x);
        for (derivative, x) in row.iter_mut().zip(standardised) {
            *derivative = (*derivative - mean - x * projection) * inverse;
        }
    });
}
