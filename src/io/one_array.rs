//! Loading and saving a file of one array in a single call.

use std::path::{Path, PathBuf};

use crate::io::common::Pending;
use crate::io::reading::open;
use crate::io::writing::Writer;
use crate::{AnyArray, ArrayRef, Element, NDArray, Result};

/// Loads the one numeric array of a file, widened to `T` if need be.
///
/// # Errors
/// If [`open`] fails, the file has no numeric array or several, or [`Variable::read`](crate::io::Variable::read) fails,
/// as when `T` does not hold every value of the stored type.
pub fn load<T: Element>(path: impl AsRef<Path>) -> Result<NDArray<T>> {
    open(path)?.sole_variable()?.read()
}

/// Loads the one numeric array of a file, with the type that it has there.
///
/// # Errors
/// If [`open`] fails, the file has no numeric array or several, or the array is damaged or does not fit in memory.
pub fn load_any(path: impl AsRef<Path>) -> Result<AnyArray> {
    open(path)?.sole_variable()?.read_any()
}

/// Saves `array` in the format that the extension names, downloading it first if the host's copy is stale. A [`Writer`]
/// takes names, options and more arrays.
///
/// The file appears whole or not at all, a failure leaves an earlier one as it was, and a read-only one is refused. A
/// `.cfl` holds only single-precision complex numbers, so other types are rounded, and a value beyond their range is an
/// error. A `.png` or `.gif` takes pixels, such as a [`Picture`](crate::picture::Picture) gives.
///
/// # Errors
/// If the extension names no format that can be written, the format cannot hold the array's shape or type, the download
/// fails, or the file is read-only or cannot be written.
pub fn save<T: Element>(path: impl AsRef<Path>, array: &ArrayRef<T>) -> Result<()> {
    let mut file = Writer::create(path)?;
    file.write("", array)?;
    file.finish()
}

/// Starts [`load`] on another thread.
///
/// # Panics
/// If the system cannot start a thread.
///
/// # Examples
/// ```no_run
/// use larmor::{Complex32, io};
/// let next = io::load_in_background::<Complex32>("second.npy");
/// let image = io::load::<Complex32>("first.npy")?.ifft_centered(&[0, 1])?;
/// let saving = io::save_in_background("first_image.npy", image);
/// let second = next.wait()?;
/// saving.wait()?;
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn load_in_background<T: Element>(path: impl Into<PathBuf>) -> Pending<NDArray<T>> {
    let path = path.into();
    Pending::start(|| load(path))
}

/// Starts [`save`] on another thread, which gives the array back at the end.
///
/// # Panics
/// If the system cannot start a thread.
pub fn save_in_background<T: Element>(path: impl Into<PathBuf>, array: NDArray<T>) -> Pending<NDArray<T>> {
    let path = path.into();
    Pending::start(|| {
        save(path, &array)?;
        Ok(array)
    })
}
