//! Dense algebra for calibration: products along an axis, and eigenproblems that the host solves.

use faer::{Mat, Side};

use crate::ops::{MatMul, Random};
use crate::{ArrayRef, Complex32, Error, Inexact, NDArray, Result, View};

/// The size that the search for a dominant subspace starts with.
const FIRST_SUBSPACE: usize = 96;

/// `array` as `[before, axis, after]` in its own memory order, and the sequence of its axes there.
fn around_axis<T: Inexact>(array: &ArrayRef<T>, axis: usize) -> Result<(View<'_, T>, Vec<usize>)> {
    let mut sequence: Vec<usize> = (0..array.rank()).collect();
    sequence.sort_by_key(|&other| std::cmp::Reverse(array.strides()[other].unsigned_abs().wrapping_sub(1)));
    let (sorted, place) =
        (array.view().permute(&sequence)?, sequence.iter().position(|&other| other == axis).unwrap_or(0));
    let shape =
        [sorted.shape()[..place].iter().product(), sorted.shape()[place], sorted.shape()[place + 1..].iter().product()];
    let view = sorted
        .clone()
        .reshape(shape)
        .or_else(|_| sorted.to_order(crate::Order::RowMajor)?.reshape(shape).map(View::from))?;
    Ok((view, sequence))
}

/// `result[.., i, ..] = Σ matrix[i, j] array[.., j, ..]`, in the array's memory order.
pub(crate) fn along_axis<T: Inexact>(matrix: &ArrayRef<T>, array: &ArrayRef<T>, axis: usize) -> Result<NDArray<T>> {
    let (view, sequence) = around_axis(array, axis)?;
    let product = match view.shape()[2] {
        1 => view.index_axis(2, 0)?.matmul(&matrix.view().transpose()?),
        _ => matrix.matmul(&view),
    }?;
    let shape: Vec<usize> =
        sequence.iter().map(|&other| if other == axis { matrix.shape()[0] } else { array.shape()[other] }).collect();
    let mut back: Vec<usize> = (0..sequence.len()).collect();
    back.sort_by_key(|&place| sequence[place]);
    product.reshape(shape)?.permute(&back)
}

/// `Σ v vᴴ` over the vectors along `axis`, each divided by the greatest magnitude of all.
pub(crate) fn covariance(array: &ArrayRef<Complex32>, axis: usize) -> Result<NDArray<Complex32>> {
    let scaled = (array / array.norm_max().maximum(f32::MIN_POSITIVE)).eval()?;
    let mut view = around_axis(&scaled, axis)?.0;
    if view.shape()[2] < view.shape()[0] {
        view = view.permute(&[2, 1, 0])?;
    }
    MatMul::default().conj_right().apply(&view, &view.clone().transpose()?)?.sum(&[0]).eval()
}

fn to_matrix(array: &ArrayRef<Complex32>) -> Result<Mat<Complex32>> {
    let (elements, columns) = (array.to_vec()?, array.shape()[1]);
    if !elements.iter().all(|element| element.is_finite()) {
        return Err(Error::invalid("the data hold NaN, infinity, or values beyond single precision"));
    }
    Ok(Mat::from_fn(array.shape()[0], columns, |row, column| elements[row * columns + column]))
}

/// The eigenvalues of a Hermitian `matrix` from the greatest down, and its eigenvectors as columns in that order.
pub(crate) fn eigenpairs(matrix: &ArrayRef<Complex32>) -> Result<(Vec<f32>, NDArray<Complex32>)> {
    let found = to_matrix(matrix)?
        .self_adjoint_eigen(Side::Lower)
        .map_err(|_| Error::invalid("an eigenproblem of the calibration did not converge"))?;
    let last = matrix.shape()[0] - 1;
    let values = (0..=last).map(|place| found.S()[last - place].re).collect();
    Ok((values, NDArray::from_fn(matrix.shape(), |index| found.U()[(index[0], last - index[1])])?))
}

/// The same for only the eigenvalues above `share` of the greatest, which are usually few. A random subspace is pulled towards
/// them, and is enlarged until it also holds some that are well below.
pub(crate) fn dominant_eigenpairs(matrix: &ArrayRef<Complex32>, share: f32) -> Result<(Vec<f32>, NDArray<Complex32>)> {
    let (side, mut size) = (matrix.shape()[0], FIRST_SUBSPACE.max(matrix.shape()[0] / 4));
    let (values, vectors) = loop {
        if 2 * size > side {
            break eigenpairs(matrix)?;
        }
        let mut basis = Random::new(0).normal::<Complex32>([side, size])?;
        for _ in 0..2 {
            let orthonormal = to_matrix(&matrix.matmul(&basis)?)?.qr().compute_thin_Q();
            basis = NDArray::from_fn([side, size], |index| orthonormal[(index[0], index[1])])?;
        }
        let (values, vectors) =
            eigenpairs(&MatMul::default().conj_left().apply(&basis.view().transpose()?, &matrix.matmul(&basis)?)?)?;
        if values[size - 1] < share / 8.0 * values[0] {
            break (values, basis.matmul(&vectors)?);
        }
        size *= 2;
    };
    let count = values.iter().take_while(|&&value| value > share * values[0]).count();
    Ok((values[..count].to_vec(), vectors.view().slice(1, ..count)?.copy()?))
}
