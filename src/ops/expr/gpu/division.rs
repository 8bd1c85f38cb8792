//! How a GPU's threads share the terms of a reduction.
//!
//! The threads of one workgroup that share a result are its *lanes*. If a result has too many terms for them, the terms are cut into
//! *parts*, each for another workgroup, and a second kernel reduces the parts' results.

use crate::ops::kernel_builder::WORKGROUP_SIZE;

/// The threads that keep a large GPU busy.
const ENOUGH_THREADS: usize = 1 << 16;
/// The terms that a thread of `shaders/reduce.wgsl` takes in one turn of its loop.
const TERMS_AT_ONCE: usize = 4;
/// The neighbouring results that a workgroup takes, so that its threads read whole memory transactions.
const RESULTS_ABREAST: usize = 32;
/// Up to this many terms a thread, a second dispatch would cost more than idle threads do.
const FEW_TERMS_PER_THREAD: usize = 64;
/// This bounds a thread's loop.
const MOST_TERMS_PER_THREAD: usize = 512;
/// The parts that a few long reductions are each cut into, if their terms allow.
const WANTED_PARTS: usize = 512;

/// Which elements are neighbours in memory. Neighbouring threads must read those.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Neighbours {
    /// The terms of one result.
    Terms,
    /// Corresponding terms of successive results.
    Results,
}

/// How the terms of each result are shared out.
#[derive(Clone, Copy)]
pub(super) struct Division {
    pub results: usize,
    /// The terms of each result.
    pub terms: usize,
    /// The threads of a workgroup that share a result: a power of two.
    pub lanes: usize,
    pub neighbours: Neighbours,
    pub terms_per_part: usize,
}

impl Division {
    /// The division in which all terms of a result are one part.
    pub fn whole(results: usize, terms: usize, neighbours: Neighbours) -> Self {
        let enough_for_terms = (terms / TERMS_AT_ONCE).clamp(1, WORKGROUP_SIZE).next_power_of_two();
        let lanes = if neighbours == Neighbours::Terms {
            enough_for_terms
        } else if results >= ENOUGH_THREADS {
            1
        } else {
            let results_per_group = results.min(RESULTS_ABREAST).next_power_of_two();
            enough_for_terms.min(WORKGROUP_SIZE / results_per_group)
        };
        Self { results, terms, lanes, neighbours, terms_per_part: terms.max(1) }
    }

    /// Cuts the terms into parts that bound each thread's loop, and are short where more threads are wanted.
    pub fn in_parts(self) -> Self {
        let terms_per_lane = self.terms.div_ceil(self.lanes);
        let terms_per_thread = if self.results.saturating_mul(self.lanes) >= ENOUGH_THREADS {
            MOST_TERMS_PER_THREAD
        } else if terms_per_lane <= FEW_TERMS_PER_THREAD {
            FEW_TERMS_PER_THREAD
        } else {
            terms_per_lane.div_ceil(WANTED_PARTS).next_multiple_of(TERMS_AT_ONCE).min(MOST_TERMS_PER_THREAD)
        };
        Self { terms_per_part: self.lanes * terms_per_thread, ..self }
    }

    /// The parts of each result.
    pub fn parts(&self) -> usize {
        self.terms.div_ceil(self.terms_per_part).max(1)
    }

    pub fn workgroups(&self) -> usize {
        let results_per_group = WORKGROUP_SIZE / self.lanes;
        self.results.div_ceil(results_per_group) * self.parts()
    }
}
