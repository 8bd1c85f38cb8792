//! What stands in for ISMRMRD's tables in a build without HDF5.

use std::path::Path;

use super::records::{Head, ImageHead};
use crate::{Error, Result};

pub(super) enum Table {}

pub(super) type Visitor<'a> = &'a mut dyn FnMut(usize, &[f32]) -> Result<()>;

impl Table {
    pub fn open(_: &Path, _: &str) -> Result<Self> {
        Err(Error::invalid("ISMRMRD needs larmor's `hdf5` feature, which this build lacks"))
    }

    pub fn heads(&self) -> Result<Vec<Head>> {
        match *self {}
    }

    pub fn image_heads(&self) -> Result<Vec<ImageHead>> {
        match *self {}
    }

    pub fn samples(&self, _: &[usize], _: Visitor) -> Result<()> {
        match *self {}
    }

    pub fn trajectories(&self, _: &[usize], _: Visitor) -> Result<()> {
        match *self {}
    }
}
