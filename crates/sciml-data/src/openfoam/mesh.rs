//! A `polyMesh`: its faces, patches, and the centroids at which OpenFOAM locates values.

use std::{
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::dictionary::{FoamParser, Value};
use crate::{
    Connectivity, FileError,
    cell_list::remove_length_prefixes,
    connectivity::{are_indices_below, cell_type},
    decoder::Index,
    scanner::read_linked_file,
};

pub(super) const FILE_NAMES: [&str; 5] = ["points", "faces", "owner", "neighbour", "boundary"];

/// Lengths below this fraction of the mesh's size are rounding errors of its points.
const RELATIVE_ROUNDING: f64 = 1e-6;

type Vector = [f64; 3];

#[derive(Debug)]
pub(super) struct Patch {
    pub name: String,
    pub faces: Range<usize>,
    pub type_name: String,
    neighbour_name: String,
}

#[derive(Debug)]
pub(super) struct FoamMesh {
    pub cell_centres: Array2<f64>,
    pub face_centres: Array2<f64>,
    pub owners: Vec<u32>,
    pub patches: Vec<Patch>,
    /// The vertices of each cell, in no order.
    pub cells: Arc<Connectivity>,
    /// The period of each axis that a pair of cyclic patches joins, or 0.
    pub periods: Vector,
}

fn parse_file<T>(
    path: &Path,
    parse: impl FnOnce(&mut FoamParser) -> Result<T, FileError>,
) -> Result<T, FileError> {
    let bytes = read_linked_file(path)?;
    FoamParser::new(&bytes, path)
        .and_then(|mut parser| parse(&mut parser))
        .map_err(|it| it.locate_in(path.display()))
}

fn read_labels(parser: &mut FoamParser, width: Option<usize>) -> Result<Vec<u32>, FileError> {
    Ok(parser.read_list(width, true)?.iter().map(|&label| u32::from_f64(label)).collect())
}

fn read_patches(parser: &mut FoamParser) -> Result<Vec<Patch>, FileError> {
    let create_patch = |(name, value): (String, Value)| {
        let Value::Dictionary(settings) = value else { return None };
        let [start, count] =
            ["startFace", "nFaces"].map(|key| settings.get_word(key).parse::<u32>().ok());
        let [type_name, neighbour_name] =
            ["type", "neighbourPatch"].map(|key| settings.get_word(key).into());
        Some(Patch {
            name,
            faces: start? as usize..start? as usize + count? as usize,
            type_name,
            neighbour_name,
        })
    };
    let patches = parser.read_dictionary_list()?.entries.into_iter().map(create_patch);
    patches
        .collect::<Option<_>>()
        .ok_or_else(|| FileError::Damaged("a patch lacks `startFace` or `nFaces`".into()))
}

fn add_scaled(sum: &mut Vector, factor: f64, term: &Vector) {
    (0..3).for_each(|axis| sum[axis] += factor * term[axis]);
}

fn subtract(a: &Vector, b: &Vector) -> Vector {
    [0, 1, 2].map(|axis| a[axis] - b[axis])
}

fn dot(a: &Vector, b: &Vector) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

/// The centroid and twice the area vector, from the triangles around the mean of the vertices.
fn compute_face_geometry(vertices: &[u32], points: &[Vector]) -> (Vector, Vector) {
    let (mut mean, mut moment, mut normal, mut area) =
        ([0.0; 3], [0.0; 3], [0.0; 3], f64::MIN_POSITIVE);
    let get_point = |index: usize| &points[vertices[index] as usize];
    (0..vertices.len())
        .for_each(|index| add_scaled(&mut mean, 1.0 / vertices.len() as f64, get_point(index)));
    let mut a = subtract(get_point(vertices.len() - 1), &mean);
    for index in 0..vertices.len() {
        let b = subtract(get_point(index), &mean);
        let cross =
            [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]];
        let weight = dot(&cross, &cross).sqrt();
        add_scaled(&mut normal, 1.0, &cross);
        add_scaled(&mut moment, weight / 3.0, &[0, 1, 2].map(|axis| a[axis] + b[axis]));
        (area, a) = (area + weight, b);
    }
    add_scaled(&mut mean, 1.0 / area, &moment);
    (mean, normal)
}

/// The centroid of the pyramids between a cell's faces and the mean of their centroids.
fn compute_cell_centre(faces: &[u32], geometry: &[(Vector, Vector)]) -> Vector {
    let (mut apex, mut moment, mut volume) = ([0.0; 3], [0.0; 3], f64::MIN_POSITIVE);
    let iter_faces = || faces.iter().map(|&face| &geometry[face as usize]);
    iter_faces().for_each(|face| add_scaled(&mut apex, 1.0 / faces.len() as f64, &face.0));
    for (centre, normal) in iter_faces() {
        let offset = subtract(centre, &apex);
        let weight = dot(normal, &offset).abs();
        add_scaled(&mut moment, 0.75 * weight, &offset);
        volume += weight;
    }
    add_scaled(&mut apex, 1.0 / volume, &moment);
    apex
}

/// The offsets and the concatenation of each cell's faces.
fn list_cell_faces(sides: [&[u32]; 2], cell_count: usize) -> (Vec<usize>, Vec<u32>) {
    let mut offsets = vec![0; cell_count + 2];
    sides.into_iter().flatten().for_each(|&cell| offsets[cell as usize + 2] += 1);
    (2..offsets.len()).for_each(|index| offsets[index] += offsets[index - 1]);
    let mut faces = vec![0; offsets[cell_count + 1]];
    for (&cell, face) in sides.into_iter().flat_map(|cells| cells.iter().zip(0..)) {
        faces[offsets[cell as usize + 1]] = face;
        offsets[cell as usize + 1] += 1;
    }
    offsets.pop();
    (offsets, faces)
}

