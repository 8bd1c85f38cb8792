//! The axes and the shape of the image of non-Cartesian data.
//!
//! The axes of space take the place of the samples and the shots. All the others, such as coils and frames, stay as they are.

use super::{Axis, AxisNames};
use crate::{Error, Result};

const SPACE: [Axis; 3] = [Axis::X, Axis::Y, Axis::Z];

impl AxisNames {
    /// The axes of the image of data with these axes, whose trajectory has that many `coordinates`. Cartesian data keep theirs.
    pub(crate) fn for_image(&self, coordinates: usize) -> Self {
        if self.is_cartesian() {
            return self.clone();
        }
        let encoded = self.positions_where(Axis::is_encoded);
        // BART's data have three axes in k-space, and its images three of space, whatever the trajectory.
        let spatial_count = if encoded.len() > 2 { 3 } else { coordinates.min(3) };

        let mut axes = Vec::new();
        for (position, &axis) in self.0.iter().enumerate() {
            if position == encoded[0] {
                axes.extend_from_slice(&SPACE[..spatial_count]);
            } else if !axis.is_encoded() {
                axes.push(axis);
            }
        }
        Self(axes)
    }

    /// The shape of the coil images of non-Cartesian data that have these axes and `shape`. The images have the axes `image`, and
    /// `size` along x, y and z. A length that `size` leaves out is 1.
    pub(crate) fn image_shape(&self, shape: &[usize], image: &Self, size: &[usize]) -> Result<Vec<usize>> {
        let has_length_without_axis = size.iter().skip(image.spatial().len()).any(|&len| len != 1);
        if has_length_without_axis || size.contains(&0) {
            return Err(Error::invalid(format!("the size {size:?} does not fit an image with the axes {image}")));
        }

        let mut spatial_lengths = size.iter();
        let mut other_lengths = self.0.iter().zip(shape).filter(|(axis, _)| !axis.is_encoded()).map(|(_, len)| len);
        let mut image_shape = Vec::new();
        for axis in image.as_slice() {
            let len = if axis.is_spatial() { spatial_lengths.next() } else { other_lengths.next() };
            image_shape.push(len.copied().unwrap_or(1));
        }
        Ok(image_shape)
    }
}
