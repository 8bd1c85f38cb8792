//! Temporary files that the next attempt clears away if their writer was killed.

use std::fs;
use std::io;
use std::path::Path;

use tempfile::NamedTempFile;

use super::drafts::folder_of;

/// A new, empty file in the folder of `target`.
pub(super) fn temporary_beside(target: &Path) -> io::Result<NamedTempFile> {
    #[cfg(target_os = "linux")]
    if let Some(claimed) = claim_usual_name(target) {
        return Ok(claimed);
    }
    tempfile::Builder::new().prefix(".larmor-").suffix(".part").make_in(folder_of(target), create)
}

/// With a new file's usual permissions, and errors that do not name the temporary file.
fn create(path: &Path) -> io::Result<fs::File> {
    fs::OpenOptions::new().read(true).write(true).create_new(true).open(path)
}

/// Each target has one usual temporary name, which its writer holds a lock on. One that is not locked is a leftover.
#[cfg(target_os = "linux")]
fn claim_usual_name(target: &Path) -> Option<NamedTempFile> {
    let mut checksum = flate2::Crc::new();
    checksum.update(target.file_name()?.as_encoded_bytes());
    let path = folder_of(target).join(format!(".larmor-{:08x}.part", checksum.sum()));
    if fs::symlink_metadata(&path).is_ok_and(|found| found.is_file()) {
        let leftover = fs::OpenOptions::new().write(true).open(&path).ok()?;
        (lock(&leftover) && is_at(&leftover, &path)).then(|| fs::remove_file(&path).ok())??;
    }
    let file = create(&path).ok()?;
    // Where the file system has no locks, nobody else gets one either.
    lock(&file);
    is_at(&file, &path).then(|| Some(NamedTempFile::from_parts(file, tempfile::TempPath::try_from_path(path).ok()?)))?
}

/// A record lock, since libhdf5 uses `flock` on the same file. It lasts until the file is closed.
#[cfg(target_os = "linux")]
fn lock(file: &fs::File) -> bool {
    use std::os::fd::AsRawFd;
    // SAFETY: `flock` is plain numbers, for which zeros mean the whole file, and the call only reads it.
    unsafe {
        let whole = libc::flock { l_type: libc::F_WRLCK as _, ..std::mem::zeroed() };
        libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &whole) == 0
    }
}

/// Whether `path` still names `file`.
#[cfg(unix)]
pub(super) fn is_at(file: &fs::File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(file.metadata()) == identity(fs::symlink_metadata(path))
}

#[cfg(not(unix))]
pub(super) fn is_at(_: &fs::File, path: &Path) -> bool {
    path.is_file()
}
