//! The one table of formats. All that differs between them is in the description that each one's module gives.

use std::fmt;
use std::path::Path;

use crate::io::common::extension_of;
use crate::io::interface::Description;
use crate::{Error, Result};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`.
    Npy,
    /// BART's pair of `.cfl` and `.hdr`.
    Cfl,
    /// MATLAB's `.mat`, of any version.
    Mat,
    /// HDF5: `.h5` or `.hdf5`.
    Hdf5,
    /// NIfTI: `.nii` or `.nii.gz`.
    Nifti,
    /// Numbers without a header: `.raw` or `.bin`.
    Raw,
    /// A PNG picture.
    Png,
    /// A JPEG picture, which is only read.
    Jpeg,
    /// A GIF animation, which is only written.
    Gif,
    /// NumPy's `.npz`, a zip archive of named arrays.
    Npz,
    /// ISMRMRD's `.mrd`, which takes a scan's readouts or its images, and no bare array. A file that is read is [`Self::Hdf5`].
    Ismrmrd,
}

/// Every format with its description. Where two recognise a file by the same kind of evidence, the earlier wins.
pub(super) static FORMATS: &[(Format, Description)] = &[
    (Format::Npy, super::npy::DESCRIPTION),
    (Format::Npz, super::npz::DESCRIPTION),
    (Format::Nifti, super::nifti::DESCRIPTION),
    (Format::Cfl, super::cfl::DESCRIPTION),
    (Format::Mat, super::mat::DESCRIPTION),
    (Format::Hdf5, super::hdf5::DESCRIPTION),
    (Format::Ismrmrd, super::ismrmrd::DESCRIPTION),
    (Format::Raw, super::raw::DESCRIPTION),
    (Format::Png, super::pictures::png::DESCRIPTION),
    (Format::Jpeg, super::pictures::jpeg::DESCRIPTION),
    (Format::Gif, super::pictures::gif::DESCRIPTION),
];

/// The formats that the message about an unknown input suggests.
pub(super) const SUGGESTED_INPUTS: &str = "MAT, HDF5, .npy, .npz, .cfl, NIfTI, PNG and JPEG";
/// The extensions that the message about an unknown output suggests.
const SUGGESTED_OUTPUTS: &str = ".npy, .npz, .cfl, .mat, .h5, .mrd, .nii, .nii.gz, .raw, .png or .gif";

impl Format {
    /// The format that saving to `path` would write. A path without an extension is the stem of a `.cfl` pair.
    ///
    /// # Errors
    /// If the extension names no format that can be written.
    pub fn for_output(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let Some(extension) = extension_of(path) else { return Ok(Self::Cfl) };
        for (format, description) in FORMATS {
            if description.extensions.contains(&extension.as_str()) {
                return Ok(*format);
            }
        }
        if extension == "dcm" {
            return Err(Error::file(path, "DICOM is written as a folder of files; name a folder, and add --dicom"));
        }
        let reason = format!("the extension names no format that can be written; add or use {SUGGESTED_OUTPUTS}");
        Err(Error::file(path, reason))
    }

    /// Whether a file holds several arrays, each by its name.
    pub fn has_names(self) -> bool {
        self.description().naming.is_some()
    }

    pub(crate) fn description(self) -> &'static Description {
        let (_, description) = FORMATS.iter().find(|(format, _)| *format == self).expect("the table has every format");
        description
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.description().name)
    }
}
