//! The main path: a bundle of lines is transformed at once, one in each SIMD lane, on a tile that stays in cache.
//!
//! Lanes never mix, so butterflies need no transposes. Lines that lie side by side are read by the first sweep and
//! written by the last, without a copy; others are transposed or gathered into the tile.

use pulp::{Arch, Simd, WithSimd};

use super::lines::{Lines, MOST_LINES};
use super::prefetch::Prefetch;
use super::recipe::Recipe;
use super::sweep::{Job, Rows, Sweep};
use super::transpose;
use super::vector::{Precision, Vector};
use crate::Complex;
use crate::array::CACHE_LINE;

pub(super) struct Tiled<F> {
    arch: Arch,
    len: usize,
    width: usize,
    /// Each with the offsets of its rows in the tile.
    sweeps: Vec<(Sweep<F>, Vec<i32>)>,
    /// For the input and the output.
    sides: [Side; 2],
}

struct Side {
    /// For each position along a line, the offset of its row in the tile.
    tile_offsets: Vec<i32>,
    /// The rows of the sweep next to this side, as offsets in the array, unless those are too large.
    array_offsets: Option<Vec<i32>>,
}

impl Side {
    fn new(rows_by_position: &[usize], sweep_rows: &[usize], width: usize, step: isize) -> Self {
        let mut positions_by_row = vec![0; rows_by_position.len()];
        for (position, &row) in rows_by_position.iter().enumerate() {
            positions_by_row[row] = position as isize;
        }
        let array_offsets =
            sweep_rows.iter().map(|&row| i32::try_from(2 * step * positions_by_row[row]).ok()).collect();
        Self { tile_offsets: tile_offsets(rows_by_position, width), array_offsets }
    }

    fn direct<F>(&self, lines: &Lines<F>, width: usize) -> Option<Rows<'_, F>> {
        let offsets = self.array_offsets.as_deref().filter(|_| lines.are_side_by_side(width))?;
        Some(Rows { base: lines.starts[0].cast(), offsets })
    }
}

fn tile_offsets(rows: &[usize], width: usize) -> Vec<i32> {
    rows.iter().map(|row| (2 * width * row) as i32).collect()
}

