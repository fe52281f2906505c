//! The sizes of the test functions, and the positions of their translates.

use crate::grid::{GridAxis, Window};

/// The minimum half-width in nodes, the ratio of successive sizes, and the power of the test
/// function. It is differentiated four times in space and once in time.
const SPACE_WINDOWS: (usize, usize, usize) = (6, 2, 9);
const TIME_WINDOWS: (usize, usize, usize) = (3, 3, 5);

/// Differences are undefined on the end nodes of an open axis.
const SPACE_MARGIN: usize = 1;

/// Translates closer than this fraction of the half-width are redundant.
const MIN_SHIFT: f64 = 1.0 / 3.0;

/// Translates about this fraction of the half-width apart have independent noise.
const INDEPENDENT_SHIFT: f64 = 0.55;

/// With fewer independent translates, a few terms fit any data.
const MIN_INDEPENDENT_COUNT: f64 = 40.0;

/// More translates than these cost time and add no accuracy.
const MAX_TIME_TRANSLATES: usize = 48;
const MAX_TRANSLATES: usize = 4000;

/// One size in time, with every size in space that is combined with it.
pub(crate) struct Scales {
    pub time: Window,
    pub space: Vec<Vec<Window>>,
}

fn build_window(
    grid_axis: &GridAxis,
    half_width: usize,
    power: usize,
    margin: usize,
    max_count: usize,
) -> Option<Window> {
    let usable = if grid_axis.is_periodic {
        grid_axis.len
    } else {
        grid_axis.len.checked_sub(2 * margin)?
    };
    let half_width = half_width.min(usable.div_ceil(2));
    let position_count = if grid_axis.is_periodic {
        grid_axis.len
    } else {
        (usable + 1).checked_sub(2 * half_width)?
    };
    let shifts = ((position_count as f64 / (MIN_SHIFT * half_width as f64).max(1.0)).ceil()
        as usize)
        .min(max_count);
    let first_entries = match grid_axis.is_periodic {
        true => (0..shifts).map(|translate| translate * position_count / shifts).collect(),
        false => (0..=shifts)
            .map(|translate| margin + translate * position_count / shifts.max(1))
            .collect(),
    };
    Some(Window { half_width, power, first_nodes: first_entries })
}

/// The approximate number of translates with independent noise.
pub(crate) fn estimate_independent_count<'w>(windows: impl IntoIterator<Item = &'w Window>) -> f64 {
    let per_axis = |window: &Window| {
        let span =
            (window.first_nodes[window.first_nodes.len() - 1] - window.first_nodes[0]) as f64;
        (1.0 + span / (INDEPENDENT_SHIFT * window.half_width as f64))
            .min(window.first_nodes.len() as f64)
    };
    windows.into_iter().map(per_axis).product()
}

/// Half-widths from `minimum` up to a third of `len`. The minimum is always included.
fn list_half_widths(
    (minimum, factor, _): (usize, usize, usize),
    len: usize,
) -> impl Iterator<Item = usize> {
    std::iter::successors(Some(minimum), move |half_width| {
        Some(half_width * factor).filter(|half_width| 3 * half_width <= len)
    })
}

pub(crate) fn build_scales(space: &[GridAxis], time: &GridAxis) -> Vec<Scales> {
    let longest = space.iter().map(|grid_axis| grid_axis.len).max().unwrap_or(0);
    let with_space = |time: Window| {
        let max_count = (MAX_TRANSLATES / time.first_nodes.len()) as f64;
        let max_count = max_count.powf(1.0 / space.len() as f64) as usize;
        let windows = |half_width| {
            let per_axis = space.iter().map(|grid_axis| {
                build_window(grid_axis, half_width, SPACE_WINDOWS.2, SPACE_MARGIN, max_count)
            });
            per_axis
                .map(|window| window.filter(|window| window.half_width + 1 >= SPACE_WINDOWS.0))
                .collect()
        };
        let has_enough_translates = |windows: &Vec<Window>| {
            estimate_independent_count(windows.iter().chain([&time])) >= MIN_INDEPENDENT_COUNT
        };
        let space = list_half_widths(SPACE_WINDOWS, longest)
            .filter_map(windows)
            .filter(has_enough_translates)
            .collect();
        Scales { time, space }
    };
    let times = list_half_widths(TIME_WINDOWS, time.len).filter_map(|half_width| {
        build_window(time, half_width, TIME_WINDOWS.2, 0, MAX_TIME_TRANSLATES)
    });
    times.map(with_space).filter(|scales| !scales.space.is_empty()).collect()
}
