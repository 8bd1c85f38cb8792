//! The leading eigenvectors of many small Hermitian matrices.

mod cpu;
mod gpu;

use crate::array::{Placement, RawArray};
use crate::error::check_limit;
use crate::layout::Layout;
use crate::{ArrayRef, Complex32, Error, NDArray, Order, Result};

/// A GPU gives each row a thread of one workgroup.
const MOST_ROWS: u64 = 256;

/// Row-major arrays without gaps.
struct Problem<'a> {
    matrices: &'a RawArray,
    starts: &'a RawArray,
    values: &'a RawArray,
    vectors: &'a RawArray,
    count: usize,
    /// How many matrices in a row share their starts.
    matrices_per_start: usize,
    rows: usize,
    wanted: usize,
    iterations: usize,
}

/// The greatest eigenvalues `[batch, k]` and their unit eigenvectors `[batch, k, n]`, of Hermitian `matrices`
/// `[batch, n, n]` without negative eigenvalues, for `n` up to 256.
///
/// Each comes from `iterations` of the power method from its row of `starts` `[k, n]`, kept orthogonal to those before it. Its
/// phase, and its choice among equal eigenvalues, follow from that start, so they vary smoothly where the matrices do.
/// `starts` may also be `[runs, k, n]`, which divides the batch into that many equal runs, each with its own starts.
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
    let packed = |array: &ArrayRef<Complex32>| match array.is_packed(Order::RowMajor) {
        true => Ok(array.raw().clone()),
        false => array.to_order(Order::RowMajor).map(NDArray::into_raw),
    };
    let values = NDArray::zeros_in(Layout::packed(&[count, wanted], Order::RowMajor)?, placement.0.clone())?;
    let vectors = NDArray::zeros_in(Layout::packed(&[count, wanted, rows], Order::RowMajor)?, placement.0.clone())?;
    let (matrices, starts, device) = (&packed(matrices)?, &packed(starts)?, placement.device());
    let problem = Problem {
        matrices,
        starts,
        values: values.raw(),
        vectors: vectors.raw(),
        count,
        matrices_per_start: count / runs,
        rows,
        wanted,
        iterations: iterations.max(1),
    };
    match device.as_gpu() {
        _ if vectors.is_empty() => {}
        Some(gpu) => gpu::run(&device, gpu, &problem)?,
        None => cpu::run(&problem)?,
    }
    Ok((values, vectors))
}
