//! Aligned series in the form that the metrics take.

use metrics::{Cloud, Metric, Trajectory};
use ndarray::{Array1, Array2, Array3, Axis, s};
use sciml_base::{Progress, TriclinicBox};
use sciml_data::{AlignedSeries, Geometry};

use super::triclinic::TriclinicPair;
use crate::{Error, Result};

/// The positions and the periods `[T, d]` of both sides, after each box's isometric map.
type MappedSides = ([Array3<f64>; 2], Array2<f64>);

#[derive(Clone, Debug)]
pub(super) struct MetricInputs {
    /// In a triclinic box, each predicted point is the image nearest to its counterpart.
    pub aligned: AlignedSeries,
    /// `[T, N]` for each side.
    pub is_present: [Array2<bool>; 2],
    /// `[T, d]`, if any frame has a rectangular periodic box and none a triclinic one.
    periods: Option<Array2<f64>>,
    /// The box of each frame, if any is triclinic.
    triclinic: Option<(Vec<TriclinicBox>, MappedSides)>,
    progress: Progress,
}

impl MetricInputs {
    pub fn new(mut aligned: AlignedSeries, progress: Progress) -> Result<Self> {
        let (geometries, dimension) =
            (&aligned.sides[0].geometries, aligned.sides[0].coordinates.dim().2);
        let is_present = aligned.sides.each_ref().map(|side| side.find_present());
        let get_periods = |frame: usize| match &geometries[frame] {
            Geometry::Periodic(cell) => Some(cell.get_periods()),
            _ => None,
        };
        if !geometries.iter().any(|geometry| matches!(geometry, Geometry::Triclinic(_))) {
            let periods = (0..geometries.len()).find_map(get_periods).map(|first| {
                Array2::from_shape_fn((geometries.len(), first.len()), |(frame, axis)| {
                    get_periods(frame).and_then(|periods| periods.get(axis).copied()).unwrap_or(0.0)
                })
            });
            return Ok(Self { aligned, is_present, periods, triclinic: None, progress });
        }
        let create_box = |frame: usize| match &geometries[frame] {
            Geometry::Triclinic(edges) => TriclinicBox::new(edges.view()),
            _ => TriclinicBox::new(
                Array2::from_diag(&Array1::from(
                    get_periods(frame).map_or(vec![0.0; dimension], <[_]>::to_vec),
                ))
                .view(),
            ),
        };
        let cells: Vec<_> = (0..geometries.len())
            .map(create_box)
            .collect::<Option<_>>()
            .ok_or(Error::DegenerateBox)?;
        let [prediction, reference] = &mut aligned.sides;
        let other_dimension = reference.coordinates.dim().2;
        if other_dimension != dimension {
            return Err(
                metrics::Error::Dimension { first: dimension, second: other_dimension }.into()
            );
        }
        for (frame, cell) in cells.iter().enumerate().filter(|_| aligned.pairing_mismatch.is_none())
        {
            let counterparts = reference.coordinates.index_axis(Axis(0), frame);
            let mut points = prediction.coordinates.index_axis_mut(Axis(0), frame);
            for (mut point, counterpart) in points.rows_mut().into_iter().zip(counterparts.rows()) {
                if counterpart.iter().all(|x| x.is_finite()) {
                    point -= &counterpart;
                    cell.reduce_to_minimum_image(point.view_mut());
                    point += &counterpart;
                }
            }
        }
        let mapped = map_isometrically(&aligned, &cells);
        Ok(Self { aligned, is_present, periods: None, triclinic: Some((cells, mapped)), progress })
    }

    /// With `is_mapped`, a triclinic box becomes a rectangular one of more axes; else it is open.
    pub fn to_trajectories(&self, is_mapped: bool) -> [Trajectory<'_>; 2] {
        let mapped = self.triclinic.as_ref().map(|it| &it.1).filter(|_| is_mapped);
        [0, 1].map(|index| {
            let side = &self.aligned.sides[index];
            let mut trajectory =
                Trajectory::new(mapped.map_or(&side.coordinates, |it| &it.0[index]))
                    .mask(&self.is_present[index])
                    .with_progress(self.progress.clone());
            if let Some(weights) = &side.weights {
                trajectory = trajectory.with_frame_weights(weights);
            }
            if let Some(periods) = mapped.map(|it| &it.1).or(self.periods.as_ref()) {
                trajectory = trajectory.with_frame_periods(periods);
            }
            trajectory
        })
    }

    pub fn to_clouds(&self, frame: usize) -> [Cloud<'_>; 2] {
        self.to_trajectories(false)
            .map(|trajectory| trajectory.get_frame(frame).expect("the frame exists"))
    }

    /// The value of `metric` in each frame that has points, if the box is triclinic and the metric
    /// needs exact distances.
    pub fn score_triclinic_frames(&self, metric: Metric) -> Result<Option<Vec<Option<f64>>>> {
        let Some((cells, _)) = self.triclinic.as_ref().filter(|_| !metric.is_paired()) else {
            return Ok(None);
        };
        let (stage, mut scores) =
            (self.progress.start_stage("frames", Some(cells.len() as u64)), Vec::new());
        for (frame, cell) in cells.iter().enumerate() {
            let [(first, first_weights), (second, second_weights)] = [0, 1].map(|index| {
                let side = &self.aligned.sides[index];
                let get_weight =
                    |row: usize| side.weights.as_ref().map_or(1.0, |it| it[[frame, row]]);
                let is_present =
                    |&row: &usize| self.is_present[index][[frame, row]] && get_weight(row) != 0.0;
                let rows = Vec::from_iter((0..side.presence.ncols()).filter(is_present));
                let weights = Array1::from_iter(rows.iter().map(|&row| get_weight(row)));
                (
                    side.coordinates.index_axis(Axis(0), frame).select(Axis(0), &rows),
                    &weights / weights.sum(),
                )
            });
            let pair = TriclinicPair {
                cell,
                points: [first, second],
                weights: [first_weights, second_weights],
            };
            if pair.points.iter().any(Array2::is_empty) {
                scores.push(None);
                continue;
            }
            let Some(score) = pair.compute_score(metric)? else { return Ok(None) };
            scores.push(Some(score));
            stage.advance_by(1)?;
        }
        // The metrics' own error then says which side is empty.
        Ok(scores.iter().any(Option::is_some).then_some(scores))
    }
}

fn map_isometrically(aligned: &AlignedSeries, cells: &[TriclinicBox]) -> MappedSides {
    let maps = Vec::from_iter(cells.iter().map(TriclinicBox::create_isometric_map));
    let width = maps.iter().map(|(_, periods)| periods.len()).max().unwrap_or(0);
    let periods = Array2::from_shape_fn((maps.len(), width), |(frame, axis)| {
        *maps[frame].1.get(axis).unwrap_or(&0.0)
    });
    let sides = aligned.sides.each_ref().map(|side| {
        let mut mapped = Array3::zeros((maps.len(), side.presence.ncols(), width));
        for (frame, (points, (map, _))) in side.coordinates.outer_iter().zip(&maps).enumerate() {
            mapped.slice_mut(s![frame, .., ..map.nrows()]).assign(&points.dot(&map.t()));
        }
        mapped
    });
    (sides, periods)
}
