//! Opening files by any name and on any file system. The `hdf5` crate's own calls take only names in UTF-8.

use std::ffi::{CString, c_uint};
use std::path::{Path, PathBuf};

use hdf5::plist::{FileAccess, FileCreate};
use hdf5::sync::sync;
use hdf5::{File, Location, h5check};
use hdf5_sys::h5f::{self, H5F_ACC_RDONLY, H5F_ACC_RDWR, H5F_ACC_TRUNC};
use hdf5_sys::h5p::H5P_DEFAULT;

use super::errors::is_locked_by_another;
use crate::io::atomic::hold_off_interrupts;

/// Opens `path` for reading. Its lock tells of a program that is writing to it, but many cluster file systems have no
/// locks.
pub(crate) fn open_to_read(path: &Path) -> hdf5::Result<File> {
    match open(path, H5F_ACC_RDONLY, None) {
        Err(error) if !is_locked_by_another(&error) => open(path, H5F_ACC_RDONLY, Some(&without_locks()?)),
        outcome => outcome,
    }
}

/// Opens a draft to change it. It takes no lock, as nobody else knows it.
pub(super) fn open_draft(path: &Path) -> hdf5::Result<File> {
    open(path, H5F_ACC_RDWR, Some(&without_locks()?))
}

/// Makes a draft an empty HDF5 file, which starts after `user_block_bytes`.
pub(super) fn create_draft(path: &Path, user_block_bytes: u64) -> hdf5::Result<File> {
    let name = c_name(path)?;
    let creation = FileCreate::build().userblock(user_block_bytes).finish()?;
    let access = without_locks()?;
    sync(|| {
        // This would bring back a draft that an interrupt has just removed.
        let _uninterrupted = hold_off_interrupts();
        // SAFETY: the name ends with a zero, and nothing else owns the new identifier.
        unsafe { hdf5::from_id(h5check(h5f::H5Fcreate(name.as_ptr(), H5F_ACC_TRUNC, creation.id(), access.id()))?) }
    })
}

/// The path of the file that `object` is in.
pub(super) fn path_of(object: &Location) -> hdf5::Result<PathBuf> {
    let name = sync(|| {
        // SAFETY: without a buffer it writes nothing.
        let len = h5check(unsafe { h5f::H5Fget_name(object.id(), std::ptr::null_mut(), 0) })? as usize;
        let mut name = vec![0u8; len + 1];
        // SAFETY: the buffer is passed with its length.
        h5check(unsafe { h5f::H5Fget_name(object.id(), name.as_mut_ptr().cast(), name.len()) })?;
        name.truncate(len);
        hdf5::Result::<_>::Ok(name)
    })?;
    #[cfg(unix)]
    let name: std::ffi::OsString = std::os::unix::ffi::OsStringExt::from_vec(name);
    #[cfg(not(unix))]
    let name = String::from_utf8_lossy(&name).into_owned();
    Ok(name.into())
}

/// Opens `path` with libhdf5's `flags`, and with its default settings unless `access` gives others.
fn open(path: &Path, flags: c_uint, access: Option<&FileAccess>) -> hdf5::Result<File> {
    let name = c_name(path)?;
    let access = access.map_or(H5P_DEFAULT, |access| access.id());
    // SAFETY: the name ends with a zero, and nothing else owns the new identifier.
    sync(|| unsafe { hdf5::from_id(h5check(h5f::H5Fopen(name.as_ptr(), flags, access))?) })
}

fn without_locks() -> hdf5::Result<FileAccess> {
    FileAccess::build().file_locking(false).finish()
}

/// The bytes of `path` as a C string.
fn c_name(path: &Path) -> hdf5::Result<CString> {
    CString::new(path.as_os_str().as_encoded_bytes()).map_err(|_| "its name holds a zero byte".into())
}
