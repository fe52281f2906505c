//! OpenFOAM cases.

use std::{fs, path::Path};

use sciml_data::{FrameSeries, Selection, read};

use crate::{assert_error_contains, gzip, numbers};

/// Two cells between x = 0, 1 and 3, whose ends are cyclic.
fn write_mesh(case: &Path, x_offset: f64) {
    let corners = [[0, 0], [1, 0], [1, 1], [0, 1]];
    let format_plane =
        |x: f64| corners.map(|[y, z]| format!("({} {y} {z})", x + x_offset)).concat();
    let sides = (0..8)
        .map(|it| [it, it / 4 * 4 + (it + 1) % 4])
        .map(|[a, b]| format!("4({a} {b} {} {})", b + 4, a + 4));
    let format_patch = |name, start, other| {
        format!("{name} {{ type cyclic; nFaces 1; startFace {start}; neighbourPatch {other}; }}")
    };
    let patches = [format_patch("left", 1, "right"), format_patch("right", 2, "left")].concat();
    for (name, body) in [
        ("points", format!("12({})", [0.0, 1.0, 3.0].map(format_plane).concat())),
        ("faces", format!("11(4(4 5 6 7) 4(3 2 1 0) 4(8 9 10 11) {})", String::from_iter(sides))),
        ("owner", "11(0 0 1 0 0 0 0 1 1 1 1)".into()),
        ("neighbour", "1{1}".into()),
        ("boundary", format!("3({patches} walls {{ type wall; nFaces 8; startFace 3; }})")),
    ] {
        write_file(&case.join("constant/polyMesh").join(name), "list", &body);
    }
}

fn write_file(path: &Path, class: &str, body: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    let text = format!("/* banner */ FoamFile {{ format ascii; class {class}; }} // rule\n{body}");
    let is_compressed = path.extension().is_some_and(|it| it == "gz");
    fs::write(path, if is_compressed { gzip(text.as_bytes()) } else { text.into() }).unwrap();
}

fn write_pressure(path: &Path, internal: &str) {
    let patches =
        "boundaryField { walls { type zeroGradient; } left { type fixedValue; value uniform 9; } }";
    write_file(
        path,
        "volScalarField",
        &format!("dimensions [0 2 -2 0 0 0 0]; {internal}; {patches}"),
    );
}

#[test]
fn times_patches_macros_and_cyclic_ends_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let case = directory.path();
    write_mesh(case, 0.0);
    write_file(&case.join("0/include/start"), "dictionary", "level 7;");
    write_pressure(&case.join("0/p"), "#include \"include/start\"\ninternalField uniform $level");
    write_pressure(&case.join("10/p"), "internalField nonuniform List<scalar> 2(3 4)");
    write_pressure(&case.join("2/p.gz"), "internalField nonuniform List<scalar> 2(1 2)");
    write_pressure(&case.join("2/q"), "internalField uniform 5");
    let data = read(case).unwrap();
    assert_eq!(numbers(&data, "times"), [0.0, 2.0, 10.0]);
    assert_eq!(numbers(&data, "p"), [7.0, 7.0, 1.0, 2.0, 3.0, 4.0]);
    assert_eq!(
        numbers(&data, "periods").iter().map(|it| it.round()).collect::<Vec<_>>(),
        [3.0, 0.0, 0.0]
    );
    assert!((numbers(&data, "points")[3] - 2.0).abs() < 1e-14);
    assert_eq!(data.get_variable("p").unwrap().unit.as_deref(), Some("m2 s-2"));
    let patches = read(format!("{}#left,walls@-1", case.display())).unwrap();
    assert_eq!(numbers(&patches, "p"), [9.0, 3.0, 3.0, 3.0, 3.0, 4.0, 4.0, 4.0, 4.0]);
    let series = FrameSeries::open(case, Selection::from_field(&["q"])).unwrap();
    assert_eq!(series.list_times(), Some(vec![2.0]));

    write_pressure(&case.join("10/p"), "internalField nonuniform List<scalar> 3(3 4 5)");
    assert_error_contains(read(case), "10/p, `internalField` has 3 values, but the mesh has 2");
    assert_error_contains(read(format!("{}#inlet", case.display())), "left, right, walls");
}

#[test]
fn the_processors_of_a_decomposed_case_are_one_cloud() {
    let directory = tempfile::tempdir().unwrap();
    for index in 0..2 {
        let part = directory.path().join(format!("processor{index}"));
        write_mesh(&part, 3.0 * f64::from(index));
        write_pressure(&part.join("1/p"), &format!("internalField uniform {index}"));
    }
    assert_eq!(numbers(&read(directory.path()).unwrap(), "p"), [0.0, 0.0, 1.0, 1.0]);
}
