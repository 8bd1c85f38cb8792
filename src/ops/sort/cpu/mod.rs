//! Sorting, selection and search on the CPU.
//!
//! Threads share short lines in *blocks* of neighbouring ones, and all work on a long line together.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod key;
mod quicksort;

use std::ops::Range;
use std::slice;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Pod;
use parking_lot::Mutex;
use pulp::Arch;

use self::key::{Bits, Encoding};
use self::quicksort::Quicksort;
use super::lines::{Lines, Wanted};
use super::{Direction, Side, Sorted};
use crate::array::{HostBlock, RawArray, RawRef};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::{SMALLEST_TASK, in_tasks};
use crate::{DType, Result};

/// More bytes of keys than this get an allocation of their own, which has huge pages and may fail.
const MOST_SCRATCH_BYTES: usize = 4 << 20;
/// The binary searches that go on side by side, so that their waits for memory overlap.
const SEARCHES_AT_ONCE: usize = 16;

/// The `wanted` results for the first `kept` elements of each line in sorted order.
pub(super) fn sort(lines: &Lines, direction: Direction, kept: usize, wanted: Wanted) -> Result<Sorted> {
    let dtype = lines.array.dtype();
    let mut sorted = Sorted::zeros(wanted, dtype, &|dtype| lines.zeros(dtype, kept))?;
    match (&mut sorted.values, dtype.size()) {
        (Some(values), 4) if wanted == Wanted::Values && kept == lines.len => {
            sort_keys::<u32>(lines, direction, values)?
        }
        (Some(values), _) if wanted == Wanted::Values && kept == lines.len => {
            sort_keys::<u64>(lines, direction, values)?
        }
        (_, 4) => sort_pairs::<u32>(lines, direction, kept, &mut sorted)?,
        _ => sort_pairs::<u64>(lines, direction, kept, &mut sorted)?,
    }
    Ok(sorted)
}

/// The elements that an ascending sort would bring to the ascending `places` of each line. A line that has NaN gives only NaN.
pub(super) fn select(lines: &Lines, places: &[usize]) -> Result<RawArray> {
    let mut selected = lines.zeros(lines.array.dtype(), places.len())?;
    match lines.array.dtype().size() {
        4 => select_keys::<u32>(lines, places, &mut selected)?,
        _ => select_keys::<u64>(lines, places, &mut selected)?,
    }
    Ok(selected)
}

/// Fills `places` with where each of `values` belongs in `sorted`. None of the three has gaps.
pub(super) fn search(sorted: &RawRef, values: &RawRef, side: Side, places: &mut RawRef) -> Result<()> {
    match sorted.dtype().size() {
        4 => search_keys::<u32>(sorted, values, side, places),
        _ => search_keys::<u64>(sorted, values, side, places),
    }
}

/// Sorts whole lines as keys, in the memory of the result.
fn sort_keys<B: Bits>(lines: &Lines, direction: Direction, values: &mut RawRef) -> Result<()> {
    let len = lines.len;
    let encoding = Encoding::<B>::new(lines.array.dtype(), direction);
    let quicksort = Quicksort::new();
    let elements = bits_of::<B>(&lines.array)?;
    let values = SharedPointer::<B>::to_overwrite(values)?;

    in_tasks(lines.count, len, &|block| {
        let elements = &elements[block.start * len..block.end * len];
        // SAFETY: the result has these lines, and no other task does.
        let keys = unsafe { lines_of(values, block, len) };
        let has_lost = encode(encoding, elements, keys);
        for line in keys.chunks_exact_mut(len) {
            quicksort.sort(line, slice::from_ref(&(0..len)));
        }
        decode(encoding, keys);

        if has_lost {
            for (line, sorted) in elements.chunks_exact(len).zip(keys.chunks_exact_mut(len)) {
                encoding.restore_lost(line, sorted);
            }
        }
    });
    Ok(())
}

