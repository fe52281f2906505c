//! `sciml simulate`, and the other commands on what it writes.

use std::fs;

use crate::shell::{Shell, assert_near};

fn starts_with(shell: &Shell, name: &str, magic: &[u8]) -> bool {
    fs::read(shell.path(name)).unwrap().starts_with(magic)
}

#[test]
fn learn_finds_the_operators_and_equations_of_simulated_data() {
    let shell = Shell::new();
    let learn =
        |line: &str| shell.run_json(&format!("learn {line} --out model"))["equation"].clone();
    shell.run_json("simulate fields --samples 40 --alpha 0.5 --out f");
    assert!(starts_with(&shell, "f/picture.png", b"\x89PNG"));
    assert_near(&learn("f/fields.npz --order 4")["u_xx"], 1.0, 0.01);
    shell.run_json("simulate fields --op burgers --samples 40 --alpha 0.5 --out f --no-pictures");
    assert_near(&learn("f/fields.npz --order 4 --map quadratic")["u*u_x"], -1.0, 0.01);
    shell.run_json("simulate advection-diffusion --speed -0.2 --origin 15 --steps 100 --out a");
    let equation = learn("a/advection-diffusion.npz --order 4");
    assert_near(&equation["u_x"], 0.2, 0.01);
    assert_near(&equation["u_xx"], 0.1, 0.01);
}

#[test]
fn the_liquid_resumes_and_its_exports_can_be_differentiated() {
    let shell = Shell::new();
    let first = shell.run_json("simulate liquid --runs 1 --duration 0.5 --out jets");
    assert!(first["particle_steps"].as_u64() > Some(1000) && first["seconds"].as_f64() > Some(0.0));
    assert!(starts_with(&shell, "jets/animation.gif", b"GIF89a"));
    let more = "simulate liquid --runs 2 --duration 0.5 --out jets --no-pictures";
    assert_eq!(shell.run_json(&format!("{more} --export paraview,lagrangebench"))["resumed"], 1);
    assert_eq!(shell.load("jets/lagrangebench/test.h5").get_frame_count(), Some(11));
    for file in ["run_001.npz@-1", "run_001.pvd@10", "run_001/run_001_0010.vtu"] {
        let result =
            shell.run_json(&format!("derive jets/{file} --field density --op value --out d.npz"));
        assert!(result["targets"].as_u64() > Some(100), "{file}");
    }
    shell.run_json("derive jets/run_001.npz --field density --op value --out d.npz");
    assert_eq!(shell.load("d.npz").array("value").unwrap().shape()[0], 11);
    shell.assert_refuses(&format!("{more} --seed 1"), "other settings");
}

#[test]
fn a_scene_file_is_simulated() {
    let shell = Shell::new();
    let scene = "size = [1, 2]\nspacing = 0.1\nduration = 1\n[[block]]\nmin = [0.4, 1.6]\nmax = [0.6, 1.8]\n";
    fs::write(shell.path("drop.toml"), scene).unwrap();
    shell.run_json("simulate liquid --scene drop.toml --duration 0.5 --out drop --no-pictures");
    let points = shell.load("drop/run.npz@-1").points(&[]).unwrap();
    assert_near(&points.column(1).mean().into(), 1.7 - 9.81 / 8.0, 1e-3);
}

#[test]
fn the_dam_break_reports_its_front_from_the_columns_edge() {
    let report = Shell::new().run_json("simulate dam-break --resolution 10 --out d --no-pictures");
    assert_near(&report["front"][0][1], 1.0, 1e-6);
    assert_near(&report["front"][100][0], 2.5, 1e-9);
    assert!(report["front"][100][1].as_f64() > Some(2.5));
}

#[test]
fn brownian_particles_report_their_displacement() {
    let shell = Shell::new();
    let report = shell.run_json("simulate brownian --particles 40000 --steps 5 --dt 0.01 --out b");
    assert_near(&report["mean_squared_displacement"], 0.2, 0.02);
    assert_eq!(shell.load("b/particles.npz").get_frame_count(), Some(6));
}

#[test]
fn the_cylinder_gives_a_drag_or_a_labelled_data_set() {
    let shell = Shell::new();
    assert_near(
        &shell.run_json("simulate cylinder --reynolds 20 --out c")["drag_coefficient"],
        2.025,
        0.03,
    );
    let points =
        shell.run_json("simulate cylinder --samples 3 --reynolds 1,4 --out c")["points"].as_u64();
    let data = shell.load("c/cylinder.npz");
    assert_eq!(data.array("inputs").unwrap().shape(), [3, points.unwrap() as usize, 2]);
    assert_eq!(data.array("labels").unwrap().shape(), [3]);
}

#[test]
fn wrong_settings_are_refused_with_the_remedy() {
    let shell = Shell::new();
    fs::write(shell.path("file"), "").unwrap();
    for (line, words) in [
        ("liquid --runs 0 --out o", "number of runs"),
        ("liquid --duration nan --out o", "`duration`"),
        ("liquid --scene absent.toml --out o", "absent.toml"),
        ("liquid --out file", "cannot write file"),
        ("dam-break --resolution 1000000 --out o", "must be"),
        ("dam-break --resolution 2000 --out o", "fewer particles"),
        ("brownian --particles 99999999999999 --out o", "at most"),
        ("fields --dimension 4 --out o", "1, 2 or 3"),
        ("advection-diffusion --start 0 --out o", "the time"),
        ("cylinder --reynolds 5000 --out o", "OpenFOAM takes others"),
        ("cylinder --reynolds 20 --samples 5 --out o", "a range"),
    ] {
        shell.assert_refuses(&format!("simulate {line}"), words);
    }
}
