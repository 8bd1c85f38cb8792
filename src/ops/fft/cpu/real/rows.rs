//! Moving the numbers of real lines into the rows of a [tile](crate::ops::fft::cpu::tile), out of them and between them.

use pulp::{Arch, Simd, WithSimd};

use crate::Complex;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::tile::{self, copy_lines};
use crate::ops::fft::cpu::vector::{Precision, Vector};

/// The row at `offset` in `tile`.
///
/// # Safety
/// The tile has that row, and nothing else uses it while the slice lives.
#[inline(always)]
pub(super) unsafe fn row<'a, F>(tile: *mut F, offset: i32) -> &'a mut [Complex<F>] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts_mut(tile.offset(offset as isize).cast(), tile::width::<F>()) }
}

/// Copies each pair of `lines` to its one of `rows` in `tile`, or from there unless `INTO_TILE`.
///
/// # Safety
/// The lines have a pair for each of `rows`, which are offsets of the tile's rows, and the two do not overlap.
pub(super) unsafe fn copy_pairs<F: Precision, const INTO_TILE: bool>(
    arch: Arch,
    lines: &Lines<F>,
    tile: *mut F,
    rows: &[i32],
) {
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

/// Gives each sample of `lines` a row of its own, or unless `INTO_TILE` joins their real parts to pairs again. A pair is in
/// the row of its first sample. A last sample without a partner is copied from or to its line.
///
/// # Safety
/// `rows` are the offsets of different rows of `tile`, one for each sample of the lines.
pub(super) unsafe fn copy_samples<F: Precision, const INTO_TILE: bool>(
    arch: Arch,
    lines: &Lines<F>,
    tile: *mut F,
    rows: &[i32],
) {
    let (pairs, rest) = rows.as_chunks::<2>();
    arch.dispatch(SplitPairs::<F, INTO_TILE> { tile, pairs });

    let &[last] = rest else { return };
    // SAFETY: the caller's promise.
    unsafe {
        for (line, value) in row(tile, last).iter_mut().enumerate() {
            let sample = lines.element(line, rows.len() - 1);
            if INTO_TILE { *value = Complex::from(*sample) } else { *sample = value.re }
        }
    }
}

/// Splits pairs, or joins them unless `SPLITS`. Built only by [`copy_samples`], whose promises it relies on.
struct SplitPairs<'a, F, const SPLITS: bool> {
    tile: *mut F,
    pairs: &'a [[i32; 2]],
}

impl<F: Precision, const SPLITS: bool> WithSimd for SplitPairs<'_, F, SPLITS> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let real_part = Vector::<F, S>::splat(simd, F::zero()).splat_pair(Complex::from(F::one()));
        for &[even, odd] in self.pairs {
            for column in tile::columns::<F, S>() {
                // SAFETY: promised to `copy_samples`.
                unsafe {
                    let even = self.tile.offset(even as isize).add(column);
                    let odd = self.tile.offset(odd as isize).add(column);
                    let first = Vector::load(simd, even);
                    if SPLITS {
                        (first * real_part).store(even);
                        (first.swap_parts() * real_part).store(odd);
                    } else {
                        let second = Vector::load(simd, odd) * real_part;
                        first.mul_add(real_part, second.swap_parts()).store(even);
                    }
                }
            }
        }
    }
}

/// Sets the imaginary parts of the row at `offset` in `tile` to 0.
///
/// # Safety
/// The tile has that row.
pub(super) unsafe fn make_real<F: Precision>(tile: *mut F, offset: i32) {
    // SAFETY: the caller's promise.
    for value in unsafe { row(tile, offset) } {
        value.im = F::zero();
    }
}

/// Makes whole spectra of the half spectra in `tile`. A frequency that is its own negative loses its imaginary part.
///
/// # Safety
/// `rows` are the offsets of different rows of the tile, one for each frequency.
pub(super) unsafe fn complete_spectra<F: Precision>(arch: Arch, tile: *mut F, rows: &[i32]) {
    // SAFETY: the caller's promise.
    unsafe {
        make_real(tile, rows[0]);
        if rows.len().is_multiple_of(2) {
            make_real(tile, rows[rows.len() / 2]);
        }
    }
    arch.dispatch(Mirror { tile, rows });
}

/// Built only by [`complete_spectra`], whose promises it relies on.
struct Mirror<'a, F> {
    tile: *mut F,
    rows: &'a [i32],
}

impl<F: Precision> WithSimd for Mirror<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let Self { tile, rows } = self;
        for k in 1..rows.len().div_ceil(2) {
            let positive = tile.wrapping_offset(rows[k] as isize);
            let negative = tile.wrapping_offset(rows[rows.len() - k] as isize);
            for column in tile::columns::<F, S>() {
                // SAFETY: promised to `complete_spectra`.
                unsafe { Vector::load(simd, positive.add(column)).conj().store(negative.add(column)) };
            }
        }
    }
}
