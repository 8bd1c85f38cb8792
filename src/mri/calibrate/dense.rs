//! Dense linear algebra for calibration: a matrix applied along one axis of an array, covariances, and Hermitian eigenproblems.
//!
//! The products run where their arrays are. The eigenproblems are solved on the host, by the `faer` crate.

use std::cmp::Reverse;

use faer::{Mat, Side};

use crate::ops::{MatMul, Random};
use crate::{ArrayRef, Complex32, Error, Inexact, NDArray, Order, Result, View};

/// The least dimension that the search for a dominant subspace starts with.
const FIRST_SUBSPACE: usize = 96;
/// How often a random subspace is multiplied by the matrix.
const SUBSPACE_ITERATIONS: usize = 2;
/// A subspace is large enough once its least eigenvalue is this many times below the least that is wanted.
const SUBSPACE_MARGIN: f32 = 8.0;

/// A key that sorts axes from the outermost in memory to the innermost. A broadcast axis, whose `stride` is 0, comes first.
pub(super) fn outermost_first(stride: isize) -> Reverse<usize> {
    Reverse(stride.unsigned_abs().wrapping_sub(1))
}

/// An array seen as a stack of matrices whose columns lie along one of its axes.
struct MatrixStack<'a, T: Inexact> {
    /// The elements, as the axes that are outside that one in memory × that axis × the axes that are inside it.
    matrices: View<'a, T>,
    /// The array's axes, from the outermost in memory to the innermost.
    memory_order: Vec<usize>,
}

impl<'a, T: Inexact> MatrixStack<'a, T> {
    /// Sees `array` as matrices whose columns lie along `axis`. It is copied only if it has gaps in memory.
    fn new(array: &'a ArrayRef<T>, axis: usize) -> Result<Self> {
        let mut memory_order: Vec<usize> = (0..array.rank()).collect();
        memory_order.sort_by_key(|&each| outermost_first(array.strides()[each]));
        let sorted = array.view().permute(&memory_order)?;

        let place = memory_order.iter().position(|&each| each == axis).unwrap_or(0);
        let outside: usize = sorted.shape()[..place].iter().product();
        let inside: usize = sorted.shape()[place + 1..].iter().product();
        let shape = [outside, sorted.shape()[place], inside];

        let matrices = match sorted.clone().reshape(shape) {
            Ok(view) => view,
            Err(_) => sorted.to_order(Order::RowMajor)?.reshape(shape)?.into(),
        };
        Ok(Self { matrices, memory_order })
    }
}

/// Applies `matrix` along one `axis` of `array`: `result[.., i, ..] = Σ matrix[i, j] array[.., j, ..]`. The result has the array's
/// memory order.
pub(crate) fn along_axis<T: Inexact>(matrix: &ArrayRef<T>, array: &ArrayRef<T>, axis: usize) -> Result<NDArray<T>> {
    let MatrixStack { matrices, memory_order } = MatrixStack::new(array, axis)?;
    let product = if matrices.shape()[2] == 1 {
        // A stack of single columns is faster as the rows of one matrix.
        matrices.index_axis(2, 0)?.matmul(&matrix.view().transpose()?)?
    } else {
        matrix.matmul(&matrices)?
    };

    let new_len = |each: usize| if each == axis { matrix.shape()[0] } else { array.shape()[each] };
    let sorted_shape: Vec<usize> = memory_order.iter().copied().map(new_len).collect();
    product.reshape(sorted_shape)?.permute(&inverse_permutation(&memory_order))
}

/// The permutation that puts axes back where they were before `permutation`.
pub(crate) fn inverse_permutation(permutation: &[usize]) -> Vec<usize> {
    let mut inverse = vec![0; permutation.len()];
    for (place, &axis) in permutation.iter().enumerate() {
        inverse[axis] = place;
    }
    inverse
}

/// The sum `Σ v vᴴ` over the vectors `v` that lie along `axis`, such as the coils' values at each point of k-space.
///
/// The array is first divided by its greatest magnitude, so that the squares cannot overflow.
pub(crate) fn covariance(array: &ArrayRef<Complex32>, axis: usize) -> Result<NDArray<Complex32>> {
    let scaled = (array / array.norm_max().maximum(f32::MIN_POSITIVE)).eval()?;
    let mut matrices = MatrixStack::new(&scaled, axis)?.matrices;
    // A few wide matrices leave less to be summed than many narrow ones.
    if matrices.shape()[2] < matrices.shape()[0] {
        matrices = matrices.permute(&[2, 1, 0])?;
    }
    times_adjoint(&matrices, &matrices)?.sum(0).eval()
}

