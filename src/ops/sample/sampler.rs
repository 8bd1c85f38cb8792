//! The settings of a sampler: its interpolation and its border.

use crate::ops::Border;

/// How values between pixels are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Filter {
    Nearest,
    Linear,
    /// Linear interpolation by a GPU's texture units.
    Hardware,
}

/// How an image is read between and beyond its pixels.
///
/// One to three `axes` of an array are the image, and the others a batch. Coordinates are in pixels, with pixel `i` at
/// `i`, and follow the order of `axes`. A coordinate that is not finite reads 0.
///
/// On a GPU, an array whose [texture](crate::ArrayRef::upload_texture) is current and runs along `axes` is read through
/// it. Any other is read from its buffer, which gives the same values and spares an array that is read once a copy.
///
/// ```
/// use larmor::{NDArray, ops::{Border, Sampler}};
/// let image = NDArray::from_vec([2, 2], vec![0.0f32, 1.0, 2.0, 3.0])?;
/// let points = NDArray::from_vec([2, 2], vec![0.5, 0.5, 1.0, 1.5])?;
/// assert_eq!(Sampler::linear().border(Border::Zero).sample(&image, &[0, 1], &points)?.to_vec()?, [1.5, 1.5]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Sampler {
    pub(super) filter: Filter,
    pub(super) border: Border,
}

impl Sampler {
    /// Takes the nearest pixel, and the later of two that are equally near.
    pub fn nearest() -> Self {
        Self { filter: Filter::Nearest, border: Border::Clamp }
    }

    /// Linear interpolation along each axis, with weights in full precision.
    pub fn linear() -> Self {
        Self { filter: Filter::Linear, border: Border::Clamp }
    }

    /// Linear interpolation by a GPU's texture units, whose weights may have only 8 bits. On the CPU it is
    /// [`linear`](Self::linear).
    ///
    /// The image must be a whole array whose fastest axes are the 2 or 3 that are sampled, with a batch only beside 2,
    /// and the GPU must be able to filter `f32`. It has no exact adjoint.
    pub fn hardware_linear() -> Self {
        Self { filter: Filter::Hardware, border: Border::Clamp }
    }

    /// Sets the border, which is otherwise [`Border::Clamp`].
    pub fn border(self, border: Border) -> Self {
        Self { border, ..self }
    }
}
