//! §2.4 and Figure 5: GMLS layers in place of convolutions.

use std::path::Path;

use gmls_core::{Basis, Cloud, Gmls, Kernel, Operator, Support};
use gmls_nn::{Encoding, Filter, Points, Stack, StackOutput, Stage, sciml_train::Training};
use ndarray::{Array1, Array2, Array3, Axis, Ix2, s};
use sciml_data::{
    fields::uniform_cloud,
    mnist::{Digits, Mnist},
};
use sciml_report::{Figure, Panel};

use crate::{error::Result, measurement::ExperimentOutput, options::ExperimentOptions};

/// The paper's architecture.
const ORDER: usize = 4;
const KERNEL_WIDTH: usize = 5;
const CHANNELS: [usize; 2] = [16, 32];

/// In pixels: the support contains the same 25 pixels as the convolution kernel.
const RADIUS: f64 = 2.95;

/// The images have blank margins, so a periodic box pads them as zeros do.
const PERIODS: [f64; 2] = [1.0, 1.0];

const PLOTTED_COEFFICIENT_COUNT: usize = 6;

/// The name, which of the two layers are GMLS, whether the pixels are scattered, and the authors'
/// accuracy.
const NETWORKS: [(&str, [bool; 2], bool, Option<f64>); 4] = [
    ("conv_2l", [false, false], false, None),
    ("hybrid_2l", [true, false], false, None),
    ("gmls_2l", [true, true], false, Some(0.9737)),
    ("gmls_2l_scattered", [true, true], true, None),
];

/// The centres of the pixels of a square image, row by row from the top.
fn compute_pixel_centres(side: usize) -> Array2<f64> {
    Array2::from_shape_fn((side * side, 2), |(pixel, axis)| {
        ([pixel % side, side - 1 - pixel / side][axis] as f64 + 0.5) / side as f64
    })
}

fn create_grid_gmls(side: usize) -> Gmls {
    Gmls::order(ORDER).kernel(Kernel::Power(1)).support(Support::Radius(RADIUS / side as f64))
}

fn select_samples(
    digits: &Digits,
    count: usize,
    pixel_indices: &[usize],
) -> (Array3<f32>, Array1<i64>) {
    let first = ..count.min(digits.labels.len());
    let values = digits.compute_values().slice(s![first, ..]).select(Axis(1), pixel_indices);
    (
        values.as_standard_layout().into_owned().insert_axis(Axis(2)),
        digits.labels.slice(s![first]).mapv(i64::from),
    )
}

pub fn run_experiment(
    output_directory: &Path,
    options: &ExperimentOptions,
) -> Result<ExperimentOutput> {
    let mnist =
        Mnist::fetch(options.mnist_directory.clone().unwrap_or(output_directory.join("mnist")))?;
    let (side, (training_count, test_count, epochs)) =
        (mnist.train.images.dim().1, options.select_size((60_000, 10_000, 6), (6000, 2000, 1)));
    let all_pixels: Vec<usize> = (0..side * side).collect();
    let (sort_keys, mut half_pixels) =
        (uniform_cloud(all_pixels.len(), &[1.0], options.derive_seed(0))?, all_pixels.clone());
    half_pixels.sort_by(|&a, &b| sort_keys[[a, 0]].total_cmp(&sort_keys[[b, 0]]));
    half_pixels.truncate(all_pixels.len() / 2);

    let mut output = ExperimentOutput::default();
    let training = Training {
        epochs,
        batch_size: 64,
        learning_rate: 5e-3,
        weight_decay: 0.05,
        seed: options.seed,
        progress: options.progress.clone(),
        ..Training::default()
    };
    for (name, is_gmls, is_scattered, authors_accuracy) in NETWORKS {
        let pixel_indices = if is_scattered { &half_pixels } else { &all_pixels };
        let create_stage = |layer: usize| -> Result<Stage> {
            let filter = match is_gmls[layer] {
                true if is_scattered && layer == 0 => {
                    let support =
                        Support::Nearest { count: KERNEL_WIDTH * KERNEL_WIDTH, factor: 1.05 };
                    Filter::Gmls(Encoding::new(create_grid_gmls(side).support(support)))
                }
                true => Filter::Gmls(Encoding::new(create_grid_gmls(side >> layer))),
                false => Filter::Convolution(KERNEL_WIDTH),
            };
            let targets =
                Points::from_array(compute_pixel_centres(side >> (layer + 1)).view(), &PERIODS)?;
            Ok(Stage { filter, channels: CHANNELS[layer], targets, pool_size: 4 })
        };
        let points = Points::from_array(
            compute_pixel_centres(side).select(Axis(0), pixel_indices).view(),
            &PERIODS,
        )?;
        let mut stack = Stack::new(
            &points,
            1,
            &[create_stage(0)?, create_stage(1)?],
            StackOutput::Classes(10),
            options.seed,
        )?;
        let (fields, labels) = select_samples(&mnist.train, training_count, pixel_indices);
        stack.fit_classes(&training, fields.view(), labels.view())?;

        let (fields, labels) = select_samples(&mnist.test, test_count, pixel_indices);
        let logits = stack.predict(fields.view())?;
        let correct = logits.outer_iter().zip(&labels).filter(|(row, label)| {
            row.iter().filter(|&&logit| logit >= row[**label as usize]).count() == 1
        });
        let layers =
            is_gmls.map(|is_gmls| if is_gmls { "GMLS" } else { "convolution" }).join(", then ");
        let description = format!(
            "Test accuracy of {layers}{}",
            if is_scattered { ", on a random half of the pixels" } else { "" }
        );
        output.add_measurement(
            name,
            correct.count() as f64 / labels.len() as f64,
            authors_accuracy,
            &description,
        );
    }
    output.page.add_paragraph(&format!(
        "Two layers of {CHANNELS:?} channels, each with ReLU and 2 × 2 max pooling, and a linear map. Convolutions are {KERNEL_WIDTH} × {KERNEL_WIDTH}; GMLS layers fit order {ORDER} on as many points. All networks have the same training: {epochs} epochs on {training_count} digits, without augmentation. The authors' number is from their notebook. MNIST is by LeCun, Cortes and Burges."
    ));
    add_coefficient_figure(&mut output, &mnist.test, side)?;
    Ok(output)
}

fn add_coefficient_figure(
    output: &mut ExperimentOutput,
    digits: &Digits,
    side: usize,
) -> Result<()> {
    let (points, intensities) = (
        compute_pixel_centres(side),
        digits.images.index_axis(Axis(0), 0).flatten().mapv(|value| f64::from(value) / 255.0),
    );
    let coefficients = create_grid_gmls(side).evaluate(
        &Cloud::periodic(points.view(), &PERIODS)?,
        intensities.view(),
        Operator::Coefficients,
    )?;
    let (coefficients, basis) = (coefficients.into_dimensionality::<Ix2>()?, Basis::new(2, ORDER)?);
    let panels = (0..PLOTTED_COEFFICIENT_COUNT).map(|index| {
        let derivative_axes =
            "x".repeat(basis.get_exponents(index)[0]) + &"y".repeat(basis.get_exponents(index)[1]);
        let title = if derivative_axes.is_empty() {
            "c[0] ~ u".into()
        } else {
            format!("c[{index}] ~ u_{derivative_axes}")
        };
        Panel::field(points.view(), coefficients.column(index), "coefficient").title(&title)
    });
    output.page.add_figure(
        &Figure::new(panels),
        "Figure 5: the first GMLS coefficients of a digit, which act as its derivatives.",
    )?;
    Ok(())
}
