//! Copying all the arrays and texts of a file, with a note on whatever is left out or changed.

use std::collections::{BTreeSet, HashSet};

use larmor::io::{Content, Entry, File, Format, SaveOptions, Writer};
use larmor::{DType, Result};

use super::copy_attributes;
use crate::memory::check_fits;
use crate::messages::note;
use crate::own_name::{unused_name, whole_name};

/// The copying of `file` to `writer`. One array at a time is in memory.
pub struct WholeFile<'a> {
    pub file: &'a File,
    pub writer: &'a mut Writer,
    pub options: &'a SaveOptions,
    pub memory_limit: u64,
}

impl WholeFile<'_> {
    /// Writes each array and text under its own name, or one like it, and leaves the file to be finished.
    pub fn copy(mut self) -> Result<()> {
        let entries = current_entries(self.file);
        let names = new_names(&entries, self.writer.format());
        let mut groups = BTreeSet::from(["/"]);
        for (entry, name) in entries.into_iter().zip(names) {
            if let Content::Numeric(dtype) = entry.content {
                self.copy_array(entry, dtype, &name)?;
            } else if let Some(strings) = self.text_to_copy(entry)? {
                self.writer.write_text(&name, &strings)?;
            } else {
                continue;
            }

            if name != entry.name.trim_matches('/') {
                note(format!("'{}' is named '{}'", entry.name.escape_debug(), name.escape_debug()));
            }
            self.carry_attributes(&entry.name, &name)?;
            groups.extend(entry.name.match_indices('/').skip(1).map(|(end, _)| &entry.name[..end]));
        }

        for group in groups {
            self.carry_attributes(group, group)?;
        }
        Ok(())
    }

    fn copy_array(&mut self, entry: &Entry, dtype: DType, name: &str) -> Result<()> {
        let bytes = entry.shape.iter().fold(dtype.size() as u64, |bytes, &len| bytes.saturating_mul(len as u64));
        let what = format!("unless it is converted alone, as FILE:NAME, '{}' needs", entry.name.escape_debug());
        check_fits(&what, bytes, self.memory_limit)?;
        self.writer.write_any(name, &self.file.read_any(&entry.name)?, self.options)
    }

    /// The strings of `entry`, which is not an array, if the output can have them. Otherwise the user is told why not.
    fn text_to_copy(&self, entry: &Entry) -> Result<Option<Vec<String>>> {
        // What cannot be read may well be an array, so this fails with the reason.
        if entry.content == Content::Other("unreadable") {
            self.file.variable(&entry.name)?;
        }
        if !entry.is_text() {
            note(format!("{entry} is not copied: it is neither an array nor text"));
            return Ok(None);
        }

        let strings = text_of(self.file, entry)?;
        if self.writer.format() == Format::Hdf5 && strings.iter().any(|string| string.contains('\0')) {
            note(format!("{entry} is not copied: it has a zero byte, which HDF5's strings cannot"));
            return Ok(None);
        }
        Ok(Some(strings))
    }

    /// Gives `name` the HDF5 attributes of the input's dataset or group `own`, or says that it cannot have them.
    fn carry_attributes(&mut self, own: &str, name: &str) -> Result<()> {
        if self.file.format() != Format::Hdf5 {
            return Ok(());
        }
        if self.writer.format() == Format::Hdf5 {
            return copy_attributes(self.file, own, self.writer, name);
        }
        if !self.file.attributes(own)?.is_empty() {
            note(format!("the attributes of '{}' are not copied, as only HDF5 has any", own.escape_debug()));
        }
        Ok(())
    }
}

pub fn is_numeric(entry: &Entry) -> bool {
    matches!(entry.content, Content::Numeric(_))
}

/// The entries of `file`, without those that a later one of the same name hides.
pub fn current_entries(file: &File) -> Vec<&Entry> {
    let mut seen = HashSet::new();
    let mut entries: Vec<&Entry> = file.entries().iter().rev().filter(|entry| seen.insert(&entry.name)).collect();
    entries.reverse();
    entries
}

/// The strings of `entry`. The user is told what they lack of it.
pub fn text_of(file: &File, entry: &Entry) -> Result<Vec<String>> {
    let strings = file.read_text(&entry.name)?;
    if strings.iter().any(|string| string.contains(char::REPLACEMENT_CHARACTER)) {
        note(format!("{entry} has U+FFFD, which stands for what is not valid Unicode"));
    }

    // The second axis of a `char` array runs along its strings.
    let is_char = entry.content == Content::Other("char");
    let axes_of_strings = (0..entry.shape.len()).filter(|&axis| entry.shape[axis] > 1 && !(is_char && axis == 1));
    if axes_of_strings.count() > 1 {
        note(format!("{entry} of shape {:?} becomes a list of {} strings", entry.shape, strings.len()));
    }
    Ok(strings)
}

/// The name that each of `entries` gets in a file of `format`. No two are equal, and one that the format allows stays as it is.
fn new_names(entries: &[&Entry], format: Format) -> Vec<String> {
    let mut taken: HashSet<String> = entries.iter().map(|entry| entry.name.trim_matches('/').to_owned()).collect();
    let mut names = Vec::new();
    for entry in entries {
        let mut name = whole_name(&entry.name, format);
        if name != entry.name.trim_matches('/') {
            name = unused_name(&name, &taken);
            taken.insert(name.clone());
        }
        names.push(name);
    }
    names
}
