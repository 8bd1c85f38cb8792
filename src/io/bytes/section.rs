//! A run of bytes of an open file, which several threads can read at once.

use std::fs;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use crate::io::common::{FileResult, refuse};

/// The bytes of a file from `start` to `end`. Reading consumes them from the front. Clones are independent.
#[derive(Clone)]
pub(crate) struct Section {
    file: Arc<fs::File>,
    start: u64,
    end: u64,
}

impl Section {
    /// Opens the whole of a regular file.
    pub fn open(path: &Path) -> FileResult<Self> {
        // Asked first, because opening a named pipe would wait for a writer.
        let metadata = fs::metadata(path).map_err(|cause| name_broken_link(path, cause))?;
        if !metadata.is_file() {
            refuse!("it is {}", if metadata.is_dir() { "a folder, not a file" } else { "not a regular file" });
        }
        Self::of(fs::File::open(path)?)
    }

    /// The whole of a `file` that is open already.
    pub fn of(file: fs::File) -> FileResult<Self> {
        Ok(Self { start: 0, end: file.metadata()?.len(), file: Arc::new(file) })
    }

    pub fn len(&self) -> u64 {
        self.end - self.start
    }

    /// The `len` bytes from `offset` on, or as many of them as there are.
    pub fn part(&self, offset: u64, len: u64) -> Self {
        let start = self.start + offset.min(self.len());
        Self { file: self.file.clone(), start, end: self.end.min(start.saturating_add(len)) }
    }

    /// Reads up to `len` bytes from the front, without consuming them.
    pub fn head(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.part(0, len).read_to_end(&mut head)?;
        Ok(head)
    }

    /// All bytes from `offset` on.
    pub fn after(&self, offset: u64) -> Self {
        self.part(offset, u64::MAX)
    }
}

/// Adds to `cause` that `path` is a broken link, if it is. "No such file" would puzzle a user who can see it in the folder.
fn name_broken_link(path: &Path, cause: io::Error) -> io::Error {
    match fs::read_link(path) {
        Ok(target) => io::Error::new(cause.kind(), format!("it is a broken link to {}: {cause}", target.display())),
        Err(_) => cause,
    }
}

impl Read for Section {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len().min(buffer.len() as u64) as usize;
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(&*self.file, &mut buffer[..wanted], self.start)?;
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(&*self.file, &mut buffer[..wanted], self.start)?;
        self.start += count as u64;
        Ok(count)
    }
}
