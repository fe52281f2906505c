//! The CPU kernels, on slices. A field is stored as [point, sample, channel], so the values of one
//! neighbour are contiguous and fill the SIMD lanes.

mod block_csr;
mod element;
mod fused;
mod microkernel;
mod parallel;
mod pass;
mod single_channel;
mod sparse_products;

pub(crate) use self::{
    block_csr::BlockCsr,
    element::KernelFloat,
    pass::{FusedPass, LinearMap, PassShape},
    sparse_products::{find_row_maxima, multiply_contracting, multiply_expanding, sum_columns},
};
