//! The greatest element or the median of each window of a tile.
//!
//! The tile is turned into *keys*, which are unsigned integers in the order of its elements, and the result is turned back. Each SIMD
//! *lane* has a window of its own, and a *tap* is the offset of one of a window's elements.

use bytemuck::{Pod, cast_slice_mut};
use num_traits::PrimInt;
use pulp::Arch;

use super::tiling::Runs;
use super::{LANES, TileRule};
use crate::array::cast;
use crate::ops::simd::with_simd;
use crate::ops::stencil::keys::KeyCode;
use crate::ops::stencil::network::median_network;
use crate::ops::stencil::stage::Rule;
use crate::{DType, Element};

/// An unsigned integer.
trait Key: Element + PrimInt + Pod {}

impl<K: Element + PrimInt + Pod> Key for K {}

/// The most taps whose median is found by a network. Beyond this, bisection is about as fast.
const MOST_NETWORK_TAPS: usize = 256;

/// One place of a network, for all lanes. It starts on a cache line, since stores that straddle two are slow.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Place<K>([K; LANES]);

/// How one key of each window is found.
enum Search {
    Greatest,
    /// The median, by these comparisons.
    Network(Vec<[usize; 2]>),
    /// The median, one bit after another.
    Bisection,
}

/// A rule that picks one element of each window.
struct Selection {
    key_bytes: usize,
    code: KeyCode,
    taps: Vec<usize>,
    search: Search,
}

/// The selection that `rule` asks for in a tile of `dtype`.
pub(super) fn rule(dtype: DType, taps: Vec<usize>, rule: &Rule) -> Box<dyn TileRule> {
    let search = match rule {
        Rule::Median if taps.len() <= MOST_NETWORK_TAPS => Search::Network(median_network(taps.len())),
        Rule::Median => Search::Bisection,
        _ => Search::Greatest,
    };
    Box::new(Selection { key_bytes: dtype.size(), code: KeyCode::new(dtype, rule), taps, search })
}

impl TileRule for Selection {
    fn apply(&self, runs: &Runs, from: &mut [u8], to: &mut [u8]) {
        match self.key_bytes {
            1 => self.apply_to_bits::<u8>(runs, from, to),
            2 => self.apply_to_bits::<u16>(runs, cast_slice_mut(from), cast_slice_mut(to)),
            4 => self.apply_to_bits::<u32>(runs, cast_slice_mut(from), cast_slice_mut(to)),
            _ => self.apply_to_bits::<u64>(runs, cast_slice_mut(from), cast_slice_mut(to)),
        }
    }
}

impl Selection {
    fn apply_to_bits<K: Key>(&self, runs: &Runs, from: &mut [K], to: &mut [K]) {
        let mut places = vec![Place([K::zero(); LANES]); self.taps.len().min(MOST_NETWORK_TAPS)];
        let len = runs.len.next_multiple_of(LANES);
        with_simd(
            Arch::new(),
            #[inline(always)]
            || {
                encode(self.code, from);
                for &start in &runs.starts {
                    let run = &mut to[start..start + len];
                    for (step, keys) in run.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                        let windows = &from[start + step * LANES..];
                        *keys = match &self.search {
                            Search::Greatest => greatest(&self.taps, windows),
                            Search::Network(network) => median_by_network(network, &self.taps, windows, &mut places),
                            Search::Bisection => median_by_bisection(&self.taps, windows),
                        };
                    }
                    decode(self.code, run);
                }
            },
        );
    }
}

/// Turns the bits of elements into their keys.
#[inline(always)]
fn encode<K: Key>(code: KeyCode, elements: &mut [K]) {
    let magnitude = K::max_value() >> 1;
    let flip_positive: K = cast(code.flip_positive);
    let flip_negative: K = cast(code.flip_negative);
    let infinity: K = cast(code.infinity);
    for bits in elements {
        let flip = if *bits > magnitude { flip_negative } else { flip_positive };
        *bits = if *bits & magnitude > infinity { K::max_value() } else { *bits ^ flip };
    }
}

/// Turns keys back into the bits of their elements.
#[inline(always)]
fn decode<K: Key>(code: KeyCode, keys: &mut [K]) {
    let magnitude = K::max_value() >> 1;
    let flip_positive: K = cast(code.flip_positive);
    let flip_negative: K = cast(code.flip_negative);
    for key in keys {
        let flip = if *key ^ flip_positive > magnitude { flip_negative } else { flip_positive };
        *key = *key ^ flip;
    }
}

#[inline(always)]
fn greatest<K: Key>(taps: &[usize], windows: &[K]) -> [K; LANES] {
    let mut greatest = [K::zero(); LANES];
    for &tap in taps {
        let keys = &windows[tap..tap + LANES];
        for lane in 0..LANES {
            greatest[lane] = greatest[lane].max(keys[lane]);
        }
    }
    greatest
}

/// The medians by a selection `network`, which works in `places`, one for each tap.
#[inline(always)]
fn median_by_network<K: Key>(
    network: &[[usize; 2]],
    taps: &[usize],
    windows: &[K],
    places: &mut [Place<K>],
) -> [K; LANES] {
    for (place, &tap) in places.iter_mut().zip(taps) {
        place.0.copy_from_slice(&windows[tap..tap + LANES]);
    }
    for &[low, high] in network {
        let (before, after) = places.split_at_mut(high);
        order_lanes(&mut before[low].0, &mut after[0].0);
    }
    places[taps.len() / 2].0
}

/// Leaves the lesser key of each lane in `low`, and the greater in `high`.
#[inline(always)]
fn order_lanes<K: Key>(low: &mut [K; LANES], high: &mut [K; LANES]) {
    let first = *low;
    let second = *high;
    for lane in 0..LANES {
        low[lane] = first[lane].min(second[lane]);
    }
    for lane in 0..LANES {
        high[lane] = first[lane].max(second[lane]);
    }
}

/// The medians, each as the greatest key that no more than half of its window is below. It is built from its highest bit down.
#[inline(always)]
fn median_by_bisection<K: Key>(taps: &[usize], windows: &[K]) -> [K; LANES] {
    let half = (taps.len() / 2) as u32;
    let mut medians = [K::zero(); LANES];
    for bit in (0..8 * size_of::<K>()).rev() {
        let mut trials = medians;
        for trial in &mut trials {
            *trial = *trial | K::one() << bit;
        }

        let mut counts_below = [0u32; LANES];
        for &tap in taps {
            let keys = &windows[tap..tap + LANES];
            for lane in 0..LANES {
                counts_below[lane] += u32::from(keys[lane] < trials[lane]);
            }
        }
        for lane in 0..LANES {
            medians[lane] = if counts_below[lane] <= half { trials[lane] } else { medians[lane] };
        }
    }
    medians
}
