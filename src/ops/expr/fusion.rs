//! Which expressions can share one pass over memory, and that pass as plain data.
//!
//! A reduction makes each of its *results* from many *terms*. It is *fused* if it runs in the same pass as what uses its results.

use std::slice;
use std::sync::Arc;

use super::node::{Kind, Node};
use super::op::Reducer;
use super::program::Program;
use super::reduce_program::ReduceProgram;
use crate::Result;
use crate::array::RawCell;
use crate::layout::Layout;

/// The most bytes of running sums that one pass's reductions may have together. Each of a workgroup's 256 threads keeps them in
/// workgroup memory, of which every GPU has 16 KiB.
const MOST_ACCUMULATOR_BYTES: usize = 64;

/// One pass over memory.
pub(super) enum Pass<'a> {
    /// A program without reductions, and an output for each of its results.
    Map { program: Program, outputs: Vec<RawCell<'a>> },
    Reduce {
        reductions: Box<ReduceProgram<'a>>,
        /// The program that the reductions' results go through.
        epilogue: Program,
        /// An output for each result of the epilogue.
        outputs: Vec<RawCell<'a>>,
    },
}

impl<'a> Pass<'a> {
    /// The pass that writes `values` to `outputs`, if there is one. The only reductions in them are [`fusable_reductions`].
    pub fn new(values: &[Arc<Node>], outputs: &[RawCell<'a>]) -> Result<Option<Self>> {
        let reductions = outermost_reductions(values);
        if reductions.is_empty() { Self::map(values, outputs) } else { Self::reduce(&reductions, values, outputs) }
    }

    /// The pass for values without reductions, if their outputs have one shape.
    fn map(values: &[Arc<Node>], outputs: &[RawCell<'a>]) -> Result<Option<Self>> {
        let Some(first) = outputs.first() else { return Ok(None) };
        if outputs.iter().any(|output| output.shape() != first.shape()) {
            return Ok(None);
        }
        let program = Program::new(values, first.shape(), &[])?;
        Ok(Some(Self::Map { program, outputs: outputs.to_vec() }))
    }

    /// The pass for values with these `reductions`, if each output has the shape of their terms or of their results.
    fn reduce(reductions: &[&Node], values: &[Arc<Node>], outputs: &[RawCell<'a>]) -> Result<Option<Self>> {
        let terms_shape = reductions[0].operands[0].shape();
        let results_shape = reductions[0].shape();

        // Each value is either stored as the terms go by, or computed once the reductions are known.
        let mut stored_values = Vec::new();
        let mut stores = Vec::new();
        let mut epilogue_values = Vec::new();
        let mut epilogue_outputs = Vec::new();
        for (value, &output) in values.iter().zip(outputs) {
            if output.shape() == terms_shape && outermost_reductions(slice::from_ref(value)).is_empty() {
                stored_values.push(value.clone());
                stores.push(output);
            } else if output.shape() == results_shape {
                epilogue_values.push(value.clone());
                epilogue_outputs.push(output);
            } else {
                return Ok(None);
            }
        }
        let program = ReduceProgram::new(reductions, &stored_values, stores)?;
        let epilogue = Program::new(&epilogue_values, results_shape, reductions)?;

        // One thread would read what another writes.
        if program.terms.reads_any(&epilogue_outputs) || epilogue.reads_any(&program.stores) {
            return Ok(None);
        }
        Ok(Some(Self::Reduce { reductions: Box::new(program), epilogue, outputs: epilogue_outputs }))
    }
}

/// The layout of a new array for `value`, which is one pass. It follows the memory order of the operands.
pub(super) fn layout_for(value: &Arc<Node>) -> Result<Layout> {
    let values = slice::from_ref(value);
    let reductions = outermost_reductions(values);
    let fastest_first = if reductions.is_empty() {
        Program::new(values, value.shape(), &[])?.fastest_first(value.shape())
    } else {
        ReduceProgram::new(&reductions, &[], Vec::new())?.result_fastest_first()
    };
    Layout::packed_in_sequence(value.shape(), &fastest_first)
}

/// The reductions that can run in the last pass of `values`, whose outputs have `shapes`.
///
/// `reads(leaf, place)` says whether a leaf reads the output at that place.
pub(super) fn fusable_reductions(
    values: &[Arc<Node>],
    shapes: &[&[usize]],
    reads: &dyn Fn(&Node, usize) -> bool,
) -> Vec<*const Node> {
    let reductions = outermost_reductions(values);
    if reductions.is_empty() {
        return Vec::new();
    }
    let reductions_of_value: Vec<Vec<&Node>> =
        values.iter().map(|value| outermost_reductions(slice::from_ref(value))).collect();
    let nodes_below: Vec<Vec<&Node>> = reductions.iter().map(|reduction| reduction.operands[0].descendants()).collect();

    let mut fused: Vec<&Node> = Vec::new();
    let mut fused_bytes = 0;
    for (&reduction, below) in reductions.iter().zip(&nodes_below) {
        let is_reduced_again = nodes_below.iter().any(|nodes| contains(nodes, reduction));
        let shares_loops = fused.first().is_none_or(|first| have_same_loops(first, reduction));
        let has_room = fused_bytes + accumulator_bytes(reduction) <= MOST_ACCUMULATOR_BYTES;
        if is_reduced_again || !shares_loops || !has_room {
            continue;
        }

        let suits_every_output = (0..values.len()).all(|place| {
            let terms_read_output = below.iter().any(|leaf| reads(leaf, place));
            suits_output(reduction, shapes[place], &reductions_of_value[place], terms_read_output)
        });
        if suits_every_output {
            fused_bytes += accumulator_bytes(reduction);
            fused.push(reduction);
        }
    }
    fused.into_iter().map(std::ptr::from_ref).collect()
}

/// Whether `reduction` can run in the pass that writes an output of `shape`, whose value has the reductions `of_value`.
fn suits_output(reduction: &Node, shape: &[usize], of_value: &[&Node], terms_read_output: bool) -> bool {
    // Only an output that is stored as the terms go by has each element read and written by the same thread.
    let is_stored_with_terms = of_value.is_empty() && shape == reduction.operands[0].shape();
    if terms_read_output && !is_stored_with_terms {
        return false;
    }
    // A result that is broadcast must be known before the pass starts.
    shape == reduction.shape() || !contains(of_value, reduction)
}

/// Whether this very `node` is among `nodes`.
fn contains(nodes: &[&Node], node: &Node) -> bool {
    nodes.iter().any(|&other| std::ptr::eq(other, node))
}

/// The reductions that `values` reach without passing through another, each once.
fn outermost_reductions(values: &[Arc<Node>]) -> Vec<&Node> {
    let mut nodes = Node::descendants_of(values.iter().map(|value| &**value), |node| !node.is_reduction());
    nodes.retain(|node| node.is_reduction());
    nodes
}

/// Whether `a` and `b` reduce terms of one shape over the same axes.
fn have_same_loops(a: &Node, b: &Node) -> bool {
    let Kind::Reduce(first) = &a.kind else { return false };
    let Kind::Reduce(second) = &b.kind else { return false };
    a.operands[0].shape() == b.operands[0].shape() && first.axes == second.axes && first.keep_axes == second.keep_axes
}

/// The bytes of one running sum of `reduction` on a GPU, as `gpu/accumulation.rs` lays it out.
fn accumulator_bytes(reduction: &Node) -> usize {
    match &reduction.kind {
        Kind::Reduce(own) if own.reducer == Reducer::Rss => 16,
        Kind::Reduce(own) if own.reducer == Reducer::Product => 2 * reduction.dtype.size(),
        Kind::Reduce(own) if own.reducer.needs_index() => 8,
        _ => reduction.dtype.size(),
    }
}
