//! netCDF 3 and 4, with the coordinates and the time of the CF conventions.

use std::{fmt, path::Path};

use ndarray::ArrayD;
use netcdf_reader::{
    NcAttrValue, NcFile, NcGroup, NcMetadataMode, NcOpenOptions, NcSliceInfo, NcSliceInfoElem,
    NcType, NcVariable,
};

use super::{
    cf::{self, Attributes},
    cf_coordinates::{AXIS_NAMES, find_axis, is_time},
    hdf5_array::Hdf5Source,
};
use crate::{
    Dataset, FileError, NumberKind, Variable,
    allocation::allocate_zeros,
    container::FrameContainer,
    error::format_names,
    limits::{check_expansion, count_elements},
    metadata::POINT_NAMES,
    request::{ArrayHeader, ReadRequest},
};

pub(crate) struct NetcdfFile {
    file: NcFile,
    /// The same file, if it is of version 4.
    hdf5: Option<Hdf5Source>,
    size: u64,
    /// Each variable with its path.
    variables: Vec<(String, NcVariable)>,
    /// The dimension of the frames, and the index of the variable that has their times.
    frames: Option<(String, usize)>,
    times: Vec<f64>,
    /// The dimensions of which one index is read.
    fixed_indices: Vec<(String, u64)>,
}

impl fmt::Debug for NetcdfFile {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("NetcdfFile").field("frames", &self.frames).finish_non_exhaustive()
    }
}

impl Attributes for NcVariable {
    fn get_numbers(&self, name: &str) -> Option<(Vec<f64>, bool)> {
        let value = &self.attribute(name)?.value;
        Some((
            value.as_f64_vec()?,
            !matches!(value, NcAttrValue::Floats(_) | NcAttrValue::Doubles(_)),
        ))
    }

    fn get_text(&self, name: &str) -> Option<String> {
        Some(self.attribute(name)?.value.as_string()?.trim_end_matches('\0').into())
    }
}

fn convert_error(error: netcdf_reader::Error) -> FileError {
    FileError::Damaged(format!("netCDF: {error}"))
}

fn append_variables(group: &NcGroup, prefix: &str, variables: &mut Vec<(String, NcVariable)>) {
    variables.extend(group.variables.iter().map(|it| (format!("{prefix}{}", it.name), it.clone())));
    for subgroup in &group.groups {
        append_variables(subgroup, &format!("{prefix}{}/", subgroup.name), variables);
    }
}

/// The kind of a numeric type, and netCDF's default fill value for it.
fn describe_type(number_type: &NcType) -> Option<(NumberKind, Option<f64>)> {
    const FLOAT_FILL: f64 = 9.969_209_968_386_869e36;
    Some(match number_type {
        NcType::Double => (NumberKind::Float64, Some(FLOAT_FILL)),
        NcType::Float => (NumberKind::Float32, Some(FLOAT_FILL)),
        NcType::Short => (NumberKind::Integer, Some(-32_767.0)),
        NcType::UShort => (NumberKind::Integer, Some(65_535.0)),
        NcType::Int => (NumberKind::Integer, Some(-2_147_483_647.0)),
        NcType::UInt => (NumberKind::Integer, Some(4_294_967_295.0)),
        NcType::Byte | NcType::UByte | NcType::Int64 | NcType::UInt64 => {
            (NumberKind::Integer, None)
        }
        _ => return None,
    })
}

impl NetcdfFile {
    /// `selector` is a list such as `depth=0,member=3` of dimensions with an index from 0.
    pub fn open(path: &Path, selector: Option<&str>) -> Result<Self, FileError> {
        let options = NcOpenOptions { metadata_mode: NcMetadataMode::Lossy, ..Default::default() };
        let (size, mut variables) = (path.metadata()?.len(), Vec::new());
        let file = NcFile::open_with_options(path, options).map_err(convert_error)?;
        let hdf5 = file.as_classic().is_none().then(|| Hdf5Source::open(path)).transpose()?;
        append_variables(file.root_group().map_err(convert_error)?, "", &mut variables);
        let dimensions = || variables.iter().flat_map(|it| &it.1.dimensions);
        let parse_index = |text: &str| {
            let (name, index) = text.split_once('=')?;
            let index = index.trim().parse().ok()?;
            dimensions()
                .find(|it| it.name == name.trim() && index < it.size)
                .map(|it| (it.name.clone(), index))
        };
        let fixed_indices = selector.into_iter().flat_map(|it| it.split(',')).map(parse_index);
        let fixed_indices: Vec<_> = fixed_indices.collect::<Option<_>>().ok_or_else(|| {
            let mut sizes =
                Vec::from_iter(dimensions().map(|it| format!("{} ({})", it.name, it.size)));
            sizes.sort();
            sizes.dedup();
            let sizes = format_names(&sizes);
            FileError::Series(format!(
                "select a slice as FILE#DIMENSION=INDEX, from 0; it has {sizes}"
            ))
        })?;
        // The times of a table's rows do not make frames.
        let has_frames = |(_, time): &(String, NcVariable)| {
            let [dimension] = &time.dimensions[..] else { return false };
            let is_list =
                |it: &NcVariable| it.dimensions == time.dimensions && find_axis(it).is_some();
            is_time(time)
                && !variables.iter().any(|it| is_list(&it.1))
                && describe_type(&time.dtype).is_some()
                && !fixed_indices.iter().any(|fixed| fixed.0 == dimension.name)
                && variables.iter().any(|(_, it)| {
                    it.ndim() > 1
                        && it.dimensions.contains(dimension)
                        && describe_type(&it.dtype).is_some()
                        && time.get_text("bounds").as_ref() != Some(&it.name)
                })
        };
        let frames = variables.iter().position(has_frames);
        let frames = frames.map(|index| (variables[index].1.dimensions[0].name.clone(), index));
        let mut file =
            Self { file, hdf5, size, variables, frames, times: Vec::new(), fixed_indices };
        if let Some((_, index)) = file.frames {
            let times = file.read_variable(index, None)?.variables.pop();
            file.times = times.into_iter().flat_map(|times| times.values).collect();
        }
        if file.frames.is_some() && file.times.is_empty() {
            Err(FileError::Empty)
        } else {
            Ok(file)
        }
    }

