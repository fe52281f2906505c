//! Mesh cells through the VTK and PLY readers and the VTK writers.

use crate::{assert_error_contains, numbers, read_bytes, write_to_bytes};
use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array1, Array2};
use sciml_data::{Connectivity, Dataset};
use std::sync::Arc;

type Cells = Vec<(u8, Vec<u32>)>;

/// A unit square and an apex.
const POINTS: &str = "0 0 0\n1 0 0\n1 1 0\n0 1 0\n0 0 1\n";

fn list_cells(data: &Dataset) -> Option<Cells> {
    let (connectivity, mut cells) = (data.connectivity.as_ref()?, Cells::new());
    connectivity.for_each_cell(|cell_type, vertices| cells.push((cell_type, vertices.to_vec())));
    assert_eq!(connectivity.get_cell_count(), cells.len());
    assert_eq!(
        connectivity.get_total_vertex_count(),
        cells.iter().map(|cell| cell.1.len()).sum::<usize>()
    );
    Some(cells)
}

fn read_cells(name: &str, bytes: impl AsRef<[u8]>) -> Option<Cells> {
    list_cells(&read_bytes(name, bytes).unwrap_or_else(|error| panic!("{error}")))
}

fn create_quad_and_triangle() -> Option<Cells> {
    Some(vec![(9, vec![0, 1, 2, 3]), (5, vec![0, 1, 4])])
}

fn format_legacy(cells: &str) -> String {
    format!(
        "# vtk DataFile Version 3.0\nt\nASCII\nDATASET POLYDATA\nPOINTS 5 float\n{POINTS}{cells}"
    )
}

fn format_ascii_array(name: &str, values: &str) -> String {
    format!("<DataArray type='Int32' Name='{name}'>{values}</DataArray>")
}

fn format_piece(attributes: &str, sections: &str) -> String {
    format!(
        "<Piece NumberOfPoints='5' {attributes}><Points>\
         <DataArray type='Float32' NumberOfComponents='3'>{POINTS}</DataArray></Points>{sections}</Piece>"
    )
}

fn format_cell_piece(vertices: &str, offsets: &str, types: &str) -> String {
    let arrays = [("connectivity", vertices), ("offsets", offsets), ("types", types)];
    let arrays = arrays.map(|(name, values)| format_ascii_array(name, values)).concat();
    let cell_count = types.split(' ').count();
    format_piece(&format!("NumberOfCells='{cell_count}'"), &format!("<Cells>{arrays}</Cells>"))
}

fn format_document(pieces: &str) -> String {
    format!("<VTKFile><UnstructuredGrid>{pieces}</UnstructuredGrid></VTKFile>")
}

/// A grid with a field `u`, whose points have `dimension` coordinates.
fn create_grid(
    point_counts: [usize; 3],
    dimension: usize,
    get_point: impl Fn([f64; 3]) -> [f64; 3],
) -> Dataset {
    let [x_count, y_count, z_count] = point_counts;
    let point_count = x_count * y_count * z_count;
    let points = Array2::from_shape_fn((point_count, dimension), |(row, axis)| {
        get_point(
            [row % x_count, row / x_count % y_count, row / x_count / y_count].map(|i| i as f64),
        )[axis]
    });
    let mut data = Dataset::new();
    data.insert("points", points);
    data.insert("u", Array1::range(0.0, point_count as f64, 1.0));
    data.connectivity = Some(Arc::new(Connectivity::Structured { point_counts }));
    data
}

