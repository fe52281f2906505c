//! Writes, runs and reads an OpenFOAM case. The directory `case` holds its templates.

use super::CylinderFlow;
use crate::{
    Error, FileError,
    checks::{require_parameter, require_positive},
    create_directory,
    scanner::Scanner,
    write_atomically,
};
use ndarray::{Array2, s};
use std::{
    env, fs,
    io::{ErrorKind, Write},
    path::Path,
    process::Command,
};

/// Each file's directory, class, name and text.
macro_rules! case {
    ($($directory:literal $class:literal $name:literal),* $(,)?) => {
        [$(($directory, $class, $name, include_str!(concat!("case/", $name)))),*]
    };
}

const FILES: [(&str, &str, &str, &str); 11] = case![
    "system" "dictionary" "blockMeshDict",
    "system" "dictionary" "controlDict",
    "system" "dictionary" "fvSchemes",
    "system" "dictionary" "fvSolution",
    "constant" "dictionary" "transportProperties",
    "constant" "dictionary" "turbulenceProperties",
    "0" "volVectorField" "U",
    "0" "volScalarField" "p",
    "0" "volScalarField" "k",
    "0" "volScalarField" "epsilon",
    "0" "volScalarField" "nut",
];

/// The number of cells in the mesh, and its width, which is the mixing length at the inlet.
const CELL_COUNT: usize = 64 * 44;
const INLET_SIZE: f64 = 200.0;

/// C_μ of the standard k–ε model.
const C_MU: f64 = 0.09;

/// Cases converge in about 200.
const MAX_ITERATIONS: usize = 3000;

/// The value of `WM_PROJECT_DIR` for Debian's package.
const DEBIAN_PROJECT_DIRECTORY: &str = "/usr/share/openfoam";

/// Steady flow by `simpleFoam`, with the k–ε model and wall functions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct OpenFoam {
    /// The intensity of turbulence at the inlet, by default 0.1. With 0 the flow is laminar.
    pub intensity: f64,
}

impl Default for OpenFoam {
    fn default() -> Self {
        Self { intensity: 0.1 }
    }
}

impl OpenFoam {
    /// Solves a case in a temporary directory.
    pub fn solve_flow(self, reynolds: f64, speed: f64) -> Result<CylinderFlow, Error> {
        self.run_case(create_temporary_directory()?.path(), reynolds, speed)
    }

    /// Solves a case, and copies it to `directory` with its logs, even if it fails.
    pub fn solve_flow_in(
        self,
        directory: impl AsRef<Path>,
        reynolds: f64,
        speed: f64,
    ) -> Result<CylinderFlow, Error> {
        // OpenFOAM rejects paths with spaces, so it runs in a temporary directory.
        let case = create_temporary_directory()?;
        let flow = self.run_case(case.path(), reynolds, speed);
        copy_directory(case.path(), directory.as_ref())?;
        flow
    }

    fn run_case(self, directory: &Path, reynolds: f64, speed: f64) -> Result<CylinderFlow, Error> {
        self.write_case(directory, reynolds, speed)?;
        run_program("blockMesh", directory)?;
        let log = run_program("simpleFoam", directory)?;
        let convergence_report =
            log.split_once("solution converged in").map(|(_, remaining)| remaining);
        let last = convergence_report.and_then(|remaining| remaining.split_whitespace().next());
        let last = last.ok_or(Error::NotConverged { reynolds, iterations: MAX_ITERATIONS })?;
        // The name of the coefficient file depends on the release and on earlier runs, so the log
        // is parsed instead.
        let drag = log.lines().rev().find_map(|line| {
            let remaining =
                line.trim_start().strip_prefix("Cd")?.trim_start().strip_prefix([':', '='])?;
            remaining.split_whitespace().next()?.parse().ok()
        });
        let cause = "reported no drag; use release 1912 or later of openfoam.com".into();
        Ok(CylinderFlow {
            points: read_vectors(&directory.join(last).join("C"))?,
            velocity: read_vectors(&directory.join(last).join("U"))?,
            drag_coefficient: drag.ok_or(Error::OpenFoam { program: "simpleFoam", cause })?,
        })
    }

