//! The fifth step of a reconstruction: what is done to the image once it has been solved for.

pub(crate) mod blank;

use crate::mri::{Axis, Image, ImageLayout};
use crate::ops::Axes;
use crate::{ArrayRef, Complex32, Device, Error, Inexact, NDArray, Result};

/// `image` without its oversampling, if its scan has a [`crop`](crate::mri::Scan::crop).
pub(crate) fn crop(mut image: Image, crop: Option<[usize; 3]>) -> Result<Image> {
    if crop.is_some() {
        let layout = ImageLayout { axes: image.axes.clone(), shape: image.values.shape().to_vec() };
        image.values = cropped(&image.values, &layout.cropped(crop).shape)?;
    }
    Ok(image)
}

/// Brings `image` to the host, and refuses it if any pixel is not finite.
pub(crate) fn finite_on_host<T: Inexact>(image: NDArray<T>) -> Result<NDArray<T>> {
    let image = image.on(&Device::cpu());
    // The FFT spreads any such value over its whole image.
    if image.is_finite().min(..).item()? == 0 {
        return Err(Error::invalid("the k-space or the maps hold NaN, infinity, or values beyond single precision"));
    }
    Ok(image)
}

/// `image` cropped or padded to `shape`. Of an odd excess, less goes before it, as in ISMRMRD's and fastMRI's own programs.
pub(crate) fn cropped(image: &ArrayRef<Complex32>, shape: &[usize]) -> Result<NDArray<Complex32>> {
    let mut kept = image.view();
    for (axis, (&own_len, &len)) in image.shape().iter().zip(shape).enumerate() {
        let start = own_len.saturating_sub(len) / 2;
        kept = kept.slice(axis, start..start + len.min(own_len))?;
    }
    kept.pad_or_crop(shape)
}

impl Image {
    /// One image from those of all the [sets of maps](crate::mri::Espirit::sets): their root sum of squares, with a `map` axis of
    /// length 1. An image without that axis becomes its magnitude.
    ///
    /// # Errors
    /// If the device fails or is out of memory.
    pub fn combine_sets(self) -> Result<Self> {
        let sets = self.axes.position(Axis::Map);
        let values = self.values.rss(Axes::keep(sets.as_slice())).cast().eval()?;
        Ok(Self { values, ..self })
    }
}
