//! What stands in for ISMRMRD's tables in a build without HDF5.
//!
//! An ISMRMRD file has a table with a row for each readout or image: its header, which is called its head, and its data. `table.rs` reads
//! those through HDF5. This file has the same functions, so that their callers compile, and refuses to open any table.

use std::path::Path;

use super::records::{Head, ImageHead, Timing};
use crate::mri::read::readouts::RowVisitor;
use crate::{Error, Result};

/// No table can be opened, so this type has no values. `match *self {}` tells the compiler that a method can never be called.
pub(super) enum Table {}

impl Table {
    /// Always fails, with an error that names the missing feature.
    pub fn open(_: &Path, _: &str) -> Result<Self> {
        Err(Error::invalid("ISMRMRD needs larmor's `hdf5` feature, which this build lacks"))
    }

    /// Stands in for decoding each readout's header.
    pub fn heads<T>(&self, _: fn(&Head, &Timing) -> T) -> Result<Vec<T>> {
        match *self {}
    }

    /// Stands in for reading each image's header.
    pub fn image_heads(&self) -> Result<Vec<ImageHead>> {
        match *self {}
    }

    /// Stands in for reading the samples of some rows.
    pub fn samples(&self, _: &[usize], _: RowVisitor) -> Result<()> {
        match *self {}
    }

    /// Stands in for reading the trajectories of some rows.
    pub fn trajectories(&self, _: &[usize], _: RowVisitor) -> Result<()> {
        match *self {}
    }
}
