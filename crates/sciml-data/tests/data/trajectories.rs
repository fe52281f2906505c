//! LAMMPS, XYZ, HDF5 and numbered series, as particles through time.

use crate::{assert_error_contains, gzip, numbers, read_bytes, values, write_to_bytes};
use ndarray::{Array3, arr1, array, s};
use sciml_data::{Dataset, LagrangeBench, LagrangeFile, read, read_trajectory, write};
use std::fs;

fn format_snapshot(step: u32, bounds: &str, columns: &str, atoms: &[&str]) -> String {
    let (count, atoms) = (atoms.len(), atoms.join("\n"));
    format!(
        "ITEM: TIMESTEP\n{step}\nITEM: NUMBER OF ATOMS\n{count}\nITEM: BOX BOUNDS {bounds}\nITEM: ATOMS {columns}\n{atoms}\n"
    )
}

/// Atom 7 stays, atom 2 leaves and atom 5 arrives, in no order.
fn create_dump() -> String {
    let frame =
        |step, atoms| format_snapshot(step, "pp pp ff\n-1 3\n0 2\n0 1", "id xs ys zs q", atoms);
    frame(0, &["7 0.5 0.5 0 70", "2 0 0 0 20"]) + &frame(10, &["5 1 1 1 50", "7 0.75 0.5 0 71"])
}

#[test]
fn a_dump_is_matched_by_id_and_scaled_to_its_box() {
    for data in [
        read_bytes("dump.melt", create_dump()),
        read_bytes("a.lammpstrj.gz", gzip(create_dump().as_bytes())),
    ] {
        let data = data.unwrap();
        let atoms = data.to_trajectory().unwrap();
        assert_eq!(numbers(&data, "id"), [2.0, 5.0, 7.0]);
        assert_eq!(
            values(&data, "q"),
            [Some(20.0), None, Some(70.0), None, Some(50.0), Some(71.0)]
        );
        assert_eq!(atoms.present, array![[true, false, true], [false, true, true]]);
        assert_eq!(atoms.points.slice(s![.., 2, ..]), array![[1.0, 1.0, 0.0], [2.0, 1.0, 0.0]]);
        assert_eq!(
            (atoms.times, atoms.periods),
            (Some(vec![0.0, 10.0]), Some(vec![4.0, 2.0, 0.0]))
        );
    }
}

#[test]
fn a_tilted_box_shears_scaled_coordinates() {
    let text =
        format_snapshot(0, "xy xz yz pp pp pp\n0 3 1\n0 2 0\n0 2 0", "xs ys zs", &["0.5 1 0.5"]);
    assert_eq!(numbers(&read_bytes("a.dump", text).unwrap(), "points"), [2.0, 2.0, 1.0]);
}

#[test]
fn a_frame_of_a_trajectory_is_a_cloud() {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("a.dump"), create_dump()).unwrap();
    let open = |name: &str| read(directory.path().join(name));
    assert_error_contains(open("a.dump").unwrap().points(&[]), "FILE@0");
    assert_eq!(numbers(&open("a.dump@0").unwrap(), "q"), [20.0, 70.0]);
    assert_eq!(
        open("a.dump@-1").unwrap().points(&[]).unwrap(),
        array![[3.0, 2.0, 1.0], [2.0, 1.0, 0.0]]
    );
    assert_error_contains(open("a.dump@2"), "no frame 2");
}

#[test]
fn a_broken_dump_is_refused_with_its_location() {
    assert_error_contains(
        read_bytes("a.dump", create_dump().replace("0 0 0 20", "0 0 20")),
        "line 11",
    );
    assert_error_contains(
        read_bytes("a.dump", create_dump().replace("5 1 1", "7 1 1")),
        "7 occurs twice in frame 1",
    );
    assert_error_contains(
        read_bytes("a.dump", create_dump().replace("ATOMS\n2", "ATOMS\n4000000000")),
        "truncated",
    );
    for end in 0..create_dump().len() {
        if let Ok(data) = read_bytes("a.dump", &create_dump()[..end]) {
            assert!([6, 18].contains(&data.array("points").unwrap().len()), "cut at {end}");
        }
    }
}

