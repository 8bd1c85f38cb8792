//! The untyped graph behind an expression.
//!
//! A node's operands are said to be *below* it. A *leaf* has none: it is an array, a scalar or an index. Nodes may share an operand.

use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use super::index::Index;
use super::op::{Op, Reduction};
use crate::array::{RawRef, RawView, cast, with_dtype};
use crate::layout::{PerAxis, broadcast_shapes};
use crate::{DType, Element, Error, Result};

/// The bytes of one element of any type.
#[derive(Clone, Copy)]
pub(super) struct Scalar([u8; 16]);

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self(bytes)
    }

    /// Reads the first bytes as a `T`.
    pub fn get<T: bytemuck::Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }
}

/// What a node does.
#[derive(Clone)]
pub(super) enum Kind {
    /// Reads an array, whose borrow the [`Expr`](super::Expr) above it holds. A lifetime here would keep arrays borrowed until their
    /// expressions are dropped.
    Array(RawView<'static>),
    /// Reads the old value of the array that an in-place update writes. Holding no storage, it is harmless if it escapes the
    /// update.
    Target,
    Scalar(Scalar),
    Index(Index),
    /// Stands for what could not be built, and has the reason.
    Invalid(String),
    Apply(Op),
    Reduce(Reduction),
}

/// The most nodes that are evaluated together. Compiling and planning take longer than in proportion to their number.
pub(super) const MOST_NODES: usize = 256;

/// One value of an expression: a leaf, such as an array or a constant, or an operation on other nodes.
pub(super) struct Node {
    pub kind: Kind,
    pub dtype: DType,
    pub operands: SmallVec<[Arc<Node>; 3]>,
    /// `None` if this node or one below it is invalid. Operators cannot return errors, so evaluation does.
    shape: Option<PerAxis<usize>>,
    /// At least the number of nodes from this one down: a shared one counts each time that it is used.
    size_bound: usize,
}

/// Drops a long expression with a loop, since recursion could overflow the stack.
impl Drop for Node {
    fn drop(&mut self) {
        if !self.may_be_long() {
            return;
        }
        let mut pending = std::mem::take(&mut self.operands);
        while let Some(operand) = pending.pop() {
            if let Some(mut unshared) = Arc::into_inner(operand) {
                pending.append(&mut unshared.operands);
            }
        }
    }
}

impl Node {
    /// A leaf that reads `array`.
    pub fn array(array: impl Into<RawView<'static>>) -> Arc<Self> {
        let array = array.into();
        let dtype = array.dtype();
        let shape = Some(PerAxis::from_slice(array.shape()));
        Arc::new(Self { kind: Kind::Array(array), dtype, operands: SmallVec::new(), shape, size_bound: 1 })
    }

    /// A leaf that reads `array`, and does not keep it borrowed.
    ///
    /// # Safety
    /// The node is evaluated only while the borrow lasts.
    pub unsafe fn borrowing(array: RawView) -> Arc<Self> {
        // SAFETY: only evaluation reaches a node's elements.
        Self::array(unsafe { array.without_lifetime() })
    }

    /// A leaf that stands for the old value of `array`, while that is updated.
    pub fn target(array: &RawRef) -> Arc<Self> {
        Arc::new(Self {
            kind: Kind::Target,
            dtype: array.dtype(),
            operands: SmallVec::new(),
            shape: Some(PerAxis::from_slice(array.shape())),
            size_bound: 1,
        })
    }

    pub fn scalar<T: Element>(value: T) -> Arc<Self> {
        Self::new(Kind::Scalar(Scalar::new(value)), T::DTYPE, [])
    }

    /// A leaf whose evaluation fails for this `reason`.
    pub fn invalid(reason: String, dtype: DType) -> Arc<Self> {
        Self::new(Kind::Invalid(reason), dtype, [])
    }

    /// A node over `operands`. If they do not fit it, it has no shape, and evaluation reports why.
    pub fn new(kind: Kind, dtype: DType, operands: impl IntoIterator<Item = Arc<Self>>) -> Arc<Self> {
        let mut node = Self { kind, dtype, operands: operands.into_iter().collect(), shape: None, size_bound: 1 };
        for operand in &node.operands {
            node.size_bound = node.size_bound.saturating_add(operand.size_bound);
        }
        if node.operands.iter().all(|operand| operand.shape.is_some()) {
            node.shape = node.infer_shape().ok();
        }
        Arc::new(node)
    }

    pub fn apply(op: Op, dtype: DType, operands: impl IntoIterator<Item = Arc<Self>>) -> Arc<Self> {
        Self::new(Kind::Apply(op), dtype, operands)
    }

    /// This node converted to `dtype`. A scalar is converted at once.
    pub fn cast(self: Arc<Self>, dtype: DType) -> Arc<Self> {
        if self.dtype == dtype {
            return self;
        }
        if let Kind::Scalar(value) = self.kind
            && can_cast(self.dtype, dtype)
        {
            return with_dtype!(self.dtype, T => with_dtype!(dtype, U => Self::scalar(cast::<T, U>(value.get()))));
        }
        // A choice between two literals is `f64` unless they say otherwise. Casting the literals lets a GPU make it.
        if let Kind::Apply(Op::Select) = self.kind
            && let [condition, chosen, otherwise] = &self.operands[..]
            && matches!((&chosen.kind, &otherwise.kind), (Kind::Scalar(_), Kind::Scalar(_)))
        {
            let operands = [condition.clone(), chosen.clone().cast(dtype), otherwise.clone().cast(dtype)];
            return Self::apply(Op::Select, dtype, operands);
        }
        Self::apply(Op::Cast, dtype, [self])
    }

