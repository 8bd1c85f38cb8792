//! The two steps of quicksort with AVX-512, whose *vectors* have 16 or 8 keys, one in each *lane*.
//!
//! A few keys are sorted in registers by Batcher's bitonic network: a fixed sequence of *exchanges*, each of which compares every key
//! with a partner and gives the lesser to the earlier place. Places count through the vectors first and the lanes second, so that most
//! exchanges are between whole vectors.

use std::arch::x86_64::__m512i as Vector;

use pulp::x86::V4;

use super::quicksort::{Key, Quicksort};
use crate::ops::pointer::prefetch_cache_line;

/// The most vectors that the network sorts, which is half of the registers.
const MOST_VECTORS: usize = 16;
/// The vectors that a partition reads at a time. It needs twice as many to start.
const BLOCK: usize = MOST_VECTORS / 2;
/// How far ahead of its reading a partition asks for memory.
const PREFETCH_VECTORS: usize = 8 * BLOCK;
/// The truth table of `a ^ b ^ c`. Given two keys and the lesser, that is the greater, and more ports can work it out than a maximum.
const XOR_OF_THREE: i32 = 0x96;
/// The number of each 32-bit word of a vector. Moves are in words, so that they serve both sizes of key.
const WORD_NUMBERS: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];

/// The instructions that differ with the size of a key. A mask has a bit for each lane.
pub(super) trait Lane: Key {
    const WORDS: usize = size_of::<Self>() / 4;
    const LANES: usize = 16 / Self::WORDS;

    fn min_of(simd: V4, a: Vector, b: Vector) -> Vector;

    /// The mask of the lanes that are below `pivot`.
    fn below(simd: V4, keys: Vector, pivot: Self) -> u16;

    /// Writes the lanes of `keys` that are in `mask` over the front of `onto`.
    fn compress(simd: V4, onto: Vector, mask: u16, keys: Vector) -> Vector;
}

macro_rules! lane {
    ($key:ty, $min:ident, $less:ident, $splat:ident, $compress:ident) => {
        impl Lane for $key {
            #[inline(always)]
            fn min_of(simd: V4, a: Vector, b: Vector) -> Vector {
                simd.avx512f.$min(a, b)
            }

            #[inline(always)]
            fn below(simd: V4, keys: Vector, pivot: Self) -> u16 {
                simd.avx512f.$less(keys, simd.avx512f.$splat(pivot.cast_signed())).into()
            }

            #[inline(always)]
            fn compress(simd: V4, onto: Vector, mask: u16, keys: Vector) -> Vector {
                simd.avx512f.$compress(onto, mask as _, keys)
            }
        }
    };
}
lane!(u32, _mm512_min_epu32, _mm512_cmplt_epu32_mask, _mm512_set1_epi32, _mm512_mask_compress_epi32);
lane!(u64, _mm512_min_epu64, _mm512_cmplt_epu64_mask, _mm512_set1_epi64, _mm512_mask_compress_epi64);

/// The sort, if this CPU has the instructions.
pub(super) fn quicksort<K: Lane>() -> Option<Quicksort<K>> {
    V4::is_available().then_some(Quicksort {
        few: MOST_VECTORS * K::LANES,
        // SAFETY: this CPU has the instructions.
        sort_few: |keys| unsafe { sort_few(V4::new_unchecked(), keys) },
        // SAFETY: this CPU has the instructions.
        partition: |keys, pivot| unsafe { partition(V4::new_unchecked(), keys, pivot) },
    })
}

/// The mask of the first `count` lanes or words, of at most 16.
#[inline(always)]
fn first(count: usize) -> u16 {
    ((1u32 << count) - 1) as u16
}

/// As many of `keys` from `start` on as there are and a vector holds. The other lanes get the greatest key.
#[inline(always)]
fn load_padded<K: Lane>(simd: V4, keys: &[K], start: usize) -> Vector {
    let mask = first(keys.len().saturating_sub(start).min(K::LANES) * K::WORDS);
    let greatest = simd.avx512f._mm512_set1_epi32(-1);
    // SAFETY: the mask has only words that are in `keys`, and the others are not touched.
    unsafe { simd.avx512f._mm512_mask_loadu_epi32(greatest, mask, keys.as_ptr().wrapping_add(start).cast()) }
}

/// Writes the first `count` lanes of `vector` to `address`.
///
/// # Safety
/// That many keys can be written there.
#[inline(always)]
unsafe fn store_first<K: Lane>(simd: V4, address: *mut K, count: usize, vector: Vector) {
    // SAFETY: the caller's promise. Words outside the mask are not touched.
    unsafe { simd.avx512f._mm512_mask_storeu_epi32(address.cast(), first(count * K::WORDS), vector) }
}

#[target_feature(enable = "avx512f,bmi2")]
fn sort_few<K: Lane>(simd: V4, keys: &mut [K]) {
    match keys.len().div_ceil(K::LANES) {
        ..=1 => sort_vectors::<K, 1>(simd, keys),
        2 => sort_vectors::<K, 2>(simd, keys),
        3..=4 => sort_vectors::<K, 4>(simd, keys),
        5..=8 => sort_vectors::<K, 8>(simd, keys),
        _ => sort_vectors::<K, MOST_VECTORS>(simd, keys),
    }
}

