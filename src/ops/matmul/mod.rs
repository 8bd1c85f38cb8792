//! Batched matrix products.

mod cpu;
mod gpu;

use crate::array::{Placement, RawRef};
use crate::layout::{Layout, Loop, broadcast_shapes, merged_loops};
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
    conjugate: [bool; 2],
}

/// `rows × depth` times `depth × columns`, for each iteration of `batch`.
struct Product<'a> {
    left: &'a RawRef,
    right: &'a RawRef,
    /// Of the left operand, the right one and the output: between rows and between columns.
    strides: [[isize; 2]; 3],
    /// With the strides of the left operand, the right one and the output.
    batch: Vec<Loop>,
    rows: usize,
    columns: usize,
    depth: usize,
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

    /// The product, as a new row-major array.
    pub fn apply<T: Inexact>(&self, left: &ArrayRef<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        let layout = Layout::packed(&product_shape(left.shape(), right.shape())?, Order::RowMajor)?;
        let mut output = NDArray::zeros_in(layout, Placement::of([left.raw(), right.raw()])?.0)?;
        self.apply_into(left, right, &mut output)?;
        Ok(output)
    }

    /// Writes the product to `output`, which has its shape and any strides.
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
        let product = Product::new(left.raw(), right.raw(), output.raw())?;
        match (device.as_gpu(), T::DTYPE.real()) {
            (Some(gpu), _) => gpu::run(&device, gpu, &product, output.raw_mut(), conjugate),
            (None, DType::F32) => cpu::run(&product, output.raw_mut(), conjugate, matrixmultiply::sgemm),
            (None, _) => cpu::run(&product, output.raw_mut(), conjugate, matrixmultiply::dgemm),
        }
    }
}

impl<T: Inexact> ArrayRef<T> {
    /// The matrix product with `right`. See [`MatMul`].
    pub fn matmul(&self, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        MatMul::default().apply(self, right)
    }
}

fn product_shape(left: &[usize], right: &[usize]) -> Result<Vec<usize>> {
    let mismatch = || Error::shape_mismatch("a matrix product of [.., m, k] and [.., k, n]", left, right);
    match (left, right) {
        ([left_batch @ .., rows, depth], [right_batch @ .., other_depth, columns]) if depth == other_depth => {
            Ok([&broadcast_shapes(left_batch, right_batch).map_err(|_| mismatch())?[..], &[*rows, *columns]].concat())
        }
        _ => Err(mismatch()),
    }
}

impl<'a> Product<'a> {
    fn new(left: &'a RawRef, right: &'a RawRef, output: &RawRef) -> Result<Self> {
        let arrays = [left, right, output];
        let (batch_shape, &[rows, columns]) = output.shape().split_last_chunk().expect("the shape has been checked");
        let with_batch = |array: &RawRef| {
            array.layout().broadcast(&[batch_shape, &array.shape()[array.shape().len() - 2..]].concat())
        };
        let layouts = arrays.into_iter().map(with_batch).collect::<Result<Vec<_>>>()?;
        let strides: Vec<&[isize]> = layouts.iter().map(Layout::strides).collect();
        let batch = merged_loops(batch_shape, &strides, (0..batch_shape.len()).rev());
        let strides = arrays.map(|array| *array.layout().strides().last_chunk().expect("the shape has been checked"));
        Ok(Self { left, right, strides, batch, rows, columns, depth: layouts[0].shape()[batch_shape.len() + 1] })
    }
}