    /// Applies `op` to the operands widened to `dtype`, but uses the cheaper forms of a product or quotient where they apply.
    pub fn arithmetic(op: Op, dtype: DType, left: Arc<Self>, right: Arc<Self>) -> Arc<Self> {
        let is_real_factor = |node: &Self| dtype.is_complex() && !node.dtype.is_complex();
        let is_conj = |node: &Self| matches!(node.kind, Kind::Apply(Op::Conj));
        let widened = |op, a: Arc<Self>, b: Arc<Self>| Self::apply(op, dtype, [a.cast(dtype), b.cast(dtype)]);
        let by_real =
            |op, a: Arc<Self>, real: Arc<Self>| Self::apply(op, dtype, [a.cast(dtype), real.cast(dtype.real())]);

        match op {
            Op::Multiply if is_real_factor(&right) => by_real(Op::Scale, left, right),
            Op::Multiply if is_real_factor(&left) => by_real(Op::Scale, right, left),
            Op::Divide if is_real_factor(&right) => by_real(Op::Unscale, left, right),
            Op::Multiply if is_conj(&right) => widened(Op::MultiplyConj, left, right.operands[0].clone()),
            Op::Multiply if is_conj(&left) => widened(Op::MultiplyConj, right, left.operands[0].clone()),
            _ => widened(op, left, right),
        }
    }

    /// The shape, or the first fault in the expression.
    pub fn checked_shape(&self) -> Result<&[usize]> {
        if let Some(shape) = &self.shape {
            return Ok(shape);
        }

        // The fault is in an invalid node whose operands are all valid.
        let mut node = self;
        while let Some(invalid) = node.operands.iter().find(|operand| operand.shape.is_none()) {
            node = invalid;
        }
        Err(node.infer_shape().expect_err("it failed before"))
    }

    /// The shape of a node that has been checked.
    pub fn shape(&self) -> &[usize] {
        self.shape.as_deref().unwrap_or_default()
    }

    /// Works out the shape from those of the operands, which are valid.
    fn infer_shape(&self) -> Result<PerAxis<usize>> {
        match &self.kind {
            Kind::Apply(Op::Cast) if !can_cast(self.operands[0].dtype, self.dtype) => {
                let from = self.operands[0].dtype;
                let to = self.dtype;
                Err(Error::invalid(format!("{from} cannot be cast to {to}; take `abs`, `real` or `imag` first")))
            }
            Kind::Reduce(reduction) => reduction.result_shape(self.operands[0].shape()).map(PerAxis::from_vec),
            Kind::Index(index) => index.checked_shape(),
            Kind::Invalid(reason) => Err(Error::invalid(reason)),
            _ => self.broadcast_operands(),
        }
    }

    /// The shape that all the operands broadcast to.
    fn broadcast_operands(&self) -> Result<PerAxis<usize>> {
        let mut shape = PerAxis::new();
        for own in self.operands.iter().map(|operand| operand.shape()) {
            // Usually an operand is the first with any axes, or is a scalar, or has the same shape. Those allocate nothing.
            if shape.is_empty() {
                shape.extend_from_slice(own);
            } else if !own.is_empty() && own != &shape[..] {
                shape = broadcast_shapes(&shape, own)?.into();
            }
        }
        Ok(shape)
    }

    /// Whether the expression from this node down may have more than [`MOST_NODES`]. This takes no time to tell.
    pub fn may_be_long(&self) -> bool {
        self.size_bound > MOST_NODES
    }

    pub fn is_reduction(&self) -> bool {
        matches!(self.kind, Kind::Reduce(_))
    }

    /// Every node from this one down, each once, operands first.
    pub fn descendants(&self) -> Vec<&Self> {
        Self::descendants_of([self], |_| true)
    }

    /// Every node from `roots` down, each once, operands first, without what lies only below nodes for which `enter` is false.
    pub fn descendants_of<'a>(
        roots: impl IntoIterator<Item = &'a Self>,
        enter: impl Fn(&Self) -> bool,
    ) -> Vec<&'a Self> {
        let mut found = Vec::new();
        let mut seen = HashSet::<*const Self, RandomState>::default();
        // Each node on the way down, with the number of its next operand.
        let mut path = Vec::new();
        for root in roots {
            if seen.insert(root) {
                path.push((root, 0));
            }
            while let Some((node, next)) = path.pop() {
                if next == node.operands.len() || !enter(node) {
                    found.push(node);
                    continue;
                }
                let operand = &node.operands[next];
                path.push((node, next + 1));
                if seen.insert(Arc::as_ptr(operand)) {
                    path.push((operand, 0));
                }
            }
        }
        found
    }

    /// The arrays that are read from this node down.
    pub fn arrays(&self) -> impl Iterator<Item = &RawRef> {
        self.descendants().into_iter().filter_map(|node| match &node.kind {
            Kind::Array(array) => Some(&**array),
            _ => None,
        })
    }
}

/// Whether a cast is allowed. One from complex to real is not, since it would drop the imaginary part unseen.
fn can_cast(from: DType, to: DType) -> bool {
    to.is_complex() || !from.is_complex()
}
