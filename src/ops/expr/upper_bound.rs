//! How large the indices that an expression makes can be, from its operations alone.
//!
//! An array keeps such an *upper bound* until it is next written. Indexing a longer axis with it then needs no look at its elements,
//! for which the host would have to wait for the GPU.

use super::node::{Kind, Node};
use super::op::{Op, Reducer};
use crate::DType;

/// A number that no element of a checked `value` is above, if those are indices that it computes and such a number is known.
pub(super) fn of(value: &Node) -> Option<u32> {
    if value.dtype != DType::U32 || value.may_be_long() || matches!(value.kind, Kind::Scalar(_)) {
        return None;
    }
    Some(bound(value)).filter(|&bound| bound < u32::MAX)
}

/// A number that no element of `node` is above: `u32::MAX` if nothing is known, or if it may wrap.
fn bound(node: &Node) -> u32 {
    if node.dtype != DType::U32 {
        return u32::MAX;
    }
    let operand = |place: usize| bound(&node.operands[place]);
    match &node.kind {
        Kind::Array(array) => array.known_upper_bound().unwrap_or(u32::MAX),
        Kind::Scalar(value) => value.get(),
        Kind::Index(index) => last_index(index.shape[index.axis]),
        Kind::Apply(Op::Less | Op::LessEqual | Op::Equal | Op::NotEqual | Op::IsFinite | Op::SignBit) => 1,
        Kind::Apply(Op::Add) => operand(0).saturating_add(operand(1)),
        Kind::Apply(Op::Multiply) => operand(0).saturating_mul(operand(1)),
        Kind::Apply(Op::Divide | Op::FloorDivide) => match node.operands[1].kind {
            Kind::Scalar(divisor) => operand(0).checked_div(divisor.get()).unwrap_or(0),
            _ => operand(0),
        },
        Kind::Apply(Op::Remainder) => operand(0).min(operand(1).saturating_sub(1)),
        Kind::Apply(Op::Minimum | Op::BitAnd) => operand(0).min(operand(1)),
        Kind::Apply(Op::Maximum) => operand(0).max(operand(1)),
        Kind::Apply(Op::Select) => operand(1).max(operand(2)),
        Kind::Reduce(reduction) => {
            let terms: usize = reduction.axes.iter().map(|&axis| node.operands[0].shape()[axis]).product();
            match reduction.reducer {
                Reducer::ArgMin | Reducer::ArgMax => last_index(terms),
                Reducer::Min | Reducer::Max => operand(0),
                Reducer::Sum => operand(0).saturating_mul(terms.try_into().unwrap_or(u32::MAX)),
                _ => u32::MAX,
            }
        }
        _ => u32::MAX,
    }
}

/// The index of the last of `len` elements.
fn last_index(len: usize) -> u32 {
    len.saturating_sub(1).try_into().unwrap_or(u32::MAX)
}
