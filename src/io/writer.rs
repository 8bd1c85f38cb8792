//! A file that is being written.

use std::path::{Path, PathBuf};

use super::decode::Stored;
use super::encode::begin_packed;
use super::fault::{Parsed, refuse};
use super::format::{extension, partner};
use super::relay::{Relay, Save};
use super::revision::{Change, Revision};
use super::sink::{Begin, DEFAULT_NAME, Destination, Head, Single, Sink};
use super::slabs::Slabs;
use super::stamp::Stamp;
use super::{
    Attribute, BlockWriter, Drafts, Filling, Format, MatVersion, SaveOptions, cfl, hdf5, mat, nifti, npy, pictures,
};
use crate::array::{RawRef, with_array};
use crate::{AnyArray, ArrayRef, DType, Element, Error, Order, Result, Shape};

/// A file that takes arrays, and appears when it is [finished](Self::finish).
///
/// Until then, and after any failure, an earlier file of its name stays as it was. A read-only one is refused. MAT and HDF5
/// files take several arrays, each by its name, which is `data` if it is empty. The other formats take one, and keep no name.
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
    /// If it adds to a file.
    revision: Option<Revision>,
    mat_version: Option<MatVersion>,
    /// Made for the first array, whose size may decide the version.
    sink: Option<Box<dyn Sink>>,
    names: Vec<String>,
    /// False while an array is partly written.
    pub(super) is_whole: bool,
}

