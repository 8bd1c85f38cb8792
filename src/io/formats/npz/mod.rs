//! NumPy's `.npz`: a zip archive with a `.npy` file for each array, stored as it is or deflated.
//!
//! The files in an archive are its *members*. Each has a *local header* before its bytes, and a *record* in the *directory* at the
//! archive's end. *Zip64* is the extension that gives sizes and positions 64 bits.

mod directory;
mod read;
mod records;
mod write;

use crate::io::interface::{Description, Evidence, InputFile, Naming, Recogniser, Setting, Writing};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "NumPy archive",
    recognisers: &[Recogniser {
        evidence: Evidence::ShortMark,
        matches: |file| Ok(is_archive(file)),
        list: read::list,
    }],
    extensions: &["npz"],
    writing: Writing::NamedArrays(write::open_sink),
    settings: &[Setting::CompressionLevel, Setting::MemoryOrder],
    naming: Some(Naming { full_name: str::to_owned, container: "folder", separators: &['/'] }),
    ..Description::BASIC
};

/// Whether `file` starts with a member, or is an archive without any.
fn is_archive(file: &InputFile) -> bool {
    file.head.starts_with(records::LOCAL_HEADER) || file.head.starts_with(records::END)
}
