//! Formats of particle trajectories.

mod atoms;
pub(crate) mod clouds;
mod fixed_sites;
pub(crate) mod frame_text;
pub(crate) mod gro;
mod key_values;
pub(crate) mod lagrangebench;
pub(crate) mod lammps;
pub(crate) mod matching;
pub(crate) mod stack;
pub(crate) mod xyz;
