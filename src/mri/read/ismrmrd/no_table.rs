//! What stands in for ISMRMRD's tables in a build without HDF5.

use std::path::Path;

use super::records::{Head, ImageHead, Timing};
use crate::mri::read::readouts::RowVisitor;
use crate::{Error, Result};

/// No table can be opened, so this type has no values.
pub(super) enum Table {}

impl Table {
    pub fn open(_: &Path, _: &str) -> Result<Self> {
        Err(Error::invalid("ISMRMRD needs larmor's `hdf5` feature, which this build lacks"))
    }

    pub fn heads<T>(&self, _: fn(&Head, &Timing) -> T) -> Result<Vec<T>> {
        match *self {}
    }

    pub fn image_heads(&self) -> Result<Vec<ImageHead>> {
        match *self {}
    }

    pub fn samples(&self, _: &[usize], _: RowVisitor) -> Result<()> {
        match *self {}
    }

    pub fn trajectories(&self, _: &[usize], _: RowVisitor) -> Result<()> {
        match *self {}
    }
}
