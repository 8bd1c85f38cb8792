//! The files that a search found.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use super::files::{FileInfo, FileSystem};
use crate::layout::Shard;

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

        // The bytes and the index of each shard, with the lightest on top.
        let mut loads: BinaryHeap<_> =
            (0..shard.count().min(self.files.len())).map(|index| Reverse((0u128, index))).collect();
        let mut is_own = vec![false; self.files.len()];
        for place in largest_first {
            let Reverse((load, index)) = &mut *loads.peek_mut().expect("there is a file, and so a shard");
            *load += u128::from(self.files[place].len);
            is_own[place] = *index == shard.index();
        }

        let own = self.files.iter().zip(is_own).filter(|&(_, is_own)| is_own);
        Self { files: own.map(|(file, _)| file.clone()).collect(), system: self.system.clone() }
    }
}

impl std::fmt::Debug for Inputs {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.files.iter().map(|file| &file.path)).finish()
    }
}
