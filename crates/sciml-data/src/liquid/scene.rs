//! The scene: the box, the liquid and its sources.

use crate::{
    Error, FileError,
    checks::{require_finite, require_non_negative, require_parameter, require_positive},
    settings, write_atomically,
};
use serde::{Deserialize, Serialize};
use std::{io::Write, path::Path};

/// The version of the scene format.
const VERSION: u32 = 1;

/// The default speed of sound divided by the fastest speed of free fall. The usual 10 bounds the
/// compression of steady flow by 1%; impacts compress in proportion to the speed, and need more.
const SOUND_SPEED_FACTOR: f64 = 25.0;

/// A wall's mirror image must not reach past the opposite wall.
const MIN_SIDE: f64 = 4.0;

/// In square spacings. It bounds the memory of the neighbour grid, and the rounding of positions.
const MAX_AREA: f64 = 1e8;
const MAX_SIDE: f64 = 1e5;

/// A closed box from the origin to `size`, with liquid in it. Units are SI, or any consistent ones.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Scene {
    /// The version of the format, 1.
    #[serde(default = "get_default_version")]
    pub version: u32,
    /// The box's width and height.
    pub size: [f64; 2],
    /// The distance between particles at rest.
    pub spacing: f64,
    /// The simulated time.
    pub duration: f64,
    /// The time between stored frames; by default a hundredth of the duration.
    pub frame_interval: Option<f64>,
    /// The acceleration of gravity; by default 9.81 downwards.
    #[serde(default = "get_earth_gravity")]
    pub gravity: [f64; 2],
    /// The density at rest; by default water's.
    #[serde(default = "get_water_density")]
    pub density: f64,
    /// The kinematic viscosity; by default water's.
    #[serde(default = "get_water_viscosity")]
    pub viscosity: f64,
    /// The boundary condition at the walls.
    #[serde(default)]
    pub walls: Walls,
    /// The numerical speed of sound; by default 25 times the fastest speed of free fall.
    pub sound_speed: Option<f64>,
    /// The largest random shift of a new particle along each axis, in spacings, up to 0.25.
    #[serde(default)]
    pub jitter: f64,
    /// The seed of the jitter.
    #[serde(default)]
    pub seed: u32,
    /// Liquid that is present from the start: `[[block]]` in TOML.
    #[serde(default, rename = "block", skip_serializing_if = "Vec::is_empty")]
    pub blocks: Vec<Block>,
    /// Nozzles: `[[emitter]]` in TOML.
    #[serde(default, rename = "emitter", skip_serializing_if = "Vec::is_empty")]
    pub emitters: Vec<Emitter>,
}

/// The condition on the velocity along a wall.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Walls {
    /// No friction: appropriate where the boundary layer is thinner than a particle.
    #[default]
    FreeSlip,
    /// The liquid is at rest on the wall.
    NoSlip,
}

/// A rectangle of liquid. One that stands on the floor starts with the pressure that its weight
/// gives it: hydrostatic between walls, and falling to 0 at a free side.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Block {
    /// The lower left corner.
    pub min: [f64; 2],
    /// The upper right corner.
    pub max: [f64; 2],
    /// The velocity at the start.
    #[serde(default)]
    pub velocity: [f64; 2],
}

/// A nozzle that emits rows of particles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Emitter {
    /// The centre of its outlet.
    pub position: [f64; 2],
    /// The jet's direction in degrees, anticlockwise from the x axis.
    pub angle: f64,
    /// The jet's speed.
    pub speed: f64,
    /// The jet's width, which is rounded to whole particles.
    pub width: f64,
    /// When it opens.
    #[serde(default)]
    pub start: f64,
    /// When it closes; by default never.
    pub stop: Option<f64>,
}

fn get_default_version() -> u32 {
    VERSION
}

fn get_earth_gravity() -> [f64; 2] {
    [0.0, -9.81]
}

fn get_water_density() -> f64 {
    1000.0
}

fn get_water_viscosity() -> f64 {
    1e-6
}

