//! The main path: a bundle of a few lines is transformed at once, one in each SIMD lane, on a [tile](super::tile).
//!
//! Lanes never mix, so butterflies need no transposes. Lines that lie side by side are read by the first sweep and
//! written by the last, without a copy; others are transposed or gathered into the tile.

use pulp::Arch;

use super::lines::Lines;
use super::prefetch::Stream;
use super::recipe::Recipe;
use super::sweep::Rows;
use super::tile::{self, DirectRows, Sweeps, copy_lines};
use super::vector::Precision;
use crate::Complex;

/// The plan for bundles of lines of one length and layout.
pub(super) struct Tiled<F> {
    arch: Arch,
    len: usize,
    sweeps: Sweeps<F>,
    input: Side,
    output: Side,
}

/// How the rows of the tile correspond to the input, or to the output.
struct Side {
    /// The offset in the tile of the row for each position along a line.
    tile_offsets: Vec<i32>,
    /// The rows of the sweep next to this side, as offsets in the array, unless those are too large.
    array_offsets: Option<Vec<i32>>,
}

impl Side {
    fn new<F>(rows_by_position: &[usize], sweep_rows: &[usize], step: isize) -> Self {
        let mut positions_by_row = vec![0; rows_by_position.len()];
        for (position, &row) in rows_by_position.iter().enumerate() {
            positions_by_row[row] = position as isize;
        }
        let array_offsets =
            sweep_rows.iter().map(|&row| i32::try_from(2 * step * positions_by_row[row]).ok()).collect();
        Self { tile_offsets: tile::offsets::<F>(rows_by_position), array_offsets }
    }

    /// The rows in the array itself, if the `lines` lie so that a sweep can use them without a copy.
    fn direct<F>(&self, lines: &Lines<Complex<F>>) -> Option<Rows<'_, F>> {
        let offsets = self.array_offsets.as_deref()?;
        if !lines.are_side_by_side(tile::width::<F>()) {
            return None;
        }
        Some(Rows { base: lines.starts[0].cast(), offsets })
    }
}

impl<F: Precision> Tiled<F> {
    /// Lays `recipe` out for lines whose elements are `steps` apart, in the input and in the output.
    pub fn new(arch: Arch, recipe: &Recipe, steps: [isize; 2]) -> Self {
        let first = &recipe.sweeps[0];
        let last = &recipe.sweeps[recipe.sweeps.len() - 1];
        Self {
            arch,
            len: recipe.input_rows.len(),
            sweeps: Sweeps::new(arch, recipe),
            input: Side::new::<F>(&recipe.input_rows, &first.rows, steps[0]),
            output: Side::new::<F>(&recipe.output_rows, &last.rows, steps[1]),
        }
    }

    pub fn width(&self) -> usize {
        tile::width::<F>()
    }

    pub fn scratch_len(&self) -> usize {
        self.len * self.width()
    }

    /// Transforms the lines `from` into the lines `to`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's length and steps. Those of `from` can be read, those of `to` written, and each line
    /// of `to` is the same as its line of `from` or overlaps none.
    pub unsafe fn run(
        &self,
        from: &Lines<Complex<F>>,
        to: &Lines<Complex<F>>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
    ) {
        let is_in_place = from.starts[0] == to.starts[0];
        let next_input = from.next_bundle(self.len, self.width());
        let next_output = if is_in_place { None } else { to.next_bundle(self.len, self.width()) };
        let mut direct = self.direct_rows(from, to);
        direct.is_output_cold = direct.output.is_some() && !is_in_place;
        // SAFETY: the caller's promise.
        unsafe { self.transform([from, to], direct, scale, scratch, [next_input, next_output]) }
    }

    /// Transforms the lines `from` into the lines `to`, and meanwhile fetches `streams` into the cache.
    ///
    /// # Safety
    /// The lines meet the conditions of [`Self::run`].
    pub unsafe fn run_fetching(
        &self,
        from: &Lines<Complex<F>>,
        to: &Lines<Complex<F>>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
        streams: [Option<Stream>; 2],
    ) {
        // SAFETY: the caller's promise.
        unsafe { self.transform([from, to], self.direct_rows(from, to), scale, scratch, streams) }
    }

    #[inline]
    fn direct_rows(&self, from: &Lines<Complex<F>>, to: &Lines<Complex<F>>) -> DirectRows<'_, F> {
        DirectRows { input: self.input.direct(from), output: self.output.direct(to), is_output_cold: false }
    }

    /// Runs the sweeps, with a copy on each side that has no `direct` rows.
    ///
    /// # Safety
    /// The lines meet the conditions of [`Self::run`], and the direct rows are theirs.
    #[inline]
    unsafe fn transform(
        &self,
        [from, to]: [&Lines<Complex<F>>; 2],
        direct: DirectRows<'_, F>,
        scale: Option<F>,
        scratch: &mut [Complex<F>],
        streams: [Option<Stream>; 2],
    ) {
        let tile = scratch[..self.scratch_len()].as_mut_ptr().cast::<F>();
        let copies_output = direct.output.is_none();
        // SAFETY: the caller's promise, and the offsets were made from the tile's size or the lines' steps.
        unsafe {
            if direct.input.is_none() {
                copy_lines::<F, true>(self.arch, from, tile, &self.input.tile_offsets);
            }
            self.sweeps.run_with(tile, direct, scale, streams);
            if copies_output {
                copy_lines::<F, false>(self.arch, to, tile, &self.output.tile_offsets);
            }
        }
    }
}