/// Sorts `keys`, which fit in `N` vectors.
#[inline(always)]
fn sort_vectors<K: Lane, const N: usize>(simd: V4, keys: &mut [K]) {
    let mut vectors = [simd.avx512f._mm512_setzero_si512(); N];
    for (number, vector) in vectors.iter_mut().enumerate() {
        *vector = load_padded(simd, keys, number * K::LANES);
    }

    // Each row merges runs of twice the length, until each lane is sorted. They are written out so that the vectors stay in registers.
    exchange_vectors::<K, N>(simd, &mut vectors, [1, 0, 0, 0]);
    if N >= 4 {
        exchange_vectors::<K, N>(simd, &mut vectors, [3, 1, 0, 0]);
    }
    if N >= 8 {
        exchange_vectors::<K, N>(simd, &mut vectors, [7, 2, 1, 0]);
    }
    if N >= 16 {
        exchange_vectors::<K, N>(simd, &mut vectors, [15, 4, 2, 1]);
    }

    // Then runs of 2, 4, 8 and 16 lanes are merged.
    for level in 0..K::LANES.ilog2() {
        let half = 1 << level;
        exchange_lanes::<K, N>(simd, &mut vectors, N - 1, 2 * half - 1, half);
        for lower in (0..level).rev() {
            exchange_lanes::<K, N>(simd, &mut vectors, 0, 1 << lower, 1 << lower);
        }
        exchange_vectors::<K, N>(simd, &mut vectors, [8, 4, 2, 1]);
    }

    for _ in 0..N.ilog2() {
        vectors = interleave_halves::<K, N>(simd, vectors);
    }
    for (number, &vector) in vectors.iter().enumerate() {
        let start = number * K::LANES;
        let count = keys.len().saturating_sub(start).min(K::LANES);
        // SAFETY: `keys` has `count` more from `start` on.
        unsafe { store_first(simd, keys.as_mut_ptr().wrapping_add(start), count, vector) };
    }
}

/// Makes four exchanges between whole vectors. In each, the partners' numbers differ in the bits of one of `differences`.
#[inline(always)]
fn exchange_vectors<K: Lane, const N: usize>(simd: V4, vectors: &mut [Vector; N], differences: [usize; 4]) {
    exchange_vectors_once::<K, N>(simd, vectors, differences[0]);
    exchange_vectors_once::<K, N>(simd, vectors, differences[1]);
    exchange_vectors_once::<K, N>(simd, vectors, differences[2]);
    exchange_vectors_once::<K, N>(simd, vectors, differences[3]);
}

/// One exchange between whole vectors. It does nothing if `difference` is 0 or names no vector.
#[inline(always)]
fn exchange_vectors_once<K: Lane, const N: usize>(simd: V4, vectors: &mut [Vector; N], difference: usize) {
    for own in 0..N {
        let partner = own ^ difference;
        if own < partner && partner < N {
            let lesser = K::min_of(simd, vectors[own], vectors[partner]);
            vectors[partner] =
                simd.avx512f._mm512_ternarylogic_epi32::<XOR_OF_THREE>(vectors[partner], vectors[own], lesser);
            vectors[own] = lesser;
        }
    }
}

/// An exchange in which the partners' vectors differ in the bits of `vector_difference`, and their lanes in those of
/// `lane_difference`. The later of the two has the bit `later` in its lane's number.
#[inline(always)]
fn exchange_lanes<K: Lane, const N: usize>(
    simd: V4,
    vectors: &mut [Vector; N],
    vector_difference: usize,
    lane_difference: usize,
    later: usize,
) {
    let avx = simd.avx512f;
    let words: Vector = bytemuck::cast(WORD_NUMBERS);
    let partner_words = partner_words::<K>(simd, lane_difference);
    let later_words = avx._mm512_test_epi32_mask(words, avx._mm512_set1_epi32((later * K::WORDS) as i32));

    let before = *vectors;
    for own in 0..N {
        let partner = avx._mm512_permutexvar_epi32(partner_words, before[own ^ vector_difference]);
        let lesser = K::min_of(simd, before[own], partner);
        vectors[own] = avx._mm512_mask_ternarylogic_epi32::<XOR_OF_THREE>(lesser, later_words, before[own], partner);
    }
}

/// The permutation that gives each lane the key of the lane whose number differs in the bits of `difference`.
#[inline(always)]
fn partner_words<K: Lane>(simd: V4, difference: usize) -> Vector {
    let words = bytemuck::cast(WORD_NUMBERS);
    simd.avx512f._mm512_xor_si512(words, simd.avx512f._mm512_set1_epi32((difference * K::WORDS) as i32))
}

