//! Adding a writer's arrays and attributes to a file once more, after another writer has replaced the one that it
//! started from.

use std::collections::HashSet;
use std::path::Path;

use super::revision::{Change, Revision};
use super::writer::Writer;
use crate::io::atomic::{Drafts, Redraft, Stamp, changed_meanwhile};
use crate::io::common::{Entry, prefetch};
use crate::io::interface::NewArray;
use crate::io::reading::{File, open};
use crate::{Result, Shape};

/// The size of the blocks in which an array is copied from one draft to the next. Up to three are in memory.
const COPY_BLOCK_BYTES: usize = 4 << 20;

impl Redraft for Revision {
    fn is_outdated(&self, path: &Path) -> bool {
        Stamp::of(path) != self.started_from
    }

    fn redraft(self: Box<Self>, draft: &Path, path: &Path) -> Result<Drafts> {
        let draft = open(draft)?;
        if !self.has_only_grown(&draft, path) {
            return Err(changed_meanwhile(path));
        }

        let mut writer = Writer::append(path)?;
        if let Some(version) = self.mat_version {
            writer = writer.mat_version(version);
        }
        for change in self.changes {
            match change {
                Change::Array(array) => copy_array(&draft, &array, &mut writer)?,
                Change::Text { name, strings } => writer.write_text(&name, &strings)?,
                Change::Attribute { object, name, value } => writer.set_attribute(&object, &name, value)?,
            }
        }
        let mut drafts = Drafts::default();
        writer.finish_into(&mut drafts)?;
        Ok(drafts)
    }
}

impl Revision {
    /// Whether the file at `path` still has all that `draft` copied from it. Otherwise it is not the file that was meant.
    fn has_only_grown(&self, draft: &File, path: &Path) -> bool {
        let current = open(path);
        let entries = match &current {
            Ok(current) => current.entries(),
            Err(_) => &[],
        };
        let names: HashSet<&str> = entries.iter().map(|entry| entry.name.as_str()).collect();
        draft.entries().iter().all(|entry| names.contains(entry.name.as_str()) || self.wrote(entry))
    }

    /// Whether `entry` of the draft is one of the arrays or texts that were added.
    fn wrote(&self, entry: &Entry) -> bool {
        let name = entry.name.trim_start_matches('/');
        self.changes.iter().any(|change| match change {
            Change::Array(array) => array.name == name,
            Change::Text { name: written, .. } => written == name,
            Change::Attribute { .. } => false,
        })
    }
}

/// Copies `array` from `draft` to `writer`, reading one block while the last is written.
fn copy_array(draft: &File, array: &NewArray, writer: &mut Writer) -> Result<()> {
    let variable = draft.variable(&array.name)?.with_shape(&array.shape)?;
    let dtype = variable.dtype();
    let blocks = variable.blocks(&[], COPY_BLOCK_BYTES / dtype.size())?;
    if blocks.len() <= 1 {
        let elements = variable.read_as(dtype)?;
        return writer.write_raw(&array.name, &elements, &array.options);
    }

    let shape = Shape::from((variable.shape(), variable.entry().order));
    let mut copy = writer.begin_blocks(&array.name, dtype, shape, &array.options)?;
    let read = blocks.map(move |block| -> Result<_> {
        let elements = variable.clone().block(&block)?.read_as(dtype)?;
        Ok((block, elements))
    });
    for outcome in prefetch(read, 1) {
        let (block, elements) = outcome?;
        copy.write(&block.start, &elements)?;
    }
    copy.finish()
}
