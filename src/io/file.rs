//! An opened file of any format, and finding its variables.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::entry::{UNREADABLE, listed};
use super::format::{extension, partner};
use super::reader::{Listing, Reader};
use super::{Attribute, Content, Entry, Format, Limits, Variable, cfl};
use crate::{AnyArray, Element, Error, NDArray, Result};

/// A file whose variables have been listed, from [`open`](super::open). Clones share it.
#[derive(Clone)]
pub struct File(pub(super) Arc<Opened>);

pub(super) struct Opened {
    pub path: PathBuf,
    format: Format,
    pub entries: Vec<Entry>,
    /// MATLAB's `save -append` can leave an older variable of the same name before the newer, which wins.
    by_name: HashMap<String, usize>,
    pub reader: Box<dyn Reader>,
    pub limits: Limits,
}

impl File {
    pub(super) fn new(path: &Path, format: Format, (entries, reader): Listing, limits: Limits) -> Self {
        let by_name = entries.iter().enumerate().map(|(index, entry)| (entry.name.clone(), index)).collect();
        Self(Arc::new(Opened { path: path.to_owned(), format, entries, by_name, reader, limits }))
    }

    /// The path that it was opened by.
    pub fn path(&self) -> &Path {
        &self.0.path
    }

    /// Every file that its arrays are read from: itself, the other of a pair, and those that an HDF5 file links to.
    pub fn paths(&self) -> Vec<PathBuf> {
        let mut paths = match self.format() {
            Format::Cfl => cfl::files(self.path()),
            Format::Nifti => nifti_pair(self.path()),
            _ => self.0.reader.linked_files(),
        };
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

    /// Every variable, with those inside structs, cells and groups in place of their containers.
    pub fn entries(&self) -> &[Entry] {
        &self.0.entries
    }

    /// The numeric array `name`, to look at or read in parts. In HDF5, the first `/` may be left out.
    pub fn variable(&self, name: &str) -> Result<Variable> {
        let index = self.find(name)?;
        match self.entries()[index].content {
            Content::Numeric(dtype) => Ok(Variable::new(self.clone(), index, dtype)),
            UNREADABLE => Err(self.refusal(
                name,
                "cannot be opened by libhdf5: it is a broken link, damaged, or needs a newer version of that library"
                    .into(),
            )),
            Content::Other(kind) => Err(self.refusal(name, format!("is of kind {kind}, not a numeric array"))),
        }
    }

    /// The file's only numeric array. If there are several, the error lists them.
    pub fn sole_variable(&self) -> Result<Variable> {
        let is_current = |&(index, entry): &(usize, &Entry)| !entry.is_alias && self.0.by_name[&entry.name] == index;
        let current = self.entries().iter().enumerate().filter(is_current).map(|(_, entry)| entry);
        let numeric: Vec<&Entry> =
            current.filter(|entry| matches!(entry.content, Content::Numeric(_) | UNREADABLE)).collect();
        let reason = match numeric[..] {
            [sole] => return self.variable(&sole.name),
            [] => format!("it has no numeric array; it holds {}", listed(self.entries())),
            _ => format!("it has several arrays, so name one: {}", listed(numeric)),
        };
        Err(Error::file(self.path(), reason))
    }

    /// All of the array `name`. See [`Variable::read`].
    pub fn read<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        self.variable(name)?.read()
    }

    /// All of the array `name`. See [`Variable::read_cast`].
    pub fn read_cast<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        self.variable(name)?.read_cast()
    }

    /// All of the array `name`, with the type that it has in the file.
    pub fn read_any(&self, name: &str) -> Result<AnyArray> {
        self.variable(name)?.read_any()
    }

    /// The strings of the HDF5 dataset `name`, in row-major order.
    pub fn read_text(&self, name: &str) -> Result<Vec<String>> {
        let index = self.find(name)?;
        if self.entries()[index].content != Content::Other("string") {
            return Err(self.refusal(name, "is not an HDF5 dataset of strings".into()));
        }
        self.0.reader.read_text(index).map_err(|fault| fault.at(self.path()))
    }

    /// The attributes of the HDF5 dataset or group `name`, by name; `/` is the file itself. Other formats have none.
    pub fn attributes(&self, name: &str) -> Result<Vec<(String, Attribute)>> {
        self.0.reader.attributes(&self.full_name(name)).map_err(|fault| fault.at(self.path()))
    }

    fn full_name(&self, name: &str) -> String {
        match self.format() {
            Format::Hdf5 => format!("/{}", name.trim_matches('/')),
            _ => name.to_owned(),
        }
    }

    fn find(&self, name: &str) -> Result<usize> {
        let name = self.full_name(name);
        if let Some(&index) = self.0.by_name.get(&name) {
            return Ok(index);
        }
        let (openers, container) = if self.format() == Format::Hdf5 {
            (&['/'][..], "group")
        } else {
            (&['.', '{', '('][..], "struct or cell")
        };
        let is_inside = |entry: &&Entry| entry.name.strip_prefix(&name).is_some_and(|rest| rest.starts_with(openers));
        let inside: Vec<&Entry> = self.entries().iter().filter(is_inside).collect();
        let reason = match self.entries() {
            _ if !self.format().has_names() => {
                format!("is not there: the one array of a {} file has no name", self.format())
            }
            _ if !inside.is_empty() => format!("is a {container}, so name one of its members: {}", listed(inside)),
            all => format!("is not there; the file holds {}", listed(all)),
        };
        Err(self.refusal(&name, reason))
    }

    pub(crate) fn refusal(&self, name: &str, reason: String) -> Error {
        match name {
            "" if !self.format().has_names() => Error::file(self.path(), format!("it {reason}")),
            _ => Error::Variable { path: self.path().to_owned(), name: name.to_owned(), reason },
        }
    }
}

/// The names that the files of a NIfTI pair may have, unless `path` is a single file. Either may be gzipped.
fn nifti_pair(path: &Path) -> Vec<PathBuf> {
    let plain = match extension(path).as_deref() {
        Some("hdr" | "img") => path.to_owned(),
        Some("hdr.gz" | "img.gz") => path.with_extension(""),
        _ if path.is_file() => return Vec::new(),
        _ => path.with_added_extension("hdr"),
    };
    let pair = [partner(&plain, "hdr"), partner(&plain, "img")];
    pair.into_iter().flat_map(|file| [file.with_added_extension("gz"), file]).collect()
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {} with {}", self.format(), self.path().display(), listed(self.entries()))
    }
}
