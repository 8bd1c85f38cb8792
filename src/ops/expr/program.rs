//! An expression as a flat list of steps over loops, which is what both back ends run.

use std::collections::HashMap;
use std::sync::Arc;

use super::node::{Kind, Node, Op, Reducer, Reduction, Scalar};
use crate::array::RawArray;
use crate::layout::{Layout, Loop, axes_fastest_first, axis_flags, merged_loops};
use crate::{DType, Order, Result};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Source {
    Input(usize),
    Constant(usize),
    /// Of earlier steps.
    Apply(Op, Vec<usize>),
    /// The result of the reduction that runs in the same kernel.
    Reduced,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Step {
    pub source: Source,
    pub dtype: DType,
}

/// The last step is the result.
pub(super) struct Program {
    pub steps: Vec<Step>,
    /// Broadcast to the program's shape.
    pub inputs: Vec<RawArray>,
    pub constants: Vec<(Scalar, DType)>,
}

impl Program {
    /// `root` has no target, and at most one reduction, whose operand is left out.
    pub fn new(root: &Node, shape: &[usize]) -> Result<Self> {
        let mut program = Self { steps: Vec::new(), inputs: Vec::new(), constants: Vec::new() };
        let mut step_of: HashMap<*const Node, usize> = HashMap::new();
        for node in root.descendants_while(|node| !matches!(node.kind, Kind::Reduce(_))) {
            let source = match &node.kind {
                Kind::Array(array) => Source::Input(program.input(array, shape)?),
                Kind::Scalar(value) => {
                    program.constants.push((*value, node.dtype));
                    Source::Constant(program.constants.len() - 1)
                }
                Kind::Apply(op) => {
                    Source::Apply(*op, node.operands.iter().map(|each| step_of[&Arc::as_ptr(each)]).collect())
                }
                Kind::Reduce(_) => Source::Reduced,
                Kind::Target => unreachable!("evaluation has put the array in its place"),
            };
            let step = Step { source, dtype: node.dtype };
            let known = program.steps.iter().position(|earlier| *earlier == step);
            step_of.insert(node, known.unwrap_or(program.steps.len()));
            program.steps.extend(known.is_none().then_some(step));
        }
        Ok(program)
    }

    fn input(&mut self, array: &RawArray, shape: &[usize]) -> Result<usize> {
        let array = array.clone().relayout(|layout| layout.broadcast(shape))?;
        let is_same = |known: &RawArray| Arc::ptr_eq(&known.mirror, &array.mirror) && known.layout == array.layout;
        Ok(self.inputs.iter().position(is_same).unwrap_or_else(|| {
            self.inputs.push(array);
            self.inputs.len() - 1
        }))
    }

    pub fn dtype(&self) -> DType {
        self.steps[self.steps.len() - 1].dtype
    }

    fn strides(&self) -> impl Iterator<Item = &[isize]> {
        self.inputs.iter().map(|input| input.layout.strides())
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

    /// The loops over `output` in its own order, with the strides of each input and then of the output.
    pub fn loops(&self, output: &Layout) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.strides().chain([output.strides()]).collect();
        merged_loops(output.shape(), &strides, output.fastest_first())
    }
}

/// A reduction of a program's results.
pub(super) struct ReduceProgram {
    pub reducer: Reducer,
    pub terms: Program,
    shape: Vec<usize>,
    is_reduced: Vec<bool>,
    keeps_axes: bool,
    fastest_first: Vec<usize>,
}

impl ReduceProgram {
    pub fn new(node: &Node, reduction: &Reduction) -> Result<Self> {
        let shape = node.operands[0].shape().to_vec();
        Layout::packed(&shape, Order::RowMajor)?;
        let terms = Program::new(&node.operands[0], &shape)?;
        let (is_reduced, fastest_first) = (axis_flags(&shape, &reduction.axes)?, terms.fastest_first(&shape));
        let (reducer, keeps_axes) = (reduction.reducer, reduction.keep_axes);
        Ok(Self { reducer, terms, shape, is_reduced, keeps_axes, fastest_first })
    }

    /// For each axis of the terms, which axis of the result it becomes.
    fn result_axis(&self, axis: usize) -> Option<usize> {
        let stays = |axis: usize| self.keeps_axes || !self.is_reduced[axis];
        stays(axis).then(|| (0..axis).filter(|&earlier| stays(earlier)).count())
    }

    pub fn result_fastest_first(&self) -> Vec<usize> {
        self.fastest_first.iter().filter_map(|&axis| self.result_axis(axis)).collect()
    }

    /// Whether the terms of one result are neighbours in memory, rather than the same term of neighbouring results.
    pub fn reduces_fastest_axis(&self) -> bool {
        self.fastest_first.iter().find(|&&axis| self.shape[axis] > 1).is_some_and(|&axis| self.is_reduced[axis])
    }

    /// The loops over the results, with the strides of each input of the terms and then of each of `others`, which have
    /// the result's shape.
    pub fn result_loops<'a>(&self, others: impl IntoIterator<Item = &'a Layout>) -> Vec<Loop> {
        let widen = |layout: &Layout| -> Vec<isize> {
            (0..self.shape.len()).map(|axis| self.result_axis(axis).map_or(0, |own| layout.strides()[own])).collect()
        };
        self.loops(false, &others.into_iter().map(widen).collect::<Vec<_>>())
    }

    /// The loops over one result's terms, with the strides of each input and then of the term's row-major index.
    pub fn term_loops(&self) -> Vec<Loop> {
        let mut index_strides = vec![0; self.shape.len()];
        let mut next = isize::from(self.reducer.needs_index());
        for axis in (0..self.shape.len()).rev().filter(|&axis| self.is_reduced[axis]) {
            (index_strides[axis], next) = (next, next * self.shape[axis] as isize);
        }
        self.loops(true, &[index_strides])
    }

    fn loops(&self, reduced: bool, more_strides: &[Vec<isize>]) -> Vec<Loop> {
        let strides: Vec<&[isize]> = self.terms.strides().chain(more_strides.iter().map(Vec::as_slice)).collect();
        merged_loops(
            &self.shape,
            &strides,
            self.fastest_first.iter().copied().filter(|&a| self.is_reduced[a] == reduced),
        )
    }
}
