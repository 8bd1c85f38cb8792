//! The files that a search found.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::{FileInfo, FileSystem, RecordFormat, Records};
use crate::layout::Shard;
use crate::{Error, Result};

/// A list of files, from [`Search::find`](super::Search::find).
#[derive(Clone)]
pub struct Inputs {
    pub(super) files: Arc<[FileInfo]>,
    pub(super) system: Arc<dyn FileSystem>,
}

impl Inputs {
    /// The files, in order.
    pub fn files(&self) -> &[FileInfo] {
        &self.files
    }

    /// Keeps the files that `keep` accepts.
    #[must_use]
    pub fn filter(&self, mut keep: impl FnMut(&FileInfo) -> bool) -> Self {
        Self { files: self.files.iter().filter(|file| keep(file)).cloned().collect(), system: self.system.clone() }
    }

    /// One process's whole files, in order. From the largest down, each goes to the shard with the fewest bytes so far.
    #[must_use]
    pub fn shard(&self, shard: Shard) -> Self {
        let mut largest_first: Vec<usize> = (0..self.files.len()).collect();
        largest_first.sort_by_key(|&place| Reverse(self.files[place].len));
        let mut loads: BinaryHeap<_> =
            (0..shard.count().min(self.files.len())).map(|index| Reverse((0u128, index))).collect();
        let mut is_own = vec![false; self.files.len()];
        for place in largest_first {
            let Reverse((load, index)) = &mut *loads.peek_mut().expect("there is a file, and so a shard");
            *load += u128::from(self.files[place].len);
            is_own[place] = *index == shard.index();
        }
        let mut is_own = is_own.into_iter();
        self.filter(|_| is_own.next() == Some(true))
    }

    /// A reader of the records in all the files. One whose length is no multiple of the format's alignment is refused.
    pub fn records(&self, format: impl RecordFormat + 'static) -> Result<Records> {
        let alignment = format.alignment() as u64;
        if alignment == 0 {
            return Err(Error::invalid("records cannot have a size or an alignment of 0"));
        }
        match self.files.iter().find(|file| !file.len.is_multiple_of(alignment)) {
            Some(file) => Err(Error::file(
                &file.path,
                format!("its {} bytes are not a whole number of units of {alignment}", file.len),
            )),
            None => Ok(Records::new(self.clone(), Arc::new(format))),
        }
    }
}

impl std::fmt::Debug for Inputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.files.iter().map(|file| &file.path)).finish()
    }
}
