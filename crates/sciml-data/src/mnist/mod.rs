//! The MNIST digits of LeCun, Cortes and Burges, or any data set in their four IDX files.
//!
//! ```no_run
//! let digits = sciml_data::mnist::Mnist::read("mnist")?;
//! assert_eq!(digits.train.images.dim(), (60_000, 28, 28));
//! # Ok::<(), sciml_data::Error>(())
//! ```

mod digits;
#[cfg(feature = "download")]
mod download;
mod idx;

pub use digits::{Digits, Mnist};
#[cfg(feature = "download")]
pub use download::Source;
