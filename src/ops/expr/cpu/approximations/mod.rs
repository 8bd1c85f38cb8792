//! The elementary functions in single precision as polynomials without branches, which the compiler turns into vector instructions.
//!
//! An *approximation* is within a few units in the last place for the usual arguments, and gives NaN for the rest, such as angles
//! in the millions. Wherever it has given NaN, the operation's general loop then works out the result (`run`). So an element's
//! result depends on its own value alone.
//!
//! The coefficients are minimax fits of the relative error, over the range that each constant states.

mod angles;
mod exponentials;
mod in_double;
mod run;

use super::operations::{Operation, find_general};
use crate::ops::expr::op::Op;
use crate::{Complex32, DType, Element};

/// The type of an operation's second operand, which is `()` if it has none.
macro_rules! second_type {
    () => {
        ()
    };
    ($type:ty) => {
        $type
    };
}

/// Defines [`find`], from entries that each have an operation and a closure on one or two elements.
macro_rules! approximations {
    ($($op:ident, |$a:ident: $A:ty $(, $b:ident: $B:ty)?| -> $R:ty $body:block)*) => {
        /// Finds the fast loop of `op`, whose first operand has the type `from`, if there is one.
        pub(super) fn find(op: Op, from: DType) -> Option<Operation> {
            $(if op == Op::$op && from == <$A>::DTYPE {
                return Some(|arguments| {
                    let general = find_general(Op::$op, <$A>::DTYPE, <$R>::DTYPE);
                    // SAFETY: this is only ever called as an `Operation`, which has the closure's types.
                    unsafe {
                        run::approximate(
                            arguments,
                            general,
                            #[inline(always)]
                            |$a: $A, _second: second_type!($($B)?)| -> $R {
                                $(let $b = _second;)?
                                $body
                            },
                        )
                    }
                });
            })*
            None
        }
    };
}

approximations! {
    Exp, |x: f32| -> f32 { exponentials::exp(x) }
    Expm1, |x: f32| -> f32 { exponentials::expm1(x) }
    Sinh, |x: f32| -> f32 { exponentials::sinh(x) }
    Cosh, |x: f32| -> f32 { exponentials::cosh(x) }
    Tanh, |x: f32| -> f32 { exponentials::tanh(x) }
    Log, |x: f32| -> f32 { exponentials::log(x) }
    Log1p, |x: f32| -> f32 { exponentials::log1p(x) }
    Log2, |x: f32| -> f32 { exponentials::log2(x) }
    Log10, |x: f32| -> f32 { exponentials::log10(x) }
    Asinh, |x: f32| -> f32 { exponentials::asinh(x) }
    Acosh, |x: f32| -> f32 { exponentials::acosh(x) }
    Atanh, |x: f32| -> f32 { exponentials::atanh(x) }
    Sin, |x: f32| -> f32 { angles::sin_cos(x).0 }
    Cos, |x: f32| -> f32 { angles::sin_cos(x).1 }
    Tan, |x: f32| -> f32 { angles::tan(x) }
    Asin, |x: f32| -> f32 { angles::asin(x) }
    Acos, |x: f32| -> f32 { angles::acos(x) }
    Pow, |x: f32, y: f32| -> f32 { in_double::power(x, y) }
    FloorDivide, |x: f32, y: f32| -> f32 { in_double::floor_divide(x, y) as f32 }
    Remainder, |x: f32, y: f32| -> f32 { in_double::remainder(x, y) }
    Polar, |size: f32, phase: f32| -> Complex32 { polar(size, phase) }
    Exp, |z: Complex32| -> Complex32 { polar(exponentials::finite_exp(z.re), z.im) }
    Arg, |z: Complex32| -> f32 { angles::atan2(z.im, z.re) }
    Sign, |z: Complex32| -> Complex32 { complex_sign(z) }
}

#[inline(always)]
fn polar(size: f32, phase: f32) -> Complex32 {
    let (sin, cos) = angles::sin_cos(phase);
    Complex32::new(size * cos, size * sin)
}

/// Covers 0, and the numbers whose squares are well within range.
#[inline(always)]
fn complex_sign(z: Complex32) -> Complex32 {
    let square = z.re.mul_add(z.re, z.im * z.im);
    let size = nan_unless((square > 1e-30) & (square < 1e30), square.sqrt());
    let sign = z.unscale(size);
    if (z.re == 0.0) & (z.im == 0.0) { Complex32::ZERO } else { sign }
}

/// Gives `value` if the approximation covers its argument, and otherwise the NaN that calls for the general loop.
#[inline(always)]
fn nan_unless(is_covered: bool, value: f32) -> f32 {
    if is_covered { value } else { f32::NAN }
}

/// The polynomial in `x` with these `coefficients`, of which the first is the constant term.
#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[N - 1];
    for power in (0..N - 1).rev() {
        sum = sum.mul_add(x, coefficients[power]);
    }
    sum
}

/// The whole number nearest to `x * factor`, which is within ±2²², as a float and as an integer.
#[inline(always)]
fn nearest_whole(x: f32, factor: f32) -> (f32, i32) {
    /// Floats of this size are 1 apart, so adding it rounds, and leaves the whole number in the lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;

    let sum = x.mul_add(factor, ROUNDER);
    (sum - ROUNDER, sum.to_bits().wrapping_sub(ROUNDER.to_bits()) as i32)
}
