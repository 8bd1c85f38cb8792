//! Arrays named as `FILE` or `FILE:NAME`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use larmor::Result;
use larmor::io::{self, Format, Variable};
use larmor::mri::{Dialect, ScanFile};

/// A file of several arrays, or a group, that describes a scan gives its k-space or its images.
pub fn open(argument: &Path) -> Result<Variable> {
    let (path, name) = split(argument);
    let array = io::open(&path).and_then(|file| match &name {
        Some(name) => file.variable(name),
        None => file.sole_variable(),
    });
    let Err(error) = array else { return array };

    let file = described(&path, name.as_deref())?.ok_or(error)?;
    let summary = file.summary();
    if summary.dialect == Dialect::Ismrmrd && !summary.has_images {
        file.scan()?.remarks.iter().for_each(crate::note);
    }
    file.data()
}

/// The scan or the images that the file, or its group `name`, describes. It is `None` for bare arrays.
pub fn described(path: &Path, name: Option<&str>) -> Result<Option<ScanFile>> {
    match name {
        Some(name) => ScanFile::recognise_named(path, name),
        None => ScanFile::recognise(path),
    }
}

/// Whether it has BART's axes, whose trailing ones of length 1 are dropped on loading.
pub fn is_cfl(variable: &Variable) -> bool {
    variable.file().format() == Format::Cfl
}

/// With trailing axes of length 1 added to reach `rank`.
pub fn with_rank(variable: Variable, rank: usize) -> Result<Variable> {
    (variable.shape().len()..rank).try_fold(variable, Variable::insert_axis)
}

pub fn without_ones(shape: &[usize]) -> Vec<usize> {
    shape.iter().copied().filter(|&len| len != 1).collect()
}

/// An existing path wins. Otherwise the name starts after the last colon that follows one.
pub fn split(argument: &Path) -> (PathBuf, Option<String>) {
    if exists(argument) {
        return (argument.to_owned(), None);
    }
    let readings = readings(argument);
    let existing = readings.iter().find(|(path, _)| exists(path) && !is_plain_output(argument, path));
    // An output need not exist, and the error for a missing input should name what looks like the file.
    match existing.or_else(|| readings.iter().find(|(path, _)| looks_like_a_file(path))) {
        Some(&(path, name)) => (path.to_owned(), Some(name.to_owned())),
        None => (argument.to_owned(), None),
    }
}

/// Each way to part `argument` at a colon, from the last colon on. A name must be UTF-8, but a path need not be.
fn readings(argument: &Path) -> Vec<(&Path, &str)> {
    let bytes = argument.as_os_str().as_encoded_bytes();
    let mut readings = Vec::new();
    for colon in (0..bytes.len()).rev().filter(|&place| bytes[place] == b':') {
        let Ok(name) = str::from_utf8(&bytes[colon + 1..]) else { break };
        // SAFETY: the bytes are those of an `OsStr`, cut just before an ASCII character.
        let path = unsafe { OsStr::from_encoded_bytes_unchecked(&bytes[..colon]) };
        readings.push((Path::new(path), name));
    }
    readings
}

/// As a file, or as the stem of a pair.
fn exists(path: &Path) -> bool {
    path.is_file() || path.with_added_extension("hdr").is_file()
}

fn looks_like_a_file(path: &Path) -> bool {
    path.extension().is_some() && Format::for_output(path).is_ok()
}

/// Whether `whole` is more likely a new file with a colon in its name, such as `run:2.npy` beside a file `run`.
fn is_plain_output(whole: &Path, before_colon: &Path) -> bool {
    before_colon.extension().is_none() && looks_like_a_file(whole)
}
