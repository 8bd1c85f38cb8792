//! Least squares, pseudo-inverses, ranks and norms, of matrices that are made from their singular values.

use larmor::linalg::{Cutoff, MatrixNorm, lstsq, matrix_norm, matrix_rank, pinv, vector_norm};
use larmor::ndarray::Axis;
use larmor::ops::Axes;
use larmor::{Complex32, Complex64, Device, NDArray};

use super::matrices::*;
use crate::support::*;

/// Checks matrices of full rank, of lower ranks and of none, at three sizes.
fn check_ranks<T: Scalar>(seed: u64, [rows, columns]: [usize; 2], device: &Device) {
    let mut maker = Maker::new::<T>(seed);
    let side = rows.min(columns);
    let ranks = [side, side / 2, side - 1, 0];
    let mut matrices = Vec::new();
    let mut inverses = Vec::new();
    for (rank, scale) in ranks.into_iter().zip([1.0, 1e20, 1e-20, 1.0]) {
        let values: Vec<f64> = (0..rank).map(|place| scale * (1.0 + place as f64 / rank as f64)).collect();
        let (matrix, inverse) = maker.with_values(rows, columns, &values);
        matrices.push(matrix);
        inverses.push(inverse);
    }
    let a = maker.stored::<T>(&matrices, device);
    let right = maker.random(rows, 3);
    let b = maker.stored::<T>(std::slice::from_ref(&right), &Device::cpu());

    let case = format!("{} {rows} x {columns} on {device}", T::DTYPE);
    assert_eq!(matrix_rank(&a).unwrap().to_vec().unwrap(), ranks.map(|rank| rank as u32), "{case}");
    let found = matrices_of(&pinv(&a).unwrap());
    let solutions = matrices_of(&lstsq(&a, &b).unwrap());
    let tolerance = 2.0 * tolerance::<T>(rows.max(columns));
    for (number, inverse) in inverses.iter().enumerate() {
        assert_near(&found[number], inverse, tolerance, &case);
        assert_near(&solutions[number], &inverse.dot(&right), tolerance, &case);
    }
}

#[test]
fn solutions_are_the_shortest_whatever_the_rank() {
    for (seed, shape) in (0..).zip([[6, 6], [12, 4], [5, 9], [50, 36]]) {
        check_ranks::<f32>(seed, shape, &Device::cpu());
        check_ranks::<Complex64>(seed, shape, &Device::cpu());
    }
    for shape in [[8, 8], [14, 8], [8, 14]] {
        check_ranks::<Complex32>(1, shape, &gpu());
    }
}

#[test]
fn a_long_fit_keeps_its_small_singular_values() {
    // The cutoff of `pinv` would be 0.01 here.
    let a = NDArray::from_fn([100_000, 2], |index| if index[1] == 0 { 1.0 } else { index[0] as f32 * 1e-8 }).unwrap();
    let b = a.matmul(&NDArray::from_vec(2, vec![1.0, 1000.0]).unwrap()).unwrap();
    let x = lstsq(&a, &b).unwrap().to_vec().unwrap();
    assert!((x[0] - 1.0).abs() < 1e-3 && (x[1] - 1000.0).abs() < 1.0, "{x:?}");
}

#[test]
fn least_squares_follows_its_right_hand_side_to_a_gpu_and_reads_nothing_back() {
    let device = fresh_gpu();
    let x = lstsq(&random_real([6, 3], 1), &random_real(6, 2).on(&device)).unwrap();
    assert_eq!((x.shape(), x.device()), (&[3][..], Some(device.clone())));
    assert_eq!([device.counters().uploads, device.counters().downloads], [2, 0]);
}

#[test]
fn cutoffs_are_shares_of_each_matrixs_greatest_value() {
    let a = literal(&[[8.0, 0.0], [0.0, 2.0]], &Device::cpu());
    let batch = a.view().broadcast(&[3, 2, 2]).unwrap();
    let shares = NDArray::from_vec(3, vec![0.2, 0.25, 1.0]).unwrap();
    assert_eq!(Cutoff::rtol_each(&shares).matrix_rank(&batch).unwrap().to_vec().unwrap(), [2, 1, 0]);
    assert_eq!(Cutoff::rtol(0.5).pinv(&a).unwrap().to_vec().unwrap(), [0.125, 0.0, 0.0, 0.0]);
    assert_eq!(Cutoff::rtol(0.5).lstsq(&a, &NDArray::full(2, 4.0).unwrap()).unwrap().to_vec().unwrap(), [0.5, 0.0]);
    assert_refused(Cutoff::rtol(-1.0).pinv(&a), &["rtol is -1"]);
    assert_refused(Cutoff::rtol_each(&shares).pinv(&a), &["[3]"]);
}

