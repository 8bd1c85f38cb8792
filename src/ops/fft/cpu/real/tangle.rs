//! The arithmetic between the half spectrum of a real line and the spectrum of its `h` pairs.
//!
//! If `E` and `O` are the spectra of the even and of the odd samples, the pairs have `E + i O`, and the line has
//! `E + w O`, where `w` is the frequency's root of unity. `E` and `O` are Hermitian, so frequencies `k` and `h - k` on one
//! side give the same two on the other. Both directions take the same steps, with other twiddles.

use pulp::{Arch, Simd, WithSimd};

use crate::ops::fft::cpu::tile;
use crate::ops::fft::cpu::vector::{Precision, Twiddle, Vector};
use crate::ops::fft::numbers::root_of_unity;
use crate::ops::fft::problem::{RealDirection, Variant};
use crate::{Complex, Complex64};

/// The twiddles of a real line of even `len`, for the frequencies from 1 to `len / 4`.
pub(super) fn twiddles(len: usize, direction: RealDirection, variant: Variant) -> impl Iterator<Item = Complex64> {
    let quarter_turn = if direction == RealDirection::ToReal { Complex64::I } else { -Complex64::I };
    let roots = (1..=len / 4).map(move |k| root_of_unity(k, len));
    roots.map(move |root| quarter_turn * if variant.inverse { root.conj() } else { root })
}

/// The spectrum at frequency 0 and at `h`, from that of the pairs at 0.
#[inline(always)]
pub(super) fn ends_of_spectrum<F: Precision>(pairs: Complex<F>, scale: F) -> [Complex<F>; 2] {
    let Complex { re: even, im: odd } = pairs.scale(scale);
    [Complex::from(even + odd), Complex::from(even - odd)]
}

/// The pairs' spectrum at frequency 0, from the line's at 0 and at `h`, whose imaginary parts are ignored.
#[inline(always)]
pub(super) fn start_of_pairs<F: Precision>(ends: [Complex<F>; 2], scale: F) -> Complex<F> {
    let first = ends[0].re * scale;
    let last = ends[1].re * scale;
    Complex::new(first + last, first - last)
}

/// Takes the values at frequencies `k` and `h - k` to the other side. Towards the spectrum, `scale` must include a half.
#[inline(always)]
pub(super) fn mix<F: Precision>([low, high]: [Complex<F>; 2], twiddle: Complex<F>, scale: F) -> [Complex<F>; 2] {
    let low = low.scale(scale);
    let high = high.conj().scale(scale);
    let sum = low + high;
    let turned = (low - high) * twiddle;
    [sum + turned, (sum - turned).conj()]
}

/// Applies [`mix`] to all lines of a tile, for each frequency from 1 on that has a twiddle.
///
/// # Safety
/// `rows` has the offset in `tile` of each frequency from 0 to `h`, and `twiddles` are those for `h` pairs.
pub(super) unsafe fn mix_tile<F: Precision>(arch: Arch, tile: *mut F, rows: &[i32], twiddles: &[Twiddle<F>], scale: F) {
    arch.dispatch(MixTile { tile, rows, twiddles, scale });
}

/// Built only by [`mix_tile`], whose promises it relies on.
struct MixTile<'a, F> {
    tile: *mut F,
    rows: &'a [i32],
    twiddles: &'a [Twiddle<F>],
    scale: F,
}

impl<F: Precision> WithSimd for MixTile<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) {
        let scale = Vector::splat(simd, self.scale);
        let plus_conjugate = scale.conj();
        let minus_conjugate = Vector::splat(simd, -self.scale).conj();
        let rows = &self.rows[1..self.rows.len() - 1];
        for ((&low_row, &high_row), twiddle) in rows.iter().zip(rows.iter().rev()).zip(self.twiddles) {
            for column in tile::columns::<F, S>() {
                // SAFETY: promised to `mix_tile`.
                unsafe {
                    let at_low = self.tile.offset(low_row as isize).add(column);
                    let at_high = self.tile.offset(high_row as isize).add(column);
                    let low = Vector::load(simd, at_low) * scale;
                    let high = Vector::load(simd, at_high);
                    let sum = high.mul_add(plus_conjugate, low);
                    let turned = high.mul_add(minus_conjugate, low).twiddled(twiddle);
                    (sum - turned).conj().store(at_high);
                    (sum + turned).store(at_low);
                }
            }
        }
    }
}

/// Applies [`mix`] to the start of `low` and the end of `high`, and so on inwards.
pub(super) struct MixRuns<'a, F> {
    pub low: &'a mut [Complex<F>],
    pub high: &'a mut [Complex<F>],
    pub twiddles: &'a [Complex<F>],
    pub scale: F,
}

impl<F: Precision> WithSimd for MixRuns<'_, F> {
    type Output = ();

    #[inline(always)]
    fn with_simd<S: Simd>(self, _: S) {
        for ((low, high), &twiddle) in self.low.iter_mut().zip(self.high.iter_mut().rev()).zip(self.twiddles) {
            [*low, *high] = mix([*low, *high], twiddle, self.scale);
        }
    }
}
