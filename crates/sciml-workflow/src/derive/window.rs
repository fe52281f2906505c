//! The frames of a series that are in memory at once.

use std::{collections::VecDeque, rc::Rc};

use ndarray::{ArrayD, Axis};
use sciml_data::{Field, FrameSeries, PointSet, Variable};

use super::{
    Derivatives, DeriveOptions, OperatorOutput, cache::FitCache, domain::FitDomain,
    estimation::scatter_rows,
};
use crate::{Diagnostic, Error, Result};

/// Stencils cost about as much as this many direct fits.
const MIN_STENCIL_USES: usize = 3;

/// A frame without its absent particles, which a NaN position marks.
pub(super) struct LoadedFrame {
    pub index: usize,
    pub time: Option<f64>,
    pub domain: Rc<FitDomain>,
    pub fields: Vec<Field>,
    /// The first field at the domain's targets, once a time derivative has needed it.
    pub fitted_values: Option<OperatorOutput>,
    pub point_count: usize,
    ids: Option<Vec<f64>>,
    /// If particles are absent: all points, and the rows of the others.
    absences: Option<(PointSet, Vec<usize>)>,
    arrays: Vec<Variable>,
    notes: Vec<String>,
}

/// Successive frames. Those on the same points share their domain.
pub(super) struct FrameWindow<'a> {
    pub series: &'a FrameSeries,
    pub options: &'a DeriveOptions,
    pub frames: VecDeque<LoadedFrame>,
    pub cache: FitCache,
    /// The time spent on preparing domains.
    pub seconds: f64,
}

impl FrameWindow<'_> {
    /// Loads and drops frames, so that these `indices` are held. They must never decrease.
    pub fn move_to(&mut self, indices: std::ops::Range<usize>) -> Result<()> {
        for index in self.frames.back().map_or(indices.start, |frame| frame.index + 1)..indices.end
        {
            let frame = self.load_frame(index).map_err(|error| self.add_context(error, index))?;
            self.frames.push_back(frame);
        }
        self.frames.retain(|frame| indices.contains(&frame.index));
        Ok(())
    }

    /// Names frame `index` in an error, unless the series is one cloud.
    pub fn add_context(&self, error: Error, index: usize) -> Error {
        if self.series.is_cloud() { error } else { error.with_context(format!("frame {index}")) }
    }

    fn load_frame(&mut self, index: usize) -> Result<LoadedFrame> {
        let (frame, arrays) = match self.options.has_sample_targets() {
            true => self.series.load_frame_with_arrays(index)?,
            false => (self.series.load_frame(index)?, Vec::new()),
        };
        let start = std::time::Instant::now();
        let (mut points, mut fields, mut absences) = (frame.points, frame.fields, None);
        let (point_count, ids) = (points.len(), points.ids.take());
        if !self.series.is_cloud() && points.coordinates.iter().any(|x| x.is_nan()) {
            let is_present = |&row: &usize| !points.coordinates.row(row).iter().any(|x| x.is_nan());
            let rows = Vec::from_iter((0..point_count).filter(is_present));
            fields.iter_mut().for_each(|field| field.values = field.values.select(Axis(0), &rows));
            let coordinates = points.coordinates.select(Axis(0), &rows);
            let present =
                PointSet { coordinates, connectivity: None, cell_mesh: None, ..points.clone() };
            absences = Some((std::mem::replace(&mut points, present), rows));
        }
        let domain = match self.frames.back().filter(|previous| previous.domain.has_points(&points))
        {
            Some(previous) => {
                let is_long = index + MIN_STENCIL_USES <= self.series.get_frame_count();
                let is_fixed =
                    self.frames.iter().all(|it| Rc::ptr_eq(&it.domain, &previous.domain));
                if is_long && is_fixed {
                    self.cache.stencils.get_or_insert_default();
                }
                previous.domain.clone()
            }
            None => {
                self.cache.stencils = None;
                Rc::new(FitDomain::new(
                    points,
                    fields.first().ok_or(Error::NoField)?,
                    self.options,
                )?)
            }
        };
        self.seconds += start.elapsed().as_secs_f64();
        let (time, notes) = (frame.time, frame.notes);
        Ok(LoadedFrame {
            index,
            time,
            domain,
            fields,
            fitted_values: None,
            point_count,
            ids,
            absences,
            arrays,
            notes,
        })
    }
}

impl LoadedFrame {
    /// Adds the frame's own ids, arrays and notes to its results, and NaN for absent particles.
    pub fn complete_derivatives(&mut self, derivatives: &mut Derivatives) {
        derivatives.diagnostics.extend(self.notes.drain(..).map(Diagnostic::Reader));
        derivatives.input_arrays = std::mem::take(&mut self.arrays);
        let has_sample_targets = self.domain.other_targets.is_none();
        if let Some((all_points, rows)) = self.absences.take() {
            derivatives.fit.outliers.iter_mut().for_each(|row| *row = rows[*row]);
            if has_sample_targets {
                let outputs = derivatives.outputs.iter_mut();
                for array in outputs
                    .flat_map(|it| [Some(&mut it.values), it.standard_errors.as_mut()])
                    .flatten()
                {
                    let shape = [&[self.point_count], &array.shape()[1..]].concat();
                    scatter_rows(
                        &std::mem::replace(array, ArrayD::from_elem(shape, f64::NAN)),
                        &rows,
                        array,
                    );
                }
                derivatives
                    .unsolved
                    .iter_mut()
                    .for_each(|failure| failure.target = rows[failure.target]);
                derivatives.targets = all_points;
            }
        }
        if has_sample_targets {
            derivatives.targets.ids = self.ids.take();
        }
    }
}
