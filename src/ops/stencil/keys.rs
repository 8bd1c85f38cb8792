//! Turning elements into *keys*: unsigned integers of the same width and in the same order.
//!
//! With keys, one kernel serves every type of a width, NaN has a definite place, and a minimum is a maximum of reversed keys. Unlike a
//! sort's keys, these may be as narrow as a byte, and tell the two zeros apart, so that a number comes back with its own bits.

use super::stage::Rule;
use crate::DType;

/// How the bits of an element become its key. Only as many low bits count as an element has.
#[derive(Clone, Copy)]
pub(super) struct KeyCode {
    /// The bits to flip in an element whose highest bit is clear.
    pub flip_positive: u64,
    /// The bits to flip in an element whose highest bit is set. It has the same highest bit as `flip_positive`.
    pub flip_negative: u64,
    /// Without its highest bit, an element above this is NaN. Its key is the greatest of all, which turns back into a NaN.
    pub infinity: u64,
}

impl KeyCode {
    /// The code for elements of `dtype` under `rule`, by which the least element has the greatest key if that is what is sought.
    pub fn new(dtype: DType, rule: &Rule) -> Self {
        let sign = 1 << (8 * dtype.size() - 1);
        let (flip_positive, flip_negative, infinity) = match dtype {
            DType::F32 => (sign, u64::MAX, f32::INFINITY.to_bits().into()),
            DType::F64 => (sign, u64::MAX, f64::INFINITY.to_bits()),
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => (sign, sign, u64::MAX),
            _ => (0, 0, u64::MAX),
        };
        let reversal = if matches!(rule, Rule::Least) { u64::MAX } else { 0 };
        Self { flip_positive: flip_positive ^ reversal, flip_negative: flip_negative ^ reversal, infinity }
    }
}
