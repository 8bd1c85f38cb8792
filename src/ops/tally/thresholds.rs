//! A histogram's edges for a GPU, which has no `f64` and need not compare NaN or tiny floats rightly.
//!
//! An element's *ordinal* is its place among all values of its 32-bit type, in ascending order. NaN lies beyond the infinities. A bin's
//! *threshold* is the ordinal of the least value that is not below its lower edge.

use crate::DType;

/// The ordinal of 0, in `i32` and in `f32`.
const MIDDLE: i64 = 1 << 31;

pub(super) struct Thresholds {
    /// The threshold of each bin, without those last bins that no element can reach.
    pub of_bins: Vec<u32>,
    /// The ordinal of the greatest value that is not above the last edge.
    pub highest: u32,
}

impl Thresholds {
    /// The thresholds for ascending `edges` and elements of `dtype`. `None` if no such element lies between the edges.
    pub fn new(edges: &[f64], dtype: DType) -> Option<Self> {
        let (&last, lower_edges) = edges.split_last()?;
        let highest = u32::try_from(ordinal_at_most(last, dtype).min(u32::MAX.into())).ok()?;

        let thresholds = lower_edges.iter().map(|&edge| ordinal_at_least(edge, dtype).max(0));
        let of_bins: Vec<u32> = thresholds.take_while(|&each| each <= highest.into()).map(|each| each as u32).collect();
        (!of_bins.is_empty()).then_some(Self { of_bins, highest })
    }
}

/// WGSL for the ordinal of an element of `dtype`, whose `bits` are a `u32`.
pub(super) fn ordinal_wgsl(dtype: DType) -> &'static str {
    match dtype {
        DType::F32 => "select(0x80000000u + bits, 0u - bits, bits >= 0x80000000u)",
        DType::I32 => "bits ^ 0x80000000u",
        _ => "bits",
    }
}

/// The ordinal of the least value of `dtype` that is not below `edge`. For integers it may be beyond the type's range.
fn ordinal_at_least(edge: f64, dtype: DType) -> i64 {
    match dtype {
        DType::F32 => {
            // Both zeros have one ordinal.
            let nearest = edge as f32;
            let from_zero = i64::from(nearest.abs().to_bits());
            let ordinal = if nearest < 0.0 { MIDDLE - from_zero } else { MIDDLE + from_zero };
            ordinal + i64::from(f64::from(nearest) < edge)
        }
        DType::I32 => (edge.ceil() as i64).saturating_add(MIDDLE),
        _ => edge.ceil() as i64,
    }
}

/// The ordinal of the greatest value of `dtype` that is not above `edge`. For integers it may be beyond the type's range.
fn ordinal_at_most(edge: f64, dtype: DType) -> i64 {
    match dtype {
        DType::F32 => 2 * MIDDLE - ordinal_at_least(-edge, dtype),
        _ => ordinal_at_least(edge.floor(), dtype),
    }
}
