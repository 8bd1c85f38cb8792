//! Solutions, inverses, determinants, Cholesky factors and powers.

use larmor::linalg::{Slogdet, cholesky, cholesky_upper, det, inv, matrix_power, slogdet, solve};
use larmor::{Complex32, Complex64, Device, Error, NDArray};

use super::matrices::*;
use crate::support::*;

/// The sizes that each random matrix comes in.
const SCALES: [f64; 4] = [1.0, 1e-20, 1e20, 1.0];

fn check_solve_and_inv<T: Scalar>(maker: &mut Maker, side: usize, right_columns: usize, device: &Device) {
    let matrices = SCALES.map(|scale| maker.random(side, side) * scale);
    let a = maker.stored::<T>(&matrices, device);
    let right = [(); 4].map(|()| maker.random(side, right_columns));
    let b = maker.stored::<T>(&right, device);

    let solutions = matrices_of(&solve(&a, &b).unwrap());
    let inverses = matrices_of(&inv(&a).unwrap());
    for (number, (a, b)) in matrices_of(&a).iter().zip(matrices_of(&b)).enumerate() {
        for (x, b) in [(&solutions[number], b), (&inverses[number], Matrix::eye(side))] {
            let error = size(&(a.dot(x) - b)) / (size(a) * size(x));
            assert!(error <= 4.0 * T::EPSILON, "{} {side}, number {number} on {device}: {error:e}", T::DTYPE);
        }
    }
}

/// The matrices are the rows of well-conditioned `L U` in reverse, whose determinants are known.
fn check_determinants<T: Scalar>(maker: &mut Maker, side: usize, device: &Device) {
    let mut matrices = Vec::new();
    let mut logarithms = Vec::new();
    for scale in SCALES {
        let small = maker.random(side, side) / side as f64;
        let diagonal = maker.random(1, side).mapv(|value| value + value / value.norm());
        let lower =
            Matrix::from_shape_fn((side, side), |(i, j)| if i > j { small[(i, j)] } else { f64::from(i == j).into() });
        let upper = Matrix::from_shape_fn((side, side), |(i, j)| {
            if i < j { small[(i, j)] } else { diagonal[(0, i)] * f64::from(i == j) }
        });
        let product = lower.dot(&upper) * scale;
        matrices.push(Matrix::from_shape_fn((side, side), |(i, j)| product[(side - 1 - i, j)]));
        let exchanges = Complex64::new(0.0, std::f64::consts::PI * (side / 2) as f64);
        logarithms.push(diagonal.iter().map(|value| (value * scale).ln()).sum::<Complex64>() + exchanges);
    }

    let a = maker.stored::<T>(&matrices, device);
    let Slogdet { sign, logabsdet } = slogdet(&a).unwrap();
    let [sign, logabsdet, determinants] = [wide(&sign), wide(&logabsdet), wide(&det(&a).unwrap())];
    let tolerance = 4.0 * tolerance::<T>(side * side);
    for (number, expected) in logarithms.into_iter().enumerate() {
        let case = format!("{} {side}, number {number} on {device}", T::DTYPE);
        assert!((sign[number] - Complex64::cis(expected.im)).norm() <= tolerance, "{case}: {sign}");
        assert!((logabsdet[number].re - expected.re).abs() <= tolerance * expected.re.abs().max(1.0), "{case}");
        if SCALES[number] == 1.0 {
            assert!((determinants[number] / expected.exp() - 1.0).norm() <= tolerance, "{case}: {determinants}");
        }
    }
}

/// Each form gets NaN in the triangle that it must not read.
fn check_cholesky<T: Scalar>(maker: &mut Maker, side: usize, device: &Device) {
    let roots = SCALES.map(|scale| maker.random(side, side + 2) * scale.sqrt());
    let matrices = roots.map(|root| root.dot(&adjoint(&root)));
    let lower = matrices.each_ref().map(|matrix| {
        Matrix::from_shape_fn((side, side), |(i, j)| if i >= j { matrix[(i, j)] } else { f64::NAN.into() })
    });
    let factors = matrices_of(&cholesky(&maker.stored::<T>(&lower, device)).unwrap());
    let upper = matrices_of(&cholesky_upper(&maker.stored::<T>(&lower.each_ref().map(adjoint), device)).unwrap());

    for (number, matrix) in matrices.iter().enumerate() {
        let case = format!("Cholesky of {} {side}, number {number} on {device}", T::DTYPE);
        for factor in [&factors[number], &adjoint(&upper[number])] {
            assert_near(&factor.dot(&adjoint(factor)), matrix, tolerance::<T>(side), &case);
            assert!(factor.indexed_iter().all(|((i, j), &value)| i >= j || value == Complex64::ZERO), "{case}");
            assert!(factor.diag().iter().all(|value| value.re > 0.0 && value.im == 0.0), "{case}");
        }
    }
}

