//! Binary search on the CPU.

use super::key::{Bits, Encoding};
use super::{bits_of, lines_of};
use crate::Result;
use crate::array::RawRef;
use crate::ops::pointer::SharedPointer;
use crate::ops::sort::{Direction, Side};
use crate::ops::tasks::in_tasks;

/// The binary searches that go on side by side, so that their waits for memory overlap.
const SEARCHES_AT_ONCE: usize = 16;

/// Fills `places` with where each of `values` belongs in `sorted`. None of the three has gaps.
pub(in crate::ops::sort) fn search(sorted: &RawRef, values: &RawRef, side: Side, places: &mut RawRef) -> Result<()> {
    match sorted.dtype().size() {
        4 => search_keys::<u32>(sorted, values, side, places),
        _ => search_keys::<u64>(sorted, values, side, places),
    }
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
