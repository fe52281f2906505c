//! Periodic boxes that the positions show, but that no file states.

use crate::{
    error::{Error, RunError},
    notes::NoteLog,
    runs::Run,
};

/// The jumps of one box agree with its period, and the positions stay within it, to this fraction.
const PERIOD_TOLERANCE: f64 = 0.02;

/// Makes each axis periodic along which particles jump by one length, the extent of all runs.
pub fn wrap_undeclared_axes(runs: &mut [Run], log: &mut NoteLog) -> Result<(), Error> {
    let bounds = Vec::from_iter(runs.iter().map(|(_, motion)| motion.compute_bounds()));
    for axis in 0..bounds[0].len() {
        let (low, high) = bounds.iter().fold((f64::MAX, f64::MIN), |(low, high), it| {
            (it[axis][0].min(low), it[axis][1].max(high))
        });
        let open_runs = runs.iter().filter(|(_, motion)| motion.get_periods()[axis] == 0.0);
        let mut jumps =
            Vec::from_iter(open_runs.flat_map(|(_, motion)| motion.list_wrapping_jumps(axis)));
        jumps.sort_unstable_by(f64::total_cmp);
        let Some(&median) = jumps.get(jumps.len() / 2) else { continue };
        let quartile_range = jumps[3 * jumps.len() / 4] - jumps[jumps.len() / 4];
        if quartile_range.max(high - low - median) > PERIOD_TOLERANCE * median {
            return Err(runs[0].0.create_error(RunError::UndeclaredPeriod { axis }));
        }
        let period = median.max(high - low);
        log.add_note(format!(
            "particles jump across axis {axis} (from 0), so it is periodic with the length {period:.6}; `periodic` under [data] gives another"
        ));
        let start = 0.5 * (low + high - period);
        for (_, motion) in runs.iter_mut().filter(|(_, motion)| motion.get_periods()[axis] == 0.0) {
            *motion = motion.wrap_axis(axis, [start, start + period])?;
        }
    }
    Ok(())
}
