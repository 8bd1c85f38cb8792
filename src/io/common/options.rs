//! How an array is saved.

use std::time::Duration;

use super::geometry::Geometry;
use crate::{Error, Order, Result, SyncSource};

/// The version of a MAT file that is written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MatVersion {
    /// Uncompressed, which MATLAB calls `-v6`. A variable has less than 2 GiB.
    V5,
    /// Version 5 with each variable deflated, which MATLAB calls `-v7`. A variable has less than 2 GiB.
    V7,
    /// HDF5, for variables of any size.
    V7_3,
}

impl std::str::FromStr for MatVersion {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim_start_matches('v') {
            "5" | "6" => Ok(Self::V5),
            "7" => Ok(Self::V7),
            "7.3" => Ok(Self::V7_3),
            _ => Err(Error::invalid("the MAT versions that are written are 5, 7 and 7.3")),
        }
    }
}

/// Settings for [`Writer::write_with`](crate::io::Writer::write_with). Writing fails if it is asked for a kind of
/// storage that the format lacks, such as chunks in a `.npy`.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SaveOptions {
    pub(crate) source: Option<SyncSource>,
    pub(crate) chunk: Option<Vec<usize>>,
    pub(crate) deflate: Option<u8>,
    pub(crate) order: Option<Order>,
    pub(crate) big_endian: bool,
    pub(crate) geometry: Option<Geometry>,
    pub(crate) frame_time: Option<Duration>,
}

impl SaveOptions {
    /// Takes the data from this copy on the device. Writing fails if that copy is stale or absent.
    pub fn source(self, source: SyncSource) -> Self {
        Self { source: Some(source), ..self }
    }

    /// Stores an HDF5 or MAT 7.3 dataset in chunks of `shape`, clipped to the dataset's.
    pub fn chunk(self, shape: &[usize]) -> Self {
        Self { chunk: Some(shape.to_vec()), ..self }
    }

    /// Compresses at `level`, from 0 to 9. HDF5 and MAT 7.3 are otherwise uncompressed, and get chunks of about 1 MB if
    /// none are given. MAT 7 and `.nii.gz` otherwise have level 3, and a `.npz` is otherwise uncompressed.
    pub fn deflate(self, level: u8) -> Self {
        Self { deflate: Some(level), ..self }
    }

    /// The order of a raw file, which is otherwise row-major, or of a `.npy` or `.npz`, which otherwise has the array's.
    pub fn order(self, order: Order) -> Self {
        Self { order: Some(order), ..self }
    }

    /// Whether a raw file has the most significant byte first.
    pub fn big_endian(self, big_endian: bool) -> Self {
        Self { big_endian, ..self }
    }

    /// The voxel size and the orientation, which only NIfTI keeps.
    pub fn geometry(self, geometry: Geometry) -> Self {
        Self { geometry: Some(geometry), ..self }
    }

    /// How long a GIF shows each frame, in hundredths of a second: 100 ms by default.
    pub fn frame_time(self, time: Duration) -> Self {
        Self { frame_time: Some(time), ..self }
    }
}
