//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tempfile::{NamedTempFile, TempPath};

use super::claim;
use crate::{Error, Result};

/// Files that have been written under temporary names beside their own, and then appear together.
///
/// [`Writer::finish_into`](super::Writer::finish_into) adds to it. Dropping it without [`publish`](Self::publish) removes
/// the files, and leaves earlier ones of their names as they were.
#[derive(Debug, Default)]
#[must_use = "nothing appears until it is published"]
pub struct Drafts {
    open: Vec<Draft>,
    /// Each with its path and its target.
    closed: Vec<(TempPath, PathBuf, PathBuf)>,
}

#[derive(Debug)]
pub(super) struct Draft {
    /// Before `file`, so that the name is gone by the time that the claim on it ends.
    temporary: TempPath,
    pub file: Arc<fs::File>,
    /// As the caller named it, and with links followed.
    pub path: PathBuf,
    target: PathBuf,
    earlier: Option<fs::Metadata>,
    /// Whether it holds what the earlier file did, so that a change to that file meanwhile would be lost.
    pub is_revision: bool,
}

impl Drafts {
    /// Drafts a file that is not an array, such as a report.
    pub fn bytes(&mut self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        self.push(Draft::with_content(path.as_ref(), bytes)?)
    }

    /// Gives each file its name. Only a failure or a crash between two renames can part them.
    pub fn publish(self) -> Result<()> {
        self.open.iter().try_for_each(Draft::prepare)?;
        let rename = |(temporary, path, target): (TempPath, PathBuf, PathBuf)| {
            temporary.persist(target).map_err(|failure| Error::io(&path, failure.error))
        };
        self.closed.into_iter().try_for_each(rename)?;
        self.open
            .into_iter()
            .try_for_each(|Draft { temporary, path, target, file: _claim, .. }| rename((temporary, path, target)))
    }

    /// Closes those so far, since a process may have only so many files open.
    pub(crate) fn close(&mut self) -> Result<()> {
        self.open.iter().try_for_each(Draft::prepare)?;
        self.closed.extend(self.open.drain(..).map(|draft| (draft.temporary, draft.path, draft.target)));
        Ok(())
    }

    pub(super) fn push(&mut self, draft: Draft) -> Result<()> {
        if self.open.iter().any(|other| other.target == draft.target) {
            return Err(Error::file(&draft.path, "two outputs would be written to it"));
        }
        self.open.push(draft);
        Ok(())
    }
}

impl Draft {
    /// An empty file that will become `path`.
    pub fn new(path: &Path) -> Result<Self> {
        let failed = |cause| Error::io(path, cause);
        let target = match fs::canonicalize(path) {
            Err(absent) if absent.kind() == io::ErrorKind::NotFound => {
                fs::canonicalize(folder_of(path)).map_err(failed)?.join(path.file_name().unwrap_or_default())
            }
            found => found.map_err(failed)?,
        };
        let earlier = fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(Error::file(path, "it exists and is not a regular file"));
        }
        let (file, temporary) = claim::temporary_beside(&target).map(NamedTempFile::into_parts).map_err(failed)?;
        // The earlier file may be private. It may also be read-only, which must wait until this one is written.
        #[cfg(unix)]
        if let Some(earlier) = &earlier {
            use std::os::unix::fs::PermissionsExt;
            file.set_permissions(fs::Permissions::from_mode(earlier.permissions().mode() | 0o600)).ok();
        }
        Ok(Self { temporary, file: Arc::new(file), path: path.to_owned(), target, earlier, is_revision: false })
    }

    pub fn with_content(path: &Path, bytes: &[u8]) -> Result<Self> {
        let draft = Self::new(path)?;
        (&*draft.file).write_all(bytes).map_err(|cause| Error::io(path, cause))?;
        Ok(draft)
    }

    #[cfg(feature = "hdf5")]
    pub fn temporary_path(&self) -> &Path {
        &self.temporary
    }

    /// Does all that can fail, short of the rename.
    fn prepare(&self) -> Result<()> {
        let failed = |cause| Error::io(&self.path, cause);
        let stamp = |metadata: &fs::Metadata| (metadata.len(), metadata.modified().ok());
        if self.is_revision && fs::metadata(&self.target).ok().as_ref().map(stamp) != self.earlier.as_ref().map(stamp) {
            return Err(Error::file(&self.path, "another program changed it while an array was being added"));
        }
        if !claim::is_at(&self.file, &self.temporary) {
            return Err(Error::file(&self.path, "another program removed its temporary file, or is writing it too"));
        }
        if let Some(earlier) = &self.earlier {
            // Some file systems have no permissions to set.
            self.file.set_permissions(earlier.permissions()).ok();
            // Waiting for the disk is slow, and is worth it only where a crash could otherwise lose an earlier file.
            self.file.sync_data().map_err(failed)?;
        }
        Ok(())
    }
}

pub(super) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
