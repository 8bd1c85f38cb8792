//! Expressions as a flat list of steps over loops, which is what both back ends run.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::node::{Kind, Node, Op, Scalar};
use crate::array::{RawCell, RawRef, RawView};
use crate::layout::{Loop, axes_fastest_first, merged_loops};
use crate::{DType, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Input(usize),
    Constant(usize),
    /// Of earlier steps.
    Apply(Op, Vec<usize>),
    /// The result of one of the reductions that run in the same pass.
    Reduced(usize),
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub source: Source,
    pub dtype: DType,
}

#[derive(Clone)]
pub(super) struct Constant {
    pub value: Scalar,
    /// The node that it came from.
    pub node: *const Node,
}

#[derive(Clone, Default)]
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// The steps whose values are wanted.
    pub results: Vec<usize>,
    /// Broadcast to the program's shape.
    pub inputs: Vec<RawView<'static>>,
    /// The inputs as the expressions have them.
    pub given_inputs: Vec<RawView<'static>>,
    pub constants: Vec<Constant>,
}

impl Program {
    /// `roots` have no target, and no other reductions than `reductions`, whose operands are left out.
    pub fn new(roots: &[Arc<Node>], shape: &[usize], reductions: &[&Node]) -> Result<Self> {
        let mut program = Self::default();
        let mut step_of_node = HashMap::<*const Node, usize, RandomState>::default();
        let mut place_of_step = HashMap::<Step, usize, RandomState>::default();
        for node in Node::descendants_of(roots.iter().map(|root| &**root), |node| !node.is_reduction()) {
            let source = match &node.kind {
                Kind::Array(array) => Source::Input(program.input(array, shape)?),
                Kind::Scalar(value) => {
                    program.constants.push(Constant { value: *value, node });
                    Source::Constant(program.constants.len() - 1)
                }
                Kind::Apply(op) => {
                    Source::Apply(*op, node.operands.iter().map(|each| step_of_node[&Arc::as_ptr(each)]).collect())
                }
                Kind::Reduce(_) => {
                    let place = reductions.iter().position(|&known| std::ptr::eq(known, node));
                    Source::Reduced(place.expect("evaluation has run the other reductions"))
                }
                Kind::Target => unreachable!("evaluation has put the array in its place"),
            };
            let place = *place_of_step.entry(Step { source, dtype: node.dtype }).or_insert_with_key(|step| {
                program.steps.push(step.clone());
                program.steps.len() - 1
            });
            step_of_node.insert(node, place);
        }
        program.results = roots.iter().map(|root| step_of_node[&Arc::as_ptr(root)]).collect();
        Ok(program)
    }

    fn input(&mut self, array: &RawView<'static>, shape: &[usize]) -> Result<usize> {
        if let Some(place) = self.given_inputs.iter().position(|known| known.is_same_view(array)) {
            return Ok(place);
        }
        self.inputs.push(array.clone().relayout(|layout| layout.broadcast(shape))?);
        self.given_inputs.push(array.clone());
        Ok(self.inputs.len() - 1)
    }

    /// The program with the reductions' results read from `arrays`, which have its shape.
    pub fn reading_reduced(&self, arrays: &[RawView<'static>]) -> Result<Self> {
        let mut program = self.clone();
        for place in 0..program.steps.len() {
            if let Source::Reduced(number) = program.steps[place].source {
                program.steps[place].source = Source::Input(program.input(&arrays[number], arrays[number].shape())?);
            }
        }
        Ok(program)
    }

    pub fn result_dtype(&self, number: usize) -> DType {
        self.steps[self.results[number]].dtype
    }

    pub fn reads_any(&self, arrays: &[RawCell]) -> bool {
        self.inputs.iter().any(|input| arrays.iter().any(|array| array.shares_storage(input)))
    }

    /// The inputs, and then `outputs`.
    pub fn operands<'a>(&'a self, outputs: &'a [RawCell]) -> impl Iterator<Item = &'a RawRef> {
        self.inputs.iter().map(|input| &**input).chain(outputs.iter().map(|output| &**output))
    }

    pub fn strides(&self) -> impl Iterator<Item = &[isize]> {
        self.inputs.iter().map(|input| input.layout().strides())
    }

    /// The axes in the order that suits the inputs, of which those with the most elements of their own have first say.
    pub fn fastest_first(&self, shape: &[usize]) -> Vec<usize> {
        let mut strides: Vec<&[isize]> = self.strides().collect();
        let own_elements = |strides: &[isize]| -> usize {
            shape.iter().zip(strides).filter(|(_, s)| **s != 0).map(|(len, _)| len).product()
        };
        strides.sort_by_key(|strides| std::cmp::Reverse(own_elements(strides)));
        axes_fastest_first(shape, &strides)
    }

    /// The loops over `outputs` in the first one's order, with the strides of each input and then of each output.
    pub fn loops(&self, outputs: &[RawCell]) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.strides().chain(outputs.iter().map(|each| each.layout().strides())).collect();
        merged_loops(outputs[0].shape(), &strides, outputs[0].layout().fastest_first())
    }
}
