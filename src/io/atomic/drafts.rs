//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::claim::temporary_beside;
use super::folder::DraftFolder;
use super::locks::Locks;
use super::temporary::{Temporary, hold_off_interrupts};
use crate::io::common::folder_of;
use crate::{Error, Result};

/// Files that have been written under temporary names beside their own, and then appear together.
///
/// [`Writer::finish_into`](crate::io::Writer::finish_into) adds to it. Dropping it without [`publish`](Self::publish)
/// removes the files, and leaves earlier ones of their names as they were.
#[derive(Debug, Default)]
#[must_use = "nothing appears until it is published"]
pub struct Drafts {
    files: Vec<Replacement>,
    folders: Vec<DraftFolder>,
}

/// A file that is being written under a temporary name.
pub(crate) struct Draft {
    pub file: Arc<fs::File>,
    replacement: Replacement,
}

/// Changes that a draft makes to a copy of an earlier file. If another writer replaces that file first, they are made
/// again.
pub(crate) trait Redraft: std::fmt::Debug + Send + Sync + UnwindSafe + RefUnwindSafe {
    /// Whether the file at `path` is no longer the one that the draft started from.
    fn is_outdated(&self, path: &Path) -> bool;

    /// Makes the same changes to a copy of the file that is at `path` now, with the data of the outdated `draft`.
    fn redraft(self: Box<Self>, draft: &Path, path: &Path) -> Result<Drafts>;
}

/// A temporary file, and the one whose place it will take.
#[derive(Debug)]
struct Replacement {
    temporary: Temporary,
    /// The file's path as the caller named it.
    path: PathBuf,
    /// The path with its links followed.
    target: PathBuf,
    earlier_permissions: Option<fs::Permissions>,
    /// What was changed, if the draft is a copy of the earlier file, so that another writer's change to that would be lost.
    revision: Option<Box<dyn Redraft>>,
}

impl Drafts {
    /// Drafts a file that is not an array, such as a report.
    ///
    /// # Errors
    /// If `path` is read-only or cannot be written, or is among these drafts already.
    pub fn bytes(&mut self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        self.push(Draft::with_content(path.as_ref(), bytes)?.replacement)
    }

    /// Gives each file its name. Only a failure or a crash between two renames can part them.
    ///
    /// Threads and processes that publish the same files take turns, so the files of a pair come from one writer, and
    /// arrays that several [add](crate::io::Writer::append) to one file are all kept.
    ///
    /// # Errors
    /// If a file cannot be locked, flushed or renamed, or another program has removed a temporary file. If arrays were
    /// added to a file that has changed meanwhile, and they cannot be added to its present form.
    pub fn publish(mut self) -> Result<()> {
        for replacement in &self.files {
            replacement.prepare()?;
        }

        let locks = self.lock()?;
        for replacement in &mut self.files {
            if replacement.is_outdated() {
                locks.hold_during(|| replacement.catch_up())?;
            }
        }
        // A program that does not take these locks may have written meanwhile.
        if let Some(outdated) = self.files.iter().find(|replacement| replacement.is_outdated()) {
            return Err(changed_meanwhile(&outdated.path));
        }
        let mut replaced_files = Vec::new();
        for folder in &self.folders {
            replaced_files.push(locks.hold_during(|| folder.replaced_files())?);
        }
        if !locks.are_held() {
            let path = self.files.first().map_or_else(|| &self.folders[0].path, |file| &file.path);
            return Err(Error::file(path, "another program began to write it while this one stood still"));
        }

        let _together = hold_off_interrupts();
        for (folder, replaced) in self.folders.into_iter().zip(replaced_files) {
            folder.publish(&replaced)?;
        }
        for Replacement { temporary, path, target, .. } in self.files {
            temporary.rename(&target).map_err(|cause| Error::io(&path, cause))?;
        }
        Ok(())
    }

    /// From now on, a signal that ends the process first removes the temporary files of all its unfinished saves.
    ///
    /// A program calls this once, at its start. It starts a thread that waits for `SIGINT`, `SIGTERM`, `SIGHUP`, `SIGQUIT`,
    /// `SIGXCPU`, `SIGUSR1` and `SIGUSR2`, except those that are ignored or handled already. On Windows it does nothing.
    ///
    /// # Errors
    /// If the system cannot give it a thread or a pipe.
    pub fn remove_on_interrupt() -> Result<()> {
        #[cfg(unix)]
        super::interrupt::watch().map_err(|cause| Error::invalid(format!("interrupts cannot be watched: {cause}")))?;
        Ok(())
    }

    /// Closes the files that have been drafted so far, since a process may have only so many open.
    pub(crate) fn close(&mut self) -> Result<()> {
        for replacement in &mut self.files {
            replacement.prepare()?;
            replacement.temporary.close();
        }
        Ok(())
    }

    pub(crate) fn of(drafts: impl IntoIterator<Item = Draft>) -> Self {
        Self { files: drafts.into_iter().map(|draft| draft.replacement).collect(), folders: Vec::new() }
    }

    /// Takes over a `folder` that has all its files, unless it would replace another of these drafts.
    #[cfg(feature = "dicom")]
    pub(crate) fn add_folder(&mut self, folder: DraftFolder) -> Result<()> {
        let files = self.files.iter().map(|file| &file.target);
        let folders = self.folders.iter().map(|other| &other.target);
        if files.chain(folders).any(|target| target.starts_with(&folder.target)) {
            return Err(Error::file(&folder.path, "two outputs would be written to it"));
        }
        self.folders.push(folder);
        Ok(())
    }

