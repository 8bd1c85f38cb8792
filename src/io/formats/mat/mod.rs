//! MATLAB's `.mat`: version 4, versions 5 to 7 with tagged elements that may be deflated, and 7.3, which is HDF5.
//!
//! To *list* a file is to find its variables without reading their elements. A *sink* takes the arrays that are written to a file.

mod elements;
mod read;
mod text;
mod variables;
mod version4;
mod write;

use super::libhdf5;
use super::matlab::{HEADER_BYTES, has_header, is_version_7_3};
use crate::io::bytes::Section;
use crate::io::common::{FileResult, MatVersion, refuse};
use crate::io::interface::{
    Description, Evidence, InputFile, Listing, Naming, OutputFile, Recogniser, Setting, Sink, Writing,
};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "MAT",
    recognisers: &[
        Recogniser { evidence: Evidence::Signature, matches: has_usual_header, list },
        Recogniser { evidence: Evidence::ShortMark, matches: |file| Ok(has_header(&file.head)), list },
        Recogniser { evidence: Evidence::PlausibleContent, matches: version4::matches, list: version4::list },
    ],
    extensions: &["mat"],
    writing: Writing::NamedArrays(open_sink),
    settings: &[Setting::Chunks, Setting::CompressionLevel, Setting::MatVersion],
    naming: Some(Naming { full_name: str::to_owned, container: "struct or cell", separators: &['.', '{', '('] }),
    ..Description::BASIC
};

/// Whether the header's free text starts as MATLAB's own does.
fn has_usual_header(file: &InputFile) -> FileResult<bool> {
    Ok(file.head.starts_with(b"MATLAB") && has_header(&file.head))
}

/// Lists a file of version 5 or later.
fn list(file: InputFile) -> FileResult<Listing> {
    if is_version_7_3(&file.head) { libhdf5::list_mat(file) } else { read::list(file.whole, file.limits) }
}

/// Starts writing. A file that is added to keeps its version. A new one gets the version that was asked for, or else the one
/// that its first array needs.
fn open_sink(file: &OutputFile) -> FileResult<Box<dyn Sink>> {
    let existing = existing_file(file)?;
    let is_7_3 = match (&existing, file.mat_version) {
        (Some(existing), wanted) => existing_is_version_7_3(existing, wanted)?,
        (None, Some(wanted)) => wanted == MatVersion::V7_3,
        (None, None) => file.first_array.is_some_and(write::needs_version_7_3),
    };
    if is_7_3 {
        return libhdf5::mat_sink(file.path, existing.is_some());
    }
    Ok(Box::new(write::MatSink::new(file.path, existing, file.mat_version)?))
}

/// The file whose variables are to be kept, if there is one that is not empty.
fn existing_file(file: &OutputFile) -> FileResult<Option<Section>> {
    if !file.keeps_others || !file.path.exists() {
        return Ok(None);
    }
    let existing = Section::open(file.path)?;
    Ok((existing.len() > 0).then_some(existing))
}

/// Whether `existing` has version 7.3. It is refused if arrays of the `wanted` version cannot be added to it.
fn existing_is_version_7_3(existing: &Section, wanted: Option<MatVersion>) -> FileResult<bool> {
    let head = existing.head(HEADER_BYTES as u64)?;
    if !has_header(&head) {
        refuse!("it is not a MAT file of version 5 or later, so nothing can be added to it");
    }
    let is_7_3 = is_version_7_3(&head);
    if wanted.is_some_and(|wanted| (wanted == MatVersion::V7_3) != is_7_3) {
        refuse!("an array that is added to it must have its version, {}", if is_7_3 { "7.3" } else { "5 or 7" });
    }
    Ok(is_7_3)
}
