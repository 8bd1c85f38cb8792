//! A matrix along one axis of an array.

use super::{Array, Direction, Kind, Linop};
use crate::layout::check_axis;
use crate::ops::MatMul;
use crate::{ArrayRef, Complex32, Device, Element, Error, NDArray, Order, Result, linalg};

/// The product of a matrix with each line of an array along one axis.
pub(super) struct Matrix {
    /// The output's length on that axis × the input's.
    pub values: NDArray<Complex32>,
    pub axis: usize,
}

impl Linop<'_> {
    /// Multiplies each line along `axis` of arrays of `shape` by a copy of `matrix`, which is real or complex:
    /// `output[.., i, ..] = Σ matrix[i, j] input[.., j, ..]`. That mixes coils, or takes the coefficients of a basis to their series.
    ///
    /// ```
    /// use larmor::{Complex32, NDArray, linop::Linop};
    /// let constant_and_ramp = NDArray::from_fn([5, 2], |index| (index[0] as f32).powi(index[1] as i32))?;
    /// let to_series = Linop::matrix(&[2, 8, 6], 0, &constant_and_ramp)?;
    /// let series = to_series.apply(&NDArray::full([2, 8, 6], Complex32::ONE)?)?;
    /// assert_eq!(series.shape(), [5, 8, 6]);
    /// assert_eq!(series.host()?[[3, 0, 0]].re, 4.0);
    /// # Ok::<(), larmor::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `shape` has no `axis`, or `matrix` does not have two axes, with a column for each index of that one.
    pub fn matrix<T: Element>(shape: &[usize], axis: usize, matrix: &ArrayRef<T>) -> Result<Self> {
        let columns = check_axis(shape, axis)?;
        if matrix.rank() != 2 || matrix.shape()[1] != columns {
            return Err(Error::invalid(format!(
                "a matrix along axis {axis} of the shape {shape:?} needs rows × {columns} elements, and its shape is {:?}",
                matrix.shape()
            )));
        }
        let values = matrix.cast::<Complex32>().eval()?;
        let mut output_shape = shape.to_vec();
        output_shape[axis] = matrix.shape()[0];
        Ok(Self::of_kind(shape, &output_shape, Kind::Matrix(Matrix { values, axis })))
    }
}

impl Matrix {
    /// Overwrites `to` with the product of `from` and the matrix, or its conjugate transpose.
    pub fn run(&self, from: &Array, to: &mut Array, direction: Direction) -> Result<()> {
        // Each line becomes a column. The columns of one product lie along the axis that is fastest in memory, and the rest is a batch.
        let mut sequence: Vec<usize> = (0..from.rank()).filter(|&axis| axis != self.axis).collect();
        sequence.sort_by_key(|&axis| (from.shape()[axis] > 1, std::cmp::Reverse(from.strides()[axis].abs())));
        sequence.insert(sequence.len().saturating_sub(1), self.axis);
        let columns = from.view().permute(&sequence)?;
        let mut results = to.view_mut().permute(&sequence)?;
        match direction {
            Direction::Forward => MatMul::default().apply_into(&self.values, &columns, &mut results),
            Direction::Adjoint => {
                MatMul::default().conj_left().apply_into(&self.values.view().transpose()?, &columns, &mut results)
            }
        }
    }

    /// The matrix's conjugate transpose times itself.
    pub fn gram(&self) -> Result<NDArray<Complex32>> {
        MatMul::default().conj_left().apply(&self.values.view().transpose()?, &self.values)
    }

    /// The most that the matrix makes any line's norm grow, which is its greatest singular value.
    pub fn norm(&self) -> Result<f32> {
        if self.values.is_empty() {
            return Ok(0.0);
        }
        linalg::svdvals(&self.values.to_order(Order::RowMajor)?.on(&Device::cpu()))?.max(..).item()
    }
}
