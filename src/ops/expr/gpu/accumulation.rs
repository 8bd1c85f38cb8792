//! The WGSL with which each reducer accumulates. The functions that it calls are in `shaders/expression.wgsl`.
//!
//! What is carried from term to term is called a *sum*, even where it is the greatest term so far. Extremes are sought among
//! *keys*: unsigned integers that rise as the values do.

use crate::ops::expr::op::Reducer;
use crate::{DType, Result};

/// The pieces of WGSL for one reduction. The zero of its `sum_type` is the sum of no terms.
pub(super) struct Accumulation {
    pub sum_type: &'static str,
    pub sum_bytes: u64,
    /// The sum of the one term `value`, which is number `position` among the terms of its result.
    pub of_term: String,
    /// The sum of the sums `a` and `b`.
    pub merge: &'static str,
    /// The result, from the `sum` of all `count` terms.
    pub finish: String,
}

impl Accumulation {
    /// The accumulation of `reducer` on terms of the type `terms`. It fails if WGSL lacks that type.
    pub fn new(reducer: Reducer, terms: DType) -> Result<Self> {
        let term_type = terms.wgsl()?;
        // With every bit of its key flipped, the least value has the highest key.
        let flip = if matches!(reducer, Reducer::Min | Reducer::ArgMin) { "0xffffffffu" } else { "0u" };
        let key = format!("key_of_{terms}(value, {flip})");

        Ok(match reducer {
            Reducer::Sum | Reducer::Mean => Self {
                sum_type: term_type,
                sum_bytes: terms.size() as u64,
                of_term: "value".into(),
                merge: "a + b",
                finish: if reducer == Reducer::Mean { "sum / f32(count)".into() } else { "sum".into() },
            },
            // The product of no terms is 1, so its lowest bit is flipped. Signed integers wrap as unsigned ones do.
            Reducer::Product if terms.is_integer() => Self {
                sum_type: "u32",
                sum_bytes: 4,
                of_term: "bitcast<u32>(value) ^ 1u".into(),
                merge: "((a ^ 1u) * (b ^ 1u)) ^ 1u",
                finish: format!("bitcast<{term_type}>(sum ^ 1u)"),
            },
            Reducer::Product if terms == DType::C32 => Self {
                sum_type: "vec4<u32>",
                sum_bytes: 16,
                of_term: "c_scaled(value, 0)".into(),
                merge: "c_scaled(c_mul(c_mantissa(a), c_mantissa(b)), bitcast<i32>(a.z + b.z))",
                finish: "times_power_of_two(c_mantissa(sum), sum.z)".into(),
            },
            Reducer::Product => Self {
                sum_type: "vec2<u32>",
                sum_bytes: 8,
                of_term: "c_scaled(vec2(value, 0.0), 0).xz".into(),
                merge: "c_scaled(vec2(real_mantissa(a) * real_mantissa(b), 0.0), bitcast<i32>(a.y + b.y)).xz",
                finish: "times_power_of_two(vec2(real_mantissa(sum), 0.0), sum.y).x".into(),
            },
            // Small, ordinary and large squares are summed apart, each scaled to stay in range.
            Reducer::Rss => {
                let complex = if terms == DType::C32 { "value" } else { "vec2(value, 0.0)" };
                Self {
                    sum_type: "vec4<f32>",
                    sum_bytes: 16,
                    of_term: format!("binned_square({complex})"),
                    merge: "a + b",
                    finish: "root_of_bins(sum)".into(),
                }
            }
            Reducer::Min | Reducer::Max => Self {
                sum_type: "u32",
                sum_bytes: 4,
                of_term: key,
                merge: "max(a, b)",
                finish: format!("{terms}_of_key(sum, {flip})"),
            },
            // The position's bits are flipped, so that the first of equal terms is the highest.
            Reducer::ArgMin | Reducer::ArgMax => Self {
                sum_type: "vec2<u32>",
                sum_bytes: 8,
                of_term: format!("vec2({key}, ~position)"),
                merge: "higher(a, b)",
                finish: "~sum.y".into(),
            },
        })
    }

    /// The WGSL type of each 32-bit word of the sum.
    pub fn word_type(&self) -> &'static str {
        if self.sum_type.contains("f32") {
            "f32"
        } else if self.sum_type.contains("i32") {
            "i32"
        } else {
            "u32"
        }
    }
}
