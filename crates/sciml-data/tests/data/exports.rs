//! Text as particular programs write it.

use sciml_data::{FrameSeries, Geometry, Selection, ndarray::array, read};

use crate::{assert_error_contains, names, numbers, read_bytes, values};

fn list_valid(name: &str, text: impl AsRef<[u8]>) -> Vec<bool> {
    let samples = read_bytes(name, text).unwrap().samples(&[], &names("u")).unwrap();
    samples.values.iter().map(|u| !u.is_nan()).collect()
}

#[test]
fn masks_of_words_and_of_vtk_exclude_their_rows() {
    for (name, [valid, invalid]) in [
        ("valid", ["yes", "No"]),
        ("isValid", ["valid", "invalid"]),
        ("mask", ["valid", "masked"]),
        ("mask", ["F", "T"]),
        ("isNaN", ["0", "1"]),
        ("vtkValidPointMask", ["1", "0"]),
        ("vtkGhostType", ["16", "2"]),
    ] {
        let text = format!("x,u,{name}\n0,1,{valid}\n1,0,{invalid}\n2,3,{valid}\n");
        assert_eq!(list_valid("a.csv", text), [true, false, true], "{name}");
    }
    let unknown = read_bytes("a.csv", "x,u,valid\n0,1,yes\n1,2,maybe\n");
    assert_error_contains(unknown, "line 3: the mask `valid` holds `maybe`");
}

#[test]
fn labels_with_blanks_and_windows_units_do_not_move_columns() {
    let text = b"label\tx (\xb5m)\tstd dev\nprobe 10\t1\t5\nprobe 11\t2\t6\n";
    let data = read_bytes("a.tsv", text).unwrap();
    assert_eq!([numbers(&data, "x"), numbers(&data, "std dev")], [[1.0, 2.0], [5.0, 6.0]]);
    assert_eq!(data.get_variable("x").unwrap().unit.as_deref(), Some("µm"));
}

#[test]
fn an_index_after_a_point_is_not_a_decimal() {
    for numbers in [
        ["0.8", "0.9", "0.10", "0.11"],
        ["0.3", "0.6", "0.9", "0.12"],
        ["0.05", "0.1", "0.15", "0.2"],
    ] {
        let directory = tempfile::tempdir().unwrap();
        for (index, number) in numbers.iter().enumerate() {
            std::fs::write(
                directory.path().join(format!("a_{number}.csv")),
                format!("x,u\n0,{index}\n"),
            )
            .unwrap();
        }
        assert_eq!(crate::numbers(&read(directory.path()).unwrap(), "u"), [0.0, 1.0, 2.0, 3.0]);
    }
}

#[test]
fn extended_xyz_has_one_meaning_in_all_spellings() {
    for comment in [
        r#"Lattice="2 0 0 0 3 0 0 0 4" pbc="T F T""#,
        r#"note="pbc=F" pbc=[T, F, T] lattice=[[2, 0, 0], [0, 3, 0], [0, 0, 4]]"#,
        "it's \"PBC\" = {True False True} Lattice='2 3 4'",
    ] {
        let text = format!(
            "2\n{comment} Properties=species:S:1:pos:R:3:valid:L:1\nH 0 0 0 T\nH 1 1 1 F\n"
        );
        let data = read_bytes("a.xyz", text).unwrap();
        assert_eq!(numbers(&data, "periods"), [2.0, 0.0, 4.0], "{comment}");
        assert_eq!(numbers(&data, "valid"), [1.0, 0.0]);
    }
}

#[test]
fn lammps_axes_have_their_own_styles_and_shrink_wrapped_faces_are_no_walls() {
    let text = "ITEM: UNITS\nmetal\nITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n1\n\
                ITEM: BOX BOUNDS pp ff sm\n0 2\n1 5\n0 1\nITEM: ATOMS id xu ys z\n1 7 0.5 0.25\n";
    let data = read_bytes("a.dump", text).unwrap();
    assert_eq!(numbers(&data, "points"), [7.0, 3.0, 0.25]);
    assert_eq!(numbers(&data, "bounds"), [0.0, 2.0, 1.0, 5.0, f64::NEG_INFINITY, f64::INFINITY]);
    assert_eq!(data.get_variable("points").unwrap().unit.as_deref(), Some("Å"));
}

#[test]
fn gro_columns_have_fixed_widths() {
    let frame =
        "water t= 2.5\n 1\n    1SOL    HW1    2-100.190 101.661   1.747\n 3 4 5 0 0 1 0 0 2\n";
    let data = read_bytes("a.gro", frame.repeat(2)).unwrap();
    assert_eq!(numbers(&data, "points")[3..], [-100.19, 101.661, 1.747]);
    let frame =
        FrameSeries::from_dataset(data, Selection::default()).unwrap().load_frame(1).unwrap();
    let edges = array![[3.0, 0.0, 0.0], [1.0, 4.0, 0.0], [0.0, 2.0, 5.0]];
    assert_eq!((frame.time, frame.points.geometry), (Some(2.5), Geometry::Triclinic(edges)));
}

#[test]
fn legacy_vtk_passes_over_other_arrays_and_scales_colours() {
    let text = "# vtk DataFile Version 5.1\nt\nASCII\nDATASET POLYDATA\nPOINTS 2 float\n0 0 0 1 0 0\n\
                POINT_DATA 2\nCOLOR_SCALARS grey%20level 1\n0.0784314 1\nPEDIGREE_IDS name string\na\nb\n\n\
                FIELD f 4\nv 1 2 variant\n13 a\n13 b\nb 1 2 bit\n1 0\nw 2 2 double\n1 2 3 4\n\
                METADATA\nCOMPONENT_NAMES\n\naxial\n\nu 1 2 double\n5 6\n";
    let data = read_bytes("a.vtk", text).unwrap();
    let arrays = ["grey level", "b", "u"].map(|name| numbers(&data, name));
    assert_eq!(arrays, [[20.0, 255.0], [1.0, 0.0], [5.0, 6.0]]);
}

#[test]
fn tecplot_zones_without_times_are_parts_or_repeat_the_points() {
    let format_zone = |x: u32, u: u32| format!("ZONE I=2\n{x} 0 {u}\n{} 0 {u}\n", x + 1);
    let read_zones =
        |zones: [String; 2]| read_bytes("a.dat", format!("VARIABLES = x y u\n{}", zones.concat()));
    assert_eq!(
        read_zones([format_zone(0, 1), format_zone(2, 5)]).unwrap().array("u").unwrap().shape(),
        [4]
    );
    let series = read_zones([format_zone(0, 1), format_zone(0, 5)]).unwrap();
    assert_eq!((series.get_frame_count(), values(&series, "u")[2]), (Some(2), Some(5.0)));
    let truncated = read_zones([format_zone(0, 1), "ZONE I=2\n0 0 1\n".into()]);
    assert_error_contains(truncated, "in zone 2, its header states 6 values, but there are 3");
}
