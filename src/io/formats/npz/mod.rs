//! NumPy's `.npz`: a zip archive with a `.npy` file for each array, stored as it is or deflated.
//!
//! The files in an archive are its *members*. Each has a *local header* before its bytes, and a *record* in the *directory* at the
//! archive's end. The `zip` crate reads and writes those. A member's bytes go through what the other formats use, which reads parts
//! of an array and deflates on several threads.

mod directory;
mod output;
mod read;
mod write;

use crate::io::interface::{Description, Evidence, Naming, Recogniser, Setting, Writing};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "NumPy archive",
    recognisers: &[Recogniser {
        evidence: Evidence::ShortMark,
        matches: |file| Ok(directory::is_archive(&file.head)),
        list: read::list,
    }],
    extensions: &["npz"],
    writing: Writing::NamedArrays(write::open_sink),
    settings: &[Setting::CompressionLevel, Setting::MemoryOrder],
    naming: Some(Naming { full_name: str::to_owned, container: "folder", separators: &['/'] }),
    ..Description::BASIC
};
