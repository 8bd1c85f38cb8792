//! Putting the named axes of an array into another order, without moving its elements.
//!
//! The array is permuted so that the axes that it keeps are in the wanted order. A reshape then adds and drops axes of length 1.

use super::{Axis, AxisNames};
use crate::{Element, Error, Result, View};

impl AxisNames {
    /// Gives `array`, which has these axes, the axes `wanted` instead. One that it lacks is added with length 1.
    ///
    /// # Errors
    /// If the array does not have one axis for each of these names, or one that is not wanted has a length other than 1.
    pub fn arrange<'a, T: Element>(&self, array: View<'a, T>, wanted: &[Axis]) -> Result<View<'a, T>> {
        let (permutation, shape) = self.arrangement(array.shape(), wanted)?;
        array.permute(&permutation)?.reshape(shape)
    }

    /// The permutation, and then the new shape, that give an array of `shape` with these axes the axes `wanted`.
    pub(crate) fn arrangement(&self, shape: &[usize], wanted: &[Axis]) -> Result<(Vec<usize>, Vec<usize>)> {
        let misfit = || {
            let wanted = Self::listed(wanted);
            Error::invalid(format!("shape {shape:?} with axes {self} does not fit the axes {wanted}"))
        };
        if shape.len() != self.0.len() {
            return Err(misfit());
        }

        // Several axes may have no name. Taking the first that is still unused keeps those in their order.
        let mut permutation = Vec::new();
        let mut new_shape = Vec::new();
        for &name in wanted {
            match (0..shape.len()).find(|axis| self.0[*axis] == name && !permutation.contains(axis)) {
                Some(axis) => {
                    permutation.push(axis);
                    new_shape.push(shape[axis]);
                }
                None => new_shape.push(1),
            }
        }

        let dropped: Vec<usize> = (0..shape.len()).filter(|axis| !permutation.contains(axis)).collect();
        if dropped.iter().any(|&axis| shape[axis] != 1) {
            return Err(misfit());
        }
        permutation.extend(dropped);
        Ok((permutation, new_shape))
    }
}
