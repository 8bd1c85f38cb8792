//! The untyped graph behind an expression.

use std::collections::HashSet;
use std::sync::Arc;

use foldhash::fast::RandomState;
use smallvec::SmallVec;

use crate::array::{RawRef, RawView, cast, with_dtype};
use crate::layout::{PerAxis, axis_flags, broadcast_shapes};
use crate::{DType, Element, Error, Result};

/// An operation on elements. Its operands have the result's type unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// From any type.
    Cast,
    Negate,
    Conj,
    /// This and the next four take a complex or a real operand, and give a real result.
    Abs,
    Abs2,
    Arg,
    Real,
    Imag,
    Exp,
    Log,
    Sqrt,
    Sin,
    Cos,
    /// Gives `u32`.
    IsFinite,
    Add,
    Subtract,
    Multiply,
    Divide,
    /// The first operand times the conjugate of the second.
    MultiplyConj,
    /// This and the next two take a real second operand.
    Scale,
    Unscale,
    SoftThreshold,
    Pow,
    Minimum,
    Maximum,
    /// This and the next take two real operands, and give a complex result.
    Polar,
    FromParts,
    /// This and the next three give `u32`.
    Less,
    LessEqual,
    Equal,
    NotEqual,
    /// The second operand where the first, a `u32`, is not 0, and otherwise the third.
    Select,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Reducer {
    Sum,
    Mean,
    Rss,
    Min,
    Max,
    ArgMin,
    ArgMax,
}

impl Reducer {
    pub fn needs_index(self) -> bool {
        matches!(self, Self::ArgMin | Self::ArgMax)
    }
}

#[derive(Clone)]
pub(super) struct Reduction {
    pub reducer: Reducer,
    pub axes: Vec<usize>,
    pub keep_axes: bool,
}

/// The bytes of one element of any type.
#[derive(Clone, Copy)]
pub(super) struct Scalar([u8; 16]);

impl Scalar {
    pub fn new<T: Element>(value: T) -> Self {
        let mut bytes = [0; 16];
        bytes[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
        Self(bytes)
    }

    pub fn get<T: bytemuck::Pod>(&self) -> T {
        bytemuck::pod_read_unaligned(&self.0[..size_of::<T>()])
    }
}

#[derive(Clone)]
pub(super) enum Kind {
    /// The [`Expr`](super::Expr) above it holds the borrow. A lifetime here would keep arrays borrowed until their expressions are dropped.
    Array(RawView<'static>),
    /// The array that an in-place update writes. Holding no storage, it is harmless if it escapes the update.
    Target,
    Scalar(Scalar),
    Apply(Op),
    Reduce(Reduction),
}

/// The most nodes that are evaluated together. Compiling and planning take longer than in proportion to their number.
pub(super) const MOST_NODES: usize = 256;

pub(super) struct Node {
    pub kind: Kind,
    pub dtype: DType,
    pub operands: SmallVec<[Arc<Node>; 3]>,
    /// `None` if this node or one below it is invalid. Operators cannot return errors, so evaluation does.
    shape: Option<PerAxis<usize>>,
    /// At least the number of nodes from this one down: a shared one counts each time that it is used.
    size_bound: usize,
}

/// Without recursion where the expression may be deep enough to overflow the stack.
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

    pub fn cast(self: Arc<Self>, dtype: DType) -> Arc<Self> {
        match self.kind {
            _ if self.dtype == dtype => self,
            Kind::Scalar(value) if dtype.is_complex() || !self.dtype.is_complex() => {
                with_dtype!(self.dtype, T => with_dtype!(dtype, U => Self::scalar(cast::<T, U>(value.get()))))
            }
            _ => Self::apply(Op::Cast, dtype, [self]),
        }
    }

