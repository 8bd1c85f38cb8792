//! The table that gives the loop of each operation, for each type of element.

use pulp::Arch;

use super::arithmetic::{hypot, magnitude, maximum, minimum, quotient, select, shrinkage};
use super::element_loop::{Arguments, ElementLoop};
use super::integers::{self, Whole};
use super::{approximations, hyperbolic, rounding, transcendental};
use crate::array::{cast, with_dtype};
use crate::ops::expr::op::Op;
use crate::{Complex, DType, Element, Float, Ordered};

/// The loop of one operation over runs of elements.
///
/// # Safety
/// The runs have the operation's types, and the output overlaps no input.
pub(super) type Operation = unsafe fn(Arguments);

/// Makes an [`Operation`] from a closure on one, two or three elements.
///
/// With `simd` before the closure, the loop is compiled for each instruction set and the best is chosen at run time, which is worth
/// the code for floating-point arithmetic. With `plain` it is compiled once, which suits library calls, casts and integers.
macro_rules! operation {
    ($how:ident |$a:ident: $A:ty| $body:expr) => {
        operation!($how |$a: $A, _b: (), _c: ()| $body)
    };
    ($how:ident |$a:ident: $A:ty, $b:ident: $B:ty| $body:expr) => {
        operation!($how |$a: $A, $b: $B, _c: ()| $body)
    };
    ($how:ident |$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| $body:expr) => {
        |arguments| {
            let function = |$a: $A, $b: $B, $c: $C| $body;
            // SAFETY: the closure is only ever called as an `Operation`.
            operation!(@$how unsafe { ElementLoop::new(arguments, function) })
        }
    };
    (@simd $element_loop:expr) => {
        Arch::new().dispatch($element_loop)
    };
    (@plain $element_loop:expr) => {
        $element_loop.run()
    };
}

/// Finds the loop of `op`, whose first operand has the type `from` and whose result has the type `to`.
pub(super) fn find(op: Op, from: DType, to: DType) -> Operation {
    approximations::find(op, from).unwrap_or_else(|| find_general(op, from, to))
}

/// Finds a loop of `op` that is right for all arguments, though an approximation may be faster for most.
pub(super) fn find_general(op: Op, from: DType, to: DType) -> Operation {
    match (op, from) {
        (Op::Cast, _) => with_dtype!(from, T => with_dtype!(to, U => operation!(plain |a: T| cast::<T, U>(a)))),
        // This applies a mask to k-space, which is as common as a product.
        (Op::Select, _) if to == DType::C32 => {
            operation!(simd |a: u32, b: Complex<f32>, c: Complex<f32>| select(a, b, c))
        }
        (Op::Select, _) => with_dtype!(to, T => operation!(plain |a: u32, b: T, c: T| if a != 0 { b } else { c })),
        (Op::BitAnd | Op::BitOr | Op::BitXor | Op::ShiftLeft, _) => match from.size() {
            1 => bits::<u8>(op),
            2 => bits::<u16>(op),
            4 => bits::<u32>(op),
            _ => bits::<u64>(op),
        },
        (_, DType::U8) => integer::<u8>(op),
        (_, DType::I8) => integer::<i8>(op),
        (_, DType::U16) => integer::<u16>(op),
        (_, DType::I16) => integer::<i16>(op),
        (_, DType::U32) => integer::<u32>(op),
        (_, DType::I32) => integer::<i32>(op),
        (_, DType::U64) => integer::<u64>(op),
        (_, DType::I64) => integer::<i64>(op),
        (_, DType::F32) => real::<f32>(op),
        (_, DType::F64) => real::<f64>(op),
        (_, DType::C32) => complex::<f32>(op),
        (_, DType::C64) => complex::<f64>(op),
    }
}

/// The comparisons, which integers and real numbers share.
fn ordered<T: Ordered>(op: Op) -> Operation {
    match op {
        Op::Minimum => operation!(plain |a: T, b: T| minimum(a, b)),
        Op::Maximum => operation!(plain |a: T, b: T| maximum(a, b)),
        Op::Equal => operation!(plain |a: T, b: T| u32::from(a == b)),
        Op::NotEqual => operation!(plain |a: T, b: T| u32::from(a != b)),
        Op::Less => operation!(plain |a: T, b: T| u32::from(a < b)),
        Op::LessEqual => operation!(plain |a: T, b: T| u32::from(a <= b)),
        _ => unreachable!("the types rule out {op:?} of {}", T::DTYPE),
    }
}

