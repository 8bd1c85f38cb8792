//! What each format's module gives for reading.

use std::path::PathBuf;

use crate::DType;
use crate::array::RawArray;
use crate::io::common::{Attribute, Entry, FileResult, Geometry, Limits, Selection, refuse};

/// Reads the data of the entries that a format's module has listed.
pub(crate) trait Reader: Send + Sync {
    /// Reads `selection` of the numeric entry number `index`, converted to `dtype`, which is complex if the entry is. The
    /// selection is not empty.
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray>;

    /// Reads the strings of entry number `index`, which [is text](Entry::is_text).
    fn read_text(&self, _index: usize, _entry: &Entry, _limits: &Limits) -> FileResult<Vec<String>> {
        refuse!("text is read only from MAT, HDF5 and .npz files")
    }

    /// Why entry number `index` is listed as unreadable, in words that go on from its name.
    fn why_unreadable(&self, _index: usize) -> String {
        "cannot be opened by libhdf5: it is a broken link, damaged, or needs a newer version of that library".into()
    }

    /// Reads the attributes of the variable or group `name`.
    fn attributes(&self, _name: &str) -> FileResult<Vec<(String, Attribute)>> {
        Ok(Vec::new())
    }

    /// The files that links in this one lead to.
    fn linked_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// The voxel size and the orientation, if the file keeps them.
    fn geometry(&self) -> Option<&Geometry> {
        None
    }
}

/// What a file holds, and the means to read it.
pub(crate) struct Listing {
    pub entries: Vec<Entry>,
    pub reader: Box<dyn Reader>,
}

impl Listing {
    pub fn new(entries: Vec<Entry>, reader: impl Reader + 'static) -> Self {
        Self { entries, reader: Box::new(reader) }
    }
}
