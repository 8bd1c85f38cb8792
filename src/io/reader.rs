//! What each format's module gives for reading.

use std::path::PathBuf;

use super::fault::{Parsed, refuse};
use super::selection::Selection;
use super::{Attribute, Entry, Geometry};
use crate::DType;
use crate::array::RawArray;

/// Reads the data of the entries that a format's module has listed.
pub(super) trait Reader: Send + Sync {
    /// `selection` of numeric entry number `index`, converted to `dtype`, which is complex if the entry is. The selection
    /// is not empty.
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray>;

    /// The strings of entry number `index`, whose kind is `string`.
    fn read_text(&self, _index: usize) -> Parsed<Vec<String>> {
        refuse!("text is read only from HDF5 files")
    }

    /// Those of the variable or group `name`.
    fn attributes(&self, _name: &str) -> Parsed<Vec<(String, Attribute)>> {
        Ok(Vec::new())
    }

    /// Where the file's links say that its data are.
    fn linked_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    fn geometry(&self) -> Option<&Geometry> {
        None
    }
}

pub(super) type Listing = (Vec<Entry>, Box<dyn Reader>);
