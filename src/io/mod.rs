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

mod attribute;
mod background;
mod block_writer;
mod cfl;
mod claim;
mod computed;
mod decode;
mod deflate;
mod drafts;
mod encode;
mod entry;
mod fault;
mod file;
mod format;
#[cfg_attr(not(feature = "hdf5"), path = "hdf5/absent.rs")]
mod hdf5;
mod images;
#[cfg(unix)]
mod interrupt;
mod limits;
mod locks;
mod mat;
mod nifti;
mod npy;
mod options;
mod packed;
mod pictures;
mod raw;
mod reader;
mod recognise;
mod relay;
mod revision;
mod section;
mod selection;
mod sink;
mod slabs;
mod source;
pub mod split;
mod stamp;
mod temporary;
mod variable;
mod writer;

use std::path::Path;

#[cfg(feature = "hdf5")]
pub(crate) use self::hdf5::open_to_read as open_hdf5;
pub use attribute::Attribute;
pub(crate) use background::joined;
pub use background::{Pending, load_in_background, prefetch, save_in_background};
pub use block_writer::BlockWriter;
pub(crate) use block_writer::Filling;
pub(crate) use cfl::bare_header;
pub use drafts::Drafts;
pub use entry::{Content, Entry};
pub use file::File;
pub use format::Format;
pub use images::assemble_images;
pub use limits::Limits;
pub use nifti::Geometry;
pub use options::{MatVersion, SaveOptions};
pub use raw::Raw;
pub use recognise::{open, open_with};
pub(crate) use relay::ReadBlock;
pub use variable::{Class, Variable};
pub use writer::Writer;

use crate::{AnyArray, ArrayRef, Element, NDArray, Result};

/// The one numeric array of a file, widened to `T` if need be. See [`Variable::read`].
pub fn load<T: Element>(path: impl AsRef<Path>) -> Result<NDArray<T>> {
    open(path)?.sole_variable()?.read()
}

/// The one numeric array of a file, with the type that it has there.
pub fn load_any(path: impl AsRef<Path>) -> Result<AnyArray> {
    open(path)?.sole_variable()?.read_any()
}

/// Saves `array` in the format that the extension names, downloading it first if the host's copy is stale. A [`Writer`]
/// takes names, options and more arrays.
///
/// The file appears whole or not at all, a failure leaves an earlier one as it was, and a read-only one is refused. A `.cfl`
/// holds only single-precision complex numbers, so other types are rounded, and a value beyond their range is an error. A
/// `.png` or `.gif` takes pixels, such as a [`Picture`](crate::picture::Picture) gives.
pub fn save<T: Element>(path: impl AsRef<Path>, array: &ArrayRef<T>) -> Result<()> {
    let mut file = Writer::create(path)?;
    file.write("", array)?;
    file.finish()
}
