//! Alignment of two series in their times, units, boxes and ids.

use std::iter::repeat;

use ndarray::Zip;
use sciml_base::PeriodicBox;

use super::{
    point_set::convert_to_cartesian,
    stacked_points::{Presence, StackedPoints, WeightedPoints},
};
use crate::{Adjustment, Error, FrameSeries, Geometry, Mismatch, PointSet};

/// Times are equal within this fraction of the shortest time step, which covers rounded output.
const TIME_TOLERANCE: f64 = 0.01;

/// Periods and edge vectors are equal within this relative difference, as after rounding to `f32`.
const BOX_TOLERANCE: f64 = 1e-6;

/// How the frames of two series are paired.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FramePairing {
    /// At their common times.
    Time,
    /// By their index, whatever their times.
    Index,
}

/// The choices that settle a [`Mismatch`].
#[derive(Clone, Debug, Default)]
pub struct AlignmentOptions {
    /// The box, in the first series' unit of length, instead of the files' own.
    pub periodic_box: Option<PeriodicBox>,
    /// By default frames are paired by time, if one series has every time of the other and both
    /// span one interval; other differences in time are a mismatch.
    pub frame_pairing: Option<FramePairing>,
    /// Excludes from both series the positions that either lacks. By default a position that only
    /// the first series lacks counts against it.
    pub allow_missing: bool,
}

/// A prediction and a reference at the same times, in the same unit and box.
#[derive(Clone, Debug)]
pub struct AlignedSeries {
    /// The prediction, then the reference. Both have the same `geometries`.
    pub sides: [StackedPoints; 2],
    /// Whether the inputs are series rather than clouds.
    pub is_series: bool,
    /// Why column `n` of one side is not the counterpart of column `n` of the other, if it is not.
    pub pairing_mismatch: Option<Mismatch>,
    /// What was changed to align them.
    pub adjustments: Vec<Adjustment>,
    /// What the reader assumed about numbered files.
    pub notes: Vec<String>,
}

/// Aligns a prediction with a reference in time, unit of length, box and particle order.
///
/// # Errors
/// [`Error::Mismatch`] if they disagree in a way that `options` do not settle.
pub fn align_series(
    prediction: &FrameSeries,
    reference: &FrameSeries,
    options: &AlignmentOptions,
) -> Result<AlignedSeries, Error> {
    let inputs = [prediction, reference];
    let is_series = !prediction.is_cloud();
    if prediction.is_cloud() != reference.is_cloud() {
        let [series, cloud] =
            [!is_series, is_series].map(|side| inputs[usize::from(side)].get_name());
        return Err(Mismatch::SeriesAndCloud { series: series.into(), cloud: cloud.into() }.into());
    }
    let mut adjustments = Vec::new();
    let stored_dimension = if is_series { None } else { find_stored_dimension(inputs)? };
    adjustments.extend(stored_dimension.map(|dimension| Adjustment::RowsArePoints { dimension }));
    let load = |series| WeightedPoints::load_all(series, stored_dimension.is_some());
    let (first, second) = rayon::join(|| load(prediction), || load(reference));
    let mut frames = [first?, second?];
    let mut notes = Vec::from_iter(frames.iter().flatten().flat_map(|frame| frame.notes.clone()));
    notes.sort_unstable();
    notes.dedup();
    if is_series {
        adjustments.extend(pair_frames(inputs, &mut frames, options.frame_pairing)?);
    }
    adjustments.extend(convert_coordinates(&mut frames, options));
    adjustments.extend(unify_boxes(&mut frames, options)?);
    let [first, second] = frames;
    let mut sides = [
        StackedPoints::from_frames(prediction, first)?,
        StackedPoints::from_frames(reference, second)?,
    ];
    let mut pairing_mismatch = pair_particles(&mut sides, &mut adjustments).err();
    if pairing_mismatch.is_none() {
        if !options.allow_missing {
            check_finite(&sides)?;
        }
        adjustments.extend(exclude_absent_points(&mut sides, is_series, options.allow_missing));
        pairing_mismatch = find_missing_points(&sides);
    }
    if is_series && !options.allow_missing {
        check_frames_not_empty(&sides)?;
    }
    Ok(AlignedSeries { sides, is_series, pairing_mismatch, adjustments, notes })
}

