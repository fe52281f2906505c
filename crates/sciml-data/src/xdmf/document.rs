//! The elements of an XDMF file, its references, and its data items.

use std::path::{Path, PathBuf};

use ndarray::{Axis, Slice};

use crate::{
    FileError, Variable,
    binary::hdf5::read_named_array,
    decoder::{Decoder, NumberType, create_array},
    dom::{self, Element},
    limits::{self, count_elements},
    number_list::parse_number_list,
    scanner::{Scanner, read_linked_file},
    token::decode_text,
};

#[derive(Debug)]
pub(super) struct Document {
    path: PathBuf,
    xml: Vec<u8>,
    /// The elements without their text.
    pub elements: Vec<Element<'static>>,
    /// The range of each element's text in `xml`.
    texts: Vec<std::ops::Range<usize>>,
    children: Vec<Vec<usize>>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, FileError> {
        let xml = read_linked_file(path)?;
        let (mut elements, mut texts) = (Vec::new(), Vec::new());
        for element in dom::parse_elements(&xml, false)? {
            let start = element.text.as_ptr().addr() - xml.as_ptr().addr();
            texts.push(start..start + element.text.len());
            elements.push(element.into_owned_without_text());
        }
        let children = dom::list_children(&elements);
        Ok(Self { path: path.into(), xml, elements, texts, children })
    }

    /// An attribute under any of its spellings, in upper case.
    pub fn get_keyword(&self, element: usize, keys: &[&str]) -> String {
        keys.iter()
            .find_map(|key| self.elements[element].get_attribute(key))
            .unwrap_or_default()
            .to_uppercase()
    }

    fn get_text(&self, element: usize) -> &[u8] {
        &self.xml[self.texts[element].clone()]
    }

    /// The elements that an XPath of names, positions and attribute tests selects.
    fn select_elements(&self, path: &str) -> Vec<usize> {
        let path = path
            .trim()
            .strip_prefix("xpointer(")
            .and_then(|it| it.trim_end().strip_suffix(')'))
            .unwrap_or(path.trim());
        let mut depth = 0;
        let steps = path.split(|c: char| {
            depth += i32::from(c == '[') - i32::from(c == ']');
            c == '/' && depth == 0
        });
        let (mut selected, mut is_descendant) = (None::<Vec<usize>>, false);
        for step in steps.skip(1) {
            if step.is_empty() {
                is_descendant = true;
                continue;
            }
            let mut candidates = match selected {
                _ if std::mem::take(&mut is_descendant) => Vec::from_iter(0..self.elements.len()),
                Some(parents) => {
                    parents.iter().flat_map(|&parent| &self.children[parent]).copied().collect()
                }
                None => vec![0],
            };
            let mut parts = step.split('[').map(|part| part.trim_end_matches(']'));
            let name = parts.next().unwrap_or_default();
            candidates.retain(|&it| name == "*" || self.elements[it].name == name);
            for test in parts {
                if let Ok(position) = test.parse::<usize>() {
                    candidates = Vec::from_iter(candidates.get(position.wrapping_sub(1)).copied());
                } else if let Some((key, value)) =
                    test.strip_prefix('@').and_then(|it| it.split_once('='))
                {
                    let value = value.trim_matches([' ', '"', '\'']);
                    candidates
                        .retain(|&it| self.elements[it].get_attribute(key.trim()) == Some(value));
                } else {
                    candidates
                        .retain(|&it| test.contains(&format!("self::{}", self.elements[it].name)));
                }
            }
            selected = Some(candidates);
        }
        selected.unwrap_or_default()
    }

    /// The children of `parent` that have this name, with includes and references resolved.
    pub fn list_children(&self, parent: usize, name: &str) -> Vec<usize> {
        let resolve_child = |&child: &usize| {
            let element = &self.elements[child];
            match (element.get_attribute("xpointer"), element.get_attribute("Reference")) {
                (Some(path), _) => self.select_elements(path),
                _ if element.name != name => Vec::new(),
                (_, Some("XML")) => self.select_elements(&decode_text(self.get_text(child))),
                (_, Some(path)) => self.select_elements(path),
                _ => vec![child],
            }
        };
        let children = self.children[parent].iter().flat_map(resolve_child);
        children
            .filter(|&child| self.elements[child].name == name)
            .take(limits::XML_ELEMENTS.max)
            .collect()
    }

    /// The lengths in an attribute such as `Dimensions`, slowest first.
    pub fn parse_shape(&self, element: usize, keys: &[&str]) -> Result<Vec<usize>, FileError> {
        let text = self.get_keyword(element, keys);
        let lengths =
            text.split_whitespace().map(|length| length.parse::<u32>().ok().map(|it| it as usize));
        lengths
            .collect::<Option<_>>()
            .ok_or_else(|| self.elements[element].create_attribute_error(keys[0]))
    }

