//! The leading eigenvectors of many small Hermitian matrices.
//!
//! The plain power method fails where a matrix has low rank, or where a start is unlucky. So both back ends do this:
//!
//! 1. Scale the matrix to a trace of 1, which keeps squares in range, and add [`SHIFT`] to its diagonal. A vector that the matrix
//!    would take to 0 then stays as it is, rather than turning into rounding errors.
//! 2. Make the start orthogonal to the earlier eigenvectors. If nothing is left, take the axis of the greatest diagonal element
//!    that those leave.
//! 3. Halfway, compare the eigenvalue with that element, which the greatest eigenvalue is never below. If at its present pace it
//!    would not get there, the start had no share of the wanted vector: go on from that axis.

mod cpu;
mod gpu;

use crate::array::{Placement, RawRef};
use crate::error::check_limit;
use crate::layout::Layout;
use crate::{ArrayRef, Complex32, Error, NDArray, Order, Result, View};

/// A GPU gives each row a thread of one workgroup.
const MOST_ROWS: u64 = 256;
/// Well above the rounding errors of a matrix whose trace is 1.
const SHIFT: f32 = 1e-6;
/// An eigenvalue below this share of the trace is rounding, and is given as 0.
const RESOLUTION: f32 = 1e-9;
/// What must be left of a start, whose parts add up to 1, for it to be more than rounding.
const LEAST_START: f32 = 1e-5;
/// An axis that replaces a vector takes the phase of that vector's element, if the element is at least this large.
const LEAST_FOR_PHASE: f32 = 1e-3;
/// The share of the trace by which an eigenvalue must fall short to be given up.
const MARGIN: f32 = 1e-5;
/// The least number that is divided by.
const SMALLEST: f32 = 1e-37;

/// Row-major arrays without gaps.
struct Problem<'a> {
    matrices: &'a RawRef,
    starts: &'a RawRef,
    values: &'a mut RawRef,
    vectors: &'a mut RawRef,
    count: usize,
    /// How many matrices in a row share their starts.
    matrices_per_start: usize,
    rows: usize,
    wanted: usize,
    iterations: usize,
}

impl Problem<'_> {
    /// The iteration after which the eigenvalue is checked. It needs one before it for the pace, and one after it.
    fn check_at(&self) -> usize {
        if self.iterations >= 3 { self.iterations / 2 } else { self.iterations }
    }
}

/// The greatest eigenvalues `[batch, k]` and their unit eigenvectors `[batch, k, n]`, of Hermitian `matrices`
/// `[batch, n, n]` without negative eigenvalues, for `n` up to 256.
///
/// Each comes from `iterations` of the power method from its row of `starts` `[k, n]`, kept orthogonal to those before it. Its
/// phase, and its choice among equal eigenvalues, follow from that start, so they vary smoothly where the matrices do.
/// `starts` may also be `[runs, k, n]`, which divides the batch into that many equal runs, each with its own starts.
///
/// The vectors are orthonormal whatever the rank of a matrix. A start that is 0 or repeats an earlier one is replaced, and so is
/// one that leads to an eigenvalue which the diagonal shows not to be the greatest. Random starts suit any matrix.
/// Eigenvalues are resolved to about 10⁻⁶ of the trace.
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
    let (runs, starts_of_run) = match starts.shape() {
        [runs, of_run @ ..] if *runs > 0 && of_run.len() == 2 => (*runs, of_run),
        shape => (1, shape),
    };
    let (count, rows, wanted) = match (matrices.shape(), starts_of_run) {
        (&[count, rows, columns], &[wanted, len])
            if rows == columns && len == rows && wanted <= rows && count % runs == 0 =>
        {
            (count, rows, wanted)
        }
        _ => {
            return Err(Error::shape_mismatch(
                "matrices [batch, n, n] and at most n starts [k, n]",
                matrices.shape(),
                starts.shape(),
            ));
        }
    };
    check_limit("the number of rows of a matrix in a batch", rows as u64, MOST_ROWS)?;
    let placement = Placement::of([matrices.raw(), starts.raw()])?;
    let mut values = NDArray::zeros_in(Layout::packed(&[count, wanted], Order::RowMajor)?, placement.0.clone())?;
    let mut vectors = NDArray::zeros_in(Layout::packed(&[count, wanted, rows], Order::RowMajor)?, placement.0.clone())?;
    let matrices = row_major(matrices)?;
    let starts = row_major(starts)?;
    let device = placement.device();
    let is_empty = vectors.is_empty();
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
        _ if is_empty => {}
        Some(gpu) => gpu::run(&device, gpu, &mut problem)?,
        None => cpu::run(&mut problem)?,
    }
    Ok((values, vectors))
}

/// `array` itself if it is row-major without gaps, and otherwise a copy that is.
fn row_major(array: &ArrayRef<Complex32>) -> Result<View<'_, Complex32>> {
    if array.is_packed(Order::RowMajor) {
        return Ok(array.view());
    }
    Ok(array.to_order(Order::RowMajor)?.into())
}