/// The operations on bits, which are the same for signed integers as for unsigned ones.
fn bits<T: Whole>(op: Op) -> Operation {
    match op {
        Op::BitAnd => operation!(plain |a: T, b: T| a & b),
        Op::BitOr => operation!(plain |a: T, b: T| a | b),
        Op::BitXor => operation!(plain |a: T, b: T| a ^ b),
        Op::ShiftLeft => operation!(plain |a: T, b: T| integers::shift_left(a, b)),
        _ => unreachable!("{op:?} depends on the sign"),
    }
}

/// The operations on integers. They wrap, and never panic.
fn integer<T: Whole>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(plain |a: T| a.wrapping_neg()),
        Op::Abs => operation!(plain |a: T| if a < T::zero() { a.wrapping_neg() } else { a }),
        Op::Abs2 => operation!(plain |a: T| a.wrapping_mul(&a)),
        Op::Add => operation!(plain |a: T, b: T| a.wrapping_add(&b)),
        Op::Subtract => operation!(plain |a: T, b: T| a.wrapping_sub(&b)),
        Op::Multiply => operation!(plain |a: T, b: T| a.wrapping_mul(&b)),
        Op::Divide => operation!(plain |a: T, b: T| integers::divide(a, b)),
        Op::FloorDivide => operation!(plain |a: T, b: T| integers::floor_divide(a, b).0),
        Op::Remainder => operation!(plain |a: T, b: T| integers::floor_divide(a, b).1),
        Op::Pow => operation!(plain |a: T, b: T| integers::power(a, b)),
        Op::Sign => operation!(plain |a: T| integers::sign(a)),
        Op::ShiftRight => operation!(plain |a: T, b: T| integers::shift_right(a, b)),
        _ => ordered::<T>(op),
    }
}

/// Applies a `function` in double precision to `a`, which may be in single precision.
#[inline(always)]
fn in_double<T: Element, Double: Element>(function: fn(Double) -> Double, a: T) -> T {
    cast(function(cast(a)))
}

fn real<F: Float>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(simd |a: F| -a),
        Op::Abs => operation!(simd |a: F| a.abs()),
        Op::Abs2 => operation!(simd |a: F| a * a),
        Op::Arg => operation!(plain |a: F| F::zero().atan2(a)),
        Op::Real => operation!(plain |a: F| a),
        Op::Imag => operation!(plain |_a: F| F::zero()),
        Op::Exp => operation!(plain |a: F| a.exp()),
        Op::Expm1 => operation!(plain |a: F| a.exp_m1()),
        Op::Log => operation!(plain |a: F| a.ln()),
        Op::Log1p => operation!(plain |a: F| a.ln_1p()),
        Op::Log2 => operation!(plain |a: F| a.log2()),
        Op::Log10 => operation!(plain |a: F| a.log10()),
        Op::Sqrt => operation!(simd |a: F| a.sqrt()),
        Op::Minimum => operation!(simd |a: F, b: F| minimum(a, b)),
        Op::Maximum => operation!(simd |a: F, b: F| maximum(a, b)),
        Op::Sin => operation!(plain |a: F| a.sin()),
        Op::Cos => operation!(plain |a: F| a.cos()),
        Op::Tan => operation!(plain |a: F| a.tan()),
        Op::Asin => operation!(plain |a: F| a.asin()),
        Op::Acos => operation!(plain |a: F| a.acos()),
        Op::Sinh => operation!(plain |a: F| a.sinh()),
        Op::Cosh => operation!(plain |a: F| a.cosh()),
        Op::Tanh => operation!(plain |a: F| a.tanh()),
        Op::Asinh => operation!(plain |a: F| in_double(hyperbolic::asinh, a)),
        Op::Acosh => operation!(plain |a: F| in_double(hyperbolic::acosh, a)),
        Op::Atanh => operation!(plain |a: F| in_double(hyperbolic::atanh, a)),
        Op::Ceil => operation!(simd |a: F| a.ceil()),
        Op::Floor => operation!(simd |a: F| a.floor()),
        Op::Round => operation!(simd |a: F| cast::<f64, F>(cast::<F, f64>(a).round_ties_even())),
        Op::Trunc => operation!(simd |a: F| a.trunc()),
        Op::Sign => operation!(plain |a: F| rounding::sign(a)),
        Op::SignBit => operation!(plain |a: F| u32::from(a.is_sign_negative())),
        Op::CopySign => operation!(plain |a: F, b: F| a.copysign(b)),
        Op::NextAfter => operation!(plain |a: F, b: F| rounding::next_after(a, b)),
        Op::FloorDivide => operation!(plain |a: F, b: F| cast::<f64, F>(rounding::floor_divide(cast(a), cast(b)))),
        Op::Remainder => operation!(plain |a: F, b: F| cast::<f64, F>(rounding::remainder(cast(a), cast(b)))),
        Op::IsFinite => operation!(plain |a: F| u32::from(a.is_finite())),
        Op::Add => operation!(simd |a: F, b: F| a + b),
        Op::Subtract => operation!(simd |a: F, b: F| a - b),
        Op::Multiply => operation!(simd |a: F, b: F| a * b),
        Op::Divide => operation!(simd |a: F, b: F| a / b),
        Op::SoftThreshold => operation!(simd |a: F, b: F| a * shrinkage(a.abs(), b)),
        Op::Pow => operation!(plain |a: F, b: F| a.powf(b)),
        Op::Polar => operation!(plain |a: F, b: F| Complex::from_polar(a, b)),
        Op::FromParts => operation!(plain |a: F, b: F| Complex::new(a, b)),
        _ => ordered::<F>(op),
    }
}

