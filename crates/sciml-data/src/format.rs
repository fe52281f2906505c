//! Selection of the parser by a file's extension.

use crate::{
    Dataset, FileError,
    binary::{hdf5, mat, netcdf::NetcdfFile, npy, npz, parquet, ply},
    container::FrameContainer,
    exports::read_table,
    extension::{find_format_by_extension, has_extension},
    openfoam::{self, FoamCase},
    particles::{
        frame_text::find_frame_text,
        gro, lagrangebench, lammps,
        stack::{LabelledCloud, stack_frames},
        xyz,
    },
    request::ReadRequest,
    scanner::{self, Scanner},
    table::{self, KnownHeader, spreadsheet},
    vtk::{composite, legacy, xml},
    xdmf::XdmfFile,
};
use std::{
    fs::File,
    io::Read,
    panic::{AssertUnwindSafe, catch_unwind},
    path::{Path, PathBuf},
    sync::Arc,
};

#[derive(Clone, Copy, PartialEq)]
enum InputFormat {
    Npy,
    Npz,
    Mat,
    Table,
    Workbook,
    Parquet,
    Xyz,
    Gro,
    Lammps,
    Ply,
    LegacyVtk,
    XmlVtk,
    CompositeVtk,
    Pvd,
    Hdf5,
    Netcdf,
    Xdmf,
    OpenFoam,
}

const INPUT_FORMATS: [(&[&str], InputFormat); 18] = [
    (&["npy"], InputFormat::Npy),
    (&["npz"], InputFormat::Npz),
    (&["mat"], InputFormat::Mat),
    (&["csv", "tsv", "txt", "dat", "vec", "tab", "xy", "asc", "tec", "plt"], InputFormat::Table),
    (&["xlsx", "xlsm"], InputFormat::Workbook),
    (&["parquet", "pq"], InputFormat::Parquet),
    (&["xyz", "extxyz"], InputFormat::Xyz),
    (&["gro"], InputFormat::Gro),
    (&["lammpstrj", "lammpsdump", "dump"], InputFormat::Lammps),
    (&["ply"], InputFormat::Ply),
    (&["vtk"], InputFormat::LegacyVtk),
    (&["vtu", "vtp", "vts", "vtr", "vti"], InputFormat::XmlVtk),
    (&composite::EXTENSIONS, InputFormat::CompositeVtk),
    (&["pvd"], InputFormat::Pvd),
    (&["h5", "hdf5"], InputFormat::Hdf5),
    (&["nc", "nc4", "cdf"], InputFormat::Netcdf),
    (&["xdmf", "xmf"], InputFormat::Xdmf),
    (&["foam", "openfoam"], InputFormat::OpenFoam),
];

/// How a LAMMPS dump starts. Dumps are often called `dump.melt`, or `.txt` like a table.
const LAMMPS_PREFIX: &[u8] = b"ITEM:";

/// The size of the text that tells molecular XYZ from a table.
const XYZ_PREFIX_BYTES: u64 = 1 << 20;

fn find_named_format(path: &Path) -> Result<InputFormat, FileError> {
    find_format_by_extension(&strip_gzip_extension(path), &INPUT_FORMATS)
}

/// The format by the extension, or by the content where the extension leaves it open.
fn detect_format(path: &Path) -> Result<InputFormat, FileError> {
    let starts_with = |expected: &[u8]| {
        scanner::read_prefix(path, expected.len() as u64).is_ok_and(|prefix| prefix == expected)
    };
    match find_named_format(path) {
        _ if path.is_dir() && openfoam::is_case(path) => Ok(InputFormat::OpenFoam),
        Ok(InputFormat::Table) | Err(_) if starts_with(LAMMPS_PREFIX) => Ok(InputFormat::Lammps),
        Ok(InputFormat::Table) if starts_with(b"#!TDV") => Err(FileError::Unsupported {
            feature: "Tecplot's binary format".into(),
            remedy: "write the data file as ASCII",
        }),
        Ok(InputFormat::Hdf5) if contain_panics(|| Ok(hdf5::is_netcdf(path)))? => {
            Ok(InputFormat::Netcdf)
        }
        format => format,
    }
}

