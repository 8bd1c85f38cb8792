//! Lazy expressions over arrays, evaluated in one pass over memory.
//!
//! Operators and methods build a graph of nodes (`node`). Evaluation cuts the graph into *passes* over memory (`scheduler`,
//! `fusion`), each of which is a flat list of steps (`program`). A back end then runs each pass (`cpu`, `gpu`).

mod assignments;
mod axes;
mod bit_operators;
mod composed;
mod compound;
mod cpu;
mod elementary;
mod evaluate;
mod fusion;
mod gpu;
mod index;
mod listing;
mod logic;
mod method_macro;
mod methods;
mod node;
mod op;
mod operand;
mod operators;
mod output;
mod owned_operators;
mod program;
mod ranges;
mod reduce_program;
mod reductions;
mod rounding;
mod scheduler;
mod shorten;
mod upper_bound;

use std::marker::PhantomData;
use std::sync::Arc;

pub use assignments::Assignments;
pub use axes::Axes;
pub(crate) use evaluate::convert;
pub use index::{eye, eye_with_offset, index};
pub use operand::{Inexact, Operand, Promote, PromoteProduct};
pub use ranges::{arange, linspace, linspace_half_open};

use self::listing::Target;
use self::node::Node;
use self::output::as_output;
use crate::array::Placement;
use crate::array::cast;
use crate::{ArrayRef, Device, Element, NDArray, Order, Result, View};

/// A calculation on arrays that has not run yet.
///
/// Operators and methods on arrays and expressions only build it. [`eval`](Self::eval) checks the shapes, which
/// broadcast as in NumPy, and runs it in one pass: one generated kernel on a GPU, or vectorised tiles on the CPU.
/// An expression of more than 256 operations and operands takes several.
///
/// ```
/// use larmor::{Complex32, NDArray};
/// let coils = NDArray::full([8, 4, 4], Complex32::new(0.0, 1.0))?;
/// let maps = NDArray::full([8, 4, 4], Complex32::new(0.0, 0.125))?;
/// let image = (&coils * maps.conj()).sum(0).eval()?;
/// assert_eq!(image.host()?[[1, 2]], Complex32::ONE);
/// # Ok::<(), larmor::Error>(())
/// ```
///
/// An expression borrows its arrays, so they cannot change before it runs, and none of them can be its output:
///
/// ```compile_fail,E0502
/// let mut a = larmor::NDArray::<f32>::zeros([4])?;
/// (a.view().flip(0)? + 1.0).eval_into(&mut a)?;
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "an expression does nothing until it is evaluated"]
pub struct Expr<'a, T> {
    node: Arc<Node>,
    borrows: PhantomData<&'a T>,
}

impl<'a, T: Element> Expr<'a, T> {
    /// The expression that reads `view`.
    fn of_view(view: View<'a, T>) -> Self {
        // SAFETY: the expression, and each that is built on it, keeps the view's borrow.
        Self::new(unsafe { Node::borrowing(view.into_raw()) })
    }

    /// The expression whose graph is `node`.
    ///
    /// Every array below `node` must stay borrowed for `'a`, as it does if the node is made of other expressions of that lifetime.
    fn new(node: Arc<Node>) -> Self {
        debug_assert_eq!(node.dtype, T::DTYPE);
        Self { node, borrows: PhantomData }
    }

    /// An expression whose evaluation fails for this `reason`.
    fn invalid(reason: String) -> Self {
        Self::new(Node::invalid(reason, T::DTYPE))
    }

    /// The shape that the result will have. Nothing is run.
    ///
    /// # Errors
    /// If the operands' shapes do not broadcast, or the expression has another fault that [`eval`](Self::eval) would report before
    /// it looks at a device.
    pub fn shape(&self) -> Result<&[usize]> {
        self.node.checked_shape()
    }

    /// The device of the arrays that the expression reads.
    pub(crate) fn placement(&self) -> Result<Placement> {
        Placement::of(self.node.arrays())
    }

    /// Runs the expression into a new array, whose memory order follows the operands'. On a GPU this only queues the work.
    ///
    /// # Errors
    /// - If the operands' shapes do not broadcast, or a complex value is cast to a real type.
    /// - If a reduction names an axis twice, or one that is missing, or an empty one that it has no value for.
    /// - If the operands are on two GPUs, or a GPU is asked to compute in a type that it lacks.
    /// - If memory runs out, an array is beyond the GPU's limits, or the GPU is lost.
    pub fn eval(self) -> Result<NDArray<T>> {
        evaluate::evaluate(&self.node, None).map(NDArray::from_raw)
    }

