//! Public data files, checked against their known properties.
//!
//! `SCIML_DATA=directory cargo test -p sciml-data --test real -- --ignored`; `docs/formats.md` lists
//! where the files come from.

use ndarray::{ArrayRef, Axis, Dimension, s};
use sciml_data::{Dataset, NumberKind, Samples, liquid::DamBreak};

fn read_file(name: &str) -> Dataset {
    let directory =
        std::env::var("SCIML_DATA").expect("SCIML_DATA names the directory of data files");
    sciml_data::read(format!("{directory}/{name}")).unwrap()
}

fn read_samples(name: &str, field: &[&str]) -> Samples {
    read_file(name)
        .samples(&[], &field.iter().map(|&name| name.into()).collect::<Vec<_>>())
        .unwrap()
}

#[track_caller]
fn assert_range<D: Dimension>(values: &ArrayRef<f64, D>, low: f64, high: f64) {
    let found = values.fold((f64::MAX, f64::MIN), |(low, high), &v| (v.min(low), v.max(high)));
    assert!((found.0 - low).abs() < 1e-3 && (found.1 - high).abs() < 1e-3, "{found:?}");
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn pde_snapshots_start_from_their_initial_conditions() {
    let check_file = |file, name, shape: [usize; 2], initial: fn(f64) -> f64| {
        let data = read_file(file);
        let (x, u) =
            (data.points(&[]).unwrap(), data.get_oriented(name, &shape.map(Some)).unwrap());
        assert_eq!(x.dim(), (shape[1], 1));
        assert!(x.iter().zip(&u).all(|(&x, u)| (u - initial(x)).abs() < 1e-8));
    };
    check_file("pde/burgers.mat", "usol", [101, 256], |x| (-(x + 2.0).powi(2)).exp());
    check_file("pde/kuramoto_sivishinky.mat", "uu", [251, 1024], |x| {
        (x / 16.0).cos() * (1.0 + (x / 16.0).sin())
    });
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn the_cylinder_wake_is_a_cloud_of_row_vectors() {
    let file = "snapshots/cylinder_nektar_t0_vorticity.mat";
    let wake = read_samples(file, &["w"]);
    assert_eq!(wake.points.dim(), (49852, 2));
    assert_range(&wake.points.column(0), -15.0, 25.0);
    assert_eq!(wake.values.iter().filter(|w| w.abs() == 5.0).count(), 1074);
    let elements = read_file(file).remove("nel").unwrap();
    assert_eq!((elements.values.sum(), elements.kind), (412.0, NumberKind::Float64));
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn numpy_snapshots_preserve_order_and_imaginary_parts() {
    let heat = read_file("snapshots/heat_90.npy").remove("array").unwrap().values;
    assert_eq!(heat.shape(), [441, 100]);
    assert_range(&heat, -0.506, 0.159);
    let waves = read_file("snapshots/input_sample.npy").remove("array").unwrap();
    let (x, t) = (-10.0 + 20.0 * 180.0 / 399.0_f64, 4.0 * std::f64::consts::PI * 3.0 / 14.0);
    let exact = (2.3 * t).sin() / (x + 3.0).cosh() + 2.0 * x.tanh() / x.cosh() * (2.8 * t).sin();
    assert!((waves.imaginary.unwrap()[[180, 3]] - exact).abs() < 1e-12);
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn paraview_exports_give_points_and_vectors() {
    for step in 20..40 {
        let velocity = read_samples(&format!("snapshots/velocity0.{step}.csv"), &["U"]);
        assert_eq!((velocity.points.dim(), velocity.values.dim()), ((7219, 3), (7219, 3)));
        assert_range(&velocity.points.column(1), -50.0, 230.0);
    }
    let particles = read_samples("particles/DamBreak2d_Dp0.02_Fluid.csv", &["rhop"]);
    assert_eq!(particles.points.dim(), (4416, 3));
    assert_range(&particles.values, 1000.0, 1002.5);
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn piv_exports_have_nan_exactly_at_masked_vectors() {
    for (file, row_count, masked, units) in [
        ("B00001.txt", 4096, 2530, Some(("mm", "m/s"))),
        ("exp1_001_b.txt", 660, 0, None),
        ("Run000001.T000.D000.P000.H001.L.vec", 3969, 353, Some(("mm", "m/s"))),
        ("Run000002.T000.D000.P000.H001.L.vec", 3969, 359, Some(("mm", "m/s"))),
    ] {
        let flow = read_samples(&format!("piv/{file}"), &["u", "v"]);
        assert_eq!(flow.points.dim(), (row_count, 2));
        assert_eq!(flow.values.iter().filter(|value| value.is_nan()).count(), 2 * masked);
        let selection = sciml_data::Selection::from_field(&["u", "v"]);
        let frame = read_file(&format!("piv/{file}")).resolve_frame(&selection).unwrap();
        assert_eq!(frame.points.find_length_unit().zip(frame.fields[0].find_common_unit()), units);
    }
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn plain_tables_have_all_their_rows_and_columns() {
    let get_drag_file = |reynolds| {
        format!("reference/koumoutsakos_leonard_1995_cylinder_dragCoefficientRe{reynolds}.dat")
    };
    for (file, row_count, column_count, last) in [
        ("snapshots/a.dat", 3000, 10, Some(2.245)),
        ("reference/ghia_et_al_1982_lid_driven_cavity.dat", 17, 12, None),
        ("reference/exp_surge_front.csv", 10, 2, Some(3.001)),
        ("reference/koshizuka_oka_1996_experiment.csv", 9, 2, Some(3.624)),
        ("reference/martin_moyce_1952_a1.125in.csv", 10, 2, None),
        ("reference/martin_moyce_1952_a2.25in.csv", 15, 2, Some(13.970)),
        (&get_drag_file(40), 27, 2, Some(1.755)),
        (&get_drag_file(550), 32, 2, Some(1.021)),
        (&get_drag_file(3000), 48, 2, Some(1.036)),
    ] {
        let data = read_file(file);
        let column = &data.get_variables().last().unwrap().values;
        assert_eq!((column.len(), data.get_variables().len()), (row_count, column_count), "{file}");
        assert!(last.is_none_or(|last: f64| (column[row_count - 1] - last).abs() < 1e-3), "{file}");
    }
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn vtk_particles_have_their_points_and_arrays() {
    let particles =
        read_samples("particles/double_dam_break_frame_26_4732_particles.vtk", &["velocity"]);
    assert_eq!((particles.points.dim(), particles.values.dim()), ((4732, 3), (4732, 3)));
    assert_range(&particles.points.column(1), -0.015, 1.017);
    let [raw, encoded] =
        ["", "_encoded"].map(|kind| read_file(&format!("particles/fluid{kind}_250_particles.vtu")));
    let points = raw.points(&[]).unwrap();
    assert_eq!((points.dim(), &points), ((250, 3), &encoded.points(&[]).unwrap()));
    assert_range(&points.column(0), 0.113, 5.071);
    for data in [raw, encoded] {
        let lengths =
            ["velocity", "pressure", "density"].map(|name| data.array(name).unwrap().len());
        assert_eq!(
            (lengths, data.get_variable("index").unwrap().kind),
            ([750, 250, 250], NumberKind::Integer)
        );
    }
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn ply_meshes_enclose_their_volumes() {
    for (file, vertex_count, volume) in [("cube", 24, 8.0), ("sphere", 642, 4.15274)] {
        let mesh = read_file(&format!("particles/{file}.ply"));
        let points = mesh.points(&[]).unwrap();
        let signed_volumes = mesh.array("faces").unwrap().map_axis(Axis(1), |face| {
            let get_coordinate =
                |corner: usize, axis: usize| points[[face[corner] as usize, axis % 3]];
            (0..3)
                .map(|i| {
                    get_coordinate(0, i)
                        * (get_coordinate(1, i + 1) * get_coordinate(2, i + 2)
                            - get_coordinate(1, i + 2) * get_coordinate(2, i + 1))
                })
                .sum::<f64>()
        });
        assert!(
            points.nrows() == vertex_count && (signed_volumes.sum() / 6.0 - volume).abs() < 1e-5,
            "{file}"
        );
    }
    let cloud = read_file("particles/points_emptyface.ply").points(&[]).unwrap();
    assert_eq!(cloud.dim(), (1024, 3));
    assert_range(&cloud, -138.557, 126.951);
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn trajectories_have_their_frames_times_and_boxes() {
    let sodium_chloride = read_file("particles/nacl.lammpstrj").to_trajectory().unwrap();
    assert_eq!(
        (sodium_chloride.points.dim(), sodium_chloride.times.unwrap()[5]),
        ((6, 512, 3), 500.0)
    );
    assert!((sodium_chloride.periods.unwrap()[2] - 22.560801).abs() < 1e-6);
    // The ions start on a lattice of 8³ sites, half a spacing from the box boundary.
    assert_range(&sodium_chloride.points.slice(s![0, .., ..]), 0.0, 19.7407);
    for (file, frame_count) in [("train", 1214), ("valid", 405), ("test", 405)] {
        let atoms =
            read_file(&format!("particles/3D_LJ_3_1214every1/{file}.h5")).to_trajectory().unwrap();
        assert_eq!((atoms.points.dim(), atoms.periods), ((frame_count, 3, 3), Some(vec![5.0; 3])));
        // A chunk at the wrong offset would cause a discontinuity.
        let steps = &atoms.points.slice(s![1.., .., ..]) - &atoms.points.slice(s![..-1, .., ..]);
        assert!(steps.iter().all(|step| (step - 5.0 * (step / 5.0).round()).abs() < 0.05));
    }
    let velocity = read_file("snapshots/velocity0.*.csv");
    assert_eq!(velocity.array("points").unwrap().shape(), [20, 7219, 3]);
    let last = read_file("snapshots/velocity0.39.csv");
    assert_eq!(
        velocity.array("U:0").unwrap().index_axis(Axis(0), 19),
        last.array("U:0").unwrap().view()
    );
}

#[test]
#[ignore = "needs SCIML_DATA"]
fn the_dam_break_front_is_within_20_percent_of_koshizuka_and_oka() {
    let case = DamBreak::new(44).unwrap();
    let front = case.compute_front(&case.scene.run_simulation().unwrap()).unwrap();
    let measured = read_file("reference/koshizuka_oka_1996_experiment.csv");
    let pairs = measured.array("T").unwrap().iter().zip(measured.array("z_over_L").unwrap());
    for (&time, &measured) in pairs.filter(|(time, _)| **time <= 2.5) {
        let after = front.column(0).iter().position(|&other| other > time).unwrap();
        let (early, late) = (front.row(after - 1), front.row(after));
        let simulated = early[1] + (late[1] - early[1]) * (time - early[0]) / (late[0] - early[0]);
        println!("{time}: {simulated:.3} against {measured}");
        assert!((simulated / measured - 1.0).abs() < 0.2);
    }
}
