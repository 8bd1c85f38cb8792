//! A folder of files that appears whole or not at all.
//!
//! An earlier folder of its name is replaced only if all that it holds is of the kind that the writer makes.

#![cfg_attr(not(feature = "dicom"), allow(dead_code))]

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use super::claim::temporary_beside;
use super::drafts::{follow_links, is_denied};
use super::temporary::{Temporary, hold_off_interrupts};
use crate::io::common::folder_of;
use crate::{Error, Result};

/// The kind of folder that a writer makes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct FolderKind {
    /// What messages call such a folder.
    pub name: &'static str,
    /// Whether a file is one that the writer has made, and may therefore replace.
    pub is_own_file: fn(&Path) -> bool,
}

/// A folder that is being filled under a temporary name. It is removed when it is dropped, unless it has been published.
#[derive(Debug)]
pub(crate) struct DraftFolder {
    /// The folder's path as the caller named it.
    pub(super) path: PathBuf,
    /// The path with its links followed.
    pub(super) target: PathBuf,
    temporary: PathBuf,
    /// An empty file that reserves the temporary name, as it does that of a file's draft.
    claim: Temporary,
    kind: FolderKind,
}

impl DraftFolder {
    /// Creates an empty folder that will become `path`. An earlier one there must be empty, or of the same `kind`.
    pub fn new(path: &Path, kind: FolderKind) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        // Without a closing slash, a link is read as a link.
        let plain: PathBuf = path.components().collect();
        if !folder_of(&plain).is_dir() {
            return Err(Error::file(path, format!("there is no folder {}", folder_of(&plain).display())));
        }
        let target = follow_links(&plain).map_err(failed)?;
        earlier_files(path, &target, kind)?;

        let claim = temporary_beside(&target).map_err(failed)?;
        let temporary = claim.path().with_extension("new");
        let existing = hold_off_interrupts();
        // With the claim in hand, a folder of this name can only have been left by a writer that was killed.
        fs::remove_dir_all(&temporary).ok();
        fs::create_dir(&temporary).map_err(failed)?;
        existing.borrow_mut().insert(temporary.clone());
        // The earlier folder may be private.
        if let Ok(earlier) = fs::metadata(&target) {
            fs::set_permissions(&temporary, earlier.permissions()).ok();
        }
        Ok(Self { path: path.to_owned(), target, temporary, claim, kind })
    }

    /// A file without a name, on the folder's disk, that lasts until it is closed.
    pub fn scratch_file(&self) -> Result<fs::File> {
        let _uninterrupted = hold_off_interrupts();
        tempfile::tempfile_in(&self.temporary).map_err(|cause| Error::io(&self.path, cause))
    }

    /// Adds the file `name`, which holds `bytes`.
    pub fn add(&self, name: &str, bytes: &[u8]) -> Result<()> {
        let failed = |cause| Error::io(&self.path.join(name), cause);
        // An interrupt cannot remove a folder that gains files meanwhile.
        let uninterrupted = hold_off_interrupts();
        let mut file = fs::File::create_new(self.temporary.join(name)).map_err(failed)?;
        drop(uninterrupted);
        file.write_all(bytes).map_err(failed)
    }

    /// The files that publishing it would remove now.
    pub(super) fn replaced_files(&self) -> Result<Vec<PathBuf>> {
        earlier_files(&self.path, &self.target, self.kind)
    }

    /// Gives the folder its name, and then removes the `replaced` files. The caller holds off interrupts.
    pub(super) fn publish(self, replaced: &[PathBuf]) -> Result<()> {
        let failed = |cause| Error::io(&self.path, cause);
        if !self.target.exists() {
            return fs::rename(&self.temporary, &self.target).map_err(failed);
        }

        let aside = self.claim.path().with_extension(format!("{:08x}.old", fastrand::u32(..)));
        fs::rename(&self.target, &aside).map_err(failed)?;
        if let Err(cause) = fs::rename(&self.temporary, &self.target) {
            fs::rename(&aside, &self.target).ok();
            return Err(failed(cause));
        }
        // They go one by one, so that a file which has come since they were listed is not lost.
        for file in replaced {
            fs::remove_file(aside.join(file.file_name().unwrap_or_default())).ok();
        }
        fs::remove_dir(&aside).map_err(|cause| Error::io(&aside, cause))
    }
}

impl Drop for DraftFolder {
    fn drop(&mut self) {
        let existing = hold_off_interrupts();
        fs::remove_dir_all(&self.temporary).ok();
        existing.borrow_mut().remove(&self.temporary);
    }
}

/// The files of the earlier folder at `target`, which the caller knows as `path`. It is refused unless one of `kind` may replace it.
fn earlier_files(path: &Path, target: &Path, kind: FolderKind) -> Result<Vec<PathBuf>> {
    let failed = |cause| Error::io(path, cause);
    let earlier = match fs::metadata(target) {
        Err(absent) if absent.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        found => found.map_err(failed)?,
    };
    if !earlier.is_dir() {
        return Err(Error::file(path, "it exists and is not a folder"));
    }
    if fs::canonicalize(".").is_ok_and(|working| working == target) || is_mount_point(target).map_err(failed)? {
        return Err(Error::file(
            path,
            "the working folder or a mount point cannot be replaced; name a folder inside it",
        ));
    }

    let mut files = Vec::new();
    for entry in fs::read_dir(target).map_err(failed)? {
        let entry = entry.map_err(failed)?;
        let file = entry.path();
        if !entry.file_type().map_err(failed)?.is_file() || !(kind.is_own_file)(&file) {
            let name = entry.file_name();
            let fault = format!("it holds {}, which is no part of {}; use another folder", name.display(), kind.name);
            return Err(Error::file(path, fault));
        }
        files.push(file);
    }
    if is_read_only(target) || files.iter().any(|file| is_read_only(file)) {
        return Err(Error::file(path, "it is read-only, so it is not replaced"));
    }
    Ok(files)
}

fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|found| found.permissions().readonly()) || is_denied(path)
}

/// Whether `folder` is on another file system than the one that it is in.
#[cfg(unix)]
fn is_mount_point(folder: &Path) -> io::Result<bool> {
    use std::os::unix::fs::MetadataExt;
    Ok(fs::metadata(folder)?.dev() != fs::metadata(folder_of(folder))?.dev())
}

#[cfg(not(unix))]
fn is_mount_point(_: &Path) -> io::Result<bool> {
    Ok(false)
}
