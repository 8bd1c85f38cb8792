//! Expressions as a flat list of steps over loops, which is what both back ends run.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::node::{Kind, Node, Scalar};
use super::op::Op;
use crate::array::{RawCell, RawRef, RawView};
use crate::layout::{Loop, axes_fastest_first, merged_loops};
use crate::{DType, Result};

/// One value that is computed for each element.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub kind: StepKind,
    pub dtype: DType,
}

/// Where the value of a step comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum StepKind {
    /// The program's input with this number.
    Input(usize),
    /// The element's offset in the input with this number, which has no memory. That is its index along some axis.
    Index(usize),
    /// The program's constant with this number.
    Constant(usize),
    /// An operation on the earlier steps with these numbers.
    Apply(Op, Vec<usize>),
    /// The result of the reduction with this number, which runs in the same pass.
    Reduced(usize),
}

/// A scalar that a program uses.
#[derive(Clone)]
pub(super) struct Constant {
    pub value: Scalar,
    /// The node that it came from.
    pub node: *const Node,
}

/// The steps that compute some expressions at one index of a shape. No step occurs twice.
#[derive(Clone, Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// The steps whose values are wanted.
    pub results: Vec<usize>,
    /// The arrays that are read, broadcast to the program's shape.
    pub inputs: Vec<RawView<'static>>,
    /// The inputs as the expressions have them, before broadcasting.
    pub given_inputs: Vec<RawView<'static>>,
    pub constants: Vec<Constant>,
}

impl Program {
    /// The program whose results are `roots`, broadcast to `shape`.
    ///
    /// The roots have no target, and no other reductions than `reductions`, whose operands are left out.
    pub fn new(roots: &[Arc<Node>], shape: &[usize], reductions: &[&Node]) -> Result<Self> {
        let mut program = Self::default();
        let mut step_of_node = HashMap::<*const Node, usize, RandomState>::default();
        let mut known_steps = HashMap::<Step, usize, RandomState>::default();
        for node in Node::descendants_of(roots.iter().map(|root| &**root), |node| !node.is_reduction()) {
            let kind = match &node.kind {
                Kind::Array(array) => StepKind::Input(program.add_input(array, shape)?),
                Kind::Index(index) => StepKind::Index(program.add_input(&index.operand()?, shape)?),
                Kind::Scalar(value) => {
                    program.constants.push(Constant { value: *value, node });
                    StepKind::Constant(program.constants.len() - 1)
                }
                Kind::Apply(op) => {
                    let operands = node.operands.iter().map(|operand| step_of_node[&Arc::as_ptr(operand)]);
                    StepKind::Apply(*op, operands.collect())
                }
                Kind::Reduce(_) => {
                    let number = reductions.iter().position(|&known| std::ptr::eq(known, node));
                    StepKind::Reduced(number.expect("evaluation has run the other reductions"))
                }
                Kind::Target => unreachable!("evaluation has put the array in its place"),
                Kind::Invalid(_) => unreachable!("evaluation has checked the shapes"),
            };

            // Nodes that compute the same thing share a step.
            let number = *known_steps.entry(Step { kind, dtype: node.dtype }).or_insert_with_key(|step| {
                program.steps.push(step.clone());
                program.steps.len() - 1
            });
            step_of_node.insert(node, number);
        }
        program.results = roots.iter().map(|root| step_of_node[&Arc::as_ptr(root)]).collect();
        Ok(program)
    }

    /// Adds `array` to the inputs, unless it is one already, and returns its number.
    fn add_input(&mut self, array: &RawView<'static>, shape: &[usize]) -> Result<usize> {
        if let Some(number) = self.given_inputs.iter().position(|known| known.is_same_view(array)) {
            return Ok(number);
        }
        self.inputs.push(array.clone().relayout(|layout| layout.broadcast(shape))?);
        self.given_inputs.push(array.clone());
        Ok(self.inputs.len() - 1)
    }

    /// A copy of this program that reads the reductions' results from `arrays`, which have its shape.
    pub fn reading_reduced(&self, arrays: &[RawView<'static>]) -> Result<Self> {
        let mut program = self.clone();
        for (place, step) in self.steps.iter().enumerate() {
            if let StepKind::Reduced(number) = step.kind {
                let array = &arrays[number];
                program.steps[place].kind = StepKind::Input(program.add_input(array, array.shape())?);
            }
        }
        Ok(program)
    }

    pub fn result_dtype(&self, number: usize) -> DType {
        self.steps[self.results[number]].dtype
    }

    /// Whether some input shares its storage with one of `arrays`.
    pub fn reads_any(&self, arrays: &[RawCell]) -> bool {
        self.inputs.iter().any(|input| arrays.iter().any(|array| array.shares_storage(input)))
    }

    /// The inputs, and then `outputs`.
    pub fn operands<'a>(&'a self, outputs: &'a [RawCell]) -> impl Iterator<Item = &'a RawRef> {
        self.inputs.iter().map(|input| &**input).chain(outputs.iter().map(|output| &**output))
    }

    /// The [operands](Self::operands) that have memory, which those that stand for an index do not.
    pub fn arrays<'a>(&'a self, outputs: &'a [RawCell]) -> impl Iterator<Item = &'a RawRef> {
        let is_index = |number| self.steps.iter().any(|step| step.kind == StepKind::Index(number));
        self.operands(outputs).enumerate().filter(move |&(number, _)| !is_index(number)).map(|(_, array)| array)
    }

    /// The strides of each input.
    pub fn input_strides(&self) -> impl Iterator<Item = &[isize]> {
        self.inputs.iter().map(|input| input.layout().strides())
    }

    /// The axes in the order that suits the inputs, of which those with the most elements of their own have first say.
    pub fn fastest_first(&self, shape: &[usize]) -> Vec<usize> {
        let mut strides: Vec<&[isize]> = self.input_strides().collect();
        strides.sort_by_key(|strides| Reverse(distinct_elements(shape, strides)));
        axes_fastest_first(shape, &strides)
    }

    /// The loops over `outputs` in the first one's order, with the strides of each input and then of each output.
    pub fn loops(&self, outputs: &[RawCell]) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.operands(outputs).map(|operand| operand.layout().strides()).collect();
        merged_loops(outputs[0].shape(), &strides, outputs[0].layout().fastest_first())
    }
}

/// The elements of an array with this `shape` and these `strides`, without the repeats that broadcasting adds.
fn distinct_elements(shape: &[usize], strides: &[isize]) -> usize {
    shape.iter().zip(strides).filter(|&(_, &stride)| stride != 0).map(|(len, _)| len).product()
}
