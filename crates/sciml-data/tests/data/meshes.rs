//! VTK and PLY files, encoded according to their specifications.

use crate::{assert_error_contains, numbers, read_bytes, write_to_bytes};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::{Compression, read::ZlibEncoder};
use std::io::Read;

const POINTS: [f32; 9] = [0.0, 0.0, 0.5, 3.0, 0.0, 0.5, 0.0, 6.0, 0.5];

const LEGACY: &str = "# vtk DataFile Version 3.0\nA triangle\nASCII\nDATASET POLYDATA\n\
    POINTS 3 float\n0 0 0.5 3 0 0.5\n0 6 0.5\nPOLYGONS 1 4\n3 0 1 2\n\
    POINT_DATA 3\nSCALARS p double\nLOOKUP_TABLE default\n1 2 3\n\
    FIELD FieldData 1\nwall%20shear 2 3 float\n1 2 3 4 5 6\nCELL_DATA 1\nVECTORS U float\n7 8 9\n";

fn encode_points(encode: fn(f32) -> [u8; 4]) -> Vec<u8> {
    POINTS.into_iter().flat_map(encode).collect()
}

fn encode_vtu(root: &str, array: &str, tail: &[u8]) -> Vec<u8> {
    let xml = format!(
        "<VTKFile type=\"UnstructuredGrid\" {root}><UnstructuredGrid><Piece NumberOfPoints=\"3\"><Points>\
         <DataArray type=\"Float32\" NumberOfComponents=\"3\" {array}</DataArray>\
         </Points></Piece></UnstructuredGrid>"
    );
    [xml.as_bytes(), tail, b"</VTKFile>"].concat()
}

fn encode_ply(format: &str, body: &[u8]) -> Vec<u8> {
    let header = format!(
        "ply\nformat {format} 1.0\ncomment a triangle\nelement vertex 3\nproperty float x\nproperty float y\n\
         property float z\nelement face 1\nproperty list uchar uchar vertex_indices\nend_header\n"
    );
    [header.as_bytes(), body].concat()
}

/// The same three points in every encoding.
fn create_sample_files() -> Vec<(&'static str, Vec<u8>)> {
    let (little_endian, big_endian) =
        (encode_points(f32::to_le_bytes), encode_points(f32::to_be_bytes));
    let encode_base64 = |bytes: &[u8]| BASE64_STANDARD.encode(bytes);
    let encode_inline =
        |root, text: String| encode_vtu(root, &format!("format=\"binary\">\n{text}\n"), b"");
    let encode_compressed = |compressor: &str, block: Vec<u8>| {
        let sizes = [1, 36, 36, block.len() as u64].map(u64::to_le_bytes).concat();
        let tail = [b"<AppendedData encoding=\"raw\">\n_", &sizes[..], &block, b"</AppendedData>"]
            .concat();
        let root = format!("header_type=\"UInt64\" compressor=\"vtk{compressor}DataCompressor\"");
        encode_vtu(&root, "format=\"appended\" offset=\"0\">", &tail)
    };
    let mut zlib = Vec::new();
    ZlibEncoder::new(&little_endian[..], Compression::fast()).read_to_end(&mut zlib).unwrap();
    let header =
        b"# vtk DataFile Version 5.1\n\nBINARY\nDATASET UNSTRUCTURED_GRID\nPOINTS 3 float\n";
    vec![
        ("text.vtk", LEGACY.into()),
        ("windows.VTK", format!("\u{feff}{}", LEGACY.replace('\n', "\r\n")).into()),
        ("binary.vtk", [&header[..], &big_endian, b"\n"].concat()),
        ("text.vtu", encode_vtu("", "format=\"ascii\">0 0 .5 3 0 .5 0 6 .5", b"")),
        (
            "one_stream.vtu",
            encode_inline("", encode_base64(&[&[36, 0, 0, 0], &little_endian[..]].concat())),
        ),
        (
            "two_streams.vtu",
            encode_inline(
                "byte_order=\"BigEndian\"",
                encode_base64(&[0, 0, 0, 36]) + &encode_base64(&big_endian),
            ),
        ),
        ("zlib.vtu", encode_compressed("ZLib", zlib)),
        // One run of 15 + 21 literal bytes.
        ("lz4.vtu", encode_compressed("LZ4", [&[0xf0, 21], &little_endian[..]].concat())),
        ("text.ply", encode_ply("ascii", b"0 0 0.5 \n3 0 0.5\n0 6 5e-1\n3 0 1 2")),
        (
            "little.ply",
            encode_ply("binary_little_endian", &[&little_endian[..], &[3, 0, 1, 2]].concat()),
        ),
        ("big.ply", encode_ply("binary_big_endian", &[&big_endian[..], &[3, 0, 1, 2]].concat())),
    ]
}

