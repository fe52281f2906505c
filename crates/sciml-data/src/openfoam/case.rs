//! The directories of a case.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
};

use ndarray::{Array1, Axis, s};

use super::{
    dictionary::find_file,
    field::{find_component_count, read_field},
    mesh::{FILE_NAMES, FoamMesh},
};
use crate::{
    Dataset, FileError,
    concatenation::concatenate_variables,
    container::FrameContainer,
    error::format_names,
    has_extension,
    request::{ArrayHeader, ReadRequest},
};

/// The name of the cells in a list of patches, as in ParaView.
const INTERNAL_NAME: &str = "internalMesh";

/// A mesh with the files from which it was read.
type CachedMesh = (Vec<PathBuf>, Arc<FoamMesh>);

#[derive(Debug)]
pub(crate) struct FoamCase {
    root: PathBuf,
    /// The root, or the directory of each processor.
    parts: Vec<PathBuf>,
    /// All time directories, in order.
    times: Vec<(f64, String)>,
    /// The indices of those that are frames.
    frames: Vec<usize>,
    region_names: Vec<String>,
    /// The latest mesh of each part.
    meshes: Mutex<BTreeMap<PathBuf, CachedMesh>>,
}

/// Whether `path` is the directory of a case, or the empty file that marks one.
pub(crate) fn is_case(path: &Path) -> bool {
    let has_mesh = |directory: &str| path.join(directory).join("constant/polyMesh").is_dir();
    has_extension(path, "foam")
        || has_extension(path, "openfoam")
        || has_mesh("")
        || has_mesh("processor0")
}

fn list_entry_names(directory: &Path) -> Vec<String> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    let mut names =
        Vec::from_iter(entries.filter_map(|entry| entry.file_name().into_string().ok()));
    names.sort();
    names
}

fn list_time_directories(directory: &Path) -> Vec<(f64, String)> {
    let parse_name =
        |name: String| Some((name.parse().ok().filter(|time: &f64| time.is_finite())?, name));
    let mut times = Vec::from_iter(list_entry_names(directory).into_iter().filter_map(parse_name));
    times.sort_by(|a, b| a.0.total_cmp(&b.0));
    times
}

/// The name, the number of components and the file of each cell field.
fn list_fields(directory: &Path) -> impl Iterator<Item = (String, usize, PathBuf)> {
    let is_backup =
        |name: &String| ["~", ".orig", ".bak", ".old"].iter().any(|suffix| name.ends_with(suffix));
    list_entry_names(directory).into_iter().filter(move |name| !is_backup(name)).filter_map(
        move |name| {
            let path = directory.join(&name);
            Some((name.trim_end_matches(".gz").into(), find_component_count(&path)?, path))
        },
    )
}

impl FoamCase {
    /// `selector` lists patches. Times that lack a requested field which others have are not frames.
    pub fn open(
        path: &Path,
        selector: Option<&str>,
        request: &ReadRequest,
    ) -> Result<Self, FileError> {
        path.metadata()?;
        let root =
            if path.is_dir() { path.into() } else { Path::new(".").join(path).with_file_name("") };
        let processors =
            (0..).map(|index| root.join(format!("processor{index}"))).take_while(|it| it.is_dir());
        let (mut parts, mut times) = (vec![root.clone()], list_time_directories(&root));
        let decomposed_times = list_time_directories(&root.join("processor0"));
        let get_latest = |times: &[(f64, String)]| times.last().map(|time| time.0);
        if get_latest(&decomposed_times) > get_latest(&times) {
            (parts, times) = (processors.collect(), decomposed_times);
        }
        let count_fields = |(_, name): &(f64, String)| {
            let directory = parts[0].join(name);
            list_fields(&directory)
                .fold(0, |count: usize, it| count.max(1) + usize::from(request.has_name(&it.0)))
        };
        let counts = Vec::from_iter(times.iter().map(count_fields));
        let max_count = counts.iter().copied().fold(1, usize::max);
        let frames = (0..times.len()).filter(|&index| counts[index] == max_count).collect();
        let region_names =
            selector.unwrap_or(INTERNAL_NAME).split(',').map(|name| name.trim().into()).collect();
        Ok(Self { root, parts, times, frames, region_names, meshes: Mutex::default() })
    }

