//! The loop of each operation, for each type.

use std::marker::PhantomData;

use num_traits::{PrimInt, WrappingAdd, WrappingMul, WrappingNeg, WrappingSub};
use pulp::{Arch, Simd, WithSimd};

use super::arithmetic::{choice, hypot, magnitude, maximum, minimum, quotient, shrinkage};
use super::tiling::TILE_LEN;
use super::transcendental;
use crate::array::{CACHE_LINE, cast, with_dtype};
use crate::ops::expr::node::Op;
use crate::ops::pointer::request_line;
use crate::{Complex, DType, Element, Float, Ordered};

/// The elements between two requests for memory, which stall if many come at once.
const PIECE_LEN: usize = 32;

/// Packed runs of `len` elements. Inputs beyond the operation's own repeat its last.
pub(super) struct Arguments {
    pub inputs: [*const u8; 3],
    pub output: *mut u8,
    pub len: usize,
}

/// # Safety
/// The runs have the operation's types, and the output overlaps no input.
pub(super) type Operation = unsafe fn(Arguments);

struct ElementLoop<A, B, C, R, F> {
    arguments: Arguments,
    function: F,
    types: PhantomData<fn(A, B, C) -> R>,
}

impl<A: Copy, B: Copy, C: Copy, R, F: Fn(A, B, C) -> R> ElementLoop<A, B, C, R, F> {
    /// # Safety
    /// As for [`Operation`].
    unsafe fn new(arguments: Arguments, function: F) -> Self {
        Self { arguments, function, types: PhantomData }
    }

    #[inline(always)]
    fn run(self) {
        // SAFETY: that is all of the runs.
        unsafe { self.part(0, self.arguments.len) };
    }

    /// Memory would be idle during the steps that read only registers, if the next tile were not already on its way.
    #[inline(always)]
    fn run_ahead(self) {
        let Arguments { inputs: [a, b, c], len, .. } = self.arguments;
        for start in (0..len / PIECE_LEN).map(|piece| piece * PIECE_LEN) {
            request_next_piece::<A>(a, start);
            request_next_piece::<B>(b, start);
            request_next_piece::<C>(c, start);
            // SAFETY: it is one of the runs' whole pieces.
            unsafe { self.part(start, PIECE_LEN) };
        }
        // SAFETY: it is what they leave.
        unsafe { self.part(len - len % PIECE_LEN, len % PIECE_LEN) };
    }

    /// # Safety
    /// The runs have `len` elements from `start` on.
    #[inline(always)]
    unsafe fn part(&self, start: usize, len: usize) {
        // Slices as arguments tell the compiler that the output aliases nothing.
        #[inline(always)]
        fn over<A: Copy, B: Copy, C: Copy, R>(
            output: &mut [R],
            a: &[A],
            b: &[B],
            c: &[C],
            function: impl Fn(A, B, C) -> R,
        ) {
            for (((result, &a), &b), &c) in output.iter_mut().zip(a).zip(b).zip(c) {
                *result = function(a, b, c);
            }
        }
        use std::slice::{from_raw_parts, from_raw_parts_mut};
        let Arguments { inputs: [a, b, c], output, .. } = self.arguments;
        // SAFETY: promised to `new` and by the caller.
        unsafe {
            over(
                from_raw_parts_mut(output.cast::<R>().add(start), len),
                from_raw_parts(a.cast::<A>().add(start), len),
                from_raw_parts(b.cast::<B>().add(start), len),
                from_raw_parts(c.cast::<C>().add(start), len),
                &self.function,
            );
        }
    }
}

/// Asks for the piece of `run` that is a tile after `start`.
#[inline(always)]
fn request_next_piece<T>(run: *const u8, start: usize) {
    let piece = run.wrapping_add((start + TILE_LEN) * size_of::<T>());
    (0..PIECE_LEN * size_of::<T>() / CACHE_LINE).for_each(|line| request_line(piece.wrapping_add(line * CACHE_LINE)));
}

impl<A: Copy, B: Copy, C: Copy, R, F: Fn(A, B, C) -> R> WithSimd for ElementLoop<A, B, C, R, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.run_ahead();
    }
}

/// An [`Operation`] from a closure on elements. `wide` compiles it for each instruction set, which is worth the code for
/// floating-point arithmetic; `plain` is for library calls, casts and integers.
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
    (@wide $each:expr) => {
        Arch::new().dispatch($each)
    };
    (@plain $each:expr) => {
        $each.run()
    };
}

