//! A batch of factorisations, as each back end is given it.

use crate::array::{Placement, RawArray, RawRef};
use crate::layout::{Layout, Loop, broadcast_shapes, merged_loops};
use crate::{Device, Error, Order, Result};

/// What is done with each matrix `A`, which has `m` rows and `n` columns. It is square, or for [`Task::Qr`] perhaps tall.
///
/// Beside `A`, the kernels work on a second matrix with as many rows. Its `e` columns are the *extra* ones: the right-hand sides, or
/// the columns of `Q` or `V`. Where those are not wanted, `e` is 0.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::ops::linalg) enum Task {
    /// The first result is `X` `[n, e]` with `A X = B`. The value is 1 if `A` is singular, and otherwise 0.
    Solve,
    /// As [`Task::Solve`], with the identity for `B`.
    Invert,
    /// The first result is the determinant, the second its sign, and the value the logarithm of its magnitude.
    Determinant,
    /// The first result is `L`. The value is 1 if `A` is not positive definite, and otherwise 0.
    Cholesky,
    /// The first result is `R` `[n, n]`, whose diagonal is real and not negative. The second is `Q` `[m, e]`.
    Qr,
    /// The second result is `V` `[n, e]`, and the values are the eigenvalues from the least up.
    Eigh,
    /// The second result is `Vᴴ` `[e, n]`, and the values are the singular ones from the greatest down. The first is `U` `[n, e]` if
    /// the problem [is large](Problem::is_large), and otherwise `A V` times the gain.
    Svd,
}

impl Task {
    /// Whether the matrix is Hermitian, so that only its lower triangle is read.
    pub fn is_hermitian(self) -> bool {
        matches!(self, Self::Cholesky | Self::Eigh)
    }

    /// Whether the method squares elements, so that the matrix must be multiplied by its gain.
    pub fn needs_gain(self) -> bool {
        matches!(self, Self::Qr | Self::Eigh | Self::Svd)
    }
}

/// A task and its operands, which may have any strides.
pub(in crate::ops::linalg) struct Problem<'a> {
    pub task: Task,
    pub device: Device,
    placement: Placement,
    pub matrices: &'a RawRef,
    /// The right-hand sides of [`Task::Solve`].
    pub right: Option<&'a RawRef>,
    /// The shape of the batch, to which those of both operands broadcast.
    pub batch_shape: Vec<usize>,
    /// The loops over the batch in row-major order, with a stride for each operand.
    pub batch: Vec<Loop>,
    /// The number of matrices.
    pub count: usize,
    pub rows: usize,
    pub columns: usize,
    pub extra_columns: usize,
}

/// The row-major results of a batch, whose meanings [`Task`] gives. One that a task does not have is empty.
pub(in crate::ops::linalg) struct Results {
    pub first: RawArray,
    pub second: RawArray,
    /// These are real, whatever the matrices are.
    pub values: RawArray,
}

impl<'a> Problem<'a> {
    /// Describes `task` for operands whose matrices have been checked. It fails if their batches do not broadcast.
    pub fn new(task: Task, matrices: &'a RawRef, right: Option<&'a RawRef>, extra_columns: usize) -> Result<Self> {
        let operands: Vec<&RawRef> = [matrices].into_iter().chain(right).collect();
        let (own_batch, &[rows, columns]) = split_matrix(matrices.shape());
        let mut batch_shape = own_batch.to_vec();
        if let Some(right) = right {
            batch_shape = broadcast_shapes(own_batch, split_matrix(right.shape()).0).map_err(|_| {
                Error::shape_mismatch("the batches of matrices and right-hand sides", matrices.shape(), right.shape())
            })?;
        }

        let mut layouts = Vec::new();
        for operand in &operands {
            let shape = [&batch_shape[..], split_matrix(operand.shape()).1].concat();
            layouts.push(operand.layout().broadcast(&shape)?);
        }
        let strides: Vec<&[isize]> = layouts.iter().map(Layout::strides).collect();
        let batch = merged_loops(&batch_shape, &strides, (0..batch_shape.len()).rev());

        let placement = Placement::of(operands)?;
        let device = placement.device();
        let count = batch_shape.iter().product();
        Ok(Self { task, device, placement, matrices, right, batch_shape, batch, count, rows, columns, extra_columns })
    }

    /// Arrays of zeros for the results, placed on the operands' device.
    pub(super) fn zeroed_results(&self) -> Result<Results> {
        let Self { rows, columns, extra_columns, .. } = *self;
        let absent: &[usize] = &[0];
        let [first, second, values]: [&[usize]; 3] = match self.task {
            Task::Solve | Task::Invert => [&[rows, extra_columns], absent, &[]],
            Task::Determinant => [&[], &[], &[]],
            Task::Cholesky => [&[rows, rows], absent, &[]],
            Task::Qr => [&[columns, columns], &[rows, extra_columns], absent],
            Task::Eigh => [absent, &[rows, extra_columns], &[rows]],
            Task::Svd => [&[rows, extra_columns], &[extra_columns, rows], &[rows]],
        };

        let zeros = |dtype, own_shape: &[usize]| {
            let layout = Layout::packed(&[&self.batch_shape[..], own_shape].concat(), Order::RowMajor)?;
            RawArray::zeros(dtype, layout, self.placement.0.clone())
        };
        let dtype = self.matrices.dtype();
        Ok(Results { first: zeros(dtype, first)?, second: zeros(dtype, second)?, values: zeros(dtype.real(), values)? })
    }
}

/// Parts the lengths or strides of an operand into those of its batch and those of its rows and columns.
pub(super) fn split_matrix<T>(per_axis: &[T]) -> (&[T], &[T; 2]) {
    per_axis.split_last_chunk().expect("the shape has been checked")
}