/// Sorts keys that are paired with their indices, as far as the first `kept` of each line.
fn sort_pairs<B: Bits>(lines: &Lines, direction: Direction, kept: usize, sorted: &mut Sorted) -> Result<()> {
    let len = lines.len;
    let encoding = Encoding::<B>::new(lines.array.dtype(), direction);
    let quicksort = Quicksort::new();
    let elements = bits_of::<B>(&lines.array)?;
    let values = sorted.values.as_deref_mut().map(SharedPointer::<B>::to_overwrite).transpose()?;
    let indices = sorted.indices.as_deref_mut().map(SharedPointer::<u32>::to_overwrite).transpose()?;

    in_blocks_with_scratch(lines, &|block, pairs: &mut [B::Pair]| {
        for (number, pairs) in block.zip(pairs.chunks_exact_mut(len)) {
            let line = &elements[number * len..][..len];
            make_pairs(encoding, line, pairs);
            quicksort.sort(pairs, slice::from_ref(&(0..kept)));
            if let Some(values) = values {
                // SAFETY: the result has this line, and no other task does.
                take_values(encoding, line, pairs, unsafe { lines_of(values, number..number + 1, kept) });
            }
            if let Some(indices) = indices {
                // SAFETY: the result has this line, and no other task does.
                take_indices::<B>(pairs, unsafe { lines_of(indices, number..number + 1, kept) });
            }
        }
    })
}

fn select_keys<B: Bits>(lines: &Lines, places: &[usize], selected: &mut RawRef) -> Result<()> {
    let len = lines.len;
    let encoding = Encoding::<B>::new(lines.array.dtype(), Direction::Ascending);
    let quicksort = Quicksort::new();
    let wanted: Vec<Range<usize>> = places.iter().map(|&place| place..place + 1).collect();
    let elements = bits_of::<B>(&lines.array)?;
    let selected = SharedPointer::<B>::to_overwrite(selected)?;

    in_blocks_with_scratch(lines, &|block, keys: &mut [B]| {
        let may_have_nan = encode(encoding, &elements[block.start * len..block.end * len], keys);
        // SAFETY: the result has these lines, and no other task does.
        let selected = unsafe { lines_of(selected, block, places.len()) };
        for (line, selected) in keys.chunks_exact_mut(len).zip(selected.chunks_exact_mut(places.len())) {
            if may_have_nan && line.contains(&B::max_value()) {
                selected.fill(encoding.element(B::max_value()));
                continue;
            }
            quicksort.sort(line, &wanted);
            for (slot, &place) in selected.iter_mut().zip(places) {
                *slot = encoding.element(line[place]);
            }
        }
    })
}

fn search_keys<B: Bits>(sorted: &RawRef, values: &RawRef, side: Side, places: &mut RawRef) -> Result<()> {
    let encoding = Encoding::<B>::new(sorted.dtype(), Direction::Ascending);
    let sorted = bits_of::<B>(sorted)?;
    let values = bits_of::<B>(values)?;
    let places = SharedPointer::<u32>::to_overwrite(places)?;

    let steps = sorted.len().ilog2() as usize + 1;
    in_tasks(values.len(), steps, &|range| {
        // SAFETY: the result has these elements, and no other task does.
        let places = unsafe { lines_of(places, range.clone(), 1) };
        for (values, places) in values[range].chunks(SEARCHES_AT_ONCE).zip(places.chunks_mut(SEARCHES_AT_ONCE)) {
            search_side_by_side(encoding, sorted, values, side, places);
        }
    });
    Ok(())
}

/// Binary searches for up to [`SEARCHES_AT_ONCE`] `values` in `sorted`, which is not empty.
fn search_side_by_side<B: Bits>(encoding: Encoding<B>, sorted: &[B], values: &[B], side: Side, places: &mut [u32]) {
    let mut keys = [B::zero(); SEARCHES_AT_ONCE];
    for (key, &bits) in keys.iter_mut().zip(values) {
        *key = encoding.key(bits);
    }
    let comes_before = |place: u32, key: B| {
        let own_key = encoding.key(sorted[place as usize]);
        (own_key < key) | ((side == Side::Right) & (own_key == key))
    };

    // Each answer is from its place to `span` further on.
    places.fill(0);
    let mut span = sorted.len() as u32;
    while span > 0 {
        let stride = span.div_ceil(2);
        for (place, &key) in places.iter_mut().zip(&keys) {
            *place += std::hint::select_unpredictable(comes_before(*place + stride - 1, key), stride, 0);
        }
        span -= stride;
    }
}

