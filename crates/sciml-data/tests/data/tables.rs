//! Delimited text tables.

use crate::{assert_error_contains, names, read_bytes, run_on_threads, values};
use ndarray::array;
use proptest::prelude::*;

const PLAIN_TABLE: &str = "x,y,p\n0.5,-1,0.001\n2,3.25,4\n";

#[test]
fn formatting_variants_give_the_same_values() {
    let encode_utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{PLAIN_TABLE}").encode_utf16().flat_map(bytes).collect()
    };
    let mut files: Vec<Vec<u8>> =
        vec![encode_utf16(u16::to_le_bytes), encode_utf16(u16::to_be_bytes)];
    files.push(b"x [\xb5m],y [\xb5m],p\n0.5,-1,0.001\n2,3.25,4".into());
    files.extend(
        ["\r\n", "\r", "\n\n", ",\n", "\n,,\n", "\n# remark\n"]
            .map(|end| PLAIN_TABLE.replace('\n', end).into()),
    );
    files.extend(
        [";", "\t", "   ", ", ", " | ", " \t", "\t\t"]
            .map(|separator| PLAIN_TABLE.replace(',', separator).into()),
    );
    files.extend(
        [";", "\t", " "]
            .map(|separator| PLAIN_TABLE.replace(',', separator).replace('.', ",").into()),
    );
    let preambles = [
        "\u{feff}",
        "# ",
        "% ",
        "Run 5\n\n",
        "Probe data,,\n",
        "Rows,2\nBy,me\n",
        "sep=,\n",
        "position,,load\n",
    ];
    files.extend(preambles.map(|text| format!("{text}{PLAIN_TABLE}").into()));
    files.extend(
        [
            "\"X\", \"Y\", \"P\"\n\"0,5\",\"-1\",\"0,001\"\n2,\"3,25\",4\n",
            "x (mm)  y [mm]  p\n------  ------  -\n 5.0D-1 −1 1.0d-3\n +2 .325E+01 0.4+001\n",
            "x_mm,y/mm,p(Pa)\n0.5,-1,1e-3\n2,3.25,4\n",
            "\"# x\",y,p\n0.5,-1,0.001\n2,3.25,4\n",
"x,y,p\nmm,mm,Pa\n0.5,-1,0.001\n2,3.25,4\n",
            ",label,p,y,x\n0,\"a, b\",0.001,-1,0.5\n1,c,4,3.25,2\n",
            "# x y p\n0.5\t-1\t0.001\n2\t3.25\t4\n",
            "TITLE = \"t\"\nVARIABLES = \"x\"\n\"y\"\n\"p\"\nZONE I=2, F=POINT\n0.5 -1 0.001\n2 3.25 4\n",
        ]
        .map(Vec::from),
    );
    for file in files {
        let text = String::from_utf8_lossy(&file);
        let samples = read_bytes("a.CSV", &file).and_then(|data| data.samples(&[], &names("p")));
        let samples = samples.unwrap_or_else(|error| panic!("{text:?}: {error}"));
        assert_eq!(samples.points, array![[0.5, -1.0], [2.0, 3.25]], "{text:?}");
        assert_eq!(samples.values, array![[0.001], [4.0]], "{text:?}");
    }
}

#[test]
fn invalid_tables_are_rejected_with_line_and_cause() {
    for (text, expected) in [
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("x,y\n1,2\n3,4\n5", "line 4 has 1 cells"),
        ("x,y,p\n1,2\n3,4,5\n6,7,8\n", "line 2 has 2 cells"),
        ("1,2\n3,4,5\n6,7,8\n", "line 1 has 2 cells"),
        ("x,y\n1,5,2,5\n3,5,4,5\n", "decimal comma"),
        ("x,y\nabout 1,2\n3,4\n5,6\n", "line 2, column 1: `about 1`"),
        ("x;y\n1,234;2\n3.5;4\n", "comma on line 2 and a point on line 3"),
        ("x,y\n1,2\n3,4\nx,y\n5,6\n", "line 4, column 1"),
        ("\0\0\0\0", "not text"),
    ] {
        assert_error_contains(read_bytes("a.txt", text), expected);
    }
}

