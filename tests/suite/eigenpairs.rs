//! `leading_eigenpairs` where the plain power method fails: low rank, unlucky starts and extreme scales.

use larmor::ndarray::{Array2, Ix2, s};
use larmor::ops::leading_eigenpairs;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::*;

fn real_matrix<const COLUMNS: usize>(rows: &[[f32; COLUMNS]]) -> NDArray<Complex32> {
    NDArray::from_fn([rows.len(), COLUMNS], |i| rows[i[0]][i[1]].into()).unwrap()
}

/// Checks that the vectors from `starts` are orthonormal, and are those of `matrix` for the `expected` eigenvalues.
fn assert_eigenpairs(matrix: &NDArray<Complex32>, starts: &NDArray<Complex32>, iterations: usize, expected: &[f64]) {
    let exact_matrix = wide(matrix).into_dimensionality::<Ix2>().unwrap();
    let tolerance = 1e-5 * expected[0];
    for device in both_back_ends() {
        let batch = matrix.copy().unwrap().insert_axis(0).unwrap().on(&device);
        let (values, vectors) = leading_eigenpairs(&batch, starts, iterations).unwrap();
        let values = values.to_vec().unwrap();
        let vectors: Array2<Complex64> = wide(&vectors).slice(s![0, .., ..]).to_owned();
        let case = format!("{expected:?} on {device}: {values:?}, {vectors}");

        let overlaps = vectors.mapv(|part| part.conj()).dot(&vectors.t());
        assert!(norm(&(overlaps - Array2::<Complex64>::eye(expected.len())).into_dyn()) < 1e-5, "{case}");
        for (number, &value) in expected.iter().enumerate() {
            let residual = exact_matrix.dot(&vectors.row(number)) - &vectors.row(number) * value;
            assert!(norm(&residual.into_dyn()) <= tolerance, "{case}");
            assert!((f64::from(values[number]) - value).abs() <= tolerance, "{case}");
        }
    }
}

#[test]
fn vectors_are_orthonormal_whatever_the_rank() {
    let identity = real_matrix(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]);
    let all_alike = NDArray::full([3, 3], Complex32::ONE).unwrap();
    for starts in [random_complex([3, 3], 1), identity.copy().unwrap(), all_alike] {
        assert_eigenpairs(&real_matrix(&[[1.0, 0.0, 0.0], [0.0; 3], [0.0; 3]]), &starts, 30, &[1.0, 0.0, 0.0]);
        assert_eigenpairs(&real_matrix(&[[1.0; 3]; 3]), &starts, 30, &[3.0, 0.0, 0.0]);
        assert_eigenpairs(&real_matrix(&[[0.0; 3]; 3]), &starts, 30, &[0.0; 3]);
        assert_eigenpairs(&identity, &starts, 30, &[1.0; 3]);
    }

    // Enough iterations to take several launches on a GPU.
    let column = random_complex([40, 1], 2);
    let rank_one = (&column * column.view().transpose().unwrap().conj()).eval().unwrap();
    assert_eigenpairs(&rank_one, &random_complex([3, 40], 3), 400, &[norm(&wide(&column)).powi(2), 0.0, 0.0]);
}

#[test]
fn a_start_without_a_share_of_the_leading_vector_is_replaced() {
    let diagonal = real_matrix(&[[1.0, 0.0, 0.0], [0.0, 0.0, 0.0], [0.0, 0.0, 4.0]]);
    assert_eigenpairs(&diagonal, &real_matrix(&[[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]]), 40, &[4.0, 1.0]);
    assert_eigenpairs(&diagonal, &real_matrix(&[[0.0; 3]; 3]), 40, &[4.0, 1.0, 0.0]);
    assert_eigenpairs(
        &real_matrix(&[[2.0, 1.0], [1.0, 2.0]]),
        &real_matrix(&[[1.0, -1.0], [1.0, 1.0]]),
        40,
        &[3.0, 1.0],
    );
}

#[test]
fn the_scale_of_a_matrix_or_a_start_does_not_matter() {
    for scale in [1e-25, 1e25] {
        let matrix = real_matrix(&[[2.0 * scale, scale], [scale, 2.0 * scale]]);
        let starts = (&random_complex([2, 2], 1) * scale).eval().unwrap();
        assert_eigenpairs(&matrix, &starts, 30, &[3.0 * f64::from(scale), f64::from(scale)]);
    }
}

#[test]
fn nan_spoils_only_its_own_matrix() {
    for device in both_back_ends() {
        let element = |i: &[usize]| Complex32::from(if i == [1, 0, 0] { f32::NAN } else { 1.0 });
        let matrices = NDArray::from_fn([3, 2, 2], element).unwrap().on(&device);
        let (values, _vectors) = leading_eigenpairs(&matrices, &random_complex([1, 2], 1), 10).unwrap();
        let values = values.to_vec().unwrap();
        assert!(values[1].is_nan(), "{values:?} on {device}");
        assert!((values[0] - 2.0).abs() < 1e-5 && (values[2] - 2.0).abs() < 1e-5, "{values:?} on {device}");
    }
}
