//! Arrays named as `FILE` or `FILE:NAME`.

use std::path::{Path, PathBuf};

use larmor::Result;
use larmor::io::{self, Format, Variable};
use larmor::mri::ScanFile;

/// Without a name, a file that describes a scan gives its k-space or its images, whatever else it holds.
pub fn open(argument: &Path) -> Result<Variable> {
    match split(argument) {
        (path, Some(name)) => io::open(path)?.variable(&name),
        (path, None) => io::open(&path)
            .and_then(|file| file.sole_variable())
            .or_else(|error| ScanFile::recognise(&path)?.ok_or(error)?.data()),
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
    let exists = |path: &str| Path::new(path).is_file() || Path::new(&format!("{path}.hdr")).is_file();
    let text = argument.to_str().filter(|text| !exists(text)).unwrap_or_default();
    let readings = || text.rmatch_indices(':').map(|(colon, _)| (&text[..colon], &text[colon + 1..]));
    // An output need not exist, and the error for a missing input should name what looks like the file.
    let looks_like_a_file = |path: &str| Path::new(path).extension().is_some() && Format::for_output(path).is_ok();
    let reading = readings()
        .find(|(path, _)| exists(path) && !is_plain_output(text, path))
        .or_else(|| readings().find(|(path, _)| looks_like_a_file(path)));
    reading.map_or((argument.to_owned(), None), |(path, name)| (path.into(), Some(name.to_owned())))
}

/// Whether `whole` is more likely a new file with a colon in its name, such as `run:2.npy` beside a file `run`.
fn is_plain_output(whole: &str, before_colon: &str) -> bool {
    Path::new(before_colon).extension().is_none()
        && Path::new(whole).extension().is_some()
        && Format::for_output(whole).is_ok()
}
