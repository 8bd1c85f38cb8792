//! The main path: a bundle of real lines is transformed at once on a [tile](crate::ops::fft::cpu::tile), and untangled
//! there before it is written.

use pulp::Arch;

use super::rows::{complete_spectra, copy_pairs, copy_samples, make_real, row};
use super::tangle::{self, ends_of_spectrum, mix_tile, start_of_pairs};
use crate::Complex;
use crate::array::{CACHE_LINE, cast};
use crate::ops::fft::cpu::axis::recipe_for_tile;
use crate::ops::fft::cpu::lines::Lines;
use crate::ops::fft::cpu::prefetch::Stream;
use crate::ops::fft::cpu::tile::{self, Sweeps, copy_lines};
use crate::ops::fft::cpu::vector::{Precision, Twiddle};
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
                    self.sweeps.run(tile, None, streams);
                    for (first, last) in row(tile, half_rows[0]).iter_mut().zip(row(tile, half_rows[self.len / 2])) {
                        [*first, *last] = ends_of_spectrum(*first, scale);
                    }
                    mix_tile(self.arch, tile, half_rows, twiddles, scale * cast(0.5));
                }
                Method::Samples { sample_rows } => {
                    copy_samples::<F, true>(self.arch, real, tile, sample_rows);
                    self.sweeps.run(tile, Some(scale), streams);
                    make_real(tile, half_rows[0]);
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
                    self.sweeps.run(tile, None, streams);
                }
                Method::Samples { sample_rows } => {
                    complete_spectra(self.arch, tile, &self.spectrum_rows);
                    self.sweeps.run(tile, Some(scale), streams);
                    copy_samples::<F, false>(self.arch, real, tile, sample_rows);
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