    /// Runs the expression into a new array as if it had one more operand, which is on `device`.
    ///
    /// That makes an array such as a [`linspace`] on a GPU, without an upload. Operands that are on a GPU keep the work there, even
    /// if `device` is the CPU.
    ///
    /// # Errors
    /// If `device` and an operand's are two different GPUs, or if [`eval`](Self::eval) would fail.
    pub fn eval_on(self, device: &Device) -> Result<NDArray<T>> {
        evaluate::evaluate(&self.node, Some(device)).map(NDArray::from_raw)
    }

    /// Runs the expression into `output`, all of which is overwritten.
    ///
    /// # Errors
    /// If the expression does not broadcast to the shape of `output`, if `output` is on another GPU than the operands, or if
    /// [`eval`](Self::eval) would fail.
    pub fn eval_into(self, output: &mut ArrayRef<T>) -> Result<()> {
        evaluate::assign(&[self.node], &[as_output(output.raw_mut())], &[])
    }

    /// Runs an expression with one element, such as a reduction over all axes, and reads the result back.
    ///
    /// # Errors
    /// If the result has more or fewer elements than one, or if [`eval`](Self::eval) would fail.
    pub fn item(self) -> Result<T> {
        self.eval()?.item()
    }
}

impl<T: Element> std::fmt::Debug for Expr<'_, T> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.node.checked_shape() {
            Ok(shape) => write!(f, "{} expression of shape {shape:?}", T::DTYPE),
            Err(error) => write!(f, "invalid {} expression: {error}", T::DTYPE),
        }
    }
}

/// Filling on a device.
impl<T: Element> NDArray<T> {
    /// An array with `value` everywhere, and with the shape, memory order and device of `other`, whose element type may differ. A
    /// GPU fills it without an upload.
    ///
    /// # Errors
    /// If there is no memory for the array, or `other` is on a GPU that is lost or whose limits it exceeds.
    pub fn full_like<U: Element>(other: &ArrayRef<U>, value: T) -> Result<Self> {
        let mut array = Self::zeros_like(other)?;
        array.assign(value)?;
        Ok(array)
    }

    /// Ones with the shape, memory order and device of `other`, whose element type may differ. A GPU fills them without an upload.
    ///
    /// # Errors
    /// If there is no memory for the array, or `other` is on a GPU that is lost or whose limits it exceeds.
    pub fn ones_like<U: Element>(other: &ArrayRef<U>) -> Result<Self> {
        Self::full_like(other, cast(1u8))
    }
}

/// Copying and writing.
impl<T: Element> ArrayRef<T> {
    /// The expression that only reads this array.
    pub(crate) fn expr(&self) -> Expr<'_, T> {
        Expr::of_view(self.view())
    }

    /// A deep copy without gaps, with the same memory order and device. It is made where the data are, without a transfer.
    ///
    /// # Errors
    /// If there is no memory for the copy, or the array is on a GPU that is lost or whose limits it exceeds.
    pub fn copy(&self) -> Result<NDArray<T>> {
        self.copy_into(NDArray::zeros_like(self)?)
    }

    /// A deep copy whose elements lie in memory in `order`, on the same device.
    ///
    /// # Errors
    /// If there is no memory for the copy, or the array is on a GPU that is lost or whose limits it exceeds.
    pub fn to_order(&self, order: Order) -> Result<NDArray<T>> {
        let mut copy = NDArray::zeros((self.shape(), order))?;
        if let Some(device) = self.device() {
            copy = copy.on(&device);
        }
        self.copy_into(copy)
    }

    /// Fills `copy`, which has this array's shape, and returns it.
    fn copy_into(&self, mut copy: NDArray<T>) -> Result<NDArray<T>> {
        evaluate::copy(self.raw(), copy.raw_mut())?;
        Ok(copy)
    }

    /// Overwrites every element with `value`: a scalar, an array or an expression that broadcasts to this shape.
    ///
    /// # Errors
    /// If `value` does not broadcast to this shape, is on another GPU, or cannot be [evaluated](Expr::eval).
    pub fn assign<'a>(&mut self, value: impl Operand<'a, T, Element = T>) -> Result<()> {
        value.into_expr().eval_into(self)
    }

    /// Replaces each element with an expression of it, in place. The closure's argument stands for this array.
    ///
    /// ```
    /// let mut x = larmor::NDArray::full([3], 1.0f32)?;
    /// let p = larmor::NDArray::full([3], 4.0f32)?;
    /// x.update(|x| x + 0.5 * &p)?;
    /// assert_eq!(x.to_vec()?, [3.0; 3]);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the new value does not broadcast to this shape, is on another GPU, uses the argument of another update's closure, or
    /// cannot be [evaluated](Expr::eval).
    pub fn update<'a>(&mut self, new_value: impl FnOnce(&Expr<'a, T>) -> Expr<'a, T>) -> Result<()> {
        let target = Node::target(self.raw());
        let node = new_value(&Expr::new(target.clone())).node;
        let output = as_output(self.raw_mut());
        evaluate::assign(&[node], &[output], &[Target { node: &target, array: output }])
    }
}
