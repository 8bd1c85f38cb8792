//! A batch's part of its scan's field map, and the transforms that have it.
//!
//! A piece is a slice, an echo or the like, and a batch is several pieces in one set of arrays.

use std::ops::Range;

use super::batch::{Batch, PIECES, SAMPLES, SPACE, TIME, narrowed};
use crate::linop::Linop;
use crate::mri::scan::field_map::OffResonance;
use crate::ops::Nufft;
use crate::{NDArray, Result, View};

/// The field map of a batch.
pub(crate) struct BatchField<'a> {
    /// The frequencies of its own pieces, with the axes of its images.
    pub hertz: View<'a, f32>,
    pub whole: &'a OffResonance,
}

impl<'a> Batch<'a> {
    /// The transform from its coil images to the samples of `nufft`, which is for its trajectory, with any off-resonance. The adjoint
    /// of that is conjugate-phase gridding.
    pub fn transform_along(&self, nufft: &Nufft) -> Result<Linop<'a>> {
        let coil_images = self.image_shape(1, self.coils());
        match &self.off_resonance {
            Some(field) => field.whole.transform(&coil_images, nufft, &field.hertz, 0..self.kspace.shape()[SAMPLES]),
            None => Linop::nufft(&coil_images, nufft),
        }
    }

    /// The transform from small coil images of some `pieces` to a list of samples, with any off-resonance. The images are
    /// pieces × coils × the size of `nufft`, and `numbers` says which of one coil's samples those of the list are.
    pub fn coarse_transform(&self, pieces: Range<usize>, nufft: &Nufft, numbers: &[u32]) -> Result<Linop<'static>> {
        let shape = [&[pieces.len(), self.coils()][..], nufft.size()].concat();
        let Some(field) = &self.off_resonance else { return Linop::nufft(&shape, nufft) };
        let hertz = field.coarse_hertz(pieces, nufft.size())?;
        field.whole.transform(&shape, nufft, &hertz, self.within_shots(numbers))
    }

    /// The [coarse transform](Self::coarse_transform) of one `piece`, whose images are coils × the size of `nufft`.
    pub fn coarse_transform_of_piece(&self, piece: usize, nufft: &Nufft, numbers: &[u32]) -> Result<Linop<'static>> {
        let shape = [&[self.coils()][..], nufft.size()].concat();
        let Some(field) = &self.off_resonance else { return Linop::nufft(&shape, nufft) };
        let hertz = field.coarse_hertz(piece..piece + 1, nufft.size())?.squeeze_axes(0)?;
        field.whole.transform(&shape, nufft, &hertz, self.within_shots(numbers))
    }

    /// The number within its shot of each sample that has one of these `numbers` among all of one coil's.
    fn within_shots(&self, numbers: &[u32]) -> impl Iterator<Item = usize> {
        let per_shot = self.kspace.shape()[SAMPLES];
        numbers.iter().map(move |&number| number as usize % per_shot)
    }
}

impl BatchField<'_> {
    /// The frequencies of some `pieces` on a coarse grid, as pieces × 1 × `size`. The frames of a series are fitted together, so they
    /// get their mean.
    fn coarse_hertz(&self, pieces: Range<usize>, size: &[usize]) -> Result<NDArray<f32>> {
        let of_pieces = narrowed(self.hertz.clone(), PIECES, pieces)?;
        let mut hertz = NDArray::from_vec(of_pieces.shape(), of_pieces.to_vec()?)?;
        for (axis, &len) in SPACE.into_iter().zip(size) {
            hertz = hertz.gather(axis, &nearest_pixels(hertz.shape()[axis], len)?)?;
        }
        hertz.mean(TIME).eval()?.squeeze_axes(1)
    }
}

/// For each pixel of an axis of `coarse` pixels, the nearest of `fine` ones across the same field of view.
fn nearest_pixels(fine: usize, coarse: usize) -> Result<NDArray<u32>> {
    NDArray::from_fn(coarse, |index| {
        let from_centre = (index[0] as f64 - (coarse / 2) as f64) * fine as f64 / coarse as f64;
        (from_centre + (fine / 2) as f64).round().clamp(0.0, (fine - 1) as f64) as u32
    })
}