/// Takes keys in turn from the first half of `vectors` and from the second, as a pack of cards is riffled. Doing so log₂ `N` times
/// brings the network's places into the order of memory.
#[inline(always)]
fn interleave_halves<K: Lane, const N: usize>(simd: V4, vectors: [Vector; N]) -> [Vector; N] {
    let avx = simd.avx512f;
    // The words of the second operand are numbered from 16.
    let front: Vector = bytemuck::cast::<[u32; 16], _>(if K::WORDS == 1 {
        [0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23]
    } else {
        [0, 1, 16, 17, 2, 3, 18, 19, 4, 5, 20, 21, 6, 7, 22, 23]
    });
    let back = avx._mm512_add_epi32(front, avx._mm512_set1_epi32(8));

    let mut result = vectors;
    for number in 0..N / 2 {
        result[2 * number] = avx._mm512_permutex2var_epi32(vectors[number], front, vectors[number + N / 2]);
        result[2 * number + 1] = avx._mm512_permutex2var_epi32(vectors[number], back, vectors[number + N / 2]);
    }
    result
}

/// A partition in progress. The keys before `low_end` are below the pivot, and those from `high_start` on are not.
struct Partition<K> {
    simd: V4,
    keys: *mut K,
    pivot: K,
    low_end: usize,
    high_start: usize,
}

impl<K: Lane> Partition<K> {
    /// Adds each of the first `count` keys of `vector` to its side.
    ///
    /// # Safety
    /// A whole vector can be written at `low_end`, and one before `high_start`. The two places are the same, or do not overlap.
    #[inline(always)]
    unsafe fn place(&mut self, vector: Vector, count: usize) {
        let simd = self.simd;
        let is_low = K::below(simd, vector, self.pivot) & first(count);
        let low_count = is_low.count_ones() as usize;

        // One vector gets the low keys at its front and the high ones at its back, and serves both sides.
        let high = K::compress(simd, vector, !is_low & first(count), vector);
        let reversed = simd.avx512f._mm512_permutexvar_epi32(partner_words::<K>(simd, K::LANES - 1), high);
        let both = K::compress(simd, reversed, is_low, vector);
        // SAFETY: the caller's promise.
        unsafe {
            self.keys.add(self.low_end).cast::<Vector>().write_unaligned(both);
            self.keys.add(self.high_start - K::LANES).cast::<Vector>().write_unaligned(both);
        }
        self.low_end += low_count;
        self.high_start -= count - low_count;
    }

    /// Places `N` vectors at a time from the `unread` keys, as long as those have so many.
    ///
    /// # Safety
    /// `unread` lies between the two sides, and the gaps before and after it are together at least `2 * N` vectors long.
    #[inline(always)]
    unsafe fn place_blocks<const N: usize>(&mut self, unread: &mut std::ops::Range<usize>) {
        while unread.len() >= N * K::LANES {
            // Reading next to the smaller gap leaves room for the whole block on both sides.
            let start;
            let ahead;
            if unread.start - self.low_end <= self.high_start - unread.end {
                start = unread.start;
                ahead = start + PREFETCH_VECTORS * K::LANES;
                unread.start += N * K::LANES;
            } else {
                unread.end -= N * K::LANES;
                start = unread.end;
                ahead = start.wrapping_sub(PREFETCH_VECTORS * K::LANES);
            }
            for number in 0..N {
                prefetch_cache_line(self.keys.wrapping_add(ahead).wrapping_add(number * K::LANES).cast());
            }

            // SAFETY: the block was in `unread`, and each gap now has room for `N` vectors.
            unsafe {
                for vector in self.keys.add(start).cast::<[Vector; N]>().read_unaligned() {
                    self.place(vector, K::LANES);
                }
            }
        }
    }
}

/// Partitions in place. A block from each end is set aside, which opens the gaps that the two sides grow into.
#[target_feature(enable = "avx512f,bmi2,popcnt")]
fn partition<K: Lane>(simd: V4, keys: &mut [K], pivot: K) -> usize {
    let len = keys.len();
    assert!(len >= 2 * BLOCK * K::LANES);
    let mut unread = BLOCK * K::LANES..len - BLOCK * K::LANES;
    let keys = keys.as_mut_ptr();
    let mut partition = Partition { simd, keys, pivot, low_end: 0, high_start: len };

    // SAFETY: the two blocks are in `keys`, and setting them aside opens gaps of `2 * BLOCK` vectors. Once the rest has been read,
    // there is one gap, as long as the keys that are yet to be placed. After the rest, that is a whole number of vectors.
    unsafe {
        let first_block = keys.cast::<[Vector; BLOCK]>().read_unaligned();
        let last_block = keys.add(unread.end).cast::<[Vector; BLOCK]>().read_unaligned();
        partition.place_blocks::<BLOCK>(&mut unread);
        partition.place_blocks::<1>(&mut unread);

        let rest = load_padded(simd, std::slice::from_raw_parts(keys.add(unread.start), unread.len()), 0);
        partition.place(rest, unread.len());
        for number in 0..BLOCK {
            partition.place(first_block[number], K::LANES);
            partition.place(last_block[number], K::LANES);
        }
    }
    partition.low_end
}