#[test]
fn xyz_is_read_as_molecules_or_as_a_table() {
    let plain =
        read_bytes("a.xyz", "2\n\nO 0 0 0\nH 1 0 0\n2\nstep 1\nO 0 0 1\nH 1 0 1\n").unwrap();
    assert_eq!(
        (plain.get_frame_count(), numbers(&plain, "species")),
        (Some(2), vec![1.0, 0.0, 1.0, 0.0])
    );
    let extended = "1\nLattice=\"2 0 0 0 3 0 0 0 4\" Properties=species:S:1:pos:R:3:v:R:2 pbc=\"T F T\"\nAr 1 2 3 4 5";
    let extended = read_bytes("a.extxyz", extended).unwrap();
    assert_eq!(
        (numbers(&extended, "v"), numbers(&extended, "periods")),
        (vec![4.0, 5.0], vec![2.0, 0.0, 4.0])
    );
    let scan = read_bytes("a.xyz", "1 2 3\n4 5 6\n").unwrap();
    assert_eq!(scan.points(&[]).unwrap(), array![[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]);
    assert_error_contains(read_bytes("a.xyz", "3\n\nO 0 0 0\nH 1 0 0\n"), "3 atoms");
}

#[test]
fn a_series_is_ordered_by_number_and_matched_by_id() {
    let directory = tempfile::tempdir().unwrap();
    let write_file = |name: &str, text| fs::write(directory.path().join(name), text).unwrap();
    write_file("step_10.csv", "id,x,y\n2,2.1,0\n1,1.1,0\n");
    write_file("step_9.csv", "id,x,y\n1,1,0\n2,2,0\n");
    for path in [directory.path().into(), directory.path().join("step_*.csv")] {
        let x = read_trajectory(path).unwrap().points.slice_move(s![.., .., 0]);
        assert_eq!(x, array![[1.0, 2.0], [1.1, 2.1]]);
    }
    write_file("wall_1.csv", "x,y\n0,0\n");
    write_file("wall_2.csv", "x,y\n0,0.5\n1,1\n");
    assert_error_contains(read(directory.path()), "step_*.csv, wall_*.csv");
    assert_error_contains(read(directory.path().join("wall_*.csv")), "save an `id`");
    assert_error_contains(read(directory.path().join("none_*.csv")), "no numbered files");
}

#[test]
fn every_trajectory_format_reads_back_with_its_mask_and_times() {
    let (directory, data) =
        (tempfile::tempdir().unwrap(), read_bytes("a.dump", create_dump()).unwrap());
    let original = data.to_trajectory().unwrap();
    for name in ["a.npz", "a & b.pvd", "a.h5"] {
        write(directory.path().join(name), &data).unwrap();
        let back = read_trajectory(directory.path().join(name)).unwrap();
        assert_eq!((&back.present, &back.times), (&original.present, &original.times), "{name}");
        assert!(
            back.points
                .iter()
                .zip(&original.points)
                .all(|(a, b)| a == b || a.is_nan() && b.is_nan())
        );
    }
}

#[test]
fn lagrangebench_statistics_take_the_nearest_image() {
    let (directory, mut data) = (tempfile::tempdir().unwrap(), Dataset::new());
    data.insert(
        "points",
        Array3::from_shape_fn((9, 1, 2), |(t, _, axis)| [t as f64 / 4.0 % 1.0, 0.5][axis]),
    );
    data.insert("periods", arr1(&[1.0, 1.0]));
    let mut layout = LagrangeBench::default();
    [LagrangeFile::Train; 2].into_iter().for_each(|file| layout.add(file, &data).unwrap());
    layout.write(directory.path()).unwrap();
    let metadata = fs::read(directory.path().join("metadata.json")).unwrap();
    let metadata: serde_json::Value = serde_json::from_slice(&metadata).unwrap();
    assert_eq!(
        (metadata["vel_mean"][0].as_f64(), metadata["acc_std"][0].as_f64()),
        (Some(0.25), Some(0.0))
    );
    assert_eq!(
        sciml_data::list_hdf5_groups(directory.path().join("train.h5")).unwrap(),
        ["00000", "00001"]
    );
    assert_eq!(
        read_trajectory(directory.path().join("train.h5#1")).unwrap().periods,
        Some(vec![1.0; 2])
    );
    assert_error_contains(read(directory.path().join("train.h5#2")), "it has 00000, 00001");
}

#[test]
fn a_cut_or_damaged_hdf5_file_never_panics() {
    let bytes = write_to_bytes("a.h5", &read_bytes("a.dump", create_dump()).unwrap());
    for offset in (0..bytes.len()).step_by(3) {
        assert!(read_bytes("a.h5", &bytes[..offset]).is_err(), "cut at {offset}");
        let mut damaged = bytes.clone();
        damaged[offset] ^= 0xff;
        drop(read_bytes("a.h5", damaged));
    }
}
