//! HDF5: named datasets in a tree of groups. Any build recognises such files, and [`libhdf5`] reads and writes them.

use super::libhdf5;
use crate::io::common::FileResult;
use crate::io::interface::{Description, Evidence, InputFile, Naming, Recogniser, Setting, Writing};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "HDF5",
    recognisers: &[
        Recogniser {
            evidence: Evidence::Signature,
            matches: |file| Ok(file.head.starts_with(SIGNATURE)),
            list: libhdf5::list,
        },
        Recogniser { evidence: Evidence::ShortMark, matches: has_user_block, list: libhdf5::list },
    ],
    extensions: &["h5", "hdf5", "hdf", "he5"],
    writing: Writing::NamedArrays(|file| libhdf5::sink(file.path, file.keeps_others)),
    settings: &[Setting::Chunks, Setting::CompressionLevel],
    naming: Some(Naming { full_name, container: "group", separators: &['/'] }),
    ..Description::BASIC
};

const SIGNATURE: &[u8] = b"\x89HDF\r\n\x1a\n";

/// Whether the signature follows a user block: any bytes at all, as many as a power of two from 512 on.
fn has_user_block(file: &InputFile) -> FileResult<bool> {
    let offsets = (9..63).map(|power| 1 << power).take_while(|&offset| offset < file.whole.len());
    for offset in offsets {
        if file.whole.after(offset).head(SIGNATURE.len() as u64)? == SIGNATURE {
            return Ok(true);
        }
    }
    Ok(false)
}

/// The path from the root group, whose first `/` a user may leave out.
fn full_name(name: &str) -> String {
    format!("/{}", name.trim_matches('/'))
}
