//! The points at which the channels of the snapshots lie.

use ndarray::{Array2, ArrayView3, Axis, Ix3};
use sciml_data::Dataset;
use sciml_dmd::ChannelGroup;

use crate::{Error, Result};

/// Rows do not correspond if their mean displacement between two frames exceeds this fraction of
/// that between unrelated rows.
const MAX_RELATIVE_DISPLACEMENT: f64 = 0.6;

/// The file's points, or else the pixels of snapshots that are images. A moving point counts where
/// it first appears.
pub(super) fn find_points(data: &Dataset, fields: &[ChannelGroup]) -> Result<Option<Array2<f64>>> {
    let moving = data.array("points").ok().filter(|_| data.get_frame_count().is_some());
    let file_points = match moving.and_then(|it| it.view().into_dimensionality::<Ix3>().ok()) {
        Some(paths) => {
            if !data.contains("id")
                && fields.iter().all(|field| !field.name.eq_ignore_ascii_case("points"))
            {
                check_rows_correspond(paths)?;
            }
            Some(paths.map_axis(Axis(0), |path| {
                path.iter().copied().find(|x| x.is_finite()).unwrap_or(0.0)
            }))
        }
        None if data.get_variables().len() > 1 => data.points(&[]).ok(),
        None => None,
    };
    let has_count = |count: usize| {
        fields.iter().all(|it| {
            (1..=it.shape.len()).any(|rank| it.shape[..rank].iter().product::<usize>() == count)
        })
    };
    let pixels = || match fields[0].shape[..] {
        [height, width, ..] if width > 3 && has_count(height * width) => {
            Some(Array2::from_shape_fn((height * width, 2), |(pixel, axis)| {
                [pixel % width, pixel / width][axis] as f64
            }))
        }
        _ => None,
    };
    Ok(file_points
        .filter(|it| has_count(it.nrows()) && it.iter().all(|x| x.is_finite()))
        .or_else(pixels))
}

fn check_rows_correspond(paths: ArrayView3<f64>) -> Result<()> {
    let (frame_count, count, _) = paths.dim();
    let sum_displacements = |frame: usize, shift: usize| {
        let rows = (0..count).step_by(count / 256 + 1);
        let get_point = |frame: usize, row: usize| {
            paths.index_axis_move(Axis(0), frame).index_axis_move(Axis(0), row)
        };
        let distances = rows.map(|row| {
            (&get_point(frame, (row + shift) % count) - &get_point(frame - 1, row)).abs().sum()
        });
        distances.filter(|distance| distance.is_finite()).sum::<f64>()
    };
    let is_unmatched = |&frame: &usize| {
        sum_displacements(frame, 0)
            > MAX_RELATIVE_DISPLACEMENT * sum_displacements(frame, count * 5 / 13)
    };
    (1..frame_count)
        .filter(|_| count >= 16)
        .find(is_unmatched)
        .map_or(Ok(()), |frame| Err(Error::UnmatchedPoints { frame }))
}
