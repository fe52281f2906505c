//! A 2D liquid in a box, by weakly compressible δ-SPH.
//!
//! - A [`Scene`] of [`Block`]s and [`Emitter`]s, built in code or read from TOML, gives a [`LiquidRun`].
//! - [`DamBreak`] is the standard validation case.
//! - [`TwoJets`] generates the data set of colliding jets, which is then a [`RunCollection`].
//!
//! `docs/simulators.md` has the method and its validation.

mod collection;
mod dam_break;
mod forces;
mod frames;
mod jets;
mod neighbours;
mod particles;
mod physics;
mod restart;
mod run;
mod scene;
mod schedule;
mod solver;
mod summary;
mod walls;

pub use collection::{RunCollection, RunRecord, TwoJets};
pub use dam_break::DamBreak;
pub use jets::RunSplit;
pub use run::LiquidRun;
pub use scene::{Block, Emitter, Scene, Walls};
pub use summary::RunSummary;