/// The loop of `op`, whose first operand has the type `from` and whose result has the type `to`.
pub(super) fn find(op: Op, from: DType, to: DType) -> Operation {
    match (op, from) {
        (Op::Cast, _) => with_dtype!(from, T => with_dtype!(to, U => operation!(plain |a: T| cast::<T, U>(a)))),
        // A mask on k-space, which is as common as a product.
        (Op::Select, _) if to == DType::C32 => {
            operation!(wide |a: u32, b: Complex<f32>, c: Complex<f32>| choice(a, b, c))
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

fn integer<T: Ordered + PrimInt + WrappingAdd + WrappingSub + WrappingMul + WrappingNeg>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(plain |a: T| a.wrapping_neg()),
        Op::Abs => operation!(plain |a: T| if a < T::zero() { a.wrapping_neg() } else { a }),
        Op::Abs2 => operation!(plain |a: T| a.wrapping_mul(&a)),
        Op::Add => operation!(plain |a: T, b: T| a.wrapping_add(&b)),
        Op::Subtract => operation!(plain |a: T, b: T| a.wrapping_sub(&b)),
        Op::Multiply => operation!(plain |a: T, b: T| a.wrapping_mul(&b)),
        // The one other quotient that does not exist, the least value over -1, wraps to itself.
        Op::Divide => operation!(plain |a: T, b: T| if b.is_zero() { b } else { a.checked_div(&b).unwrap_or(a) }),
        _ => ordered::<T>(op),
    }
}

fn real<F: Float>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(wide |a: F| -a),
        Op::Abs => operation!(wide |a: F| a.abs()),
        Op::Abs2 => operation!(wide |a: F| a * a),
        Op::Arg => operation!(plain |a: F| F::zero().atan2(a)),
        Op::Real => operation!(plain |a: F| a),
        Op::Imag => operation!(plain |_a: F| F::zero()),
        Op::Exp => operation!(plain |a: F| a.exp()),
        Op::Log => operation!(plain |a: F| a.ln()),
        Op::Sqrt => operation!(wide |a: F| a.sqrt()),
        Op::Minimum => operation!(wide |a: F, b: F| minimum(a, b)),
        Op::Maximum => operation!(wide |a: F, b: F| maximum(a, b)),
        Op::Sin => operation!(plain |a: F| a.sin()),
        Op::Cos => operation!(plain |a: F| a.cos()),
        Op::IsFinite => operation!(plain |a: F| u32::from(a.is_finite())),
        Op::Add => operation!(wide |a: F, b: F| a + b),
        Op::Subtract => operation!(wide |a: F, b: F| a - b),
        Op::Multiply => operation!(wide |a: F, b: F| a * b),
        Op::Divide => operation!(wide |a: F, b: F| a / b),
        Op::SoftThreshold => operation!(wide |a: F, b: F| a * shrinkage(a.abs(), b)),
        Op::Pow => operation!(plain |a: F, b: F| a.powf(b)),
        Op::Polar => operation!(plain |a: F, b: F| Complex::from_polar(a, b)),
        Op::FromParts => operation!(plain |a: F, b: F| Complex::new(a, b)),
        _ => ordered::<F>(op),
    }
}

fn complex<F: Float>(op: Op) -> Operation {
    match op {
        Op::Negate => operation!(wide |a: Complex<F>| -a),
        Op::Conj => operation!(wide |a: Complex<F>| a.conj()),
        Op::Abs => operation!(wide |a: Complex<F>| hypot(a)),
        Op::Abs2 => operation!(wide |a: Complex<F>| a.norm_sqr()),
        Op::Arg => operation!(plain |a: Complex<F>| a.arg()),
        Op::Real => operation!(wide |a: Complex<F>| a.re),
        Op::Imag => operation!(wide |a: Complex<F>| a.im),
        Op::Exp => operation!(plain |a: Complex<F>| transcendental::exp(a)),
        Op::Log => operation!(plain |a: Complex<F>| transcendental::log(a)),
        Op::Sqrt => operation!(plain |a: Complex<F>| transcendental::sqrt(a)),
        Op::Sin => operation!(plain |a: Complex<F>| transcendental::sin(a)),
        Op::Cos => operation!(plain |a: Complex<F>| transcendental::cos(a)),
        Op::IsFinite => operation!(wide |a: Complex<F>| u32::from(a.re.is_finite() & a.im.is_finite())),
        Op::Equal => operation!(wide |a: Complex<F>, b: Complex<F>| u32::from((a.re == b.re) & (a.im == b.im))),
        Op::NotEqual => operation!(wide |a: Complex<F>, b: Complex<F>| u32::from((a.re != b.re) | (a.im != b.im))),
        Op::Add => operation!(wide |a: Complex<F>, b: Complex<F>| a + b),
        Op::Subtract => operation!(wide |a: Complex<F>, b: Complex<F>| a - b),
        Op::Multiply => operation!(wide |a: Complex<F>, b: Complex<F>| a * b),
        Op::MultiplyConj => operation!(wide |a: Complex<F>, b: Complex<F>| a * b.conj()),
        Op::Divide => operation!(wide |a: Complex<F>, b: Complex<F>| quotient(a, b)),
        Op::Scale => operation!(wide |a: Complex<F>, b: F| a.scale(b)),
        Op::Unscale => operation!(wide |a: Complex<F>, b: F| a.unscale(b)),
        Op::SoftThreshold => operation!(wide |a: Complex<F>, b: F| a.scale(shrinkage(magnitude(a), b))),
        Op::Pow => operation!(plain |a: Complex<F>, b: Complex<F>| transcendental::power(a, b)),
        _ => unreachable!("the types rule out {op:?} of {}", Complex::<F>::DTYPE),
    }
}
