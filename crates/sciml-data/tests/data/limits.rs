//! Input that exceeds a documented limit is rejected with bounded memory use.

use crate::{
    assert_error_contains,
    binary::{encode_element, encode_mat, encode_matrix, encode_npy, encode_npz, encode_u32},
    gzip, read_bytes,
};
use flate2::{Compression, read::ZlibEncoder};
use std::{env, io::Read, process::Command};
use zip::CompressionMethod;

/// The decompressed size of each bomb. Converted to `f64`, it exceeds the memory limit.
const BOMB_BYTES: usize = 1 << 26;
const MEMORY_LIMIT_KILOBYTES: usize = 450_000;

/// `block_count` compressed blocks of 2²⁰ zeros, as the points of a cloud.
fn encode_vtu(block_count: usize) -> Vec<u8> {
    let mut block = Vec::new();
    ZlibEncoder::new(&vec![0; 1 << 20][..], Compression::fast()).read_to_end(&mut block).unwrap();
    let header = format!(
        "<VTKFile compressor='vtkZLibDataCompressor'><Piece NumberOfPoints='{}'><Points>\
         <DataArray type='UInt8' format='appended' offset='0'/></Points></Piece>\
         <AppendedData encoding='raw'>_",
        block_count << 20
    );
    let sizes =
        [vec![block_count as u32, 1 << 20, 0], vec![block.len() as u32; block_count]].concat();
    [header.into_bytes(), encode_u32(&sizes), block.repeat(block_count)].concat()
}

fn encode_hdf5(zeros: &[u8]) -> Vec<u8> {
    let mut file = hdf5_pure::FileBuilder::new();
    let array = file.create_dataset("u").with_u8_data(zeros).with_shape(&[1, zeros.len() as u64]);
    array.with_chunks(&[1, 1 << 20]).with_deflate(1_u32.try_into().unwrap());
    file.finish().unwrap()
}

/// Frames of one atom, each with a new id, so the trajectory has `frame_count`² entries.
fn format_frames_with_distinct_ids(frame_count: usize) -> String {
    let format_frame = |id| format!("1\nProperties=pos:R:3:id:I:1\n0 0 0 {id}\n");
    (0..frame_count).map(format_frame).collect()
}

#[test]
#[cfg(target_os = "linux")]
fn decompression_bombs_are_rejected_under_a_memory_limit() {
    let script = format!(
        "ulimit -v {MEMORY_LIMIT_KILOBYTES}; exec \"$0\" --ignored --exact limits::oversized_files_are_rejected"
    );
    let output = Command::new("sh")
        .args(["-c".into(), script.into(), env::current_exe().unwrap().into_os_string()])
        .envs([("RAYON_NUM_THREADS", "2"), ("MALLOC_ARENA_MAX", "1")])
        .output()
        .unwrap();
    let [report, errors] =
        [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
    assert!(report.contains("1 passed"), "{report}{errors}");
}

#[test]
#[ignore = "the test above runs it under the memory limit"]
fn oversized_files_are_rejected() {
    let assert_rejected = |name, bytes: Vec<u8>| {
        assert_error_contains(read_bytes(name, bytes).map(drop), "the limit")
    };
    let zeros = vec![0; BOMB_BYTES];
    let entry = ("u.npy", encode_npy("|u1", "False", &format!("({BOMB_BYTES},)"), &zeros));
    assert_rejected("a.npz", encode_npz(CompressionMethod::Deflated, &[entry]));
    assert_rejected(
        "a.mat",
        encode_mat(
            &[encode_matrix("u", 9, &[BOMB_BYTES as u32, 1], &[encode_element(2, &zeros)])],
            true,
        ),
    );
    assert_rejected("a.h5", encode_hdf5(&zeros));
    drop(zeros);
    for block_count in [64, 1000, 1025] {
        assert_rejected("a.vtu", encode_vtu(block_count));
    }
    let mut rows = Vec::new();
    flate2::read::GzEncoder::new(&b"0\n".repeat(1 << 19)[..], Compression::best())
        .read_to_end(&mut rows)
        .unwrap();
    assert_rejected("a.csv.gz", rows.repeat(8192));
    assert_rejected("a.vtk.gz", rows.repeat(8192));
    assert_rejected("a.xyz", format_frames_with_distinct_ids(10_000).into());
    assert_rejected("a.csv", "0,".repeat(8_000_000).into());
    assert_rejected("a.vtu", "<a/>".repeat(4_000_000).into());
}

#[test]
fn excessive_nesting_and_column_counts_are_rejected() {
    assert_error_contains(read_bytes("a.vtu", "<a>".repeat(33)), "more than 32 levels of XML");
    let properties = format!("ply\nelement vertex 0\n{}", "property int a\n".repeat(4097));
    assert_error_contains(read_bytes("a.ply", properties), "more than 4096 arrays");
    let atom = format!("1\n\nH{}\n", " 0".repeat(4096));
    assert_error_contains(read_bytes("a.xyz", atom), "more than 4096 arrays");

    let file = tempfile::NamedTempFile::new().unwrap();
    let read_scene = || sciml_data::liquid::Scene::read_toml(&file);
    std::fs::write(&file, format!("size = {}", "[".repeat(100_000))).unwrap();
    assert_error_contains(read_scene(), "recurs");
    file.as_file().set_len(1 << 40).unwrap();
    assert_error_contains(read_scene(), "bytes of settings");
}

#[test]
fn small_files_may_have_any_compression_ratio_and_comment_length() {
    let text = format!("{}# x u\n{}", "# remark\n".repeat(1000), "0 0\n".repeat(100_000));
    let data = read_bytes("a.txt.gz", gzip(text.as_bytes())).unwrap();
    assert_eq!(data.array("u").unwrap().len(), 100_000);
}
