//! Particle image velocimetry exports.

use crate::{assert_error_contains, read_bytes, values};

const DAVIS: &str = "#DaVis 8.1.6 2D-vector 32 2 2 \"position\" \"mm\" \"position\" \"mm\" \"velocity\" \"m/s\"\n\
    0\t0\t1,5\t0\n1\t0\t0\t-0\n0\t1\t0\t2\n1\t1\t3\t4\n";

const INSIGHT: &str = "TITLE=\"a.vec\" VARIABLES=\"X mm\", \"Y mm\", \"U m/s\", \"V m/s\", \"CHC\", \
    DATASETAUXDATA LengthUnit=\"mm\" ZONE I=2, J=2, F=POINT\n\
    0, 0, 1.5, 0, 1\n1, 0, 9, 9, -3\n0, 1, 0, 2, 1\n1, 1, 3, 4, 1\n";

const OPENPIV: &str = "0 0 1.5 0 0 0\n1 0 9 9 1 0\n0 1 0 2 0 0\n1 1 3 4 0 0\n";

#[test]
fn rejected_vectors_are_nan_in_every_kind_of_export() {
    let with_header = format!("# x\ty\tu\tv\tflags\tmask\n{}", OPENPIV.replace(' ', "\t"));
    let one_mask = OPENPIV.replace(" 0\n", "\n");
    let masked = OPENPIV.replace("9 9 1 0", "9 9 0 1");
    for text in [
        DAVIS,
        INSIGHT,
        &INSIGHT.replace(" m", "\u{a0}m"),
        OPENPIV,
        &with_header,
        &one_mask,
        &masked,
    ] {
        let data = read_bytes("a.vec", text).unwrap();
        assert_eq!(data.list_names()[..4], ["x", "y", "u", "v"]);
        assert_eq!(values(&data, "u"), [Some(1.5), None, Some(0.0), Some(3.0)], "{text}");
        assert!(data.get_notes().iter().any(|note| note.contains("1 of 4")), "{text}");
    }
}

#[test]
fn a_signal_to_noise_column_is_not_a_mask() {
    let data = read_bytes("a.txt", "0 0 1 0 3.5\n1 0 2 0 0\n0 1 3 0 1\n1 1 4 0 8.25\n").unwrap();
    assert_eq!(values(&data, "u"), [1.0, 2.0, 3.0, 4.0].map(Some));
}

#[test]
fn length_and_velocity_units_are_preserved() {
    for text in [DAVIS, INSIGHT] {
        let selection = sciml_data::Selection::from_field(&["u", "v"]);
        let frame = read_bytes("a.txt", text).unwrap().resolve_frame(&selection).unwrap();
        assert_eq!(frame.points.find_length_unit(), Some("mm"));
        assert_eq!(frame.fields[0].find_common_unit(), Some("m/s"));
    }
}

#[test]
fn an_export_with_fewer_rows_than_its_grid_is_rejected() {
    for text in [DAVIS, INSIGHT] {
        let truncated = text.trim_end().rsplit_once('\n').unwrap().0;
        assert_error_contains(read_bytes("a.txt", truncated), "states 4 rows, but there are 3");
    }
}
