//! Convolutions that couple several images: each frequency has a Hermitian matrix in place of a weight.
//!
//! The images that are coupled are called *members*. A matrix is kept as its real *entries*: the real parts of its lower triangle, row
//! by row, and then, unless it is real, the imaginary parts of those below the diagonal.

use crate::{ArrayRef, Complex32, Device, NDArray, Result};

/// Which images a convolution couples, and what kind of matrices it has.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Coupling {
    /// The axis that has the members in the images, and the entries in the weights.
    pub axis: usize,
    pub members: usize,
    pub is_complex: bool,
}

/// Where one element of a matrix is among the entries.
#[derive(Clone, Copy)]
pub(crate) struct Element {
    pub real: usize,
    pub imaginary: usize,
    /// What the imaginary entry is multiplied by: 1 below the diagonal, -1 above it, and 0 if the element is real.
    pub sign: f32,
}

impl Coupling {
    /// How many entries a matrix has.
    pub fn entries(self) -> usize {
        if self.is_complex { self.members * self.members } else { triangle(self.members) }
    }

    /// Where the element at `row` and `column` is.
    pub fn element(self, row: usize, column: usize) -> Element {
        let greater = row.max(column);
        let lesser = row.min(column);
        let real = triangle(greater) + lesser;
        if row == column || !self.is_complex {
            return Element { real, imaginary: real, sign: 0.0 };
        }
        let imaginary = triangle(self.members) + triangle(greater - 1) + lesser;
        Element { real, imaginary, sign: if row > column { 1.0 } else { -1.0 } }
    }

    /// The whole matrices of `weights`, on `device`. Their columns are along a new first axis, and their rows along the members' axis.
    pub(super) fn unpacked(self, weights: &ArrayRef<f32>, device: &Device) -> Result<NDArray<Complex32>> {
        let mut shape = weights.shape().to_vec();
        // Entries that are all equal may have been cut to one.
        shape[self.axis] = self.entries();
        let entries = weights.view().broadcast(&shape)?;
        let entry = |number: usize| entries.clone().index_axis(self.axis, number);

        shape[self.axis] = self.members;
        let mut matrices = NDArray::zeros(crate::shape![self.members, shape])?.on(device);
        for column in 0..self.members {
            for row in 0..self.members {
                let Element { real, imaginary, sign } = self.element(row, column);
                let real = entry(real)?;
                let imaginary = entry(imaginary)?;
                let value = real.cast::<Complex32>() + imaginary.cast::<Complex32>() * Complex32::new(0.0, sign);
                matrices.view_mut().index_axis(0, column)?.index_axis(self.axis, row)?.assign(value)?;
            }
        }
        Ok(matrices)
    }

    /// Overwrites `mixed` with the product of the [unpacked](Self::unpacked) `matrices` and the members of `spectra`.
    pub(super) fn mix(
        self,
        matrices: &ArrayRef<Complex32>,
        spectra: &ArrayRef<Complex32>,
        mixed: &mut ArrayRef<Complex32>,
    ) -> Result<()> {
        let mut members_first: Vec<usize> = (0..=spectra.rank()).collect();
        members_first.swap(0, self.axis + 1);
        let members = spectra.view().insert_axis(0)?.permute(&members_first)?;
        mixed.assign((matrices * &members).sum(0))
    }
}

/// The elements on and below the diagonal of a matrix with so many `rows`.
fn triangle(rows: usize) -> usize {
    rows * (rows + 1) / 2
}
