//! A file that is being written.

use std::path::{Path, PathBuf};

use super::relay::{Relay, Save};
use super::revision::{Change, Revision};
use crate::array::{RawRef, with_array};
use crate::io::atomic::{Drafts, Stamp};
use crate::io::common::{Attribute, FileResult, MatVersion, SaveOptions, is_named_gzip, refuse};
use crate::io::formats::Format;
use crate::io::interface::{
    Destination, NewArray, OneArraySink, OutputFile, Setting, Sink, Slabs, Writing, stored_name,
};
use crate::layout::element_count;
use crate::{AnyArray, ArrayRef, Element, Error, Result, Shape};

/// A file that takes arrays, and appears when it is [finished](Self::finish).
///
/// Until then, and after any failure, an earlier file of its name stays as it was. A read-only one is refused. MAT,
/// HDF5 and `.npz` files take several arrays, each by its name, which is `data` if it is empty. The other formats take one, and
/// keep no name.
///
/// ```
/// use larmor::{NDArray, io};
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("scan.mat");
/// let mut file = io::Writer::create(&path)?.mat_version(io::MatVersion::V5);
/// file.write("image", &NDArray::<f32>::zeros([4, 3])?)?;
/// file.write("mask", &NDArray::full([4, 1], 1u8)?)?;
/// file.finish()?;
/// assert_eq!(io::open(&path)?.entries().len(), 2);
/// # Ok::<(), larmor::Error>(())
/// ```
#[must_use = "nothing appears until it is finished"]
pub struct Writer {
    pub(super) path: PathBuf,
    format: Format,
    /// What has been written, if the writer adds to a file.
    revision: Option<Revision>,
    mat_version: Option<MatVersion>,
    /// The format's own writer. It is made for the first array, whose size may decide the version.
    sink: Option<Box<dyn Sink>>,
    /// The names of the arrays so far.
    names: Vec<String>,
    /// False while an array is partly written.
    pub(super) is_whole: bool,
}

