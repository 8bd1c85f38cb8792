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

// The layers, of which each uses only those above it:
//
// | folder               | its job                                                                   |
// | -------------------- | ------------------------------------------------------------------------- |
// | `common`             | shared types: entries, options, limits, selections, faults                |
// | `bytes`, `atomic`    | reading, inflating and converting bytes; files that appear whole or never |
// | `interface`          | what a format has to give, and the parts that formats are built from      |
// | `formats`            | one module for each format, and the table of them all                     |
// | `reading`            | `open`, `File` and `Variable`, which know a format only by that table     |
// | `writing`            | `Writer` and `BlockWriter`, which also know it only so                    |
// | `one_array`, `split` | `load` and `save`; sharing files and records among processes              |

mod atomic;
mod bytes;
mod common;
mod formats;
mod interface;
mod one_array;
mod reading;
pub mod split;
mod writing;

pub use atomic::Drafts;
#[cfg(feature = "dicom")]
pub(crate) use atomic::{DraftFolder, FolderKind};
pub(crate) use bytes::Section;
pub use common::{Attribute, Content, Entry, Geometry, Limits, MatVersion, Pending, SaveOptions, prefetch};
pub(crate) use common::{Fault, joined};
pub use formats::Format;
pub(crate) use formats::bare_header;
pub(crate) use interface::Spool;
pub use one_array::{load, load_any, load_in_background, save, save_in_background};
pub use reading::{Class, File, Raw, Variable, assemble_images, open, open_with};
pub use writing::{BlockWriter, Writer};
pub(crate) use writing::{ReadBlock, UntypedBlockWriter};
#[cfg(feature = "hdf5")]
pub(crate) use {common::FileResult, formats::Hdf5Draft, formats::open_hdf5};
