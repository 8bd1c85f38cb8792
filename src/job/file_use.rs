//! Refusing, before any work is done, an output that cannot be written or that would destroy an input.

use std::path::{Path, PathBuf};

use super::output::check_place;
use super::{ArrayPath, Output};
use crate::io::{self, Content, Drafts, Entry, File, Format};
use crate::mri::{ScanFile, opencliper};
use crate::{Error, Result};

/// The numeric arrays that the scans of fastMRI and OpenCLIPER are made of.
const SCAN_ARRAYS: [&str; 8] =
    ["/kspace", "/mask", "Dims", "KData", "XData", "SensitivityMaps", "SamplingMasks", "Trajectories"];

/// The files that some work will read and write, so that a mistake is refused before the work is done.
///
/// A [`Job`](super::Job) checks its own files in this way.
///
/// ```
/// use larmor::job::{FileUse, Output};
/// # let folder = tempfile::tempdir().unwrap();
/// # let scan = folder.path().join("scan.npy");
/// # larmor::io::save(&scan, &larmor::NDArray::<f32>::zeros([4])?)?;
/// let mut files = FileUse::default();
/// files.reads(&scan);
/// files.writes(&Output::new(&scan)?)?;
/// assert!(files.check().is_err());
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct FileUse {
    inputs: Vec<Input>,
    targets: Vec<Target>,
}

/// An array or a scan that is read.
#[derive(Debug)]
struct Input {
    path: PathBuf,
    name: Option<String>,
    /// Whether the result holds all that the input did, so that it may take its place.
    may_be_replaced: bool,
}

/// Something that is written, to one file or to a pair.
#[derive(Debug)]
struct Target {
    files: Vec<PathBuf>,
    kind: Kind,
}

/// What is written to an output file.
#[derive(Debug)]
enum Kind {
    /// A file that is no array, such as statistics.
    Report,
    /// An array that replaces its file.
    Array,
    /// An array that is added to its file by this name.
    NamedArray(String),
}

impl FileUse {
    /// Adds an input that must survive, with the files that are read along with it.
    pub fn reads(&mut self, input: impl Into<ArrayPath>) {
        let ArrayPath { path, name } = input.into();
        self.inputs.push(Input { path, name, may_be_replaced: false });
    }

    /// Adds an input of which the result is a copy or a transform. An output may replace that one array, but nothing else in its file.
    pub fn transforms(&mut self, input: impl Into<ArrayPath>) {
        let ArrayPath { path, name } = input.into();
        self.inputs.push(Input { path, name, may_be_replaced: true });
    }

    /// Adds an output.
    ///
    /// # Errors
    /// If it is to be added to a file that cannot be read.
    pub fn writes(&mut self, output: &Output) -> Result<()> {
        let kind = output.place().name.clone().map_or(Kind::Array, Kind::NamedArray);
        self.targets.push(Target { files: output.writer()?.paths(), kind });
        Ok(())
    }

    /// Adds a file that is written and is no array, such as statistics.
    ///
    /// # Errors
    /// If its folder does not exist, or it exists and is no regular file.
    pub fn writes_report(&mut self, path: impl AsRef<Path>) -> Result<()> {
        check_place(path.as_ref())?;
        self.targets.push(Target { files: vec![path.as_ref().to_owned()], kind: Kind::Report });
        Ok(())
    }

    /// Checks that all can be written, and that nothing would be lost. No file is changed.
    ///
    /// # Errors
    /// If an output would destroy an input, also through a link, or is read-only, or has the name of another.
    pub fn check(&self) -> Result<()> {
        for input in &self.inputs {
            for target in &self.targets {
                input.check(target)?;
            }
        }
        // Starting each file and dropping it again finds a read-only file or folder, and two outputs of one name.
        let mut drafts = Drafts::default();
        for file in self.targets.iter().flat_map(|target| &target.files) {
            drafts.bytes(file, &[])?;
        }
        Ok(())
    }
}

impl Input {
    /// Refuses `target` if writing it would destroy this input.
    fn check(&self, target: &Target) -> Result<()> {
        if !target.files.iter().any(|file| file.exists()) {
            return Ok(());
        }
        // A file that cannot be opened may be raw data, or damaged and still precious.
        let opened = io::open(&self.path).ok();
        let mut read = opened.as_ref().map(File::paths).unwrap_or_default();
        read.push(self.path.clone());
        read.extend(opencliper::companions(&self.path));
        let Some(shared) = target.files.iter().find(|file| is_among(file, &read)) else { return Ok(()) };

        let fault = match (&target.kind, &opened) {
            (Kind::NamedArray(name), Some(file)) => self.harm_of_adding(file, shared, name)?,
            (Kind::Array, _) if self.may_be_replaced && self.is_exactly(target) => {
                opened.as_ref().and_then(harm_of_replacing)
            }
            _ => Some(self.would_be_destroyed(shared, opened.as_ref())),
        };
        match fault {
            Some(fault) => Err(Error::invalid(format!("{}: {fault}", shared.display()))),
            None => Ok(()),
        }
    }

