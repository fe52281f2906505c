//! What survives a conversion.

use sciml_data::{Geometry, Progress, Selection, convert_file, describe_file};

use crate::assert_error_contains;

#[test]
fn units_boxes_and_the_sphere_are_kept_or_their_loss_is_noted() {
    let directory = tempfile::tempdir().unwrap();
    let convert = |input: &str, text: &str, output: &str| {
        let [input, output] = [input, output].map(|name| directory.path().join(name));
        std::fs::write(&input, text).unwrap();
        let conversion = convert_file(&input, &output, Selection::default(), &Progress::default())?;
        Ok((describe_file(output, Selection::default())?, conversion.notes.concat()))
    };
    let table = "x [mm],y [m],u [K]\n1000,2,3\n4000,5,6\n";
    for output in ["a.nc", "a.h5", "a.parquet", "a.tsv"] {
        let (file, _) = convert("a.csv", table, output).unwrap();
        assert_eq!((file.axes[1].unit.as_deref(), file.bounds[1]), (Some("mm"), [2000.0, 5000.0]));
        assert_eq!(file.fields[0].unit.as_deref(), Some("K"), "{output}");
        let (file, _) = convert("b.csv", "lon,lat,u\n1,2,3\n4,5,6\n", output).unwrap();
        assert_eq!(file.geometry, Geometry::Spherical { longitude_axis: 0 }, "{output}");
    }
    assert!(convert("a.csv", table, "a.vtu").unwrap().1.contains("u [K]"));
    let atoms = "2\nLattice=\"2 3 4\"\nH 0 0 0\nH 1 1 1\n";
    assert!(matches!(convert("a.xyz", atoms, "a.nc").unwrap().0.geometry, Geometry::Periodic(_)));
    assert!(convert("a.xyz", atoms, "c.csv").unwrap().1.contains("periods"));
    assert_error_contains(convert("a.csv", table, "a.csv"), "would be overwritten");
}
