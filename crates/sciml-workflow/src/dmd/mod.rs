//! Dynamic mode decomposition of the snapshots in a data set: `sciml dmd`.

mod decomposition;
mod options;
mod output;
mod plot;
mod points;
mod scaling;
mod snapshots;
mod time_column;

pub use sciml_dmd::{DmdMethod, DmdModel};

pub use self::{
    decomposition::{Decomposition, decompose_snapshots},
    options::DmdOptions,
    output::{is_modes_file, write_forecast},
};
