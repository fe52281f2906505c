//! MATLAB's version 7.3: HDF5 with reversed axes, in which a cell array holds references.

use std::{collections::HashMap, path::Path};

use hdf5_reader::{Datatype, group::Group};

use super::{
    cf::Attributes,
    hdf5::list_members,
    hdf5_array::{Hdf5Array, Hdf5Source, convert_error, get_shape, read_array},
    paths::format_cell_path,
};
use crate::{
    Dataset, FileError,
    limits::{self, count_elements},
    request::{ArrayHeader, ReadRequest},
};

/// The group with the elements of all cell arrays.
const REFERENCES_GROUP: &str = "#refs#";

#[derive(Default)]
struct Catalogue {
    headers: Vec<ArrayHeader>,
    arrays: Vec<Hdf5Array>,
    non_numeric: Vec<(String, String)>,
    /// The referenced objects that are not yet added, by address.
    referenced_arrays: HashMap<u64, Hdf5Array>,
    referenced_groups: HashMap<u64, Group>,
}

pub(super) fn read(path: &Path, request: &ReadRequest) -> Result<Dataset, FileError> {
    let source = Hdf5Source::open(path)?;
    let (root, mut catalogue) = (source.get_root()?, Catalogue::default());
    if let Ok(references) = root.group(REFERENCES_GROUP) {
        let (groups, arrays) = list_members(&references)?;
        catalogue.referenced_groups.extend(groups.into_iter().map(|it| (it.address(), it)));
        catalogue.referenced_arrays.extend(arrays.into_iter().map(|it| (it.address(), it)));
    }
    catalogue.add_group(&root, "", 0)?;
    let Catalogue { headers, arrays, non_numeric, .. } = catalogue;
    let mut data = request.load_arrays(&headers, |index, _| {
        let mut part = read_array(&arrays[index], &headers[index].name, None, &source)?;
        for variable in &mut part.variables {
            let parts = std::iter::once(&mut variable.values).chain(&mut variable.imaginary);
            parts.for_each(|values| *values = std::mem::take(values).reversed_axes());
        }
        Ok(part)
    })?;
    data.non_numeric.extend(non_numeric);
    Ok(data)
}

impl Catalogue {
    fn add_group(&mut self, group: &Group, path: &str, depth: usize) -> Result<(), FileError> {
        limits::NESTING.check_count(depth)?;
        limits::COLUMNS.check_count(self.headers.len() + self.non_numeric.len())?;
        if group.attribute("MATLAB_sparse").is_ok() {
            self.non_numeric.push((path.into(), "a sparse matrix".into()));
            return Ok(());
        }
        let (groups, arrays) = list_members(group)?;
        let join_path =
            |name: &str| if path.is_empty() { name.into() } else { format!("{path}.{name}") };
        for array in arrays {
            let path = join_path(array.name());
            self.add_array(array, path, depth)?;
        }
        let mut structs = groups.iter().filter(|group| !group.name().starts_with('#'));
        structs.try_for_each(|group| self.add_group(group, &join_path(group.name()), depth + 1))
    }

    fn add_array(&mut self, array: Hdf5Array, path: String, depth: usize) -> Result<(), FileError> {
        limits::NESTING.check_count(depth)?;
        let mut shape = get_shape(&array);
        let has_attribute = |name| array.get_numbers(name).is_some_and(|it| it.0 != [0.0]);
        let content = match array.dtype() {
            _ if has_attribute("MATLAB_empty") => "nothing",
            _ if has_attribute("MATLAB_object_decode") => "an object",
            _ if array.get_text("MATLAB_class").as_deref() == Some("char") => "text",
            Datatype::Reference { .. } if count_elements(&shape) > limits::ARRAYS.max as u64 => {
                "too many cells"
            }
            Datatype::Reference { .. } => {
                let references = array.read_raw_bytes().map_err(convert_error)?;
                for (index, &address) in references.as_chunks().0.iter().enumerate() {
                    let (address, path) =
                        (u64::from_le_bytes(address), format_cell_path(&path, index));
                    if let Some(element) = self.referenced_arrays.remove(&address) {
                        self.add_array(element, path, depth + 1)?;
                    } else if let Some(element) = self.referenced_groups.remove(&address) {
                        self.add_group(&element, &path, depth + 1)?;
                    }
                }
                return Ok(());
            }
            _ => {
                shape.reverse();
                self.headers.push(ArrayHeader::new(path, shape));
                self.arrays.push(array);
                return Ok(());
            }
        };
        self.non_numeric.push((path, content.into()));
        Ok(())
    }
}