impl Writer {
    /// A new file, in the format that the extension names.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        Ok(Self::with_format(path.as_ref(), Format::for_output(&path)?))
    }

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

    /// One that takes a single array, and leaves it to `save` to draft the files.
    pub(crate) fn relaying(path: &Path, format: Format, save: Save) -> Self {
        Self { sink: Some(Box::new(Relay::new(save))), ..Self::with_format(path, format) }
    }

    /// A MAT or HDF5 file that keeps what it holds, but for arrays of the names that are written. It need not exist.
    ///
    /// To be safe from a crash this works on a copy, which takes the time and the space of one. Several threads or
    /// processes may add to one file at once: one that finds another's arrays there when it finishes copies the file again. If
    /// the file has lost arrays meanwhile, as when it was replaced, finishing is an error.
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

    /// The format that it will have.
    pub fn format(&self) -> Format {
        self.format
    }

    /// The files that finishing it will create or replace: both of a `.cfl` pair, and otherwise one.
    pub fn paths(&self) -> Vec<PathBuf> {
        match self.format {
            Format::Cfl => vec![partner(&self.path, "cfl"), partner(&self.path, "hdr")],
            _ => vec![self.path.clone()],
        }
    }

    /// Writes the current elements of `array`, downloading them first if the host's copy is stale.
    pub fn write<T: Element>(&mut self, name: &str, array: &ArrayRef<T>) -> Result<()> {
        self.write_with(name, array, &SaveOptions::default())
    }

    /// [`write`](Self::write) with `options`.
    pub fn write_with<T: Element>(&mut self, name: &str, array: &ArrayRef<T>, options: &SaveOptions) -> Result<()> {
        options.source.map(|source| array.sync_from(source)).transpose()?;
        self.write_raw(name, array.raw(), options)
    }

    /// [`write_with`](Self::write_with) for an array whose type is known only at run time.
    pub fn write_any(&mut self, name: &str, array: &AnyArray, options: &SaveOptions) -> Result<()> {
        with_array!(array, array => self.write_with(name, array, options))
    }

    pub(crate) fn write_raw(&mut self, name: &str, array: &RawRef, options: &SaveOptions) -> Result<()> {
        let shape = Shape::from((array.shape(), array.layout().nearest_order()));
        let (_, order, destination) = self.begin(name, array.dtype(), shape, options)?;
        pour(&Slabs::Memory(array), order, destination).map_err(|fault| fault.at(&self.path))?;
        self.is_whole = true;
        Ok(())
    }

    /// Starts an array of `shape` that is written in blocks. A `.npy` takes the shape's memory order.
    pub fn write_blocks<T: Element>(
        &mut self,
        name: &str,
        shape: impl Into<Shape>,
        options: &SaveOptions,
    ) -> Result<BlockWriter<'_, T>> {
        self.begin_blocks(name, T::DTYPE, shape.into(), options).map(BlockWriter::new)
    }

    pub(crate) fn begin_blocks(
        &mut self,
        name: &str,
        dtype: DType,
        shape: Shape,
        options: &SaveOptions,
    ) -> Result<Filling<'_>> {
        let (head, order, destination) = self.begin(name, dtype, shape, options)?;
        Ok(Filling::new(self, head, order, destination))
    }

    /// Sets an attribute of the HDF5 dataset or group `object`, which must be there; `/` is the file itself.
    pub fn set_attribute(&mut self, object: &str, name: &str, value: impl Into<Attribute>) -> Result<()> {
        let value = value.into();
        let outcome = self.sink(None).and_then(|sink| sink.set_attribute(object, name, &value));
        outcome.map_err(|fault| fault.at(&self.path))?;
        self.record(Change::Attribute { object: object.into(), name: name.into(), value });
        Ok(())
    }

    /// Makes the file appear.
    pub fn finish(self) -> Result<()> {
        let mut drafts = Drafts::default();
        self.finish_into(&mut drafts)?;
        drafts.publish()
    }

    /// Completes the file, but leaves it to appear with the rest of `drafts`.
    pub fn finish_into(mut self, drafts: &mut Drafts) -> Result<()> {
        let finished = self.sink(None).map(drop).and_then(|()| self.sink.take().expect("it was just made").finish());
        let mut own = finished.map_err(|fault| fault.at(&self.path))?;
        if let Some(revision) = self.revision {
            own.set_revision(Revision { mat_version: self.mat_version, ..revision });
        }
        drafts.append(own)
    }

    fn record(&mut self, change: Change) {
        if let Some(revision) = &mut self.revision {
            revision.changes.push(change);
        }
    }

    fn begin(
        &mut self,
        name: &str,
        dtype: DType,
        shape: Shape,
        options: &SaveOptions,
    ) -> Result<(Head, Order, Destination)> {
        let name = Some(name.trim_matches('/')).filter(|name| !name.is_empty()).unwrap_or(DEFAULT_NAME).to_owned();
        let head =
            Head { name, dtype, shape: shape.lengths().to_vec(), order: shape.order(), options: options.clone() };
        let mut begin = || {
            self.check(&head)?;
            self.sink(Some(&head))?;
            self.names.push(head.name.clone());
            self.is_whole = false;
            self.sink.as_mut().expect("it was just made").begin(&head)
        };
        let (order, destination) = begin().map_err(|fault| fault.at(&self.path))?;
        self.record(Change::Array(head.clone()));
        Ok((head, order, destination))
    }

    fn check(&self, head: &Head) -> Parsed<()> {
        let (options, format) = (&head.options, self.format);
        crate::layout::element_count::<i64>(&[&head.shape[..], &[head.dtype.size().max(8)]].concat())?;
        let is_gzip = extension(&self.path).is_some_and(|extension| extension.ends_with(".gz"));
        let settings = [
            ("chunks", options.chunk.is_some(), format.has_names()),
            ("compression", options.deflate.is_some(), format.has_names() || is_gzip),
            ("choice of order", options.order.is_some(), matches!(format, Format::Raw | Format::Npy)),
            ("choice of byte order", options.big_endian, format == Format::Raw),
            ("MAT version", self.mat_version.is_some(), format == Format::Mat),
        ];
        if let Some((setting, ..)) = settings.into_iter().find(|&(_, is_set, applies)| is_set && !applies) {
            refuse!("a {format} file is written with no {setting}");
        }
        if let Some(level @ 10..) = options.deflate {
            refuse!("the compression level is {level}, and must be from 0 to 9");
        }
        if format.has_names() && self.names.contains(&head.name) {
            refuse!("two arrays would be named '{}'", head.name.escape_debug());
        }
        Ok(())
    }

    fn sink(&mut self, first: Option<&Head>) -> Parsed<&mut Box<dyn Sink>> {
        if !self.is_whole {
            refuse!("an array was left partly written, so the file is not saved");
        }
        // Before the sink reads the file, so that no change to it is missed.
        if let (None, Some(revision)) = (&self.sink, &mut self.revision) {
            revision.started_from = Stamp::of(&self.path);
        }

        let keeps_others = self.revision.is_some();
        let single = |begin: Begin| Box::new(Single { path: self.path.clone(), begin, drafts: Vec::new() });
        let sink: Box<dyn Sink> = match (self.sink.take(), self.format) {
            (Some(sink), _) => sink,
            (None, Format::Mat) => mat::sink(&self.path, keeps_others, self.mat_version, first)?,
            (None, Format::Hdf5) => hdf5::sink(&self.path, keeps_others)?,
            (None, Format::Npy) => single(npy::begin),
            (None, Format::Cfl) => single(cfl::begin),
            (None, Format::Nifti) => single(nifti::begin),
            (None, Format::Png) => single(pictures::begin_png),
            (None, Format::Gif) => single(pictures::begin_gif),
            (None, Format::Raw) => single(|path, head| {
                let stored = Stored::new(head.dtype, head.options.big_endian);
                begin_packed(path, &[], head, head.options.order.unwrap_or_default(), stored)
            }),
            (None, Format::Jpeg) => unreachable!("no extension names it as an output"),
        };
        Ok(self.sink.insert(sink))
    }
}

pub(super) fn pour(slabs: &Slabs, order: Order, destination: Destination) -> Parsed<()> {
    match destination {
        Destination::Sequence(pour) => pour(slabs),
        Destination::Blocks(target) => {
            slabs.visit(order, target.chunk(), &mut |block, slab| target.put(block, slab))?;
            target.finish()
        }
    }
}

impl std::fmt::Debug for Writer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} file {} with {:?}", self.format, self.path.display(), self.names)
    }
}
