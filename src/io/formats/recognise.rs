//! Telling a file's format from its content.

use std::path::Path;

use super::cfl;
use super::foreign::{foreign_by_name, foreign_file, foreign_folder};
use super::table::{FORMATS, Format, SUGGESTED_INPUTS};
use crate::io::common::{FileResult, Limits, refuse};
use crate::io::interface::{Evidence, InputFile, Listing, Recogniser};

/// Finds the format of the file that `path` names, and lists its variables. A `.cfl` pair may be named by its stem.
pub(crate) fn recognise_and_list(path: &Path, limits: &Limits) -> FileResult<(Format, Listing)> {
    let header = cfl::header_beside(path).filter(|header| !path.is_file() && header.is_file());
    if header.is_none()
        && let Some(kind) = foreign_folder(path)
    {
        refuse!("it is {kind}");
    }
    let file = InputFile::open(header.as_deref().unwrap_or(path), limits)?;
    let (format, recogniser) = recognise(&file)?;

    // A foreign file may have a format's short mark by chance, and then seems to be damaged or to lack its other half.
    let is_guess = matches!(recogniser.evidence, Evidence::ShortMark | Evidence::PlausibleContent);
    let foreign = if is_guess { foreign_file(file.path, &file.head) } else { None };
    match ((recogniser.list)(file), foreign) {
        (Err(_), Some(kind)) => refuse!("it is {kind}"),
        (listing, _) => Ok((format, listing?)),
    }
}

/// The format of `file`, and the one of its recognisers that matched.
fn recognise(file: &InputFile) -> FileResult<(Format, &'static Recogniser)> {
    for evidence in [Evidence::Signature, Evidence::FileName, Evidence::ShortMark, Evidence::PlausibleContent] {
        // Only the data file of a pair may be empty, and that has been told by its name.
        if evidence == Evidence::ShortMark && file.head.is_empty() {
            refuse!("the file is empty");
        }
        for (format, description) in FORMATS {
            for recogniser in description.recognisers {
                if recogniser.evidence == evidence && (recogniser.matches)(file)? {
                    return Ok((*format, recogniser));
                }
            }
        }
    }
    match foreign_file(file.path, &file.head) {
        Some(kind) => refuse!("it is {kind}"),
        None => refuse!("{}", why_unreadable(file.path, &file.head)),
    }
}

/// Says what the file at `path`, which starts with `head`, seems to be, when no format has recognised it.
fn why_unreadable(path: &Path, head: &[u8]) -> String {
    if head.starts_with(b"MATLAB") {
        return "the MAT header is truncated or damaged".into();
    }
    if head.starts_with(b"# Created by Octave") {
        return "it is in Octave's text format; save it with -v7".into();
    }
    if head.starts_with(b"version https://git-lfs") {
        return "it is a Git LFS pointer, not the file itself".into();
    }

    let kind = match (head, foreign_by_name(path)) {
        ([0x1f, 0x8b, ..], _) => "compressed with gzip and is not NIfTI, so unpack it first",
        ([b'G', b'I', b'F', b'8', ..], _) => "a GIF, which is only written",
        (_, Some(kind)) => return format!("it is in no known format, and by its name may be {kind}"),
        _ => "in no known format",
    };
    format!("it is {kind}; larmor reads {SUGGESTED_INPUTS}, and raw data if given their shape and type")
}
