//! Sorting and selection on the CPU.
//!
//! Threads share short lines in *blocks* of neighbouring ones, and all work on a long line together.

#[cfg(target_arch = "x86_64")]
mod avx512;
mod key;
mod passes;
mod quicksort;
mod search;

use std::ops::Range;
use std::slice;

use bytemuck::Pod;
use parking_lot::Mutex;

use self::key::{Bits, Encoding};
use self::passes::{decode, encode, make_pairs, take_indices, take_values};
use self::quicksort::Quicksort;
pub(super) use self::search::search;
use super::lines::{Lines, Wanted};
use super::{Direction, Sorted};
use crate::array::{HostBlock, RawArray, RawRef};
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::ops::tasks::in_tasks;
use crate::{DType, Result};

/// More bytes of keys than this get an allocation of their own, which has huge pages and may fail.
const MOST_SCRATCH_BYTES: usize = 4 << 20;

/// The `wanted` results for the first `kept` elements of each line in sorted order.
pub(super) fn sort(lines: &Lines, direction: Direction, kept: usize, wanted: Wanted) -> Result<Sorted> {
    let dtype = lines.array.dtype();
    let mut sorted = Sorted::zeros(wanted, dtype, &|dtype| lines.zeros(dtype, kept))?;
    // The keys alone are enough for all the values. Of a few, they could not say which zeros and NaNs those are.
    let needs_pairs = wanted.has_indices() || kept < lines.len;
    match (&mut sorted.values, dtype.size()) {
        (Some(values), 4) if !needs_pairs => sort_keys::<u32>(lines, direction, values)?,
        (Some(values), _) if !needs_pairs => sort_keys::<u64>(lines, direction, values)?,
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
