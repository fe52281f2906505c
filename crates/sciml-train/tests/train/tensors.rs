use sciml_train::{
    create_tensor_with, fill_uninitialised, get_elements,
    tch::{Device, Kind, Tensor},
};

use crate::get_error_message;

#[test]
#[should_panic(expected = "must return the slice that it received")]
fn partially_initialised_tensor_is_never_returned() {
    let _ = create_tensor_with(&[4], |slots| (fill_uninitialised(&mut slots[..3], 0f32), ()));
}

#[test]
#[should_panic(expected = "must return the slice that it received")]
fn unrelated_slice_is_no_proof_of_initialisation() {
    let _ = create_tensor_with(&[4], |_| (vec![0f32; 4].leak(), ()));
}

#[test]
fn elements_are_borrowed_only_from_contiguous_storage_of_the_same_type() {
    // SAFETY: no tensor of this test is modified.
    let copy_elements = |tensor: &Tensor| unsafe { get_elements(tensor) }.map(<[f32]>::to_vec);
    let matrix = Tensor::from_slice2(&[[1f32, 2.0], [3.0, 4.0]]);
    assert_eq!(copy_elements(&matrix.narrow(0, 1, 1)).unwrap(), [3.0, 4.0]);
    assert!(copy_elements(&matrix.narrow(0, 0, 0)).unwrap().is_empty());
    assert!(get_error_message(copy_elements(&matrix.tr())).contains("contiguous"));
    assert!(get_error_message(copy_elements(&matrix.to_kind(Kind::Double))).contains("Double"));
    let without_storage = Tensor::internal_efficientzerotensor([4], (Kind::Float, Device::Cpu));
    assert!(get_error_message(copy_elements(&without_storage)).contains("dense"));
}
