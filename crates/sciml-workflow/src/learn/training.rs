//! Selection of the task and of the kind of model.

use gmls_pde::Map;
use sciml_data::Dataset;

use super::{
    Domain, LearnOptions, LearnReport, MapKind, NetworkBackend, arrays::LearningTask,
    equation::learn_equation, network::learn_network,
};
use crate::{Diagnostic, Error, Result};

/// Products of three of more fields than this are too many to search.
const MAX_CUBIC_CHANNELS: usize = 3;

/// Learns the operator, quantity, class or evolution equation that the arrays of `data` define.
///
/// # Errors
/// If the arrays define no task or several, the fit fails, or a network has no `backend`.
pub fn learn_model(
    data: &Dataset,
    options: &LearnOptions,
    backend: Option<&dyn NetworkBackend>,
) -> Result<LearnReport> {
    let mut diagnostics = Vec::new();
    let data = &*options.names.to_fixed_points(data)?;
    let domain = Domain::new(data, &options.names, &mut diagnostics)?;
    let task = options.names.resolve_task(data, &domain, &mut diagnostics)?;
    let map = match (options.map, &task) {
        (Some(MapKind::Mlp | MapKind::Deep), _) => {
            let backend = backend.ok_or(Error::NoNetworkBackend)?;
            return learn_network(backend, domain, &task, options, diagnostics);
        }
        (Some(MapKind::Linear), _) => Map::Linear,
        (Some(MapKind::Cubic), _) => Map::Cubic,
        // Reaction terms are often cubic, and cost little in the weak form.
        (None, LearningTask::Evolution { snapshots, .. })
            if snapshots.dim().2 <= MAX_CUBIC_CHANNELS =>
        {
            Map::Cubic
        }
        (Some(MapKind::Quadratic) | None, _) => Map::Quadratic,
    };
    if options.epochs.is_some() || options.resume {
        diagnostics.push(Diagnostic::UnusedTrainingOptions);
    }
    learn_equation(map, domain, &task, options, diagnostics)
}
