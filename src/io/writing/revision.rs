//! What a writer adds to a file of named arrays, recorded so that it can be added again if another writer finishes first.

use crate::io::atomic::Stamp;
use crate::io::common::{Attribute, MatVersion};
use crate::io::interface::NewArray;

/// The changes that turn an earlier file into a draft.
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

/// One thing that was written. An array's elements are not kept, since the draft has them.
#[derive(Debug)]
pub(super) enum Change {
    Array(NewArray),
    Text { name: String, strings: Vec<String> },
    Attribute { object: String, name: String, value: Attribute },
}