/// Fills `keys` with those of `elements`, and says whether one of the elements cannot be had back from its key.
fn encode<B: Bits>(encoding: Encoding<B>, elements: &[B], keys: &mut [B]) -> bool {
    let has_lost = AtomicBool::new(false);
    in_pieces(keys, 0, &|start, keys| {
        let mut is_lost = false;
        for (key, &bits) in keys.iter_mut().zip(&elements[start..]) {
            *key = encoding.key(bits);
            is_lost |= encoding.loses(bits);
        }
        if is_lost {
            has_lost.store(true, Ordering::Relaxed);
        }
    });
    has_lost.into_inner()
}

fn decode<B: Bits>(encoding: Encoding<B>, keys: &mut [B]) {
    in_pieces(keys, 0, &|_, keys| {
        for key in keys {
            *key = encoding.element(*key);
        }
    });
}

fn make_pairs<B: Bits>(encoding: Encoding<B>, line: &[B], pairs: &mut [B::Pair]) {
    in_pieces(pairs, 0, &|start, pairs| {
        for (offset, (pair, &bits)) in pairs.iter_mut().zip(&line[start..]).enumerate() {
            *pair = encoding.key(bits).pair((start + offset) as u32);
        }
    });
}

fn take_values<B: Bits>(encoding: Encoding<B>, line: &[B], pairs: &[B::Pair], values: &mut [B]) {
    in_pieces(values, 0, &|start, values| {
        for (value, &pair) in values.iter_mut().zip(&pairs[start..]) {
            // Reading each element from the line would be a cache miss.
            let (key, index) = B::unpair(pair);
            *value = if encoding.is_shared(key) { line[index as usize] } else { encoding.element(key) };
        }
    });
}

fn take_indices<B: Bits>(pairs: &[B::Pair], indices: &mut [u32]) {
    in_pieces(indices, 0, &|start, indices| {
        for (index, &pair) in indices.iter_mut().zip(&pairs[start..]) {
            *index = B::unpair(pair).1;
        }
    });
}

/// Has `fill` write each piece of `output`, with the best instructions, and on several threads if it is long. It is told where its
/// piece starts, counting from `start`.
fn in_pieces<T: Send>(output: &mut [T], start: usize, fill: &(impl Fn(usize, &mut [T]) + Sync)) {
    if output.len() <= 2 * SMALLEST_TASK {
        Arch::new().dispatch(
            #[inline(always)]
            || fill(start, output),
        );
        return;
    }
    let half = output.len() / 2;
    let (front, back) = output.split_at_mut(half);
    rayon::join(|| in_pieces(front, start, fill), || in_pieces(back, start + half, fill));
}

/// What is done with a block of lines, given their numbers and scratch memory.
type BlockWork<'a, K> = dyn Fn(Range<usize>, &mut [K]) + Sync + 'a;

/// Calls `work` for each block of lines, with scratch memory of one `K` for each of their elements.
fn in_blocks_with_scratch<K: Pod>(lines: &Lines, work: &BlockWork<K>) -> Result<()> {
    let len = lines.len;
    let outcome = Mutex::new(Ok(()));
    in_tasks(lines.count, len, &|block| {
        let count = block.len() * len;
        if count * size_of::<K>() <= MOST_SCRATCH_BYTES {
            with_scratch(count, |scratch| work(block, scratch));
            return;
        }
        match HostBlock::zeroed(DType::U8, count * size_of::<K>()) {
            Ok(mut memory) => work(block, bytemuck::cast_slice_mut(memory.bytes_mut())),
            Err(error) => *outcome.lock() = Err(error),
        }
    });
    outcome.into_inner()
}

/// The bits of the elements of an `array` without gaps, in the order of memory.
fn bits_of<B: Bits>(array: &RawRef) -> Result<&[B]> {
    assert!(array.layout().dense_range().is_some() && array.dtype().size() == size_of::<B>());
    let start = SharedPointer::<B>::to_read(array)?;
    // SAFETY: that many elements of this size follow the first, and they stay as they are while `array` is borrowed.
    Ok(unsafe { slice::from_raw_parts(start.get(), array.layout().len()) })
}

/// The lines with these `numbers`, of `len` elements each, in the array that starts at `start`.
///
/// # Safety
/// The array has those lines, and nothing else reaches them while the slice is used.
unsafe fn lines_of<'a, T>(start: SharedPointer<T>, numbers: Range<usize>, len: usize) -> &'a mut [T] {
    // SAFETY: the caller's promise.
    unsafe { slice::from_raw_parts_mut(start.get().add(numbers.start * len), numbers.len() * len) }
}
