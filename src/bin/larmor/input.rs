//! Arrays named as `FILE` or `FILE:NAME`.

use std::path::{Path, PathBuf};

use larmor::io::{self, File, Format, Variable};
use larmor::{Error, Result};

pub fn open(argument: &Path) -> Result<Variable> {
    let (file, name) = open_file(argument)?;
    name.map_or_else(|| file.sole_variable(), |name| file.variable(&name))
}

pub fn open_file(argument: &Path) -> Result<(File, Option<String>)> {
    let (path, name) = split(argument);
    Ok((io::open(path)?, name))
}

/// Whether it has BART's axes, whose trailing ones of length 1 are dropped on loading.
pub fn is_cfl(variable: &Variable) -> bool {
    variable.file().format() == Format::Cfl
}

/// With trailing axes of length 1 added to reach `rank`.
pub fn with_rank(variable: Variable, rank: usize) -> Result<Variable> {
    (variable.shape().len()..rank).try_fold(variable, Variable::insert_axis)
}

/// With `shape`, which differs from its own only in axes of length 1.
pub fn with_shape(variable: Variable, shape: &[usize]) -> Result<Variable> {
    let units = |shape: &[usize]| (0..shape.len()).filter(|&axis| shape[axis] == 1).collect::<Vec<_>>();
    let bare =
        units(variable.shape()).into_iter().rev().try_fold(variable, |variable, axis| variable.index_axis(axis, 0))?;
    let fitted = units(shape).into_iter().try_fold(bare, Variable::insert_axis)?;
    if fitted.shape() == shape {
        Ok(fitted)
    } else {
        Err(Error::invalid(format!("{fitted:?} cannot take the shape {shape:?}")))
    }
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
