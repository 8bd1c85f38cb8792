//! The types in which the CPU keeps running sums and products.

use std::convert::identity;
use std::ops::{Add, Mul};

use bytemuck::Pod;

use crate::{Complex32, Complex64};

/// An element whose running sums and products are kept in a *wide* type: double precision for floats, and its own type for integers.
pub(crate) trait Accumulate: Pod + Send + Sync {
    type Wide: Pod + PartialEq + Send + Sync;

    /// Whether the order of a sum's terms hardly matters, because the wide type is exact or far more precise than the element.
    const MAY_REGROUP: bool;

    fn to_wide(self) -> Self::Wide;
    fn from_wide(wide: Self::Wide) -> Self;
    fn add(left: Self::Wide, right: Self::Wide) -> Self::Wide;
    fn multiply(left: Self::Wide, right: Self::Wide) -> Self::Wide;
}

/// Implements [`Accumulate`] for each entry.
macro_rules! accumulate {
    ($($type:ty as $wide:ty, $may_regroup:literal, $to_wide:expr, $from_wide:expr, $add:ident, $multiply:ident;)*) => {$(
        impl Accumulate for $type {
            type Wide = $wide;
            const MAY_REGROUP: bool = $may_regroup;

            #[inline(always)]
            fn to_wide(self) -> $wide {
                $to_wide(self)
            }

            #[inline(always)]
            fn from_wide(wide: $wide) -> Self {
                $from_wide(wide)
            }

            #[inline(always)]
            fn add(left: $wide, right: $wide) -> $wide {
                left.$add(right)
            }

            #[inline(always)]
            fn multiply(left: $wide, right: $wide) -> $wide {
                left.$multiply(right)
            }
        }
    )*};
}

accumulate! {
    u8 as u8, true, identity, identity, wrapping_add, wrapping_mul;
    u16 as u16, true, identity, identity, wrapping_add, wrapping_mul;
    u32 as u32, true, identity, identity, wrapping_add, wrapping_mul;
    u64 as u64, true, identity, identity, wrapping_add, wrapping_mul;
    f32 as f64, true, f64::from, |wide| wide as f32, add, mul;
    f64 as f64, false, identity, identity, add, mul;
    Complex32 as Complex64, true, to_double, to_single, add, mul;
    Complex64 as Complex64, false, identity, identity, add, mul;
}

#[inline(always)]
fn to_double(value: Complex32) -> Complex64 {
    Complex64::new(value.re.into(), value.im.into())
}

#[inline(always)]
fn to_single(value: Complex64) -> Complex32 {
    Complex32::new(value.re as f32, value.im as f32)
}

/// Evaluates `$body` with `$T` as the [`Accumulate`] type for a [`DType`](crate::DType). Signed integers wrap to the same bits as
/// unsigned ones, so they share their code.
macro_rules! with_accumulate {
    ($dtype:expr, $T:ident => $body:expr) => {
        $crate::array::with_dtype!(@arms $dtype, $T, $body, U8 u8, I8 u8, U16 u16, I16 u16, U32 u32, I32 u32, U64 u64,
            I64 u64, F32 f32, F64 f64, C32 $crate::Complex32, C64 $crate::Complex64)
    };
}
pub(crate) use with_accumulate;
