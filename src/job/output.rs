//! Where a result goes, and how it is saved there.
//!
//! Drafts are files that are written under temporary names, and get their own names together when they are published.

use std::path::Path;

use super::ArrayPath;
use crate::io::{Drafts, Format, MatVersion, SaveOptions, Writer};
use crate::mri::opencliper;
use crate::picture::Picture;
use crate::{ArrayRef, Element, Error, Result};

/// A file that an array is to be saved to, in the format that its extension names. It is checked when it is made, before any work is
/// done. An output with a name is added to its file, and any other replaces it.
///
/// ```
/// use larmor::{NDArray, io::Drafts, job::Output};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("ramp.png");
/// let output = Output::new(&path)?;
/// let mut drafts = Drafts::default();
/// output.draft(&mut drafts, &NDArray::from_fn([64, 64], |index| index[1] as f32)?)?; // windowed to grey levels
/// drafts.publish()?;
/// assert!(path.exists());
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Output {
    place: ArrayPath,
    format: Format,
    /// Whether it is an image in one of OpenCLIPER's forms.
    pub(super) is_opencliper: bool,
    /// The array's name in a format that has names, unless the output has its own. If it is empty, the format's usual one is taken.
    pub default_name: String,
    /// The version of a MAT file, in place of the one that suits its size.
    pub mat_version: Option<MatVersion>,
    /// How the array is saved.
    pub options: SaveOptions,
    /// How the array is drawn if the output is a picture. Without one, its elements are taken to be pixels.
    pub picture: Option<Picture>,
}

impl Output {
    /// The output at `place`, which is a path or an [`ArrayPath`]. No file is touched yet.
    ///
    /// # Errors
    /// If the extension names no format that is written, the folder does not exist, or the format cannot have that name.
    pub fn new(place: impl Into<ArrayPath>) -> Result<Self> {
        let place = place.into();
        let format = Format::for_output(&place.path)?;
        check_place(&place.path)?;
        let output = Self {
            place,
            format,
            is_opencliper: false,
            default_name: String::new(),
            mat_version: None,
            options: SaveOptions::default(),
            picture: Some(Picture::default()),
        };
        output.checked()
    }

    /// Makes it an image in one of OpenCLIPER's forms.
    pub(super) fn for_opencliper(self) -> Result<Self> {
        Self { is_opencliper: true, ..self }.checked()
    }

    /// A writer touches no file until it is given an array, but refuses a name that its format cannot have.
    fn checked(self) -> Result<Self> {
        drop(self.writer()?);
        Ok(self)
    }

    /// The file, and the name that was given for the array.
    pub fn place(&self) -> &ArrayPath {
        &self.place
    }

    /// The format that the extension names.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The name that the array gets in the file.
    pub fn name(&self) -> &str {
        self.place.name.as_ref().unwrap_or(&self.default_name)
    }

    /// Whether it is a PNG or a GIF.
    pub fn is_picture(&self) -> bool {
        matches!(self.format, Format::Png | Format::Gif)
    }

    /// Saves `array` among `drafts`, so that the file appears when those are published.
    ///
    /// # Errors
    /// If the format cannot hold the array, or the file cannot be written.
    pub fn draft<T: Element>(&self, drafts: &mut Drafts, array: &ArrayRef<T>) -> Result<()> {
        let mut writer = self.writer()?;
        self.write(&mut writer, array)?;
        writer.finish_into(drafts)
    }

    /// A writer that adds to the file if the output has a name, and otherwise replaces it.
    pub(super) fn writer(&self) -> Result<Writer> {
        let ArrayPath { path, name } = &self.place;
        if self.is_opencliper {
            return opencliper::image_writer(path, name.as_deref());
        }
        let mut writer = if name.is_some() { Writer::append(path)? } else { Writer::create(path)? };
        if let Some(version) = self.mat_version {
            writer = writer.mat_version(version);
        }
        Ok(writer)
    }

    /// Gives `writer`, which is this output's, the `array` or its picture.
    pub(super) fn write<T: Element>(&self, writer: &mut Writer, array: &ArrayRef<T>) -> Result<()> {
        let pixels = match (&self.picture, self.format) {
            (Some(picture), Format::Png) => picture.render(array)?,
            (Some(picture), Format::Gif) => picture.render_frames(array)?,
            _ => return writer.write_with(self.name(), array, &self.options),
        };
        writer.write_with("", &pixels, &self.options)
    }
}

/// Refuses a path at which no file can be written.
pub(super) fn check_place(path: &Path) -> Result<()> {
    if let Some(folder) = path.parent()
        && !folder.as_os_str().is_empty()
        && !folder.is_dir()
    {
        return Err(Error::invalid(format!("{}: there is no folder {}", path.display(), folder.display())));
    }
    if path.exists() && !path.is_file() {
        return Err(Error::invalid(format!("{}: it exists and is not a regular file", path.display())));
    }
    Ok(())
}
