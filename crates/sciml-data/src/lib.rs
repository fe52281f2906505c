#![doc = include_str!("../README.md")]
//!
//! # Map
//!
//! - [`read`] and [`write()`] move a [`Dataset`] of named [`Variable`]s from and to files.
//! - [`describe_file`] tells what a file holds, and [`convert_file`] writes it in another format.
//! - A [`FrameSeries`] resolves what a file states into [`Frame`]s, each a [`PointSet`] with
//!   [`Field`]s, and [`align_series`] brings two series into the same times, units, box and order.
//! - [`Dataset::points`] and [`Dataset::samples`] give a cloud and a field as plain arrays.
//! - [`check_writable`], [`check_input_preserved`] and [`write_atomically`] guard output files.
//! - [`fields`] makes seeded clouds and random fields with exact derivatives.
//! - [`read_trajectory`] gives the particles of any file or numbered series through time, and
//!   [`LagrangeBench`] writes many trajectories.
//! - [`liquid`], [`brownian`], [`cylinder`] and [`AdvectionDiffusion`] simulate; [`mnist`] reads
//!   the digits.

mod advection;
mod allocation;
mod atomic;
mod binary;
pub mod brownian;
mod calendar;
mod cell_list;
mod checks;
mod concatenation;
mod connectivity;
mod container;
mod conversion;
mod coordinates;
pub mod cylinder;
mod dataset;
mod decoder;
mod description;
mod dom;
mod error;
mod exports;
mod extension;
pub mod fields;
mod file_list;
mod format;
mod gzip;
mod limits;
pub mod liquid;
mod mask;
mod mesh;
mod metadata;
pub mod mnist;
mod model;
mod number_list;
mod openfoam;
mod orientation;
mod overwrite;
mod particles;
mod reading;
mod request;
mod scanner;
mod series_files;
mod series_writer;
mod settings;
mod table;
mod tensor_grid;
mod token;
mod trajectory;
mod units;
mod variable;
mod vtk;
mod writing;
mod xdmf;

pub use advection::AdvectionDiffusion;
pub use atomic::{check_destination, create_directory, write_atomically};
pub use binary::hdf5::list_hdf5_groups;
pub use calendar::CalendarTimes;
pub use connectivity::Connectivity;
pub use conversion::{Conversion, convert_file};
pub use dataset::Dataset;
pub use description::{ArrayDescription, FileDescription, describe_file};
pub use error::{Error, FileError};
pub use extension::has_extension;
pub use file_list::count_whole_steps;
pub use limits::MAX_VALUES;
pub use model::{
    alignment::{AlignedSeries, AlignmentOptions, FramePairing, align_series},
    frame::{Field, Frame, Selection, TimeSelection},
    mismatch::{Adjustment, Mismatch},
    point_set::{CoordinateAxis, EARTH_RADIUS, Geometry, PointSet, convert_to_cartesian},
    resolution::Samples,
    series::FrameSeries,
    stacked_points::{Presence, StackedPoints},
};
pub use ndarray;
pub use overwrite::check_input_preserved;
pub use particles::lagrangebench::{LagrangeBench, LagrangeFile};
pub use reading::{list_source_files, read, read_arrays, read_trajectory};
pub use sciml_base::PeriodicBox;
pub use sciml_base::Progress;
pub use series_writer::SeriesWriter;
pub use settings::read_toml;
pub use trajectory::ParticleTrajectory;
pub use units::length_factor;
pub use variable::{NumberKind, Variable};
pub use writing::{check_writable, holds_any_arrays, is_table_format, write};