    /// Each file of a moving mesh is that of the latest time, up to `time_index`, that has it.
    fn load_mesh(
        &self,
        part: &Path,
        time_index: Option<usize>,
    ) -> Result<Arc<FoamMesh>, FileError> {
        let find_mesh_file = |name: &&str| {
            let earlier = self.times[..time_index.map_or(0, |index| index + 1)].iter().rev();
            let mut directories = earlier.map(|time| time.1.as_str()).chain(["constant"]);
            directories
                .find_map(|it| find_file(part.join(it).join("polyMesh").join(name)))
                .ok_or_else(|| {
                    let path = part.join("constant/polyMesh").join(name);
                    FileError::Series(format!(
                        "the case has no {}; run its mesher first",
                        path.display()
                    ))
                })
        };
        let paths: Vec<_> = FILE_NAMES.iter().map(find_mesh_file).collect::<Result<_, _>>()?;
        let lock_meshes = || self.meshes.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, mesh)) = lock_meshes().get(part).filter(|cached| cached.0 == paths) {
            return Ok(mesh.clone());
        }
        let mesh = Arc::new(FoamMesh::read(&paths)?);
        lock_meshes().insert(part.into(), (paths, mesh.clone()));
        Ok(mesh)
    }

    fn read_part(
        &self,
        part: &Path,
        time_index: Option<usize>,
        request: &ReadRequest,
    ) -> Result<Dataset, FileError> {
        let mesh = self.load_mesh(part, time_index)?;
        let patch_names =
            format_names(&Vec::from_iter(mesh.patches.iter().map(|patch| &patch.name)));
        let find_region =
            |name: &String| match mesh.patches.iter().find(|patch| patch.name == *name) {
                None if name != INTERNAL_NAME => Err(FileError::Series(format!(
                    "it has no patch `{name}`; it has {INTERNAL_NAME}, {patch_names}"
                ))),
                patch => Ok(patch),
            };
        let regions: Vec<_> =
            self.region_names.iter().map(find_region).collect::<Result<_, _>>()?;
        let centres = regions.iter().map(|region| match region {
            Some(patch) => mesh.face_centres.slice(s![patch.faces.clone(), ..]),
            None => mesh.cell_centres.view(),
        });
        let points = ndarray::concatenate(Axis(0), &Vec::from_iter(centres))
            .expect("all have three columns");
        let directory = time_index.map(|index| part.join(&self.times[index].1));
        let fields = Vec::from_iter(directory.iter().flat_map(|directory| list_fields(directory)));
        let headers = fields
            .iter()
            .map(|(name, width, _)| ArrayHeader::new(name, vec![points.nrows(), *width]));
        let mut data = request.load_arrays(&Vec::from_iter(headers), |index, _| {
            let (name, width, path) = &fields[index];
            let field = read_field(path, (name, *width), &mesh, &regions)
                .map_err(|it| it.locate_in(path.display()))?;
            Ok(Dataset { variables: vec![field], ..Dataset::default() })
        })?;
        data.insert("points", points).unit = Some("m".into());
        data.variables.rotate_right(1);
        if let [None] = regions[..] {
            data.cell_mesh = Some(mesh.cells.clone());
            data.patch_names = mesh
                .patches
                .iter()
                .filter(|it| !it.type_name.starts_with("processor"))
                .map(|it| it.name.clone())
                .collect();
        }
        Ok(data)
    }
}

impl FrameContainer for FoamCase {
    fn list_times(&self) -> Vec<Option<f64>> {
        if self.frames.is_empty() {
            vec![None]
        } else {
            self.frames.iter().map(|&it| Some(self.times[it].0)).collect()
        }
    }

    fn get_time_unit(&self) -> Option<String> {
        Some("s".into())
    }

    fn read_frame(&self, index: usize, request: &ReadRequest) -> Result<Dataset, FileError> {
        let time_index = self.frames.get(index).copied();
        let parts = self.parts.iter().map(|part| self.read_part(part, time_index, request));
        let mut parts: Vec<_> = parts.collect::<Result<_, _>>()?;
        let mut data = parts.remove(0);
        if !parts.is_empty() {
            let arrays = [std::mem::take(&mut data.variables)]
                .into_iter()
                .chain(parts.into_iter().map(|it| it.variables));
            let arrays = arrays.map(|variables| (variables[0].values.len_of(Axis(0)), variables));
            data.variables =
                concatenate_variables(arrays.map(|(count, it)| (it, count)).collect())?;
            data.cell_mesh = None;
        }
        // The cyclic patches of a decomposed case are whole only in its original mesh.
        let whole = self.load_mesh(&self.root, time_index).ok();
        if let Some(mesh) = whole.filter(|mesh| mesh.periods != [0.0; 3]) {
            data.insert("periods", Array1::from(mesh.periods.to_vec()));
        }
        Ok(data)
    }
}
