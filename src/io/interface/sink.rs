//! What each format's module gives for writing.
//!
//! A *sink* is a whole file that is being written. For each array it gives a *destination*, which takes the elements.

use std::path::{Path, PathBuf};

use super::slabs::Slabs;
use crate::array::RawRef;
use crate::io::atomic::{Draft, Drafts};
use crate::io::common::{Attribute, FileResult, SaveOptions, refuse};
use crate::layout::Block;
use crate::{DType, Order, Shape};

/// The name of an array that was given none.
const DEFAULT_NAME: &str = "data";

/// The name that what a user has called `name` is stored under. Slashes around it are dropped, and an empty one becomes `data`.
pub(crate) fn stored_name(name: &str) -> &str {
    let name = name.trim_matches('/');
    if name.is_empty() { DEFAULT_NAME } else { name }
}

/// An array that is about to be written, without its elements.
#[derive(Clone, Debug)]
pub(crate) struct NewArray {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The order that its elements will come in.
    pub order: Order,
    pub options: SaveOptions,
}

impl NewArray {
    /// An array that a user has called `name`.
    pub fn named(name: &str, dtype: DType, shape: &Shape, options: &SaveOptions) -> Self {
        Self {
            name: stored_name(name).to_owned(),
            dtype,
            shape: shape.lengths().to_vec(),
            order: shape.order(),
            options: options.clone(),
        }
    }
}

/// A file that is being written.
pub(crate) trait Sink: Send {
    /// Makes room for `array`, and says where its elements go.
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination>;

    /// Writes `strings` as the variable `name`.
    fn write_text(&mut self, _name: &str, _strings: &[String]) -> FileResult<()> {
        refuse!("only MAT, HDF5 and .npz files hold text")
    }

    /// Sets the attribute `name` of the dataset or group `object`.
    fn set_attribute(&mut self, _object: &str, _name: &str, _value: &Attribute) -> FileResult<()> {
        refuse!("only HDF5 files have attributes")
    }

    /// Completes the file, which is then ready to be published.
    fn finish(self: Box<Self>) -> FileResult<Drafts>;
}

/// Where the elements of one array go.
pub(crate) struct Destination {
    /// The order that the file stores them in.
    pub order: Order,
    pub access: Access,
}

/// How a [`Destination`] takes elements.
pub(crate) enum Access {
    /// The target takes blocks in any sequence.
    Blocks(Box<dyn BlockTarget>),
    /// The function is called once all elements are there, and writes them from front to back.
    Sequential(WriteAll),
}

/// A function that writes a whole array.
type WriteAll = Box<dyn FnOnce(&Slabs) -> FileResult<()> + Send>;

impl Destination {
    /// A destination whose `target` takes blocks in any sequence.
    pub fn blocks(order: Order, target: impl BlockTarget + 'static) -> Self {
        Self { order, access: Access::Blocks(Box::new(target)) }
    }

    /// A destination that `write_all` fills from front to back, as a compressed stream must be.
    pub fn sequential(order: Order, write_all: impl FnOnce(&Slabs) -> FileResult<()> + Send + 'static) -> Self {
        Self { order, access: Access::Sequential(Box::new(write_all)) }
    }

    /// Writes the whole array.
    pub fn fill(self, slabs: &Slabs) -> FileResult<()> {
        match self.access {
            Access::Sequential(write_all) => write_all(slabs),
            Access::Blocks(target) => {
                slabs.visit(self.order, target.chunk(), &mut |block, slab| target.put(block, slab))?;
                target.finish()
            }
        }
    }
}

/// An array in a file, any block of which can be written at any time.
pub(crate) trait BlockTarget: Send + Sync {
    /// Writes `elements`, which are not empty, to `block`.
    fn put(&self, block: &Block, elements: &RawRef) -> FileResult<()>;

    /// The shape of the array's chunks, if it has any. Blocks should be made of whole ones.
    fn chunk(&self) -> Option<&[usize]> {
        None
    }

    /// Completes the array, after its last block.
    fn finish(self: Box<Self>) -> FileResult<()> {
        Ok(())
    }
}

/// Whether `block` of an array of `shape` begins and ends on the edges of its chunks.
pub(crate) fn is_made_of_chunks(block: &Block, chunk: &[usize], shape: &[usize]) -> bool {
    let is_edge = |axis: usize, index: usize| index.is_multiple_of(chunk[axis]) || index == shape[axis];
    (0..shape.len()).all(|axis| is_edge(axis, block.start[axis]) && is_edge(axis, block.range(axis).end))
}

/// The function by which a format of one array a file starts to write that array to a path.
pub(crate) type BeginArray = fn(&Path, &NewArray) -> FileResult<DraftedArray>;

/// The files that have been drafted for one array, and where its elements go in them.
pub(crate) struct DraftedArray {
    /// The files, in the sequence that they will appear in.
    pub drafts: Vec<Draft>,
    pub destination: Destination,
}

/// The sink of any format whose files hold one array.
pub(crate) struct OneArraySink {
    path: PathBuf,
    begin: BeginArray,
    drafts: Vec<Draft>,
}

impl OneArraySink {
    pub fn new(path: &Path, begin: BeginArray) -> Self {
        Self { path: path.to_owned(), begin, drafts: Vec::new() }
    }
}

impl Sink for OneArraySink {
    fn begin(&mut self, array: &NewArray) -> FileResult<Destination> {
        if !self.drafts.is_empty() {
            refuse!("its format holds only one array; MAT, HDF5 and .npz hold several");
        }
        let drafted = (self.begin)(&self.path, array)?;
        self.drafts = drafted.drafts;
        Ok(drafted.destination)
    }

    fn finish(self: Box<Self>) -> FileResult<Drafts> {
        if self.drafts.is_empty() {
            refuse!("no array was written to it");
        }
        Ok(Drafts::of(self.drafts))
    }
}
