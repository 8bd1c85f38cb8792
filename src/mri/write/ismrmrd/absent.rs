//! What stands in for the writers of ISMRMRD in a build without HDF5: each refuses, and says why.

use std::path::Path;

use super::save_ismrmrd::Drafted;
use super::series::{Series, SeriesWriter};
use crate::mri::read::readouts::MeasuredReadouts;
use crate::{Error, Result};

const REASON: &str = "ISMRMRD needs larmor's `hdf5` feature, which this build lacks";

/// Stands in for writing a scan's readouts.
pub(super) fn draft_readouts(path: &Path, _: &MeasuredReadouts, _: u64) -> Result<Drafted> {
    Err(Error::file(path, REASON))
}

/// Stands in for starting a series of images.
pub(super) fn begin_images(path: &Path, _: Series) -> Result<Box<dyn SeriesWriter>> {
    Err(Error::file(path, REASON))
}
