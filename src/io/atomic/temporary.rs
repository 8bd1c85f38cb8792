//! Files that last only until they are renamed, dropped or interrupted.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

/// The paths of the temporary files that exist.
type Paths = RefCell<BTreeSet<PathBuf>>;

/// Every temporary file and folder of this process, for an interrupt to remove.
static EXISTING: ReentrantMutex<Paths> = ReentrantMutex::new(RefCell::new(BTreeSet::new()));

/// Makes an interrupt wait until the guard is dropped.
pub(crate) fn hold_off_interrupts() -> ReentrantMutexGuard<'static, Paths> {
    EXISTING.lock()
}

/// Removes every temporary file and folder, and makes any thread wait for ever that would create or rename one.
#[cfg(unix)]
pub(crate) fn remove_all_before_exit() {
    let existing = hold_off_interrupts();
    for path in existing.borrow().iter() {
        if path.is_dir() {
            fs::remove_dir_all(path).ok();
        } else {
            fs::remove_file(path).ok();
        }
    }
    std::mem::forget(existing);
}

/// A file that is removed when it is dropped, unless it has been renamed.
#[derive(Debug)]
pub(crate) struct Temporary {
    path: PathBuf,
    /// The open file, or `None` once it is closed.
    file: Option<Arc<fs::File>>,
    is_removed_on_drop: bool,
}

impl Temporary {
    /// Creates an empty file, and fails if `path` exists.
    pub fn create(path: &Path) -> io::Result<Self> {
        let existing = hold_off_interrupts();
        let file = fs::OpenOptions::new().read(true).write(true).create_new(true).open(path)?;
        existing.borrow_mut().insert(path.to_owned());
        Ok(Self { path: path.to_owned(), file: Some(Arc::new(file)), is_removed_on_drop: true })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn file(&self) -> Option<&Arc<fs::File>> {
        self.file.as_ref()
    }

    pub fn close(&mut self) {
        self.file = None;
    }

    /// Whether no other program has removed or replaced it.
    pub fn is_in_place(&self) -> bool {
        match &self.file {
            Some(file) => is_at(file, &self.path),
            None => self.path.is_file(),
        }
    }

    /// Makes the file permanent, in the place of `target`.
    pub fn rename(mut self, target: &Path) -> io::Result<()> {
        let existing = hold_off_interrupts();
        fs::rename(&self.path, target)?;
        existing.borrow_mut().remove(&self.path);
        self.is_removed_on_drop = false;
        Ok(())
    }

    /// Leaves the file to the program that has taken it for a leftover, and is about to remove it.
    #[cfg(target_os = "linux")]
    pub fn surrender(mut self) {
        hold_off_interrupts().borrow_mut().remove(&self.path);
        self.is_removed_on_drop = false;
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        if !self.is_removed_on_drop {
            return;
        }
        let existing = hold_off_interrupts();
        if self.is_in_place() {
            fs::remove_file(&self.path).ok();
        }
        existing.borrow_mut().remove(&self.path);
    }
}

/// A hidden name beside `target` that depends only on the target's name and on `salt`.
pub(crate) fn name_beside(target: &Path, salt: &[u8], extension: &str) -> PathBuf {
    let mut checksum = flate2::Crc::new();
    // Some file systems do not tell the cases apart.
    checksum.update(&target.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase());
    checksum.update(salt);
    target.with_file_name(format!(".larmor-{:08x}.{extension}", checksum.sum()))
}

/// Whether `path` still names `file`.
#[cfg(unix)]
pub(crate) fn is_at(file: &fs::File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let identity = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|metadata| (metadata.dev(), metadata.ino()));
    identity(file.metadata()) == identity(fs::symlink_metadata(path))
}

/// Whether `path` still names a file. Only Unix tells whether it is the same one.
#[cfg(not(unix))]
pub(crate) fn is_at(_: &fs::File, path: &Path) -> bool {
    path.is_file()
}
