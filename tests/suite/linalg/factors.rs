//! QR, `eigh` and the SVD: the factors have their stated form, and their product is the matrix.

use larmor::linalg::{Eigh, Mode, Qr, Svd, eigh, eigvalsh, qr, svd, svdvals};
use larmor::ndarray::s;
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use super::matrices::*;
use crate::support::*;

fn check_qr<T: Scalar>(maker: &mut Maker, matrices: &[Matrix], mode: Mode, device: &Device) {
    let a = maker.stored::<T>(matrices, device);
    let Qr { q, r } = qr(&a, mode).unwrap();
    assert_eq!(q.device().as_ref(), Some(device));
    let (rows, columns) = matrices[0].dim();
    let tolerance = tolerance::<T>(rows.max(columns));
    for (number, ((a, q), r)) in matrices_of(&a).iter().zip(matrices_of(&q)).zip(matrices_of(&r)).enumerate() {
        let case = format!("{mode:?} QR of {} {rows} x {columns}, number {number} on {device}", T::DTYPE);
        assert_eq!(q.ncols(), if mode == Mode::Complete { rows } else { rows.min(columns) }, "{case}");
        assert_orthonormal(&q, tolerance, &case);
        assert_near(&q.dot(&r), a, tolerance, &case);
        assert!(r.indexed_iter().all(|((row, column), &value)| row <= column || value == Complex64::ZERO), "{case}");
        assert!(r.diag().iter().all(|value| value.re >= 0.0 && value.im == 0.0), "{case}");
    }
}

fn check_svd<T: Scalar>(maker: &mut Maker, matrices: &[Matrix], mode: Mode, device: &Device) {
    let a = maker.stored::<T>(matrices, device);
    let Svd { u, s, vh } = svd(&a, mode).unwrap();
    assert!(u.is_packed(Order::RowMajor) && vh.is_packed(Order::RowMajor));
    let (rows, columns) = matrices[0].dim();
    let side = rows.min(columns);
    let tolerance = tolerance::<T>(rows.max(columns));
    let [a_each, u, vh] = [matrices_of(&a), matrices_of(&u), matrices_of(&vh)];
    let values_alone = rows_of(&svdvals(&a).unwrap());
    for (number, values) in rows_of(&s).iter().enumerate() {
        let case = format!("{mode:?} SVD of {} {rows} x {columns}, number {number} on {device}", T::DTYPE);
        let kept = if mode == Mode::Complete { (rows, columns) } else { (side, side) };
        assert_eq!((u[number].ncols(), vh[number].nrows()), kept, "{case}");
        assert_orthonormal(&u[number], tolerance, &case);
        assert_orthonormal(&adjoint(&vh[number]), tolerance, &case);
        assert!(values.is_sorted_by(|a, b| a >= b) && values[side - 1] >= 0.0, "{case}: {values:?}");
        let product = scaled_columns(&u[number], values).dot(&vh[number].slice(s![..side, ..]));
        assert_near(&product, &a_each[number], tolerance, &case);
        assert_same_values(&values_alone[number], values, tolerance, &case);
    }
}

/// The square `matrices` are made Hermitian. Their upper triangles are then filled with NaN, which must not be read.
fn check_eigh<T: Scalar>(maker: &mut Maker, matrices: &[Matrix], device: &Device) {
    let side = matrices[0].nrows();
    let mut hermitian: Vec<Matrix> = matrices.iter().map(|matrix| matrix + adjoint(matrix)).collect();
    let basis = maker.orthonormal(side, side);
    for values in [[1.0, -1.0, 1.0], [1.0, 0.0, 0.0]] {
        let repeated: Vec<f64> = values.into_iter().cycle().take(side).collect();
        hermitian.push(scaled_columns(&basis, &repeated).dot(&adjoint(&basis)));
    }
    let lower = |matrix: &Matrix| {
        Matrix::from_shape_fn((side, side), |(i, j)| if i >= j { matrix[(i, j)] } else { f64::NAN.into() })
    };
    let a = maker.stored::<T>(&hermitian.iter().map(lower).collect::<Vec<_>>(), device);

    let Eigh { eigenvalues, eigenvectors } = eigh(&a).unwrap();
    let values_alone = rows_of(&eigvalsh(&a).unwrap());
    let tolerance = tolerance::<T>(side);
    for (number, (values, vectors)) in rows_of(&eigenvalues).iter().zip(matrices_of(&eigenvectors)).enumerate() {
        let case = format!("eigh of {} {side} x {side}, number {number} on {device}", T::DTYPE);
        assert_orthonormal(&vectors, tolerance, &case);
        assert!(values.is_sorted(), "{case}: {values:?}");
        assert_near(&scaled_columns(&vectors, values).dot(&adjoint(&vectors)), &hermitian[number], tolerance, &case);
        assert_same_values(&values_alone[number], values, tolerance, &case);
    }
}

