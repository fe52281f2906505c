//! Triclinic periodic boxes in LAMMPS dumps and extended XYZ files.

use crate::read_bytes;
use ndarray::{Array2, array};
use sciml_data::Dataset;

fn read_dump(bounds: &str, columns: &str, atom: &str) -> Dataset {
    let text = format!(
        "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n1\nITEM: BOX BOUNDS {bounds}\n\
         ITEM: ATOMS {columns}\n{atom}\n"
    );
    read_bytes("a.dump", text).unwrap()
}

#[track_caller]
fn assert_cell_vectors(data: &Dataset, expected: Array2<f64>) {
    assert_eq!(data.array("cell_vectors").unwrap(), &expected.into_dyn());
    assert!(!data.contains("periods"));
    assert!(data.get_notes().is_empty(), "{:?}", data.get_notes());
}

#[test]
fn lammps_tilt_factors_give_cell_vectors() {
    let read_box = |flags, columns, atom| {
        read_dump(&format!("xy xz yz {flags}\n-0.5 3 1\n0 3.25 -0.5\n0 4 0.25"), columns, atom)
    };
    let expected = array![[2.0, 0.0, 0.0], [1.0, 3.0, 0.0], [-0.5, 0.25, 4.0]];
    assert_cell_vectors(&read_box("pp pp pp", "x y z", "0 0 0"), expected);
    assert_cell_vectors(&read_box("ff pp pp", "x y", "0 0"), array![[0.0, 0.0], [1.0, 3.0]]);
    assert!(!read_box("ff ff ff", "x y z", "0 0 0").contains("cell_vectors"));

    let general = read_dump("abc origin pp pp ff\n2 1 0 0\n0 3 1 0\n1 0 4 0", "x y z", "0 0 0");
    assert_cell_vectors(&general, array![[2.0, 1.0, 0.0], [0.0, 3.0, 1.0], [0.0, 0.0, 0.0]]);
}

#[test]
fn an_extended_xyz_lattice_gives_cell_vectors() {
    let text = "1\nLattice=\"2 0 0 1 3 0 0 1 4\" Properties=pos:R:3 pbc=\"F T T\"\n0 0 0";
    let expected = array![[0.0, 0.0, 0.0], [1.0, 3.0, 0.0], [0.0, 1.0, 4.0]];
    assert_cell_vectors(&read_bytes("a.extxyz", text).unwrap(), expected);
}

#[test]
fn zero_tilt_factors_give_periods() {
    let data = read_dump("xy xz yz pp ff pp\n0 2 0\n0 3 0\n0 4 0", "x y z", "0 0 0");
    assert_eq!(data.array("periods").unwrap(), &array![2.0, 0.0, 4.0].into_dyn());
    assert!(!data.contains("cell_vectors"));
}