#[test]
fn nan_and_empty_matrices() {
    for device in both_back_ends() {
        let a = literal(&[[1.0, f32::NAN], [0.0, 1.0]], &device);
        assert!(pinv(&a).unwrap().to_vec().unwrap().iter().all(|value| value.is_nan()));
        assert!(matrix_norm(&a, MatrixNorm::Two).unwrap().item().unwrap().is_nan());
        assert_refused(matrix_rank(&a), &["NaN"]);

        let empty = NDArray::<f32>::zeros([0, 3]).unwrap().on(&device);
        assert_eq!(pinv(&empty).unwrap().shape(), [3, 0]);
        assert_eq!(matrix_rank(&empty).unwrap().item().unwrap(), 0);
        assert_eq!(lstsq(&empty, &random_real(0, 1)).unwrap().to_vec().unwrap(), [0.0; 3]);
        assert_eq!(matrix_norm(&empty, MatrixNorm::Two).unwrap().item().unwrap(), 0.0);
        assert_refused(matrix_norm(&empty, MatrixNorm::MinusTwo), &["empty"]);
    }
}

#[test]
fn each_norm_of_a_matrix() {
    let mut maker = Maker::new::<Complex32>(2);
    let matrix = maker.with_values(5, 3, &[4.0, 2.0, 1.0]).0;
    let [in_columns, in_rows] = [0, 1].map(|axis| matrix.mapv(|value| value.norm()).sum_axis(Axis(axis)).to_vec());
    let greatest = |sums: &[f64]| sums.iter().copied().fold(0.0, f64::max);
    let least = |sums: &[f64]| sums.iter().copied().fold(f64::INFINITY, f64::min);
    let norms = [
        (MatrixNorm::Frobenius, 21f64.sqrt()),
        (MatrixNorm::Nuclear, 7.0),
        (MatrixNorm::One, greatest(&in_columns)),
        (MatrixNorm::MinusOne, least(&in_columns)),
        (MatrixNorm::Two, 4.0),
        (MatrixNorm::MinusTwo, 1.0),
        (MatrixNorm::Infinity, greatest(&in_rows)),
        (MatrixNorm::MinusInfinity, least(&in_rows)),
    ];
    for device in both_back_ends() {
        let a = maker.stored::<Complex32>(&[matrix.clone(), &matrix * 1e20], &device);
        for (norm, expected) in norms {
            let found = matrix_norm(&a, norm).unwrap().to_vec().unwrap();
            for (found, scale) in found.into_iter().zip([1.0, 1e20]) {
                assert!((f64::from(found) / (expected * scale) - 1.0).abs() < 2e-6, "{norm:?} on {device}: {found}");
            }
        }
    }
}

#[test]
fn each_order_of_a_vector_norm() {
    let rows = [[3.0, -4.0, 1.0], [3e20, -4e20, 1e20], [3e-20, 0.0, 1e-20], [0.0; 3], [1.0, f32::INFINITY, 2.0]];
    let plain = |row: [f32; 3], order: f64| {
        let sizes = row.map(|value| f64::from(value).abs()).into_iter();
        match order {
            0.0 => sizes.filter(|&size| size != 0.0).count() as f64,
            f64::INFINITY => sizes.fold(0.0, f64::max),
            f64::NEG_INFINITY => sizes.fold(f64::INFINITY, f64::min),
            _ => sizes.map(|size| size.powf(order)).sum::<f64>().powf(order.recip()),
        }
    };
    for device in both_back_ends() {
        let a = literal(&rows, &device);
        for order in [0.0, 1.0, 2.0, 3.5, 0.5, -2.0, f64::INFINITY, f64::NEG_INFINITY] {
            let norms = vector_norm(&a, Axes::keep(1), order).unwrap();
            assert_eq!(norms.shape(), [5, 1]);
            for (found, row) in norms.to_vec().unwrap().into_iter().map(f64::from).zip(rows) {
                let expected = plain(row, order);
                assert!(
                    found == expected || (found / expected - 1.0).abs() < 2e-6,
                    "{order} of {row:?} on {device}: {found}"
                );
            }
        }
    }
    assert_eq!(vector_norm(&random_real([0, 2], 1), 0, 3.0).unwrap().to_vec().unwrap(), [0.0; 2]);
    assert_refused(vector_norm(&random_real(2, 1), 1, 3.0), &["no axis 1"]);
    assert_refused(vector_norm(&random_real(2, 1), .., f64::NAN), &["NaN"]);
}
