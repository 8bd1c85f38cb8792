//! The main path: a bundle of real lines is transformed at once on a [tile](crate::ops::fft::cpu::tile), and untangled
//! there before it is written.

use pulp::{Arch, Simd, WithSimd};

use super::tangle::{self, ends_of_spectrum, mix_tile, start_of_pairs};
use crate::Complex;
use crate::array::{CACHE_LINE, cast};
use crate::ops::fft::cpu::axis::recipe_for_tile;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::prefetch::Stream;
use crate::ops::fft::cpu::tile::{self, Sweeps, copy_lines};
use crate::ops::fft::cpu::vector::{Precision, Twiddle, Vector};
use crate::ops::fft::problem::{RealDirection, Variant};

/// The plan for bundles of real lines of one length, in one direction. Its rows are offsets in the tile.
pub(super) struct RealTiled<F> {
    arch: Arch,
    /// The length of a real line.
    len: usize,
    sweeps: Sweeps<F>,
    /// The row that each whole pair is copied to or from.
    pair_rows: Vec<i32>,
    /// The row of each frequency. Lines that are made complex have the negative ones too.
    spectrum_rows: Vec<i32>,
    method: Method<F>,
}

/// What the sweeps transform.
enum Method<F> {
    Pairs {
        twiddles: Vec<Twiddle<F>>,
    },
    /// The lines made complex, with the row of each sample.
    Samples {
        sample_rows: Vec<i32>,
    },
}

impl<F: Precision> RealTiled<F> {
    /// Plans for `line_count` lines of `len`, if they suit a tile.
    pub fn new(arch: Arch, len: usize, line_count: usize, direction: RealDirection, variant: Variant) -> Option<Self> {
        // One pair alone has no sweeps.
        let is_paired = len.is_multiple_of(2) && len > 2;
        let recipe = recipe_for_tile(arch, if is_paired { len / 2 } else { len }, line_count, variant)?;
        let (real_side, mut spectrum_side) = match direction {
            RealDirection::ToSpectrum => (&recipe.input_rows, recipe.output_rows.clone()),
            RealDirection::ToReal => (&recipe.output_rows, recipe.input_rows.clone()),
        };

        let mut pair_rows = tile::offsets::<F>(real_side);
        let method = if is_paired {
            // The highest frequency has a row that the sweeps do not touch.
            spectrum_side.push(len / 2);
            let twiddles =
                tangle::twiddles(len, direction, variant).map(|twiddle| Twiddle::new(twiddle.re, twiddle.im));
            Method::Pairs { twiddles: twiddles.collect() }
        } else {
            let sample_rows = pair_rows;
            pair_rows = sample_rows.chunks_exact(2).map(|rows| rows[0]).collect();
            Method::Samples { sample_rows }
        };
        let spectrum_rows = tile::offsets::<F>(&spectrum_side);
        Some(Self { arch, len, sweeps: Sweeps::new(arch, &recipe), pair_rows, spectrum_rows, method })
    }

    pub fn scratch_len(&self) -> usize {
        self.spectrum_rows.len() * tile::width::<F>()
    }

    /// Transforms the lines `real` into the lines `spectrum`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's lengths and do not overlap, and those of `spectrum` can be written.
    pub unsafe fn write_spectrum(
        &self,
        real: &Lines<F>,
        spectrum: &Lines<Complex<F>>,
        scale: F,
        scratch: &mut [Complex<F>],
    ) {
        let tile = scratch[..self.scratch_len()].as_mut_ptr().cast::<F>();
        let half_rows = &self.spectrum_rows[..=self.len / 2];
        let streams = self.next_bundles(real, spectrum);
        // SAFETY: the caller's promise, and all rows are different ones of the tile.
        unsafe {
            copy_pairs::<F, true>(self.arch, real, tile, &self.pair_rows);
            match &self.method {
                Method::Pairs { twiddles } => {
                    self.sweeps.run(tile, [None, None], None, streams);
                    for (first, last) in row(tile, half_rows[0]).iter_mut().zip(row(tile, half_rows[self.len / 2])) {
                        [*first, *last] = ends_of_spectrum(*first, scale);
                    }
                    mix_tile(self.arch, tile, half_rows, twiddles, scale * cast(0.5));
                }
                Method::Samples { sample_rows } => {
                    self.arch.dispatch(CopySamples::<F, true> { lines: real, tile, rows: sample_rows });
                    self.sweeps.run(tile, [None, None], Some(scale), streams);
                }
            }
            copy_lines::<F, false>(self.arch, spectrum, tile, half_rows);
        }
    }