    /// The file of a data item that is not inline, and the array in it.
    pub fn find_linked_file(&self, item: usize) -> Option<(PathBuf, String)> {
        let (format, text) =
            (self.get_keyword(item, &["Format"]), decode_text(self.get_text(item)));
        let (name, array) = match format.as_str() {
            "HDF" | "H5" | "HDF5" => text.rsplit_once(':')?,
            "BINARY" => (&*text, ""),
            _ => return None,
        };
        Some((self.path.with_file_name(name.trim().replace('\\', "/")), array.trim().into()))
    }

    /// The values of a data item, in row-major order.
    pub fn read_item(&self, item: usize) -> Result<Variable, FileError> {
        let shape = self.parse_shape(item, &["Dimensions"])?;
        let variable = match self.get_keyword(item, &["ItemType", "Type"]).as_str() {
            "HYPERSLAB" => self.read_hyperslab(item)?,
            "" | "UNIFORM" => self.read_stored_item(item, None)?,
            other => {
                let feature = format!("a data item of the type {other}");
                return Err(FileError::Unsupported { feature, remedy: "store the array itself" });
            }
        };
        let (stated, found) = (count_elements(&shape), variable.values.len() as u64);
        match shape.is_empty() || stated == found {
            true => Ok(variable),
            false => Err(FileError::Truncated { stated, found, unit: "values" }),
        }
    }

    /// With `frame`, an HDF5 array is cut to that index of its first axis.
    fn read_stored_item(&self, item: usize, frame: Option<usize>) -> Result<Variable, FileError> {
        let shape = self.parse_shape(item, &["Dimensions"])?;
        let bits =
            8 * self.elements[item].parse_attribute::<u8>("Precision")?.map_or(4, usize::from);
        let type_name = match self.get_keyword(item, &["NumberType", "DataType"]).as_str() {
            name @ ("CHAR" | "UCHAR") => name.into(),
            "" => format!("float{bits}"),
            name => format!("{name}{bits}"),
        };
        let number_type = NumberType::from_name(&type_name)
            .ok_or_else(|| self.elements[item].create_attribute_error("NumberType"))?;
        let values = match self.find_linked_file(item) {
            Some((path, array)) if !array.is_empty() => {
                return read_named_array(&path, &array, frame)
                    .map_err(|it| it.locate_in(format!("{}:{array}", path.display())));
            }
            Some((path, _)) => {
                let offset = self.elements[item].parse_attribute("Seek")?.unwrap_or(0);
                let encoding = (number_type, self.get_keyword(item, &["Endian"]) == "BIG");
                let values = Decoder::default().read_file_values(
                    (&path, offset),
                    encoding,
                    count_elements(&shape),
                );
                values.map_err(|cause| cause.locate_in(path.display()))?
            }
            None => parse_number_list(
                &Scanner::from_subslice(&self.xml, self.get_text(item)),
                self.xml.len() as u64,
            )?,
        };
        let shape =
            if count_elements(&shape) == values.len() as u64 { shape } else { vec![values.len()] };
        Ok(Variable {
            kind: number_type.get_kind(),
            ..Variable::new("", create_array(values, &shape, false)?)
        })
    }

    /// The first child has the start, the stride and the count along each axis of the second.
    fn read_hyperslab(&self, item: usize) -> Result<Variable, FileError> {
        let create_error = || FileError::Damaged("a hyperslab does not fit its array".into());
        let [selection, source] = self.list_children(item, "DataItem")[..] else {
            return Err(create_error());
        };
        let numbers = Vec::from_iter(
            self.read_stored_item(selection, None)?.values.iter().map(|&it| it as u32 as usize),
        );
        let rank = numbers.len() / 3;
        let frame = (rank > 0 && numbers[2 * rank] == 1).then(|| numbers[0]);
        let mut variable = self.read_stored_item(source, frame)?;
        if variable.values.ndim() != rank {
            return Err(create_error());
        }
        for axis in 0..rank {
            let (start, stride, count) =
                (numbers[axis], numbers[rank + axis].max(1), numbers[2 * rank + axis]);
            let (length, end) =
                (variable.values.shape()[axis], start + stride * count.saturating_sub(1) + 1);
            if end <= length {
                variable.values.slice_axis_inplace(
                    Axis(axis),
                    Slice::from(start..end).step_by(stride as isize),
                );
            } else if axis > 0 || frame.is_none() || length != 1 {
                return Err(create_error());
            }
        }
        Ok(variable)
    }
}
