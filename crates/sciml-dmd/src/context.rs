//! What each numerical routine of a fit needs: the decompositions and the progress counter.

use ndarray::ArrayView2;
use sciml_base::{Progress, ProgressStage};

use crate::{
    Result,
    linalg::{Eigenpairs, LinalgBackend, Number, Svd, compute_left_eigenpairs},
};

/// One stage of a fit. Its unit of work is a decomposition or a block of a pass over the data. The
/// number of units depends on convergence, so there is no total.
pub(crate) struct Context<'a> {
    backend: &'a dyn LinalgBackend,
    stage: ProgressStage<'a>,
}

impl<'a> Context<'a> {
    pub fn new(
        backend: &'a dyn LinalgBackend,
        progress: &'a Progress,
        stage_name: &'a str,
    ) -> Self {
        Self { backend, stage: progress.start_stage(stage_name, None) }
    }

    /// Reports one unit of work.
    pub fn report_progress(&self) -> Result<()> {
        Ok(self.stage.advance_by(1)?)
    }

    pub fn compute_svd<A: Number>(&self, matrix: ArrayView2<A>) -> Result<Svd<A>> {
        let svd = Svd::new(self.backend, matrix)?;
        self.report_progress().map(|()| svd)
    }

    /// The eigenvalues λ, and as rows the vectors w with w A = λ w.
    pub fn compute_left_eigenpairs<A: Number>(&self, matrix: ArrayView2<A>) -> Result<Eigenpairs> {
        let eigenpairs = compute_left_eigenpairs(self.backend, matrix)?;
        self.report_progress().map(|()| eigenpairs)
    }
}