/// The matrix product `left rightᴴ`.
pub(crate) fn times_adjoint(left: &ArrayRef<Complex32>, right: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    MatMul::default().conj_right().apply(left, &right.view().transpose()?)
}

/// The matrix product `leftᴴ right`.
pub(crate) fn adjoint_times(left: &ArrayRef<Complex32>, right: &ArrayRef<Complex32>) -> Result<NDArray<Complex32>> {
    MatMul::default().conj_left().apply(&left.view().transpose()?, right)
}

/// Copies a matrix to `faer`'s type. NaN or infinity in it is an error.
fn to_faer(matrix: &ArrayRef<Complex32>) -> Result<Mat<Complex32>> {
    let elements = matrix.to_vec()?;
    if !elements.iter().all(|element| element.is_finite()) {
        return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
    }
    let rows = matrix.shape()[0];
    let columns = matrix.shape()[1];
    Ok(Mat::from_fn(rows, columns, |row, column| elements[row * columns + column]))
}

/// The eigenvalues of a Hermitian `matrix` from the greatest down, and its eigenvectors as columns in that order.
pub(crate) fn eigenpairs(matrix: &ArrayRef<Complex32>) -> Result<(Vec<f32>, NDArray<Complex32>)> {
    let ascending = to_faer(matrix)?
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::invalid("an eigenproblem of the calibration did not converge"))?;

    let last = matrix.shape()[0] - 1;
    let values = (0..=last).map(|place| ascending.S()[last - place].re).collect();
    let vectors = NDArray::from_fn(matrix.shape(), |index| ascending.U()[(index[0], last - index[1])])?;
    Ok((values, vectors))
}

/// The eigenvalues of a Hermitian `matrix` that are above `share` of the greatest, from that down, and their eigenvectors as columns.
pub(crate) fn dominant_eigenpairs(matrix: &ArrayRef<Complex32>, share: f32) -> Result<(Vec<f32>, NDArray<Complex32>)> {
    let (values, vectors) = enough_eigenpairs(matrix, share)?;
    let count = values.iter().take_while(|&&value| value > share * values[0]).count();
    Ok((values[..count].to_vec(), vectors.view().slice(1, ..count)?.copy()?))
}

/// The leading [`eigenpairs`] of `matrix`: all those above `share` of the greatest eigenvalue, and some more.
///
/// They are usually few, so the problem is solved within a subspace (the Rayleigh-Ritz method). That is doubled until it also holds
/// eigenvalues that are well below those wanted, or until the whole problem is no dearer.
fn enough_eigenpairs(matrix: &ArrayRef<Complex32>, share: f32) -> Result<(Vec<f32>, NDArray<Complex32>)> {
    let side = matrix.shape()[0];
    let mut dimension = FIRST_SUBSPACE.max(side / 4);
    while 2 * dimension <= side {
        let basis = dominant_subspace(matrix, dimension)?;
        let (values, vectors) = eigenpairs(&adjoint_times(&basis, &matrix.matmul(&basis)?)?)?;
        if values[dimension - 1] < share / SUBSPACE_MARGIN * values[0] {
            return Ok((values, basis.matmul(&vectors)?));
        }
        dimension *= 2;
    }
    eigenpairs(matrix)
}

/// Orthonormal columns that nearly span the leading `dimension` eigenvectors of `matrix`, by power iteration on random ones.
fn dominant_subspace(matrix: &ArrayRef<Complex32>, dimension: usize) -> Result<NDArray<Complex32>> {
    let shape = [matrix.shape()[0], dimension];
    let mut basis = Random::new(0).normal::<Complex32>(shape)?;
    for _ in 0..SUBSPACE_ITERATIONS {
        let orthonormal = to_faer(&matrix.matmul(&basis)?)?.qr().compute_thin_Q();
        basis = NDArray::from_fn(shape, |index| orthonormal[(index[0], index[1])])?;
    }
    Ok(basis)
}
