//! The leading eigenvectors of many small Hermitian matrices, by the power method with Gram-Schmidt orthogonalisation.
//!
//! The plain power method fails where a matrix has low rank, or where a start is unlucky. So both back ends do this:
//!
//! 1. Scale the matrix to a trace of 1, which keeps squares in range, and add a small shift to its diagonal. A vector that the matrix
//!    would take to 0 then stays as it is, rather than turning into rounding errors.
//! 2. Make the start orthogonal to the earlier eigenvectors. If nothing is left, take the axis of the greatest diagonal element
//!    that those leave.
//! 3. Halfway, compare the eigenvalue with that element, which the greatest eigenvalue is never below. If at its present pace it
//!    would not get there, the start had no share of the wanted vector: go on from that axis.

mod cpu;
mod gpu;
mod lanes;
mod problem;

use self::problem::Problem;
use crate::array::Placement;
use crate::error::check_limit;
use crate::layout::Layout;
use crate::{ArrayRef, Complex32, Error, NDArray, Order, Result, View};

/// The largest matrix. A GPU gives each row a thread of one workgroup.
const MOST_ROWS: u64 = 256;

/// The greatest eigenvalues `[batch, k]` and their unit eigenvectors `[batch, k, n]`, of Hermitian `matrices`
/// `[batch, n, n]` without negative eigenvalues, for `n` up to 256.
///
/// Each comes from `iterations` of the power method from its row of `starts` `[k, n]`, kept orthogonal to those before
/// it. Its phase, and its choice among equal eigenvalues, follow from that start, so they vary smoothly where the
/// matrices do. `starts` may also be `[runs, k, n]`, which divides the batch into that many equal runs, each with its
/// own starts.
///
/// The vectors are orthonormal whatever the rank of a matrix. A start that is 0 or repeats an earlier one is replaced,
/// and so is one that leads to an eigenvalue which the diagonal shows not to be the greatest. Random starts suit any
/// matrix. Eigenvalues are resolved to about 10⁻⁶ of the trace.
///
/// # Errors
/// If the shapes are not as described, `k` is above `n`, `n` is above 256, or the runs do not divide the batch evenly.
/// Also if the two arrays are on different GPUs, or the device fails or runs out of memory.
///
/// ```
/// use larmor::{Complex32, NDArray, ops::leading_eigenpairs};
/// let matrix = NDArray::from_vec([1, 2, 2], [2.0, 1.0, 1.0, 2.0].map(Complex32::from).to_vec())?;
/// let start = NDArray::from_vec([1, 2], vec![Complex32::ONE, Complex32::ZERO])?;
/// assert!((leading_eigenpairs(&matrix, &start, 20)?.0.item()? - 3.0).abs() < 1e-5);
/// # Ok::<(), larmor::Error>(())
/// ```
pub fn leading_eigenpairs(
    matrices: &ArrayRef<Complex32>,
    starts: &ArrayRef<Complex32>,
    iterations: usize,
) -> Result<(NDArray<f32>, NDArray<Complex32>)> {
    let Some(Sizes { count, rows, wanted, runs }) = Sizes::of(matrices.shape(), starts.shape()) else {
        return Err(Error::shape_mismatch(
            "matrices [batch, n, n] and at most n starts [k, n]",
            matrices.shape(),
            starts.shape(),
        ));
    };
    check_limit("the number of rows of a matrix in a batch", rows as u64, MOST_ROWS)?;

    let placement = Placement::of([matrices.raw(), starts.raw()])?;
    let mut values = NDArray::zeros_in(Layout::packed(&[count, wanted], Order::RowMajor)?, placement.0.clone())?;
    let mut vectors = NDArray::zeros_in(Layout::packed(&[count, wanted, rows], Order::RowMajor)?, placement.0.clone())?;
    let matrices = row_major(matrices)?;
    let starts = row_major(starts)?;
    let device = placement.device();
    if vectors.is_empty() {
        return Ok((values, vectors));
    }

    let mut problem = Problem {
        matrices: matrices.raw(),
        starts: starts.raw(),
        values: values.raw_mut(),
        vectors: vectors.raw_mut(),
        count,
        matrices_per_start: count / runs,
        rows,
        wanted,
        iterations: iterations.max(1),
    };
    match device.as_gpu() {
        Some(gpu) => gpu::run(&device, gpu, &mut problem)?,
        None => cpu::run(&mut problem)?,
    }
    Ok((values, vectors))
}

/// The lengths that the shapes of the operands give.
struct Sizes {
    /// The matrices in the batch.
    count: usize,
    rows: usize,
    /// The eigenpairs of each matrix.
    wanted: usize,
    /// The equal parts of the batch that each have their own starts.
    runs: usize,
}

impl Sizes {
    /// Reads the sizes from the two shapes, or gives `None` if those do not fit each other.
    fn of(matrices: &[usize], starts: &[usize]) -> Option<Self> {
        let &[count, rows, columns] = matrices else { return None };
        let [runs, wanted, start_len] = match *starts {
            [wanted, len] => [1, wanted, len],
            [runs, wanted, len] if runs > 0 => [runs, wanted, len],
            _ => return None,
        };
        let fit = columns == rows && start_len == rows && wanted <= rows && count.is_multiple_of(runs);
        fit.then_some(Self { count, rows, wanted, runs })
    }
}

/// `array` itself if it is row-major without gaps, and otherwise a copy that is.
fn row_major(array: &ArrayRef<Complex32>) -> Result<View<'_, Complex32>> {
    if array.is_packed(Order::RowMajor) {
        return Ok(array.view());
    }
    Ok(array.to_order(Order::RowMajor)?.into())
}
