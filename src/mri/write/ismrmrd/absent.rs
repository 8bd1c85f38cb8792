//! What stands in for the writers of ISMRMRD in a build without HDF5: each refuses, and says why.

use std::path::Path;

use super::to_ismrmrd::Drafted;
use crate::mri::read::readouts::MeasuredReadouts;
use crate::{Error, Result};

const REASON: &str = "ISMRMRD needs larmor's `hdf5` feature, which this build lacks";

/// Stands in for writing a scan's readouts.
pub(super) fn draft_readouts(path: &Path, _: &MeasuredReadouts, _: u64) -> Result<Drafted> {
    Err(Error::file(path, REASON))
}
