//! The frames that an XDMF file's collections of grids form.

use std::path::{Path, PathBuf};

use super::{document::Document, grid::Grid};
use crate::{
    Dataset, FileError,
    container::FrameContainer,
    limits,
    mesh::{SharedPoints, join_pieces},
    request::ReadRequest,
};

#[derive(Debug)]
pub(crate) struct XdmfFile {
    document: Document,
    /// The time and the pieces of each frame.
    frames: Vec<(Option<f64>, Vec<Grid>)>,
}

/// A uniform grid, with its time, or its index in a temporal collection that states no times.
struct TimedGrid {
    time: Option<f64>,
    grid: Grid,
}

impl XdmfFile {
    pub fn open(path: &Path) -> Result<Self, FileError> {
        let (document, mut grids) = (Document::read(path)?, Vec::new());
        for domain in document.list_children(0, "Domain") {
            append_grids(&document, domain, (None, 0), &mut grids, &mut 0)?;
        }
        // A mesh that only serves as a reference for the others is not a frame.
        if grids.iter().any(|it| it.time.is_some() || !it.grid.attributes.is_empty()) {
            grids.retain(|it| it.time.is_some() || !it.grid.attributes.is_empty());
        }
        grids.sort_by(|a, b| a.time.unwrap_or(f64::MAX).total_cmp(&b.time.unwrap_or(f64::MAX)));
        let get_source = |grid: &Grid| {
            let items = document.list_children(grid.geometry, "DataItem");
            items.first().map(|&item| document.find_linked_file(item).ok_or(item))
        };
        let mut frames = Vec::<(Option<f64>, Vec<Grid>)>::new();
        for TimedGrid { time, grid } in grids {
            if frames.last().is_none_or(|last| time.is_some() && last.0 != time) {
                frames.push((time, Vec::new()));
            }
            // A grid without a time belongs to every frame, and grids on one geometry are one piece.
            let first = if time.is_some() { frames.len() - 1 } else { 0 };
            for (_, pieces) in &mut frames[first..] {
                limits::PIECES.check_count(pieces.len())?;
                match pieces
                    .iter_mut()
                    .rev()
                    .take(16)
                    .find(|piece| get_source(piece) == get_source(&grid))
                {
                    Some(piece) => piece.attributes.extend(&grid.attributes),
                    None => pieces.push(Grid { attributes: grid.attributes.clone(), ..grid }),
                }
            }
        }
        if frames.is_empty() {
            return Err(FileError::Damaged("it has no grid with a geometry".into()));
        }
        Ok(Self { document, frames })
    }

    /// The HDF5 and binary files that hold its arrays.
    pub fn list_linked_files(&self) -> Vec<PathBuf> {
        let items = 0..self.document.elements.len();
        items.filter_map(|item| self.document.find_linked_file(item)).map(|it| it.0).collect()
    }
}

/// The times that the `Time` child of `element` gives to it, or to its `count` grids.
fn read_times(document: &Document, element: usize, count: usize) -> Result<Vec<f64>, FileError> {
    let Some(&time) = document.list_children(element, "Time").first() else {
        return Ok(Vec::new());
    };
    let Some(&item) = document.list_children(time, "DataItem").first() else {
        return Ok(Vec::from_iter(document.elements[time].parse_attribute::<f64>("Value")?));
    };
    let values = Vec::from_iter(document.read_item(item)?.values);
    Ok(match (document.get_keyword(time, &["TimeType", "Type"]).as_str(), &values[..]) {
        ("HYPERSLAB", [start, step, ..]) => {
            (0..count).map(|index| start + index as f64 * step).collect()
        }
        _ => values,
    })
}

fn append_grids(
    document: &Document,
    element: usize,
    (time, depth): (Option<f64>, usize),
    grids: &mut Vec<TimedGrid>,
    visit_count: &mut usize,
) -> Result<(), FileError> {
    *visit_count += 1;
    limits::NESTING.check_count(depth)?;
    limits::XML_ELEMENTS.check_count(*visit_count)?;
    let children = document.list_children(element, "Grid");
    let times = read_times(document, element, children.len())?;
    let is_temporal = document.get_keyword(element, &["CollectionType"]) == "TEMPORAL";
    let own_time = times.first().copied().or(time);
    for (index, &child) in children.iter().enumerate() {
        let time = if is_temporal {
            Some(times.get(index).copied().unwrap_or(index as f64))
        } else {
            own_time
        };
        append_grids(document, child, (time, depth + 1), grids, visit_count)?;
    }
    let find_child = |name| document.list_children(element, name).first().copied();
    if let Some(geometry) = find_child("Geometry").filter(|_| children.is_empty() && depth > 0) {
        let grid = Grid {
            geometry,
            topology: find_child("Topology"),
            attributes: document.list_children(element, "Attribute"),
        };
        grids.push(TimedGrid { time: own_time, grid });
    }
    Ok(())
}

impl FrameContainer for XdmfFile {
    fn list_times(&self) -> Vec<Option<f64>> {
        self.frames.iter().map(|frame| frame.0).collect()
    }

    fn read_frame(&self, index: usize, request: &ReadRequest) -> Result<Dataset, FileError> {
        let pieces =
            self.frames[index].1.iter().map(|grid| grid.read_mesh(&self.document, request));
        join_pieces(pieces.collect::<Result<_, _>>()?, SharedPoints::Merge)?.into_dataset()
    }
}
