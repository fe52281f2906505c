//! A minimal XML document model: a flat list of elements with parent indices.

use crate::{FileError, limits};
use quick_xml::{Reader, XmlVersion, events::Event};
use std::str::FromStr;

#[derive(Debug)]
pub(crate) struct Element<'a> {
    pub name: String,
    /// The index of the parent element.
    pub parent: Option<usize>,
    attributes: Vec<(String, String)>,
    /// The first non-blank text node among its children.
    pub text: &'a [u8],
}

/// Parses all elements in document order. `allow_unclosed` accepts a prefix of a document.
pub(crate) fn parse_elements(
    xml: &[u8],
    allow_unclosed: bool,
) -> Result<Vec<Element<'_>>, FileError> {
    let convert_error = |error: &dyn std::error::Error| {
        FileError::Damaged(format!("its XML is not valid ({error})"))
    };
    let (mut reader, mut elements, mut ancestors) =
        (Reader::from_reader(xml), Vec::new(), Vec::new());
    loop {
        let start = reader.buffer_position() as usize;
        let event = reader.read_event().map_err(|error| convert_error(&error))?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                let mut attributes = Vec::new();
                for attribute in tag.attributes() {
                    let attribute = attribute.map_err(|error| convert_error(&error))?;
                    let value = attribute.normalized_value(XmlVersion::Implicit1_0);
                    attributes.push((
                        attribute.key.0.into(),
                        value.map_err(|error| convert_error(&error))?.into(),
                    ));
                }
                let (name, parent) = (tag.name().0.into(), ancestors.last().copied());
                ancestors.extend(matches!(event, Event::Start(_)).then_some(elements.len()));
                elements.push(Element { name, parent, attributes, text: &xml[start..start] });
                limits::XML_DEPTH.check_count(ancestors.len())?;
                limits::XML_ELEMENTS.check_count(elements.len())?;
            }
            Event::Text(text) => {
                if let Some(&index) = ancestors.last()
                    && elements[index].text.is_empty()
                {
                    elements[index].text = xml[start..start + text.len()].trim_ascii();
                }
            }
            Event::End(_) => drop(ancestors.pop()),
            Event::Eof if elements.is_empty() => {
                return Err(FileError::Damaged("it contains no XML element".into()));
            }
            Event::Eof if allow_unclosed || ancestors.is_empty() => return Ok(elements),
            Event::Eof => return Err(FileError::Damaged("its XML has an unclosed element".into())),
            _ => {}
        }
    }
}

/// The indices of each element's children.
pub(crate) fn list_children(elements: &[Element]) -> Vec<Vec<usize>> {
    let mut children = vec![Vec::new(); elements.len()];
    for (index, element) in elements.iter().enumerate() {
        element.parent.iter().for_each(|&parent| children[parent].push(index));
    }
    children
}

impl Element<'_> {
    pub fn into_owned_without_text(self) -> Element<'static> {
        Element { name: self.name, parent: self.parent, attributes: self.attributes, text: &[] }
    }

    pub fn get_attribute(&self, key: &str) -> Option<&str> {
        self.attributes.iter().find(|(name, _)| name == key).map(|(_, value)| value.trim())
    }

    /// Parses the attribute `key`, if present.
    pub fn parse_attribute<T: FromStr>(&self, key: &str) -> Result<Option<T>, FileError> {
        self.get_attribute(key)
            .map(|text| text.parse().map_err(|_| self.create_attribute_error(key)))
            .transpose()
    }

    /// Parses the attribute `key`, if present, as `N` numbers.
    pub fn parse_numbers<const N: usize>(&self, key: &str) -> Result<Option<[f64; N]>, FileError> {
        let parse_list = |text: &str| {
            let numbers = text.split_whitespace().map(|token| token.parse().ok());
            numbers.collect::<Option<Vec<f64>>>()?.try_into().ok()
        };
        self.get_attribute(key)
            .map(|text| parse_list(text).ok_or_else(|| self.create_attribute_error(key)))
            .transpose()
    }

    pub fn create_attribute_error(&self, key: &str) -> FileError {
        FileError::Damaged(format!("<{}> has no valid `{key}`", self.name))
    }
}