fn complex<F: Float>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(simd |a: Complex<F>| -a),
        Op::Conj => operation!(simd |a: Complex<F>| a.conj()),
        Op::Abs => operation!(simd |a: Complex<F>| hypot(a)),
        Op::Abs2 => operation!(simd |a: Complex<F>| a.norm_sqr()),
        Op::Arg => operation!(plain |a: Complex<F>| a.arg()),
        Op::Real => operation!(simd |a: Complex<F>| a.re),
        Op::Imag => operation!(simd |a: Complex<F>| a.im),
        Op::Exp => operation!(plain |a: Complex<F>| transcendental::exp(a)),
        Op::Log => operation!(plain |a: Complex<F>| transcendental::log(a)),
        Op::Sqrt => operation!(plain |a: Complex<F>| transcendental::sqrt(a)),
        Op::Sin => operation!(plain |a: Complex<F>| transcendental::sin(a)),
        Op::Cos => operation!(plain |a: Complex<F>| transcendental::cos(a)),
        Op::Expm1 => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_expm1, a)),
        Op::Log1p => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_log1p, a)),
        Op::Asin => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_asin, a)),
        Op::Acos => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_acos, a)),
        Op::Tanh => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_tanh, a)),
        Op::Atanh => operation!(plain |a: Complex<F>| in_double(hyperbolic::complex_atanh, a)),
        Op::Sign => operation!(plain |a: Complex<F>| in_double(rounding::complex_sign, a)),
        Op::IsFinite => operation!(simd |a: Complex<F>| u32::from(a.re.is_finite() & a.im.is_finite())),
        Op::Equal => operation!(simd |a: Complex<F>, b: Complex<F>| u32::from((a.re == b.re) & (a.im == b.im))),
        Op::NotEqual => operation!(simd |a: Complex<F>, b: Complex<F>| u32::from((a.re != b.re) | (a.im != b.im))),
        Op::Add => operation!(simd |a: Complex<F>, b: Complex<F>| a + b),
        Op::Subtract => operation!(simd |a: Complex<F>, b: Complex<F>| a - b),
        Op::Multiply => operation!(simd |a: Complex<F>, b: Complex<F>| a * b),
        Op::MultiplyConj => operation!(simd |a: Complex<F>, b: Complex<F>| a * b.conj()),
        Op::Divide => operation!(simd |a: Complex<F>, b: Complex<F>| quotient(a, b)),
        Op::Scale => operation!(simd |a: Complex<F>, b: F| a.scale(b)),
        Op::Unscale => operation!(simd |a: Complex<F>, b: F| a.unscale(b)),
        Op::SoftThreshold => operation!(simd |a: Complex<F>, b: F| a.scale(shrinkage(magnitude(a), b))),
        Op::Pow => operation!(plain |a: Complex<F>, b: Complex<F>| transcendental::power(a, b)),
        _ => unreachable!("the types rule out {op:?} of {}", Complex::<F>::DTYPE),
    }
}
