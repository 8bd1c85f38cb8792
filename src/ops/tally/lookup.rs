//! Finding a number's bin among a histogram's edges, on the CPU.
//!
//! A binary search through all the edges would take several times as long as the rest of a histogram.

use std::ops::Range;

/// Uneven edges get a grid that is this much finer than their bins are on average, so that most of its steps have no edge.
const STEPS_PER_BIN: usize = 32;
/// A finer grid would not stay in the cache.
const MOST_STEPS: usize = 1 << 16;

/// Ascending edges, prepared for finding bins.
pub(super) enum Lookup<'a> {
    Even(EvenEdges<'a>),
    Uneven(UnevenEdges<'a>),
}

impl<'a> Lookup<'a> {
    pub fn new(edges: &'a [f64]) -> Self {
        let bins = edges.len() - 1;
        let bins_per_unit = bins as f64 / (edges[bins] - edges[0]);
        let is_in_place = |(bin, edge): (usize, &f64)| ((edge - edges[0]) * bins_per_unit - bin as f64).abs() < 0.1;
        if !edges.iter().enumerate().all(is_in_place) {
            return Self::Uneven(UnevenEdges::new(edges));
        }
        let padded = [&[f64::NEG_INFINITY], &edges[..bins], &[edges[bins].next_up(), f64::INFINITY]].concat();
        Self::Even(EvenEdges { edges, padded, bins_per_unit })
    }

    /// The bin of `value`, or a number beyond the bins if it has none.
    #[inline(always)]
    pub fn bin_of(&self, value: f64) -> usize {
        match self {
            Self::Even(even) => even.bin_of(value),
            Self::Uneven(uneven) => uneven.bin_of(value),
        }
    }
}

/// Edges that are so nearly even that arithmetic mostly gives the right bin.
pub(super) struct EvenEdges<'a> {
    edges: &'a [f64],
    /// The edges with one more bin on each side, for all that lies outside. Each of these bins lacks its upper edge.
    padded: Vec<f64>,
    bins_per_unit: f64,
}

impl EvenEdges<'_> {
    #[inline(always)]
    fn bin_of(&self, value: f64) -> usize {
        let place = (value - self.edges[0]) * self.bins_per_unit + 1.0;
        let guess = (place as u32 as usize).min(self.edges.len());
        if self.padded[guess] <= value && value < self.padded[guess + 1] {
            return guess.wrapping_sub(1);
        }
        search(self.edges, 0..self.edges.len() - 1, value)
    }
}

/// Any edges, with an even grid over them that says which few a number must be compared with.
pub(super) struct UnevenEdges<'a> {
    edges: &'a [f64],
    grid: Grid,
    /// For each step of the grid, and for its end, the number of the bins' lower edges in earlier steps.
    edges_before: Vec<u32>,
}

impl<'a> UnevenEdges<'a> {
    fn new(edges: &'a [f64]) -> Self {
        let lower_edges = &edges[..edges.len() - 1];
        let steps = lower_edges.len().saturating_mul(STEPS_PER_BIN).min(MOST_STEPS);
        let mut finite = edges.iter().copied().filter(|edge| edge.is_finite());
        let start = finite.next().unwrap_or(0.0);
        let width = finite.next_back().map_or(1.0, |end| end - start);
        let steps_per_unit = (steps as f64 / width).clamp(f64::MIN_POSITIVE, f64::MAX);
        let grid = Grid { start, steps_per_unit, last_step: steps - 1 };

        let mut edges_before = vec![0; steps + 1];
        for &edge in lower_edges {
            edges_before[grid.step_of(edge) + 1] += 1;
        }
        for step in 0..steps {
            edges_before[step + 1] += edges_before[step];
        }
        Self { edges, grid, edges_before }
    }

    #[inline(always)]
    fn bin_of(&self, value: f64) -> usize {
        let step = self.grid.step_of(value);
        search(self.edges, self.edges_before[step] as usize..self.edges_before[step + 1] as usize, value)
    }
}

struct Grid {
    start: f64,
    /// Positive and finite.
    steps_per_unit: f64,
    last_step: usize,
}

impl Grid {
    /// The step that has `value`. However this is rounded, a greater value never gets an earlier step.
    #[inline(always)]
    fn step_of(&self, value: f64) -> usize {
        (((value - self.start) * self.steps_per_unit) as u32 as usize).min(self.last_step)
    }
}

/// The bin of a `value` that is above the lower edges before `candidates` and below those after them, or a number beyond the bins.
#[inline(always)]
fn search(edges: &[f64], candidates: Range<usize>, value: f64) -> usize {
    let bins = edges.len() - 1;
    let edges_reached = candidates.start + edges[candidates].partition_point(|&edge| edge <= value);
    if value <= edges[bins] { edges_reached.wrapping_sub(1) } else { bins }
}