impl Writer {
    /// Starts a new file, in the format that the extension names.
    ///
    /// # Errors
    /// If the extension names no format that can be written. The disk is not touched until something is written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::with_format(path.as_ref(), Format::for_output(&path)?))
    }

    /// Starts a new file of `format`, whatever its extension.
    pub(crate) fn with_format(path: &Path, format: Format) -> Self {
        Self {
            path: path.to_owned(),
            format,
            revision: None,
            mat_version: None,
            sink: None,
            names: Vec::new(),
            is_whole: true,
        }
    }

    /// A writer that takes a single array, and leaves it to `save` to draft the files.
    pub(crate) fn relaying(path: &Path, format: Format, save: Save) -> Self {
        Self { sink: Some(Box::new(Relay::new(save))), ..Self::with_format(path, format) }
    }

    /// A MAT, HDF5 or `.npz` file that keeps what it holds, but for arrays of the names that are written. It need not exist.
    ///
    /// To be safe from a crash this works on a copy, which takes the time and the space of one. Several threads or
    /// processes may add to one file at once: one that finds another's arrays there when it finishes copies the file
    /// again. If the file has lost arrays meanwhile, as when it was replaced, finishing is an error.
    ///
    /// # Errors
    /// If the extension names no format, or one that holds a single array.
    pub fn append(path: impl AsRef<Path>) -> Result<Self> {
        let writer = Self::create(path)?;
        if !writer.format.has_names() {
            return Err(Error::file(&writer.path, format!("a {} file holds one array, without a name", writer.format)));
        }
        Ok(Self { revision: Some(Revision::default()), ..writer })
    }

    /// The version of a MAT file. By default it is that of the file being added to, or else 7, or 7.3 if the first array
    /// has 2 GiB or more or is given chunks.
    pub fn mat_version(self, version: MatVersion) -> Self {
        Self { mat_version: Some(version), ..self }
    }

    /// The format that the file will have.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The files that finishing it will create or replace: both of a `.cfl` pair, and otherwise one.
    pub fn paths(&self) -> Vec<PathBuf> {
        (self.format.description().files_written)(&self.path)
    }

    /// Writes the current elements of `array`, downloading them first if the host's copy is stale.
    ///
    /// # Errors
    /// If the format cannot hold the array's name, shape or type, or one more array; if the name has been used, or an
    /// earlier array was left partly written; if the download fails; or if the file is read-only, cannot be added to,
    /// or cannot be written.
    pub fn write<T: Element>(&mut self, name: &str, array: &ArrayRef<T>) -> Result<()> {
        self.write_with(name, array, &SaveOptions::default())
    }

    /// Writes `array` as [`write`](Self::write) does, with `options`.
    ///
    /// # Errors
    /// If [`write`](Self::write) would fail, if the format lacks a setting of `options`, or if they name a copy on the
    /// device that is stale or absent.
    pub fn write_with<T: Element>(&mut self, name: &str, array: &ArrayRef<T>, options: &SaveOptions) -> Result<()> {
        if let Some(source) = options.source {
            array.sync_from(source)?;
        }
        self.write_raw(name, array.raw(), options)
    }

    /// Writes an array whose type is known only at run time, with `options`.
    ///
    /// # Errors
    /// If [`write_with`](Self::write_with) would fail.
    pub fn write_any(&mut self, name: &str, array: &AnyArray, options: &SaveOptions) -> Result<()> {
        with_array!(array, array => self.write_with(name, array, options))
    }

    /// Writes an untyped array. It does not look at the source that `options` may name.
    pub(crate) fn write_raw(&mut self, name: &str, array: &RawRef, options: &SaveOptions) -> Result<()> {
        let shape = Shape::from((array.shape(), array.layout().nearest_order()));
        let destination = self.begin(&NewArray::named(name, array.dtype(), &shape, options))?;
        destination.fill(&Slabs::Memory(array)).map_err(|fault| fault.at(&self.path))?;
        self.is_whole = true;
        Ok(())
    }

    /// Writes `strings` as text that [`File::read_text`](crate::io::File::read_text) gives back.
    ///
    /// In a MAT file they are the rows of a `char` array, so the shorter ones are padded with blanks. In an HDF5 or `.npz` file one
    /// string is a scalar, and several are a vector.
    ///
    /// # Errors
    /// If the format is none of those or cannot hold the name, a string for HDF5 has a zero byte, the name has been used, an array
    /// was left partly written, or the file is read-only, cannot be added to, or cannot be written.
    pub fn write_text(&mut self, name: &str, strings: &[impl AsRef<str>]) -> Result<()> {
        let strings = strings.iter().map(|string| string.as_ref().to_owned()).collect();
        self.put_text(stored_name(name), strings).map_err(|fault| fault.at(&self.path))
    }

    fn put_text(&mut self, name: &str, strings: Vec<String>) -> FileResult<()> {
        self.check_setting(Setting::MatVersion, self.mat_version.is_some())?;
        self.check_is_unused(name)?;
        let sink = self.take_sink(None)?;
        self.names.push(name.to_owned());

        self.is_whole = false;
        self.sink.insert(sink).write_text(name, &strings)?;
        self.is_whole = true;
        self.record(Change::Text { name: name.to_owned(), strings });
        Ok(())
    }

    /// Sets an attribute of the HDF5 dataset or group `object`, which must be there; `/` is the file itself.
    ///
    /// # Errors
    /// If the file is not HDF5, `object` is not in it, the value is of a kind that is not written or is text with a
    /// zero byte, an array was left partly written, or the file cannot be written.
    pub fn set_attribute(&mut self, object: &str, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let value = value.into();
        let sink = self.take_sink(None).map_err(|fault| fault.at(&self.path))?;
        self.sink.insert(sink).set_attribute(object, name, &value).map_err(|fault| fault.at(&self.path))?;
        self.record(Change::Attribute { object: object.into(), name: name.into(), value });
        Ok(())
    }

    /// Makes the file appear.
    ///
    /// # Errors
    /// If [`finish_into`](Self::finish_into) or [`Drafts::publish`] would fail. An earlier file then stays as it was.
    pub fn finish(self) -> Result<()> {
        let mut drafts = Drafts::default();
        self.finish_into(&mut drafts)?;
        drafts.publish()
    }

    /// Completes the file, but leaves it to appear with the rest of `drafts`.
    ///
    /// # Errors
    /// If an array was left partly written, a format of one array was given none, the file cannot be written, or it is
    /// among `drafts` already.
    pub fn finish_into(mut self, drafts: &mut Drafts) -> Result<()> {
        let finished = self.take_sink(None).and_then(|sink| sink.finish());
        let mut own = finished.map_err(|fault| fault.at(&self.path))?;
        if let Some(revision) = self.revision {
            own.set_revision(Box::new(Revision { mat_version: self.mat_version, ..revision }));
        }
        drafts.append(own)
    }

    /// Remembers `change`, if it may have to be made again.
    fn record(&mut self, change: Change) {
        if let Some(revision) = &mut self.revision {
            revision.changes.push(change);
        }
    }

    /// Starts `array`. The file is not whole until the caller has filled the destination and said so.
    pub(super) fn begin(&mut self, array: &NewArray) -> Result<Destination> {
        let destination = self.begin_in_sink(array).map_err(|fault| fault.at(&self.path))?;
        self.record(Change::Array(array.clone()));
        Ok(destination)
    }

    fn begin_in_sink(&mut self, array: &NewArray) -> FileResult<Destination> {
        self.check(array)?;
        let sink = self.take_sink(Some(array))?;
        self.names.push(array.name.clone());
        self.is_whole = false;
        self.sink.insert(sink).begin(array)
    }

    /// Refuses an array that is too large to address, a setting that the format lacks, and a name that has been used.
    fn check(&self, array: &NewArray) -> FileResult<()> {
        element_count::<i64>(&[&array.shape[..], &[array.dtype.size().max(8)]].concat())?;

        let options = &array.options;
        let settings = [
            (Setting::Chunks, options.chunk.is_some()),
            (Setting::CompressionLevel, options.deflate.is_some()),
            (Setting::MemoryOrder, options.order.is_some()),
            (Setting::ByteOrder, options.big_endian),
            (Setting::MatVersion, self.mat_version.is_some()),
        ];
        for (setting, is_chosen) in settings {
            self.check_setting(setting, is_chosen)?;
        }
        if let Some(level @ 10..) = options.deflate {
            refuse!("the compression level is {level}, and must be from 0 to 9");
        }
        self.check_is_unused(&array.name)
    }

    fn check_is_unused(&self, name: &str) -> FileResult<()> {
        if self.format.has_names() && self.names.iter().any(|used| used == name) {
            refuse!("two arrays would be named '{}'", name.escape_debug());
        }
        Ok(())
    }

    fn check_setting(&self, setting: Setting, is_chosen: bool) -> FileResult<()> {
        if is_chosen && !self.offers(setting) {
            refuse!("a {} file is written with no {}", self.format, setting.name());
        }
        Ok(())
    }

    fn offers(&self, setting: Setting) -> bool {
        self.format.description().settings.contains(&setting)
            || setting == Setting::CompressionLevel && is_named_gzip(&self.path)
    }

    /// Takes the sink out of the writer, and first makes it if need be, for `first_array` if the file starts with one.
    fn take_sink(&mut self, first_array: Option<&NewArray>) -> FileResult<Box<dyn Sink>> {
        if !self.is_whole {
            refuse!("an array was left partly written, so the file is not saved");
        }
        if let Some(sink) = self.sink.take() {
            return Ok(sink);
        }

        // Before the sink reads the file, so that no change to it is missed.
        if let Some(revision) = &mut self.revision {
            revision.started_from = Stamp::of(&self.path);
        }
        match self.format.description().writing {
            Writing::Never => refuse!("a {} file is only read", self.format),
            Writing::OneArray(begin) => Ok(Box::new(OneArraySink::new(&self.path, begin))),
            Writing::NamedArrays(new_sink) => new_sink(&OutputFile {
                path: &self.path,
                keeps_others: self.revision.is_some(),
                mat_version: self.mat_version,
                first_array,
            }),
        }
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {} with {:?}", self.format, self.path.display(), self.names)
    }
}