impl<F: Precision> Tiled<F> {
    /// `steps` are those of the lines that it will be given, input and output.
    pub fn new(arch: Arch, recipe: &Recipe, steps: [isize; 2]) -> Self {
        let len = recipe.input_rows.len();
        // A row is a cache line, which is a whole number of vectors on every CPU.
        let width = CACHE_LINE / size_of::<Complex<F>>();
        let (first, last) = (&recipe.sweeps[0], &recipe.sweeps[recipe.sweeps.len() - 1]);
        let sides = [
            Side::new(&recipe.input_rows, &first.rows, width, steps[0]),
            Side::new(&recipe.output_rows, &last.rows, width, steps[1]),
        ];
        let sweeps = recipe.sweeps.iter().map(|sweep| (Sweep::new(sweep), tile_offsets(&sweep.rows, width))).collect();
        Self { arch, len, width, sweeps, sides }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn scratch_len(&self) -> usize {
        self.len * self.width
    }

    /// # Safety
    /// The lines have this plan's length and steps. Those of `from` can be read, those of `to` written, and each line of
    /// `to` is the same as its line of `from` or overlaps none.
    pub unsafe fn run(&self, from: &Lines<F>, to: &Lines<F>, scale: Option<F>, scratch: &mut [Complex<F>]) {
        let apart = (from.starts[0] != to.starts[0]).then_some(to);
        // SAFETY: the caller's promise.
        unsafe {
            self.run_fetching(from, to, scale, scratch, [self.following(from), apart.and_then(|to| self.following(to))])
        }
    }

    /// [`Self::run`], with the cache lines of `streams` fetched meanwhile.
    ///
    /// # Safety
    /// As for that.
    pub unsafe fn run_fetching(
        &self,
        from: &Lines<F>,
        to: &Lines<F>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
        streams: [Option<(*const u8, isize)>; 2],
    ) {
        let tile = scratch[..self.scratch_len()].as_mut_ptr().cast::<F>();
        let [input, output] = &self.sides;
        let (direct_input, direct_output) = (input.direct(from, self.width), output.direct(to, self.width));
        if direct_input.is_none() {
            self.arch.dispatch(Exchange::<F, true> { lines: from, tile, side: input, width: self.width });
        }
        let mut prefetch = Prefetch::new(streams, self.sweeps.len());
        for (index, (sweep, offsets)) in self.sweeps.iter().enumerate() {
            let in_tile = Rows { base: tile, offsets };
            let (is_first, is_last) = (index == 0, index + 1 == self.sweeps.len());
            let job = Job {
                from: direct_input.filter(|_| is_first).unwrap_or(in_tile),
                to: direct_output.filter(|_| is_last).unwrap_or(in_tile),
                width: self.width,
                scale: scale.filter(|_| is_last),
                prefetch: &mut prefetch,
            };
            // SAFETY: the offsets were made for this sweep, from the tile's size or the lines' steps. A sole sweep is one
            // butterfly, which loads all before it stores, so it may run in place.
            unsafe { sweep.run(self.arch, job) };
        }
        if direct_output.is_none() {
            self.arch.dispatch(Exchange::<F, false> { lines: to, tile, side: output, width: self.width });
        }
    }

    /// The first cache line of where the next bundle most likely is, and the step to each further one.
    fn following(&self, lines: &Lines<F>) -> Option<(*const u8, isize)> {
        let after = |elements: usize| lines.starts[0].wrapping_add(elements).cast_const().cast();
        if lines.are_side_by_side(self.width) {
            Some((after(2 * self.width - 1), lines.step * size_of::<Complex<F>>() as isize))
        } else {
            let is_one_run = lines.step == 1 && lines.are_spaced_by(self.len, self.width);
            is_one_run.then(|| (after(self.len * self.width), CACHE_LINE as isize))
        }
    }
}

/// Copies lines into the tile, or out of it. Built only by [`Tiled::run`], whose promises it relies on.
struct Exchange<'a, F, const INTO_TILE: bool> {
    lines: &'a Lines<F>,
    tile: *mut F,
    side: &'a Side,
    width: usize,
}

impl<F: Precision, const INTO_TILE: bool> WithSimd for Exchange<'_, F, INTO_TILE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { tile, width, .. } = self;
        let (lines, rows) = (*self.lines, &self.side.tile_offsets[..]);
        let in_tile =
            |row: i32, line: usize| tile.wrapping_offset(row as isize).cast::<Complex<F>>().wrapping_add(line);
        let lanes = Vector::<F, S>::LANES;
        if lines.step != 1 || rows.len() < lanes {
            for (position, &row) in rows.iter().enumerate() {
                for line in 0..width {
                    let (outside, inside) = (lines.element(line, position), in_tile(row, line));
                    // SAFETY: one is an element of a line, and the other of the tile.
                    unsafe { if INTO_TILE { *inside = *outside } else { *outside = *inside } }
                }
            }
            return;
        }
        for first_line in (0..width).step_by(lanes) {
            for position in (0..rows.len()).step_by(lanes) {
                // The last block overlaps the one before it rather than the line's end.
                let position = position.min(rows.len() - lanes);
                let rows = &rows[position..][..lanes];
                let outside = |line: usize| lines.starts[(first_line + line) % MOST_LINES].wrapping_add(position);
                let inside = |j: usize| in_tile(rows[j], first_line);
                // SAFETY: the runs are `lanes` elements of a line, and of a row of the tile.
                unsafe {
                    if INTO_TILE {
                        transpose::block::<F, S>(|i| outside(i), inside);
                    } else {
                        transpose::block::<F, S>(|j| inside(j), outside);
                    }
                }
            }
        }
    }
}
