//! Reductions over the same axes, as one program and two nests of loops.

use std::sync::Arc;

use super::node::{Kind, Node, Reducer};
use super::program::Program;
use crate::array::{RawCell, RawRef};
use crate::layout::{Layout, Loop, axis_flags, merged_loops};
use crate::{Order, Result};

pub(super) struct ReduceProgram<'a> {
    pub reducers: Vec<Reducer>,
    /// Its results are the terms of each reducer, and then the value for each of the stores.
    pub terms: Program,
    /// Outputs with the terms' shape, which are written as the terms go by.
    pub stores: Vec<RawCell<'a>>,
    shape: Vec<usize>,
    is_reduced: Vec<bool>,
    keeps_axes: bool,
    fastest_first: Vec<usize>,
}

/// The loops of a reduction. Both nests have the strides of the terms' inputs, of the stores, of a term's row-major index among
/// those of its result, and of some arrays with the results' shape.
pub(super) struct ReduceLoops {
    pub over_results: Vec<Loop>,
    pub over_terms: Vec<Loop>,
    /// The place of the term's index among the operands. The arrays with the results' shape follow it.
    pub index_operand: usize,
}

impl<'a> ReduceProgram<'a> {
    /// `reductions` have terms of one shape and the same axes. `stores` are values of that shape, each with its output.
    pub fn new(reductions: &[&Node], stores: Vec<(Arc<Node>, RawCell<'a>)>) -> Result<Self> {
        let reduction_of = |node: &Node| match &node.kind {
            Kind::Reduce(reduction) => reduction.clone(),
            _ => unreachable!("only reductions are given"),
        };
        let first = reduction_of(reductions[0]);
        let shape = reductions[0].operands[0].shape().to_vec();
        Layout::packed(&shape, Order::RowMajor)?;

        let mut roots: Vec<Arc<Node>> = reductions.iter().map(|node| node.operands[0].clone()).collect();
        roots.extend(stores.iter().map(|(value, _)| value.clone()));
        let terms = Program::new(&roots, &shape, &[])?;
        Ok(Self {
            reducers: reductions.iter().map(|node| reduction_of(node).reducer).collect(),
            stores: stores.into_iter().map(|(_, output)| output).collect(),
            is_reduced: axis_flags(&shape, &first.axes)?,
            keeps_axes: first.keep_axes,
            fastest_first: terms.fastest_first(&shape),
            terms,
            shape,
        })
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

    pub fn needs_index(&self) -> bool {
        self.reducers.iter().any(|reducer| reducer.needs_index())
    }

    /// The loops, with `others` as the arrays that have the results' shape.
    pub fn loops<'b>(&self, others: impl IntoIterator<Item = &'b RawRef>) -> ReduceLoops {
        let mut strides: Vec<Vec<isize>> = self.terms.strides().map(<[isize]>::to_vec).collect();
        strides.extend(self.stores.iter().map(|store| store.layout().strides().to_vec()));
        let index_operand = strides.len();
        strides.push(self.index_strides());
        for other in others {
            let along = |axis: usize| match self.result_axis(axis) {
                Some(own) if !self.is_reduced[axis] => other.layout().strides()[own],
                _ => 0,
            };
            strides.push((0..self.shape.len()).map(along).collect());
        }

        let strides: Vec<&[isize]> = strides.iter().map(Vec::as_slice).collect();
        let nest = |is_reduced: bool| {
            let axes = self.fastest_first.iter().copied().filter(|&axis| self.is_reduced[axis] == is_reduced);
            merged_loops(&self.shape, &strides, axes)
        };
        ReduceLoops { over_results: nest(false), over_terms: nest(true), index_operand }
    }

    /// All are 0 unless a reducer needs the index, so that more loops merge.
    fn index_strides(&self) -> Vec<isize> {
        let mut strides = vec![0; self.shape.len()];
        let mut next = isize::from(self.needs_index());
        for axis in (0..self.shape.len()).rev().filter(|&axis| self.is_reduced[axis]) {
            strides[axis] = next;
            next *= self.shape[axis] as isize;
        }
        strides
    }
}
