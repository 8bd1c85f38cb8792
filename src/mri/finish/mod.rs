//! The fifth step of a reconstruction: what is done to the image once it has been solved for.

use crate::mri::{Axis, Image};
use crate::ops::Axes;
use crate::{ArrayRef, Complex32, NDArray, Result};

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
