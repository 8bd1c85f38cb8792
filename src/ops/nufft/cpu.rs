//! Gridding on the CPU.
//!
//! A sample touches a few cells along each axis, its *taps*, and all those cells together are its *footprint*. A cell
//! holds the *members*, the images that are gridded together, side by side, so each tap is one vector operation on
//! `FLOATS` floats.

use pulp::Arch;
use rayon::prelude::*;

use super::locations::{Locations, Sorted};
use super::window::MOST_TAPS;
use crate::Result;
use crate::array::RawRef;
use crate::ops::pointer::SharedPointer;
use crate::ops::simd::with_simd;

/// The numbers of members that there are kernels for.
pub(super) const MEMBER_COUNTS: [usize; 4] = [1, 2, 4, 8];
/// Within a stripe the samples are sorted into bins of this many cells along the other axes, whose part of the grid
/// stays in cache.
const BIN_SIDE: usize = 32;
/// A stripe is at least this many cells high, and higher if there would be far more stripes than the second number.
const LOWEST_STRIPE: usize = 8;
const ENOUGH_STRIPES: usize = 256;
/// The samples that a thread interpolates at a time, and the cells that it clears.
const SAMPLES_PER_TASK: usize = 1 << 10;
const CELLS_PER_TASK: usize = 1 << 13;

/// The samples, sorted into *stripes* across the slowest axis of the grid.
///
/// A stripe is at least as high as the window, and their number is even. So two even stripes never touch the same cell,
/// nor do two odd ones, and threads add without locks and always in the same sequence.
pub(super) struct Stripes {
    /// The numbers of the samples, stripe after stripe.
    order: Vec<u32>,
    /// Where in `order` each stripe starts, and then where the last one ends.
    starts: Vec<u32>,
}

impl Stripes {
    pub fn new(locations: &Locations) -> Self {
        let windows = &locations.windows;
        let slowest = (0..3).find(|&axis| windows[axis].grid_len > 1).unwrap_or(2);
        let window = &windows[slowest];
        let height = window.taps.max(LOWEST_STRIPE).max(window.grid_len / ENOUGH_STRIPES);
        let stripe_count = (window.grid_len / height / 2 * 2).max(1);

        let bins_along = |axis: usize| if axis > slowest { windows[axis].grid_len.div_ceil(BIN_SIDE) } else { 1 };
        let bin_along = |axis: usize, cell: [u32; 3]| if axis > slowest { cell[axis] as usize / BIN_SIDE } else { 0 };
        let middle_bins = bins_along(1);
        let last_bins = bins_along(2);
        let bin = |cell: [u32; 3]| {
            let stripe = (cell[slowest] as usize / height).min(stripe_count - 1);
            (stripe * middle_bins + bin_along(1, cell)) * last_bins + bin_along(2, cell)
        };

        let bins_per_stripe = middle_bins * last_bins;
        let Sorted { order, starts } = locations.sorted(stripe_count * bins_per_stripe, bin);
        Self { order, starts: starts.into_iter().step_by(bins_per_stripe).collect() }
    }

    fn count(&self) -> usize {
        self.starts.len() - 1
    }

    fn samples(&self, stripe: usize) -> &[u32] {
        &self.order[self.starts[stripe] as usize..self.starts[stripe + 1] as usize]
    }
}

/// Overwrites `values` with the windowed sums of `grid`. Both are packed, with a last axis of `members`.
pub(super) fn interpolate(
    locations: &Locations,
    stripes: &Stripes,
    grid: &RawRef,
    values: &mut RawRef,
    members: usize,
) -> Result<()> {
    match members {
        1 => interpolate_floats::<2>(locations, stripes, grid, values),
        2 => interpolate_floats::<4>(locations, stripes, grid, values),
        4 => interpolate_floats::<8>(locations, stripes, grid, values),
        8 => interpolate_floats::<16>(locations, stripes, grid, values),
        other => unreachable!("no batch has {other} members"),
    }
}

/// Overwrites `grid` with the windowed `values`. Both are packed, with a last axis of `members`.
pub(super) fn spread(
    locations: &Locations,
    stripes: &Stripes,
    values: &RawRef,
    grid: &mut RawRef,
    members: usize,
) -> Result<()> {
    match members {
        1 => spread_floats::<2>(locations, stripes, values, grid),
        2 => spread_floats::<4>(locations, stripes, values, grid),
        4 => spread_floats::<8>(locations, stripes, values, grid),
        8 => spread_floats::<16>(locations, stripes, values, grid),
        other => unreachable!("no batch has {other} members"),
    }
}

fn cell_count(locations: &Locations) -> usize {
    locations.windows.iter().map(|window| window.grid_len).product()
}

/// Checks that each cell and each sample has `floats`, which the kernels rely on for safety.
fn assert_sizes(locations: &Locations, grid: &RawRef, values: &RawRef, floats: usize) {
    assert_eq!(2 * grid.layout().len(), cell_count(locations) * floats);
    assert_eq!(2 * values.layout().len(), locations.sample_count() * floats);
}

/// Interpolates with `FLOATS` in each cell. The samples are taken in sorted order only because that suits the cache.
fn interpolate_floats<const FLOATS: usize>(
    locations: &Locations,
    stripes: &Stripes,
    grid: &RawRef,
    values: &mut RawRef,
) -> Result<()> {
    assert_sizes(locations, grid, values, FLOATS);
    let grid = SharedPointer::<[f32; FLOATS]>::to_read(grid)?;
    let values = SharedPointer::<[f32; FLOATS]>::to_overwrite(values)?;

    let arch = Arch::new();
    stripes.order.par_chunks(SAMPLES_PER_TASK).for_each(|samples| {
        with_simd(
            arch,
            #[inline(always)]
            || {
                for &sample in samples {
                    let footprint = Footprint::new(locations, sample as usize);
                    // SAFETY: the footprint lies in the grid, and each sample comes once.
                    unsafe { *values.get().add(sample as usize) = footprint.gather(grid.get()) };
                }
            },
        );
    });
    Ok(())
}

