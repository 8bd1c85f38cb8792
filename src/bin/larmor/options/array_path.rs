//! Arrays named as `FILE` or `FILE:NAME`.

use std::ffi::OsStr;
use std::path::Path;

use larmor::io::{Format, Variable};
use larmor::job::ArrayPath;
use larmor::mri::{Pulseq, ScanFile};
use larmor::{Error, Result};

use crate::messages::note_all;

/// Opens the array that `argument` names, and passes on the remarks of a scan's reader.
pub fn open(argument: &Path) -> Result<Variable> {
    let mut remarks = Vec::new();
    let array = parse(argument).open(&mut remarks);
    note_all(&remarks);
    array
}

/// The scan or the images that `input` describes, if any, with the readouts placed by the Pulseq file `sequence` if one is given.
pub fn scan_file(input: &ArrayPath, sequence: Option<&Path>) -> Result<Option<ScanFile>> {
    match (input.scan_file()?, sequence) {
        (file, None) => Ok(file),
        (Some(file), Some(sequence)) => file.pulseq(&Pulseq::open(sequence)?).map(Some),
        (None, Some(_)) => Err(Error::invalid("--seq is for twix and ISMRMRD scans, not bare arrays")),
    }
}

/// The file and the name in `argument`. An existing path wins. Otherwise the name starts after the last colon that follows one.
pub fn parse(argument: &Path) -> ArrayPath {
    if exists(argument) {
        return ArrayPath::from(argument);
    }
    let readings = readings(argument);
    let existing = readings.iter().find(|(path, _)| exists(path) && !is_plain_output(argument, path));
    // An output need not exist, and the error for a missing input should name what looks like the file.
    match existing.or_else(|| readings.iter().find(|(path, _)| looks_like_a_file(path))) {
        Some(&(path, name)) => ArrayPath::named(path, name),
        None => ArrayPath::from(argument),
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

/// Whether `path` exists as a file, or as the stem of a pair.
fn exists(path: &Path) -> bool {
    path.is_file() || path.with_added_extension("hdr").is_file()
}

/// Whether `path` has the extension of a known format.
fn looks_like_a_file(path: &Path) -> bool {
    path.extension().is_some() && Format::for_output(path).is_ok()
}

/// Whether `whole` is more likely a new file with a colon in its name, such as `run:2.npy` beside a file `run`.
fn is_plain_output(whole: &Path, before_colon: &Path) -> bool {
    before_colon.extension().is_none() && looks_like_a_file(whole)
}
