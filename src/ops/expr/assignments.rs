//! Several expressions, each with its own output, in one pass over memory.

use std::sync::Arc;

use super::listing::Target;
use super::node::Node;
use super::output::as_output;
use super::{Expr, Operand, evaluate};
use crate::array::RawCell;
use crate::{ArrayRef, Element, Error, Result};

/// Assignments that happen at once: every expression sees the values from before any of them.
///
/// They take one pass over memory if the outputs have one shape. So do reductions of that shape over the same axes, together
/// with anything that is computed from their results. On a GPU that is one dispatch, or at most two with reductions.
/// Assignments that do not fit together give the same results in more passes.
///
/// ```
/// use larmor::{NDArray, ops::Assignments};
/// let gradient = NDArray::full([4], 2.0f32)?;
/// let mut x = NDArray::full([4], 5.0f32)?;
/// let mut step_length = NDArray::<f32>::zeros([])?;
///
/// let mut pass = Assignments::new();
/// let old_x = pass.variable(&mut x);
/// let new_x = &old_x - 0.5 * &gradient;
/// pass.assign(&mut step_length, (&new_x - &old_x).norm());
/// pass.set(&old_x, new_x);
/// pass.run()?;
///
/// assert_eq!((x.to_vec()?, step_length.item()?), (vec![4.0; 4], 2.0));
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Default)]
#[must_use = "assignments do nothing until they are run"]
pub struct Assignments<'a> {
    variables: Vec<Variable<'a>>,
    /// The value for each of `outputs`.
    values: Vec<Arc<Node>>,
    outputs: Vec<RawCell<'a>>,
    /// A misuse of [`Self::set`], which [`Self::run`] reports.
    fault: Option<&'static str>,
}

/// An array that is both read and written, and the node that stands for its old value.
struct Variable<'a> {
    node: Arc<Node>,
    array: RawCell<'a>,
}

impl<'a> Assignments<'a> {
    /// Starts an empty set of assignments.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the overwriting of `output` with `value`: a scalar, an array or an expression that broadcasts to its shape.
    pub fn assign<T: Element>(&mut self, output: &'a mut ArrayRef<T>, value: impl Operand<'a, T, Element = T>) {
        self.values.push(value.into_expr().node);
        self.outputs.push(as_output(output.raw_mut()));
    }

    /// Takes an array that is both read and written. The expression that it returns stands for the array's old value in any of
    /// these assignments, and names the array to [`set`](Self::set).
    pub fn variable<T: Element>(&mut self, array: &'a mut ArrayRef<T>) -> Expr<'a, T> {
        let node = Node::target(array.raw());
        self.variables.push(Variable { node: node.clone(), array: as_output(array.raw_mut()) });
        Expr::new(node)
    }

    /// Adds the overwriting of a [`variable`](Self::variable) with `value`.
    pub fn set<T: Element>(&mut self, variable: &Expr<'a, T>, value: impl Operand<'a, T, Element = T>) {
        let Some(known) = self.variables.iter().find(|known| Arc::ptr_eq(&known.node, &variable.node)) else {
            self.fault = Some("`set` takes what `variable` of the same assignments returned");
            return;
        };
        let array = known.array;
        if self.outputs.iter().any(|output| output.shares_storage(&array)) {
            self.fault = Some("a variable is set twice in the same assignments");
        }
        self.values.push(value.into_expr().node);
        self.outputs.push(array);
    }

    /// Runs the assignments. On a GPU this only queues the work.
    ///
    /// # Errors
    /// If a value does not fit its output, or `set` was misused; nothing is written then. Also if a value cannot be
    /// [evaluated](Expr::eval).
    pub fn run(self) -> Result<()> {
        if let Some(fault) = self.fault {
            return Err(Error::invalid(fault));
        }
        let targets: Vec<_> =
            self.variables.iter().map(|variable| Target { node: &variable.node, array: variable.array }).collect();
        evaluate::assign(&self.values, &self.outputs, &targets)
    }
}

impl std::fmt::Debug for Assignments<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let shapes: Vec<&[usize]> = self.outputs.iter().map(|output| output.shape()).collect();
        write!(f, "assignments to arrays of shapes {shapes:?}")
    }
}
