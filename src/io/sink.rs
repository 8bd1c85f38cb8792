//! What each format's module gives for writing.

use super::drafts::Draft;
use super::fault::{Parsed, refuse};
use super::slabs::Slabs;
use super::{Attribute, Drafts, SaveOptions};
use crate::array::RawRef;
use crate::layout::Block;
use crate::{DType, Order};

/// The name of an array that was given none.
pub(super) const DEFAULT_NAME: &str = "data";

/// An array that is about to be written.
#[derive(Clone, Debug)]
pub(super) struct Head {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// The order that its elements will come in.
    pub order: Order,
    pub options: SaveOptions,
}

/// A file that is being written.
pub(super) trait Sink: Send {
    /// Makes room for an array, and says in which order it is stored and how it is to be handed over.
    fn begin(&mut self, head: &Head) -> Parsed<(Order, Destination)>;

    fn set_attribute(&mut self, _object: &str, _name: &str, _value: &Attribute) -> Parsed<()> {
        refuse!("only HDF5 files have attributes")
    }

    fn finish(self: Box<Self>) -> Parsed<Drafts>;
}

pub(super) enum Destination {
    /// It takes blocks in any sequence.
    Blocks(Box<dyn Target>),
    /// It is written from front to back.
    Sequence(Pour),
}

pub(super) type Pour = Box<dyn FnOnce(&Slabs) -> Parsed<()> + Send>;

pub(super) trait Target: Send + Sync {
    /// Writes `elements`, which are not empty, to `block`.
    fn put(&self, block: &Block, elements: &RawRef) -> Parsed<()>;

    /// Blocks should be made of whole ones of these.
    fn chunk(&self) -> Option<&[usize]> {
        None
    }

    fn finish(self: Box<Self>) -> Parsed<()> {
        Ok(())
    }
}

/// A format whose files hold one array: `begin` makes the drafts and says how to fill them.
pub(super) struct Single {
    pub path: std::path::PathBuf,
    pub begin: Begin,
    pub drafts: Vec<Draft>,
}

pub(super) type Begin = fn(&std::path::Path, &Head) -> Parsed<(Order, Destination, Vec<Draft>)>;

impl Sink for Single {
    fn begin(&mut self, head: &Head) -> Parsed<(Order, Destination)> {
        if !self.drafts.is_empty() {
            refuse!("its format holds only one array; MAT and HDF5 hold several");
        }
        let (order, destination, drafts) = (self.begin)(&self.path, head)?;
        self.drafts = drafts;
        Ok((order, destination))
    }

    fn finish(self: Box<Self>) -> Parsed<Drafts> {
        if self.drafts.is_empty() {
            refuse!("no array was written to it");
        }
        Ok(Drafts::of(self.drafts))
    }
}