/// An array [3, 64] alone is 64 points in 3D, but beside [100, 64] it is three points in 64D.
fn find_stored_dimension(clouds: [&FrameSeries; 2]) -> Result<Option<usize>, Error> {
    let get_layout = |cloud: &FrameSeries| -> Result<_, Error> {
        let data = cloud.load_dataset(0)?;
        Ok(data.find_coordinates(&cloud.get_selection().coordinates, &[])?.get_stored_layout())
    };
    let (first, second) = (get_layout(clouds[0])?, get_layout(clouds[1])?);
    Ok(((first.1 || second.1) && first.0 == second.0).then_some(first.0))
}

fn pair_frames(
    inputs: [&FrameSeries; 2],
    frames: &mut [Vec<WeightedPoints>; 2],
    pairing: Option<FramePairing>,
) -> Result<Option<Adjustment>, Mismatch> {
    let counts = frames.each_ref().map(Vec::len);
    let list_times =
        |side: usize| frames[side].iter().map(|it| it.time).collect::<Option<Vec<_>>>();
    let stated_times = list_times(0).zip(list_times(1)).map(<[_; 2]>::from);
    let is_by_index =
        pairing == Some(FramePairing::Index) || stated_times.is_none() && pairing.is_none();
    if counts.contains(&0) || is_by_index && counts[0] != counts[1] {
        return Err(Mismatch::FrameCounts { counts });
    }
    // Without times, frames are counted from the first, so that a missing file shows.
    let count_steps = |series: &FrameSeries| {
        let numbers = series.list_frame_numbers();
        Vec::from_iter(numbers.iter().map(|number| number - numbers[0]))
    };
    let times = stated_times.unwrap_or_else(|| inputs.map(count_steps));
    if pairing == Some(FramePairing::Index) || times[0] == times[1] {
        return Ok(None);
    }
    let pairs = find_common_times(&times);
    let is_complete = [0, 1].map(|side| pairs.len() == counts[side]);
    let spans_both = pairs.first() == Some(&[0, 0]) && pairs.last() == Some(&counts.map(|n| n - 1));
    if is_complete == [true; 2] {
        return Ok(None);
    } else if pairing.is_none() && !(spans_both && is_complete.contains(&true)) {
        let ranges = times.map(|times| [times[0], times[times.len() - 1]]);
        return Err(Mismatch::Times { counts, ranges });
    } else if pairs.is_empty() {
        return Err(Mismatch::NoCommonTimes);
    }
    for (side, frames) in frames.iter_mut().enumerate() {
        let mut indices = 0..;
        let is_paired = |index| pairs.binary_search_by_key(&index, |pair| pair[side]).is_ok();
        frames.retain(|_| indices.next().is_some_and(is_paired));
    }
    Ok(Some(Adjustment::PairedByTime { frame_count: pairs.len() }))
}

/// The index pairs at which two ascending lists of times agree.
fn find_common_times(times: &[Vec<f64>; 2]) -> Vec<[usize; 2]> {
    let steps = times.iter().flat_map(|times| times.windows(2).map(|pair| pair[1] - pair[0]));
    let shortest_step = steps.filter(|&step| step > 0.0).reduce(f64::min);
    let (mut pairs, mut i, mut j) = (Vec::new(), 0, 0);
    while let Some((&a, &b)) = times[0].get(i).zip(times[1].get(j)) {
        if (a - b).abs() <= shortest_step.map_or(BOX_TOLERANCE * a.abs(), |dt| TIME_TOLERANCE * dt)
        {
            pairs.push([i, j]);
            (i, j) = (i + 1, j + 1);
        } else if a < b {
            i += 1;
        } else {
            j += 1;
        }
    }
    pairs
}

