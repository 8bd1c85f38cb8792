//! Telling whether a file has changed.

use std::fs;
use std::path::Path;
use std::time::SystemTime;

/// What changes when a file is written or replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    len: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl Stamp {
    /// The stamp of the file at `path`, or `None` if there is no file.
    pub fn of(path: &Path) -> Option<Self> {
        let cached = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        // NFS asks its server only when the file is opened.
        let metadata = fs::File::open(path).and_then(|file| file.metadata()).unwrap_or(cached);
        Some(Self {
            len: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        })
    }
}
