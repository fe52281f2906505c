//! Names of the arrays in HDF5 groups, and in MATLAB's structs and cell arrays.

use std::collections::HashMap;

use crate::{Dataset, Variable};

/// The cell array in which WSINDy and WeakIdent store the axes, with time last.
const AXES_CELL_NAME: &str = "xs";

/// The path of element `index`, from 0, of the cell array `path`.
pub(super) fn format_cell_path(path: &str, index: usize) -> String {
    format!("{path}{{{}}}", index + 1)
}

/// Splits `name{N}` into the name and the index from 0.
fn split_cell_path(path: &str) -> Option<(&str, usize)> {
    let (name, number) = path.strip_suffix('}')?.rsplit_once('{')?;
    Some((name, number.parse::<usize>().ok()?.checked_sub(1)?))
}

impl Dataset {
    /// Names each array by the last part of its path, if that is unique. The path still selects it.
    pub(super) fn shorten_paths(&mut self, separator: char) {
        let get_leaf = |path: &str| path.rsplit(separator).next().unwrap_or(path).to_owned();
        let mut counts = HashMap::<String, usize>::new();
        self.variables
            .iter()
            .for_each(|it| *counts.entry(get_leaf(&it.name).to_lowercase()).or_default() += 1);
        for variable in &mut self.variables {
            let (path, leaf) = (variable.name.clone(), get_leaf(&variable.name));
            variable.is_nested = leaf != path;
            if counts[&leaf.to_lowercase()] == 1 {
                variable.name = leaf;
            }
            variable.aliases.extend([path.clone(), format!("/{path}")]);
        }
    }

    /// Makes the elements `u{1}`, `u{2}` of a cell array the components of `u`, and a single element
    /// `u` itself. A cell array of vectors that spans another array names that array's dimensions.
    pub(super) fn interpret_cell_arrays(&mut self) {
        let mut cells = Vec::<(String, Vec<usize>)>::new();
        for (index, variable) in self.variables.iter_mut().enumerate() {
            let Some((name, element)) = split_cell_path(&variable.name) else { continue };
            variable.aliases.push(format!("{name}:{element}"));
            match cells.iter_mut().rev().take(64).find(|cell| cell.0 == name) {
                Some(cell) => cell.1.push(index),
                None => cells.push((name.into(), vec![index])),
            }
        }
        for (name, elements) in cells {
            self.name_dimensions(&elements, name == AXES_CELL_NAME);
            let is_sibling = |other: &(String, String)| {
                split_cell_path(&other.0).is_some_and(|it| it.0.ends_with(&name))
            };
            if let [only] = elements[..]
                && self.variables[only].name.ends_with("{1}")
                && !self.non_numeric.iter().any(is_sibling)
            {
                let path = std::mem::replace(&mut self.variables[only].name, name);
                self.variables[only].aliases.push(path);
            }
        }
    }

    /// Element k of a cell array of axes belongs to dimension k, as for `ndgrid`.
    fn name_dimensions(&mut self, elements: &[usize], is_time_last: bool) {
        let axes = Vec::from_iter(elements.iter().map(|&index| &self.variables[index]));
        let shape = Vec::from_iter(axes.iter().map(|axis| axis.values.len()));
        let is_on_grid = |variable: &Variable| variable.get_squeezed_shape() == shape;
        let is_grid =
            axes.iter().all(|axis| axis.is_vector()) && self.variables.iter().any(is_on_grid);
        if !is_grid || axes.len() > 4 || axes.len() == 1 && !is_time_last {
            return;
        }
        let axes = Vec::from_iter(axes.into_iter().cloned());
        for (index, variable) in self.variables.iter_mut().enumerate() {
            let is_copy = |axis: &&Variable| axis.values.iter().eq(&variable.values);
            let copies = Vec::from_iter(axes.iter().filter(is_copy));
            if let Some(axis) = elements.iter().position(|&element| element == index) {
                variable.dimensions = vec![axes[axis].name.clone()];
                let role = if axis + 1 == axes.len() { "times" } else { ["x", "y", "z"][axis] };
                variable.aliases.extend(is_time_last.then(|| role.into()));
            } else if let [axis] = copies[..] {
                variable.dimensions = vec![axis.name.clone()];
            } else if is_on_grid(variable) {
                variable.dimensions = axes.iter().map(|axis| axis.name.clone()).collect();
            }
        }
    }
}