impl FoamMesh {
    /// `paths` are those of [`FILE_NAMES`].
    pub fn read(paths: &[PathBuf]) -> Result<Self, FileError> {
        let points = parse_file(&paths[0], |parser| parser.read_list(Some(3), false))?;
        let (offsets, vertices) =
            parse_file(&paths[1], |parser| match parser.header.get_word("class") {
                "faceCompactList" => {
                    Ok((read_labels(parser, Some(1))?, read_labels(parser, Some(1))?))
                }
                _ => remove_length_prefixes(read_labels(parser, None)?),
            })?;
        let owners = parse_file(&paths[2], |parser| read_labels(parser, Some(1)))?;
        let mut neighbours = parse_file(&paths[3], |parser| read_labels(parser, Some(1)))?;
        let patches = parse_file(&paths[4], read_patches)?;
        // Old versions give boundary faces the neighbour −1.
        neighbours.truncate(
            neighbours.iter().position(|&cell| cell == u32::INVALID).unwrap_or(usize::MAX),
        );
        let (points, face_count) = (points.as_chunks::<3>().0, owners.len());
        let checks = [
            (
                offsets.len() == face_count + 1 && neighbours.len() <= face_count && face_count > 0,
                "`faces`, `owner` and `neighbour` differ in length",
            ),
            (
                offsets.is_sorted_by(|a, b| a < b)
                    && offsets.last() == Some(&(vertices.len() as u32)),
                "`faces` has invalid offsets",
            ),
            (
                are_indices_below(&vertices, points.len()),
                "`faces` references a point that `points` lacks",
            ),
            (
                are_indices_below(&owners, face_count)
                    && are_indices_below(&neighbours, face_count),
                "`owner` or `neighbour` has an invalid cell",
            ),
            (
                patches.iter().all(|patch| patch.faces.end <= face_count),
                "`boundary` references a face that `faces` lacks",
            ),
        ];
        if let Some((_, cause)) = checks.iter().find(|check| !check.0) {
            return Err(FileError::Damaged((*cause).into())
                .locate_in(paths[1].with_file_name("").display()));
        }
        let get_face = |face: usize| &vertices[offsets[face] as usize..offsets[face + 1] as usize];
        let geometry: Vec<_> = (0..face_count)
            .into_par_iter()
            .map(|face| compute_face_geometry(get_face(face), points))
            .collect();
        let cell_count = 1 + owners.iter().chain(&neighbours).copied().fold(0, u32::max) as usize;
        let (ends, faces) = list_cell_faces([&owners, &neighbours], cell_count);
        let get_faces = |cell: usize| &faces[ends[cell]..ends[cell + 1]];
        let centres: Vec<_> = (0..cell_count)
            .into_par_iter()
            .map(|cell| compute_cell_centre(get_faces(cell), &geometry))
            .collect();
        let (mut cell_offsets, mut cell_vertices, mut last_cell) =
            (vec![0], Vec::new(), vec![usize::MAX; points.len()]);
        for cell in 0..cell_count {
            let all = get_faces(cell).iter().flat_map(|&face| get_face(face as usize));
            cell_vertices.extend(
                all.filter(|&&it| std::mem::replace(&mut last_cell[it as usize], cell) != cell),
            );
            cell_offsets.push(cell_vertices.len());
        }
        let cell_types = vec![cell_type::CONVEX_POINT_SET; cell_count];
        let mut mesh = Self {
            cell_centres: centres.into(),
            face_centres: Vec::from_iter(geometry.iter().map(|face| face.0)).into(),
            cells: Arc::new(Connectivity::Unstructured {
                offsets: cell_offsets,
                vertices: cell_vertices,
                cell_types,
            }),
            periods: [0.0; 3],
            owners,
            patches,
        };
        mesh.apply_patch_geometry();
        Ok(mesh)
    }

    /// Makes the centres of a 2D case exactly planar, and finds the periods of cyclic patches.
    fn apply_patch_geometry(&mut self) {
        let compute_extent = |values: ndarray::ArrayView1<f64>| {
            values.fold(f64::MIN, |max, &x| max.max(x))
                - values.fold(f64::MAX, |min, &x| min.min(x))
        };
        let extents = self.face_centres.map_axis(Axis(0), compute_extent);
        let tolerance = RELATIVE_ROUNDING * extents.fold(0.0, |max, &x| x.max(max));
        for (mut cells, mut faces) in
            self.cell_centres.columns_mut().into_iter().zip(self.face_centres.columns_mut())
        {
            if compute_extent(cells.view()) < tolerance {
                let middle = cells[0];
                cells.fill(middle);
                faces.mapv_inplace(|x| if (x - middle).abs() < tolerance { middle } else { x });
            }
        }
        let compute_mean = |patch: &Patch| {
            self.face_centres.slice(ndarray::s![patch.faces.clone(), ..]).mean_axis(Axis(0))
        };
        for patch in self.patches.iter().filter(|patch| patch.type_name == "cyclic") {
            let neighbour = self.patches.iter().find(|other| other.name == patch.neighbour_name);
            let Some((own, other)) = compute_mean(patch).zip(neighbour.and_then(compute_mean))
            else {
                continue;
            };
            let shift = (own - other).abs();
            let spans_mesh = |&axis: &usize| {
                (shift[axis] - extents[axis]).abs() + shift.sum() - shift[axis] < tolerance
            };
            (0..3).find(spans_mesh).into_iter().for_each(|axis| self.periods[axis] = shift[axis]);
        }
    }
}
