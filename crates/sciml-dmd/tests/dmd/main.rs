//! The crate's integration tests.

mod fitting;
mod progress;
mod signals;
mod storage;

use sciml_dmd::Dmd;
