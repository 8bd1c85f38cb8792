//! OpenCLIPER's files: its MAT container, its `.cfl` pair and its series of raw files. [`ScanFile`](crate::mri::ScanFile) reads
//! them.
//!
//! Their k-space has its origin at index 0, and their inverse FFT divides by N. It is converted on the way in and out, so that
//! the image is the same.

mod container;
mod dims;
mod origin;
mod output;
mod pair;
mod save;
mod series;
mod stored;
mod trajectories;

use std::path::{Path, PathBuf};

pub(crate) use self::save::image_writer;
pub use self::save::{save_image, save_scan, save_stored_scan};
use self::stored::Stored;
use super::contents::{FileContents, Recognised};
use crate::io::{File, Format};

/// Recognises a container or a pair. What they hold has no name.
pub(super) fn recognise(file: &File, name: Option<&str>) -> Recognised {
    match (file.format(), name) {
        (Format::Mat, None) => container::read(file).map(boxed),
        (Format::Cfl, None) => pair::read(file).map(boxed),
        _ => Ok(None),
    }
}

/// Recognises a raw series by the path of any of its files. What it holds has no name.
pub(super) fn recognise_series(path: &Path, name: Option<&str>) -> Recognised {
    if name.is_some() {
        return Ok(None);
    }
    series::read(path).map(boxed)
}

fn boxed(stored: Option<Stored>) -> Option<Box<dyn FileContents>> {
    Some(Box::new(stored?))
}

/// Whether the name of `path` is that of a file that is read along with another: the maps or the mask beside a pair, or any file of a
/// raw series but its first.
pub fn is_companion(path: impl AsRef<Path>) -> bool {
    let name = path.as_ref().file_name().unwrap_or_default().to_string_lossy();
    let is_beside_pair = pair::ENDINGS.iter().any(|ending| name.ends_with(ending));
    let is_in_series = name.ends_with(".raw") && name.contains("_coil") && name.contains("_frame");
    is_beside_pair || (is_in_series && !name.ends_with("_coil00_frame00.raw"))
}

/// The files that are read along with `path` if it is one of a pair or of a raw series: the maps, the mask and the whole series.
pub(crate) fn companions(path: impl AsRef<Path>) -> Vec<PathBuf> {
    let path = path.as_ref();
    match crate::io::bare_header(path) {
        Some((stem, _)) => pair::companions(&stem),
        None => series::files(path),
    }
}
