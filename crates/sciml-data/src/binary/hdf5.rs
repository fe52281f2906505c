//! The arrays in the groups of an HDF5 file.

use std::{collections::HashSet, path::Path};

use hdf5_reader::group::Group;

use super::hdf5_array::{Hdf5Array, Hdf5Source, convert_error, get_shape, read_array};
use crate::{
    Dataset, Error, FileError, Variable,
    error::format_names,
    limits,
    request::{ArrayHeader, ReadRequest},
};

/// The sorted names of the top-level groups of an HDF5 file, which in LagrangeBench are its
/// trajectories. [`read`](crate::read) selects one as `train.h5#00003`.
pub fn list_hdf5_groups(path: impl AsRef<Path>) -> Result<Vec<String>, Error> {
    let path = path.as_ref();
    let groups = Hdf5Source::open(path).and_then(|source| Ok(list_members(&source.get_root()?)?.0));
    let names = groups.map(|groups| groups.iter().map(|group| group.name().into()).collect());
    names.map_err(|cause| Error::Read { path: path.into(), cause })
}

/// Whether the netCDF library wrote the file.
pub(crate) fn is_netcdf(path: &Path) -> bool {
    Hdf5Source::open(path)
        .and_then(|source| source.get_root())
        .is_ok_and(|root| root.attribute("_NCProperties").is_ok())
}

/// Groups are sorted by the length of their names first, so that numbers are in numeric order.
pub(super) fn list_members(parent: &Group) -> Result<(Vec<Group>, Vec<Hdf5Array>), FileError> {
    let (mut groups, arrays) = parent.members().map_err(convert_error)?;
    groups.sort_by(|a, b| (a.name().len(), a.name()).cmp(&(b.name().len(), b.name())));
    Ok((groups, arrays))
}

/// Reads the numeric array at `name`, or only one index of its first axis.
pub(crate) fn read_named_array(
    path: &Path,
    name: &str,
    frame: Option<usize>,
) -> Result<Variable, FileError> {
    let source = Hdf5Source::open(path)?;
    let array = source.find_array(name)?;
    let frame = frame.filter(|_| array.ndim() > 0);
    let variable = read_array(&array, name, frame, &source)?.variables.pop();
    variable.ok_or_else(|| FileError::Damaged(format!("`{name}` is not numeric")))
}

/// Reads the group `group_name`, by default the root, with its subgroups. A group of fields without
/// coordinates is read with the rest of the file.
pub(crate) fn read(
    path: &Path,
    group_name: Option<&str>,
    request: &ReadRequest,
) -> Result<Dataset, FileError> {
    let source = Hdf5Source::open(path)?;
    let group = find_group(source.get_root()?, group_name.unwrap_or_default())?;
    let is_selected =
        |other: &Group| other.address() == group.address() || request.has_group(other.name());
    let read_group = |group: &Group| {
        let mut catalogue = Catalogue::default();
        catalogue.add_group(group, ("", 0), &is_selected)?;
        let Catalogue { headers, arrays, notes, .. } = catalogue;
        let load =
            |index: usize, frame| read_array(&arrays[index], &headers[index].name, frame, &source);
        let mut data = request.load_arrays(&headers, load)?;
        data.shorten_paths('/');
        data.notes.extend(notes);
        Ok::<_, FileError>(data)
    };
    let data = read_group(&group)?;
    let has_no_coordinates = |data: &Dataset| {
        let is_one_matrix = !data.contains("points") && data.variables.len() == 1;
        is_one_matrix || matches!(data.find_coordinates(&[], &[]), Err(Error::NoCoordinates { .. }))
    };
    if group_name.is_none() || !has_no_coordinates(&data) {
        return Ok(data);
    }
    // The group's arrays must keep their names.
    let has_same_arrays = |whole: &Dataset| {
        data.variables
            .iter()
            .all(|it| whole.array(&it.name).is_ok_and(|values| values.shape() == it.values.shape()))
    };
    let whole = read_group(&source.get_root()?)
        .ok()
        .filter(|it| !has_no_coordinates(it) && has_same_arrays(it));
    let Some(mut whole) = whole else { return Ok(data) };
    data.variables.into_iter().for_each(|variable| _ = whole.insert_variable(variable));
    Ok(whole)
}

/// A number also selects a group whose name pads it with zeros.
fn find_group(root: Group, path: &str) -> Result<Group, FileError> {
    path.split('/').filter(|name| !name.is_empty()).try_fold(root, |parent, name| {
        parent.group(name).or_else(|_| {
            let (mut groups, number) = (list_members(&parent)?.0, name.parse::<u64>().ok());
            let index =
                groups.iter().position(|it| number.is_some() && it.name().parse().ok() == number);
            let names = format_names(&Vec::from_iter(groups.iter().map(Group::name)));
            let message = format!("it has no group `{name}`; it has {names}");
            index.map(|index| groups.swap_remove(index)).ok_or(FileError::Series(message))
        })
    })
}

#[derive(Default)]
struct Catalogue {
    headers: Vec<ArrayHeader>,
    arrays: Vec<Hdf5Array>,
    notes: Vec<String>,
    /// The addresses of the groups so far, since links may form cycles.
    visited: HashSet<u64>,
}

impl Catalogue {
    /// Of sibling groups that are runs or time steps of the same arrays, only the selected one or else
    /// the first is added.
    fn add_group(
        &mut self,
        group: &Group,
        (prefix, depth): (&str, usize),
        is_selected: &dyn Fn(&Group) -> bool,
    ) -> Result<(), FileError> {
        limits::NESTING.check_count(depth)?;
        let (mut groups, arrays) = list_members(group)?;
        groups.sort_by_key(|group| !is_selected(group));
        for array in arrays {
            self.headers
                .push(ArrayHeader::new(format!("{prefix}{}", array.name()), get_shape(&array)));
            self.arrays.push(array);
        }
        // Each added group's name, name without digits, member names, and skipped alternatives.
        let mut added = Vec::<(&str, String, Vec<String>, Vec<&str>)>::new();
        for group in &groups {
            let template = group.name().replace(|c: char| c.is_ascii_digit(), "");
            let (subgroups, mut members) = group.member_names().map_err(convert_error)?;
            let are_components =
                members.iter().all(|name| ["x", "y", "z"].contains(&name.as_str()));
            members.extend(subgroups);
            let is_alternative =
                |other: &&mut (_, String, Vec<String>, _)| match other.1 == template {
                    true => members.iter().any(|name| other.2.contains(name)),
                    false => !are_components && other.2 == members,
                };
            if let Some(first) = added.iter_mut().find(is_alternative) {
                first.3.push(group.name());
            } else if self.visited.insert(group.address()) {
                limits::GROUPS.check_count(self.visited.len())?;
                self.add_group(
                    group,
                    (&format!("{prefix}{}/", group.name()), depth + 1),
                    is_selected,
                )?;
                added.push((group.name(), template, members, Vec::new()));
            }
        }
        for (first, _, _, others) in added {
            let count = others.len() + 1;
            self.notes.extend(others.last().map(|last| {
                format!("`{first}` of {count} groups is read; FILE#{prefix}{last} selects another")
            }));
        }
        Ok(())
    }
}
