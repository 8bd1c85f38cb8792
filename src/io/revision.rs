//! What a writer adds to a MAT or HDF5 file, recorded so that it can be added again if another writer finishes first.

use std::collections::HashSet;
use std::path::Path;

use super::sink::Head;
use super::stamp::Stamp;
use super::{Attribute, Drafts, Entry, File, MatVersion, Writer};
use crate::stream::Pipeline;
use crate::{Error, Result};

/// The memory that copying an array from one draft to the next may take.
const COPY_BYTES: u64 = 16 << 20;

#[derive(Debug, Default)]
pub(super) struct Revision {
    /// The file that the draft is a copy of, if there was one.
    pub started_from: Option<Stamp>,
    pub mat_version: Option<MatVersion>,
    pub changes: Vec<Change>,
}

// Nothing else can reach an attribute's array, so no panic can leave it half changed.
impl std::panic::UnwindSafe for Revision {}
impl std::panic::RefUnwindSafe for Revision {}

#[derive(Debug)]
pub(super) enum Change {
    Array(Head),
    Attribute { object: String, name: String, value: Attribute },
}

impl Revision {
    /// Whether the file at `path` is no longer the one that the draft started from.
    pub fn is_outdated(&self, path: &Path) -> bool {
        Stamp::of(path) != self.started_from
    }

    /// Makes the same changes to the file that is at `path` now, with the arrays of the outdated `draft`.
    pub fn repeat(self, draft: &Path, path: &Path) -> Result<Drafts> {
        let draft = super::open(draft)?;
        if !self.has_only_grown(&draft, path) {
            return Err(changed_meanwhile(path));
        }

        let mut writer = Writer::append(path)?;
        if let Some(version) = self.mat_version {
            writer = writer.mat_version(version);
        }
        for change in self.changes {
            match change {
                Change::Array(head) => {
                    let array = draft.variable(&head.name)?.with_shape(&head.shape)?;
                    let pipeline = Pipeline::new(&array).max_memory(COPY_BYTES).save_options(head.options.clone());
                    pipeline.copy(&mut writer, &head.name)?;
                }
                Change::Attribute { object, name, value } => writer.set_attribute(&object, &name, value)?,
            }
        }
        let mut drafts = Drafts::default();
        writer.finish_into(&mut drafts)?;
        Ok(drafts)
    }

    /// Whether the file still has all that `draft` copied from it. Otherwise it is another file than the one that was meant.
    fn has_only_grown(&self, draft: &File, path: &Path) -> bool {
        let current = super::open(path).ok();
        let names: HashSet<&str> = current.iter().flat_map(File::entries).map(|entry| entry.name.as_str()).collect();
        draft.entries().iter().all(|entry| names.contains(entry.name.as_str()) || self.wrote(entry))
    }

    fn wrote(&self, entry: &Entry) -> bool {
        let name = entry.name.trim_start_matches('/');
        self.changes.iter().any(|change| matches!(change, Change::Array(head) if head.name == name))
    }
}

pub(super) fn changed_meanwhile(path: &Path) -> Error {
    Error::file(path, "another program changed it while an array was being added")
}