/// Converts all frames to the first stated unit of length, or from the sphere to Cartesian axes.
fn convert_coordinates(
    frames: &mut [Vec<WeightedPoints>; 2],
    options: &AlignmentOptions,
) -> Option<Adjustment> {
    let mut point_sets = Vec::from_iter(frames.iter_mut().flatten().map(|it| &mut it.points));
    let is_spherical =
        |points: &&mut PointSet| matches!(points.geometry, Geometry::Spherical { .. });
    if options.periodic_box.is_none() && point_sets.iter().all(is_spherical) {
        for points in point_sets {
            let Geometry::Spherical { longitude_axis } = points.geometry else { continue };
            let cartesian = convert_to_cartesian(points.coordinates.view(), longitude_axis);
            let (ids, is_masked) = (points.ids.take(), points.is_masked.take());
            *points = PointSet { ids, is_masked, ..PointSet::new(cartesian) };
        }
        return Some(Adjustment::ConvertedToCartesian);
    }
    let unit = point_sets.iter().find_map(|points| points.find_length_unit())?.to_owned();
    let changes = point_sets.iter_mut().map(|points| points.convert_units(repeat(Some(&*unit))));
    (changes.filter(|&has_changed| has_changed).count() > 0)
        .then_some(Adjustment::ConvertedUnits { unit })
}

/// Gives both sides of each frame one box: the option's, or else the one that either file states.
fn unify_boxes(
    [first, second]: &mut [Vec<WeightedPoints>; 2],
    options: &AlignmentOptions,
) -> Result<Option<Adjustment>, Mismatch> {
    for (frame, (a, b)) in first.iter_mut().zip(second).enumerate() {
        let (a, b) = (&mut a.points.geometry, &mut b.points.geometry);
        *a = match (&options.periodic_box, &*a, &*b) {
            (Some(cell), ..) => Geometry::Periodic(cell.clone()),
            (None, stated @ (Geometry::Periodic(_) | Geometry::Triclinic(_)), Geometry::Open)
            | (None, Geometry::Open, stated @ (Geometry::Periodic(_) | Geometry::Triclinic(_))) => {
                stated.clone()
            }
            _ if is_same_box(a, b) => a.clone(),
            _ => {
                let geometries = [a.to_string(), b.to_string()];
                return Err(Mismatch::Geometries { geometries, frame });
            }
        };
        if matches!(a, Geometry::Periodic(cell) if !cell.is_periodic()) {
            *a = Geometry::Open;
        }
        *b = a.clone();
    }
    let mut geometries = first.iter().map(|frame| &frame.points.geometry);
    let is_open = geometries.clone().all(|geometry| *geometry == Geometry::Open);
    let constant = geometries.next().filter(|&initial| geometries.all(|other| other == initial));
    let geometry = constant.map(Geometry::to_string);
    Ok((options.periodic_box.is_none() && !is_open).then_some(Adjustment::UsedFileBox { geometry }))
}

fn is_same_box(a: &Geometry, b: &Geometry) -> bool {
    let list_numbers = |geometry: &Geometry| match geometry {
        Geometry::Periodic(cell) => cell.get_periods().to_vec(),
        Geometry::Triclinic(edges) => edges.iter().copied().collect(),
        Geometry::Open | Geometry::Spherical { .. } => Vec::new(),
    };
    let is_same_kind = std::mem::discriminant(a) == std::mem::discriminant(b);
    let (a, b) = (list_numbers(a), list_numbers(b));
    let tolerance = BOX_TOLERANCE * a.iter().fold(0.0, |maximum, x| x.abs().max(maximum));
    is_same_kind && a.len() == b.len() && a.iter().zip(&b).all(|(a, b)| (a - b).abs() <= tolerance)
}

