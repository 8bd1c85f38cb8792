//! Inputs named as `FILE` or `FILE:NAME`.

use std::path::{Path, PathBuf};

use larmor::io::{self, Format};
use larmor::{DType, Element, NDArray, Result};

pub struct Input {
    file: io::File,
    name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

impl Input {
    pub fn open(argument: &Path) -> Result<Self> {
        let (path, name) = split(argument);
        let file = io::open(path)?;
        let name = name.map_or_else(|| file.sole_array().map(|entry| entry.name.clone()), Ok)?;
        let dtype = file.dtype(&name)?;
        let shape = file
            .entries()
            .iter()
            .rfind(|entry| entry.name == name)
            .map(|entry| entry.shape.clone())
            .unwrap_or_default();
        Ok(Self { file, name, dtype, shape })
    }

    /// Whether it has BART's axes, whose trailing ones of length 1 are dropped on loading.
    pub fn is_cfl(&self) -> bool {
        self.file.format() == Format::Cfl
    }

    /// The array as `T`, with trailing axes of length 1 added to reach `rank`.
    pub fn read<T: Element>(&self, rank: usize) -> Result<NDArray<T>> {
        (self.shape.len()..rank).try_fold(self.file.read_cast(&self.name)?, NDArray::insert_axis)
    }
}

/// An existing path wins. Otherwise the name starts after the last colon that follows one.
fn split(argument: &Path) -> (PathBuf, Option<String>) {
    let exists = |path: &str| Path::new(path).is_file() || Path::new(&format!("{path}.hdr")).is_file();
    let text = argument.to_str().filter(|text| !exists(text)).unwrap_or_default();
    let readings = || text.rmatch_indices(':').map(|(colon, _)| (&text[..colon], &text[colon + 1..]));
    // If nothing exists, the error should name what looks like the file.
    let reading =
        readings().find(|(path, _)| exists(path)).or_else(|| readings().find(|(path, _)| path.ends_with(".mat")));
    reading.map_or((argument.to_owned(), None), |(path, name)| (path.into(), Some(name.to_owned())))
}
