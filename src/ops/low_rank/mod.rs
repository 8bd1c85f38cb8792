//! Thresholding the singular values of the blocks of a series of images.
//!
//! A *block* is a box of pixels. With all of its frames it is a matrix, pixels by frames, which has low rank if the pixels change
//! alike. Thresholding keeps that matrix's singular vectors, and lowers each singular value, though not below 0.
//!
//! The values that matter are those near the noise, which may be 10⁻⁴ of the greatest. Their squares are lost in a Gram matrix of
//! single precision, so both ways here start with a QR factorisation:
//!
//! | module | takes | how |
//! | --- | --- | --- |
//! | `cpu` | many small blocks on the CPU | in one visit to memory, with a block in each SIMD lane |
//! | `by_svd` | all others | `packing` copies the blocks to a batch of matrices for [`linalg`](super::linalg) |

mod by_svd;
mod cpu;
mod packing;
mod tiling;

use self::tiling::{MOST_AXES, Tiling};
use super::Shrinkage;
use crate::array::Placement;
use crate::layout::axis_flags;
use crate::{ArrayRef, Complex32, Error, Result};

/// How a series of images is cut into the matrices of a [low-rank penalty](crate::solve::Penalty::low_rank).
///
/// Each matrix has the pixels of one block as its rows, and the frames as its columns. An axis that is neither the series' nor one of
/// space holds separate series, such as slices.
///
/// ```
/// use larmor::ops::LowRank;
/// // For arrays with the axes time, y, x.
/// let global = LowRank::new(0, &[1, 2]);
/// let local = LowRank::new(0, &[1, 2]).block(8);
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct LowRank {
    series: usize,
    space: Vec<usize>,
    side: usize,
}

impl LowRank {
    /// One matrix for the whole image, whose frames lie along the axis `series` and whose pixels lie along up to three axes of `space`.
    pub fn new(series: usize, space: &[usize]) -> Self {
        Self { series, space: space.to_vec(), side: usize::MAX }
    }

    /// Cuts the image into blocks of at most `side` pixels along each axis of space.
    ///
    /// An axis has the fewest blocks that this allows, and their lengths differ by at most 1: with a side of 8, a length of 20 is cut
    /// into 7, 7 and 6.
    pub fn block(self, side: usize) -> Self {
        Self { side, ..self }
    }

    /// Checks that the blocks have pixels, and that an array of `shape` has the axes.
    pub(crate) fn check(&self, shape: &[usize]) -> Result<()> {
        if self.side == 0 {
            return Err(Error::invalid("a block of a low-rank penalty must have a side of at least 1 pixel"));
        }
        if self.space.len() > MOST_AXES {
            let axes = self.space.len();
            return Err(Error::invalid(format!("a low-rank penalty has up to {MOST_AXES} axes of space, not {axes}")));
        }
        axis_flags(shape, &[&[self.series], &self.space[..]].concat())?;
        Ok(())
    }

    /// The pixels in the largest block of an array of `shape`, which has the axes.
    pub(crate) fn pixels(&self, shape: &[usize]) -> usize {
        self.space.iter().map(|&axis| tiling::longest_block(shape[axis], self.side)).product()
    }

    /// Thresholds the singular values of each block of `array`.
    pub(crate) fn shrink(&self, array: &mut ArrayRef<Complex32>, shrinkage: &Shrinkage) -> Result<()> {
        self.check(array.shape())?;
        if array.is_empty() {
            return Ok(());
        }
        let tiling = Tiling::new(self, array.raw().layout(), shrinkage.shifts);
        let device = Placement::of([array.raw()])?.device();
        if device.as_gpu().is_none() && cpu::takes(&tiling) {
            return cpu::shrink(&tiling, array.raw_mut(), shrinkage.threshold);
        }
        by_svd::shrink(&device, &tiling, array, shrinkage.threshold)
    }

    /// The sum of the singular values of all the blocks of `array`, without a shift.
    pub(crate) fn nuclear_norm(&self, array: &ArrayRef<Complex32>) -> Result<f32> {
        self.check(array.shape())?;
        if array.is_empty() {
            return Ok(0.0);
        }
        let tiling = Tiling::new(self, array.raw().layout(), &[]);
        by_svd::nuclear_norm(&Placement::of([array.raw()])?.device(), &tiling, array)
    }
}
