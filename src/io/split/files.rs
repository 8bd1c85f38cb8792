//! Where inputs are kept.

use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

/// A place that files are listed in and read from, such as an object store.
pub trait FileSystem: Send + Sync {
    /// What is at `path`, with links followed.
    ///
    /// # Errors
    /// If the system cannot tell, or if nothing is at `path`. The kind of that error must be `NotFound`.
    fn info(&self, path: &Path) -> io::Result<FileInfo>;

    /// The files and folders directly inside `folder`, in any order. The empty path is the current folder.
    ///
    /// # Errors
    /// If `folder` is not there or cannot be read.
    fn list(&self, folder: &Path) -> io::Result<Vec<FileInfo>>;

    /// Opens the file at `path`, at its start.
    ///
    /// # Errors
    /// If the file is not there or cannot be read.
    fn open(&self, path: &Path) -> io::Result<Box<dyn ReadSeek>>;
}

/// An opened file.
pub trait ReadSeek: Read + Seek + Send {}

impl<T: Read + Seek + Send> ReadSeek for T {}

/// A file or a folder.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileInfo {
    /// The path, which starts with that of the folder that was listed.
    pub path: PathBuf,
    /// The length in bytes, which is 0 for a folder.
    pub len: u64,
    /// Whether it is a folder.
    pub is_folder: bool,
    /// Whether it is a link. Links can form a ring, so a recursive search does not follow them.
    pub(super) is_link: bool,
    pub(super) is_broken_link: bool,
}

impl FileInfo {
    /// A file of `len` bytes.
    pub fn file(path: impl Into<PathBuf>, len: u64) -> Self {
        Self { path: path.into(), len, is_folder: false, is_link: false, is_broken_link: false }
    }

    /// A folder.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self { is_folder: true, ..Self::file(path, 0) }
    }
}

/// The files that the operating system has. Pipes, devices and broken links count as empty.
#[derive(Clone, Copy, Debug, Default)]
pub struct LocalFiles;

impl FileSystem for LocalFiles {
    fn info(&self, path: &Path) -> io::Result<FileInfo> {
        let found = match path.metadata() {
            Err(_) if path.is_symlink() => return Ok(FileInfo { is_broken_link: true, ..FileInfo::file(path, 0) }),
            found => found?,
        };
        if found.is_dir() {
            return Ok(FileInfo::folder(path));
        }
        Ok(FileInfo::file(path, if found.is_file() { found.len() } else { 0 }))
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<FileInfo>> {
        let mut listed = Vec::new();
        for entry in Path::new(".").join(folder).read_dir()? {
            let entry = entry?;
            match self.info(&folder.join(entry.file_name())) {
                // Another process's temporary file that has gone since.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                found => listed.push(FileInfo { is_link: entry.file_type()?.is_symlink(), ..found? }),
            }
        }
        Ok(listed)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn ReadSeek>> {
        Ok(Box::new(std::fs::File::open(path)?))
    }
}
