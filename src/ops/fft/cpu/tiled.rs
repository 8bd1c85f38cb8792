//! The main path: a bundle of a few lines is transformed at once, one in each SIMD lane, on a tile that stays in cache.
//!
//! The *tile* is scratch memory with one *row* for each position along the lines. A row holds that element of every
//! line, and fills a cache line. Each *sweep* applies butterflies to all rows. Offsets count real scalars, two to an
//! element.
//!
//! Lanes never mix, so butterflies need no transposes. Lines that lie side by side are read by the first sweep and
//! written by the last, without a copy; others are transposed or gathered into the tile.

use pulp::{Arch, Simd, WithSimd};

use super::lines::{Lines, MOST_LINES};
use super::prefetch::{Prefetch, Stream};
use super::recipe::{self, Recipe};
use super::sweep::{Job, Rows, Sweep};
use super::transpose;
use super::vector::{Precision, Vector};
use crate::Complex;
use crate::array::CACHE_LINE;

/// The plan for bundles of lines of one length and layout.
pub(super) struct Tiled<F> {
    arch: Arch,
    len: usize,
    /// The lines in a bundle.
    width: usize,
    sweeps: Vec<SweepInTile<F>>,
    input: Side,
    output: Side,
}

struct SweepInTile<F> {
    sweep: Sweep<F>,
    /// The offsets in the tile of each butterfly's rows.
    offsets: Vec<i32>,
}

/// How the rows of the tile correspond to the input, or to the output.
struct Side {
    /// The offset in the tile of the row for each position along a line.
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

    /// The rows in the array itself, if the `lines` lie so that a sweep can use them without a copy.
    fn direct<F>(&self, lines: &Lines<F>, width: usize) -> Option<Rows<'_, F>> {
        let offsets = self.array_offsets.as_deref()?;
        if !lines.are_side_by_side(width) {
            return None;
        }
        Some(Rows { base: lines.starts[0].cast(), offsets })
    }
}

/// Where each of `rows` starts in a tile of `width` lines.
fn tile_offsets(rows: &[usize], width: usize) -> Vec<i32> {
    rows.iter().map(|row| (2 * width * row) as i32).collect()
}

impl<F: Precision> Tiled<F> {
    /// Lays `recipe` out for lines whose elements are `steps` apart, in the input and in the output.
    pub fn new(arch: Arch, recipe: &Recipe, steps: [isize; 2]) -> Self {
        let len = recipe.input_rows.len();
        // A row is a cache line, which is a whole number of vectors on every CPU.
        let width = CACHE_LINE / size_of::<Complex<F>>();
        let first = &recipe.sweeps[0];
        let last = &recipe.sweeps[recipe.sweeps.len() - 1];
        let input = Side::new(&recipe.input_rows, &first.rows, width, steps[0]);
        let output = Side::new(&recipe.output_rows, &last.rows, width, steps[1]);
        let in_tile =
            |sweep: &recipe::Sweep| SweepInTile { sweep: Sweep::new(sweep), offsets: tile_offsets(&sweep.rows, width) };
        Self { arch, len, width, sweeps: recipe.sweeps.iter().map(in_tile).collect(), input, output }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn scratch_len(&self) -> usize {
        self.len * self.width
    }

    /// Transforms the lines `from` into the lines `to`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's length and steps. Those of `from` can be read, those of `to` written, and each line
    /// of `to` is the same as its line of `from` or overlaps none.
    pub unsafe fn run(&self, from: &Lines<F>, to: &Lines<F>, scale: Option<F>, scratch: &mut [Complex<F>]) {
        let is_in_place = from.starts[0] == to.starts[0];
        let next_input = self.next_bundle(from);
        let next_output = if is_in_place { None } else { self.next_bundle(to) };
        // SAFETY: the caller's promise.
        unsafe { self.run_fetching(from, to, scale, scratch, [next_input, next_output]) }
    }

    /// Transforms the lines `from` into the lines `to`, and meanwhile fetches `streams` into the cache.
    ///
    /// # Safety
    /// The lines meet the conditions of [`Self::run`].
    pub unsafe fn run_fetching(
        &self,
        from: &Lines<F>,
        to: &Lines<F>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
        streams: [Option<Stream>; 2],
    ) {
        let tile = scratch[..self.scratch_len()].as_mut_ptr().cast::<F>();
        let Self { input, output, .. } = self;
        let direct_input = input.direct(from, self.width);
        let direct_output = output.direct(to, self.width);
        if direct_input.is_none() {
            self.arch.dispatch(CopyLines::<F, true> { lines: from, tile, side: input, width: self.width });
        }

        let mut prefetch = Prefetch::new(streams, self.sweeps.len());
        for (index, SweepInTile { sweep, offsets }) in self.sweeps.iter().enumerate() {
            let in_tile = Rows { base: tile, offsets };
            let is_first = index == 0;
            let is_last = index + 1 == self.sweeps.len();
            let job = Job {
                from: if is_first { direct_input.unwrap_or(in_tile) } else { in_tile },
                to: if is_last { direct_output.unwrap_or(in_tile) } else { in_tile },
                width: self.width,
                scale: if is_last { scale } else { None },
                prefetch: &mut prefetch,
            };
            // SAFETY: the offsets were made for this sweep, from the tile's size or the lines' steps. A sole sweep is one
            // butterfly, which loads all before it stores, so it may run in place.
            unsafe { sweep.run(self.arch, job) };
        }

        if direct_output.is_none() {
            self.arch.dispatch(CopyLines::<F, false> { lines: to, tile, side: output, width: self.width });
        }
    }

    /// The cache lines where the bundle after `lines` most likely is.
    fn next_bundle(&self, lines: &Lines<F>) -> Option<Stream> {
        let after = |elements: usize| lines.starts[0].wrapping_add(elements).cast_const().cast();
        if lines.are_side_by_side(self.width) {
            Some(Stream { next: after(2 * self.width - 1), step: lines.step * size_of::<Complex<F>>() as isize })
        } else if lines.step == 1 && lines.are_spaced_by(self.len, self.width) {
            Some(Stream { next: after(self.len * self.width), step: CACHE_LINE as isize })
        } else {
            None
        }
    }
}

/// Copies lines into the tile, or out of it. Built only by [`Tiled::run`], whose promises it relies on.
struct CopyLines<'a, F, const INTO_TILE: bool> {
    lines: &'a Lines<F>,
    tile: *mut F,
    side: &'a Side,
    width: usize,
}

impl<F: Precision, const INTO_TILE: bool> WithSimd for CopyLines<'_, F, INTO_TILE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { tile, width, .. } = self;
        let lines = *self.lines;
        let rows = &self.side.tile_offsets[..];
        let in_tile =
            |row: i32, line: usize| tile.wrapping_offset(row as isize).cast::<Complex<F>>().wrapping_add(line);
        let lanes = Vector::<F, S>::LANES;

        // Strided or very short lines are copied an element at a time.
        if lines.step != 1 || rows.len() < lanes {
            for (position, &row) in rows.iter().enumerate() {
                for line in 0..width {
                    let outside = lines.element(line, position);
                    let inside = in_tile(row, line);
                    // SAFETY: one is an element of a line, and the other of the tile.
                    unsafe { if INTO_TILE { *inside = *outside } else { *outside = *inside } }
                }
            }
            return;
        }

        // Contiguous lines are transposed in square blocks.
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
