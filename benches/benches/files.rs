//! Readers and writers, on a cloud with one field. Throughput counts the file's bytes.

mod throughput;

use std::{fmt::Write, fs, path::Path};

use anyhow::{Ok, Result};
use sciml_data::{Dataset, fields::uniform_cloud, read, read_trajectory, write};
use throughput::Benches;

const POINTS: usize = 1_000_000;

fn get_file_size(path: &Path) -> Result<usize> {
    Ok(fs::metadata(path)?.len() as usize)
}

/// The headers before the rows `x y z`, in the text formats that are only read.
fn create_headers() -> [(&'static str, String); 4] {
    let properties = ["x", "y", "z"].map(|axis| format!("property double {axis}\n")).concat();
    let bounds = format!("ITEM: BOX BOUNDS pp pp pp\n{}", "0 1\n".repeat(3));
    [
        ("dat", String::new()),
        (
            "ply",
            format!("ply\nformat ascii 1.0\nelement vertex {POINTS}\n{properties}end_header\n"),
        ),
        (
            "vtk",
            format!(
                "# vtk DataFile Version 3.0\ncloud\nASCII\nDATASET POLYDATA\nPOINTS {POINTS} double\n"
            ),
        ),
        (
            "dump",
            format!(
                "ITEM: TIMESTEP\n0\nITEM: NUMBER OF ATOMS\n{POINTS}\n{bounds}ITEM: ATOMS x y z\n"
            ),
        ),
    ]
}

fn main() -> Result<()> {
    let (points, directory) = (uniform_cloud(POINTS, &[1.0; 3], 1)?, tempfile::tempdir()?);
    let mut cloud = Dataset::new();
    cloud.insert("points", points.clone());
    let mut field = cloud.clone();
    field.insert("u", points.column(0).sin());
    let mut rows = String::new();
    for x in points.rows() {
        writeln!(rows, "{:.6} {:.6} {:.6}", x[0], x[1], x[2])?;
    }
    Benches::run(|benches| {
        for format in ["npy", "npz", "csv", "vtu", "h5"] {
            let data = if format == "npy" { &cloud } else { &field };
            let path = directory.path().join(format!("cloud.{format}"));
            write(&path, data)?;
            benches.add(&format!("read/{format}"), get_file_size(&path)?, || read(&path));
            // Replacing a file would wait for the disk, and measure that instead.
            benches.add(&format!("write/{format}"), get_file_size(&path)?, || {
                fs::remove_file(&path)?;
                Ok(write(&path, data)?)
            });
        }
        for (format, header) in create_headers() {
            let path = directory.path().join(format!("cloud.{format}"));
            fs::write(&path, header + &rows)?;
            benches.add(&format!("read/{format}"), get_file_size(&path)?, || read(&path));
        }
        let path = directory.path().join("cloud.dump");
        benches.add("read/trajectory", get_file_size(&path)?, || read_trajectory(&path));
        Ok(())
    })
}