/// Splits `FILE#PART`, unless a file has that name.
pub(crate) fn split_selector(path: &Path) -> (&Path, Option<&str>) {
    let name = path.to_str().filter(|_| !path.exists()).unwrap_or_default();
    let has_parts = |file: &Path| {
        use InputFormat::{Hdf5, Netcdf, OpenFoam, Workbook};
        matches!(find_named_format(file), Ok(Hdf5 | Netcdf | Workbook | OpenFoam))
            || openfoam::is_case(file)
    };
    let mut splits = name
        .match_indices('#')
        .map(|(offset, _)| (Path::new(&name[..offset]), &name[offset + 1..]));
    splits.find(|split| has_parts(split.0)).map_or((path, None), |(file, part)| (file, Some(part)))
}

pub(crate) fn has_known_format(path: &Path) -> bool {
    find_named_format(path).is_ok() || path.to_string_lossy().starts_with("dump.")
}

/// Whether a directory is one data set, and not a series of numbered files.
pub(crate) fn is_dataset_directory(path: &Path) -> bool {
    matches!(detect_format(path), Ok(InputFormat::Parquet | InputFormat::OpenFoam))
}

/// Whether all frames of the file can be read at once, on points that are stored once.
pub(crate) fn is_netcdf(path: &Path) -> bool {
    let path = split_selector(path).0;
    path.is_file() && matches!(detect_format(path), Ok(InputFormat::Netcdf))
}

/// The other files that are read with `path`.
pub(crate) fn list_linked_files(path: &Path) -> Vec<PathBuf> {
    match find_named_format(path) {
        Ok(InputFormat::Hdf5) => vec![path.with_file_name(lagrangebench::METADATA_FILE_NAME)],
        Ok(InputFormat::CompositeVtk) => composite::list_pieces(&[path.into()]).unwrap_or_default(),
        Ok(InputFormat::Xdmf) => {
            XdmfFile::open(path).map(|it| it.list_linked_files()).unwrap_or_default()
        }
        Ok(InputFormat::Parquet) => {
            path.read_dir().into_iter().flatten().flatten().map(|it| it.path()).collect()
        }
        _ => Vec::new(),
    }
}

/// Some libraries panic on a damaged file.
pub(crate) fn contain_panics<T>(
    read: impl FnOnce() -> Result<T, FileError>,
) -> Result<T, FileError> {
    catch_unwind(AssertUnwindSafe(read))
        .unwrap_or_else(|_| Err(FileError::Damaged("its structure is inconsistent".into())))
}

/// Opens a file whose frames are read one at a time; `None` for any other.
pub(crate) fn open_container(
    path: &Path,
    request: &ReadRequest,
) -> Result<Option<Arc<dyn FrameContainer>>, FileError> {
    let (path, selector) = split_selector(path);
    contain_panics(|| {
        Ok(Some::<Arc<dyn FrameContainer>>(match detect_format(path) {
            Ok(InputFormat::Netcdf) => {
                Arc::new(NetcdfFile::open(path, selector)?.drop_constant_frames(request))
            }
            Ok(InputFormat::Xdmf) => Arc::new(XdmfFile::open(path)?),
            Ok(InputFormat::OpenFoam) => Arc::new(FoamCase::open(path, selector, request)?),
            _ => return Ok(None),
        }))
    })
}

