//! Finding a number's bin among a histogram's edges, on the CPU.

/// Finds a number's bin. It first tries the bin that even edges would give, and searches only if that is wrong.
pub(super) struct Lookup<'a> {
    edges: &'a [f64],
    /// The edges with one more bin on each side, for all that lies outside. Each of these bins lacks its upper edge.
    padded: Vec<f64>,
    bins_per_unit: f64,
    /// Whether the first try is mostly right.
    is_even: bool,
}

impl<'a> Lookup<'a> {
    pub fn new(edges: &'a [f64]) -> Self {
        let bins = edges.len() - 1;
        let padded = [&[f64::NEG_INFINITY], &edges[..bins], &[edges[bins].next_up(), f64::INFINITY]].concat();
        let bins_per_unit = bins as f64 / (edges[bins] - edges[0]);
        let is_in_place = |(bin, edge): (usize, &f64)| ((edge - edges[0]) * bins_per_unit - bin as f64).abs() < 0.1;
        Self { edges, padded, bins_per_unit, is_even: edges.iter().enumerate().all(is_in_place) }
    }

    /// The bin of `value`, or a number beyond the bins if it has none.
    #[inline(always)]
    pub fn bin_of(&self, value: f64) -> usize {
        if self.is_even {
            let place = (value - self.edges[0]) * self.bins_per_unit + 1.0;
            let guess = (place as u32 as usize).min(self.edges.len());
            if self.padded[guess] <= value && value < self.padded[guess + 1] {
                return guess.wrapping_sub(1);
            }
        }
        self.search(value)
    }

    fn search(&self, value: f64) -> usize {
        let bins = self.edges.len() - 1;
        let bin = self.edges[..bins].partition_point(|&edge| edge <= value).wrapping_sub(1);
        if value <= self.edges[bins] { bin } else { bins }
    }
}
