//! The stages of the Stockham algorithm on a tile, as plain data: their radices, and how each passes its values to the
//! next.
//!
//! In a *stage*, each thread transforms a few values in its registers. That short transform is a *butterfly*, and its
//! length is the stage's *radix*. Between stages the threads exchange their values through shared memory.

use super::banks::{self, Access, Exchange};
use super::tile::Tile;

/// What a workgroup does to its tile.
pub(super) struct Stages<'a> {
    pub tile: &'a Tile,
    /// Whether neighbouring threads take neighbouring lines, when loading and when storing.
    pub side_by_side: [bool; 2],
    /// Whether the results are filtered and transformed again, as in a convolution.
    pub is_round_trip: bool,
}

impl Stages<'_> {
    /// All stages, in the order in which they run.
    pub fn sequence(&self) -> Vec<Stage> {
        let mut transforms = vec![self.tile.radices.clone()];
        if self.is_round_trip {
            transforms.push(self.tile.radices.iter().rev().copied().collect());
        }

        let mut stages: Vec<Stage> = Vec::new();
        for (index, radices) in transforms.iter().enumerate() {
            let mut span = 1;
            for &radix in radices {
                let from = stages.last().map_or(Link::Global, |before| before.to);
                let to = if span * radix < self.tile.len {
                    Link::Shared
                } else if index + 1 < transforms.len() {
                    Link::Registers
                } else {
                    Link::Global
                };
                stages.push(Stage { number: stages.len(), radix, span, from, to });
                span *= radix;
            }
        }
        stages
    }

    /// Each passing of values through shared memory, with the accesses that it takes.
    pub fn exchanges(&self) -> Vec<Exchange> {
        let mut exchanges = Vec::new();
        for pair in self.sequence().windows(2) {
            let writer = &pair[0];
            let reader = &pair[1];
            if writer.to != Link::Shared {
                continue;
            }
            let Stage { number, radix, span, .. } = *writer;
            let written = |butterfly, value| butterfly / span * span * radix + butterfly % span + value * span;
            let read = |butterfly, value| butterfly + value * (self.tile.len / reader.radix);
            let mut accesses = self.accesses(writer, written);
            accesses.extend(self.accesses(reader, read));
            exchanges.push(Exchange { writer: number, span, radix, accesses });
        }
        exchanges
    }

    /// The accesses of `stage` to `element(butterfly, value)`, for the first three values, which stand for the rest.
    fn accesses(&self, stage: &Stage, element: impl Fn(usize, usize) -> usize) -> Vec<Access> {
        let side_by_side = self.side_by_side[usize::from(stage.is_arranged_for_storing())];
        let mut accesses = Vec::new();
        for round in 0..self.tile.rounds(stage.radix) {
            for value in 0..stage.radix.min(3) {
                let of_value = |butterfly| element(butterfly, value);
                accesses.push(banks::access(self.tile, side_by_side, stage.radix, round, of_value));
            }
        }
        accesses
    }
}

/// Where a stage's values come from or go to.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Link {
    /// The arrays in the device's memory.
    Global,
    /// The workgroup's shared memory.
    Shared,
    /// A thread's own registers, between the two transforms of a convolution. The second takes the radices in reverse,
    /// so each thread already holds the values that it needs.
    Registers,
}

/// One stage of a tile's transform, which applies butterflies of one radix.
pub(super) struct Stage {
    pub number: usize,
    pub radix: usize,
    /// The product of the radices before this one in its transform.
    pub span: usize,
    pub from: Link,
    pub to: Link,
}

impl Stage {
    /// Whether threads are assigned to lines as suits the target, rather than the source. Only a last stage that reads
    /// shared memory can do so.
    pub fn is_arranged_for_storing(&self) -> bool {
        self.to == Link::Global && self.from == Link::Shared
    }
}

#[cfg(test)]
mod tests {
    use super::super::banks::Slots;
    use super::super::tile::BANKS;
    use super::*;
    use crate::device::Limits;

    #[test]
    fn the_usual_lengths_of_mri_have_few_conflicts_between_banks() {
        let limits = Limits::of(&wgpu::Limits { max_compute_workgroup_storage_size: 32 << 10, ..Default::default() });
        for len in [256, 320, 368] {
            for side_by_side in [false, true] {
                let tile = Tile::new(len, side_by_side, &limits).unwrap();
                let stages = Stages { tile: &tile, side_by_side: [side_by_side; 2], is_round_trip: false };
                let mut turns = 0;
                let mut fewest = 0;
                for exchange in stages.exchanges() {
                    let half_warps = exchange.accesses.iter().flat_map(|access| access.chunks(BANKS));
                    fewest += half_warps.filter(|threads| threads.iter().any(Option::is_some)).count();
                    turns += Slots::best(&tile, &exchange).turns(&exchange.accesses);
                }
                let factor = turns as f64 / fewest as f64;
                assert!(factor <= 1.25, "length {len}, side by side {side_by_side}: {factor}");
            }
        }
    }
}