    /// Widens the operands to `dtype`, but uses the cheaper forms of a product where they apply.
    pub fn arithmetic(op: Op, dtype: DType, left: Arc<Self>, right: Arc<Self>) -> Arc<Self> {
        let is_real_factor = |node: &Self| dtype.is_complex() && !node.dtype.is_complex();
        let is_conj = |node: &Self| matches!(node.kind, Kind::Apply(Op::Conj));
        let (op, left, right) = match op {
            Op::Multiply if is_real_factor(&right) => (Op::Scale, left, right),
            Op::Multiply if is_real_factor(&left) => (Op::Scale, right, left),
            Op::Divide if is_real_factor(&right) => (Op::Unscale, left, right),
            Op::Multiply if is_conj(&right) => (Op::MultiplyConj, left, right.operands[0].clone()),
            Op::Multiply if is_conj(&left) => (Op::MultiplyConj, right, left.operands[0].clone()),
            _ => (op, left, right),
        };
        let right_dtype = if matches!(op, Op::Scale | Op::Unscale) { dtype.real() } else { dtype };
        Self::apply(op, dtype, [left.cast(dtype), right.cast(right_dtype)])
    }

    /// The shape, or the first fault in the expression.
    pub fn checked_shape(&self) -> Result<&[usize]> {
        let mut node = self;
        while let Some(faulty) = node.operands.iter().find(|operand| operand.shape.is_none()) {
            node = faulty;
        }
        self.shape.as_deref().ok_or_else(|| node.infer_shape().expect_err("it failed before"))
    }

    /// The shape of a node that has been checked.
    pub fn shape(&self) -> &[usize] {
        self.shape.as_deref().unwrap_or_default()
    }

    fn infer_shape(&self) -> Result<PerAxis<usize>> {
        match &self.kind {
            Kind::Apply(Op::Cast) if self.operands[0].dtype.is_complex() && !self.dtype.is_complex() => {
                let (from, to) = (self.operands[0].dtype, self.dtype);
                Err(Error::invalid(format!("{from} cannot be cast to {to}; take `abs`, `real` or `imag` first")))
            }
            Kind::Reduce(reduction) => reduction.shape(self.operands[0].shape()).map(PerAxis::from_vec),
            _ => self.broadcast_operands(),
        }
    }

    fn broadcast_operands(&self) -> Result<PerAxis<usize>> {
        let mut shape = PerAxis::new();
        for own in self.operands.iter().map(|operand| operand.shape()) {
            // The first two cases are the usual ones, and allocate nothing.
            if shape.is_empty() {
                shape.extend_from_slice(own);
            } else if !own.is_empty() && own != &shape[..] {
                shape = broadcast_shapes(&shape, own)?.into();
            }
        }
        Ok(shape)
    }

    /// Whether it may have more than [`MOST_NODES`]. This takes no time to tell.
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
                let Some(operand) = node.operands.get(next).filter(|_| enter(node)) else {
                    found.push(node);
                    continue;
                };
                path.push((node, next + 1));
                if seen.insert(Arc::as_ptr(operand)) {
                    path.push((operand, 0));
                }
            }
        }
        found
    }

    /// The arrays that it reads.
    pub fn arrays(&self) -> impl Iterator<Item = &RawRef> {
        self.descendants()
            .into_iter()
            .filter_map(|node| if let Kind::Array(array) = &node.kind { Some(&**array) } else { None })
    }
}

impl Reduction {
    fn shape(&self, operand: &[usize]) -> Result<Vec<usize>> {
        let reduced = axis_flags(operand, &self.axes)?;
        let has_identity = matches!(self.reducer, Reducer::Sum | Reducer::Rss);
        if let Some(&axis) = self.axes.iter().find(|&&axis| operand[axis] == 0 && !has_identity) {
            return Err(Error::EmptyAxis { axis, shape: operand.to_vec() });
        }
        if self.reducer.needs_index() {
            let terms = self.axes.iter().fold(1u64, |terms, &axis| terms.saturating_mul(operand[axis] as u64));
            crate::error::check_limit("the number of elements that an index is sought among", terms, u32::MAX.into())?;
        }
        let lengths = operand.iter().zip(reduced);
        Ok(lengths
            .filter_map(|(&len, reduced)| if reduced { self.keep_axes.then_some(1) } else { Some(len) })
            .collect())
    }
}
