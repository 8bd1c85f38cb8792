//! Gridding on the CPU. A cell holds the whole batch, so each tap is one vector operation.

use pulp::Arch;
use rayon::prelude::*;

use super::gridding::Gridding;
use super::window::MOST_TAPS;
use crate::Result;
use crate::array::RawRef;
use crate::ops::pointer::SharedPointer;

/// The sizes of a batch that there are kernels for.
pub(super) const BATCHES: [usize; 4] = [1, 2, 4, 8];
/// The cells that a bin has along the axes after the stripes', so that its part of the grid stays in cache.
const BIN_SIDE: usize = 32;

/// The samples by stripes of the slowest axis, each as high as a window at least. Their number is even, so those of one parity
/// never touch the same cell, and threads add without locks and always in the same sequence.
pub(super) struct Stripes {
    order: Vec<u32>,
    starts: Vec<u32>,
}

impl Stripes {
    pub fn new(gridding: &Gridding) -> Self {
        let windows = &gridding.windows;
        let axis = (0..3).find(|&axis| windows[axis].grid > 1).unwrap_or(2);
        let height = windows[axis].taps.max(8).max(windows[axis].grid / 256);
        let count = (windows[axis].grid / height / 2 * 2).max(1);
        let bins = [1, 2].map(|later| if later > axis { windows[later].grid.div_ceil(BIN_SIDE) } else { 1 });
        let bin = |cell: [u32; 3]| {
            let [middle, last] = [1, 2].map(|later| if later > axis { cell[later] as usize / BIN_SIDE } else { 0 });
            ((cell[axis] as usize / height).min(count - 1) * bins[0] + middle) * bins[1] + last
        };
        let (order, starts) = gridding.sorted(count * bins[0] * bins[1], bin);
        Self { order, starts: starts.into_iter().step_by(bins[0] * bins[1]).collect() }
    }

    fn samples(&self, stripe: usize) -> &[u32] {
        &self.order[self.starts[stripe] as usize..self.starts[stripe + 1] as usize]
    }
}

pub(super) fn run(
    gridding: &Gridding,
    stripes: &Stripes,
    input: &RawRef,
    output: &mut RawRef,
    batch: usize,
    spreads: bool,
) -> Result<()> {
    match batch {
        1 => run_batch::<2>(gridding, stripes, input, output, spreads),
        2 => run_batch::<4>(gridding, stripes, input, output, spreads),
        4 => run_batch::<8>(gridding, stripes, input, output, spreads),
        8 => run_batch::<16>(gridding, stripes, input, output, spreads),
        other => unreachable!("no batch has {other} members"),
    }
}

fn run_batch<const FLOATS: usize>(
    gridding: &Gridding,
    stripes: &Stripes,
    input: &RawRef,
    output: &mut RawRef,
    spreads: bool,
) -> Result<()> {
    let (arch, cell_count) = (Arch::new(), gridding.windows.iter().map(|window| window.grid).product::<usize>());
    let [grid, values] = if spreads { [&*output, input] } else { [input, &*output] };
    assert_eq!(
        (2 * grid.layout().len(), 2 * values.layout().len()),
        (cell_count * FLOATS, gridding.cells.len() * FLOATS)
    );
    if !spreads {
        let (grid, values) =
            (SharedPointer::<[f32; FLOATS]>::to_read(input)?, SharedPointer::<[f32; FLOATS]>::to_overwrite(output)?);
        stripes.order.par_chunks(1 << 10).for_each(|samples| {
            arch.dispatch(
                #[inline(always)]
                || {
                    for &sample in samples {
                        // SAFETY: the footprint lies in the grid, and each sample comes once.
                        unsafe {
                            *values.get().add(sample as usize) =
                                Footprint::new(gridding, sample as usize).gather(grid.get())
                        };
                    }
                },
            );
        });
        return Ok(());
    }
    let (values, grid) =
        (SharedPointer::<[f32; FLOATS]>::to_read(input)?, SharedPointer::<[f32; FLOATS]>::to_overwrite(output)?);
    // SAFETY: these are all of the grid's cells, which are borrowed mutably.
    unsafe { std::slice::from_raw_parts_mut(grid.get(), cell_count) }
        .par_chunks_mut(1 << 13)
        .for_each(|cells| cells.fill([0.0; FLOATS]));
    for parity in 0..2 {
        (parity..stripes.starts.len() - 1).into_par_iter().step_by(2).with_max_len(1).for_each(|stripe| {
            arch.dispatch(
                #[inline(always)]
                || {
                    for &sample in stripes.samples(stripe) {
                        // SAFETY: the footprint lies in this stripe and the next, which no other thread has.
                        unsafe {
                            Footprint::new(gridding, sample as usize)
                                .scatter(grid.get(), *values.get().add(sample as usize))
                        };
                    }
                },
            );
        });
    }
    Ok(())
}

