//! The file formats, and the extensions that name them.

use std::fmt;
use std::path::Path;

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
}

impl Format {
    /// The format that saving to `path` would write. Without an extension, it is the stem of a `.cfl` pair.
    pub fn for_output(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match extension(path).as_deref() {
            Some("npy") => Ok(Self::Npy),
            Some("cfl" | "hdr") | None => Ok(Self::Cfl),
            Some("mat") => Ok(Self::Mat),
            Some("h5" | "hdf5" | "hdf" | "he5") => Ok(Self::Hdf5),
            Some("nii" | "nii.gz") => Ok(Self::Nifti),
            Some("raw" | "bin") => Ok(Self::Raw),
            Some("png") => Ok(Self::Png),
            Some("gif") => Ok(Self::Gif),
            _ => Err(Error::file(
                path,
                "the extension names no format that can be written; add or use .npy, .cfl, .mat, .h5, .nii, .nii.gz, .raw, .png or .gif",
            )),
        }
    }

    /// Whether a file holds several arrays, each by its name.
    pub fn has_names(self) -> bool {
        matches!(self, Self::Mat | Self::Hdf5)
    }
}

/// In lower case, and with the one before it if it is `gz`.
pub(super) fn extension(path: &Path) -> Option<String> {
    let last = path.extension()?.to_string_lossy().to_lowercase();
    match Path::new(path.file_stem()?).extension() {
        Some(inner) if last == "gz" => Some(format!("{}.gz", inner.to_string_lossy().to_lowercase())),
        _ => Some(last),
    }
}

/// The other file of a pair, in the same letter case.
pub(super) fn partner(path: &Path, extension: &str) -> std::path::PathBuf {
    let is_upper_case = path.extension().is_some_and(|own| own == "CFL" || own == "HDR" || own == "IMG");
    path.with_extension(if is_upper_case { extension.to_uppercase() } else { extension.to_owned() })
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Npy => "NumPy",
            Self::Cfl => "BART",
            Self::Mat => "MAT",
            Self::Hdf5 => "HDF5",
            Self::Nifti => "NIfTI",
            Self::Raw => "raw",
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Gif => "GIF",
        })
    }
}
