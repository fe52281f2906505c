use crate::{assert_error_contains, names, read_bytes};
use ndarray::{Array, Array1, Array2, ArrayD, IxDyn, array};
use sciml_data::Dataset;

fn create_ramp(shape: &[usize]) -> ArrayD<f64> {
    Array::from_iter((0..shape.iter().product()).map(|i: usize| i as f64))
        .into_shape_with_order(IxDyn(shape))
        .unwrap()
}

fn create_dataset(arrays: &[(&str, &[usize])]) -> Dataset {
    let mut data = Dataset::new();
    for (name, shape) in arrays {
        data.insert(name, create_ramp(shape));
    }
    data
}

#[test]
fn an_exact_name_wins_and_errors_list_the_choices() {
    let data = create_dataset(&[("Temp", &[1]), ("TEMP", &[2]), ("p", &[3])]);
    assert_eq!(data.array("TEMP").unwrap().len(), 2);
    assert_error_contains(data.array("temp"), "any of Temp, TEMP");
    assert_error_contains(data.array("q"), "it has Temp, TEMP, p");
    assert_error_contains(data.points(&[]), "among Temp, TEMP, p");
}

#[test]
fn points_may_be_a_vector_or_transposed() {
    for (shape, expected) in [
        (&[5][..], (5, 1)),
        (&[1, 5], (5, 1)),
        (&[2, 5], (5, 2)),
        (&[1, 2], (1, 2)),
        (&[2, 3], (2, 3)),
    ] {
        assert_eq!(create_dataset(&[("Points", shape)]).points(&[]).unwrap().dim(), expected);
    }
    assert_error_contains(
        create_dataset(&[("points", &[4, 5, 2])]).points(&[]),
        "a trajectory of 4 frames",
    );
    assert_error_contains(
        create_dataset(&[("x", &[4]), ("y", &[5])]).points(&[]),
        "`y` has shape [5]",
    );
}

#[test]
fn paraview_columns_join_into_points_and_vectors() {
    let data = read_bytes("a.csv", "U:0,U:1,Points:0,Points:1\n1,2,3,4\n5,6,7,8\n").unwrap();
    assert_eq!(data.points(&[]).unwrap(), array![[3., 4.], [7., 8.]]);
    assert_eq!(data.select_field(&names("u"), 2).unwrap(), array![[1., 2.], [5., 6.]]);
    assert_eq!(data.resolve_points(&[]).unwrap().list_axis_names(), ["x", "y"]);
}

#[test]
fn a_height_is_not_a_coordinate() {
    for (text, field, dimension) in [("x,y,z\n", "z", 2), ("", "3", 2), ("x,y,z\n", "x", 3)] {
        let data = read_bytes("a.csv", format!("{text}1,2,3\n4,5,6\n")).unwrap();
        assert_eq!(data.samples(&[], &names(field)).unwrap().points.ncols(), dimension);
    }
}

#[test]
fn every_way_to_save_a_grid_pairs_values_with_their_points() {
    let (x, y) = (Array1::from(vec![1., 2., 3.]), Array1::from(vec![10., 20.]));
    let (xx, yy) =
        (x.broadcast((2, 3)).unwrap().to_owned(), y.broadcast((3, 2)).unwrap().t().to_owned());
    let sum: Array2<f64> = &xx + &yy;
    for (x, y) in [(x.into_dyn(), y.into_dyn()), (xx.into_dyn(), yy.into_dyn())] {
        for u in [sum.clone(), sum.t().to_owned()] {
            let mut data = Dataset::new();
            data.insert("X", x.clone());
            data.insert("Y", y.clone());
            data.insert("u", u);
            let (points, u) =
                (data.points(&[]).unwrap(), data.select_field(&names("u"), 6).unwrap());
            assert_eq!(u.column(0), &points.column(0) + &points.column(1));
        }
    }
}

#[test]
fn a_square_grid_given_by_its_axes_is_ambiguous() {
    let data = create_dataset(&[("x", &[12]), ("y", &[12]), ("u", &[12, 12])]);
    assert_error_contains(data.samples(&[], &names("u")), "meshgrid");
}

#[test]
fn masks_hide_samples_by_their_polarity() {
    for (mask, hidden) in [("Mask", [false, true]), ("valid", [true, false])] {
        let data = read_bytes("a.csv", format!("x,p,{mask}\n1,2,False\n3,4,True\n")).unwrap();
        assert_eq!(
            data.select_field(&names("p"), 2).unwrap().column(0).mapv(f64::is_nan).to_vec(),
            hidden
        );
        assert!(data.get_notes()[0].contains("1 of 2"));
    }
}

#[test]
fn axes_are_ordered_by_their_lengths() {
    let batch = [None, Some(7), None];
    for (shape, expected) in [
        (&[7][..], [1, 7, 1]),
        (&[4, 7], [4, 7, 1]),
        (&[7, 4], [4, 7, 1]),
        (&[4, 2, 7], [4, 7, 2]),
        (&[1, 7, 2], [1, 7, 2]),
    ] {
        assert_eq!(
            create_dataset(&[("u", shape)]).get_oriented("u", &batch).unwrap().shape(),
            expected
        );
    }
    let data = create_dataset(&[("u", &[3, 2]), ("square", &[2, 2])]);
    assert_eq!(data.get_oriented("u", &[Some(2), Some(3)]).unwrap(), create_ramp(&[3, 2]).t());
    assert_eq!(
        data.get_oriented("square", &[None, Some(2), None]).unwrap(),
        create_ramp(&[2, 2, 1])
    );
    assert_error_contains(data.get_oriented("u", &batch), "[any, 7, any]");
}