fn check_all<T: Scalar>(seed: u64, side: usize, right_columns: usize, device: &Device) {
    let mut maker = Maker::new::<T>(seed);
    check_solve_and_inv::<T>(&mut maker, side, right_columns, device);
    check_determinants::<T>(&mut maker, side, device);
    check_cholesky::<T>(&mut maker, side, device);
}

#[test]
fn random_sizes_and_types_on_the_cpu() {
    for seed in 0..32 {
        let mut random = fastrand::Rng::with_seed(seed);
        let side = random.usize(1..=if seed < 12 { 48 } else { 10 });
        let check =
            [check_all::<f32>, check_all::<Complex32>, check_all::<f64>, check_all::<Complex64>][seed as usize % 4];
        check(seed, side, random.usize(1..=20), &Device::cpu());
    }
}

#[test]
fn sizes_up_to_and_beyond_the_kernels_of_a_gpu() {
    for (seed, [side, right_columns]) in (0..).zip([[1, 1], [2, 19], [7, 1], [16, 16], [19, 70]]) {
        check_all::<f32>(seed, side, right_columns, &gpu());
        check_all::<Complex32>(seed, side, right_columns, &gpu());
    }
    check_all::<Complex32>(1, 64, 3, &gpu());
    check_all::<f32>(1, 65, 3, &gpu());
    check_solve_and_inv::<Complex32>(&mut Maker::new::<Complex32>(2), 28, 33, &cramped_gpu());
}

#[test]
fn batches_broadcast_and_a_vector_serves_all_matrices() {
    for device in both_back_ends() {
        let a = random_real([3, 1, 4, 4], 1).on(&device);
        let b = random_real([50, 4, 2], 2);
        let x = solve(&a, &b).unwrap();
        assert_eq!(x.shape(), [3, 50, 4, 2]);
        let [a_each, b_each] = [matrices_of(&a), matrices_of(&b)];
        for (number, x) in matrices_of(&x).iter().enumerate() {
            assert_near(&a_each[number / 50].dot(x), &b_each[number % 50], 1e-5, "broadcast");
        }

        let vector = b.view().index_axis(0, 7).unwrap().index_axis(1, 1).unwrap();
        let expected = x.view().slice(1, 7..8).unwrap().index_axis(3, 1).unwrap();
        assert_close(&solve(&a, &vector).unwrap(), &wide(&expected), 1e-6, "vector");
    }
}

#[test]
fn the_first_matrix_that_fails_is_named() {
    for (device, side) in [(Device::cpu(), 3), (gpu(), 3), (Device::cpu(), 40)] {
        // Identities, but for two matrices of ones and one with NaN.
        let element = |index: &[usize]| match index[..2] {
            [0, 1] => f32::NAN,
            [1, 2] | [1, 4] => 49.0,
            _ => f32::from(index[2] == index[3]),
        };
        let a = NDArray::from_fn([2, 5, side, side], element).unwrap().on(&device);
        assert!(matches!(inv(&a), Err(Error::Singular { index, .. }) if index == [1, 2]));
        assert_refused(solve(&a, &random_real([3, 1, 1, side, 1], 1)), &["matrix [1, 2] of the batch is singular"]);
        assert_refused(cholesky(&a), &["[1, 2]", "not positive"]);

        let Slogdet { sign, logabsdet } = slogdet(&a).unwrap();
        let determinants = det(&a).unwrap();
        let at = |index: [usize; 2]| [&determinants, &sign, &logabsdet].map(|array| array.host().unwrap()[index]);
        assert_eq!(at([1, 2]), [0.0, 0.0, f32::NEG_INFINITY], "on {device}");
        assert_eq!(at([1, 3]), [1.0, 1.0, 0.0], "on {device}");
        assert!(at([0, 1]).iter().all(|value| value.is_nan()));

        let with_nan = a.view().index_axis(0, 0).unwrap();
        for result in [inv(&with_nan).unwrap(), cholesky(&with_nan).unwrap()] {
            let each = matrices_of(&result);
            assert!(each[1].iter().all(|value| value.is_nan()) && each[2] == Matrix::eye(side), "on {device}");
        }
    }
}

