//! Which expressions can share one pass over memory, and that pass as plain data.

use std::slice;
use std::sync::Arc;

use super::node::{Kind, Node, Reducer};
use super::program::Program;
use super::reduce_program::ReduceProgram;
use crate::Result;
use crate::array::RawCell;
use crate::layout::Layout;

/// Each of a workgroup's 256 threads has accumulators in workgroup memory, of which every GPU has 16 KiB.
const MOST_ACCUMULATOR_BYTES: usize = 64;

/// One pass over memory.
pub(super) enum Pass<'a> {
    /// A program, and an output for each of its results.
    Map(Program, Vec<RawCell<'a>>),
    /// Reductions, the program that their results go through, and an output for each of that program's results.
    Reduce(Box<ReduceProgram<'a>>, Program, Vec<RawCell<'a>>),
}

impl<'a> Pass<'a> {
    /// The pass that writes `values` to `outputs`, if there is one. The only reductions in them are [`fusable_reductions`].
    pub fn new(values: &[Arc<Node>], outputs: &[RawCell<'a>]) -> Result<Option<Self>> {
        let reductions = outermost_reductions(values);
        let Some(first) = reductions.first() else {
            let Some(shape) = outputs.first().map(|output| output.shape()) else { return Ok(None) };
            if outputs.iter().any(|output| output.shape() != shape) {
                return Ok(None);
            }
            return Ok(Some(Self::Map(Program::new(values, shape, &[])?, outputs.to_vec())));
        };

        // Each value is either stored as the terms go by, or computed once the reductions are known.
        let mut stores = Vec::new();
        let mut result_values = Vec::new();
        let mut result_outputs = Vec::new();
        for (value, &output) in values.iter().zip(outputs) {
            if output.shape() == first.operands[0].shape() && outermost_reductions(slice::from_ref(value)).is_empty() {
                stores.push((value.clone(), output));
            } else if output.shape() == first.shape() {
                result_values.push(value.clone());
                result_outputs.push(output);
            } else {
                return Ok(None);
            }
        }
        let program = ReduceProgram::new(&reductions, stores)?;
        let then = Program::new(&result_values, first.shape(), &reductions)?;
        // One thread would read what another writes.
        if program.terms.reads_any(&result_outputs) || then.reads_any(&program.stores) {
            return Ok(None);
        }
        Ok(Some(Self::Reduce(Box::new(program), then, result_outputs)))
    }
}

/// The layout of a new array for a simplified `value`, in the memory order of its operands.
pub(super) fn layout_for(value: &Arc<Node>) -> Result<Layout> {
    let values = slice::from_ref(value);
    let sequence = match &outermost_reductions(values)[..] {
        [] => Program::new(values, value.shape(), &[])?.fastest_first(value.shape()),
        reductions => ReduceProgram::new(reductions, Vec::new())?.result_fastest_first(),
    };
    Layout::packed_in_sequence(value.shape(), &sequence)
}

/// The reductions that can run in the last pass of `values`, whose outputs have `shapes`. `reads(leaf, place)` says whether a leaf
/// reads the output at that place.
pub(super) fn fusable_reductions(
    values: &[Arc<Node>],
    shapes: &[&[usize]],
    reads: &dyn Fn(&Node, usize) -> bool,
) -> Vec<*const Node> {
    let reductions = outermost_reductions(values);
    if reductions.is_empty() {
        return Vec::new();
    }
    let by_value: Vec<Vec<&Node>> = values.iter().map(|value| outermost_reductions(slice::from_ref(value))).collect();
    let below: Vec<Vec<&Node>> = reductions.iter().map(|reduction| reduction.operands[0].descendants()).collect();

    let mut fused: Vec<&Node> = Vec::new();
    let mut bytes = 0;
    for (&reduction, terms) in reductions.iter().zip(&below) {
        let is_among = |nodes: &Vec<&Node>| nodes.iter().any(|&node| std::ptr::eq(node, reduction));
        let suits_output = |place: usize| {
            let is_stored_with_terms = by_value[place].is_empty() && shapes[place] == reduction.operands[0].shape();
            let is_safe = is_stored_with_terms || !terms.iter().any(|leaf| reads(leaf, place));
            is_safe && (shapes[place] == reduction.shape() || !is_among(&by_value[place]))
        };
        let is_reduced_again = below.iter().any(is_among);
        let fits_others = fused.first().is_none_or(|first| have_same_loops(first, reduction))
            && bytes + accumulator_bytes(reduction) <= MOST_ACCUMULATOR_BYTES;
        if !is_reduced_again && fits_others && (0..values.len()).all(suits_output) {
            bytes += accumulator_bytes(reduction);
            fused.push(reduction);
        }
    }
    fused.into_iter().map(std::ptr::from_ref).collect()
}

/// The reductions that `values` reach without passing through another, each once.
fn outermost_reductions(values: &[Arc<Node>]) -> Vec<&Node> {
    let mut nodes = Node::descendants_of(values.iter().map(|value| &**value), |node| !node.is_reduction());
    nodes.retain(|node| node.is_reduction());
    nodes
}

fn have_same_loops(a: &Node, b: &Node) -> bool {
    let (Kind::Reduce(own), Kind::Reduce(other)) = (&a.kind, &b.kind) else { return false };
    a.operands[0].shape() == b.operands[0].shape() && own.axes == other.axes && own.keep_axes == other.keep_axes
}

/// On a GPU.
fn accumulator_bytes(reduction: &Node) -> usize {
    match &reduction.kind {
        Kind::Reduce(own) if own.reducer == Reducer::Rss => 16,
        Kind::Reduce(own) if own.reducer.needs_index() => 8,
        _ => reduction.dtype.size(),
    }
}
