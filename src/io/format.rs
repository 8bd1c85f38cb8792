//! The file formats, and telling them apart.

use std::fmt;
use std::path::Path;

use super::fault::{Parsed, refuse};
use super::{cfl, mat, npy};
use crate::{Error, Result};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`.
    Npy,
    /// BART's pair of `.cfl` and `.hdr`.
    Cfl,
    /// MATLAB's `.mat`, versions 5 to 7.
    Mat,
    /// A PNG picture.
    Png,
}

impl Format {
    /// The format that saving to `path` would write. Without an extension, it is the stem of a `.cfl` pair.
    pub fn for_output(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
            Some("npy") => Ok(Self::Npy),
            Some("cfl" | "hdr") | None => Ok(Self::Cfl),
            Some("png") => Ok(Self::Png),
            _ => Err(Error::file(path, "the extension names no format that can be written; use .npy, .cfl or .png")),
        }
    }

    /// The format of a file that starts with `head`.
    pub(super) fn of_content(head: &[u8]) -> Parsed<Self> {
        let name = match head {
            [] => refuse!("the file is empty"),
            _ if head.starts_with(npy::MAGIC) => return Ok(Self::Npy),
            _ if mat::has_header(head) => return Ok(Self::Mat),
            _ if cfl::is_header(head) => return Ok(Self::Cfl),
            [b'M', b'A', b'T', b'L', b'A', b'B', ..] => refuse!("the MAT header is truncated or damaged"),
            [0x89, b'H', b'D', b'F', ..] => "an HDF5 file",
            [0x89, b'P', b'N', b'G', ..] => "a PNG picture",
            [b'P', b'K', 3, 4, ..] => "a zip archive, such as .npz",
            [0, 0, 0, 0, ..] | [0, 0, 3 | 4, ..] if head.len() > 20 => "in no known format, or a MAT file of version 4",
            _ => "in no known format",
        };
        refuse!("it is {name}; larmor reads .npy, .cfl, and .mat of versions 5 to 7")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Npy => "NumPy",
            Self::Cfl => "BART",
            Self::Mat => "MAT",
            Self::Png => "PNG",
        })
    }
}
