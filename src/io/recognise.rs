//! Telling a file's format from its content.

use std::path::Path;

use super::fault::{Parsed, refuse};
use super::format::extension;
use super::reader::Listing;
use super::section::Section;
use super::source::{Source, Wrapping};
use super::{File, Format, Limits, cfl, hdf5, mat, nifti, npy, pictures};
use crate::Result;

const HDF5_SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Opens a file and lists its variables, without loading them. A `.cfl` pair goes by either file, or by its stem.
pub fn open(path: impl AsRef<Path>) -> Result<File> {
    open_with(path, Limits::default())
}

/// [`open`] with other limits than the usual.
pub fn open_with(path: impl AsRef<Path>, limits: Limits) -> Result<File> {
    let path = path.as_ref();
    let header = cfl::header_beside(path).filter(|header| !path.is_file() && header.is_file());
    let (format, listing) = list(header.as_deref().unwrap_or(path), &limits).map_err(|fault| fault.at(path))?;
    Ok(File::new(path, format, listing, limits))
}

fn list(path: &Path, limits: &Limits) -> Parsed<(Format, Listing)> {
    let whole = Section::open(path)?;
    let (head, extension) = (whole.head(4096)?, extension(path).unwrap_or_default());
    // Data without a header of their own could match a short mark by chance, so only the long ones come before them.
    Ok(match &head[..] {
        _ if head.starts_with(npy::MAGIC) => (Format::Npy, npy::list(whole)?),
        _ if head.starts_with(pictures::PNG_SIGNATURE) => (Format::Png, pictures::list_png(whole)?),
        _ if head.starts_with(HDF5_SIGNATURE) => (Format::Hdf5, hdf5::list(path, whole, limits)?),
        _ if head.starts_with(b"MATLAB") && mat::has_header(&head) => (Format::Mat, mat::list(path, whole, limits)?),
        _ if extension == "cfl" => (Format::Cfl, cfl::list(&super::format::partner(path, "hdr"))?),
        _ if let Some(header) = nifti::header_beside(path) => (Format::Nifti, nifti::list(&header, limits)?),
        [] => refuse!("the file is empty"),
        _ if nifti::has_header(&head) => (Format::Nifti, nifti::list(path, limits)?),
        _ if mat::has_header(&head) => (Format::Mat, mat::list(path, whole, limits)?),
        _ if has_user_block(&whole)? => (Format::Hdf5, hdf5::list(path, whole, limits)?),
        [0xff, 0xd8, 0xff, ..] => (Format::Jpeg, pictures::list_jpeg(whole)?),
        [0x1f, 0x8b, 8, ..] if nifti::has_header(&Source::new(whole.clone(), Wrapping::Gzip, limits).head(540)?) => {
            (Format::Nifti, nifti::list(path, limits)?)
        }
        _ if cfl::is_header(&head) || extension == "hdr" => (Format::Cfl, cfl::list(path)?),
        _ if mat::is_version_4(&head) => (Format::Mat, mat::list_version_4(whole, limits)?),
        _ => refuse!("{}", why_not(&head)),
    })
}

/// HDF5 lets anything stand before its signature, up to a power of two from 512.
fn has_user_block(whole: &Section) -> Parsed<bool> {
    for offset in (9..63).map(|power| 1 << power).take_while(|&offset| offset < whole.len()) {
        if whole.after(offset).head(8)? == HDF5_SIGNATURE {
            return Ok(true);
        }
    }
    Ok(false)
}

fn why_not(head: &[u8]) -> String {
    let kind = match head {
        [b'M', b'A', b'T', b'L', b'A', b'B', ..] => return "the MAT header is truncated or damaged".into(),
        _ if head.starts_with(b"# Created by Octave") => {
            return "it is in Octave's text format; save it with -v7".into();
        }
        _ if head.starts_with(b"version https://git-lfs") => {
            return "it is a Git LFS pointer, not the file itself".into();
        }
        [b'P', b'K', 3, 4, ..] => "a zip archive, such as .npz, so unpack it first",
        [0x1f, 0x8b, ..] => "compressed with gzip and is not NIfTI, so unpack it first",
        [b'G', b'I', b'F', b'8', ..] => "a GIF, which is only written",
        _ if head.get(128..132) == Some(b"DICM") => "a DICOM file",
        _ => "in no known format",
    };
    format!(
        "it is {kind}; larmor reads MAT, HDF5, .npy, .cfl, NIfTI, PNG and JPEG, and raw data if given their shape and type"
    )
}
