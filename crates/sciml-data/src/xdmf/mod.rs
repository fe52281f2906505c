//! XDMF 2 and 3: grids in XML, whose arrays are inline, in HDF5 files or in raw binary files.

mod document;
mod frames;
mod grid;

pub(crate) use frames::XdmfFile;
