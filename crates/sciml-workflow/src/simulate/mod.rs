//! Simulations that write their arrays and plots into a directory: `sciml simulate`.

mod animation;
mod brownian;
mod cylinder;
mod directory;
mod fields;
mod liquid;
mod profiles;

pub use self::{
    brownian::{BrownianSummary, simulate_brownian},
    cylinder::{simulate_cylinder_flow, simulate_cylinder_flows},
    directory::{Simulation, SimulationOptions},
    fields::{SnapshotGrid, simulate_advection_diffusion, simulate_fields},
    liquid::{
        ExportFormat, SceneOverrides, TwoJetsSummary, simulate_dam_break, simulate_scene_file,
        simulate_two_jets,
    },
};
