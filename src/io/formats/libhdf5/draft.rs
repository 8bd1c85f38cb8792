//! A new HDF5 file for a format that makes its own groups and tables, as ISMRMRD does.

use std::path::{Path, PathBuf};

use super::open::create_draft;
use crate::Result;
use crate::io::atomic::{Draft, Drafts};
use crate::io::common::{Fault, FileResult};

/// An HDF5 file that is being written under a temporary name. Dropping it leaves nothing behind.
pub(crate) struct Hdf5Draft {
    /// It stands before the draft, so that it is closed first.
    file: hdf5::File,
    draft: Draft,
    path: PathBuf,
}

impl Hdf5Draft {
    /// Starts an empty file that will become `path`.
    pub fn new(path: &Path) -> Result<Self> {
        let draft = Draft::new(path)?;
        let file = create_draft(draft.temporary_path(), 0).map_err(|error| Fault::from(error).at(path))?;
        Ok(Self { file, draft, path: path.to_owned() })
    }

    /// Does some `work` on the file, whose path is added to any error.
    pub fn write<T>(&self, work: impl FnOnce(&hdf5::File) -> FileResult<T>) -> Result<T> {
        work(&self.file).map_err(|fault| fault.at(&self.path))
    }

    /// Completes the file, which is then ready to be published. Its groups and datasets must have been dropped.
    pub fn finish(self) -> Result<Drafts> {
        self.write(|file| Ok(file.flush()?))?;
        self.file.close().map_err(|error| Fault::from(error).at(&self.path))?;
        Ok(Drafts::of([self.draft]))
    }
}
