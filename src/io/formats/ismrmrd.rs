//! ISMRMRD as an output. It holds readouts or images with their headers, which `mri::write` makes. As an input it is HDF5.

use std::path::Path;

use crate::io::common::{FileResult, refuse};
use crate::io::interface::{Description, DraftedArray, NewArray, Writing};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "ISMRMRD",
    extensions: &["mrd"],
    writing: Writing::OneArray(refuse_bare_array),
    ..Description::BASIC
};

fn refuse_bare_array(_: &Path, _: &NewArray) -> FileResult<DraftedArray> {
    refuse!("ISMRMRD holds a scan's readouts or the images that are reconstructed from one, and no bare array; use .h5")
}