#[test]
fn a_pivot_of_rounding_errors_is_singular_and_a_small_one_is_not() {
    for device in both_back_ends() {
        let singular = literal(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0], [7.0, 8.0, 9.0]], &device);
        assert_refused(inv(&singular), &["the matrix is singular"]);
        let badly_scaled = literal(&[[2e-20, 1e-20], [1e10, 1e10]], &device);
        let inverse = inv(&badly_scaled).unwrap().to_vec().unwrap();
        for (actual, expected) in inverse.into_iter().zip([1e20, -1e-10, -1e20, 2e-10]) {
            assert!((actual / expected - 1.0).abs() < 1e-6, "{actual} on {device}");
        }
    }
}

#[test]
fn a_determinant_overflows_only_if_it_must() {
    for device in both_back_ends() {
        let diagonal = |values: [f32; 4]| {
            let a = NDArray::from_fn([4, 4], |index| values[index[0]] * f32::from(index[0] == index[1])).unwrap();
            det(&a.on(&device)).unwrap().item().unwrap()
        };
        assert!((diagonal([1e30, 1e30, -1e-30, 1e-30]) + 1.0).abs() < 1e-6);
        assert_eq!(diagonal([-1e30, 1e30, 1e30, 1e30]), f32::NEG_INFINITY);
        assert_eq!(diagonal([1e-30; 4]), 0.0);
    }
}

#[test]
fn a_gpu_reads_back_one_number_or_none() {
    let device = fresh_gpu();
    let a = (&random_real([300, 4, 4], 1).on(&device) * 1.0).eval().unwrap();
    let before = device.counters();
    det(&a).unwrap();
    assert_eq!(device.counters().downloads, before.downloads);
    inv(&a).unwrap();
    let after = device.counters();
    assert_eq!([after.downloads - before.downloads, after.uploads - before.uploads], [1, 0]);
}

#[test]
fn powers_are_repeated_products() {
    for device in both_back_ends() {
        let mut maker = Maker::new::<Complex32>(3);
        let (matrix, inverse) = maker.with_values(3, 3, &[1.2, 1.0, 0.8]);
        let a = maker.stored::<Complex32>(std::slice::from_ref(&matrix), &device);
        for power in [0i64, 1, 2, 5, 6, -1, -3] {
            let base = if power < 0 { &inverse } else { &matrix };
            let expected = (0..power.abs()).fold(Matrix::eye(3), |product, _| product.dot(base));
            assert_near(&matrices_of(&matrix_power(&a, power).unwrap())[0], &expected, 2e-6, &format!("power {power}"));
        }
    }
}

#[test]
fn empty_matrices_and_shapes_that_do_not_fit() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([2, 0, 0]).unwrap().on(&device);
        assert_eq!(det(&empty).unwrap().to_vec().unwrap(), [1.0; 2]);
        assert_eq!(slogdet(&empty).unwrap().logabsdet.to_vec().unwrap(), [0.0; 2]);
        assert_eq!(inv(&empty).unwrap().shape(), [2, 0, 0]);
        assert_eq!(cholesky(&NDArray::<f32>::zeros([0, 3, 3]).unwrap().on(&device)).unwrap().shape(), [0, 3, 3]);
        assert_eq!(solve(&literal(&[[2.0]], &device), &random_real([1, 0], 1)).unwrap().shape(), [1, 0]);
    }
    assert_refused(inv(&random_real([2, 3], 1)), &["inv", "square", "[2, 3]"]);
    assert_refused(solve(&random_real([3, 3], 1), &random_real(2, 1)), &["right-hand sides", "[3, 3]", "[2]"]);
    assert_refused(solve(&random_real([2, 3, 3], 1), &random_real([4, 3, 1], 1)), &["[2, 3, 3]", "[4, 3, 1]"]);
}