    /// Whether `target` is the input's own file or whole pair, rather than a file that is read along with it.
    fn is_exactly(&self, target: &Target) -> bool {
        let mut own = io::Writer::create(&self.path).map(|writer| writer.paths()).unwrap_or_default();
        own.push(self.path.clone());
        target.files.iter().all(|file| is_among(file, &own) || own.contains(file))
    }

    /// The refusal of writing to `shared`, which is one of the files of this input. That has been `opened`, if it could be.
    fn would_be_destroyed(&self, shared: &Path, opened: Option<&File>) -> String {
        let what =
            if shared == self.path { "an input".into() } else { format!("read for the input {}", self.path.display()) };
        let can_add = opened.is_some_and(|file| file.format().has_names()) && is_same_file(shared, &self.path);
        let advice = if can_add { ", or add an array to it with FILE:NAME" } else { "" };
        format!("it is {what}, and writing it would destroy that; use another file{advice}")
    }

    /// What is wrong with adding the array `name` to `written`, which is one of the files of `file`.
    fn harm_of_adding(&self, file: &File, written: &Path, name: &str) -> Result<Option<String>> {
        let is_own_file = is_same_file(written, &self.path);
        let earlier = if is_own_file { file.clone() } else { io::open(written)? };
        let replaced: Vec<&Entry> =
            earlier.entries().iter().filter(|entry| is_replaced(entry, name, earlier.format())).collect();
        let Some(first) = replaced.first() else { return Ok(None) };

        let named = self.name.as_deref().and_then(|name| file.variable(name).ok());
        let is_scan = !matches!(ScanFile::recognise(&self.path), Ok(None));
        let is_harmless = match named {
            // The input's names do not tell which arrays of a linked file they lead to.
            _ if !is_own_file => false,
            _ if is_scan && replaced.iter().any(|entry| !matches!(entry.content, Content::Numeric(_))) => false,
            Some(array) if replaced.contains(&array.entry()) => self.may_be_replaced && replaced.len() == 1,
            Some(_) => true,
            None if is_scan => !replaced.iter().any(|entry| is_array_of_scan(entry, file)),
            None => self.may_be_replaced && replaced.len() == 1,
        };
        let fault = format!("its '{}' belongs to an input, and would be destroyed; use another name", first.name);
        Ok((!is_harmless).then_some(fault))
    }
}

/// What is wrong with replacing `file` by the transform or the copy of one of its arrays.
fn harm_of_replacing(file: &File) -> Option<String> {
    let fault = "it is the input, and holds more than the array that would replace it; use another file, or FILE:NAME";
    let has_attributes = file.format() == Format::Hdf5 && file.attributes("/").is_ok_and(|all| !all.is_empty());
    (file.entries().len() > 1 || has_attributes).then(|| fault.into())
}

/// Whether writing the array `name` removes `entry`. In a MAT file, it removes a whole struct or cell.
fn is_replaced(entry: &Entry, name: &str, format: Format) -> bool {
    let parts = |name: &str| -> Vec<String> {
        name.split('/').filter(|part| !part.is_empty() && *part != ".").map(str::to_owned).collect()
    };
    // The library's name for an array that has none.
    let name = if name.trim_matches('/').is_empty() { "data" } else { name };
    match format {
        Format::Mat => entry.name.split(['.', '{', '(']).next() == Some(name.trim_matches('/')),
        _ => parts(&entry.name) == parts(name),
    }
}

/// Whether `entry` is one of the arrays that the scan or the images in `file` are made of.
fn is_array_of_scan(entry: &Entry, file: &File) -> bool {
    // ISMRMRD's images are the `data` beside a `header`.
    let header = entry.name.strip_suffix("/data").map(|group| format!("{group}/header"));
    SCAN_ARRAYS.contains(&entry.name.as_str())
        || file.entries().iter().any(|other| Some(&other.name) == header.as_ref())
}

fn is_among(file: &Path, files: &[PathBuf]) -> bool {
    files.iter().any(|other| is_same_file(file, other))
}

/// Whether two paths lead to one file, through any kind of link. They do not if either does not exist.
pub fn is_same_file(first: impl AsRef<Path>, second: impl AsRef<Path>) -> bool {
    let first = identity(first.as_ref());
    first.is_some() && first == identity(second.as_ref())
}

/// What tells a file from all others: its device and its inode.
#[cfg(unix)]
fn identity(path: &Path) -> Option<[u64; 2]> {
    use std::os::unix::fs::MetadataExt;
    let metadata = path.metadata().ok()?;
    Some([metadata.dev(), metadata.ino()])
}

/// What tells a file from all others: its path without links.
#[cfg(not(unix))]
fn identity(path: &Path) -> Option<PathBuf> {
    path.canonicalize().ok()
}
