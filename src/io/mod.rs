//! Reading and writing arrays.
//!
//! An array keeps the shape and the indices that it had in the tool that wrote it. Loading transposes nothing: the
//! strides say whether memory is row- or column-major. Inputs are recognised by content, and outputs by extension.
//!
//! ```
//! use larmor::{Complex32, NDArray, io};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("ramp.npy");
//! io::save(&path, &NDArray::from_fn([2, 3], |i| i[1] as i16)?)?;
//! let widened: NDArray<Complex32> = io::load(&path)?;
//! assert_eq!(widened.host()?[[1, 2]], Complex32::new(2.0, 0.0));
//! # Ok::<(), larmor::Error>(())
//! ```

mod cfl;
mod decode;
mod drafts;
mod encode;
mod entry;
mod fault;
mod file;
mod format;
mod mat;
mod npy;
mod packed;
mod png;
mod section;

use std::path::Path;

pub use drafts::Drafts;
pub use entry::{Content, Entry};
pub use file::{File, open};
pub use format::Format;

use crate::{AnyArray, ArrayRef, Element, NDArray, Result};

/// The one numeric array of a file, widened to `T` if need be. See [`File::read`].
pub fn load<T: Element>(path: impl AsRef<Path>) -> Result<NDArray<T>> {
    let file = open(path)?;
    file.read(&file.sole_array()?.name)
}

/// The one numeric array of a file, with the type that it has there.
pub fn load_any(path: impl AsRef<Path>) -> Result<AnyArray> {
    let file = open(path)?;
    file.read_any(&file.sole_array()?.name)
}

/// Saves `array` in the format that the extension names, downloading it first if the host's copy is stale.
///
/// The file appears whole or not at all, and a failure leaves an earlier one as it was. A `.cfl` holds only
/// single-precision complex numbers, so other types are rounded, and a value beyond their range is an error. A
/// `.png` takes `u8` pixels, such as [`Picture::render`](crate::picture::Picture::render) gives.
pub fn save<T: Element>(path: impl AsRef<Path>, array: &ArrayRef<T>) -> Result<()> {
    let mut drafts = Drafts::default();
    drafts.array(path, array)?;
    drafts.publish()
}
