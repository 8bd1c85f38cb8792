//! Runs an approximation over runs of elements, and has the general loop mend the results that it left as NaN.
//!
//! The approximation's own loop takes only whole *pieces* of a fixed length, so that it is compiled as vector code alone.

use std::slice::{from_raw_parts, from_raw_parts_mut};

use pulp::{Arch, Simd, WithSimd};

use crate::ops::expr::cpu::arithmetic::is_nan;
use crate::ops::expr::cpu::element_loop::{Arguments, PIECE_LEN, prefetch_in_next_tile};
use crate::ops::expr::cpu::operations::Operation;

type Piece<T> = [T; PIECE_LEN];
/// A loop from the pieces of two inputs to those of an output, which says whether it gave any NaN.
type PieceLoop<'a, A, B, R> = &'a dyn Fn(&[Piece<A>], &[Piece<B>], &mut [Piece<R>]) -> bool;

/// Does what `general` does, by `approximation` wherever that gives a number. An unused second input has the type `()`.
///
/// # Safety
/// The runs have the types that both `general` and `approximation` take and give, and the output overlaps no input.
pub(super) unsafe fn approximate<A: Copy, B: Copy, R: Copy + Default + PartialEq>(
    arguments: Arguments,
    general: Operation,
    approximation: impl Fn(A, B) -> R + Copy,
) {
    let arch = Arch::new();
    if matches!(arch, Arch::Scalar) {
        // Such a CPU has no fused multiply-add, without which the polynomials would be slower than the general loop.
        // SAFETY: the caller's promise.
        return unsafe { general(arguments) };
    }

    // SAFETY: the caller's promise.
    unsafe { run_and_mend(arguments, general, &|a, b, output| arch.dispatch(Pieces { a, b, output, approximation })) }
}

/// Runs `piece_loop` over all elements, and then `general` on each whose result is NaN.
///
/// # Safety
/// The runs have the types that both loops take and give, and the output overlaps no input.
#[inline(never)]
unsafe fn run_and_mend<A: Copy, B: Copy, R: Copy + Default + PartialEq>(
    arguments: Arguments,
    general: Operation,
    piece_loop: PieceLoop<A, B, R>,
) {
    let Arguments { inputs: [a, b, _], output, len } = arguments;
    // SAFETY: the caller's promise.
    let (a, b, output) = unsafe {
        (from_raw_parts(a.cast(), len), from_raw_parts(b.cast(), len), from_raw_parts_mut(output.cast(), len))
    };
    if !run_in_pieces(piece_loop, a, b, output) {
        return;
    }

    for (index, result) in output.iter_mut().enumerate() {
        if is_nan(*result) {
            let first = a[index..].as_ptr().cast();
            let second = b[index..].as_ptr().cast();
            // SAFETY: these are runs of one element, of the types that the caller promised.
            unsafe {
                general(Arguments { inputs: [first, second, second], output: (&raw mut *result).cast(), len: 1 })
            };
        }
    }
}

/// Runs `piece_loop` over the whole pieces, and then over a padded copy of the rest. It says whether any result is NaN.
fn run_in_pieces<A: Copy, B: Copy, R: Copy + Default>(
    piece_loop: PieceLoop<A, B, R>,
    a: &[A],
    b: &[B],
    output: &mut [R],
) -> bool {
    let (a_pieces, a_rest) = a.as_chunks();
    let (b_pieces, b_rest) = b.as_chunks();
    let (output_pieces, output_rest) = output.as_chunks_mut();
    let mut has_nan = piece_loop(a_pieces, b_pieces, output_pieces);

    if !output_rest.is_empty() {
        let mut last = [[R::default(); PIECE_LEN]];
        has_nan |= piece_loop(&[padded(a_rest)], &[padded(b_rest)], &mut last);
        output_rest.copy_from_slice(&last[0][..output_rest.len()]);
    }
    has_nan
}

/// A piece that starts with `elements`, of which there are some, and is filled up with the first.
fn padded<T: Copy>(elements: &[T]) -> Piece<T> {
    let mut piece = [elements[0]; PIECE_LEN];
    piece[..elements.len()].copy_from_slice(elements);
    piece
}

/// The loop of one approximation, which `pulp` compiles for each instruction set.
struct Pieces<'a, A, B, R, F> {
    a: &'a [Piece<A>],
    b: &'a [Piece<B>],
    output: &'a mut [Piece<R>],
    approximation: F,
}

impl<A: Copy, B: Copy, R: Copy + PartialEq, F: Fn(A, B) -> R + Copy> WithSimd for Pieces<'_, A, B, R, F> {
    /// Whether any result is NaN.
    type Output = bool;

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) -> bool {
        // Saying so here keeps a copy of the loop from being compiled.
        if S::IS_SCALAR {
            unreachable!("a CPU without vector instructions takes the general loop");
        }

        let mut has_nan = false;
        for index in 0..self.output.len() {
            prefetch_in_next_tile::<A>(self.a.as_ptr().cast(), index * PIECE_LEN);
            prefetch_in_next_tile::<B>(self.b.as_ptr().cast(), index * PIECE_LEN);
            has_nan |= map_piece(&mut self.output[index], &self.a[index], &self.b[index], self.approximation);
        }
        has_nan
    }
}

/// The innermost loop. It is a function because references as arguments tell the compiler that the output overlaps no input.
#[inline(always)]
fn map_piece<A: Copy, B: Copy, R: Copy + PartialEq>(
    output: &mut Piece<R>,
    a: &Piece<A>,
    b: &Piece<B>,
    approximation: impl Fn(A, B) -> R,
) -> bool {
    let mut has_nan = false;
    for index in 0..PIECE_LEN {
        let result = approximation(a[index], b[index]);
        output[index] = result;
        has_nan |= is_nan(result);
    }
    has_nan
}
