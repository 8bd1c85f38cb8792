//! Weighted sums over the windows of a tile.
//!
//! A *tap* is one weight, with the offset of the element that it multiplies. A complex tile is summed as a real one of twice the
//! length, first with the real parts of the weights and then with the imaginary ones.

use bytemuck::cast_slice_mut;
use pulp::Arch;

use super::tiling::Runs;
use super::{LANES, TileRule};
use crate::array::RawRef;
use crate::ops::simd::with_simd;
use crate::ops::stencil::stage::ZeroWeights;
use crate::{Complex, DType, Float, Result};

/// Taps are summed in groups of this many, so that the rounding error of a large window grows slowly.
const TAPS_PER_GROUP: usize = 256;

#[derive(Clone, Copy)]
struct Tap<F> {
    offset: usize,
    weight: F,
}

/// A weighted sum whose real numbers are of type `F`.
struct WeightedSum<F> {
    /// The real numbers in an element of the tile.
    scalars: usize,
    real_taps: Vec<Tap<F>>,
    imaginary_taps: Vec<Tap<F>>,
}

/// The sum for a tile of `dtype`, with one of `offsets` for each of `weights` in row-major order.
pub(super) fn rule(dtype: DType, offsets: &[usize], weights: &RawRef, zeros: ZeroWeights) -> Result<Box<dyn TileRule>> {
    Ok(match dtype.real() {
        DType::F32 => Box::new(WeightedSum::<f32>::new(dtype.scalars(), offsets, weights, zeros)?),
        _ => Box::new(WeightedSum::<f64>::new(dtype.scalars(), offsets, weights, zeros)?),
    })
}

impl<F: Float> WeightedSum<F> {
    fn new(scalars: usize, offsets: &[usize], weights: &RawRef, zeros: ZeroWeights) -> Result<Self> {
        let weights = if weights.dtype().is_complex() {
            weights.typed::<Complex<F>>().to_vec()?
        } else {
            weights.typed::<F>().to_vec()?.into_iter().map(Complex::from).collect()
        };

        let mut sum = Self { scalars, real_taps: Vec::new(), imaginary_taps: Vec::new() };
        for (offset, weight) in offsets.iter().zip(weights) {
            let offset = offset * scalars;
            if !weight.re.is_zero() || zeros == ZeroWeights::Multiplied {
                sum.real_taps.push(Tap { offset, weight: weight.re });
            }
            if !weight.im.is_zero() {
                sum.imaginary_taps.push(Tap { offset, weight: weight.im });
            }
        }
        Ok(sum)
    }
}

impl<F: Float> TileRule for WeightedSum<F> {
    fn apply(&self, runs: &Runs, from: &mut [u8], to: &mut [u8]) {
        let from: &[F] = cast_slice_mut(from);
        let to: &mut [F] = cast_slice_mut(to);
        let len = (runs.len * self.scalars).next_multiple_of(LANES);
        let arch = Arch::new();

        let mut by_imaginary = Vec::new();
        for start in &runs.starts {
            let windows = &from[start * self.scalars..];
            let run = &mut to[start * self.scalars..][..len];
            sum_run(arch, &self.real_taps, windows, run);
            if self.imaginary_taps.is_empty() {
                continue;
            }

            by_imaginary.resize(len, F::zero());
            sum_run(arch, &self.imaginary_taps, windows, &mut by_imaginary);
            // The second sum is added times i.
            for (total, part) in run.chunks_exact_mut(2).zip(by_imaginary.chunks_exact(2)) {
                total[0] -= part[1];
                total[1] += part[0];
            }
        }
    }
}

/// Fills `run`, whose length is a multiple of [`LANES`], with the sums over the windows that start at each of `windows`.
fn sum_run<F: Float>(arch: Arch, taps: &[Tap<F>], windows: &[F], run: &mut [F]) {
    let (first_group, more) = taps.split_at(taps.len().min(TAPS_PER_GROUP));
    with_simd(
        arch,
        #[inline(always)]
        || {
            for (step, totals) in run.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let windows = &windows[step * LANES..];
                *totals = sum_lanes(first_group, windows);
                for group in more.chunks(TAPS_PER_GROUP) {
                    let sums = sum_lanes(group, windows);
                    for lane in 0..LANES {
                        totals[lane] += sums[lane];
                    }
                }
            }
        },
    );
}

/// The sums over the windows that start at the first [`LANES`] of `windows`. They stay in registers until the last tap.
#[inline(always)]
fn sum_lanes<F: Float>(taps: &[Tap<F>], windows: &[F]) -> [F; LANES] {
    let mut sums = [F::zero(); LANES];
    for &Tap { offset, weight } in taps {
        let values = &windows[offset..offset + LANES];
        for lane in 0..LANES {
            sums[lane] += weight * values[lane];
        }
    }
    sums
}
