//! Batched matrix products.

mod cpu;
mod gpu;
mod product;

use self::product::Product;
use crate::array::Placement;
use crate::layout::{Layout, broadcast_shapes};
use crate::{ArrayRef, DType, Error, Inexact, NDArray, Order, Result};

/// The matrix product over the last two axes, with the others broadcast as a batch: NumPy's `@`, except that a vector
/// needs a second axis.
///
/// Operands may have any strides, so one is transposed by taking a [view](crate::View::transpose).
///
/// ```
/// use larmor::{Complex32, NDArray, ops::MatMul};
/// let a = NDArray::full([5, 3], Complex32::I)?;
/// let gram = MatMul::default().conj_left().apply(&a.view().transpose()?, &a)?; // Aᴴ A
/// assert_eq!(gram.to_vec()?, [Complex32::new(5.0, 0.0); 9]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct MatMul {
    /// Whether the left operand is conjugated, and whether the right one is.
    conjugate: [bool; 2],
}

impl MatMul {
    /// Conjugates the left operand.
    pub fn conj_left(self) -> Self {
        Self { conjugate: [true, self.conjugate[1]] }
    }

    /// Conjugates the right operand.
    pub fn conj_right(self) -> Self {
        Self { conjugate: [self.conjugate[0], true] }
    }

    /// Computes the product, as a new row-major array.
    ///
    /// # Errors
    /// If the shapes are not `[.., m, k]` and `[.., k, n]` with batches that broadcast together, the operands are on
    /// different GPUs or in double precision on one, or the device fails or runs out of memory.
    pub fn apply<T: Inexact>(&self, left: &ArrayRef<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        let layout = Layout::packed(&product_shape(left.shape(), right.shape())?, Order::RowMajor)?;
        let mut output = NDArray::zeros_in(layout, Placement::of([left.raw(), right.raw()])?.0)?;
        self.apply_into(left, right, &mut output)?;
        Ok(output)
    }

    /// Writes the product to `output`, which has its shape and any strides.
    ///
    /// # Errors
    /// If `output` has another shape or is on another GPU, and in the cases that [`MatMul::apply`] lists.
    pub fn apply_into<T: Inexact>(
        &self,
        left: &ArrayRef<T>,
        right: &ArrayRef<T>,
        output: &mut ArrayRef<T>,
    ) -> Result<()> {
        let shape = product_shape(left.shape(), right.shape())?;
        if shape != output.shape() {
            return Err(Error::shape_mismatch("a matrix product and its output", &shape, output.shape()));
        }
        let device = Placement::of([left.raw(), right.raw(), output.raw()])?.device();
        if left.is_empty() || right.is_empty() {
            return output.assign(T::default());
        }

        let conjugate = self.conjugate.map(|wanted| wanted && T::DTYPE.is_complex());
        let product = Product::new(left.raw(), right.raw(), output.raw(), conjugate)?;
        match (device.as_gpu(), T::DTYPE.real()) {
            (Some(gpu), _) => gpu::run(&device, gpu, &product, output.raw_mut()),
            (None, DType::F32) => cpu::run(&product, output.raw_mut(), matrixmultiply::sgemm),
            (None, _) => cpu::run(&product, output.raw_mut(), matrixmultiply::dgemm),
        }
    }
}

impl<T: Inexact> ArrayRef<T> {
    /// The matrix product with `right`. See [`MatMul`].
    ///
    /// # Errors
    /// If the shapes are not `[.., m, k]` and `[.., k, n]`, and in the other cases that [`MatMul::apply`] lists.
    pub fn matmul(&self, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        MatMul::default().apply(self, right)
    }
}

/// The shape of the product of operands with these shapes, or an error if they do not fit.
fn product_shape(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let mismatch = || Error::shape_mismatch("a matrix product of [.., m, k] and [.., k, n]", left, right);
    let [left_batch @ .., rows, depth] = left else { return Err(mismatch()) };
    let [right_batch @ .., right_depth, columns] = right else { return Err(mismatch()) };
    if depth != right_depth {
        return Err(mismatch());
    }
    let mut shape = broadcast_shapes(left_batch, right_batch).map_err(|_| mismatch())?;
    shape.extend([*rows, *columns]);
    Ok(shape)
}
