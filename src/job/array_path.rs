//! Where an array or a scan is.

use std::path::{Path, PathBuf};

use crate::Result;
use crate::io::{self, Variable};
use crate::mri::ScanFile;

/// A file, and perhaps the name of an array or a group in it. The program writes it as `FILE` or `FILE:NAME`.
///
/// Any path converts to one without a name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ArrayPath {
    /// The file.
    pub path: PathBuf,
    /// The array in it, such as `raw.data` in a MAT file or `/group/set` in an HDF5 file, or an ISMRMRD dataset.
    pub name: Option<String>,
}

impl<P: AsRef<Path>> From<P> for ArrayPath {
    fn from(path: P) -> Self {
        Self { path: path.as_ref().to_owned(), name: None }
    }
}

impl ArrayPath {
    /// The array `name` in the file at `path`.
    pub fn named(path: impl AsRef<Path>, name: impl Into<String>) -> Self {
        Self { path: path.as_ref().to_owned(), name: Some(name.into()) }
    }

    /// Opens the array. A file of several arrays, or a group, that describes a scan gives its k-space or its images. If those are put
    /// together from readouts, what their reader has to say is added to `remarks`.
    ///
    /// # Errors
    /// If the file cannot be read, has no array of that name, or has several and there is no name.
    pub fn open(&self, remarks: &mut Vec<String>) -> Result<Variable> {
        let error = match self.open_bare() {
            Ok(array) => return Ok(array),
            Err(error) => error,
        };
        let Some(file) = self.scan_file()? else { return Err(error) };
        let summary = file.summary();
        if summary.dialect.is_made_of_readouts() && !summary.has_images {
            remarks.extend(file.scan_to_convert()?.remarks);
        }
        file.data()
    }

    /// The scan or the images that the file, or its group of this name, describes. It is `None` for bare arrays.
    ///
    /// # Errors
    /// If the file cannot be read, or its description is damaged.
    pub fn scan_file(&self) -> Result<Option<ScanFile>> {
        match &self.name {
            Some(name) => ScanFile::recognise_named(&self.path, name),
            None => ScanFile::recognise(&self.path),
        }
    }

    /// Opens the array of this name, or else the file's only one.
    pub(super) fn open_bare(&self) -> Result<Variable> {
        let file = io::open(&self.path)?;
        match &self.name {
            Some(name) => file.variable(name),
            None => file.sole_variable(),
        }
    }
}
