//! What stands in for libhdf5 in a build without it: each function refuses, and says why.

use std::path::Path;

use crate::io::common::{FileResult, refuse};
use crate::io::interface::{InputFile, Listing, Sink};

const REASON: &str = "HDF5 and MAT 7.3 need larmor's `hdf5` feature, which this build lacks";

pub(super) fn list(_: InputFile) -> FileResult<Listing> {
    refuse!("{REASON}")
}

pub(super) fn sink(_: &Path, _: bool) -> FileResult<Box<dyn Sink>> {
    refuse!("{REASON}")
}

pub(super) fn list_mat(_: InputFile) -> FileResult<Listing> {
    refuse!("{REASON}")
}

pub(super) fn mat_sink(_: &Path, _: bool) -> FileResult<Box<dyn Sink>> {
    refuse!("{REASON}")
}
