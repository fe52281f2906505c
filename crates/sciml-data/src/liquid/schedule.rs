//! When and where each particle enters the box.

use super::{Block, Emitter, Scene, physics::SUPPORT_RADIUS};
use crate::{
    Error, MAX_VALUES,
    checks::{require_finite, require_non_negative, require_parameter, require_positive},
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

/// The entry of one particle.
#[derive(Clone, Copy, Debug)]
pub(super) struct Entry {
    pub time: f64,
    pub position: [f64; 2],
    pub velocity: [f64; 2],
    /// The pressure divided by the density at rest.
    pub kinematic_pressure: f64,
    /// `None` for a block.
    pub emitter: Option<usize>,
    /// How long before its entry it moves through the nozzle, pushing the rows ahead of it.
    pub lead_time: f64,
}

/// All particles in order of entry, so those present at any time are the first ones.
pub(super) fn schedule_entries(scene: &Scene) -> Result<Vec<Entry>, Error> {
    scene.check_parameters()?;
    let wrap_error = |part, index: usize| {
        move |cause| Error::Scene { part, number: index + 1, cause: Box::new(cause) }
    };
    let mut entries = Vec::new();
    for (index, block) in scene.blocks.iter().enumerate() {
        fill_block(scene, block, &scene.blocks[..index], &mut entries)
            .map_err(wrap_error("block", index))?;
    }
    for index in 0..scene.emitters.len() {
        schedule_emitter(scene, index, &mut entries).map_err(wrap_error("emitter", index))?;
    }
    let expected = "at least 1; add a [[block]] or an [[emitter]] that opens in time";
    require_parameter(!entries.is_empty(), "the number of particles", 0.0, expected)?;
    entries.sort_by(|a, b| a.time.total_cmp(&b.time));
    let mut rng = ChaCha8Rng::seed_from_u64(scene.seed.into());
    for entry in &mut entries {
        for (coordinate, side) in entry.position.iter_mut().zip(scene.size) {
            let shift = scene.jitter * scene.spacing * rng.random_range(-1.0..1.0);
            *coordinate = (*coordinate + shift).clamp(0.0, side);
        }
    }
    Ok(entries)
}

/// Each frame stores six numbers of each particle.
fn check_count(scene: &Scene, particles: usize) -> Result<(), Error> {
    let values = 6.0 * scene.get_frame_count() as f64 * particles as f64;
    let expected = "at most 2^30; use fewer particles or a longer `frame_interval`";
    require_parameter(
        values <= MAX_VALUES as f64,
        "the count of numbers to store",
        values,
        expected,
    )
}

fn fill_block(
    scene: &Scene,
    block: &Block,
    earlier: &[Block],
    entries: &mut Vec<Entry>,
) -> Result<(), Error> {
    let mut counts = [0; 2];
    for (axis, count) in counts.iter_mut().enumerate() {
        let (low, high) = (block.min[axis], block.max[axis]);
        require_non_negative("`min`", low)?;
        require_parameter(high <= scene.size[axis], "`max`", high, "within the box's `size`")?;
        require_finite("`velocity`", block.velocity[axis])?;
        // Rounding down keeps the liquid inside its rectangle; the tolerance allows for rounding in
        // 0.3 / 0.1.
        *count = ((high - low) / scene.spacing + 1e-6) as usize;
        require_parameter(*count > 0, "`max` minus `min`", high - low, "at least one spacing")?;
    }
    for other in earlier {
        let overlap_length =
            |i: usize| block.max[i].min(other.max[i]) - block.min[i].max(other.min[i]);
        let overlap = overlap_length(0).min(overlap_length(1));
        require_parameter(
            overlap < 1e-6 * scene.spacing,
            "its overlap with another block",
            overlap,
            "0",
        )?;
    }
    check_count(scene, entries.len() + counts[0] * counts[1])?;
    let is_on_floor = block.min[1] < scene.spacing / 2.0;
    let weight = (-scene.gravity[1]).max(0.0);
    let extent = counts.map(|count| count as f64 * scene.spacing);
    let near = |a: f64, b: f64| (a - b).abs() < scene.spacing;
    let iter_floor_blocks = || {
        scene
            .blocks
            .iter()
            .filter(|other| is_on_floor && near(other.min[1], 0.0) && *other != block)
    };
    let free = [
        !near(block.min[0], 0.0)
            && !iter_floor_blocks().any(|other| near(other.max[0], block.min[0])),
        !near(block.max[0], scene.size[0])
            && !iter_floor_blocks().any(|other| near(other.min[0], block.max[0])),
    ];
    for (row, column) in ndarray::indices((counts[1], counts[0])) {
        let [across, up] = [column, row].map(|index| (index as f64 + 0.5) * scene.spacing);
        entries.push(Entry {
            time: 0.0,
            position: [block.min[0] + across, block.min[1] + up],
            velocity: block.velocity,
            kinematic_pressure: if is_on_floor {
                weight * compute_pressure_head([across, up], extent, free)
            } else {
                0.0
            },
            emitter: None,
            lead_time: 0.0,
        });
    }
    Ok(())
}

/// p/ρg in a column at the instant of its release, whose left and right sides may be `free`.
///
/// It solves ∇²p = 0 with p = 0 at the free surfaces. A start from hydrostatic pressure would
/// excite sound waves, which detach the liquid from its wall.
fn compute_pressure_head([x, y]: [f64; 2], [width, height]: [f64; 2], free: [bool; 2]) -> f64 {
    // The terms decay as 1/n², so the truncation error is below 0.3% of the pressure at the floor.
    const MODE_COUNT: u8 = 80;
    // The distance from a wall or the middle, and that of the free side.
    let (inside, side) = match free {
        [false, false] => return height - y,
        [false, true] => (x, width),
        [true, false] => (width - x, width),
        [true, true] => ((x - width / 2.0).abs(), width / 2.0),
    };
    let mode = |n: u8| {
        let k = (f64::from(n) + 0.5) * std::f64::consts::PI / height;
        let decay = |distance: f64| (-k * distance).exp();
        let ratio = (decay(side - inside) + decay(side + inside)) / (1.0 + decay(2.0 * side));
        2.0 / (k * k * height) * (k * y).cos() * ratio
    };
    height - y - (0..MODE_COUNT).map(mode).sum::<f64>()
}

fn schedule_emitter(scene: &Scene, index: usize, entries: &mut Vec<Entry>) -> Result<(), Error> {
    let &Emitter { position, angle, speed, width, start, stop } = &scene.emitters[index];
    require_finite("`angle`", angle)?;
    require_positive("`speed`", speed)?;
    require_positive("`width`", width)?;
    require_non_negative("`start`", start)?;
    let stop = stop.unwrap_or(f64::INFINITY);
    require_parameter(stop > start, "`stop`", stop, "later than `start`")?;

    let (sin, cos) = angle.to_radians().sin_cos();
    let across = (width / scene.spacing).round().max(1.0);
    let compute_position = |lane: f64, behind: f64| {
        let lateral_offset = (lane - (across - 1.0) / 2.0) * scene.spacing;
        // An outlet on a wall stays on it, although cos 90° is not exactly 0.
        let offset = [-lateral_offset * sin - behind * cos, lateral_offset * cos - behind * sin];
        [0, 1].map(|i| position[i] + if offset[i].abs() < 1e-9 * width { 0.0 } else { offset[i] })
    };
    let ends = |behind| [compute_position(0.0, behind), compute_position(across - 1.0, behind)];
    for end in ends(0.0) {
        for (value, side) in end.into_iter().zip(scene.size) {
            let expected = "within the box; change `position` or `width`";
            require_parameter(
                (0.0..=side).contains(&value),
                "a coordinate of its outlet",
                value,
                expected,
            )?;
        }
    }
    let lengths = (1..=SUPPORT_RADIUS as usize).map(|rows| rows as f64 * scene.spacing);
    let nozzle =
        lengths.take_while(|&length| ends(length).iter().all(|&end| scene.contains_point(end)));
    let lead_time = nozzle.last().unwrap_or(0.0) / speed;

    let period = scene.spacing / speed;
    let last_frame = (scene.get_frame_count() - 1) as f64 * scene.get_frame_interval();
    let rows = ((stop.min(last_frame) - start) / period - 1e-6).ceil().max(0.0);
    let capacity = scene.size[0] * scene.size[1] / scene.spacing.powi(2);
    let filled_fraction = (entries.len() as f64 + rows * across) / capacity;
    let expected = "below 1; set `stop`, or lower `speed` or `width`";
    require_parameter(
        filled_fraction < 1.0,
        "the fraction of the box that the liquid would fill",
        filled_fraction,
        expected,
    )?;
    check_count(scene, entries.len() + (rows * across) as usize)?;
    for (row, lane) in ndarray::indices((rows as usize, across as usize)) {
        entries.push(Entry {
            time: start + row as f64 * period,
            position: compute_position(lane as f64, 0.0),
            velocity: [speed * cos, speed * sin],
            kinematic_pressure: 0.0,
            emitter: Some(index),
            lead_time,
        });
    }
    Ok(())
}