#[track_caller]
fn assert_same_values(actual: &[f64], expected: &[f64], tolerance: f64, case: &str) {
    let greatest = expected.iter().fold(0.0, |greatest, value| value.abs().max(greatest));
    assert_eq!(actual.len(), expected.len(), "{case}");
    assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * greatest), "{case}: {actual:?}");
}

/// Checks all three factorisations on the awkward matrices of a shape, or on those of them that are `chosen`.
fn check_all<T: Scalar>(seed: u64, [rows, columns]: [usize; 2], mode: Mode, chosen: &[usize], device: &Device) {
    let mut maker = Maker::new::<T>(seed);
    let mut matrices = maker.awkward(rows, columns);
    if !chosen.is_empty() {
        matrices = chosen.iter().map(|&number| matrices[number].clone()).collect();
    }
    check_qr::<T>(&mut maker, &matrices, mode, device);
    check_svd::<T>(&mut maker, &matrices, mode, device);
    if rows == columns {
        check_eigh::<T>(&mut maker, &matrices, device);
    }
}

#[test]
fn awkward_matrices_of_random_shapes_on_the_cpu() {
    for seed in 0..32 {
        let mut random = fastrand::Rng::with_seed(seed);
        let longest = if seed < 8 { 40 } else { 12 };
        let rows = random.usize(1..=longest);
        let columns = if random.bool() { rows } else { random.usize(1..=longest) };
        let mode = if random.bool() { Mode::Reduced } else { Mode::Complete };
        let check =
            [check_all::<f32>, check_all::<Complex32>, check_all::<f64>, check_all::<Complex64>][seed as usize % 4];
        check(seed, [rows, columns], mode, &[], &Device::cpu());
    }
}

#[test]
fn awkward_matrices_of_small_shapes_on_a_gpu() {
    for (seed, shape) in (0..).zip([[1, 1], [2, 2], [3, 3], [8, 8], [11, 11], [18, 18], [21, 5], [4, 13], [9, 1]]) {
        check_all::<f32>(seed, shape, Mode::Complete, &[], &gpu());
        check_all::<Complex32>(seed, shape, Mode::Reduced, &[], &gpu());
    }
}

#[test]
fn the_largest_matrices_of_a_gpu_and_lowered_limits() {
    check_all::<Complex32>(1, [64, 64], Mode::Reduced, &[3, 6], &gpu());
    check_all::<Complex32>(2, [500, 32], Mode::Reduced, &[0, 2], &gpu());
    check_all::<Complex32>(3, [512, 64], Mode::Reduced, &[0], &gpu());
    check_all::<Complex32>(4, [31, 31], Mode::Reduced, &[0, 3], &cramped_gpu());
}

#[test]
fn large_matrices_give_results_on_their_device() {
    check_all::<f32>(1, [65, 65], Mode::Reduced, &[0, 1, 3, 8, 9], &gpu());
    check_all::<Complex32>(2, [66, 70], Mode::Complete, &[0, 2, 3], &gpu());
    check_all::<f64>(3, [130, 130], Mode::Reduced, &[2, 5], &Device::cpu());
    check_all::<Complex64>(4, [20, 20], Mode::Reduced, &[6], &Device::cpu());
}

#[test]
fn a_gpu_transfers_nothing_up_to_its_limits_and_downloads_once_beyond_them() {
    let device = fresh_gpu();
    for (shape, downloads) in [([2048, 32], 0), ([8, 32_768], 0), ([2049, 32], 1), ([65, 65], 1)] {
        let mut maker = Maker::new::<f32>(5);
        let a = (maker.stored::<f32>(&[Matrix::ones(shape)], &device) * 2.0).eval().unwrap();
        let before = device.counters();
        let values = svdvals(&a).unwrap();
        assert_eq!(device.counters().downloads - before.downloads, downloads, "{shape:?}");

        let mut expected = vec![0.0; shape[0].min(shape[1])];
        expected[0] = 2.0 * ((shape[0] * shape[1]) as f64).sqrt();
        assert_same_values(&rows_of(&values)[0], &expected, 2e-5, &format!("{shape:?}"));
    }
}

