//! One module for each format, and the table of them all.
//!
//! `matlab` and `matlab_text` have what the versions of MAT share, and `libhdf5` does the work for both HDF5 and MAT 7.3.

mod cfl;
mod foreign;
mod hdf5;
mod ismrmrd;
#[cfg_attr(not(feature = "hdf5"), path = "libhdf5/absent.rs")]
mod libhdf5;
mod mat;
mod matlab;
mod matlab_text;
mod nifti;
mod npy;
mod npz;
mod pictures;
mod raw;
mod recognise;
mod table;

pub(crate) use cfl::bare_header;
pub(crate) use foreign::foreign_hdf5;
#[cfg(feature = "hdf5")]
pub(crate) use libhdf5::{Hdf5Draft, open_to_read as open_hdf5};
pub(crate) use recognise::recognise_and_list;
pub use table::Format;
