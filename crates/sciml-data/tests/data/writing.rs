//! The writers, and atomic replacement of files.

use crate::{assert_error_contains, read_bytes, write_to_bytes};
use ndarray::{Array1, Array3, array};
use proptest::prelude::*;
use sciml_data::{Dataset, NumberKind, check_writable, write, write_atomically};
use std::{fs, io::Write};

fn create_results() -> Dataset {
    let mut data = Dataset::new();
    data.insert("points", array![[1.0, 2.0]]);
    data.insert("gradient", array![[0.5, f64::NAN]]);
    data.insert("hessian", Array3::zeros((1, 2, 2)));
    data.insert("=a<b,\"c\"", array![7.0]).kind = NumberKind::Integer;
    data
}

#[test]
fn tables_flatten_arrays_and_escape_headings() {
    let text = String::from_utf8(write_to_bytes("a.csv", &create_results())).unwrap();
    let expected = "x,y,gradient_x,gradient_y,hessian_xx,hessian_xy,hessian_yx,hessian_yy,\"'=a<b,\"\"c\"\"\"\n\
        1.0,2.0,0.5,NaN,0.0,0.0,0.0,0.0,7\n";
    assert_eq!(text, expected);
    assert_eq!(read_bytes("a.csv", text).unwrap().list_names()[8], "=a<b,\"c\"");
}

#[test]
fn npz_preserves_order_shapes_and_kinds() {
    let describe_arrays = |data: &Dataset| -> Vec<_> {
        data.get_variables()
            .iter()
            .map(|v| (v.name.clone(), v.values.mapv(f64::to_bits), v.kind))
            .collect()
    };
    assert_eq!(
        describe_arrays(&read_bytes("a.npz", write_to_bytes("a.npz", &create_results())).unwrap()),
        describe_arrays(&create_results())
    );
}

#[test]
fn vtu_offsets_point_to_the_padded_arrays() {
    let bytes = write_to_bytes("a.vtu", &create_results());
    let start = bytes.windows(2).position(|pair| pair == b"\n_").unwrap() + 2;
    let xml = str::from_utf8(&bytes[..start]).unwrap();
    assert!(xml.contains("Name=\"=a&#60;b,&#34;c&#34;\""));
    let read_block = |name: &str| {
        let tag = xml.lines().find(|line| line.contains(&format!("Name=\"{name}\""))).unwrap();
        let offset: usize = tag.rsplit('"').nth(1).unwrap().parse().unwrap();
        let (size, tail) = bytes[start + offset..].split_first_chunk().unwrap();
        tail[..u64::from_le_bytes(*size) as usize].to_vec()
    };
    assert_eq!(read_block("points"), [1.0, 2.0, 0.0].map(f64::to_le_bytes).concat());
    assert_eq!(read_block("offsets"), 1i64.to_le_bytes());
    assert_eq!(read_block("types"), [1]);
    // meshio can confuse the arrays unless the offsets decrease.
    let offsets = xml.split("offset=\"").skip(1).map(|tail| tail.split('"').next().unwrap());
    assert!(offsets.map(|offset| offset.parse::<usize>().unwrap()).is_sorted_by(|a, b| a > b));
}

#[test]
fn invalid_outputs_are_rejected_without_creating_files() {
    let directory = tempfile::tempdir().unwrap();
    let get_path = |name| directory.path().join(name);
    check_writable(get_path("a.NPZ")).unwrap();
    assert_error_contains(check_writable(get_path("a.xls")), ".vtu");
    assert_error_contains(check_writable(get_path("absent/a.csv")), "does not exist");
    assert_error_contains(write(get_path("a.npy"), &create_results()), "one array");
    let mut ragged = create_results();
    ragged.insert("times", array![1.0, 2.0]);
    assert_error_contains(write(get_path("a.csv"), &ragged), "`times` has 2");
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
}

#[test]
fn a_failed_write_keeps_the_old_file_and_permissions_are_the_default() {
    let directory = tempfile::tempdir().unwrap();
    let (path, reference_path) = (directory.path().join("a"), directory.path().join("b"));
    fs::write(&reference_path, "").unwrap();
    write_atomically(&path, |out| out.write_all(b"old")).unwrap();
    let result = write_atomically(&path, |out| {
        out.write_all(b"new").and(Err(std::io::Error::other("full")))
    });
    assert_error_contains(result, "full");
    assert_eq!(fs::read(&path).unwrap(), b"old");
    assert_eq!(
        fs::metadata(path).unwrap().permissions(),
        fs::metadata(reference_path).unwrap().permissions()
    );
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: prop::test_runner::RngSeed::Fixed(2), ..Default::default() })]

    #[test]
    fn every_number_round_trips_exactly(numbers in prop::collection::vec(any::<f64>(), 1..30)) {
        let mut data = Dataset::new();
        data.insert("u", Array1::from(numbers));
        for name in ["a.csv", "a.tsv", "a.npz", "a.npy"] {
            let reloaded = read_bytes(name, write_to_bytes(name, &data)).unwrap();
            prop_assert_eq!(&reloaded.get_variables()[0].values, data.array("u").unwrap());
        }
    }
}