#[test]
fn doubles_whose_squares_would_overflow_or_vanish() {
    for side in [5, 40] {
        let mut maker = Maker::new::<Complex64>(7);
        let values: Vec<f64> = (1..=side).rev().map(|value| value as f64).collect();
        let matrix = maker.with_values(side, side, &values).0;
        for scale in [1e-300, 1e300] {
            let found = rows_of(&svdvals(&maker.stored::<Complex64>(&[&matrix * scale], &Device::cpu())).unwrap());
            let unscaled: Vec<f64> = found[0].iter().map(|value| value / scale).collect();
            assert_same_values(&unscaled, &values, tolerance::<f64>(side), "extreme");
        }
    }
}

#[test]
fn nan_and_infinity_spoil_all_of_their_own_matrix_and_no_other() {
    for (device, side) in [(Device::cpu(), 4), (gpu(), 4), (Device::cpu(), 33)] {
        let mut maker = Maker::new::<f32>(1);
        let mut matrices = vec![maker.random(side, side); 4];
        matrices[1][(2, 1)] = f64::NAN.into();
        matrices[2][(3, 3)] = f64::NEG_INFINITY.into();
        let a = maker.stored::<f32>(&matrices, &device);

        let Qr { q, r } = qr(&a, Mode::Reduced).unwrap();
        let Svd { u, s, vh } = svd(&a, Mode::Reduced).unwrap();
        let Eigh { eigenvalues, eigenvectors } = eigh(&a).unwrap();
        for result in [q, r, u, s, vh, eigenvalues, eigenvectors] {
            let elements = result.to_vec().unwrap();
            let each: Vec<&[f32]> = elements.chunks(elements.len() / 4).collect();
            assert!(each[1].iter().chain(each[2]).all(|value| value.is_nan()), "{elements:?} on {device}");
            assert_eq!(each[0], each[3], "on {device}");
        }
    }
}

#[test]
fn empty_matrices_and_batches_have_numpys_factors() {
    for device in both_back_ends() {
        let zeros = |shape: &[usize]| NDArray::<f32>::zeros(shape).unwrap().on(&device);
        let Qr { q, r } = qr(&zeros(&[2, 0]), Mode::Complete).unwrap();
        assert_eq!((q.to_vec().unwrap(), r.shape()), (vec![1.0, 0.0, 0.0, 1.0], &[2, 0][..]));
        let Qr { q, r } = qr(&zeros(&[0, 2]), Mode::Reduced).unwrap();
        assert_eq!([q.shape(), r.shape()], [[0, 0], [0, 2]]);

        let Svd { u, s, vh } = svd(&zeros(&[0, 2]), Mode::Complete).unwrap();
        assert_eq!((u.shape(), s.shape(), vh.to_vec().unwrap()), (&[0, 0][..], &[0][..], vec![1.0, 0.0, 0.0, 1.0]));
        let Svd { u, s, vh } = svd(&zeros(&[0, 4, 3]), Mode::Reduced).unwrap();
        assert_eq!([u.shape(), s.shape(), vh.shape()], [&[0, 4, 3][..], &[0, 3], &[0, 3, 3]]);
        assert_eq!(eigh(&zeros(&[5, 0, 0])).unwrap().eigenvalues.shape(), [5, 0]);
    }
}

#[test]
fn shapes_and_types_that_do_not_fit_are_named() {
    assert_refused(qr(&random_real(3, 1), Mode::Reduced), &["qr", "[3]"]);
    assert_refused(svdvals(&random_real(3, 1)), &["svdvals", "[3]"]);
    assert_refused(eigh(&random_real([2, 3], 1)), &["eigh", "square", "[2, 3]"]);
    let endless = NDArray::<f32>::zeros(1).unwrap();
    assert_refused(eigvalsh(&endless.view().broadcast(&[1 << 24, 1 << 24]).unwrap()), &["out of memory"]);
}

#[test]
fn a_gpu_refuses_double_precision_at_any_size() {
    for side in [2, 100] {
        assert_refused(eigvalsh(&NDArray::<f64>::zeros([side, side]).unwrap().on(&gpu())), &["GPU", "f64"]);
    }
}
