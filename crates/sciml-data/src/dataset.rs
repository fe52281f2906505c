//! Ordered, named arrays, and lookup by name.

use std::sync::Arc;

use crate::{Connectivity, Error, NumberKind, Variable};
use ndarray::{Array, ArrayD, Dimension, arr0};

/// The version of the arrays that the simulators write.
const VERSION: f64 = 1.0;

/// The contents of a file: arrays or columns in the file's order.
///
/// Names match in any letter case, and an exact match wins. A table's column also matches its
/// full heading, such as `x (mm)`, and to its position from 1, as `3` or `column3`.
#[derive(Clone, Debug, Default)]
pub struct Dataset {
    pub(crate) variables: Vec<Variable>,
    /// The names of non-numeric arrays, each with a description of its content.
    pub(crate) non_numeric: Vec<(String, String)>,
    pub(crate) notes: Vec<String>,
    /// The file's name, for messages.
    pub(crate) origin: Option<String>,
    /// The file gave no names, so all of it may be a cloud.
    pub(crate) is_unnamed: bool,
    /// Names for the columns of `points` in a written table.
    pub(crate) axis_names: Vec<String>,
    /// The cells whose centres locate the cell data.
    pub(crate) cell_mesh: Option<Arc<Connectivity>>,
    /// The boundary patches of an OpenFOAM case.
    pub(crate) patch_names: Vec<String>,
    /// The index in the file of the only frame that was read, if the others were skipped.
    pub(crate) loaded_frame: Option<usize>,
    /// The cells on `points`, if the file is a mesh.
    pub connectivity: Option<Arc<Connectivity>>,
}

impl Dataset {
    /// A data set without arrays.
    pub fn new() -> Self {
        Self::default()
    }

    /// A simulator's output with only the `version` of its arrays.
    pub(crate) fn with_version() -> Self {
        let mut data = Self::new();
        data.insert("version", arr0(VERSION)).kind = NumberKind::Integer;
        data
    }

    /// Adds a note rather than an error, since any file may start with a scalar of that name.
    pub(crate) fn note_newer_version(&mut self) {
        let is_version = |first: &&Variable| first.name == "version" && first.values.ndim() == 0;
        let version = self.variables.first().filter(is_version).map(|first| first.values.sum());
        if let Some(version) = version.filter(|&version| version > VERSION) {
            self.notes.push(format!(
                "its arrays have version {version}, but this release's simulators write {VERSION}; \
                 if a newer sciml made the file, upgrade"
            ));
        }
    }

    /// Adds an array, or replaces that of exactly this name. The result lets you set its
    /// [`kind`](Variable::kind) or [`unit`](Variable::unit).
    pub fn insert<D: Dimension>(&mut self, name: &str, values: Array<f64, D>) -> &mut Variable {
        self.insert_variable(Variable::new(name, values))
    }

    /// Adds a variable, or replaces that of exactly its name.
    pub fn insert_variable(&mut self, variable: Variable) -> &mut Variable {
        let existing = self.variables.iter().position(|old| old.name == variable.name);
        let index = existing.unwrap_or(self.variables.len());
        self.variables.splice(index..index + usize::from(existing.is_some()), [variable]);
        &mut self.variables[index]
    }

    pub(crate) fn clone_without_variables(&self) -> Self {
        Self {
            variables: Vec::new(),
            non_numeric: self.non_numeric.clone(),
            notes: self.notes.clone(),
            origin: self.origin.clone(),
            is_unnamed: self.is_unnamed,
            axis_names: self.axis_names.clone(),
            connectivity: self.connectivity.clone(),
            cell_mesh: self.cell_mesh.clone(),
            patch_names: self.patch_names.clone(),
            loaded_frame: self.loaded_frame,
        }
    }

    /// Names the columns of `points` in a written table, instead of x, y, z.
    pub fn set_axis_names(&mut self, names: &[String]) {
        self.axis_names = names.to_vec();
    }

    /// All arrays, in order.
    pub fn get_variables(&self) -> &[Variable] {
        &self.variables
    }

    /// The names of all arrays, in order.
    pub fn list_names(&self) -> Vec<String> {
        self.variables.iter().map(|variable| variable.name.clone()).collect()
    }

    /// What the reader assumed about the file.
    pub fn get_notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether anything in the file has this name.
    pub fn contains(&self, name: &str) -> bool {
        !matches!(self.find_index(name), Ok(None))
    }

