//! What stands in for HDF5 in a build without it.

use std::path::Path;

use super::Limits;
use super::fault::{Parsed, refuse};
use super::reader::Listing;
use super::section::Section;
use super::sink::Sink;

pub(super) use self::{list as list_mat, sink as mat_sink};

const REASON: &str = "HDF5 and MAT 7.3 need larmor's `hdf5` feature, which this build lacks";

pub(super) fn list(_: &Path, _: Section, _: &Limits) -> Parsed<Listing> {
    refuse!("{REASON}")
}

pub(super) fn sink(_: &Path, _: bool) -> Parsed<Box<dyn Sink>> {
    refuse!("{REASON}")
}
