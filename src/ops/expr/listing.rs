//! Expressions written out as words, by which a GPU finds the launch that it prepared for them before.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::node::{Kind, Node};
use super::op::Reduction;
use crate::array::{Placement, RawCell, RawRef};
use crate::{Error, Result};

/// An array that is updated in place, and the node that stands for its old value.
pub(super) struct Target<'a> {
    pub node: &'a Arc<Node>,
    pub array: RawCell<'a>,
}

/// The array that `node`, which is a [`Kind::Target`], stands for.
pub(super) fn array_of_target<'a>(node: &Node, targets: &[Target<'a>]) -> Result<&'a RawRef> {
    match targets.iter().find(|target| std::ptr::eq(Arc::as_ptr(target.node), node)) {
        Some(target) => Ok(target.array.array()),
        None => Err(Error::invalid("the argument of an `update` closure is used outside of that update")),
    }
}

/// What a word of the signature introduces. The tag is the word's lowest byte, and its details are packed above that.
enum Tag {
    /// An array that has not come before: its type, and the first array with the same storage. Words with its sizes follow.
    Array,
    /// An array that has come before: its place among the arrays.
    KnownArray,
    /// A scalar: its type, and its place among the scalars.
    Scalar,
    /// An element's index: its axis. Words with the rank and the shape follow.
    Index,
    /// An operation: its result's type, which one it is, and how many operands follow.
    Apply,
    /// A reduction: its result's type, its reducer, whether it keeps its axes, and how many words with those axes follow.
    Reduce,
    /// An operation or reduction that has come before: where in the signature.
    KnownNode,
    /// The end of the expressions: how many outputs follow.
    Outputs,
}

/// The leaves of some expressions, and all else about them as a signature.
///
/// Expressions with equal signatures differ only in which arrays they use, those arrays' offsets, and the values of their scalars.
pub(super) struct Listing<'a> {
    pub signature: SmallVec<[u64; 128]>,
    /// Each array once: those that are read, and then those that are only written.
    pub arrays: SmallVec<[&'a RawRef; 12]>,
    /// How many of the arrays are read.
    pub read_count: usize,
    pub outputs: &'a [RawCell<'a>],
    /// The places of the outputs among the arrays.
    pub output_places: SmallVec<[usize; 8]>,
    pub scalars: SmallVec<[&'a Node; 8]>,
}

impl<'a> Listing<'a> {
    /// Lists `values`, whose shapes have been checked, and the `outputs` that they are written to.
    pub fn new(values: &'a [Arc<Node>], outputs: &'a [RawCell<'a>], targets: &[Target<'a>]) -> Result<Self> {
        let mut listing = Self {
            signature: SmallVec::new(),
            arrays: SmallVec::new(),
            read_count: 0,
            outputs,
            output_places: SmallVec::new(),
            scalars: SmallVec::new(),
        };

        let mut shared_nodes = HashMap::<*const Node, usize, RandomState>::default();
        let mut pending: SmallVec<[&Arc<Node>; 16]> = values.iter().rev().collect();
        while let Some(node) = pending.pop() {
            // Only a node with several owners can come twice.
            if !node.operands.is_empty() && Arc::strong_count(node) > 1 {
                let here = listing.signature.len();
                let first_place = *shared_nodes.entry(Arc::as_ptr(node)).or_insert(here);
                if first_place != here {
                    listing.push(Tag::KnownNode, first_place);
                    continue;
                }
            }
            listing.add_node(node, targets)?;
            pending.extend(node.operands.iter().rev());
        }

        listing.read_count = listing.arrays.len();
        listing.push(Tag::Outputs, outputs.len());
        for output in outputs {
            let place = listing.add_array(output);
            listing.output_places.push(place);
        }
        Ok(listing)
    }

    /// Lists one checked `value` that has no output yet.
    pub fn of_value(value: &'a Arc<Node>) -> Result<Self> {
        Self::new(std::slice::from_ref(value), &[], &[])
    }

    /// The device of the listed arrays. It fails if they are on two GPUs.
    pub fn placement(&self) -> Result<Placement> {
        Placement::of(self.arrays.iter().copied())
    }

    /// Adds one word to the signature.
    fn push(&mut self, tag: Tag, detail: usize) {
        self.signature.push((detail as u64) << 8 | tag as u64);
    }

    /// Lists `node` itself, without its operands.
    fn add_node(&mut self, node: &'a Arc<Node>, targets: &[Target<'a>]) -> Result<()> {
        let dtype = node.dtype as usize;
        match &node.kind {
            Kind::Array(array) => {
                self.add_array(array);
            }
            Kind::Target => {
                self.add_array(array_of_target(node, targets)?);
            }
            Kind::Scalar(_) => {
                let known = if Arc::strong_count(node) > 1 { self.place_of_scalar(&**node) } else { None };
                let place = known.unwrap_or(self.scalars.len());
                self.push(Tag::Scalar, place << 8 | dtype);
                if known.is_none() {
                    self.scalars.push(node);
                }
            }
            Kind::Index(index) => {
                self.push(Tag::Index, index.axis);
                self.signature.push(index.shape.len() as u64);
                self.signature.extend(index.shape.iter().map(|&len| len as u64));
            }
            Kind::Invalid(_) => unreachable!("the shapes have been checked"),
            Kind::Apply(op) => self.push(Tag::Apply, node.operands.len() << 16 | (*op as usize) << 8 | dtype),
            Kind::Reduce(Reduction { reducer, axes, keep_axes }) => {
                let detail = axes.len() << 24 | usize::from(*keep_axes) << 16 | (*reducer as usize) << 8 | dtype;
                self.push(Tag::Reduce, detail);
                self.signature.extend(axes.iter().map(|&axis| axis as u64));
            }
        }
        Ok(())
    }

    /// Lists `array`, and returns its place among the arrays.
    fn add_array(&mut self, array: &'a RawRef) -> usize {
        if let Some(place) = self.place_of_array(array) {
            self.push(Tag::KnownArray, place);
            return place;
        }

        let place = self.arrays.len();
        let sharing_storage = self.arrays.iter().position(|known| known.shares_storage(array));
        self.push(Tag::Array, sharing_storage.unwrap_or(place) << 8 | array.dtype() as usize);
        self.signature.extend_from_slice(&[array.mirror().len() as u64, array.shape().len() as u64]);
        for (&len, &stride) in array.shape().iter().zip(array.layout().strides()) {
            self.signature.push(len as u64);
            self.signature.push(stride as u64);
        }
        self.arrays.push(array);
        place
    }

    /// The place of this very view among the arrays.
    pub fn place_of_array(&self, array: &RawRef) -> Option<usize> {
        self.arrays.iter().position(|known| known.is_same_view(array))
    }

    /// The place of this very node among the scalars.
    pub fn place_of_scalar(&self, node: *const Node) -> Option<usize> {
        self.scalars.iter().position(|&known| std::ptr::eq(known, node))
    }
}
