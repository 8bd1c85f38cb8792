//! Outputs, which are checked before the work starts, may be named as `FILE:NAME`, and may be pictures.

use std::path::{Path, PathBuf};

use larmor::io::{Drafts, Format, MatVersion, SaveOptions, Writer};
use larmor::mri::opencliper;
use larmor::picture::Picture;
use larmor::{ArrayRef, Element, Error, Result};

#[derive(Clone)]
pub struct Output {
    pub path: PathBuf,
    pub format: Format,
    /// An array with a name is added to its file.
    given_name: Option<String>,
    pub default_name: String,
    pub mat_version: Option<MatVersion>,
    pub options: SaveOptions,
    /// How it is drawn if it is a picture. Without one, the array is taken to be pixels.
    pub picture: Option<Picture>,
    /// Whether it is an image in one of OpenCLIPER's forms.
    pub is_opencliper: bool,
}

impl Output {
    pub fn new(argument: &Path) -> Result<Self> {
        let (path, given_name) = crate::input::split(argument);
        Self::at(path, given_name)
    }

    pub fn at(path: PathBuf, given_name: Option<String>) -> Result<Self> {
        let format = Format::for_output(&path)?;
        check_place(&path)?;
        let output = Self {
            path,
            format,
            given_name,
            default_name: String::new(),
            mat_version: None,
            options: SaveOptions::default(),
            picture: Some(Picture::default()),
            is_opencliper: false,
        };
        output.checked()
    }

    /// Makes it an image in one of OpenCLIPER's forms, if `is_opencliper`.
    pub fn opencliper(self, is_opencliper: bool) -> Result<Self> {
        Self { is_opencliper, ..self }.checked()
    }

    /// A writer touches no file until it is given an array, but refuses a name that its format cannot have.
    fn checked(self) -> Result<Self> {
        drop(self.writer()?);
        Ok(self)
    }

    pub fn name(&self) -> &str {
        self.given_name.as_ref().unwrap_or(&self.default_name)
    }

    pub fn has_name(&self) -> bool {
        self.given_name.is_some()
    }

    pub fn is_picture(&self) -> bool {
        matches!(self.format, Format::Png | Format::Gif)
    }

    pub fn writer(&self) -> Result<Writer> {
        if self.is_opencliper {
            return opencliper::image_writer(&self.path, self.given_name.as_deref());
        }
        let writer = if self.given_name.is_some() { Writer::append(&self.path) } else { Writer::create(&self.path) }?;
        Ok(self.mat_version.into_iter().fold(writer, Writer::mat_version))
    }

    pub fn write<T: Element>(&self, writer: &mut Writer, array: &ArrayRef<T>) -> Result<()> {
        let pixels = match (&self.picture, self.format) {
            (Some(picture), Format::Png) => picture.render(array)?,
            (Some(picture), Format::Gif) => picture.render_frames(array)?,
            _ => return writer.write_with(self.name(), array, &self.options),
        };
        writer.write_with("", &pixels, &self.options)
    }

    pub fn draft<T: Element>(&self, drafts: &mut Drafts, array: &ArrayRef<T>) -> Result<()> {
        let mut writer = self.writer()?;
        self.write(&mut writer, array)?;
        writer.finish_into(drafts)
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
