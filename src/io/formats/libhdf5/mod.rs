//! Reading and writing HDF5 and MAT 7.3. libhdf5 parses the files; plain and deflated data are read and written here, on
//! several threads. A build without the `hdf5` feature has `absent.rs` in place of this module.

mod attributes;
mod dataset;
mod draft;
mod errors;
mod filters;
mod mat_file;
mod open;
mod outside_storage;
mod pieces;
mod sys;
mod target;
mod tree;
mod types;
mod write;

pub(crate) use self::draft::Hdf5Draft;
pub(super) use self::mat_file::list as list_mat;
pub(crate) use self::open::open_to_read;
pub(super) use self::tree::list;
pub(super) use self::write::{mat_sink, sink};
