//! DMD with control (Proctor et al.): x' = x A + u B, on the leading subspace of the snapshots.

use std::path::Path;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, Axis, Ix1, Ix2, concatenate, s};
use num_complex::Complex64;
use serde::{Deserialize, Serialize};

use crate::{
    ModelFile, ModelFileError, Result,
    context::Context,
    error::{require_finite, require_parameter, require_shape},
    linalg::{
        Number, compute_adjoint, compute_product, compute_vector_norm, convert_to_complex,
        scale_rows,
    },
};

const MODEL_NAME: &str = "controlled-modes";

/// Below this relative singular value the states and inputs are collinear, and A and B undetermined.
const COLLINEARITY_TOLERANCE: f64 = 1e-12;

#[derive(Serialize, Deserialize)]
struct Description {
    rank: usize,
    #[serde(rename = "channels")]
    channel_count: usize,
    #[serde(rename = "inputs")]
    input_count: usize,
    #[serde(rename = "real")]
    is_real: bool,
}

/// A linear system with inputs, from [`fit_controlled`](crate::GenericDmd::fit_controlled).
#[derive(Clone, Debug)]
pub struct ControlledDmd<A> {
    /// Orthonormal rows [rank, N].
    basis: Array2<A>,
    /// Ã above B̃, as [rank + inputs, rank].
    operator: Array2<A>,
    eigenvalues: Array1<Complex64>,
    /// The left eigenvectors of Ã, as rows.
    eigenvectors: Array2<Complex64>,
}

impl<A: Number> ControlledDmd<A> {
    pub(crate) fn new(
        context: &Context,
        basis: Array2<A>,
        states: ArrayView2<A>,
        inputs: ArrayView2<A>,
    ) -> Result<Self> {
        let (step_count, rank) = (states.nrows() - 1, states.ncols());
        require_shape(
            [step_count, step_count + 1].contains(&inputs.nrows()),
            "inputs",
            inputs.shape(),
            format_args!("[{step_count}, P], a row for each step"),
        )?;
        require_finite("inputs", inputs)?;
        let rows = s![..step_count, ..];
        let regressors = concatenate![Axis(1), states.slice(rows), inputs.slice(rows)];
        // The columns are normalised, since the inputs have other units than the states.
        let scales = regressors.map_axis(Axis(0), |column| match compute_vector_norm(column) {
            0.0 => 0.0,
            norm => norm.recip(),
        });
        let svd =
            context.compute_svd(scale_rows(regressors.reversed_axes(), |row| scales[row]).t())?;
        let joint_rank = svd.compute_rank(COLLINEARITY_TOLERANCE);
        let required_rank = scales.iter().filter(|&&scale| scale > 0.0).count();
        require_parameter(
            joint_rank >= required_rank,
            "the joint rank of the states and inputs",
            joint_rank,
            format_args!(
                "{required_rank}; give more snapshots, a lower rank, or inputs that are linearly \
                 independent of the state"
            ),
        )?;
        let solution = svd.solve_least_squares(COLLINEARITY_TOLERANCE, states.slice(s![1.., ..]));
        let operator = scale_rows(solution, |row| scales[row]);
        let (eigenvalues, eigenvectors) =
            context.compute_left_eigenpairs(operator.slice(s![..rank, ..]))?;
        Ok(Self { basis, operator, eigenvalues, eigenvectors })
    }

    /// The eigenvalues of A.
    pub fn get_eigenvalues(&self) -> ArrayView1<'_, Complex64> {
        self.eigenvalues.view()
    }

    /// The modes as rows [rank, N].
    pub fn get_modes(&self) -> Array2<Complex64> {
        compute_product(self.eigenvectors.view(), convert_to_complex(self.basis.view()).view())
    }

    /// B as [inputs, N]: the contribution of a unit of each input to the next snapshot.
    pub fn get_input_matrix(&self) -> Array2<A> {
        compute_product(self.operator.slice(s![self.basis.nrows().., ..]), self.basis.view())
    }

    /// The snapshot after each row of `inputs`, from the snapshot `start`.
    ///
    /// # Errors
    /// If the number of channels or inputs differs from that of the fit.
    pub fn predict(&self, start: ArrayView1<A>, inputs: ArrayView2<A>) -> Result<Array2<A>> {
        let Description { rank, channel_count, input_count, .. } = self.describe_model();
        let expected = format_args!("[{channel_count}]");
        require_shape(start.len() == channel_count, "start", start.shape(), expected)?;
        let expected = format_args!("[T, {input_count}]");
        require_shape(inputs.ncols() == input_count, "inputs", inputs.shape(), expected)?;
        let (state_matrix, input_matrix) = self.operator.view().split_at(Axis(0), rank);
        let mut state =
            compute_product(start.insert_axis(Axis(0)), compute_adjoint(self.basis.view()).view());
        let mut states = compute_product(inputs, input_matrix);
        for mut next in states.rows_mut() {
            state = compute_product(state.view(), state_matrix) + &next;
            next.assign(&state.row(0));
        }
        Ok(compute_product(states.view(), self.basis.view()))
    }

    /// Writes the model atomically.
    ///
    /// # Errors
    /// If `path` cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let file = ModelFile::new(MODEL_NAME, &self.describe_model())?
            .with_array("basis", self.basis.view())
            .with_array("operator", self.operator.view())
            .with_array("eigenvalues", self.eigenvalues.view())
            .with_array("eigenvectors", self.eigenvectors.view());
        Ok(file.write(path.as_ref())?)
    }

    /// Reads a model that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If the file is unreadable, damaged or newer, or its element type is not `A`.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let file = ModelFile::read(path.as_ref())?;
        let Description { rank, channel_count, input_count, is_real } =
            file.parse_description(MODEL_NAME)?;
        if is_real != A::IS_REAL {
            let stored_type = if is_real { "f64" } else { "Complex64" };
            let reason = format!("it must be loaded as a ControlledDmd<{stored_type}>");
            return Err(ModelFileError::from_defect(reason).into());
        }
        Ok(Self {
            basis: file.get_array("basis", Ix2(rank, channel_count))?,
            operator: file.get_array("operator", Ix2(rank.saturating_add(input_count), rank))?,
            eigenvalues: file.get_array("eigenvalues", Ix1(rank))?,
            eigenvectors: file.get_array("eigenvectors", Ix2(rank, rank))?,
        })
    }

    fn describe_model(&self) -> Description {
        let (rank, channel_count) = self.basis.dim();
        let input_count = self.operator.nrows() - rank;
        Description { rank, channel_count, input_count, is_real: A::IS_REAL }
    }
}