    fn write_case(self, directory: &Path, reynolds: f64, speed: f64) -> Result<(), Error> {
        let (intensity, is_valid) = (self.intensity, (1e-3..=1e7).contains(&reynolds));
        require_parameter(is_valid, "the Reynolds number", reynolds, "from 1e-3 to 1e7")?;
        require_parameter(
            (0.0..=1.0).contains(&intensity),
            "the intensity",
            intensity,
            "from 0 to 1",
        )?;
        require_positive("the speed", speed)?;
        let energy = 1.5 * (intensity * speed).powi(2);
        let settings = [
            ("$speed", format!("{speed:e}")),
            ("$viscosity", format!("{:e}", 2.0 * speed / reynolds)),
            ("$energy", format!("{energy:e}")),
            ("$dissipation", format!("{:e}", C_MU.powf(0.75) * energy.powf(1.5) / INLET_SIZE)),
            ("$model", if intensity > 0.0 { "RAS" } else { "laminar" }.into()),
            ("$iterations", MAX_ITERATIONS.to_string()),
        ];
        FILES.into_iter().try_for_each(|(part, class, name, text)| {
            let text = settings
                .iter()
                .fold(text.to_owned(), |text, (key, value)| text.replace(key, value));
            create_directory(directory.join(part))?;
            write_atomically(directory.join(part).join(name), |writer| {
                writeln!(
                    writer,
                    "FoamFile {{ version 2.0; format ascii; class {class}; object {name}; }}\n"
                )?;
                writer.write_all(text.as_bytes())
            })
        })
    }
}

fn create_temporary_directory() -> Result<tempfile::TempDir, Error> {
    tempfile::tempdir()
        .map_err(|cause| Error::Write { path: env::temp_dir(), cause: FileError::Io(cause) })
}

fn copy_directory(from: &Path, to: &Path) -> Result<(), Error> {
    let create_read_error = |cause| Error::Read { path: from.into(), cause: FileError::Io(cause) };
    create_directory(to)?;
    from.read_dir().map_err(create_read_error)?.try_for_each(|entry| {
        let entry = entry.map_err(create_read_error)?;
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        match from.is_dir() {
            true => copy_directory(&from, &to),
            false => write_atomically(to, |writer| writer.write_all(&fs::read(from)?)),
        }
    })
}

/// Runs a program in the case directory, and writes and returns its log.
fn run_program(program: &'static str, directory: &Path) -> Result<String, Error> {
    let create_error = |cause| Error::OpenFoam { program, cause };
    let directory = &fs::canonicalize(directory)
        .map_err(|error| create_error(format!("has no case: {error}")))?;
    if directory.to_string_lossy().contains([' ', '"', '\'']) {
        let directory = directory.display();
        return Err(create_error(format!(
            "cannot work in {directory}; set TMPDIR to a path without spaces or quotes"
        )));
    }
    let mut command = Command::new(program);
    // OpenFOAM prefers PWD to the actual working directory.
    command.current_dir(directory).env("PWD", directory);
    if env::var_os("WM_PROJECT_DIR").is_none() {
        command.env("WM_PROJECT_DIR", DEBIAN_PROJECT_DIRECTORY);
    }
    let output = command.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => create_error(
            "is not on the PATH; install it (on Debian: apt install openfoam) or use the built-in solver".into(),
        ),
        _ => create_error(format!("does not start: {error}")),
    })?;
    let log = [output.stdout, output.stderr].concat();
    write_atomically(directory.join(format!("log.{program}")), |writer| writer.write_all(&log))?;
    let log = String::from_utf8_lossy(&log).into_owned();
    if output.status.success() {
        return Ok(log);
    }
    let report = log.find("FOAM FATAL").map_or("its log has no message", |start| &log[start..]);
    let report: Vec<_> = report.lines().filter(|line| !line.trim().is_empty()).take(3).collect();
    Err(create_error(format!(
        "failed ({}): {}; check the installation and the Reynolds number",
        output.status,
        report.join(" ")
    )))
}

/// The x and y of a vector field's cell values.
fn read_vectors(path: &Path) -> Result<Array2<f64>, Error> {
    let parse_file = || {
        let text = fs::read_to_string(path)?.replace(['(', ')'], " ");
        let mut words = Scanner::new(text.as_bytes());
        while !words.is_at_end() && words.read_token() != b"List<vector>" {}
        if words.read_count()? != CELL_COUNT {
            return Err(FileError::Damaged(format!("it lacks the values of {CELL_COUNT} cells")));
        }
        let values =
            Array2::from_shape_vec((CELL_COUNT, 3), words.read_numbers(3 * CELL_COUNT as u64)?);
        Ok(values.expect("the count is checked").slice(s![.., ..2]).to_owned())
    };
    parse_file().map_err(|cause| Error::Read { path: path.into(), cause })
}
