//! Reductions over the same axes, as one program and two nests of loops.
//!
//! A reduction makes each of its *results* from many *terms*. One nest runs over the results, and the other over one result's terms.

use std::sync::Arc;

use super::node::{Kind, Node};
use super::op::{Reducer, Reduction};
use super::program::Program;
use crate::array::{RawCell, RawRef};
use crate::layout::{Layout, Loop, axis_flags, merged_loops};
use crate::{Order, Result};

/// Reductions over the same axes that are computed in one pass.
pub(super) struct ReduceProgram<'a> {
    pub reducers: Vec<Reducer>,
    /// The program whose results are the terms of each reducer, and then the value for each of the stores.
    pub terms: Program,
    /// Outputs with the terms' shape, which are written as the terms go by.
    pub stores: Vec<RawCell<'a>>,
    /// The shape of the terms.
    shape: Vec<usize>,
    /// Whether each axis of the terms is reduced.
    is_reduced: Vec<bool>,
    /// Whether the reduced axes stay in the results, with length 1.
    keeps_axes: bool,
    /// The axes of the terms, in the order of the inputs' memory.
    fastest_first: Vec<usize>,
}

/// The loops of a reduction. Both nests have strides for these operands, in this order:
///
/// 1. the inputs of the terms' program;
/// 2. the stores;
/// 3. a term's row-major index among the terms of its result;
/// 4. some arrays with the results' shape.
pub(super) struct ReduceLoops {
    pub over_results: Vec<Loop>,
    pub over_terms: Vec<Loop>,
    /// The place of the term's index among the operands.
    pub index_operand: usize,
}

impl<'a> ReduceProgram<'a> {
    /// The program for `reductions`, which have terms of one shape and the same axes. It also writes `stored_values`, which have
    /// that shape too, to `stores`.
    pub fn new(reductions: &[&Node], stored_values: &[Arc<Node>], stores: Vec<RawCell<'a>>) -> Result<Self> {
        let first = reduction_of(reductions[0]);
        let shape = reductions[0].operands[0].shape().to_vec();
        // Broadcasting can make more terms than an index can count.
        Layout::packed(&shape, Order::RowMajor)?;

        let mut roots: Vec<Arc<Node>> = reductions.iter().map(|node| node.operands[0].clone()).collect();
        roots.extend_from_slice(stored_values);
        let terms = Program::new(&roots, &shape, &[])?;
        Ok(Self {
            reducers: reductions.iter().map(|node| reduction_of(node).reducer).collect(),
            stores,
            is_reduced: axis_flags(&shape, &first.axes)?,
            keeps_axes: first.keep_axes,
            fastest_first: terms.fastest_first(&shape),
            terms,
            shape,
        })
    }

    /// The axis of the results that an `axis` of the terms becomes, unless it is dropped.
    fn result_axis(&self, axis: usize) -> Option<usize> {
        let stays = |axis: usize| self.keeps_axes || !self.is_reduced[axis];
        if !stays(axis) {
            return None;
        }
        Some((0..axis).filter(|&earlier| stays(earlier)).count())
    }

    /// The axes of the results, in the order of the inputs' memory.
    pub fn result_fastest_first(&self) -> Vec<usize> {
        self.fastest_first.iter().filter_map(|&axis| self.result_axis(axis)).collect()
    }

    /// Whether the terms of one result are neighbours in memory, rather than the same term of neighbouring results.
    pub fn reduces_fastest_axis(&self) -> bool {
        self.fastest_first.iter().find(|&&axis| self.shape[axis] > 1).is_some_and(|&axis| self.is_reduced[axis])
    }

    /// Whether some reducer must know the index of each term.
    pub fn needs_index(&self) -> bool {
        self.reducers.iter().any(|reducer| reducer.needs_index())
    }

    /// The two nests of loops, whose last operands are `result_arrays`, which have the results' shape.
    pub fn loops<'b>(&self, result_arrays: impl IntoIterator<Item = &'b RawRef>) -> ReduceLoops {
        let mut strides: Vec<Vec<isize>> = Vec::new();
        for operand in self.terms.operands(&self.stores) {
            strides.push(operand.layout().strides().to_vec());
        }
        let index_operand = strides.len();
        strides.push(self.index_strides());
        for array in result_arrays {
            strides.push(self.strides_along_terms(array));
        }

        let strides: Vec<&[isize]> = strides.iter().map(Vec::as_slice).collect();
        let kept_axes = self.fastest_first.iter().copied().filter(|&axis| !self.is_reduced[axis]);
        let reduced_axes = self.fastest_first.iter().copied().filter(|&axis| self.is_reduced[axis]);
        ReduceLoops {
            over_results: merged_loops(&self.shape, &strides, kept_axes),
            over_terms: merged_loops(&self.shape, &strides, reduced_axes),
            index_operand,
        }
    }

    /// The stride of `array`, which has the results' shape, along each axis of the terms. It is 0 along a reduced axis.
    fn strides_along_terms(&self, array: &RawRef) -> Vec<isize> {
        let stride_along = |axis: usize| match self.result_axis(axis) {
            Some(own) if !self.is_reduced[axis] => array.layout().strides()[own],
            _ => 0,
        };
        (0..self.shape.len()).map(stride_along).collect()
    }

    /// The strides that give a term's row-major index among the terms of its result.
    fn index_strides(&self) -> Vec<isize> {
        let mut strides = vec![0; self.shape.len()];
        // Strides of 0 let more loops merge.
        if !self.needs_index() {
            return strides;
        }

        let mut next = 1;
        for axis in (0..self.shape.len()).rev().filter(|&axis| self.is_reduced[axis]) {
            strides[axis] = next;
            next *= self.shape[axis] as isize;
        }
        strides
    }
}

fn reduction_of(node: &Node) -> &Reduction {
    match &node.kind {
        Kind::Reduce(reduction) => reduction,
        _ => unreachable!("only reductions are given"),
    }
}
