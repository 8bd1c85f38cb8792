//! Names for temporary files, such that the next attempt clears away the file of a writer that was killed.

use std::io;
use std::path::Path;

use super::temporary::Temporary;
use crate::io::common::folder_of;

/// Creates an empty temporary file in the folder of `target`.
pub(crate) fn temporary_beside(target: &Path) -> io::Result<Temporary> {
    #[cfg(target_os = "linux")]
    if let Some(claimed) = linux::claim_usual_name(target) {
        return Ok(claimed);
    }
    loop {
        let name = format!(".larmor-{}-{:016x}.part", std::process::id(), fastrand::u64(..));
        match Temporary::create(&folder_of(target).join(name)) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            outcome => return outcome,
        }
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::ffi::c_int;
    use std::os::fd::AsRawFd;
    use std::path::Path;
    use std::{fs, io};

    use crate::io::atomic::temporary::{Temporary, is_at, name_beside};

    /// Creates the temporary file under the one usual name that `target` has, or returns `None` if that is in use.
    ///
    /// A writer holds a lock on its file, so one that is not locked is a leftover, and is removed first.
    pub fn claim_usual_name(target: &Path) -> Option<Temporary> {
        // A cluster's locks may be seen only on the machine that took them.
        let host = fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
        let path = name_beside(target, &host, "part");
        if fs::symlink_metadata(&path).is_ok_and(|found| found.is_file()) {
            let leftover = fs::OpenOptions::new().write(true).open(&path).ok()?;
            if lock(&leftover, libc::F_WRLCK).is_err() || !is_at(&leftover, &path) {
                return None;
            }
            fs::remove_file(&path).ok()?;
        }

        let temporary = Temporary::create(&path).ok()?;
        // A shared lock, since on NFS any other would keep libhdf5 from reading the file.
        match lock(temporary.file()?, libc::F_RDLCK) {
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => {
                temporary.surrender();
                None
            }
            // Where the file system has no locks, nobody else gets one either.
            _ => temporary.is_in_place().then_some(temporary),
        }
    }

    /// Locks `file` until it is closed. This is a record lock, since libhdf5 uses `flock` on the same file.
    fn lock(file: &fs::File, kind: c_int) -> io::Result<()> {
        // SAFETY: `flock` is plain numbers, for which zeros mean the whole file, and the call only reads it.
        let status = unsafe {
            let whole = libc::flock { l_type: kind as _, ..std::mem::zeroed() };
            libc::fcntl(file.as_raw_fd(), libc::F_OFD_SETLK, &whole)
        };
        if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
    }
}
