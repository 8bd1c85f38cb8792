//! The operations on single integers whose standard forms panic, or round another way than Python's.

use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};

use crate::Ordered;
use crate::array::cast;

/// An integer type, with the arithmetic that kernels need.
pub(super) trait Whole: Ordered + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg {}

impl<T: Ordered + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg> Whole for T {}

/// Truncates. Division by 0 gives 0. The one other quotient that does not exist, the least value over -1, wraps to itself.
#[inline(always)]
pub(super) fn divide<T: Whole>(a: T, b: T) -> T {
    if b.is_zero() { b } else { a.checked_div(&b).unwrap_or(a) }
}

/// The quotient rounded down, and what it leaves over. Both are 0 if `b` is.
#[inline(always)]
pub(super) fn floor_divide<T: Whole>(a: T, b: T) -> (T, T) {
    if b.is_zero() {
        return (b, b);
    }
    let quotient = divide(a, b);
    let rest = a.wrapping_sub(&quotient.wrapping_mul(&b));
    let was_rounded_up = !rest.is_zero() && (rest < T::zero()) != (b < T::zero());
    if was_rounded_up { (quotient - T::one(), rest + b) } else { (quotient, rest) }
}

#[inline(always)]
pub(super) fn sign<T: Whole>(a: T) -> T {
    cast(i8::from(a > T::zero()) - i8::from(a < T::zero()))
}

/// Whether `count` is from 0 to one less than the bits of its type.
#[inline(always)]
fn is_within_width<T: Whole>(count: T) -> bool {
    cast::<T, u64>(count) < 8 * size_of::<T>() as u64
}

#[inline(always)]
pub(super) fn shift_left<T: Whole>(a: T, count: T) -> T {
    if is_within_width(count) { a << cast::<T, u32>(count) as usize } else { T::zero() }
}

#[inline(always)]
pub(super) fn shift_right<T: Whole>(a: T, count: T) -> T {
    if is_within_width(count) { a >> cast::<T, u32>(count) as usize } else { cast(-i8::from(a < T::zero())) }
}

/// Wraps. A negative power is that of the truncated reciprocal, which is 0 unless `base` is 1 or -1.
#[inline(always)]
pub(super) fn power<T: Whole>(base: T, exponent: T) -> T {
    let base = if exponent < T::zero() { divide(T::one(), base) } else { base };
    // A negative exponent turns into a large one that is odd if it was, which is all that matters to 0, 1 and -1.
    cast(wrapping_power(cast(base), cast(exponent)))
}

/// The product of one repeated square of `base` for each bit that is set in `exponent`. Its low bits serve every type.
#[inline(never)]
fn wrapping_power(base: u64, exponent: u64) -> u64 {
    let mut product = 1u64;
    let mut square = base;
    let mut bits = exponent;
    while bits != 0 {
        if bits & 1 == 1 {
            product = product.wrapping_mul(square);
        }
        square = square.wrapping_mul(square);
        bits >>= 1;
    }
    product
}
