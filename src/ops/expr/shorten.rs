//! Cuts a very long expression, such as one that a loop has built, into parts that are evaluated in turn.

use std::collections::HashMap;
use std::sync::Arc;

use foldhash::fast::RandomState;

use super::listing::{Target, array_of_target};
use super::node::{Kind, MOST_NODES, Node};
use crate::Result;
use crate::array::RawArray;

/// A function that evaluates a short expression into a new array.
type Evaluate<'a> = &'a dyn Fn(&Arc<Node>) -> Result<RawArray>;

/// What stands for one of the original nodes.
struct Part {
    node: Arc<Node>,
    /// At least the number of its nodes.
    size: usize,
}

/// The parts that are still needed, by the addresses of their original nodes.
type Parts = HashMap<*const Node, Part, RandomState>;

/// Whether `value` is too long to be evaluated as it is.
pub(super) fn is_needed(value: &Node) -> bool {
    value.may_be_long() && value.descendants().len() > MOST_NODES
}

/// Evaluates parts of `values` until each has at most [`MOST_NODES`], and returns what is left, with arrays in place of `targets`.
pub(super) fn shorten(values: &[Arc<Node>], targets: &[Target], evaluate: Evaluate) -> Result<Vec<Arc<Node>>> {
    let nodes = Node::descendants_of(values.iter().map(|value| &**value), |_| true);
    let mut uses_left = HashMap::<*const Node, usize, RandomState>::default();
    for used in nodes.iter().flat_map(|node| &node.operands).chain(values) {
        *uses_left.entry(Arc::as_ptr(used)).or_default() += 1;
    }

    let mut parts = Parts::default();
    for node in nodes {
        let part = match &node.kind {
            Kind::Array(array) => Part::of_leaf(Node::array(array.clone())),
            // SAFETY: the parts are evaluated within the assignment that borrows the targets.
            Kind::Target => Part::of_leaf(unsafe { Node::borrowing(array_of_target(node, targets)?.view()) }),
            _ => part_for(node, &mut parts, evaluate)?,
        };
        parts.insert(node, part);

        // A temporary array is freed as soon as nothing more will read it.
        for operand in node.operands.iter().map(Arc::as_ptr) {
            let uses = uses_left.get_mut(&operand).expect("every operand was counted");
            *uses -= 1;
            if *uses == 0 {
                parts.remove(&operand);
            }
        }
    }
    Ok(values.iter().map(|value| parts[&Arc::as_ptr(value)].node.clone()).collect())
}

/// Builds `node` again over the parts for its operands, of which the longest are evaluated until it is short enough.
fn part_for(node: &Node, parts: &mut Parts, evaluate: Evaluate) -> Result<Part> {
    loop {
        let operands = || node.operands.iter().map(|operand| &parts[&Arc::as_ptr(operand)]);
        let new = Node::new(node.kind.clone(), node.dtype, operands().map(|part| part.node.clone()));
        let mut size = 1 + operands().map(|part| part.size).sum::<usize>();
        if size > MOST_NODES {
            // The operands may share most of their nodes.
            size = new.descendants().len();
        }
        if size <= MOST_NODES {
            return Ok(Part { node: new, size });
        }

        let longest = node.operands.iter().map(Arc::as_ptr).max_by_key(|operand| parts[operand].size);
        let longest = longest.expect("a long expression has operands");
        let result = evaluate(&parts[&longest].node)?;
        parts.insert(longest, Part::of_leaf(Node::array(result)));
    }
}

impl Part {
    fn of_leaf(node: Arc<Node>) -> Self {
        Self { node, size: 1 }
    }
}