#[test]
fn every_encoding_gives_the_same_cells() {
    let with_offsets = "CELLS 3 7\nOFFSETS vtktypeint64\n0 4 7\nCONNECTIVITY vtktypeint64\n\
        0 1 2 3 0 1 4\nCELL_TYPES 2\n9 5\n";
    let encode = |values: &[i32]| values.iter().flat_map(|value| value.to_be_bytes()).collect();
    let binary_legacy: [Vec<u8>; 6] = [
        "# vtk DataFile Version 3.0\nt\nBINARY\nPOINTS 5 float\n".into(),
        vec![0; 60],
        "\nCELLS 2 9\n".into(),
        encode(&[4, 0, 1, 2, 3, 3, 0, 1, 4]),
        "\nCELL_TYPES 2\n".into(),
        encode(&[9, 5]),
    ];
    let format_binary_array = |name, type_name, bytes: &[u8]| {
        let text = BASE64_STANDARD.encode([&[bytes.len() as u8, 0, 0, 0], bytes].concat());
        format!("<DataArray type='{type_name}' Name='{name}' format='binary'>{text}</DataArray>")
    };
    let binary_cells = format!(
        "<Cells>{}{}{}</Cells>",
        format_binary_array(
            "connectivity",
            "Int64",
            &[0, 1, 2, 3, 0, 1, 4].map(i64::to_le_bytes).concat()
        ),
        format_binary_array("offsets", "Float32", &[4.0, 7.0].map(f32::to_le_bytes).concat()),
        format_binary_array("types", "UInt8", &[9, 5]),
    );
    let ply = format!(
        "ply\nformat ascii 1.0\nelement vertex 5\nproperty float x\nproperty float y\n\
         property float z\nelement face 2\nproperty list uchar int vertex_indices\nend_header\n\
         {POINTS}4 0 1 2 3\n3 0 1 4\n"
    );
    let files: [(&str, Vec<u8>); 7] = [
        ("a.vtk", format_legacy("CELLS 2 9\n4 0 1 2 3\n3 0 1.0 +4\nCELL_TYPES 2\n9 5\n").into()),
        ("a.vtk", format_legacy(with_offsets).into()),
        ("a.vtk", format_legacy("POLYGONS 2 9\n4 0 1 2 3\n3 0 1 4\n").into()),
        ("a.vtk", binary_legacy.concat()),
        ("a.vtu", format_document(&format_cell_piece("0 1 2 3 0 1 4", "4 7", "9 5")).into()),
        ("a.vtu", format_document(&format_piece("NumberOfCells='2'", &binary_cells)).into()),
        ("a.ply", ply.clone().into()),
    ];
    for (index, (name, bytes)) in files.into_iter().enumerate() {
        assert_eq!(read_cells(name, &bytes), create_quad_and_triangle(), "file {index}");
        for offset in 0..bytes.len() {
            let mut corrupted = bytes.clone();
            corrupted[offset] = [b'9', 0xff, b'0'][offset % 3];
            if let Ok(Dataset { connectivity: Some(cells), .. }) = read_bytes(name, corrupted) {
                assert!(cells.is_valid_for(5), "file {index} at offset {offset}");
            }
        }
    }
    let triangles = numbers(&read_bytes("a.ply", ply).unwrap(), "faces");
    assert_eq!(triangles, [0, 1, 2, 0, 2, 3, 0, 1, 4].map(f64::from));
}

#[test]
fn polydata_cell_types_follow_from_the_section_and_vertex_count() {
    let expected = vec![
        (1, vec![4]),
        (3, vec![0, 1]),
        (4, vec![1, 2, 3]),
        (7, vec![0, 1, 2, 3, 4]),
        (6, vec![0, 1, 3, 2]),
    ];
    let legacy = "VERTICES 1 2\n1 4\nLINES 2 7\n2 0 1\n3 1 2 3\nPOLYGONS 1 6\n5 0 1 2 3 4\n\
        TRIANGLE_STRIPS 1 5\n4 0 1 3 2\n";
    assert_eq!(read_cells("a.vtk", format_legacy(legacy)).unwrap(), expected);
    let sections = [
        ("Strips", "0 1 3 2", "4"),
        ("Verts", "4", "1"),
        ("Lines", "0 1 1 2 3", "2 5"),
        ("Polys", "0 1 2 3 4", "5"),
    ];
    let sections = sections.map(|(name, vertices, offsets)| {
        let arrays =
            format_ascii_array("connectivity", vertices) + &format_ascii_array("offsets", offsets);
        format!("<{name}>{arrays}</{name}>")
    });
    let counts = "NumberOfVerts='1' NumberOfLines='2' NumberOfPolys='1' NumberOfStrips='1'";
    let xml = format_document(&format_piece(counts, &sections.concat()));
    assert_eq!(read_cells("a.vtp", xml).unwrap(), expected);
}

