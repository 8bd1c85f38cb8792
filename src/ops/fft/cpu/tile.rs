//! The *tile*: scratch memory that holds a bundle of lines, one in each SIMD lane, and stays in cache.
//!
//! It has one *row* for each position along the lines. A row holds that element of every line, and fills a cache line.
//! Each *sweep* applies butterflies to all rows. Offsets count real scalars, two to an element.

use pulp::{Arch, Simd, WithSimd};

use super::lines::{Lines, MOST_LINES};
use super::prefetch::{Prefetch, Stream};
use super::recipe::{self, Recipe};
use super::sweep::{Job, Rows, Sweep};
use super::transpose;
use super::vector::{Precision, Vector};
use crate::Complex;
use crate::array::CACHE_LINE;

/// The lines in a tile. A row is a cache line, which is a whole number of vectors on every CPU.
#[inline(always)]
pub(super) const fn width<F>() -> usize {
    CACHE_LINE / size_of::<Complex<F>>()
}

/// The offset within a row of each of its vectors.
#[inline(always)]
pub(super) fn columns<F: Precision, S: Simd>() -> impl Iterator<Item = usize> {
    let lanes = Vector::<F, S>::LANES;
    (0..width::<F>() / lanes).map(move |vector| 2 * lanes * vector)
}

/// Where each of `rows` starts in a tile.
pub(super) fn offsets<F>(rows: &[usize]) -> Vec<i32> {
    rows.iter().map(|row| (2 * width::<F>() * row) as i32).collect()
}

/// The sweeps that transform the lines of a tile.
pub(super) struct Sweeps<F> {
    arch: Arch,
    sweeps: Vec<SweepInTile<F>>,
}

struct SweepInTile<F> {
    sweep: Sweep<F>,
    /// The offsets in the tile of each butterfly's rows.
    offsets: Vec<i32>,
}

/// The rows of arrays that the first sweep reads, and the last writes, instead of the tile's.
pub(super) struct DirectRows<'a, F> {
    pub input: Option<Rows<'a, F>>,
    pub output: Option<Rows<'a, F>>,
    /// Whether the output's rows are unlikely to be in the first-level cache.
    pub is_output_cold: bool,
}

impl<F: Precision> Sweeps<F> {
    pub fn new(arch: Arch, recipe: &Recipe) -> Self {
        let in_tile =
            |sweep: &recipe::Sweep| SweepInTile { sweep: Sweep::new(sweep), offsets: offsets::<F>(&sweep.rows) };
        Self { arch, sweeps: recipe.sweeps.iter().map(in_tile).collect() }
    }

    /// Transforms the lines of `tile`, multiplies by `scale`, and meanwhile fetches `streams` into the cache.
    ///
    /// # Safety
    /// `tile` has the recipe's rows.
    #[inline]
    pub unsafe fn run(&self, tile: *mut F, scale: Option<F>, streams: [Option<Stream>; 2]) {
        let within_tile = DirectRows { input: None, output: None, is_output_cold: false };
        // SAFETY: the caller's promise.
        unsafe { self.run_with(tile, within_tile, scale, streams) }
    }

    /// Transforms as [`Self::run`] does, but from and to the `direct` rows where there are any.
    ///
    /// # Safety
    /// `tile` has the recipe's rows. The direct rows are those of the first and the last sweep, can be read and written,
    /// and are the same or apart.
    #[inline]
    pub unsafe fn run_with(
        &self,
        tile: *mut F,
        direct: DirectRows<'_, F>,
        scale: Option<F>,
        streams: [Option<Stream>; 2],
    ) {
        let mut prefetch = Prefetch::new(streams, self.sweeps.len());
        for (index, SweepInTile { sweep, offsets }) in self.sweeps.iter().enumerate() {
            let in_tile = Rows { base: tile, offsets };
            let is_first = index == 0;
            let is_last = index + 1 == self.sweeps.len();
            let job = Job {
                from: if is_first { direct.input.unwrap_or(in_tile) } else { in_tile },
                to: if is_last { direct.output.unwrap_or(in_tile) } else { in_tile },
                width: width::<F>(),
                scale: if is_last { scale } else { None },
                prefetch: &mut prefetch,
                is_output_cold: is_last && direct.is_output_cold,
            };
            // SAFETY: the caller's promise. A sole sweep is one butterfly, which loads all before it stores, so it may run
            // in place.
            unsafe { sweep.run(self.arch, job) };
        }
    }
}

/// Copies each position along `lines` to its one of `rows` in `tile`, or from there unless `INTO_TILE`.
///
/// # Safety
/// The lines have an element for each of `rows`, which are offsets of the tile's rows, and the two do not overlap.
#[inline]
pub(super) unsafe fn copy_lines<F: Precision, const INTO_TILE: bool>(
    arch: Arch,
    lines: &Lines<Complex<F>>,
    tile: *mut F,
    rows: &[i32],
) {
    arch.dispatch(CopyLines::<F, INTO_TILE> { lines, tile, rows });
}

/// Copies lines into the tile, or out of it. Built only by [`copy_lines`], whose promises it relies on.
struct CopyLines<'a, F, const INTO_TILE: bool> {
    lines: &'a Lines<Complex<F>>,
    tile: *mut F,
    rows: &'a [i32],
}

impl<F: Precision, const INTO_TILE: bool> WithSimd for CopyLines<'_, F, INTO_TILE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let Self { tile, rows, .. } = self;
        let lines = *self.lines;
        let in_tile =
            |row: i32, line: usize| tile.wrapping_offset(row as isize).cast::<Complex<F>>().wrapping_add(line);
        let width = width::<F>();
        let lanes = Vector::<F, S>::LANES;

        // Lines that lie side by side are copied a row at a time.
        if lines.are_side_by_side(width) {
            for (position, &row) in rows.iter().enumerate() {
                let outside = lines.element(0, position);
                let inside = in_tile(row, 0);
                let (from, to) = if INTO_TILE { (outside, inside) } else { (inside, outside) };
                // SAFETY: one is a position of all lines, and the other a row of the tile.
                unsafe { to.copy_from_nonoverlapping(from, width) };
            }
            return;
        }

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