/// Puts the reference's particles in the order of the prediction's, if both have unique ids. The
/// ids may differ by a constant, as between numbering from 0 and from 1.
fn pair_particles(
    [prediction, reference]: &mut [StackedPoints; 2],
    adjustments: &mut Vec<Adjustment>,
) -> Result<(), Mismatch> {
    let counts = [prediction.presence.ncols(), reference.presence.ncols()];
    if counts[0] != counts[1] {
        return Err(Mismatch::PointCounts { counts });
    }
    let sort_by_id = |side: &StackedPoints| {
        let mut entries = Vec::from_iter(side.ids.as_ref()?.iter().copied().zip(0..));
        entries.sort_unstable_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
        entries.windows(2).all(|pair| pair[0].0 < pair[1].0).then_some(entries)
    };
    let Some((first, second)) = sort_by_id(prediction).zip(sort_by_id(reference)) else {
        return Ok(());
    };
    let mut columns = vec![0; counts[0]];
    for (&(id, column), &(other_id, other_column)) in first.iter().zip(&second) {
        if other_id - id != second[0].0 - first[0].0 {
            return Err(Mismatch::Ids { id: id.min(other_id) });
        }
        columns[column] = other_column;
    }
    if !columns.is_sorted() {
        reference.select_particles(&columns);
        adjustments.push(Adjustment::PairedById);
    }
    Ok(())
}

/// NaN marks a particle that is not yet emitted, but must not hide a diverged prediction.
fn check_finite(sides: &[StackedPoints; 2]) -> Result<(), Mismatch> {
    for (own, other) in [(&sides[0], &sides[1]), (&sides[1], &sides[0])] {
        let columns = own.presence.columns().into_iter().zip(other.presence.columns());
        for (particle, (history, other_history)) in columns.enumerate() {
            let emission = history.iter().position(|&it| it == Presence::Present).unwrap_or(0);
            let has_diverged = |&frame: &usize| {
                history[frame] == Presence::NotFinite && other_history[frame] == Presence::Present
            };
            if let Some(frame) = (emission..history.len()).find(has_diverged) {
                let (name, other) = (own.name.clone(), other.name.clone());
                return Err(Mismatch::NotFinite { name, other, particle, frame });
            }
        }
    }
    Ok(())
}

/// A prediction of fixed size fills the rows that the reference leaves empty; those are excluded.
fn exclude_absent_points(
    [prediction, reference]: &mut [StackedPoints; 2],
    is_series: bool,
    allow_missing: bool,
) -> Vec<Adjustment> {
    let exclude = |from: &mut StackedPoints, other: &StackedPoints| {
        let mut count = 0;
        Zip::from(&mut from.presence).and(&other.presence).for_each(|own, &other| {
            if *own == Presence::Present && other != Presence::Present {
                (*own, count) = (Presence::Absent, count + 1);
            }
        });
        let (absent_from, excluded_from) = (other.name.clone(), from.name.clone());
        (count > 0).then_some(Adjustment::ExcludedAbsentPoints {
            count,
            absent_from,
            excluded_from,
        })
    };
    let is_complete = || prediction.presence.iter().all(|&it| it == Presence::Present);
    let mut adjustments = Vec::new();
    if allow_missing || is_series && is_complete() {
        adjustments.extend(exclude(prediction, reference));
    }
    if allow_missing {
        adjustments.extend(exclude(reference, prediction));
    }
    adjustments
}

/// Paired metrics skip absent points, so a prediction would gain by omitting its worst.
fn find_missing_points([prediction, reference]: &[StackedPoints; 2]) -> Option<Mismatch> {
    let count = Zip::from(&prediction.presence)
        .and(&reference.presence)
        .fold(0, |sum, &a, &b| sum + usize::from(a != Presence::Present && b == Presence::Present));
    let (name, other) = (prediction.name.clone(), reference.name.clone());
    (count > 0).then_some(Mismatch::MissingPoints { name, other, count })
}

/// An empty frame has no score, so it would drop out of the mean.
fn check_frames_not_empty([prediction, reference]: &[StackedPoints; 2]) -> Result<(), Mismatch> {
    let is_empty = |side: &StackedPoints, frame: usize| {
        !side.presence.row(frame).iter().any(|&presence| presence == Presence::Present)
    };
    let mut frames = 0..prediction.presence.nrows();
    match frames.find(|&frame| is_empty(prediction, frame) && !is_empty(reference, frame)) {
        Some(frame) => {
            let (name, other) = (prediction.name.clone(), reference.name.clone());
            Err(Mismatch::EmptyFrame { name, other, frame })
        }
        None => Ok(()),
    }
}
