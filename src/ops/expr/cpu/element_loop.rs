//! The loop that applies a function to each element of up to three *runs*: stretches of elements without gaps.

use std::marker::PhantomData;
use std::slice::{from_raw_parts, from_raw_parts_mut};

use pulp::{Simd, WithSimd};

use super::tiling::TILE_LEN;
use crate::array::CACHE_LINE;
use crate::ops::pointer::prefetch_cache_line;

/// The elements between two prefetches, which stall if many come at once.
pub(super) const PIECE_LEN: usize = 32;

/// Where the runs of one loop start. Each has `len` elements.
#[derive(Clone, Copy)]
pub(super) struct Arguments {
    /// An operation with fewer than three inputs has its last one repeated.
    pub inputs: [*const u8; 3],
    pub output: *mut u8,
    pub len: usize,
}

/// A loop from inputs of `A`, `B` and `C` to an output of `R`. An unused input has the type `()`.
pub(super) struct ElementLoop<A, B, C, R, F> {
    arguments: Arguments,
    function: F,
    types: PhantomData<fn(A, B, C) -> R>,
}

impl<A: Copy, B: Copy, C: Copy, R, F: Fn(A, B, C) -> R> ElementLoop<A, B, C, R, F> {
    /// # Safety
    /// The runs have the types that `function` takes and gives, and the output overlaps no input.
    pub unsafe fn new(arguments: Arguments, function: F) -> Self {
        Self { arguments, function, types: PhantomData }
    }

    #[inline(always)]
    pub fn run(self) {
        // SAFETY: that is all of the runs.
        unsafe { self.run_part(0, self.arguments.len) };
    }

    /// Runs the loop a piece at a time, and prefetches the same piece of the next tile with each.
    ///
    /// Memory would be idle during the steps that read only registers, if the next tile were not already on its way.
    #[inline(always)]
    fn run_prefetching(self) {
        let Arguments { inputs: [a, b, c], len, .. } = self.arguments;
        for piece in 0..len / PIECE_LEN {
            let start = piece * PIECE_LEN;
            prefetch_in_next_tile::<A>(a, start);
            prefetch_in_next_tile::<B>(b, start);
            prefetch_in_next_tile::<C>(c, start);
            // SAFETY: this is one of the runs' whole pieces.
            unsafe { self.run_part(start, PIECE_LEN) };
        }

        let left_over = len % PIECE_LEN;
        // SAFETY: these are the elements after the last whole piece.
        unsafe { self.run_part(len - left_over, left_over) };
    }

    /// Computes `len` elements from `start` on.
    ///
    /// # Safety
    /// The runs have those elements.
    #[inline(always)]
    unsafe fn run_part(&self, start: usize, len: usize) {
        let Arguments { inputs: [a, b, c], output, .. } = self.arguments;
        // SAFETY: the types and the absence of overlap were promised to `new`, and the range by the caller.
        unsafe {
            map_slices(
                from_raw_parts_mut(output.cast::<R>().add(start), len),
                from_raw_parts(a.cast::<A>().add(start), len),
                from_raw_parts(b.cast::<B>().add(start), len),
                from_raw_parts(c.cast::<C>().add(start), len),
                &self.function,
            );
        }
    }
}

/// Lets `pulp` compile the loop for each instruction set.
impl<A: Copy, B: Copy, C: Copy, R, F: Fn(A, B, C) -> R> WithSimd for ElementLoop<A, B, C, R, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        self.run_prefetching();
    }
}

/// The innermost loop. It is a function because slices as arguments tell the compiler that the output overlaps no input.
#[inline(always)]
fn map_slices<A: Copy, B: Copy, C: Copy, R>(
    output: &mut [R],
    a: &[A],
    b: &[B],
    c: &[C],
    function: impl Fn(A, B, C) -> R,
) {
    // With `zip` in place of the index, the compiler forgets that, and leaves a short loop over a piece unvectorised.
    let len = output.len();
    let a = &a[..len];
    let b = &b[..len];
    let c = &c[..len];
    for index in 0..len {
        output[index] = function(a[index], b[index], c[index]);
    }
}

/// Prefetches the piece of `run` that is one tile after element `start`.
#[inline(always)]
pub(super) fn prefetch_in_next_tile<T>(run: *const u8, start: usize) {
    let piece = run.wrapping_add((start + TILE_LEN) * size_of::<T>());
    for line in 0..PIECE_LEN * size_of::<T>() / CACHE_LINE {
        prefetch_cache_line(piece.wrapping_add(line * CACHE_LINE));
    }
}
