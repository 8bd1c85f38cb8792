//! Files that appear whole or not at all.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::{Error, Result};

/// Writes `bytes` as [`save`](super::save) writes arrays: the file appears whole or not at all.
pub fn write_whole(path: impl AsRef<Path>, bytes: &[u8]) -> Result<()> {
    Draft::write(path.as_ref(), |out| out.write_all(bytes))?.publish()
}

/// A finished file under a temporary name beside its own. Dropping it removes it.
pub(super) struct Draft {
    file: NamedTempFile,
    /// As the caller named it, and with links followed.
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn write(path: &Path, fill: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<Self> {
        let target = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
        let earlier = fs::metadata(&target).ok();
        if earlier.as_ref().is_some_and(|earlier| !earlier.is_file()) {
            return Err(Error::file(path, "it exists and is not a regular file"));
        }
        let file = fill_beside(&target, earlier, fill).map_err(|cause| Error::io(path, cause))?;
        Ok(Self { file, path: path.to_owned(), target })
    }

    pub fn publish(self) -> Result<()> {
        self.file.persist(&self.target).map(drop).map_err(|failure| Error::io(&self.path, failure.error))
    }
}

fn fill_beside(
    target: &Path,
    earlier: Option<fs::Metadata>,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<NamedTempFile> {
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    // Opened here, so that it has a new file's usual permissions and errors do not name the temporary file.
    let create = |path: &Path| fs::OpenOptions::new().read(true).write(true).create_new(true).open(path);
    let file = tempfile::Builder::new().prefix(".larmor-").suffix(".part").make_in(folder, create)?;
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