/// The cells around one sample, and their weights.
struct Footprint {
    weights: [[f32; MOST_TAPS]; 3],
    first: [usize; 3],
    taps: [usize; 3],
    grid: [usize; 3],
}

impl Footprint {
    #[inline(always)]
    fn new(gridding: &Gridding, sample: usize) -> Self {
        let mut footprint = Self { weights: [[0.0; MOST_TAPS]; 3], first: [0; 3], taps: [0; 3], grid: [0; 3] };
        for (axis, window) in gridding.windows.iter().enumerate() {
            let (place, mut weights) = (gridding.places[sample][axis], window.polynomials[0]);
            for coefficients in &window.polynomials[1..] {
                for tap in 0..MOST_TAPS {
                    weights[tap] = weights[tap] * place + coefficients[tap];
                }
            }
            (footprint.weights[axis], footprint.first[axis]) = (weights, gridding.cells[sample][axis] as usize);
            (footprint.taps[axis], footprint.grid[axis]) = (window.taps, window.grid);
        }
        footprint
    }

    #[inline(always)]
    fn cell(&self, axis: usize, tap: usize) -> usize {
        let cell = self.first[axis] + tap;
        if cell >= self.grid[axis] { cell - self.grid[axis] } else { cell }
    }

    /// The start and the weight of the row at those taps of the first two axes.
    #[inline(always)]
    fn row(&self, plane: usize, row: usize) -> (usize, f32) {
        (
            (self.cell(0, plane) * self.grid[1] + self.cell(1, row)) * self.grid[2],
            self.weights[0][plane % MOST_TAPS] * self.weights[1][row % MOST_TAPS],
        )
    }

    /// # Safety
    /// `grid` has the windows' cells.
    #[inline(always)]
    unsafe fn gather<const FLOATS: usize>(&self, grid: *const [f32; FLOATS]) -> [f32; FLOATS] {
        let mut total = [0.0; FLOATS];
        for plane in 0..self.taps[0] {
            for row in 0..self.taps[1] {
                let ((start, weight), mut sum) = (self.row(plane, row), [0.0; FLOATS]);
                for tap in 0..self.taps[2].min(MOST_TAPS) {
                    // SAFETY: the caller's promise.
                    add_scaled(&mut sum, self.weights[2][tap], unsafe { &*grid.add(start + self.cell(2, tap)) });
                }
                add_scaled(&mut total, weight, &sum);
            }
        }
        total
    }

    /// # Safety
    /// `grid` has the windows' cells, and no other thread uses the footprint's.
    #[inline(always)]
    unsafe fn scatter<const FLOATS: usize>(&self, grid: *mut [f32; FLOATS], value: [f32; FLOATS]) {
        for plane in 0..self.taps[0] {
            for row in 0..self.taps[1] {
                let (start, weight) = self.row(plane, row);
                for tap in 0..self.taps[2].min(MOST_TAPS) {
                    // SAFETY: the caller's promise.
                    add_scaled(
                        unsafe { &mut *grid.add(start + self.cell(2, tap)) },
                        weight * self.weights[2][tap],
                        &value,
                    );
                }
            }
        }
    }
}

#[inline(always)]
fn add_scaled<const FLOATS: usize>(sum: &mut [f32; FLOATS], factor: f32, value: &[f32; FLOATS]) {
    let mut result = *sum;
    for part in 0..FLOATS {
        result[part] += factor * value[part];
    }
    *sum = result;
}