/// Reads one file. If only the requested frame is read, the result has it as `loaded_frame`.
pub(crate) fn parse_file(path: &Path, request: &ReadRequest) -> Result<Dataset, FileError> {
    let (path, selector) = split_selector(path);
    let size = path.metadata()?.len();
    let read_all = || scanner::read_file(path);
    let read_particles =
        |format: ParticleFormat| match request.frame.and_then(|it| format.read_frame(path, it)) {
            Some(frame) => Ok(frame),
            None => (format.read)(&read_all()?),
        };
    match detect_format(path)? {
        InputFormat::Table => read_table(scanner::open_stream(path)?),
        _ if size == 0 && path.is_file() => Err(FileError::Empty),
        InputFormat::Xyz
            if !path.is_file()
                || !xyz::is_molecular(&scanner::read_prefix(path, XYZ_PREFIX_BYTES)?) =>
        {
            read_table(scanner::open_stream(path)?)
        }
        InputFormat::Xyz => {
            read_particles(ParticleFormat { read: xyz::read, skip_frame: xyz::skip_frame })
        }
        InputFormat::Gro => {
            read_particles(ParticleFormat { read: gro::read, skip_frame: gro::skip_frame })
        }
        InputFormat::Lammps => {
            read_particles(ParticleFormat { read: lammps::read, skip_frame: lammps::skip_frame })
        }
        InputFormat::Ply => ply::read(&read_all()?),
        InputFormat::LegacyVtk => legacy::read_mesh(&read_all()?)?.into_dataset(),
        InputFormat::XmlVtk => xml::read_mesh(&read_all()?)?.into_dataset(),
        _ if has_extension(path, "gz") => Err(FileError::Unsupported {
            feature: "gzip around this format".into(),
            remedy: "decompress it",
        }),
        InputFormat::CompositeVtk => composite::read(&[path.into()]),
        InputFormat::Npy => npy::read(path, size, request),
        InputFormat::Npz => npz::read(File::open(path)?, size, request),
        InputFormat::Mat => contain_panics(|| mat::read(path, size, request)),
        InputFormat::Parquet => contain_panics(|| parquet::read(path, request)),
        InputFormat::Workbook => {
            let text = contain_panics(|| spreadsheet::read_sheet(path, selector))?;
            let known = KnownHeader { separator: Some(b'\t'), ..KnownHeader::default() };
            table::read(&text[..], known).map(crate::exports::interpret_columns)
        }
        InputFormat::Hdf5 => lagrangebench::interpret_group(
            contain_panics(|| hdf5::read(path, selector, request))?,
            path,
        ),
        InputFormat::Netcdf => {
            contain_panics(|| NetcdfFile::open(path, selector)?.read_arrays(None, request))
        }
        InputFormat::Pvd | InputFormat::Xdmf | InputFormat::OpenFoam => {
            Err(FileError::Series("a series cannot contain another; list its files instead".into()))
        }
    }
}

/// A text format of particles, in which frames follow each other.
#[derive(Clone, Copy)]
struct ParticleFormat {
    read: fn(&[u8]) -> Result<Dataset, FileError>,
    skip_frame: fn(&mut Scanner) -> Result<(), FileError>,
}

impl ParticleFormat {
    /// A trajectory of one frame. `None` after any error, which reading the whole file then locates.
    fn read_frame(self, path: &Path, index: isize) -> Option<Dataset> {
        let source = scanner::create_utf8_reader(
            scanner::open_stream(path).ok().filter(|_| path.is_file())?,
        );
        let (index, text) = find_frame_text(source, index, self.skip_frame)?;
        let mut units = scanner::read_prefix(path, 64).ok()?;
        units.truncate(lammps::measure_units_item(&units));
        let data = (self.read)(&scanner::read_all(units.chain(&text[..]), 0).ok()?).ok()?;
        let data = stack_frames(&[LabelledCloud { label: format!("frame {index}"), data }]).ok()?;
        Some(Dataset { loaded_frame: Some(index), ..data })
    }
}

fn strip_gzip_extension(path: &Path) -> PathBuf {
    if has_extension(path, "gz") { path.with_extension("") } else { path.into() }
}
