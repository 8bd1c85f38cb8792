//! Where a tile's values lie in shared memory, chosen by replaying its accesses and counting conflicts between banks.

use super::tile::{BANKS, Tile};

/// The accesses of later threads repeat those of the first.
const REPLAYED_THREADS: usize = 160;

/// Element `i` of a line is in slot `line * pitch + i + i / period`.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    /// One slot is skipped after this many elements.
    pub period: usize,
    pub pitch: usize,
}

/// One instruction that reads or writes shared memory: each thread's line and element, unless it is idle.
pub(super) type Access = Vec<Option<(usize, usize)>>;

impl Slots {
    /// The arrangement in which `accesses` take the fewest turns, and among those the smallest.
    pub fn best(tile: &Tile, accesses: &[Access]) -> Self {
        let mut candidates = Vec::new();
        for period in [tile.len, 2 * BANKS, BANKS, tile.radices[0].max(BANKS / 2)] {
            let least_pitch = tile.len + (tile.len - 1) / period;
            let pitches = least_pitch..(least_pitch + BANKS).min(tile.most_pitch + 1);
            candidates.extend(pitches.map(|pitch| Self { period, pitch }));
        }
        let unpadded = Self { period: tile.len, pitch: tile.len };
        candidates.into_iter().min_by_key(|slots| (slots.turns(accesses), slots.pitch)).unwrap_or(unpadded)
    }

    /// Half a warp is served at once, in as many turns as it has different slots in its busiest bank.
    pub fn turns(self, accesses: &[Access]) -> usize {
        let mut turns = 0;
        for half_warp in accesses.iter().flat_map(|access| access.chunks(BANKS)) {
            let mut in_bank = [0; BANKS];
            for &(line, i) in half_warp.iter().flatten() {
                in_bank[(line * self.pitch + i + i / self.period) % BANKS] += 1;
            }
            turns += in_bank.into_iter().max().unwrap_or(0);
        }
        turns
    }
}

/// The access in which each thread takes `element(butterfly)` in one `round` of butterflies of `radix`.
pub(super) fn access(
    tile: &Tile,
    side_by_side: bool,
    radix: usize,
    round: usize,
    element: impl Fn(usize) -> usize,
) -> Access {
    let mut access = Access::new();
    for thread in 0..tile.threads().min(REPLAYED_THREADS) {
        let (line, lane) = match side_by_side {
            true => (thread % tile.lines, thread / tile.lines),
            false => (thread / tile.threads_per_line, thread % tile.threads_per_line),
        };
        let butterfly = lane + round * tile.threads_per_line;
        access.push((butterfly < tile.len / radix).then(|| (line, element(butterfly))));
    }
    access
}
