//! What each format's module says about itself. Opening and saving know a format only by this.

use std::path::{Path, PathBuf};

use super::reader::Listing;
use super::sink::{BeginArray, NewArray, Sink};
use crate::io::bytes::Section;
use crate::io::common::{FileResult, Limits, MatVersion, extension_of};

/// How files of one format are recognised, listed and written. Fields that do not apply come from [`Self::BASIC`].
pub(crate) struct Description {
    /// What messages call the format.
    pub name: &'static str,
    /// The ways to tell that a file has this format. One that is never read has none.
    pub recognisers: &'static [Recogniser],
    /// The extensions that choose it for an output, in lower case and without the dot.
    pub extensions: &'static [&'static str],
    pub writing: Writing,
    /// The choices of storage that a user has. Asking for another is an error.
    pub settings: &'static [Setting],
    /// How its arrays are named, or `None` if a file holds one array without a name.
    pub naming: Option<Naming>,
    /// The files that may be read when a path is opened. Those that do not exist are passed over.
    pub files_read: fn(&Path) -> Vec<PathBuf>,
    /// The files that saving to a path creates or replaces.
    pub files_written: fn(&Path) -> Vec<PathBuf>,
}

impl Description {
    /// A format of single files with one nameless array, which is neither read nor written.
    pub const BASIC: Self = Self {
        name: "",
        recognisers: &[],
        extensions: &[],
        writing: Writing::Never,
        settings: &[],
        naming: None,
        files_read: |path| vec![path.to_owned()],
        files_written: |path| vec![path.to_owned()],
    };
}

/// One way to tell that a file has a format, and the function that lists such a file.
pub(crate) struct Recogniser {
    pub evidence: Evidence,
    pub matches: fn(&InputFile) -> FileResult<bool>,
    pub list: fn(InputFile) -> FileResult<Listing>,
}

/// What a [`Recogniser`] goes by, from the surest to the least sure, which is the order that they are tried in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Evidence {
    /// A signature at the start of the file, too long to be there by chance.
    Signature,
    /// The file's name. It is all there is for data whose header is in another file, and which could match a short mark.
    FileName,
    /// A few bytes at a known place.
    ShortMark,
    /// Content that makes sense when it is unpacked or parsed.
    PlausibleContent,
}

/// A file that has been opened for reading.
pub(crate) struct InputFile<'a> {
    pub path: &'a Path,
    /// The extension in lower case, or empty if there is none.
    pub extension: String,
    /// The first 4 KiB, or all of a shorter file.
    pub head: Vec<u8>,
    pub whole: Section,
    pub limits: &'a Limits,
}

impl<'a> InputFile<'a> {
    pub fn open(path: &'a Path, limits: &'a Limits) -> FileResult<Self> {
        let whole = Section::open(path)?;
        let head = whole.head(4 << 10)?;
        Ok(Self { path, extension: extension_of(path).unwrap_or_default(), head, whole, limits })
    }
}

/// How writing a file starts.
pub(crate) enum Writing {
    /// The format is only read.
    Never,
    /// A file takes one array, for which this function drafts it.
    OneArray(BeginArray),
    /// A file takes several arrays, through the sink that this function makes.
    NamedArrays(fn(&OutputFile) -> FileResult<Box<dyn Sink>>),
}

/// A file of named arrays that is about to be written.
pub(crate) struct OutputFile<'a> {
    pub path: &'a Path,
    /// Whether the arrays of an earlier file at the path are kept.
    pub keeps_others: bool,
    pub mat_version: Option<MatVersion>,
    /// The array that will be written first, if the file starts with one. Its size may decide the version.
    pub first_array: Option<&'a NewArray>,
}

/// A choice of storage that only some formats offer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Setting {
    Chunks,
    /// A level of compression. A file whose name ends with `.gz` has this choice in any format.
    CompressionLevel,
    MemoryOrder,
    ByteOrder,
    MatVersion,
}

impl Setting {
    /// What messages call the setting.
    pub fn name(self) -> &'static str {
        match self {
            Self::Chunks => "chunks",
            Self::CompressionLevel => "compression",
            Self::MemoryOrder => "choice of order",
            Self::ByteOrder => "choice of byte order",
            Self::MatVersion => "MAT version",
        }
    }
}

/// How a format names its arrays, and those inside containers.
pub(crate) struct Naming {
    /// Turns a name that a user gave into the form that entries have.
    pub full_name: fn(&str) -> String,
    /// What messages call a container of arrays.
    pub container: &'static str,
    /// The characters that can follow a container's name in that of a member.
    pub separators: &'static [char],
}
