//! The names of the formats that describe their own scans.

use std::fmt;

/// Whose conventions a [`ScanFile`](crate::mri::ScanFile) has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// ISMRMRD's HDF5 file of readouts or of images. K-space has the axes `x,y,z,coil,map,echo,set,time,rep,slice`, with
    /// `sample,shot` in place of `y,z` if it is not Cartesian. A contrast is an `echo`, and a phase is a `time`.
    Ismrmrd,
    /// fastMRI's HDF5 file, with the axes `slice,[coil,]x,y`.
    FastMri,
    /// OpenCLIPER's MAT container, with the axes `y,x,[z,][coil,][time]`, or its `.cfl` pair or raw series, with `x` first.
    OpenCliper,
    /// Siemens' raw data, the `.dat` file of VB, VD, VE or XA. Its k-space has the axes that [`Self::Ismrmrd`] lists.
    Twix,
}

impl Dialect {
    /// Whether its k-space is assembled from readouts, and so has the axes that [`Self::Ismrmrd`] lists. The others store an array.
    pub(crate) fn is_made_of_readouts(self) -> bool {
        !matches!(self, Self::FastMri | Self::OpenCliper)
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ismrmrd => "ISMRMRD",
            Self::FastMri => "fastMRI",
            Self::OpenCliper => "OpenCLIPER",
            Self::Twix => "Siemens twix",
        })
    }
}
