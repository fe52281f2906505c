//! NumPy and MATLAB files, encoded according to their specifications.

use crate::{assert_error_contains, read_bytes, values};
use flate2::{Compression, write::ZlibEncoder};
use ndarray::array;
use sciml_data::NumberKind;
use std::io::{Cursor, Write};
use zip::{CompressionMethod, ZipWriter, write::SimpleFileOptions};

pub fn encode_npy(descriptor: &str, order: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header =
        format!("{{'descr': '{descriptor}', 'fortran_order': {order}, 'shape': {shape}, }}\n");
    [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), data]
        .concat()
}

pub fn encode_npz(method: CompressionMethod, entries: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn encode_f64(values: &[f64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn encode_u32(values: &[u32]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

pub fn encode_element(data_type: u32, data: &[u8]) -> Vec<u8> {
    let mut bytes = match data.len() as u32 {
        small_length @ 1..=4 => encode_u32(&[small_length << 16 | data_type]),
        length => encode_u32(&[data_type, length]),
    };
    bytes.extend(data);
    bytes.resize(bytes.len().next_multiple_of(8), 0);
    bytes
}

pub fn encode_matrix(name: &str, flags: u32, shape: &[u32], parts: &[Vec<u8>]) -> Vec<u8> {
    let metadata = [
        encode_element(6, &encode_u32(&[flags, 0])),
        encode_element(5, &encode_u32(shape)),
        encode_element(1, name.as_bytes()),
    ];
    encode_element(14, &[metadata.concat(), parts.concat()].concat())
}

pub fn encode_mat(matrices: &[Vec<u8>], compress: bool) -> Vec<u8> {
    let mut file = [&[b' '; 124][..], b"\0\x01IM"].concat();
    for matrix in matrices {
        let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(matrix).unwrap();
        let compressed = encoder.finish().unwrap();
        file.extend(if compress {
            [encode_u32(&[15, compressed.len() as u32]), compressed].concat()
        } else {
            matrix.clone()
        });
    }
    file
}

#[test]
fn npy_is_read_in_every_real_type_and_byte_order() {
    let extended = (1u128 << 79 | 16384 << 64 | 3 << 62).to_le_bytes();
    let integers = [1, 2, 4, 8].into_iter().flat_map(|size| {
        let create_case = |letter, value: i64| {
            (
                format!("{letter}{size}"),
                value.to_le_bytes()[..size].to_vec(),
                value as f64,
                NumberKind::Integer,
            )
        };
        [create_case('i', -3), create_case('u', 200)]
    });
    let others = [
        ("b1", vec![1], 1.0, NumberKind::Integer),
        ("f2", vec![0, 0xc2], -3.0, NumberKind::Float32),
        ("f4", (-3f32).to_le_bytes().into(), -3.0, NumberKind::Float32),
        ("f8", encode_f64(&[-3.0]), -3.0, NumberKind::Float64),
        ("f16", extended.into(), -3.0, NumberKind::Float64),
    ];
    for (code, mut bytes, value, kind) in
        integers.chain(others.map(|(c, b, v, k)| (c.into(), b, v, k)))
    {
        for order in ['<', '>'] {
            let data =
                read_bytes("a.NPY", encode_npy(&format!("{order}{code}"), "False", "(1,)", &bytes))
                    .unwrap();
            assert_eq!(
                (values(&data, "array"), data.get_variables()[0].kind),
                (vec![Some(value)], kind),
                "{code}"
            );
            bytes.reverse();
        }
    }
}

#[test]
fn a_fortran_order_npy_is_a_point_cloud() {
    let data = read_bytes(
        "a.npy",
        encode_npy("<f8", "True", "(3, 2)", &encode_f64(&[1., 2., 3., 4., 5., 6.])),
    )
    .unwrap();
    assert_eq!(data.points(&[]).unwrap(), array![[1., 4.], [2., 5.], [3., 6.]]);
}

#[test]
fn complex_values_are_real_only_with_negligible_imaginary_parts() {
    let read_complex = |imaginary| {
        read_bytes("a.npy", encode_npy("<c16", "False", "(1,)", &encode_f64(&[2.0, imaginary])))
            .unwrap()
    };
    assert_eq!(values(&read_complex(1e-9), "array"), [Some(2.0)]);
    assert_error_contains(read_complex(0.5).array("array"), "complex");
}

fn create_sample_files() -> Vec<(&'static str, Vec<u8>)> {
    let numbers = encode_f64(&[1., 2., 3., 4.]);
    let entries = [
        ("title.npy", encode_npy("<U1", "False", "()", b"a\0\0\0")),
        ("u.npy", encode_npy("<f8", "True", "(2, 2)", &numbers)),
    ];
    let matrices = [
        encode_matrix("title", 4, &[1, 1], &[encode_element(16, b"a")]),
        encode_matrix(
            "u",
            0x806,
            &[2, 2],
            &[encode_element(2, &[1, 2, 3, 4]), encode_element(9, &encode_f64(&[1e-12; 4]))],
        ),
    ];
    vec![
        ("a.npz", encode_npz(CompressionMethod::Stored, &entries)),
        ("a.npz", encode_npz(CompressionMethod::Deflated, &entries)),
        ("a.mat", encode_mat(&matrices, false)),
        ("a.mat", encode_mat(&matrices, true)),
    ]
}

#[test]
fn archives_yield_numeric_arrays_and_report_other_types() {
    for (name, bytes) in create_sample_files() {
        let data = read_bytes(name, bytes).unwrap();
        assert_eq!(values(&data, "U"), [1., 3., 2., 4.].map(Some));
        assert_eq!(data.get_variable("u").unwrap().kind, NumberKind::Float64);
        assert_error_contains(data.array("title"), "text");
    }
}

#[test]
fn a_truncated_file_never_yields_its_last_array() {
    for (name, bytes) in create_sample_files() {
        for length in 0..bytes.len() {
            assert!(
                !read_bytes(name, &bytes[..length]).is_ok_and(|data| data.contains("u")),
                "{name} at {length}"
            );
        }
    }
}

#[test]
fn a_corrupted_byte_in_a_checksummed_file_never_changes_a_value() {
    for (name, bytes) in
        create_sample_files().into_iter().enumerate().filter(|(i, _)| *i != 2).map(|(_, file)| file)
    {
        for offset in 0..bytes.len() {
            let mut corrupted = bytes.clone();
            corrupted[offset] ^= 0x55;
            if let Some(data) =
                read_bytes(name, corrupted).ok().filter(|data| data.array("u").is_ok())
            {
                assert_eq!(values(&data, "u"), [1., 3., 2., 4.].map(Some), "{name} at {offset}");
            }
        }
    }
}

#[test]
fn header_sizes_beyond_the_file_size_are_rejected() {
    let oversized_npy = encode_npy("<f8", "False", "(100000000000, 100000000000)", &[0; 8]);
    let oversized_matrices =
        [encode_matrix("u", 6, &[1 << 30, 1 << 30], &[encode_element(9, &[0; 8])])];
    for (name, bytes) in [
        ("a.npz", encode_npz(CompressionMethod::Deflated, &[("u.npy", oversized_npy.clone())])),
        ("a.npy", oversized_npy),
        ("a.npy", b"\x93NUMPY\x02\x00\xff\xff\xff\xff{}".into()),
        ("a.mat", encode_mat(&oversized_matrices, true)),
    ] {
        assert_error_contains(read_bytes(name, bytes), "its header states");
    }
}

#[test]
fn unsupported_formats_are_identified_in_the_error() {
    assert_error_contains(read_bytes("a.mat", [&[b' '; 124][..], b"\0\x02IM"].concat()), "HDF5");
    assert_error_contains(read_bytes("a.docx", "x"), ".npz");
    assert_error_contains(read_bytes("a.npy", "x,y\n1,2\n3,4\n5,6\n"), "NumPy");
}
