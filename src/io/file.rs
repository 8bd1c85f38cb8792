//! An opened file of any format: finding its variables, and the types that they may load as.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::fault::Parsed;
use super::section::Section;
use super::{Content, Entry, Format, cfl, mat, npy};
use crate::array::RawArray;
use crate::{AnyArray, DType, Element, Error, NDArray, Result};

/// Reads the data of the entries that a format's module has listed.
pub(super) trait Reader: Send + Sync {
    /// Numeric entry number `index`, converted to `dtype`, which is complex if the entry is.
    fn read(&self, index: usize, entry: &Entry, dtype: DType) -> Parsed<RawArray>;
}

pub(super) type Listing = (Vec<Entry>, Box<dyn Reader>);

/// A file whose variables have been listed, from [`open`].
pub struct File {
    path: PathBuf,
    format: Format,
    entries: Vec<Entry>,
    reader: Box<dyn Reader>,
}

/// Opens a file and lists its variables, without loading them. A `.cfl` pair goes by either file, or by its stem.
pub fn open(path: impl AsRef<Path>) -> Result<File> {
    let path = path.as_ref();
    let opened = |format, (entries, reader)| File { path: path.to_owned(), format, entries, reader };
    let header = cfl::header_beside(path);
    let whole = match (Section::open(path), &header) {
        (Ok(whole), _) => whole,
        (Err(_), Some(header)) if header.exists() => return Ok(opened(Format::Cfl, cfl::list(header)?)),
        (Err(fault), _) => return Err(fault.at(path)),
    };
    let mut head = Vec::new();
    whole.clone().take(4096).read_to_end(&mut head).map_err(|cause| Error::io(path, cause))?;
    let is_cfl_data = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("cfl"));
    let is_named_header = header.as_deref() == Some(path);
    let (format, listing) = match (Format::of_content(&head), header) {
        (Ok(Format::Npy), _) => (Format::Npy, npy::list(whole)),
        (Ok(Format::Mat), _) if !is_cfl_data || head.starts_with(b"MATLAB") => (Format::Mat, mat::list(whole)),
        (_, Some(header)) if is_cfl_data || is_named_header => (Format::Cfl, Ok(cfl::list(&header)?)),
        (Ok(_), _) => (Format::Cfl, Ok(cfl::list(path)?)),
        (Err(fault), _) => return Err(fault.at(path)),
    };
    Ok(opened(format, listing.map_err(|fault| fault.at(path))?))
}

impl File {
    /// The file's format.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Every variable, with those inside structs and cells in place of their containers.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The file's only numeric array. If there are several, the error lists them.
    pub fn sole_array(&self) -> Result<&Entry> {
        let mut numeric = self.entries.iter().filter(|entry| matches!(entry.content, Content::Numeric(_)));
        match (numeric.next(), numeric.next()) {
            (Some(sole), None) => Ok(sole),
            (None, _) => {
                Err(Error::file(&self.path, format!("it has no numeric array; it holds {}", listed(&self.entries))))
            }
            _ => Err(Error::file(&self.path, format!("it has several arrays, so name one: {}", listed(&self.entries)))),
        }
    }

    /// The element type of the array `name`.
    pub fn dtype(&self, name: &str) -> Result<DType> {
        self.find(name).map(|(_, dtype)| dtype)
    }

    /// The array `name`, if `T` holds all its values exactly: `i16` loads as `f32` and real as complex, but `f64` does not
    /// load as `f32`.
    pub fn read<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        let (stored, wanted) = (self.dtype(name)?, T::DTYPE);
        if !stored.widens_to(wanted) && (wanted.is_complex() || !stored.is_complex()) {
            return Err(
                self.refusal(name, format!("holds {stored}, not all of which fits {wanted}; `read_cast` rounds it"))
            );
        }
        self.read_cast(name)
    }

    /// The array `name`, converted as Rust's `as` does. Complex to real is still an error.
    pub fn read_cast<T: Element>(&self, name: &str) -> Result<NDArray<T>> {
        self.read_as(name, T::DTYPE).map(NDArray::from_raw)
    }

    /// The array `name`, with the type that it has in the file.
    pub fn read_any(&self, name: &str) -> Result<AnyArray> {
        self.read_as(name, self.dtype(name)?).map(AnyArray::from_raw)
    }

    fn read_as(&self, name: &str, wanted: DType) -> Result<RawArray> {
        let (index, stored) = self.find(name)?;
        if stored.is_complex() && !wanted.is_complex() {
            return Err(self.refusal(name, format!("holds complex {stored}, which cannot load as real {wanted}")));
        }
        self.reader.read(index, &self.entries[index], wanted).map_err(|fault| fault.at(&self.path))
    }

    fn find(&self, name: &str) -> Result<(usize, DType)> {
        // MATLAB's `save -append` can leave an older variable of the same name before the newer.
        if let Some(index) = self.entries.iter().rposition(|entry| entry.name == name) {
            return match self.entries[index].content {
                Content::Numeric(dtype) => Ok((index, dtype)),
                Content::Other(kind) => Err(self.refusal(name, format!("is of kind {kind}, not a numeric array"))),
            };
        }
        let is_inside =
            |entry: &&Entry| entry.name.strip_prefix(name).is_some_and(|rest| rest.starts_with(['.', '{', '(']));
        let inside: Vec<Entry> = self.entries.iter().filter(is_inside).cloned().collect();
        Err(self.refusal(
            name,
            match &self.entries[..] {
                [sole] if sole.name.is_empty() => {
                    format!("is not there: the one array of a {} file has no name", self.format)
                }
                _ if !inside.is_empty() => {
                    format!("is a struct or cell, so name one of its members: {}", listed(&inside))
                }
                all => format!("is not there; the file holds {}", listed(all)),
            },
        ))
    }

    fn refusal(&self, name: &str, reason: String) -> Error {
        match name {
            "" if self.format != Format::Mat => Error::file(&self.path, format!("it {reason}")),
            _ => Error::Variable { path: self.path.clone(), name: name.to_owned(), reason },
        }
    }
}

impl std::fmt::Debug for File {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {} with {}", self.format, self.path.display(), listed(&self.entries))
    }
}

/// The first few entries, on one line.
fn listed(entries: &[Entry]) -> String {
    const MOST_LISTED: usize = 12;
    let describe = |entry: &Entry| match entry.content {
        Content::Numeric(dtype) => format!("{} ({dtype} {:?})", entry.name.escape_debug(), entry.shape),
        Content::Other(kind) => format!("{} ({kind})", entry.name.escape_debug()),
    };
    let first = entries.iter().take(MOST_LISTED).map(describe).collect::<Vec<_>>().join(", ");
    match entries.len() {
        0 => "nothing".to_owned(),
        1..=MOST_LISTED => first,
        count => format!("{first} and {} more", count - MOST_LISTED),
    }
}
