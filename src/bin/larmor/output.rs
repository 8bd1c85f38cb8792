//! Outputs, which are checked before the work starts and may be pictures.

use std::path::{Path, PathBuf};

use larmor::io::{Drafts, Format};
use larmor::picture::Picture;
use larmor::{ArrayRef, Element, Error, Result};

pub struct Output {
    path: PathBuf,
    pub format: Format,
}

impl Output {
    pub fn new(path: &Path) -> Result<Self> {
        let format = Format::for_output(path)?;
        check_place(path)?;
        Ok(Self { path: path.to_owned(), format })
    }

    /// `picture` is used if the output is one.
    pub fn draft<T: Element>(&self, drafts: &mut Drafts, array: &ArrayRef<T>, picture: &Picture) -> Result<()> {
        match self.format {
            Format::Png => drafts.array(&self.path, &*picture.render(array)?),
            _ => drafts.array(&self.path, array),
        }
    }
}

/// Refuses a path at which no file can be written.
pub fn check_place(path: &Path) -> Result<()> {
    let fault = match path.parent().filter(|folder| !folder.as_os_str().is_empty()) {
        Some(folder) if !folder.is_dir() => format!("there is no folder {}", folder.display()),
        _ if path.exists() && !path.is_file() => "it exists and is not a regular file".to_owned(),
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{}: {fault}", path.display())))
}
