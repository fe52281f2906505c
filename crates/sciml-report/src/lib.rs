#![doc = include_str!("../README.md")]
//!
//! # Map
//!
//! - A [`Panel`] is one plot: [`lines`](Panel::lines), [`from_point_sets`](Panel::from_point_sets),
//!   [`field`](Panel::field), [`from_histogram`](Panel::from_histogram) or [`particles`](Panel::particles).
//! - A [`Figure`] lays panels out and renders them in a [`Format`].
//! - [`animate`] renders a sequence of figures as a GIF.
//! - A [`Page`] holds text, [`Table`]s and figures, and renders them as one HTML file.

mod animation;
mod colours;
mod error;
mod field;
mod figure;
mod frame;
mod histogram;
mod page;
mod panel;
mod particles;
mod point_labels;
mod raster;
mod scale;
mod series;
mod table;

pub use animation::animate;
pub use error::Error;
pub use figure::{Figure, Format};
pub use ndarray;
pub use page::Page;
pub use panel::Panel;
pub use particles::ParticleMarkers;
pub use series::Series;
pub use table::{Cell, Table};
