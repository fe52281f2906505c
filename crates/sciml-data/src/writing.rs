//! Selection of the writer by a file's extension.

use crate::{
    Dataset, Error, FileError,
    binary::{netcdf_writer, npy, npz, parquet},
    check_destination,
    extension::find_format_by_extension,
    particles::lagrangebench,
    table,
    vtk::{VtiWriter, VtuWriter, pvd},
    write_atomically,
};
use std::path::Path;

#[derive(Clone, Copy)]
enum OutputFormat {
    Npy,
    Npz,
    Table(u8),
    Vtu,
    Vti,
    Pvd,
    Hdf5,
    Netcdf,
    Parquet,
}

const OUTPUT_FORMATS: [(&[&str], OutputFormat); 10] = [
    (&["npz"], OutputFormat::Npz),
    (&["npy"], OutputFormat::Npy),
    (&["csv"], OutputFormat::Table(b',')),
    (&["tsv"], OutputFormat::Table(b'\t')),
    (&["parquet"], OutputFormat::Parquet),
    (&["vtu"], OutputFormat::Vtu),
    (&["vti"], OutputFormat::Vti),
    (&["pvd"], OutputFormat::Pvd),
    (&["h5", "hdf5"], OutputFormat::Hdf5),
    (&["nc"], OutputFormat::Netcdf),
];

/// Whether the format of `path` holds named arrays of any shapes.
pub fn holds_any_arrays(path: &Path) -> bool {
    let format = find_format_by_extension(path, &OUTPUT_FORMATS);
    matches!(format, Ok(OutputFormat::Npz | OutputFormat::Hdf5 | OutputFormat::Netcdf))
}

/// Whether the format of `path` is a table.
pub fn is_table_format(path: &Path) -> bool {
    matches!(
        find_format_by_extension(path, &OUTPUT_FORMATS),
        Ok(OutputFormat::Table(_) | OutputFormat::Parquet)
    )
}

/// Checks, before any long computation, that [`write()`] knows the extension and can create the file.
pub fn check_writable(path: impl AsRef<Path>) -> Result<(), Error> {
    let path = path.as_ref();
    find_format_by_extension(path, &OUTPUT_FORMATS)
        .map_err(|cause| Error::Write { path: path.into(), cause })?;
    check_destination(path)
}

/// Writes `.npz`, `.npy`, `.csv`, `.tsv`, `.parquet`, `.vtu`, `.vti`, `.pvd`, `.h5` or `.nc`, atomically.
///
/// `.npy` takes one array. Tables and `.vtu` take arrays `[N, …]` of one `N`, and `.vtu` needs
/// `points` among them. A trajectory goes to `.npz` or `.nc`, to `.pvd` with a directory of `.vtu` files
/// beside it, or to `.h5` as one LagrangeBench trajectory. Complex arrays are refused.
pub fn write(path: impl AsRef<Path>, data: &Dataset) -> Result<(), Error> {
    let path = path.as_ref();
    let attach_path = |cause| Error::Write { path: path.into(), cause };
    data.variables.iter().try_for_each(|variable| variable.get_real_values().map(drop))?;
    match find_format_by_extension(path, &OUTPUT_FORMATS).map_err(attach_path)? {
        OutputFormat::Npz => write_atomically(path, |out| npz::write(out, data)),
        OutputFormat::Pvd => pvd::write_trajectory(path, data, |path, frame| write(path, frame)),
        OutputFormat::Hdf5 => lagrangebench::write_file(path, data),
        OutputFormat::Npy => match &data.variables[..] {
            [only] => write_atomically(path, |out| npy::write(out, only)),
            all => Err(attach_path(FileError::IncompatibleArrays(format!(
                "a .npy file holds one array, not {}",
                all.len()
            )))),
        },
        OutputFormat::Table(separator) => {
            let columns = table::TableWriter::new(data).map_err(attach_path)?;
            write_atomically(path, |out| columns.write(out, separator))
        }
        OutputFormat::Netcdf => write_atomically(path, |out| netcdf_writer::write(out, data)),
        OutputFormat::Parquet => {
            let columns = table::TableWriter::new(data).map_err(attach_path)?;
            write_atomically(path, |out| {
                parquet::write(out, &columns).map_err(std::io::Error::other)
            })
        }
        OutputFormat::Vti => {
            let image = VtiWriter::new(data).map_err(attach_path)?;
            write_atomically(path, |out| image.write(out))
        }
        OutputFormat::Vtu => {
            let cloud = VtuWriter::new(data).map_err(attach_path)?;
            write_atomically(path, |out| cloud.write(out))
        }
    }
}
