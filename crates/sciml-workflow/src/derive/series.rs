//! The derivatives of all frames of a series, written to a file.

use std::{collections::VecDeque, mem::discriminant, path::Path, time::Instant};

use sciml_base::Progress;
use sciml_data::{FrameSeries, SeriesWriter, has_extension};

use super::{DeriveOptions, FitReport, cache::FitCache, window::FrameWindow};
use crate::{Diagnostic, Error, Result};

/// What [`write_derivatives`] did.
#[derive(Clone, Debug, Default)]
pub struct DeriveReport {
    /// The number of targets, over all frames.
    pub target_count: usize,
    /// The rows without a fit, from 0: those of a long table, or else counted through all frames.
    pub unsolved: Vec<usize>,
    /// The first frame's noise, order and support, and the outliers of all frames, counted as `unsolved`.
    pub fit: FitReport,
    /// The time of the computation, without reading and writing.
    pub seconds: f64,
    /// What was assumed or could not be done; of a series, the first of each kind.
    pub diagnostics: Vec<Diagnostic>,
}

/// Computes the derivatives of each frame, one at a time, and writes them to `output` in the layout
/// of [`SeriesWriter`]. `plot` shows the last frame. A second field of the series is the velocity of
/// the material derivative.
///
/// # Errors
/// As [`compute_derivatives`](super::compute_derivatives), naming the frame, and if a file cannot be read or written.
pub fn write_derivatives(
    series: &FrameSeries,
    options: &DeriveOptions,
    output: &Path,
    plot: Option<&Path>,
) -> Result<DeriveReport> {
    sciml_data::check_writable(output)?;
    if has_extension(output, "npy") {
        return Err(Error::SingleArrayOutput);
    }
    let mut writer = SeriesWriter::new(output, series, options.has_sample_targets())?;
    let table_rows = series.get_table_rows().filter(|_| options.has_sample_targets());
    let (frame_count, mut report) = (series.get_frame_count(), DeriveReport::default());
    let stage = options.progress.start_stage("frames", Some(frame_count as u64));
    // The frames of a series count as its progress, instead of their own stages.
    let progress = if series.is_cloud() { options.progress.clone() } else { Progress::default() };
    let options = &DeriveOptions { progress, ..options.clone() };
    let mut window = FrameWindow {
        series,
        options,
        frames: VecDeque::new(),
        cache: FitCache::default(),
        seconds: 0.0,
    };
    let mut sample_offset = 0;
    for index in 0..frame_count {
        if !series.is_cloud() {
            stage.advance_by(u64::from(index > 0))?;
        }
        let indices = window.list_needed_frames(index)?;
        let position = index - indices.start;
        window.move_to(indices)?;
        let frame = &window.frames[position];
        let (time, sample_count, start) = (frame.time, frame.point_count, Instant::now());
        let derivatives = window
            .differentiate_frame(position)
            .map_err(|error| window.add_context(error, index))?;
        report.seconds += start.elapsed().as_secs_f64();
        let offset = report.target_count;
        report.unsolved.extend(derivatives.unsolved.iter().map(|failure| {
            table_rows.map_or(offset + failure.target, |rows| rows[index][failure.target])
        }));
        if index == 0 {
            report.fit = FitReport { outliers: Vec::new(), ..derivatives.fit.clone() };
        }
        let outliers = derivatives.fit.outliers.iter();
        report.fit.outliers.extend(outliers.map(|&row| {
            series.get_table_rows().map_or(sample_offset + row, |rows| rows[index][row])
        }));
        sample_offset += sample_count;
        report.target_count += derivatives.targets.len();
        let is_new = |diagnostic: &&Diagnostic| {
            report.diagnostics.iter().all(|it| discriminant(it) != discriminant(*diagnostic))
        };
        let new_diagnostics =
            Vec::from_iter(derivatives.diagnostics.iter().filter(is_new).cloned());
        report.diagnostics.extend(new_diagnostics);
        if let Some(path) = plot.filter(|_| index + 1 == frame_count) {
            derivatives.write_plot(path)?;
        }
        writer.add_frame(derivatives.into_dataset(output)?, time)?;
    }
    report.seconds += window.seconds;
    drop(window);
    writer.finish_writing()?;
    report.unsolved.sort_unstable();
    report.fit.outliers.sort_unstable();
    Ok(report)
}