#[test]
fn vertices_cell_centres_and_unsupported_cells_give_no_connectivity() {
    let polyhedron = "CELLS 1 18\n17 4 3 0 1 3 3 0 1 4 3 1 3 4 3 0 3 4\nCELL_TYPES 1\n42\n";
    let cell_data = "CELL_DATA 1\nSCALARS c int\n7\n";
    for cells in [
        "",
        "VERTICES 2 5\n1 0\n2 1 2\n",
        "CELLS 1 2\n1 5\nCELL_TYPES 1\n1\n",
        "CELLS 1 4\n3 0 1 2\n",
        "CELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n300\n",
        "CELLS 1 4\n3 0 1 2\nCELL_TYPES 1\n12\n",
        "CELLS 1 9\n8 0 1 2 3 4 4 4 4\nCELL_TYPES 1\n72\n",
        polyhedron,
        &format!("POLYGONS 1 4\n3 0 1 2\n{cell_data}"),
    ] {
        assert_eq!(read_cells("a.vtk", format_legacy(cells)), None, "{cells}");
    }
    let data = read_bytes("a.vtk", format_legacy(&format!("{polyhedron}{cell_data}"))).unwrap();
    assert_eq!(numbers(&data, "points"), [0.25; 3]);
    for piece in [
        format_cell_piece("0 1", "1 2", "1 1"),
        format_cell_piece("0 1 2 0 1 3 4", "3 7", "5 42"),
        format_piece("NumberOfCells='2'", ""),
    ] {
        assert_eq!(read_cells("a.vtu", format_document(&piece)), None, "{piece}");
    }
}

#[test]
fn invalid_cells_are_rejected() {
    for (cells, expected) in [
        ("POLYGONS 2 8\n3 0 1 2\n3 0 1 5\n", "cell 1 references vertex 5, but there are 5 points"),
        ("POLYGONS 1 4\n3 0 1 -1\n", "negative"),
        ("POLYGONS 1 4\n4 0 1 2\n", "cell 0 extends past the end"),
        ("POLYGONS 1 4000000000\n3 0 1 2\n", "states 4000000000 values"),
        ("DIMENSIONS 2 2 1\n", "[2, 2, 1] does not match the point count 5"),
    ] {
        assert_error_contains(read_bytes("a.vtk", format_legacy(cells)), expected);
    }
    for (vertices, offsets, expected) in [
        ("0 1 2 0 1 9", "3 6", "vertex 9"),
        ("0 1 2 0 1 3", "3 7", "offsets"),
        ("0 1 2 0 1 3", "6 3", "offsets"),
        ("0 1 2 0 1 3", "3", "states 2 cells, but there are 1"),
    ] {
        let xml = format_document(&format_cell_piece(vertices, offsets, "5 5"));
        assert_error_contains(read_bytes("a.vtu", xml), expected);
    }
}

#[test]
fn pieces_are_concatenated_with_shifted_indices() {
    let piece = format_cell_piece("0 1 4", "3", "5");
    let xml = format_document(&format!("{piece}<Piece NumberOfPoints='0'/>{piece}"));
    assert_eq!(read_cells("a.vtu", xml).unwrap(), [(5, vec![0, 1, 4]), (5, vec![5, 6, 9])]);
    let with_polyhedron = format_document(&(piece + &format_cell_piece("0 1 3 4", "4", "42")));
    assert_eq!(read_cells("a.vtu", with_polyhedron), None);

    let field = format!("<PointData>{}</PointData>", format_ascii_array("u", "1 2"));
    let pieces = ["0 1", "1 2"].map(|x| format!("<Piece Extent='{x} 0 0 0 0'>{field}</Piece>"));
    let cells = read_cells("a.vti", format_document(&pieces.concat()));
    assert_eq!(cells.unwrap(), [(3, vec![0, 1]), (3, vec![2, 3])]);
}

#[test]
fn grid_cells_are_lines_quads_or_hexahedra() {
    for (point_counts, expected) in [
        ([1, 3, 1], vec![(3, vec![0, 1]), (3, vec![1, 2])]),
        ([2, 1, 3], vec![(9, vec![0, 1, 3, 2]), (9, vec![2, 3, 5, 4])]),
        ([2, 3, 2], vec![(12, vec![0, 1, 3, 2, 6, 7, 9, 8]), (12, vec![2, 3, 5, 4, 8, 9, 11, 10])]),
    ] {
        let [x, y, z] = point_counts;
        let legacy = format!(
            "# vtk DataFile Version 2.0\nt\nASCII\nDATASET STRUCTURED_POINTS\n\
             DIMENSIONS {x} {y} {z}\nPOINT_DATA {}\nSCALARS u int\n{}",
            x * y * z,
            "0 ".repeat(x * y * z)
        );
        let data = read_bytes("a.vtk", legacy).unwrap();
        assert_eq!(data.connectivity.as_deref(), Some(&Connectivity::Structured { point_counts }));
        assert_eq!(list_cells(&data).unwrap(), expected);
        assert_eq!(read_cells("a.vtu", write_to_bytes("a.vtu", &data)).unwrap(), expected);
    }
    assert_eq!(list_cells(&create_grid([2, 0, 2], 3, |index| index)), Some(Vec::new()));
}