    /// Makes it one frame if the request names only variables that do not change, on fixed points.
    pub fn drop_constant_frames(mut self, request: &ReadRequest) -> Self {
        let has_frames = |variable: &NcVariable| {
            variable
                .dimensions
                .iter()
                .any(|it| self.frames.as_ref().is_some_and(|frames| frames.0 == it.name))
        };
        let is_coordinate =
            |it: &NcVariable| find_axis(it).is_some() || POINT_NAMES.contains(&it.name.as_str());
        let mut used =
            self.variables.iter().filter(|it| request.has_name(&it.0) || is_coordinate(&it.1));
        let has_field = used.clone().any(|it| !is_coordinate(&it.1));
        if has_field && !used.any(|it| has_frames(&it.1)) {
            self.times.clear();
        }
        self
    }

    /// The index of `dimension` that is read, unless all are.
    fn find_fixed_index(&self, dimension: &str, frame: Option<usize>) -> Option<u64> {
        let frame = frame.filter(|_| self.frames.as_ref().is_some_and(|it| it.0 == dimension));
        let fixed = self.fixed_indices.iter().find(|it| it.0 == dimension).map(|it| it.1);
        fixed.or(frame.map(|frame| frame as u64))
    }

    /// The names and lengths of the dimensions that are read whole.
    fn list_dimensions<'a>(
        &self,
        variable: &'a NcVariable,
        frame: Option<usize>,
    ) -> Vec<(&'a str, usize)> {
        let free = variable
            .dimensions
            .iter()
            .filter(|it| self.find_fixed_index(&it.name, frame).is_none());
        free.map(|it| (it.name.as_str(), it.size as usize)).collect()
    }

    /// The order in which the dimensions are stored here: time, then z, y, x. Any other dimension
    /// comes first, or last if its length would be taken for that of an axis.
    fn order_dimensions(&self, dimensions: &[(&str, usize)]) -> Vec<usize> {
        let find_rank = |name: &str| {
            let is_coordinate = |it: &&(String, NcVariable)| matches!(&it.1.dimensions[..], [only] if only.name == name);
            let axes =
                self.variables.iter().filter(is_coordinate).filter_map(|it| find_axis(&it.1));
            let axes = Vec::from_iter(axes.map(|it| it.0));
            // Several axes on one dimension are a list of points.
            axes.first()
                .filter(|&&axis| axes.iter().all(|&other| other == axis))
                .map(|axis| 4 - axis)
        };
        let ranks = Vec::from_iter(dimensions.iter().map(|it| find_rank(it.0)));
        let is_grid = ranks.iter().flatten().count() > 1;
        let mut order = Vec::from_iter(0..dimensions.len());
        order.sort_by_key(|&axis| {
            let (name, length) = dimensions[axis];
            let has_equal_axis =
                dimensions.iter().zip(&ranks).any(|(it, rank)| rank.is_some() && it.1 == length);
            let is_leading = ranks[..axis].iter().all(Option::is_none);
            match ranks[axis] {
                _ if self.frames.as_ref().is_some_and(|it| it.0 == name) => 0,
                _ if !is_grid => 1,
                Some(rank) => rank,
                None => {
                    if is_leading && !has_equal_axis {
                        1
                    } else {
                        5
                    }
                }
            }
        });
        order
    }

    fn read_values(
        &self,
        index: usize,
        frame: Option<usize>,
    ) -> netcdf_reader::Result<ArrayD<f64>> {
        let ((path, variable), file) = (&self.variables[index], &self.file);
        let mut slice = NcSliceInfo::all(variable.ndim());
        let mut is_whole = true;
        for (selection, dimension) in slice.selections.iter_mut().zip(&variable.dimensions) {
            if let Some(index) = self.find_fixed_index(&dimension.name, frame) {
                (*selection, is_whole) = (NcSliceInfoElem::Index(index), false);
            }
        }
        Ok(match (&variable.dtype, is_whole) {
            (NcType::Double, true) => file.read_variable_parallel(path)?,
            (NcType::Float, true) => file.read_variable_parallel::<f32>(path)?.mapv(f64::from),
            (_, true) => file.read_variable_as_f64(path)?,
            (_, false) => file.read_variable_slice_as_f64(path, &slice)?,
        })
    }

    fn read_variable(&self, index: usize, frame: Option<usize>) -> Result<Dataset, FileError> {
        let ((path, source), mut data) = (&self.variables[index], Dataset::new());
        let Some((kind, default_fill)) = describe_type(&source.dtype) else {
            data.non_numeric.push((path.clone(), "text or records".into()));
            return Ok(data);
        };
        let (dimensions, byte_count) =
            (self.list_dimensions(source, frame), source.dtype.size().unwrap_or(8));
        let shape = Vec::from_iter(dimensions.iter().map(|it| it.1));
        check_expansion(count_elements(&shape).saturating_mul(byte_count as u64), self.size)?;
        let read_contiguous = |hdf5: &Hdf5Source| {
            let first =
                source.dimensions.first().and_then(|it| self.find_fixed_index(&it.name, frame));
            let array = hdf5.find_array(path).ok().filter(|it| it.shape() == source.shape())?;
            let is_one_piece = dimensions.len() + usize::from(first.is_some()) == source.ndim();
            is_one_piece.then(|| hdf5.read_contiguous(&array, first.map(|it| it as usize)))?
        };
        let values = self.hdf5.as_ref().and_then(read_contiguous).unwrap_or_else(|| {
            // The library aborts if it cannot allocate, so probe first.
            drop(std::hint::black_box(allocate_zeros::<f64>(count_elements(&shape))?));
            self.read_values(index, frame).map_err(convert_error)
        })?;
        let values = values.into_shape_with_order(shape).map_err(|_| {
            FileError::Damaged("its values do not have the shape of its dimensions".into())
        })?;
        let order = self.order_dimensions(&dimensions);
        let names =
            order.iter().map(|&axis| dimensions[axis]).filter(|it| it.1 != 1).map(|it| it.0.into());
        let mut variable = Variable {
            kind,
            dimensions: names.collect(),
            ..Variable::new(path, values.permuted_axes(order))
        };
        cf::apply_attributes(&mut variable, source, byte_count, default_fill);
        if let Some((axis, false)) = find_axis(source) {
            variable.aliases.extend([path.clone(), AXIS_NAMES[axis].into()]);
        }
        data.variables.push(variable);
        Ok(data)
    }

    /// Reads one frame, or all of them as arrays with time first.
    pub fn read_arrays(
        &self,
        frame: Option<usize>,
        request: &ReadRequest,
    ) -> Result<Dataset, FileError> {
        let create_header = |(path, variable): &(String, NcVariable)| {
            let shape = self.list_dimensions(variable, frame).iter().map(|it| it.1).collect();
            let is_required = variable.is_coordinate_variable()
                || is_time(variable)
                || find_axis(variable).is_some();
            ArrayHeader { is_required, ..ArrayHeader::new(path, shape) }
        };
        let headers = Vec::from_iter(self.variables.iter().map(create_header));
        let mut data =
            request.load_arrays(&headers, |index, _| self.read_variable(index, frame))?;
        let time_path = self.frames.as_ref().map(|it| &self.variables[it.1].0);
        if let Some(times) = data.variables.iter_mut().find(|it| Some(&it.name) == time_path) {
            let name = if frame.is_some() { "time" } else { "times" };
            times.aliases.push(std::mem::replace(&mut times.name, name.into()));
        }
        data.shorten_paths('/');
        data.stack_moving_coordinates(self.frames.as_ref().map(|it| it.0.as_str()));
        data.invert_mask_of_valid_points();
        Ok(data)
    }
}

impl FrameContainer for NetcdfFile {
    fn list_times(&self) -> Vec<Option<f64>> {
        if self.times.is_empty() {
            vec![None]
        } else {
            self.times.iter().copied().map(Some).collect()
        }
    }

    fn get_time_unit(&self) -> Option<String> {
        self.variables[self.frames.as_ref()?.1].1.get_text("units")
    }

    fn read_frame(&self, index: usize, request: &ReadRequest) -> Result<Dataset, FileError> {
        self.read_arrays(Some(index), request)
    }
}
