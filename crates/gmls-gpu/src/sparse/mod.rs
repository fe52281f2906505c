//! Sparse matrices with a short vector per entry, and their products.

mod layer;
mod matrix;
mod products;

pub use self::{
    layer::{LayerPass, LayerShape},
    matrix::{BlockMatrix, DeviceFloat, HostMatrix},
};