#[test]
fn every_encoding_gives_the_same_points() {
    for (name, bytes) in create_sample_files() {
        let data = read_bytes(name, bytes).unwrap_or_else(|error| panic!("{error}"));
        assert_eq!(data.points(&[]).unwrap().flatten().to_vec(), POINTS.map(f64::from), "{name}");
        assert!(!name.ends_with("ply") || numbers(&data, "faces") == [0.0, 1.0, 2.0]);
    }
}

#[test]
fn a_truncated_or_corrupted_mesh_never_panics_or_changes_the_point_count() {
    for (name, bytes) in create_sample_files() {
        for offset in 0..bytes.len() {
            if let Ok(data) = read_bytes(name, &bytes[..offset]) {
                assert_eq!(data.points(&[]).unwrap().dim(), (3, 3), "{name} truncated at {offset}");
            }
            let mut corrupted = bytes.clone();
            corrupted[offset] = [b'9', 0xff, b'0'][offset % 3];
            drop(read_bytes(name, corrupted));
        }
    }
}

#[test]
fn legacy_arrays_are_located_at_points_and_cell_centres() {
    let data = read_bytes("a.vtk", LEGACY).unwrap();
    assert_eq!(numbers(&data, "p"), [1.0, 2.0, 3.0]);
    assert_eq!(data.array("wall shear").unwrap().shape(), [3, 2]);
    assert_eq!(
        (numbers(&data, "cell_centres"), numbers(&data, "U")),
        (vec![1.0, 2.0, 0.5], vec![7.0, 8.0, 9.0])
    );
}

#[test]
fn image_points_are_generated_with_x_fastest() {
    let legacy = "# vtk DataFile Version 2.0\nt\nASCII\nDATASET STRUCTURED_POINTS\nDIMENSIONS 2 2 1\n\
        ORIGIN 1 1 0\nSPACING 2 3 1\nPOINT_DATA 4\nSCALARS u int 1\nLOOKUP_TABLE default\n1 2 3 4";
    let xml = "<VTKFile type=\"ImageData\"><ImageData Origin=\"1 1 0\" Spacing=\"2 3 1\">\
        <Piece Extent=\"0 1 0 1 0 0\"><PointData><DataArray type=\"Int32\" Name=\"u\">1 2 3 4</DataArray>\
        </PointData></Piece></ImageData></VTKFile>";
    for data in [read_bytes("a.vtk", legacy), read_bytes("a.vti", xml)] {
        assert_eq!(
            numbers(&data.unwrap(), "points"),
            [1, 1, 0, 3, 1, 0, 1, 4, 0, 3, 4, 0].map(f64::from)
        );
    }
}

#[test]
fn vtu_round_trips() {
    let mut data = read_bytes("a.vtk", LEGACY).unwrap();
    ["U", "cell_centres"].into_iter().for_each(|name| drop(data.remove(name)));
    let reloaded = read_bytes("a.vtu", write_to_bytes("a.vtu", &data)).unwrap();
    assert!(
        ["points", "p"].into_iter().all(|name| numbers(&reloaded, name) == numbers(&data, name))
    );
}

#[test]
fn oversized_counts_and_invalid_tokens_are_reported() {
    let replace_first = |text: &[u8], from, to| String::from_utf8_lossy(text).replacen(from, to, 1);
    assert_error_contains(
        read_bytes("a.vtk", LEGACY.replace("POINTS 3", "POINTS 4000000000")),
        "truncated",
    );
    assert_error_contains(read_bytes("a.vtk", LEGACY.replace("0 6 0.5", "0 6 0,5")), "line 7");
    let empty = encode_ply("binary_big_endian", b"");
    assert_error_contains(
        read_bytes("a.ply", replace_first(&empty, "vertex 3", "vertex 4000000000")),
        "truncated",
    );
    assert_error_contains(
        read_bytes("a.vtu", replace_first(&create_sample_files()[4].1, "\"3\"", "\"4000000000\"")),
        "truncated",
    );
    assert_error_contains(
        read_bytes("a.ply", encode_ply("ascii", b"0 0 0\n1 0 0\n0 1 0\n3 0 1 3")),
        "vertex 3",
    );
}