/// Spreads with `FLOATS` in each cell: first all even stripes at once, and then all odd ones.
fn spread_floats<const FLOATS: usize>(
    locations: &Locations,
    stripes: &Stripes,
    values: &RawRef,
    grid: &mut RawRef,
) -> Result<()> {
    assert_sizes(locations, grid, values, FLOATS);
    let values = SharedPointer::<[f32; FLOATS]>::to_read(values)?;
    let grid = SharedPointer::<[f32; FLOATS]>::to_overwrite(grid)?;

    // SAFETY: these are all of the grid's cells, which are borrowed mutably.
    let cells = unsafe { std::slice::from_raw_parts_mut(grid.get(), cell_count(locations)) };
    cells.par_chunks_mut(CELLS_PER_TASK).for_each(|cells| cells.fill([0.0; FLOATS]));

    let arch = Arch::new();
    for parity in 0..2 {
        (parity..stripes.count()).into_par_iter().step_by(2).with_max_len(1).for_each(|stripe| {
            with_simd(
                arch,
                #[inline(always)]
                || {
                    for &sample in stripes.samples(stripe) {
                        let footprint = Footprint::new(locations, sample as usize);
                        // SAFETY: the footprint lies in this stripe and the next, which no other thread has.
                        unsafe { footprint.scatter(grid.get(), *values.get().add(sample as usize)) };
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
    /// The cell of the first tap along each axis.
    first: [usize; 3],
    taps: [usize; 3],
    /// The length of the grid along each axis.
    grid: [usize; 3],
}

impl Footprint {
    #[inline(always)]
    fn new(locations: &Locations, sample: usize) -> Self {
        let mut footprint = Self { weights: [[0.0; MOST_TAPS]; 3], first: [0; 3], taps: [0; 3], grid: [0; 3] };
        for (axis, window) in locations.windows.iter().enumerate() {
            // Horner's rule, with one tap in each SIMD lane.
            let place = locations.places[sample][axis];
            let mut weights = window.polynomials[0];
            for coefficients in &window.polynomials[1..] {
                for tap in 0..MOST_TAPS {
                    weights[tap] = weights[tap] * place + coefficients[tap];
                }
            }
            footprint.weights[axis] = weights;
            footprint.first[axis] = locations.cells[sample][axis] as usize;
            footprint.taps[axis] = window.taps;
            footprint.grid[axis] = window.grid_len;
        }
        footprint
    }

    /// The cell of `tap` along `axis`, wrapped around the grid.
    #[inline(always)]
    fn cell(&self, axis: usize, tap: usize) -> usize {
        let cell = self.first[axis] + tap;
        if cell >= self.grid[axis] { cell - self.grid[axis] } else { cell }
    }

    /// The first cell of the grid's row at those taps of the first two axes.
    #[inline(always)]
    fn row_start(&self, plane: usize, row: usize) -> usize {
        (self.cell(0, plane) * self.grid[1] + self.cell(1, row)) * self.grid[2]
    }

    /// The weight of the row at those taps of the first two axes. Taking the remainders spares bounds checks.
    #[inline(always)]
    fn row_weight(&self, plane: usize, row: usize) -> f32 {
        self.weights[0][plane % MOST_TAPS] * self.weights[1][row % MOST_TAPS]
    }

    /// The weighted sum of the footprint's cells.
    ///
    /// # Safety
    /// `grid` has the windows' cells.
    #[inline(always)]
    unsafe fn gather<const FLOATS: usize>(&self, grid: *const [f32; FLOATS]) -> [f32; FLOATS] {
        let mut total = [0.0; FLOATS];
        for plane in 0..self.taps[0] {
            for row in 0..self.taps[1] {
                let start = self.row_start(plane, row);
                let weight = self.row_weight(plane, row);
                let mut sum = [0.0; FLOATS];
                for tap in 0..self.taps[2].min(MOST_TAPS) {
                    // SAFETY: the caller's promise.
                    add_scaled(&mut sum, self.weights[2][tap], unsafe { &*grid.add(start + self.cell(2, tap)) });
                }
                add_scaled(&mut total, weight, &sum);
            }
        }
        total
    }

    /// Adds `value`, weighted, to each of the footprint's cells.
    ///
    /// # Safety
    /// `grid` has the windows' cells, and no other thread uses the footprint's.
    #[inline(always)]
    unsafe fn scatter<const FLOATS: usize>(&self, grid: *mut [f32; FLOATS], value: [f32; FLOATS]) {
        for plane in 0..self.taps[0] {
            for row in 0..self.taps[1] {
                let start = self.row_start(plane, row);
                let weight = self.row_weight(plane, row);
                for tap in 0..self.taps[2].min(MOST_TAPS) {
                    // SAFETY: the caller's promise.
                    let cell = unsafe { &mut *grid.add(start + self.cell(2, tap)) };
                    add_scaled(cell, weight * self.weights[2][tap], &value);
                }
            }
        }
    }
}

/// Adds `factor * value` to `sum`. Working on a copy lets the compiler make it one vector operation.
#[inline(always)]
fn add_scaled<const FLOATS: usize>(sum: &mut [f32; FLOATS], factor: f32, value: &[f32; FLOATS]) {
    let mut result = *sum;
    for part in 0..FLOATS {
        result[part] += factor * value[part];
    }
    *sum = result;
}
