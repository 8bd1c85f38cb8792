//! Quicksort of keys, on several threads. It sorts only as far as is needed to bring the *wanted* places their keys, which makes it
//! quickselect where those are few.
//!
//! To *partition* is to move the keys that are below one of them, the *pivot*, before the others. Equal keys cannot be told apart, so
//! it does no harm that this loses their order.

use std::ops::Range;

use bytemuck::Pod;
use num_traits::PrimInt;

use crate::ops::tasks::SMALLEST_TASK;

/// The most keys that a pivot is the median of.
const LARGEST_SAMPLE: usize = 63;
/// From this length on, it pays to look whether a part is sorted already, as one of equal keys is.
const SHORTEST_TO_CHECK: usize = 1024;

/// An unsigned integer that can be sorted.
pub(super) trait Key: Pod + PrimInt + Send + Sync {
    /// The sort with vector instructions, if this CPU has those for this type.
    fn vector_sort() -> Option<Quicksort<Self>> {
        None
    }
}

impl Key for u32 {
    #[cfg(target_arch = "x86_64")]
    fn vector_sort() -> Option<Quicksort<Self>> {
        super::avx512::quicksort()
    }
}

impl Key for u64 {
    #[cfg(target_arch = "x86_64")]
    fn vector_sort() -> Option<Quicksort<Self>> {
        super::avx512::quicksort()
    }
}

impl Key for u128 {}

/// The two steps of quicksort, for one instruction set.
pub(super) struct Quicksort<K> {
    /// A part of at most this many keys is not partitioned. It is at least [`LARGEST_SAMPLE`].
    pub few: usize,
    /// Sorts `few` keys or fewer.
    pub sort_few: fn(&mut [K]),
    /// Partitions more than `few` keys by a pivot, and returns how many are below it.
    pub partition: fn(&mut [K], K) -> usize,
}

/// Some neighbouring keys of a line, which belong after all those before them and before all those after.
struct Part<'a, K> {
    keys: &'a mut [K],
    /// The place in the line of the first key.
    start: usize,
    /// No key is below this.
    floor: K,
    /// How many more partitions may follow one another, before the pivots are taken to be unlucky.
    depth_left: u32,
}

impl<K: Key> Quicksort<K> {
    /// The fastest sort on this CPU.
    pub fn new() -> Self {
        K::vector_sort().unwrap_or_else(Self::portable)
    }

    fn portable() -> Self {
        Self { few: 64, sort_few: <[K]>::sort_unstable, partition: partition_one_by_one }
    }

    /// Rearranges `keys` so that the `wanted` places, whose ranges ascend, have what a whole sort would put there.
    #[inline]
    pub fn sort(&self, keys: &mut [K], wanted: &[Range<usize>]) {
        if keys.len() <= self.few {
            (self.sort_few)(keys);
            return;
        }
        let depth_left = 3 * keys.len().ilog2();
        self.sort_part(Part { keys, start: 0, floor: K::zero(), depth_left }, wanted);
    }

    fn sort_part(&self, part: Part<K>, wanted: &[Range<usize>]) {
        let Part { keys, start, floor, depth_left } = part;
        let len = keys.len();
        let wanted = overlapping(wanted, start..start + len);
        if wanted.is_empty() || (len >= SHORTEST_TO_CHECK && keys.is_sorted()) {
            return;
        }
        if len <= self.few {
            (self.sort_few)(keys);
            return;
        }
        if depth_left == 0 {
            keys.sort_unstable();
            return;
        }

        let depth_left = depth_left - 1;
        let pivot = self.choose_pivot(keys);
        if pivot == floor {
            // Nothing is below this pivot, so the keys that equal it are split off instead. Those need no sorting.
            let Some(next) = pivot.checked_add(&K::one()) else { return };
            let equal = (self.partition)(keys, next);
            self.sort_part(Part { keys: &mut keys[equal..], start: start + equal, floor: next, depth_left }, wanted);
            return;
        }

        let below = (self.partition)(keys, pivot);
        let (low, high) = keys.split_at_mut(below);
        let low = Part { keys: low, start, floor, depth_left };
        let high = Part { keys: high, start: start + below, floor: pivot, depth_left };
        if len > 2 * SMALLEST_TASK {
            rayon::join(|| self.sort_part(low, wanted), || self.sort_part(high, wanted));
        } else {
            self.sort_part(low, wanted);
            self.sort_part(high, wanted);
        }
    }

    /// The median of a sample, which has one key from each of some equal stretches of `keys`.
    fn choose_pivot(&self, keys: &[K]) -> K {
        let count = match keys.len() {
            ..128 => 3,
            128..4096 => 15,
            _ => LARGEST_SAMPLE,
        };
        let stretch = keys.len() / count;
        let mut sample = [K::zero(); LARGEST_SAMPLE];
        for (number, slot) in sample[..count].iter_mut().enumerate() {
            // Multiples of the golden ratio, in 256ths, keep the sample from falling in step with the rows of an image.
            let fraction = (number + 1) * 158 % 256;
            *slot = keys[number * stretch + fraction * stretch / 256];
        }
        (self.sort_few)(&mut sample[..count]);
        sample[count / 2]
    }
}

/// Those of the ascending `ranges` that have a place in `part`.
fn overlapping(ranges: &[Range<usize>], part: Range<usize>) -> &[Range<usize>] {
    let started = &ranges[..ranges.partition_point(|range| range.start < part.end)];
    &started[started.partition_point(|range| range.end <= part.start)..]
}

/// Lomuto's partition. It swaps whether it needs to or not, which is cheaper than a branch that cannot be predicted.
fn partition_one_by_one<K: Key>(keys: &mut [K], pivot: K) -> usize {
    let mut below = 0;
    for place in 0..keys.len() {
        let key = keys[place];
        keys.swap(place, below);
        below += usize::from(key < pivot);
    }
    below
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_portable_sort_and_this_cpus_fill_the_wanted_places() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in (1..600).chain([5000, 70_000]) {
            let least = [0, u32::MAX - 1000, u32::MAX - 2][len % 3];
            let keys: Vec<u32> = (0..len).map(|_| random.u32(least..)).collect();
            let mut expected = keys.clone();
            expected.sort();

            for quicksort in [Quicksort::portable(), Quicksort::new()] {
                let wanted = [0..len / 3, len - 1..len];
                let mut found = keys.clone();
                quicksort.sort(&mut found, &wanted);
                for range in wanted {
                    assert_eq!(found[range.clone()], expected[range], "length {len}");
                }
            }
        }
    }
}
