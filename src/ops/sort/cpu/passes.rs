//! The passes over a line or a block of lines that come before the sort of its keys, and after it.

use std::sync::atomic::{AtomicBool, Ordering};

use pulp::{Arch, Simd, WithSimd};

use super::key::{Bits, Encoding};
use crate::ops::tasks::SMALLEST_TASK;

/// Fills `keys` with those of `elements`, and says whether one of the elements cannot be had back from its key.
pub(super) fn encode<B: Bits>(encoding: Encoding<B>, elements: &[B], keys: &mut [B]) -> bool {
    let has_lost = AtomicBool::new(false);
    let has_lost = &has_lost;
    in_pieces(
        keys,
        0,
        #[inline(always)]
        move |start, keys| {
            let mut is_lost = false;
            for (key, &bits) in keys.iter_mut().zip(&elements[start..]) {
                *key = encoding.key(bits);
                is_lost |= encoding.loses(bits);
            }
            if is_lost {
                has_lost.store(true, Ordering::Relaxed);
            }
        },
    );
    has_lost.load(Ordering::Relaxed)
}

/// Replaces each of `keys` by an element that has it.
pub(super) fn decode<B: Bits>(encoding: Encoding<B>, keys: &mut [B]) {
    in_pieces(
        keys,
        0,
        #[inline(always)]
        move |_, keys| {
            for key in keys {
                *key = encoding.element(*key);
            }
        },
    );
}

/// Fills `pairs` with the key and the index of each element of `line`.
pub(super) fn make_pairs<B: Bits>(encoding: Encoding<B>, line: &[B], pairs: &mut [B::Pair]) {
    in_pieces(
        pairs,
        0,
        #[inline(always)]
        move |start, pairs| {
            for (offset, (pair, &bits)) in pairs.iter_mut().zip(&line[start..]).enumerate() {
                *pair = encoding.key(bits).pair((start + offset) as u32);
            }
        },
    );
}

/// Fills `values` with the elements of `line` that the first `pairs` stand for.
pub(super) fn take_values<B: Bits>(encoding: Encoding<B>, line: &[B], pairs: &[B::Pair], values: &mut [B]) {
    in_pieces(
        values,
        0,
        #[inline(always)]
        move |start, values| {
            for (value, &pair) in values.iter_mut().zip(&pairs[start..]) {
                // Reading each element from the line would be a cache miss.
                let (key, index) = B::unpair(pair);
                *value = if encoding.is_shared(key) { line[index as usize] } else { encoding.element(key) };
            }
        },
    );
}

/// Fills `indices` with those of the first `pairs`.
pub(super) fn take_indices<B: Bits>(pairs: &[B::Pair], indices: &mut [u32]) {
    in_pieces(
        indices,
        0,
        #[inline(always)]
        move |start, indices| {
            for (index, &pair) in indices.iter_mut().zip(&pairs[start..]) {
                *index = B::unpair(pair).1;
            }
        },
    );
}

/// Has `fill` write each piece of `output`, on several threads if that is long. It is told where its piece starts, counting from
/// `start`. It must be inlined, so that it is compiled for each instruction set.
fn in_pieces<T: Send>(output: &mut [T], start: usize, fill: impl Fn(usize, &mut [T]) + Copy + Send) {
    if output.len() <= 2 * SMALLEST_TASK {
        Arch::new().dispatch(Piece { output, start, fill });
        return;
    }
    let half = output.len() / 2;
    let (front, back) = output.split_at_mut(half);
    rayon::join(move || in_pieces(front, start, fill), move || in_pieces(back, start + half, fill));
}

/// One call of `fill`, as `pulp` takes it.
struct Piece<'a, T, F> {
    output: &'a mut [T],
    start: usize,
    fill: F,
}

impl<T, F: Fn(usize, &mut [T])> WithSimd for Piece<'_, T, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        (self.fill)(self.start, self.output);
    }
}