    /// Transforms the lines `spectrum` into the lines `real`, and multiplies by `scale`.
    ///
    /// # Safety
    /// The lines have this plan's lengths and do not overlap, and those of `real` can be written.
    pub unsafe fn write_real(
        &self,
        real: &Lines<F>,
        spectrum: &Lines<Complex<F>>,
        scale: F,
        scratch: &mut [Complex<F>],
    ) {
        let tile = scratch[..self.scratch_len()].as_mut_ptr().cast::<F>();
        let half_rows = &self.spectrum_rows[..=self.len / 2];
        let streams = self.next_bundles(real, spectrum);
        // SAFETY: the caller's promise, and all rows are different ones of the tile.
        unsafe {
            copy_lines::<F, true>(self.arch, spectrum, tile, half_rows);
            match &self.method {
                Method::Pairs { twiddles } => {
                    for (first, last) in row(tile, half_rows[0]).iter_mut().zip(row(tile, half_rows[self.len / 2])) {
                        *first = start_of_pairs([*first, *last], scale);
                    }
                    mix_tile(self.arch, tile, half_rows, twiddles, scale);
                    self.sweeps.run(tile, [None, None], None, streams);
                }
                Method::Samples { sample_rows } => {
                    self.arch.dispatch(Mirror { tile, rows: &self.spectrum_rows });
                    self.sweeps.run(tile, [None, None], Some(scale), streams);
                    self.arch.dispatch(CopySamples::<F, false> { lines: real, tile, rows: sample_rows });
                }
            }
            copy_pairs::<F, false>(self.arch, real, tile, &self.pair_rows);
        }
    }

    /// The cache lines where the next bundle most likely is, on both sides.
    fn next_bundles(&self, real: &Lines<F>, spectrum: &Lines<Complex<F>>) -> [Option<Stream>; 2] {
        let width = tile::width::<F>();
        let mut next_real = real.next_bundle(self.len, width);
        if real.are_side_by_side(width) && matches!(self.method, Method::Pairs { .. }) {
            // Two bundles share each cache line. One fetches the next for the even samples, and the other for the odd.
            let sample = real.starts[0].addr() / (CACHE_LINE / 2) % 2;
            let next = real.element(0, sample).wrapping_add(3 * width).cast_const().cast();
            next_real = Some(Stream { next, step: real.step * size_of::<Complex<F>>() as isize });
        }
        [next_real, spectrum.next_bundle(self.len / 2 + 1, width)]
    }
}

/// The row at `offset` in `tile`.
///
/// # Safety
/// The tile has that row, and nothing else uses it while the slice lives.
#[inline(always)]
unsafe fn row<'a, F>(tile: *mut F, offset: i32) -> &'a mut [Complex<F>] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(tile.offset(offset as isize).cast(), tile::width::<F>()) }
}

/// Copies each pair of `lines` to its one of `rows` in `tile`, or from there unless `INTO_TILE`.
///
/// # Safety
/// The lines have a pair for each of `rows`, which are offsets of the tile's rows, and the two do not overlap.
unsafe fn copy_pairs<F: Precision, const INTO_TILE: bool>(arch: Arch, lines: &Lines<F>, tile: *mut F, rows: &[i32]) {
    if lines.step == 1 {
        let pairs = Lines { starts: lines.starts.map(|start| start.cast::<Complex<F>>()), step: 1 };
        // SAFETY: the caller's promise. A complex number needs no more alignment than its parts.
        unsafe { copy_lines::<F, INTO_TILE>(arch, &pairs, tile, rows) };
    } else {
        arch.dispatch(CopyStridedPairs::<F, INTO_TILE> { lines, tile, rows });
    }
}

/// Built only by [`copy_pairs`], whose promises it relies on.
struct CopyStridedPairs<'a, F, const INTO_TILE: bool> {
    lines: &'a Lines<F>,
    tile: *mut F,
    rows: &'a [i32],
}

