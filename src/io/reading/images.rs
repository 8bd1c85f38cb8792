//! A variable as a series of images, each made of its leading axes, as MATLAB programs keep coils and frames.

use super::variable::Variable;
use crate::layout::element_count;
use crate::{ArrayRef, Element, Error, NDArray, Order, Result};

/// How a variable divides into images.
struct ImageCounts {
    images: usize,
    elements_each: usize,
}

impl Variable {
    /// An array with the shape of the first `rank` axes, filled from element number `offset` on. Elements count as in
    /// MATLAB, with the first index fastest, but from 0.
    ///
    /// With `kspace` of 160 × 160 × 8 × 20, `read_image(2, 160 * 160 * (8 * frame + coil))` is one coil of one frame.
    ///
    /// # Errors
    /// If the variable has fewer than `rank` axes, the image would run past its end, or [`read`](Self::read) fails.
    pub fn read_image<T: Element>(&self, rank: usize, offset: usize) -> Result<NDArray<T>> {
        let counts = self.image_counts(rank)?;
        let len = counts.elements_each;
        let total = len * counts.images;
        if offset > total || len > total - offset {
            let shape = self.shape();
            return Err(self.refusal(format!("of shape {shape:?} has no {len} elements from offset {offset}")));
        }

        let number = offset.checked_div(len).unwrap_or(0);
        let skipped = offset.checked_rem(len).unwrap_or(0);
        let first = self.image(rank, number)?.read::<T>()?;
        if skipped == 0 {
            return Ok(first);
        }
        let second = self.image(rank, number + 1)?.read::<T>()?;
        let both = first.host()?.iter_in(Order::ColumnMajor).chain(second.host()?.iter_in(Order::ColumnMajor));
        NDArray::from_vec((first.shape(), Order::ColumnMajor), both.skip(skipped).take(len).collect())
    }

    /// The images made of the first `rank` axes, with the next axis changing fastest. None is read until it is asked for.
    ///
    /// # Errors
    /// If the variable has fewer than `rank` axes, or the number of its elements overflows.
    pub fn images(&self, rank: usize) -> Result<impl ExactSizeIterator<Item = Self> + Send + use<>> {
        let whole = self.clone();
        let count = self.image_counts(rank)?.images;
        Ok((0..count).map(move |number| whole.image(rank, number).expect("the number is in range")))
    }

    /// Counts the images that are made of the first `rank` axes, and their elements.
    fn image_counts(&self, rank: usize) -> Result<ImageCounts> {
        let Some((image, series)) = self.shape().split_at_checked(rank) else {
            return Err(self.refusal(format!("of shape {:?} has no {rank} leading axes", self.shape())));
        };
        element_count::<usize>(self.shape())?;
        Ok(ImageCounts { elements_each: element_count(image)?, images: element_count(series)? })
    }

    /// Image number `number` of those that are made of the first `rank` axes.
    fn image(&self, rank: usize, mut number: usize) -> Result<Self> {
        let mut image = self.clone();
        for &len in &self.shape()[rank..] {
            image = image.index_axis(rank, number % len.max(1))?;
            number /= len.max(1);
        }
        Ok(image)
    }
}

/// Joins `images` into one column-major array on the host, with their axes and then `series`. This undoes
/// [`Variable::images`].
///
/// # Errors
/// If there are no images or not as many as `series` needs, their shapes differ, one cannot be downloaded, or the
/// result does not fit in memory.
///
/// # Examples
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
    if images.is_empty() || element_count(series).ok() != Some(images.len()) {
        return Err(Error::invalid(format!("{} images do not make a series of shape {series:?}", images.len())));
    }
    let first = images[0];
    if let Some(other) = images.iter().find(|image| image.shape() != first.shape()) {
        return Err(Error::shape_mismatch("the images of a series", first.shape(), other.shape()));
    }

    let mut whole = NDArray::zeros(([first.shape(), series].concat(), Order::ColumnMajor))?;
    for (slot, image) in whole.host_mut()?.storage().chunks_mut(first.len().max(1)).zip(&images) {
        bytemuck::cast_slice_mut::<T, u8>(slot)
            .copy_from_slice(image.raw().packed_on_host(Order::ColumnMajor)?.packed_bytes()?);
    }
    Ok(whole)
}