    /// Marks the one draft as a copy of the earlier file with some changes.
    pub(crate) fn set_revision(&mut self, revision: Box<dyn Redraft>) {
        self.files[0].revision = Some(revision);
    }

    /// Takes over the files of `others`, unless one of them would replace the same file as one of these.
    pub(crate) fn append(&mut self, others: Self) -> Result<()> {
        for replacement in others.files {
            self.push(replacement)?;
        }
        Ok(())
    }

    fn push(&mut self, replacement: Replacement) -> Result<()> {
        if self.files.iter().any(|other| other.target.as_os_str() == replacement.target.as_os_str()) {
            return Err(Error::file(&replacement.path, "two outputs would be written to it"));
        }
        if let Some(folder) = self.folders.iter().find(|folder| replacement.target.starts_with(&folder.target)) {
            return Err(Error::file(&folder.path, "two outputs would be written to it"));
        }
        self.files.push(replacement);
        Ok(())
    }

    /// Waits for the right to replace the files. A lock is an open file too, so the first of a closed series stands for
    /// all of it.
    fn lock(&self) -> Result<Locks> {
        let open = self.files.iter().filter(|replacement| replacement.temporary.file().is_some());
        let first_closed = self.files.iter().find(|replacement| replacement.temporary.file().is_none());
        let mut targets: Vec<&Path> =
            open.chain(first_closed).map(|replacement| replacement.target.as_path()).collect();
        targets.extend(self.folders.iter().map(|folder| folder.target.as_path()));
        Locks::take(&targets)
    }
}

impl Draft {
    /// Creates an empty file that will become `path`. An earlier file there must be a regular one that may be written.
    pub fn new(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        let target = follow_links(path).map_err(failed)?;
        let earlier = fs::metadata(&target).ok();
        if let Some(earlier) = &earlier {
            if !earlier.is_file() {
                return Err(Error::file(path, "it exists and is not a regular file"));
            }
            // A rename asks only whether the folder may be written.
            if earlier.permissions().readonly() || is_denied(&target) {
                return Err(Error::file(path, "it is read-only, so it is not replaced"));
            }
        }

        let temporary = temporary_beside(&target).map_err(failed)?;
        let file = temporary.file().expect("it was just created").clone();
        let earlier_permissions = earlier.map(|earlier| earlier.permissions());
        // The earlier file may be private. Its owner may also have fewer rights than this writer needs until it is done.
        #[cfg(unix)]
        if let Some(permissions) = &earlier_permissions {
            use std::os::unix::fs::PermissionsExt;
            file.set_permissions(fs::Permissions::from_mode(permissions.mode() | 0o600)).ok();
        }
        let replacement = Replacement { temporary, path: path.to_owned(), target, earlier_permissions, revision: None };
        Ok(Self { file, replacement })
    }

    /// Creates a draft of `path` that starts with `bytes`.
    pub fn with_content(path: &Path, bytes: &[u8]) -> Result<Self> {
        let draft = Self::new(path)?;
        (&*draft.file).write_all(bytes).map_err(|cause| Error::io(path, cause))?;
        Ok(draft)
    }

    #[cfg(feature = "hdf5")]
    pub fn temporary_path(&self) -> &Path {
        self.replacement.temporary.path()
    }
}

impl Replacement {
    /// Does all that can fail, short of the rename.
    fn prepare(&self) -> Result<()> {
        let Some(file) = self.temporary.file() else { return Ok(()) };
        if !self.temporary.is_in_place() {
            return Err(Error::file(&self.path, "another program removed its temporary file, or is writing it too"));
        }
        if let Some(permissions) = &self.earlier_permissions {
            // Some file systems have no permissions to set.
            file.set_permissions(permissions.clone()).ok();
            // Waiting for the disk is slow, and is worth it only where a crash could otherwise lose an earlier file.
            file.sync_data().map_err(|cause| Error::io(&self.path, cause))?;
        }
        Ok(())
    }

    fn is_outdated(&self) -> bool {
        self.revision.as_ref().is_some_and(|revision| revision.is_outdated(&self.path))
    }

    /// Starts again from the file that another writer has put there.
    fn catch_up(&mut self) -> Result<()> {
        if let Some(revision) = self.revision.take() {
            *self = revision.redraft(self.temporary.path(), &self.path)?.files.remove(0);
        }
        self.prepare()
    }
}

/// Follows the links in `path`, also to a file that does not exist yet.
pub(super) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    match fs::canonicalize(path) {
        Err(absent) if absent.kind() == io::ErrorKind::NotFound => match fs::read_link(path) {
            Ok(target) => follow_links(&folder_of(path).join(target)),
            Err(_) => Ok(fs::canonicalize(folder_of(path))?.join(path.file_name().unwrap_or_default())),
        },
        found => found,
    }
}

/// Whether this user may not write to `file`, though others may.
#[cfg(unix)]
pub(super) fn is_denied(file: &Path) -> bool {
    let Ok(name) = std::ffi::CString::new(file.as_os_str().as_encoded_bytes()) else { return false };
    // SAFETY: the name ends with a zero, and the call only reads it.
    let status = unsafe { libc::access(name.as_ptr(), libc::W_OK) };
    status != 0 && io::Error::last_os_error().kind() == io::ErrorKind::PermissionDenied
}

#[cfg(not(unix))]
pub(super) fn is_denied(_: &Path) -> bool {
    false
}

/// The error for a file that cannot be added to, because another program has replaced it.
pub(crate) fn changed_meanwhile(path: &Path) -> Error {
    Error::file(path, "another program changed it while an array was being added")
}