impl<F: Precision, const INTO_TILE: bool> WithSimd for CopyStridedPairs<'_, F, INTO_TILE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let lines = *self.lines;
        // Given neighbouring addresses, the compiler makes shuffles of the copies.
        if lines.are_side_by_side(tile::width::<F>()) {
            self.copy(|line, position| lines.element(0, position).wrapping_add(line));
        } else {
            self.copy(|line, position| lines.element(line, position));
        }
    }
}

impl<F: Precision, const INTO_TILE: bool> CopyStridedPairs<'_, F, INTO_TILE> {
    /// Copies with `sample(line, position)` for the address of a real number. Each row is read whole before it is written.
    #[inline(always)]
    fn copy(&self, sample: impl Fn(usize, usize) -> *mut F) {
        let width = tile::width::<F>();
        let mut pairs = [Complex::<F>::default(); tile::width::<f32>()];
        let pairs = &mut pairs[..width];
        for (index, &offset) in self.rows.iter().enumerate() {
            // SAFETY: promised to `copy_pairs`.
            unsafe {
                if INTO_TILE {
                    for (line, pair) in pairs.iter_mut().enumerate() {
                        *pair = Complex::new(*sample(line, 2 * index), *sample(line, 2 * index + 1));
                    }
                    row(self.tile, offset).copy_from_slice(pairs);
                } else {
                    pairs.copy_from_slice(row(self.tile, offset));
                    for (line, pair) in pairs.iter().enumerate() {
                        *sample(line, 2 * index) = pair.re;
                    }
                    for (line, pair) in pairs.iter().enumerate() {
                        *sample(line, 2 * index + 1) = pair.im;
                    }
                }
            }
        }
    }
}

/// Gives each sample a row of its own, or unless `INTO_TILE` joins their real parts to pairs again. A pair is in the row of its
/// first sample. A last sample without a partner is copied from or to its line.
///
/// It is built only by [`RealTiled`], with the tile's `rows` for the samples of `lines`.
struct CopySamples<'a, F, const INTO_TILE: bool> {
    lines: &'a Lines<F>,
    tile: *mut F,
    rows: &'a [i32],
}

impl<F: Precision, const INTO_TILE: bool> WithSimd for CopySamples<'_, F, INTO_TILE> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        let (whole_pairs, rest) = self.rows.as_chunks::<2>();
        for &[even, odd] in whole_pairs {
            // SAFETY: these are two different rows of the tile.
            let (even, odd) = unsafe { (row(self.tile, even), row(self.tile, odd)) };
            if INTO_TILE { split_row(even, odd) } else { join_rows(even, odd) }
        }

        let &[last] = rest else { return };
        // SAFETY: this is a row of the tile, and the last position of the lines.
        unsafe {
            for (line, value) in row(self.tile, last).iter_mut().enumerate() {
                let sample = self.lines.element(line, self.rows.len() - 1);
                if INTO_TILE { *value = Complex::from(*sample) } else { *sample = value.re }
            }
        }
    }
}

/// Moves the imaginary parts of `even` to the real parts of `odd`.
#[inline(always)]
fn split_row<F: Precision>(even: &mut [Complex<F>], odd: &mut [Complex<F>]) {
    for (even, odd) in even.iter_mut().zip(odd) {
        *odd = Complex::from(even.im);
        *even = Complex::from(even.re);
    }
}

/// Copies the real parts of `odd` to the imaginary parts of `even`.
#[inline(always)]
fn join_rows<F: Precision>(even: &mut [Complex<F>], odd: &[Complex<F>]) {
    for (even, odd) in even.iter_mut().zip(odd) {
        *even = Complex::new(even.re, odd.re);
    }
}

/// Completes the half spectra in a tile. It is built only by [`RealTiled`], with the tile's `rows` for all frequencies.
struct Mirror<'a, F> {
    tile: *mut F,
    rows: &'a [i32],
}

impl<F: Precision> WithSimd for Mirror<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { tile, rows } = self;
        // SAFETY: these are rows of the tile.
        unsafe {
            for value in row(tile, rows[0]) {
                value.im = F::zero();
            }
            for k in 1..rows.len().div_ceil(2) {
                let positive = tile.offset(rows[k] as isize);
                let negative = tile.offset(rows[rows.len() - k] as isize);
                for column in (0..2 * tile::width::<F>()).step_by(2 * Vector::<F, S>::LANES) {
                    Vector::load(simd, positive.add(column)).conj().store(negative.add(column));
                }
            }
        }
    }
}
