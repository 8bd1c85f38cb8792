//! The table that gives the loop of each operation, for each type of element.

use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};
use pulp::Arch;

use super::arithmetic::{hypot, magnitude, maximum, minimum, quotient, select, shrinkage};
use super::element_loop::{Arguments, ElementLoop};
use super::transcendental;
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
    match (op, from) {
        (Op::Cast, _) => with_dtype!(from, T => with_dtype!(to, U => operation!(plain |a: T| cast::<T, U>(a)))),
        // This applies a mask to k-space, which is as common as a product.
        (Op::Select, _) if to == DType::C32 => {
            operation!(simd |a: u32, b: Complex<f32>, c: Complex<f32>| select(a, b, c))
        }
        (Op::Select, _) => with_dtype!(to, T => operation!(plain |a: u32, b: T, c: T| if a != 0 { b } else { c })),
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

/// The operations on integers. They wrap, and never panic.
fn integer<T: Ordered + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(plain |a: T| a.wrapping_neg()),
        Op::Abs => operation!(plain |a: T| if a < T::zero() { a.wrapping_neg() } else { a }),
        Op::Abs2 => operation!(plain |a: T| a.wrapping_mul(&a)),
        Op::Add => operation!(plain |a: T, b: T| a.wrapping_add(&b)),
        Op::Subtract => operation!(plain |a: T, b: T| a.wrapping_sub(&b)),
        Op::Multiply => operation!(plain |a: T, b: T| a.wrapping_mul(&b)),
        // Division by 0 gives 0. The one other quotient that does not exist, the least value over -1, wraps to itself.
        Op::Divide => operation!(plain |a: T, b: T| if b.is_zero() { b } else { a.checked_div(&b).unwrap_or(a) }),
        _ => ordered::<T>(op),
    }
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
        Op::Log => operation!(plain |a: F| a.ln()),
        Op::Sqrt => operation!(simd |a: F| a.sqrt()),
        Op::Minimum => operation!(simd |a: F, b: F| minimum(a, b)),
        Op::Maximum => operation!(simd |a: F, b: F| maximum(a, b)),
        Op::Sin => operation!(plain |a: F| a.sin()),
        Op::Cos => operation!(plain |a: F| a.cos()),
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
