//! An opened file of any format, and finding its entries by name.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::io::common::{Attribute, Entry, Limits, listed};
use crate::io::formats::{Format, foreign_hdf5, recognise_and_list};
use crate::io::interface::{Listing, Reader};
use crate::{Error, Result};

/// Opens a file and lists its variables, without loading them. A `.cfl` pair goes by either file, or by its stem.
///
/// # Errors
/// If the file cannot be opened, is in no format that can be read, or has a damaged header, or if its listing exceeds the
/// default [`Limits`].
pub fn open(path: impl AsRef<Path>) -> Result<File> {
    open_with(path, Limits::default())
}

/// Opens a file as [`open`] does, with other `limits` than the usual.
///
/// # Errors
/// If the file cannot be opened, is in no format that can be read, or has a damaged header, or if its listing exceeds
/// `limits`.
pub fn open_with(path: impl AsRef<Path>, limits: Limits) -> Result<File> {
    let path = path.as_ref();
    let (format, listing) = recognise_and_list(path, &limits).map_err(|fault| fault.at(path))?;
    Ok(File::new(path, format, listing, limits))
}

/// A file whose variables have been listed, from [`open`]. Clones share it.
#[derive(Clone)]
pub struct File(pub(super) Arc<Opened>);

/// What the clones of a [`File`] share.
pub(super) struct Opened {
    pub path: PathBuf,
    format: Format,
    pub entries: Vec<Entry>,
    /// The index of each name's entry. MATLAB's `save -append` can leave an older variable before a newer of its name,
    /// which wins.
    pub by_name: HashMap<String, usize>,
    pub reader: Box<dyn Reader>,
    pub limits: Limits,
}

impl File {
    pub(super) fn new(path: &Path, format: Format, listing: Listing, limits: Limits) -> Self {
        let Listing { entries, reader } = listing;
        let by_name = entries.iter().enumerate().map(|(index, entry)| (entry.name.clone(), index)).collect();
        Self(Arc::new(Opened { path: path.to_owned(), format, entries, by_name, reader, limits }))
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Every file that its arrays are read from: itself, the other of a pair, and those that an HDF5 file links to.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = (self.format().description().files_read)(self.path());
        paths.extend(self.0.reader.linked_files());
        paths.push(self.path().to_owned());
        paths.sort();
        paths.dedup();
        paths.retain(|path| path.is_file());
        paths
    }

    /// The file's format.
    pub fn format(&self) -> Format {
        self.0.format
    }

    /// What the file is and what converts it, in words, if it is HDF5 and holds a scan that larmor cannot put together: GE's
    /// ScanArchive or MRD v2. Its arrays can be read all the same.
    pub fn foreign_format(&self) -> Option<&'static str> {
        if self.format() == Format::Hdf5 { foreign_hdf5(self.path(), self.entries()) } else { None }
    }

    /// Every variable, with those inside structs, cells and groups in place of their containers.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// The text of the variable `name`: each row of a MATLAB `char` array, with the blanks that pad it, or each string of an HDF5
    /// dataset or a `.npz` member, in row-major order. What is not valid Unicode becomes U+FFFD.
    ///
    /// # Errors
    /// If the file has no such variable, it [is not text](Entry::is_text), it needs a filter that libhdf5 lacks, or it is
    /// damaged or beyond the [`Limits`].
    pub fn read_text(&self, name: &str) -> Result<Vec<String>> {
        let index = self.find(name)?;
        let entry = &self.entries()[index];
        if !entry.is_text() {
            return Err(self.refusal(name, "is not text, which is a char array or a dataset of strings".into()));
        }
        self.0.reader.read_text(index, entry, &self.0.limits).map_err(|fault| fault.at(self.path()))
    }

    /// The attributes of the HDF5 dataset or group `name`, by name; `/` is the file itself. Other formats have none.
    ///
    /// # Errors
    /// If an HDF5 file has no dataset or group `name`, or libhdf5 cannot list its attributes.
    pub fn attributes(&self, name: &str) -> Result<Vec<(String, Attribute)>> {
        self.0.reader.attributes(&self.full_name(name)).map_err(|fault| fault.at(self.path()))
    }

    /// `name` in the form that the entries have.
    fn full_name(&self, name: &str) -> String {
        match &self.format().description().naming {
            Some(naming) => (naming.full_name)(name),
            None => name.to_owned(),
        }
    }

    /// The index of the entry `name`.
    pub(super) fn find(&self, name: &str) -> Result<usize> {
        let name = self.full_name(name);
        match self.0.by_name.get(&name) {
            Some(&index) => Ok(index),
            None => Err(self.refusal(&name, self.why_not_found(&name))),
        }
    }

    /// Says why no entry has the full name `name`, and what there is instead.
    fn why_not_found(&self, name: &str) -> String {
        let Some(naming) = &self.format().description().naming else {
            return format!("is not there: the one array of a {} file has no name", self.format());
        };
        let is_member =
            |entry: &&Entry| entry.name.strip_prefix(name).is_some_and(|rest| rest.starts_with(naming.separators));
        let members: Vec<&Entry> = self.entries().iter().filter(is_member).collect();
        if members.is_empty() {
            format!("is not there; the file holds {}", listed(self.entries()))
        } else {
            format!("is a {}, so name one of its members: {}", naming.container, listed(members))
        }
    }

    /// An error about the variable `name`. `reason` goes on from the name, as in "is not there".
    pub(crate) fn refusal(&self, name: &str, reason: String) -> Error {
        if name.is_empty() && !self.format().has_names() {
            return Error::file(self.path(), format!("it {reason}"));
        }
        Error::Variable { path: self.path().to_owned(), name: name.to_owned(), reason }
    }
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {} with {}", self.format(), self.path().display(), listed(self.entries()))
    }
}
