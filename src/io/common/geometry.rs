//! Where an image's voxels are.

/// NIfTI's code for coordinates that are the scanner's.
const SCANNER: i32 = 1;

/// The size and the place of an image's voxels, as NIfTI keeps them.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[must_use]
pub struct Geometry {
    /// The step along each axis: millimetres for the first three, and seconds for the fourth. It ends with those of
    /// space if the time step is not known, and a file that is written with it then states none.
    pub voxel_size: Vec<f64>,
    /// The rows that take `[i, j, k, 1]` to millimetres towards the subject's right, front and head.
    pub affine: Option<[[f64; 4]; 3]>,
    /// NIfTI's code for whose coordinates the affine gives, such as an atlas's.
    pub(crate) space: i32,
    /// The fourth step of the file that this was read from, if the file does not say that it is a time.
    pub(crate) untimed_step: Option<UntimedStep>,
}

/// A step in other units than time, or in none.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct UntimedStep {
    pub step: f64,
    /// NIfTI's code, such as that for hertz. It is 0 for unknown units.
    pub units: u8,
}

impl Geometry {
    /// Voxels of a known size and no known orientation. Further axes of space have steps of 1.
    pub fn new(voxel_size: &[f64]) -> Self {
        Self { voxel_size: voxel_size.to_vec(), affine: None, space: SCANNER, untimed_step: None }
    }

    /// Adds the position and the orientation.
    pub fn with_affine(self, affine: [[f64; 4]; 3]) -> Self {
        Self { affine: Some(affine), ..self }
    }
}