impl Scene {
    /// An empty box, set up for water on Earth.
    pub fn new(size: [f64; 2], spacing: f64, duration: f64) -> Self {
        Self {
            version: VERSION,
            size,
            spacing,
            duration,
            frame_interval: None,
            gravity: get_earth_gravity(),
            density: get_water_density(),
            viscosity: get_water_viscosity(),
            walls: Walls::default(),
            sound_speed: None,
            jitter: 0.0,
            seed: 0,
            blocks: Vec::new(),
            emitters: Vec::new(),
        }
    }

    /// Reads a TOML file.
    pub fn read_toml(path: impl AsRef<Path>) -> Result<Self, Error> {
        settings::read_toml(path.as_ref(), VERSION)
    }

    /// Writes a TOML file, atomically.
    pub fn write_toml(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        let text = toml::to_string(self).map_err(|error| Error::Write {
            path: path.into(),
            cause: FileError::Settings(error.to_string()),
        })?;
        write_atomically(path, |out| out.write_all(text.as_bytes()))
    }

    /// The time between stored frames. It is at most the duration.
    pub fn get_frame_interval(&self) -> f64 {
        self.frame_interval.unwrap_or(self.duration / 100.0).min(self.duration)
    }

    /// The number of stored frames, the one at time 0 included.
    pub fn get_frame_count(&self) -> usize {
        // The tolerance keeps 0.3 / 0.1 from losing its last frame.
        ((self.duration / self.get_frame_interval() + 1e-6) as usize).saturating_add(1)
    }

    /// The speed of sound in use.
    pub fn get_sound_speed(&self) -> f64 {
        let compute_squared_fall_speed = |low: [f64; 2], high: [f64; 2]| -> f64 {
            let along = |axis: usize| match self.gravity[axis] {
                acceleration if acceleration < 0.0 => -acceleration * high[axis],
                acceleration => acceleration * (self.size[axis] - low[axis]),
            };
            2.0 * (along(0) + along(1))
        };
        let blocks = self.blocks.iter().map(|block| {
            block.velocity[0].powi(2)
                + block.velocity[1].powi(2)
                + compute_squared_fall_speed(block.min, block.max)
        });
        let jets = self.emitters.iter();
        let jets = jets
            .map(|jet| jet.speed.powi(2) + compute_squared_fall_speed(jet.position, jet.position));
        // Liquid without gravity or motion still needs a time scale.
        let min_speed = self.spacing / self.duration;
        let max_speed = blocks.chain(jets).fold(0.0, f64::max).sqrt().max(min_speed);
        self.sound_speed.unwrap_or(SOUND_SPEED_FACTOR * max_speed)
    }

    pub(super) fn contains_point(&self, point: [f64; 2]) -> bool {
        (0..2).all(|axis| (0.0..=self.size[axis]).contains(&point[axis]))
    }

    /// Checks all but the emitters and blocks, which are checked when their particles are
    /// generated.
    pub(super) fn check_parameters(&self) -> Result<(), Error> {
        require_positive("`spacing`", self.spacing)?;
        require_positive("`duration`", self.duration)?;
        require_positive("`density`", self.density)?;
        require_non_negative("`viscosity`", self.viscosity)?;
        self.frame_interval.map_or(Ok(()), |time| require_positive("`frame_interval`", time))?;
        self.sound_speed.map_or(Ok(()), |speed| require_positive("`sound_speed`", speed))?;
        require_parameter(
            (0.0..=0.25).contains(&self.jitter),
            "`jitter`",
            self.jitter,
            "from 0 to 0.25",
        )?;
        self.gravity
            .iter()
            .try_for_each(|&acceleration| require_finite("`gravity`", acceleration))?;
        let sides = self.size.map(|side| side / self.spacing);
        for side in sides {
            let is_valid = (MIN_SIDE..=MAX_SIDE).contains(&side);
            require_parameter(is_valid, "`size` over `spacing`", side, "from 4 to 100,000")?;
        }
        let area = sides[0] * sides[1];
        require_parameter(
            area <= MAX_AREA,
            "the box's area in square spacings",
            area,
            "at most 1e8",
        )
    }
}
