//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{Format, cfl, npy, png};
use crate::{ArrayRef, Element, Error, Result};

/// Files that are written under temporary names beside their own, and then appear together.
///
/// Dropping it without [`publish`](Self::publish) removes them, and leaves earlier files of their names as they were.
#[derive(Debug, Default)]
#[must_use = "nothing appears until it is published"]
pub struct Drafts(Vec<Draft>);

#[derive(Debug)]
struct Draft {
    file: NamedTempFile,
    /// As the caller named it, and with links followed.
    path: PathBuf,
    target: PathBuf,
}

impl Drafts {
    /// Drafts what [`save`](super::save) would write.
    pub fn array<T: Element>(&mut self, path: impl AsRef<Path>, array: &ArrayRef<T>) -> Result<()> {
        let path = path.as_ref();
        match Format::for_output(path)? {
            Format::Npy => npy::write(self, path, array),
            Format::Cfl => cfl::write(self, path, array),
            Format::Png => png::write(self, path, array),
            other => Err(Error::file(path, format!("{other} files cannot be written"))),
        }
    }

    /// Drafts a file of any other content.
    pub fn bytes(&mut self, path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
        self.write(path.as_ref(), |out| out.write_all(bytes))
    }

    /// Gives each file its name. Only a failure or a crash between two renames can part them.
    pub fn publish(self) -> Result<()> {
        self.0.into_iter().try_for_each(|Draft { file, path, target }| {
            file.persist(target).map(drop).map_err(|failure| Error::io(&path, failure.error))
        })
    }

    pub(super) fn write(&mut self, path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        let failed = |cause| Error::io(path, cause);
        let target = match fs::canonicalize(path) {
            Err(absent) if absent.kind() == io::ErrorKind::NotFound => {
                fs::canonicalize(folder_of(path)).map_err(failed)?.join(path.file_name().unwrap_or_default())
            }
            found => found.map_err(failed)?,
        };
        let earlier = fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(Error::file(path, "it exists and is not a regular file"));
        }
        if self.0.iter().any(|draft| draft.target == target) {
            return Err(Error::file(path, "two outputs would be written to it"));
        }
        let file = fill_beside(&target, earlier, fill).map_err(failed)?;
        self.0.push(Draft { file, path: path.to_owned(), target });
        Ok(())
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn fill_beside(
    target: &Path,
    earlier: Option<fs::Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    // Opened here, so that it has a new file's usual permissions and errors do not name the temporary file.
    let create = |path: &Path| fs::OpenOptions::new().read(true).write(true).create_new(true).open(path);
    let file = tempfile::Builder::new().prefix(".larmor-").suffix(".part").make_in(folder_of(target), create)?;
    if let Some(earlier) = &earlier {
        file.as_file().set_permissions(earlier.permissions())?;
    }
    let mut out = BufWriter::new(file.as_file());
    fill(&mut out)?;
    out.flush()?;
    drop(out);
    // Waiting for the disk is slow, and is worth it only where a crash could otherwise lose an earlier file.
    if earlier.is_some() {
        file.as_file().sync_data()?;
    }
    Ok(file)
}
