//! A stack's file. It stores the stencils themselves, since an encoding may contain a custom kernel
//! or functional that cannot be serialized.

use std::{path::Path, sync::Arc};

use ndarray::{Array1, Array2};
use sciml_train::{
    Format, SharedTensors, Tensors, collect_variables,
    tch::{Kind, Tensor},
    to_array,
};
use serde::{Deserialize, Serialize};

use super::{
    Stack, StackOutput,
    stage::{FilterOperator, StageOperators},
};
use crate::{
    Result,
    file::{read_file, write_file},
    kernel::BlockCsr,
    operator::SparseOperator,
};

const FORMAT: Format = Format { name: "GMLS stack", version: 1 };

#[derive(Serialize, Deserialize)]
struct Description {
    input_shape: [usize; 2],
    stages: Vec<StageDescription>,
    output: StackOutput,
}

#[derive(Serialize, Deserialize)]
struct StageDescription {
    channels: usize,
    /// `None` for a GMLS filter.
    convolution_width: Option<usize>,
}

impl Stack {
    /// Writes the weights and the stencils to one safetensors file, atomically.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let (mut tensors, mut stages) = (collect_variables(&self.store), Vec::new());
        for (index, (stage, _)) in self.stages.iter().enumerate() {
            insert_operator(&mut tensors, &format!("{index}.pool"), &stage.pool)?;
            let convolution_width = match &stage.filter {
                FilterOperator::Gmls { encoder, whitening } => {
                    insert_operator(&mut tensors, &format!("{index}.encoder"), encoder)?;
                    tensors.insert(format!("{index}.whitening"), whitening.clone_handles());
                    None
                }
                FilterOperator::Convolution { width, .. } => Some(*width),
            };
            stages.push(StageDescription { channels: stage.channel_count, convolution_width });
        }
        let description =
            Description { input_shape: self.input_shape, stages, output: self.output };
        Ok(write_file(path.as_ref(), &FORMAT.serialize_tensors(&description, &tensors)?)?)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// If the file is unreadable, damaged, of another format or of a newer version.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let (description, tensors): (Description, _) =
            FORMAT.deserialize_tensors(&read_file(path.as_ref())?)?;
        let (mut point_count, mut operators) = (description.input_shape[0], Vec::new());
        for (index, stage) in description.stages.iter().enumerate() {
            let filter = match stage.convolution_width {
                Some(width) => FilterOperator::from_convolution(point_count, width)?,
                None => parse_gmls_filter(&tensors, index, point_count)?,
            };
            let name = format!("{index}.pool");
            let pool = parse_operator(&tensors, &name, point_count)?;
            require_consistent(pool.block_len == 1, &name)?;
            point_count = pool.row_count;
            operators.push(StageOperators { filter, pool, channel_count: stage.channels });
        }
        let stack = Self::from_operators(description.input_shape, operators, description.output)?;
        FORMAT.restore_tensors(&tensors, "", &collect_variables(&stack.store))?;
        Ok(stack)
    }
}

fn insert_operator(tensors: &mut Tensors, name: &str, operator: &SparseOperator) -> Result<()> {
    let matrix = operator.get_matrix::<f32>(false)?;
    let index_arrays: [(_, Vec<i64>); 3] = [
        ("row_order", matrix.row_order.iter().map(|&row| row.into()).collect()),
        ("row_offsets", matrix.row_offsets.iter().map(|&offset| offset as i64).collect()),
        ("columns", matrix.columns.iter().map(|&column| column.into()).collect()),
    ];
    for (suffix, indices) in index_arrays {
        tensors.insert(format!("{name}.{suffix}"), Tensor::f_from_slice(&indices)?);
    }
    let weights = Tensor::f_from_slice(&matrix.weights)?.f_view([-1, matrix.block_len as i64])?;
    tensors.insert(format!("{name}.weights"), weights);
    Ok(())
}

fn parse_gmls_filter(
    tensors: &Tensors,
    index: usize,
    point_count: usize,
) -> Result<FilterOperator> {
    let name = format!("{index}.encoder");
    let encoder = parse_operator(tensors, &name, point_count)?;
    let whitening = get_tensor(tensors, &format!("{index}.whitening"))?.f_to_kind(Kind::Float)?;
    let is_square = whitening.size() == [encoder.block_len as i64; 2];
    require_consistent(is_square && encoder.row_count == point_count, &name)?;
    Ok(FilterOperator::Gmls { encoder, whitening: SharedTensors::new(whitening) })
}

fn parse_operator(
    tensors: &Tensors,
    name: &str,
    column_count: usize,
) -> Result<Arc<SparseOperator>> {
    let weights: Array2<f32> = to_array(get_tensor(tensors, &format!("{name}.weights"))?)?;
    let matrix = BlockCsr {
        row_order: parse_indices(tensors, &format!("{name}.row_order"))?,
        row_offsets: parse_indices(tensors, &format!("{name}.row_offsets"))?,
        columns: parse_indices(tensors, &format!("{name}.columns"))?,
        block_len: weights.ncols(),
        weights: weights.into_raw_vec_and_offset().0,
        column_count,
    };
    require_consistent(matrix.is_consistent(), name)?;
    Ok(SparseOperator::new(matrix))
}

fn parse_indices<T: TryFrom<i64>>(tensors: &Tensors, name: &str) -> Result<Vec<T>> {
    let indices: Array1<i64> = to_array(get_tensor(tensors, name)?)?;
    let create_error = |_| FORMAT.create_damaged_error(format!("{name} is out of range")).into();
    indices.into_iter().map(T::try_from).collect::<Result<_, _>>().map_err(create_error)
}

fn get_tensor<'a>(tensors: &'a Tensors, name: &str) -> Result<&'a Tensor> {
    let create_error = || FORMAT.create_damaged_error(format!("it has no tensor {name}")).into();
    tensors.get(name).ok_or_else(create_error)
}

fn require_consistent(is_consistent: bool, name: &str) -> Result<()> {
    let create_error = || FORMAT.create_damaged_error(format!("the arrays of {name} disagree"));
    Ok(is_consistent.then_some(()).ok_or_else(create_error)?)
}
