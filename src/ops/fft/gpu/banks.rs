//! Where a tile's values lie in shared memory, chosen by replaying its accesses and counting conflicts between banks.
//!
//! A *slot* of shared memory holds one complex number, and successive slots lie in successive *banks*. A bank serves
//! one slot in each *turn*, so threads that want different slots of one bank wait for one another. Padding or
//! transposing a line avoids that.

use super::tile::{BANKS, Tile};

/// How many threads are replayed. The accesses of later ones repeat those of the first.
const REPLAYED_THREADS: usize = 160;

/// An arrangement of a tile in shared memory.
///
/// Element `i` of a line is in slot `line * pitch + i / period * outer + i % period * inner`.
#[derive(Clone, Copy)]
pub(super) struct Slots {
    period: usize,
    outer: usize,
    inner: usize,
    pub pitch: usize,
}

/// One value of a tile.
#[derive(Clone, Copy)]
pub(super) struct Element {
    line: usize,
    /// The element's position along its line.
    i: usize,
}

/// One instruction that reads or writes shared memory: each thread's element, or `None` if the thread is idle.
pub(super) type Access = Vec<Option<Element>>;

/// The passing of a tile's values from one stage to the next. Barriers part it from the others, so it has slots of its
/// own.
pub(super) struct Exchange {
    /// The number of the stage that writes.
    pub writer: usize,
    /// The distance between the results of a butterfly that writes.
    pub span: usize,
    /// The radix of the butterflies that write.
    pub radix: usize,
    pub accesses: Vec<Access>,
}

impl Slots {
    /// The arrangement in which `exchange` takes the fewest turns, and among those the smallest.
    pub fn best(tile: &Tile, exchange: &Exchange) -> Self {
        let padded = |period, skipped| Self { period, outer: period + skipped, inner: 1, pitch: tile.len };
        let transposed =
            |period, skipped| Self { period, outer: 1, inner: tile.len / period + skipped, pitch: tile.len };
        let written_together = exchange.span * exchange.radix;
        let unpadded = padded(tile.len, 0);
        let mut forms = vec![unpadded, padded(BANKS, 1), padded(written_together, exchange.span % BANKS)];
        forms.extend((0..4).map(|skipped| transposed(written_together, skipped)));

        let mut candidates = Vec::new();
        for form in forms {
            let least_pitch = form.slot(0, tile.len - 1) + 1;
            let pitches = least_pitch..(least_pitch + BANKS).min(tile.most_pitch + 1);
            candidates.extend(pitches.map(|pitch| Self { pitch, ..form }));
        }
        candidates.into_iter().min_by_key(|slots| (slots.turns(&exchange.accesses), slots.pitch)).unwrap_or(unpadded)
    }

    fn slot(self, line: usize, i: usize) -> usize {
        line * self.pitch + i / self.period * self.outer + i % self.period * self.inner
    }

    /// The slot of `line` and `i`, in WGSL.
    pub fn expression(self) -> String {
        let Self { period, outer, inner, pitch } = self;
        if inner == 1 && outer >= period {
            format!("line * {pitch}u + i + i / {period}u * {}u", outer - period)
        } else {
            format!("line * {pitch}u + i / {period}u * {outer}u + i % {period}u * {inner}u")
        }
    }

    /// The turns that `accesses` take in all. Half a warp is served at once, in as many turns as it has slots in its
    /// busiest bank.
    pub fn turns(self, accesses: &[Access]) -> usize {
        let mut turns = 0;
        for half_warp in accesses.iter().flat_map(|access| access.chunks(BANKS)) {
            let mut in_bank = [0; BANKS];
            for &Element { line, i } in half_warp.iter().flatten() {
                in_bank[self.slot(line, i) % BANKS] += 1;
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
        let line = if side_by_side { thread % tile.lines } else { thread / tile.threads_per_line };
        let lane = if side_by_side { thread / tile.lines } else { thread % tile.threads_per_line };
        let butterfly = lane + round * tile.threads_per_line;
        let has_work = butterfly < tile.len / radix;
        access.push(has_work.then(|| Element { line, i: element(butterfly) }));
    }
    access
}
