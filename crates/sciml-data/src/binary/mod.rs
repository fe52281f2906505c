//! Binary array formats (NumPy, MATLAB, HDF5, netCDF, Parquet) and PLY.

mod cf;
mod cf_coordinates;
pub(crate) mod hdf5;
mod hdf5_array;
pub(crate) mod hdf5_writer;
pub(crate) mod mat;
mod mat_hdf5;
pub(crate) mod netcdf;
pub(crate) mod netcdf_writer;
pub(crate) mod npy;
pub(crate) mod npz;
pub(crate) mod parquet;
mod paths;
pub(crate) mod ply;
