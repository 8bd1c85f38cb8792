//! The names of an image that is two files: a `.hdr` with the header and an `.img` with the numbers. Either may be gzipped.

use std::path::{Path, PathBuf};

use crate::io::common::{extension_of, is_named_gzip, partner};

/// Whether `path` is the `.img` of a pair whose header exists.
pub(super) fn is_image_with_header(path: &Path) -> bool {
    matches!(extension_of(path).as_deref(), Some("img" | "img.gz")) && other_file(path, "hdr").is_file()
}

/// The file with `extension` of the pair that `path` belongs to. If it exists both plain and gzipped, it is the one
/// like `path`.
pub(super) fn other_file(path: &Path, extension: &str) -> PathBuf {
    let is_gzip = is_named_gzip(path);
    let without_gzip = if is_gzip { path.with_extension("") } else { path.to_owned() };
    let plain = partner(&without_gzip, extension);
    let gzipped = plain.with_added_extension("gz");
    if gzipped.is_file() && (is_gzip || !plain.is_file()) { gzipped } else { plain }
}

/// Every name that the files of the pair that `path` names may have. A single file has none.
pub(super) fn possible_files(path: &Path) -> Vec<PathBuf> {
    let plain = match extension_of(path).as_deref() {
        Some("hdr" | "img") => path.to_owned(),
        Some("hdr.gz" | "img.gz") => path.with_extension(""),
        _ if path.is_file() => return Vec::new(),
        _ => path.with_added_extension("hdr"),
    };
    let pair = [partner(&plain, "hdr"), partner(&plain, "img")];
    pair.into_iter().flat_map(|file| [file.with_added_extension("gz"), file]).collect()
}
