//! Files that list pieces: `.pvtu` and the other parallel formats, `.vtm`, and parts of a `.pvd`.

use std::{
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
};

use rayon::prelude::*;

use super::{legacy, xml};
use crate::{
    Dataset, FileError, MAX_VALUES, dom, has_extension, limits,
    mesh::{SharedPoints, join_pieces},
    scanner::read_linked_file,
};

pub(crate) const EXTENSIONS: [&str; 6] = ["vtm", "pvtu", "pvtp", "pvts", "pvtr", "pvti"];

/// A `.pvd` may list a `.vtm`, which may list a `.pvtu`.
const MAX_DEPTH: usize = 4;

/// The serial files that `paths` are or list.
pub(crate) fn list_pieces(paths: &[PathBuf]) -> Result<Vec<PathBuf>, FileError> {
    let mut pieces = Vec::new();
    paths.iter().try_for_each(|path| append_pieces(path, 0, &mut pieces, &mut 0))?;
    Ok(pieces)
}

fn append_pieces(
    path: &Path,
    depth: usize,
    pieces: &mut Vec<PathBuf>,
    entry_count: &mut usize,
) -> Result<(), FileError> {
    *entry_count += 1;
    limits::PIECES.check_count(*entry_count)?;
    if !EXTENSIONS.iter().any(|extension| has_extension(path, extension)) {
        pieces.push(path.into());
        return Ok(());
    } else if depth == MAX_DEPTH {
        return Err(FileError::Limit { limit: MAX_DEPTH, description: "levels of linked files" });
    }
    let text = read_linked_file(path)?;
    for element in dom::parse_elements(&text, false)? {
        // An empty block has no file.
        let name = element.get_attribute("Source").or(element.get_attribute("file"));
        if let Some(name) = name.filter(|name| !name.is_empty()) {
            let piece = path.with_file_name(name.replace('\\', "/"));
            append_pieces(&piece, depth + 1, pieces, entry_count)?;
        }
    }
    Ok(())
}

/// Reads the pieces of all `paths` as one mesh.
pub(crate) fn read(paths: &[PathBuf]) -> Result<Dataset, FileError> {
    let total_values = AtomicU64::new(0);
    let read_piece = |path: &PathBuf| {
        let bytes = read_linked_file(path)?;
        let mesh = if has_extension(path, "vtk") {
            legacy::read_mesh(&bytes)
        } else {
            xml::read_mesh(&bytes)
        };
        let mesh = mesh.map_err(|cause| cause.locate_in(path.display()))?;
        let arrays = mesh.points.iter().chain(&mesh.point_data).chain(&mesh.cell_data);
        let count = arrays.map(|array| array.values.len() as u64).sum();
        match total_values.fetch_add(count, Ordering::Relaxed) + count {
            values if values > MAX_VALUES => Err(FileError::TooLarge { values }),
            _ => Ok(mesh),
        }
    };
    let pieces = list_pieces(paths)?.par_iter().map(read_piece).collect::<Result<_, _>>()?;
    join_pieces(pieces, SharedPoints::Merge)?.into_dataset()
}
