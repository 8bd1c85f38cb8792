//! The axes and the shape of a scan's images.

use crate::mri::{Axis, AxisNames};

/// The axes of an image, or of the images of all the coils, with their lengths.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImageLayout {
    /// What each axis is.
    pub axes: AxisNames,
    /// How long each axis is.
    pub shape: Vec<usize>,
}

impl ImageLayout {
    /// The length of `axis`, which is 1 if there is no such axis.
    pub fn len_of(&self, axis: Axis) -> usize {
        self.axes.len_of(axis, &self.shape)
    }

    /// Where those of the axes x, y and z are that are longer than 1, in ascending order.
    pub fn space(&self) -> Vec<usize> {
        self.axes.spatial().into_iter().filter(|&axis| self.shape[axis] > 1).collect()
    }

    /// The lengths in x, y and z.
    pub(crate) fn size(&self) -> [usize; 3] {
        [Axis::X, Axis::Y, Axis::Z].map(|axis| self.len_of(axis))
    }

    /// The layout in which `axis`, if there is one, has the length `len`.
    pub(crate) fn with_len(mut self, axis: Axis, len: usize) -> Self {
        if let Some(position) = self.axes.position(axis) {
            self.shape[position] = len;
        }
        self
    }

    /// The layout after cropping or padding to a scan's [`crop`](super::description::Scan::crop), if it has one.
    pub(crate) fn cropped(mut self, crop: Option<[usize; 3]>) -> Self {
        let Some(size) = crop else { return self };
        for (axis, len) in [Axis::X, Axis::Y, Axis::Z].into_iter().zip(size) {
            self = self.with_len(axis, len.max(1));
        }
        self
    }
}
