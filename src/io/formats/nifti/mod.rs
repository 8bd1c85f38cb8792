//! NIfTI-1 and -2: a header and then column-major numbers, in one file or two, either of which may be gzipped.

mod header;
mod pair;
mod read;
mod read_geometry;
mod rotation;
mod write;

use crate::io::bytes::{ByteSource, Compression, GZIP_SIGNATURE};
use crate::io::common::FileResult;
use crate::io::interface::{Description, Evidence, InputFile, Listing, Recogniser, Writing};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "NIfTI",
    recognisers: &[
        Recogniser {
            evidence: Evidence::FileName,
            matches: |file| Ok(pair::is_image_with_header(file.path)),
            list: |image| read::list(&pair::other_file(image.path, "hdr"), image.limits),
        },
        Recogniser { evidence: Evidence::ShortMark, matches: |file| Ok(has_header(&file.head)), list },
        Recogniser { evidence: Evidence::PlausibleContent, matches: has_gzipped_header, list },
    ],
    extensions: &["nii", "nii.gz"],
    writing: Writing::OneArray(write::begin),
    files_read: pair::possible_files,
    ..Description::BASIC
};

/// Whether `head`, the start of a file, is that of a NIfTI or Analyze header.
pub(super) fn has_header(head: &[u8]) -> bool {
    header::Header::recognise(head).is_some()
}

fn has_gzipped_header(file: &InputFile) -> FileResult<bool> {
    if !file.head.starts_with(GZIP_SIGNATURE) {
        return Ok(false);
    }
    let inflated = ByteSource::new(file.whole.clone(), Compression::Gzip, file.limits);
    Ok(has_header(&inflated.head(header::MOST_BYTES)?))
}

/// Lists a file that starts with its header.
fn list(file: InputFile) -> FileResult<Listing> {
    read::list(file.path, file.limits)
}
