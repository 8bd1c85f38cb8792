//! Where one frame's samples lie on the grid, which is all that both back ends need to know of a trajectory.

use std::sync::Arc;

use rayon::prelude::*;

use super::window::Window;

/// The samples that a thread locates at least.
const FEWEST_SAMPLES_PER_TASK: usize = 1 << 12;

/// The locations of samples on a grid of three axes, of which the first may have length 1.
pub(super) struct Locations {
    pub windows: Arc<[Window; 3]>,
    /// The cell at which each sample's window starts, along each axis.
    pub cells: Vec<[u32; 3]>,
    /// Each sample's place within that cell, as the windows' polynomials take it.
    pub places: Vec<[f32; 3]>,
}

/// Samples sorted into bins.
pub(super) struct Sorted {
    /// The numbers of the samples, bin after bin.
    pub order: Vec<u32>,
    /// Where in `order` each bin starts, and then where the last one ends.
    pub starts: Vec<u32>,
}

impl Locations {
    /// Locates samples that have `axes` coordinates each in `cycles` per pixel. Those belong to the last of the
    /// `windows`.
    pub fn new(windows: Arc<[Window; 3]>, cycles: &[f64], axes: usize) -> Self {
        let missing = 3 - axes;
        let locate = |point: &[f64]| {
            let coordinate = |axis: usize| if axis < missing { 0.0 } else { point[axis - missing] };
            let located: [_; 3] = std::array::from_fn(|axis| windows[axis].locate(coordinate(axis)));
            (located.map(|location| location.cell), located.map(|location| location.place))
        };
        let (cells, places) = cycles.par_chunks_exact(axes).with_min_len(FEWEST_SAMPLES_PER_TASK).map(locate).unzip();
        Self { windows, cells, places }
    }

    pub fn sample_count(&self) -> usize {
        self.cells.len()
    }

    /// Sorts the samples into `bins` by counting. `bin` gives the bin of a sample's cell.
    pub fn sorted(&self, bins: usize, bin: impl Fn([u32; 3]) -> usize) -> Sorted {
        // Counting two places on makes the running total at `bin + 1` the start of `bin`.
        let mut starts = vec![0u32; bins + 2];
        for &cell in &self.cells {
            starts[bin(cell) + 2] += 1;
        }
        for place in 2..starts.len() {
            starts[place] += starts[place - 1];
        }

        // Filling a bin moves that entry on to its end, which is the start of the next.
        let mut order = vec![0; self.cells.len()];
        for (sample, &cell) in self.cells.iter().enumerate() {
            let next = &mut starts[bin(cell) + 1];
            order[*next as usize] = sample as u32;
            *next += 1;
        }
        starts.pop();
        Sorted { order, starts }
    }
}
