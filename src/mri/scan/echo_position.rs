//! Moving the echo of a scan that has it at the edge of k-space, which makes the sign of its image alternate from pixel to pixel.
//!
//! Calibration, wavelets and users' steps all expect it in the centre. It is moved there for them, and the result is changed back.

use crate::mri::{Acquisition, Axis, AxisNames};
use crate::{Complex32, NDArray, Result};

impl Acquisition {
    /// Rolls the k-space and the mask by half along the axes on which the echo is at the edge. Returns, for x, y and z, which those were.
    pub(crate) fn centre_echo(&mut self) -> Result<[bool; 3]> {
        let alternates = std::mem::take(&mut self.internal.alternates);
        let axes = alternating_axes(&self.axes, alternates);
        if !axes.is_empty() {
            self.kspace = self.kspace.fftshift(&axes)?;
            if let Some(mask) = &mut self.mask {
                *mask = mask.fftshift(&axes)?;
            }
        }
        Ok(alternates)
    }

    /// Undoes [`Self::centre_echo`], which returned `alternates`.
    pub(crate) fn restore_echo(&mut self, alternates: [bool; 3]) -> Result<()> {
        self.internal.alternates = alternates;
        let axes = alternating_axes(&self.axes, alternates);
        if !axes.is_empty() {
            self.kspace = self.kspace.ifftshift(&axes)?;
            if let Some(mask) = &mut self.mask {
                *mask = mask.ifftshift(&axes)?;
            }
        }
        Ok(())
    }
}

/// The positions among `axes` of those of x, y and z for which `alternates` is set.
pub(crate) fn alternating_axes(axes: &AxisNames, alternates: [bool; 3]) -> Vec<usize> {
    let mut positions = Vec::new();
    for (axis, is_alternating) in [Axis::X, Axis::Y, Axis::Z].into_iter().zip(alternates) {
        if is_alternating && let Some(position) = axes.position(axis) {
            positions.push(position);
        }
    }
    positions
}

/// Turns the `image` of k-space that was rolled along `axes` into that of the k-space as it was.
pub(crate) fn restore_signs(image: &mut NDArray<Complex32>, axes: &[usize]) -> Result<()> {
    for &axis in axes {
        let len = image.shape()[axis];
        let later_axes = vec![1; image.rank() - axis - 1];
        let signs = NDArray::from_fn(crate::shape![len, later_axes], |index| [1.0f32, -1.0][(index[0] + len / 2) % 2])?;
        image.update(|image| image * &signs)?;
    }
    Ok(())
}
