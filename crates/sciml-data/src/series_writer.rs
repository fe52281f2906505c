//! Writing of a series frame by frame.

use std::path::{Path, PathBuf};

use ndarray::{Array1, Axis, concatenate};

use crate::{
    Dataset, Error, FileError, FrameSeries, NumberKind, Variable, create_directory, has_extension,
    holds_any_arrays, is_table_format,
    particles::stack::{LabelledCloud, stack_frames},
    vtk::pvd,
    write,
};

/// Writes one cloud for each frame of a [`FrameSeries`], in the layout that suits the file.
///
/// | File | Layout |
/// |---|---|
/// | `.pvd` | A `.vtu` per frame, written at once |
/// | A table, or any file for a long table | A row per point and frame, with `frame` and `time` |
/// | `.npz`, `.nc`, `.h5` | Arrays `[T, N, …]`, with particles matched by id |
#[derive(Debug)]
pub struct SeriesWriter<'a> {
    path: PathBuf,
    series: &'a FrameSeries,
    /// Whether the clouds have the rows of the series' frames.
    has_input_rows: bool,
    clouds: Vec<Dataset>,
    times: Vec<Option<f64>>,
}

impl<'a> SeriesWriter<'a> {
    /// With `has_input_rows` the clouds have the rows of the frames of `series`, and the rows of a
    /// long table keep their order.
    pub fn new(path: &Path, series: &'a FrameSeries, has_input_rows: bool) -> Result<Self, Error> {
        let is_series_format =
            has_extension(path, "pvd") || holds_any_arrays(path) || is_table_format(path);
        if !series.is_cloud() && !is_series_format {
            let feature = "a series in this format".into();
            let cause = FileError::Unsupported {
                feature,
                remedy: "use .pvd, .npz, .nc, .h5 or a table, or select one frame as FILE@N",
            };
            return Err(Error::Write { path: path.into(), cause });
        }
        Ok(Self { path: path.into(), series, has_input_rows, clouds: vec![], times: vec![] })
    }

    /// Adds the next frame: arrays `[N, …]`, with `points` among them.
    pub fn add_frame(&mut self, mut cloud: Dataset, time: Option<f64>) -> Result<(), Error> {
        if has_extension(&self.path, "pvd") {
            create_directory(self.path.with_extension(""))?;
            cloud = cloud.remove_absent_points()?;
            let name = pvd::format_frame_name(&self.path, self.times.len());
            write(self.path.with_file_name(name), &cloud)?;
        } else {
            self.clouds.push(cloud);
        }
        self.times.push(time);
        Ok(())
    }

    /// Writes the file.
    pub fn finish_writing(mut self) -> Result<(), Error> {
        let times: Option<Vec<f64>> = self.times.iter().copied().collect();
        if has_extension(&self.path, "pvd") {
            return pvd::write_index(
                &self.path,
                &times.unwrap_or(self.series.list_frame_numbers()),
            );
        }
        let table_rows = self.series.get_table_rows().filter(|_| self.has_input_rows);
        let data = if self.series.is_cloud() {
            Ok(self.clouds.pop().unwrap_or_default())
        } else if table_rows.is_some() || !holds_any_arrays(&self.path) {
            self.concatenate_clouds(times, table_rows)
        } else {
            self.stack_clouds(times)
        };
        write(&self.path, &data.map_err(|cause| Error::Write { path: self.path.clone(), cause })?)
    }

    fn stack_clouds(&mut self, times: Option<Vec<f64>>) -> Result<Dataset, FileError> {
        // Matching by id would sort rows that already correspond.
        let list_ids = |cloud: &Dataset| cloud.array("id").ok().cloned();
        let fixed_ids = self.clouds.first().and_then(list_ids).filter(|ids| {
            self.clouds.iter().all(|cloud| cloud.array("id").is_ok_and(|other| other == ids))
        });
        let label = |(index, mut data): (usize, Dataset)| {
            data.variables.retain(|variable| fixed_ids.is_none() || variable.name != "id");
            LabelledCloud { label: format!("frame {index}"), data }
        };
        let mut data = stack_frames(&Vec::from_iter(self.clouds.drain(..).enumerate().map(label)))?;
        if let Some(ids) = fixed_ids {
            data.insert("id", ids).kind = NumberKind::Integer;
        }
        if let Some(times) = times {
            data.insert("times", Array1::from(times)).unit =
                self.series.find_time_unit().map(String::from);
        }
        Ok(data)
    }

    fn concatenate_clouds(
        &self,
        times: Option<Vec<f64>>,
        table_rows: Option<&[Vec<usize>]>,
    ) -> Result<Dataset, FileError> {
        let first = self.clouds.first().ok_or(FileError::Empty)?;
        let count_rows = |cloud: &Dataset| cloud.array("points").map_or(0, |it| it.shape()[0]);
        let repeat_per_row = |values: Vec<f64>| {
            let frames = values.into_iter().zip(&self.clouds);
            Array1::from_iter(frames.flat_map(|(value, cloud)| vec![value; count_rows(cloud)]))
        };
        let mut data = Dataset { connectivity: None, ..first.clone_without_variables() };
        data.insert("frame", repeat_per_row(self.series.list_frame_numbers())).kind =
            NumberKind::Integer;
        if let Some(times) = times {
            data.insert("time", repeat_per_row(times));
        }
        for variable in &first.variables {
            let parts =
                self.clouds.iter().map(|cloud| Some(cloud.array(&variable.name).ok()?.view()));
            let values = parts.collect::<Option<Vec<_>>>().map(|all| concatenate(Axis(0), &all));
            // An array that some frame lacks is omitted.
            if let Some(Ok(values)) = values {
                let (kind, unit) = (variable.kind, variable.unit.clone());
                data.insert_variable(Variable {
                    kind,
                    unit,
                    ..Variable::new(&variable.name, values)
                });
            }
        }
        let Some(table_rows) = table_rows.map(<[_]>::concat) else { return Ok(data) };
        let mut order = vec![0; table_rows.len()];
        table_rows.iter().enumerate().for_each(|(position, &row)| order[row] = position);
        Ok(data.select_rows(&order, order.len()))
    }
}