#[test]
fn vtu_writer_keeps_valid_cells_and_otherwise_writes_vertices() {
    let mut data =
        read_bytes("a.vtk", format_legacy("POLYGONS 2 9\n4 0 1 2 3\n3 0 1 4\n")).unwrap();
    assert_eq!(read_cells("a.vtu", write_to_bytes("a.vtu", &data)), create_quad_and_triangle());
    data.connectivity = None;
    let expected = write_to_bytes("a.vtu", &data);
    let create_cell = |offsets: &[usize], vertices: &[u32], cell_type| Connectivity::Unstructured {
        offsets: offsets.into(),
        vertices: vertices.into(),
        cell_types: vec![cell_type],
    };
    for connectivity in [
        create_cell(&[0, 3], &[0, 1, 5], 5),
        create_cell(&[0, 4], &[0, 1, 2], 7),
        create_cell(&[], &[0, 1, 2], 5),
        create_cell(&[0, 4], &[0, 1, 3, 4], 42),
        Connectivity::Structured { point_counts: [2, 2, 1] },
    ] {
        data.connectivity = Some(Arc::new(connectivity));
        assert_eq!(write_to_bytes("a.vtu", &data), expected);
    }
}

#[test]
fn uniform_grids_round_trip_through_vti() {
    for (data, point_counts) in [
        (create_grid([5, 1, 1], 1, |[i, ..]| [0.1 * i - 1.0, 0.0, 0.0]), [5, 1, 1]),
        (create_grid([3, 4, 1], 2, |[i, j, _]| [0.5 * i, 7.0 - 0.3 * j, 0.0]), [3, 4, 1]),
        (create_grid([3, 4, 1], 3, |[i, j, _]| [i, 2.0, 1e-7 * j]), [3, 1, 4]),
        (create_grid([2, 3, 4], 3, |index| index.map(|i| f64::from(0.1 * i as f32))), [2, 3, 4]),
    ] {
        let image = read_bytes("a.vti", write_to_bytes("a.vti", &data)).unwrap();
        assert_eq!(image.connectivity.as_deref(), Some(&Connectivity::Structured { point_counts }));
        assert_eq!(numbers(&image, "u"), numbers(&data, "u"));
        let points = image.points(&[]).unwrap();
        for (index, expected) in data.points(&[]).unwrap().indexed_iter() {
            assert!((points[index] - expected).abs() <= 1e-7 * expected.abs() + 1e-15, "{index:?}");
        }
    }
}

#[test]
fn vti_writer_rejects_other_point_sets() {
    let directory = tempfile::tempdir().unwrap();
    let create_plane = |get_point: fn([f64; 3]) -> [f64; 3]| create_grid([3, 3, 1], 2, get_point);
    let (mut cloud, mut mismatched) = (create_plane(|index| index), create_plane(|index| index));
    cloud.connectivity = None;
    mismatched.connectivity = Some(Arc::new(Connectivity::Structured { point_counts: [2, 2, 1] }));
    for (data, expected) in [
        (cloud, "not those of a structured grid"),
        (mismatched, "9 points for the grid [2, 2, 1]"),
        (
            create_plane(|[i, j, _]| [i * i, j, 0.0]),
            "point 1 is at [1.0, 0.0, 0.0] instead of [2.0",
        ),
        (create_plane(|[i, j, _]| [i + 0.1 * j, j, 0.0]), "point 3 is at"),
        (create_plane(|[i, j, _]| [j, i, 0.0]), "y varies faster than x"),
        (create_plane(|[i, ..]| [i, 0.0, 0.0]), "a spacing of 0"),
        (create_plane(|[i, j, _]| [i, if i * j == 1.0 { f64::NAN } else { j }, 0.0]), "point 4"),
    ] {
        assert_error_contains(sciml_data::write(directory.path().join("a.vti"), &data), expected);
    }
    assert_eq!(directory.path().read_dir().unwrap().count(), 0);
}
