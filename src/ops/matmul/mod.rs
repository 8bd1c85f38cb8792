//! Batched matrix products.

mod cpu;
mod factors;
mod gpu;
mod product;

pub(super) use self::factors::Factors;
use self::product::Product;
use crate::array::{Placement, RawArray, RawRef};
use crate::layout::Layout;
use crate::{ArrayRef, DType, Error, Inexact, NDArray, Order, Result};

/// The matrix product over the last two axes, with the others broadcast as a batch: NumPy's `@`. A vector is a row on the
/// left and a column on the right, and the result lacks that axis. Integers have [`linalg::matmul`](super::linalg::matmul).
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
    /// If the shapes are not `[.., m, k]` or `[k]`, and `[.., k, n]` or `[k]`, with batches that broadcast together, the operands are
    /// on different GPUs or in double precision on one, or the device fails or runs out of memory.
    pub fn apply<T: Inexact>(&self, left: &ArrayRef<T>, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        self.product(left.raw(), right.raw()).map(NDArray::from_raw)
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
        let factors = Factors::new(left.raw(), right.raw())?;
        if factors.product_shape != output.shape() {
            return Err(Error::shape_mismatch(
                "a matrix product and its output",
                &factors.product_shape,
                output.shape(),
            ));
        }
        if left.is_empty() || right.is_empty() {
            Placement::of([left.raw(), right.raw(), output.raw()])?;
            return output.assign(T::default());
        }
        self.multiply(&factors, output.raw_mut())
    }

    /// The product of real or complex operands of one type, as a new row-major array.
    pub(super) fn product(&self, left: &RawRef, right: &RawRef) -> Result<RawArray> {
        let factors = Factors::new(left, right)?;
        let layout = Layout::packed(&factors.product_shape, Order::RowMajor)?;
        let mut output = RawArray::zeros(left.dtype(), layout, Placement::of([left, right])?.0)?;
        if left.layout().len() > 0 && right.layout().len() > 0 {
            self.multiply(&factors, &mut output)?;
        }
        Ok(output)
    }

    /// Overwrites `output`, which has the shape of the product, for `factors` that are not empty.
    fn multiply(&self, factors: &Factors, output: &mut RawRef) -> Result<()> {
        let device = Placement::of([&*factors.left, &*factors.right, &*output])?.device();
        let dtype = output.dtype();
        let mut output = output.view_mut();
        if factors.product_shape != factors.matrix_shape {
            // This puts back the axes of length 1 that vectors lack.
            output = output.relayout(|layout| layout.reshape(&factors.matrix_shape, Order::RowMajor))?;
        }

        let conjugate = self.conjugate.map(|wanted| wanted && dtype.is_complex());
        let product = Product::new(&factors.left, &factors.right, &output, conjugate)?;
        match (device.as_gpu(), dtype.real()) {
            (Some(gpu), _) => gpu::run(&device, gpu, &product, &mut output),
            (None, DType::F32) => cpu::run(&product, &mut output, matrixmultiply::sgemm),
            (None, _) => cpu::run(&product, &mut output, matrixmultiply::dgemm),
        }
    }
}

impl<T: Inexact> ArrayRef<T> {
    /// The matrix product with `right`. See [`MatMul`].
    ///
    /// # Errors
    /// If the shapes are not `[.., m, k]` or `[k]`, and `[.., k, n]` or `[k]`, and in the other cases that [`MatMul::apply`] lists.
    pub fn matmul(&self, right: &ArrayRef<T>) -> Result<NDArray<T>> {
        MatMul::default().apply(self, right)
    }
}
