//! Preparation of the data for a network.

use std::collections::BTreeSet;

use gmls_pde::HoldoutSplit;
use ndarray::{Array1, ArrayView1, ArrayView2, Axis, Ix2};
use sciml_data::NumberKind;

use super::{
    Domain, HeldOutScore, LearnOptions, LearnReport, LearnedModel, MapKind, Network,
    NetworkBackend, NetworkOutputs, NetworkRequest, NetworkTargets, ValidPoints,
    arrays::LearningTask, learned::HeldOutPredictions,
};
use crate::{Diagnostic, Result};

/// Above this held-out error a network has learned little of the operator.
const POOR_FIT_ERROR: f64 = 0.2;

pub(super) fn learn_network(
    backend: &dyn NetworkBackend,
    domain: Domain,
    task: &LearningTask,
    options: &LearnOptions,
    mut diagnostics: Vec<Diagnostic>,
) -> Result<LearnReport> {
    let (LearningTask::Operator { inputs, .. }
    | LearningTask::Labels { inputs, .. }
    | LearningTask::Evolution { snapshots: inputs, .. }) = task;
    let valid = ValidPoints::new(inputs.view());
    let points = valid.select_along(domain.points.view(), 0);
    let inputs = valid.select_along(inputs.view(), 1);
    let (rates, values, classes);
    let (outputs, label) = match task {
        LearningTask::Operator { outputs, .. } => {
            let targets = domain.targets.as_ref().map(|targets| targets.view());
            values = match targets {
                Some(_) => outputs.view().into(),
                None => valid.select_along(outputs.view(), 1),
            };
            (NetworkTargets::Field { values: values.view(), targets }, "output")
        }
        LearningTask::Evolution { times, snapshots } => {
            rates = gmls_pde::rates(times.view(), snapshots.view())?;
            values = valid.select_along(rates.view(), 1);
            (NetworkTargets::Field { values: values.view(), targets: None }, "u_t")
        }
        LearningTask::Labels { labels, .. } => {
            let table = labels.view_oriented(&[Some(inputs.dim().0), None])?;
            let table = table.into_dimensionality::<Ix2>()?;
            classes = decode_classes(table, labels.kind, &mut diagnostics);
            let as_classes = classes.as_ref().map(|classes| NetworkTargets::Class(classes.view()));
            (as_classes.unwrap_or(NetworkTargets::Quantity(table)), labels.name.as_str())
        }
    };
    if let Some(path) = options.checkpoint.clone().filter(|path| options.resume && !path.exists()) {
        diagnostics.push(Diagnostic::MissingCheckpoint { path });
    }
    let request = NetworkRequest {
        points: points.view(),
        periods: domain.resolve_periods(&options.periodic, &mut diagnostics)?,
        inputs: inputs.view(),
        outputs,
        split: &HoldoutSplit::new(inputs.dim().0, options.seed)?,
        options,
    };
    let trained = backend.train_network(&request)?;
    let score = match outputs {
        NetworkTargets::Class(_) => HeldOutScore::Accuracy(trained.test_score),
        _ => HeldOutScore::RelativeL2(trained.test_score),
    };
    if let HeldOutScore::RelativeL2(relative_error @ POOR_FIT_ERROR..) = score {
        let is_deep = options.map == Some(MapKind::Deep);
        let remedy = if is_deep { "more samples or --epochs" } else { "--map deep" };
        diagnostics.push(Diagnostic::PoorNetworkFit { relative_error, remedy });
    }
    let held_out =
        options.keep_predictions.then(|| predict_held_out(&*trained.network, &request, label));
    Ok(LearnReport {
        held_out: held_out.transpose()?.flatten(),
        model: LearnedModel::Network(trained.network),
        score,
        order: trained.order,
        is_sparse_law: None,
        network: Some(trained.report),
        diagnostics,
        domain: domain.clone(),
    })
}

/// The class of each sample, or `None` if the labels are quantities.
fn decode_classes(
    labels: ArrayView2<f64>,
    kind: NumberKind,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Array1<i64>> {
    if kind != NumberKind::Integer {
        let is_integral = labels.iter().all(|label| label.fract() == 0.0);
        diagnostics.extend(is_integral.then_some(Diagnostic::IntegralFloatLabels));
        return None;
    }
    if labels.ncols() == 1 {
        let classes = labels.column(0).mapv(|label| label as i64);
        let has_singletons = 2 * BTreeSet::from_iter(&classes).len() > classes.len();
        diagnostics.extend(has_singletons.then_some(Diagnostic::SingletonClasses));
        return Some(classes);
    }
    let decode_one_hot = |row: ArrayView1<f64>| {
        let class = row.iter().position(|&label| label == 1.0)?;
        (row.abs().sum() == 1.0).then_some(class as i64)
    };
    let classes: Option<_> = labels.rows().into_iter().map(decode_one_hot).collect();
    diagnostics.push(match classes {
        Some(_) => Diagnostic::OneHotLabels,
        None => Diagnostic::MultipleIntegerLabels,
    });
    classes
}

fn predict_held_out(
    network: &dyn Network,
    request: &NetworkRequest,
    label: &str,
) -> Result<Option<HeldOutPredictions>> {
    let test = &request.split.test;
    let predictions =
        network.predict(request.points, request.inputs.select(Axis(0), test).view(), None)?;
    let (expected, predicted) = match (request.outputs, predictions) {
        (NetworkTargets::Class(expected), NetworkOutputs::Class { labels, .. }) => {
            let pairs = test.iter().map(|&sample| expected[sample]).zip(labels);
            return Ok(Some(HeldOutPredictions::Classes(pairs.collect())));
        }
        (NetworkTargets::Field { values, .. }, NetworkOutputs::Field(predicted)) => {
            (values, predicted)
        }
        (NetworkTargets::Quantity(values), NetworkOutputs::Quantity(predicted)) => {
            (values.insert_axis(Axis(1)), predicted.insert_axis(Axis(1)))
        }
        _ => return Ok(None),
    };
    let expected = expected.select(Axis(0), test);
    Ok(Some(HeldOutPredictions::Values { expected, predicted, label: label.into() }))
}
