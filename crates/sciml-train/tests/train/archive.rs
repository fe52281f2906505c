use ndarray::{Array2, array};
use sciml_train::{Format, Tensors, tch::Tensor, to_array, to_tensor};

use crate::get_error_message;

const FORMAT: Format = Format { name: "test file", version: 2 };

#[test]
fn tensors_and_description_round_trip() {
    let table = array![[1.0, 2.0, 3.0], [4.0, 5.0, 1e-300]];
    let tensors = Tensors::from([("table".into(), to_tensor(table.t()).unwrap().tr())]);
    let (text, restored): (String, _) =
        FORMAT.deserialize_tensors(&FORMAT.serialize_tensors(&"hi", &tensors).unwrap()).unwrap();
    let restored: Array2<f64> = to_array(&restored["table"]).unwrap();
    assert_eq!((text.as_str(), restored), ("hi", table));
}

#[test]
fn newer_foreign_and_truncated_files_have_distinct_errors() {
    let tensors = Tensors::from([("a".into(), Tensor::from_slice(&[1f32, 2.0]))]);
    let bytes = FORMAT.serialize_tensors(&0, &tensors).unwrap();
    let older = Format { version: 1, ..FORMAT };
    assert!(
        get_error_message(older.deserialize_tensors::<u8>(&bytes))
            .contains("version 2, but this release reads up to 1")
    );
    assert!(
        get_error_message(Format { name: "model", ..FORMAT }.deserialize_tensors::<u8>(&bytes))
            .contains("test file")
    );
    for len in 0..bytes.len() {
        assert!(
            get_error_message(FORMAT.deserialize_tensors::<u8>(&bytes[..len]))
                .contains("not a whole test file")
        );
    }
}