#[test]
fn a_title_above_unnamed_columns_is_not_a_header() {
    for title in ["", "Probes\n", "Probes,\n", "# [a, b]\n"] {
        let data = read_bytes("a.csv", format!("{title}1,2\n3,4\n")).unwrap();
        assert_eq!(data.points(&[]).unwrap(), array![[1.0, 2.0], [3.0, 4.0]], "{title}");
    }
}

#[test]
fn missing_cells_are_nan_and_keep_their_rows() {
    let data = read_bytes("a.csv", "p,x\n,1\n#N/A,2\nNA,3\nnan,4\n7,5\n").unwrap();
    assert_eq!(values(&data, "p"), [None, None, None, None, Some(7.0)]);
}

#[test]
fn a_text_column_is_an_error_only_when_selected() {
    let data = read_bytes("a.csv", "x,y,z\n1,2,low\n3,4,high\n").unwrap();
    assert_eq!(data.points(&names("x,y")).unwrap(), array![[1.0, 2.0], [3.0, 4.0]]);
    assert_error_contains(data.points(&[]), "text such as `high`");
}

#[test]
fn rows_and_line_numbers_are_correct_across_block_boundaries() {
    let row_count = 500_000;
    let text: String = (0..row_count).map(|row| format!("{row:>20},{:>20}\r\n", -row)).collect();
    let data = read_bytes("a.csv", &text).unwrap();
    assert!(values(&data, "2").into_iter().eq((0..row_count).map(|row| Some(f64::from(-row)))));
    assert_error_contains(read_bytes("a.csv", text + "1,oops\r\n"), "line 500001, column 2");
}

#[test]
fn default_pandas_labels_are_skipped() {
    let data = read_bytes("a.csv", ",0,1\n0,1.5,2.5\n1,3.5,4.5\n2,5.5,6.5\n").unwrap();
    assert_eq!(data.points(&[]).unwrap(), array![[1.5, 2.5], [3.5, 4.5], [5.5, 6.5]]);
}

#[test]
fn line_terminators_may_change_after_the_header_of_a_long_table() {
    let text = format!("x,y\n{}", "1.25,2.75\r".repeat(150_000));
    assert_eq!(values(&read_bytes("a.csv", text).unwrap(), "y"), vec![Some(2.75); 150_000]);
}

#[test]
fn values_and_the_first_error_do_not_depend_on_the_thread_count() {
    let row_count = 400_000;
    let text: String = (0..row_count).map(|row| format!("{row},0.5\n")).collect();
    let invalid = text.replace("\n300000,", "\nx,").replace("\n310000,", "\n1,2,");
    for thread_count in [1, 2, 7] {
        let data = run_on_threads(thread_count, || read_bytes("a.csv", &text)).unwrap();
        assert!(values(&data, "1").into_iter().eq((0..row_count).map(|row| Some(f64::from(row)))));
        assert_error_contains(
            run_on_threads(thread_count, || read_bytes("a.csv", &invalid)),
            "line 300001, column 1",
        );
    }
}

#[test]
fn a_line_may_exceed_a_block_but_not_the_line_limit() {
    let rows = "1.25,2.75\n".repeat(150_000);
    let read_with_padding =
        |length| read_bytes("a.csv", format!("{rows}3,{}4\n5,6", " ".repeat(length)));
    assert_eq!(
        values(&read_with_padding(3 << 20).unwrap(), "2")[149_999..],
        [2.75, 4.0, 6.0].map(Some)
    );
    assert_error_contains(read_with_padding(16 << 20), "a line is longer than 16777216 bytes");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn any_text_gives_columns_of_one_length_or_an_error(
        text in "(#DaVis 8 2D-vector 1 |VARIABLES=)?([0-9]|[0-9][ ,;\t]|[-.\"#(\\[xyuvé=]|\n|\r){0,60}"
    ) {
        if let Ok(data) = read_bytes("a.txt", text) {
            let row_count = data.get_variables()[0].values.len();
            prop_assert!(data.get_variables().iter().all(|column| column.values.len() == row_count));
        }
    }
}
