//! Readable maps: linear, quadratic and cubic.

use gmls_core::Cloud;
use gmls_pde::{Learner, Map};

use super::{
    Domain, HeldOutScore, LearnOptions, LearnReport, LearnedModel, arrays::LearningTask,
    learned::HeldOutPredictions,
};
use crate::{Diagnostic, Error, Result};

pub(super) fn learn_equation(
    map: Map,
    domain: Domain,
    task: &LearningTask,
    options: &LearnOptions,
    mut diagnostics: Vec<Diagnostic>,
) -> Result<LearnReport> {
    let periods = domain.resolve_periods(&options.periodic, &mut diagnostics)?;
    let cloud = Cloud::periodic(domain.points.view(), &periods)?;
    let learner = Learner::new(map)
        .with_order(options.order)
        .with_seed(options.seed)
        .with_axes(&domain.axes.varying)
        .with_progress(options.progress.clone());
    let fit = match task {
        LearningTask::Operator { inputs, outputs } => {
            let targets = domain.targets.as_ref().map(|targets| targets.view());
            learner.operator(&cloud, inputs.view(), outputs.view(), targets)?
        }
        LearningTask::Evolution { times, snapshots } => {
            let fit = learner.evolution(&cloud, times.view(), snapshots.view())?;
            let may_be_transposed = snapshots.dim().0 == snapshots.dim().1 && !fit.is_sparse_law();
            let transposed = snapshots.view().permuted_axes([1, 0, 2]);
            match may_be_transposed.then(|| learner.evolution(&cloud, times.view(), transposed)) {
                Some(Ok(other_fit)) if other_fit.is_sparse_law() => {
                    diagnostics.push(Diagnostic::TransposedSnapshots);
                    other_fit
                }
                _ => fit,
            }
        }
        LearningTask::Labels { .. } => return Err(Error::LabelsNeedNetwork),
    };
    let is_sparse_law = fit.is_sparse_law();
    if !is_sparse_law {
        diagnostics.push(Diagnostic::NoSparseLaw { relative_error: fit.test_relative_l2 });
    }
    let (expected, predicted, label) = (fit.expected, fit.predicted, fit.model.get_output_name(0));
    Ok(LearnReport {
        score: HeldOutScore::RelativeL2(fit.test_relative_l2),
        order: fit.model.order,
        is_sparse_law: Some(is_sparse_law),
        model: LearnedModel::Equation(fit.model),
        network: None,
        held_out: Some(HeldOutPredictions::Values { expected, predicted, label }),
        diagnostics,
        domain,
    })
}
