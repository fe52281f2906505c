//! The uniform grid on which equations are integrated, against test functions or forward in time.

mod band;
mod differences;
mod uniform;

pub(crate) use self::{
    band::{Band, Window},
    differences::Differences,
    uniform::{Grid, GridAxis, MAX_GRID_DIMENSION},
};
