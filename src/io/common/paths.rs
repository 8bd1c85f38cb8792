//! Taking paths apart: extensions, the two files of a pair, and folders.

use std::path::{Path, PathBuf};

/// The extension of `path` in lower case. That of a gzipped file has two parts, as in `nii.gz`.
pub(crate) fn extension_of(path: &Path) -> Option<String> {
    let last = path.extension()?.to_string_lossy().to_lowercase();
    match Path::new(path.file_stem()?).extension() {
        Some(inner) if last == "gz" => Some(format!("{}.gz", inner.to_string_lossy().to_lowercase())),
        _ => Some(last),
    }
}

/// Whether `path` ends with an extension and then `.gz`.
pub(crate) fn is_named_gzip(path: &Path) -> bool {
    extension_of(path).is_some_and(|extension| extension.ends_with(".gz"))
}

/// The file with `extension` of the pair that `path` belongs to, in the same letter case.
pub(crate) fn partner(path: &Path, extension: &str) -> PathBuf {
    let is_upper_case = path.extension().is_some_and(|own| own == "CFL" || own == "HDR" || own == "IMG");
    path.with_extension(if is_upper_case { extension.to_uppercase() } else { extension.to_owned() })
}

/// The folder that `path` is in, which is `.` for a bare name.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
