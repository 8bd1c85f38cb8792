//! A variable as a series of images, each made of its leading axes, as MATLAB programs keep coils and frames.

use super::Variable;
use crate::Order::ColumnMajor;
use crate::layout::element_count;
use crate::{ArrayRef, Element, Error, NDArray, Result};

impl Variable {
    /// An array with the shape of the first `rank` axes, filled from element number `offset` on. Elements count as in
    /// MATLAB, with the first index fastest, but from 0.
    ///
    /// With `kspace` of 160 × 160 × 8 × 20, `read_image(2, 160 * 160 * (8 * frame + coil))` is one coil of one frame.
    pub fn read_image<T: Element>(&self, rank: usize, offset: usize) -> Result<NDArray<T>> {
        let (len, count) = self.image_counts(rank)?;
        if offset > len * count || len > len * count - offset {
            let shape = self.shape();
            return Err(self.refusal(format!("of shape {shape:?} has no {len} elements from offset {offset}")));
        }
        let (number, skipped) = (offset.checked_div(len).unwrap_or(0), offset.checked_rem(len).unwrap_or(0));
        let first = self.image(rank, number)?.read::<T>()?;
        if skipped == 0 {
            return Ok(first);
        }
        let second = self.image(rank, number + 1)?.read::<T>()?;
        let both = first.host()?.iter_in(ColumnMajor).chain(second.host()?.iter_in(ColumnMajor));
        NDArray::from_vec((first.shape(), ColumnMajor), both.skip(skipped).take(len).collect())
    }

    /// The images made of the first `rank` axes, with the next axis changing fastest. None is read until it is asked for.
    pub fn images(&self, rank: usize) -> Result<impl ExactSizeIterator<Item = Self> + Send + use<>> {
        let (whole, (_, count)) = (self.clone(), self.image_counts(rank)?);
        Ok((0..count).map(move |number| whole.image(rank, number).expect("the number is in range")))
    }

    /// The elements in an image, and the number of images.
    fn image_counts(&self, rank: usize) -> Result<(usize, usize)> {
        let Some((image, series)) = self.shape().split_at_checked(rank) else {
            return Err(self.refusal(format!("of shape {:?} has no {rank} leading axes", self.shape())));
        };
        element_count::<usize>(self.shape())?;
        Ok((element_count(image)?, element_count(series)?))
    }

    fn image(&self, rank: usize, mut number: usize) -> Result<Self> {
        self.shape()[rank..].iter().try_fold(self.clone(), |variable, &len| {
            let index = number % len.max(1);
            number /= len.max(1);
            variable.index_axis(rank, index)
        })
    }
}

/// The reverse of [`Variable::images`]: one column-major array with the images' axes and then `series`, on the host.
///
/// ```
/// use larmor::{NDArray, io};
/// let frames = [NDArray::full([4, 3], 1.0f32)?, NDArray::full([4, 3], 2.0)?];
/// let cine = io::assemble_images(frames.iter().map(|frame| &**frame), &[2])?;
/// assert_eq!((cine.shape(), cine.host()?[[3, 2, 1]]), (&[4, 3, 2][..], 2.0));
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn assemble_images<'a, T: Element>(
    images: impl IntoIterator<Item = &'a ArrayRef<T>>,
    series: &[usize],
) -> Result<NDArray<T>> {
    let images: Vec<_> = images.into_iter().collect();
    let Some(first) = images.first().filter(|_| element_count(series).ok() == Some(images.len())) else {
        return Err(Error::invalid(format!("{} images do not make a series of shape {series:?}", images.len())));
    };
    if let Some(other) = images.iter().find(|image| image.shape() != first.shape()) {
        return Err(Error::shape_mismatch("the images of a series", first.shape(), other.shape()));
    }
    let mut whole = NDArray::zeros(([first.shape(), series].concat(), ColumnMajor))?;
    for (slot, image) in whole.host_mut()?.storage().chunks_mut(first.len().max(1)).zip(&images) {
        bytemuck::cast_slice_mut::<T, u8>(slot)
            .copy_from_slice(image.raw().packed_on_host(ColumnMajor)?.packed_bytes()?);
    }
    Ok(whole)
}