    /// The named array with its kind and unit.
    pub fn get_variable(&self, name: &str) -> Result<&Variable, Error> {
        self.find_variable(name)?.ok_or_else(|| self.create_missing_error(name))
    }

    /// The real values of the named array, as stored: no mask is applied.
    pub fn array(&self, name: &str) -> Result<&ArrayD<f64>, Error> {
        self.get_variable(name)?.get_real_values()
    }

    /// Moves the named array out, without a copy.
    pub fn remove(&mut self, name: &str) -> Result<Variable, Error> {
        let index = self.find_index(name)?.ok_or_else(|| self.create_missing_error(name))?;
        Ok(self.variables.remove(index))
    }

    pub(crate) fn find_variable(&self, name: &str) -> Result<Option<&Variable>, Error> {
        Ok(self.find_index(name)?.map(|index| &self.variables[index]))
    }

    /// The array of that name, or else the columns that exporters split it into.
    pub(crate) fn find_components(&self, name: &str) -> Result<Vec<&Variable>, Error> {
        const SUFFIXES: [(&str, &str); 7] =
            [(":", ""), ("_", ""), ("[", "]"), ("", ""), (" ", ""), ("/", ""), (".", "")];
        if let Some(variable) = self.find_variable(name)? {
            return Ok(vec![variable]);
        }
        for (open, close) in SUFFIXES {
            let format_name = |index: String| format!("{name}{open}{index}{close}");
            let lettered =
                self.find_consecutive(["x", "y", "z"].map(|axis| format_name(axis.into())))?;
            let numbered =
                self.find_consecutive((0..).map(|index: usize| format_name(index.to_string())))?;
            // `u_x` alone is more likely a derivative than the only component of `u`.
            if let Some(parts) = [numbered, lettered].into_iter().find(|parts| parts.len() > 1) {
                return Ok(parts);
            }
        }
        Ok(Vec::new())
    }

    /// The arrays with these names, up to the first name that is absent.
    pub(crate) fn find_consecutive(
        &self,
        names: impl IntoIterator<Item = String>,
    ) -> Result<Vec<&Variable>, Error> {
        names.into_iter().map_while(|name| self.find_variable(&name).transpose()).collect()
    }

    /// The named arrays. A name such as `U` also stands for the columns `U:0`, `U:1`, … or `U_x`, ….
    pub fn select_components(&self, names: &[String]) -> Result<Vec<&Variable>, Error> {
        let mut selected = Vec::new();
        for name in names {
            let parts = self.find_components(name)?;
            if parts.is_empty() {
                return Err(self.create_missing_error(name));
            }
            selected.extend(parts);
        }
        Ok(selected)
    }

    pub(crate) fn get_origin(&self) -> String {
        self.origin.clone().unwrap_or_else(|| "the data".into())
    }

    fn create_missing_error(&self, name: &str) -> Error {
        Error::Missing {
            origin: self.get_origin(),
            name: name.into(),
            available: self.list_names(),
        }
    }

    fn find_index(&self, name: &str) -> Result<Option<usize>, Error> {
        let name = name.trim();
        let lower = name.to_lowercase();
        let matches_name = |other: &String| other.to_lowercase() == lower;
        let tests: [&dyn Fn(&Variable) -> bool; 3] = [
            &|variable| variable.name == name,
            &|variable| matches_name(&variable.name),
            &|variable| variable.aliases.iter().any(matches_name),
        ];
        for test in tests {
            let candidates: Vec<_> =
                self.variables.iter().enumerate().filter(|(_, v)| test(v)).collect();
            match candidates[..] {
                [] => {}
                [(index, _)] => return Ok(Some(index)),
                _ => {
                    let get_heading = |v: &Variable| v.aliases.first().unwrap_or(&v.name).clone();
                    let matches =
                        candidates.iter().map(|(_, variable)| get_heading(variable)).collect();
                    return Err(Error::AmbiguousName {
                        origin: self.get_origin(),
                        name: name.into(),
                        matches,
                    });
                }
            }
        }
        match self.non_numeric.iter().find(|(name, _)| matches_name(name)) {
            None => Ok(None),
            Some((name, content)) => Err(Error::NotNumeric {
                origin: self.get_origin(),
                name: name.clone(),
                content: content.clone(),
            }),
        }
    }
}
