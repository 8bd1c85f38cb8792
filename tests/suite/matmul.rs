//! Matrix products against plain sums in double precision.

use larmor::ndarray::{ArrayD, Axis, Ix2, Ix3, stack};
use larmor::ops::MatMul;
use larmor::{ArrayRef, Complex32, Complex64, Device, NDArray, Order};

use crate::support::*;

/// Multiplies each matrix of `left`, which is `[batch, m, k]`, by `right`, which is `[k, n]`.
fn product(left: &ArrayD<Complex64>, right: &ArrayD<Complex64>) -> ArrayD<Complex64> {
    let left = left.view().into_dimensionality::<Ix3>().unwrap();
    let right = right.view().into_dimensionality::<Ix2>().unwrap();
    let (batch, rows, terms) = left.dim();
    let shape = vec![batch, rows, right.ncols()];
    ArrayD::from_shape_fn(shape, |i| (0..terms).map(|k| left[[i[0], i[1], k]] * right[[k, i[2]]]).sum())
}

fn conjugated(array: ArrayD<Complex64>) -> ArrayD<Complex64> {
    array.mapv(|x| x.conj())
}

#[track_caller]
fn assert_real_product(left: &ArrayRef<f32>, right: &ArrayRef<f32>, tolerance: f64, case: &str) {
    assert_close(&left.matmul(right).unwrap(), &product(&wide(left), &wide(right)), tolerance, case);
}

#[test]
fn random_sizes_orders_transposes_and_conjugates() {
    for (seed, device) in seeded_devices(40, 12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let longest = if device == Device::cpu() && seed < 4 { 300 } else { 70 };
        let m = random.usize(1..=longest);
        let k = random.usize(1..=30);
        let n = random.usize(1..=longest);
        let mut random_order = || if random.bool() { Order::RowMajor } else { Order::ColumnMajor };

        let left = random_complex(([2, m, k], random_order()), seed).on(&device);
        let left = left.view().flip(1).unwrap();
        let right = random_complex(([n, k], random_order()), seed + 1);
        let right = right.view().transpose().unwrap();

        // The seed's two lowest bits say which sides are conjugated.
        let mut matmul = MatMul::default();
        let mut wide_left = wide(&left);
        let mut wide_right = wide(&right);
        if seed & 1 != 0 {
            matmul = matmul.conj_left();
            wide_left = conjugated(wide_left);
        }
        if seed & 2 != 0 {
            matmul = matmul.conj_right();
            wide_right = conjugated(wide_right);
        }

        // NaN shows if the product reads its output, or misses a part of it.
        let mut output = NDArray::full(([2, m, n], random_order()), Complex32::new(f32::NAN, 0.0)).unwrap();
        matmul.apply_into(&left, &right, &mut output).unwrap();
        assert_close(&output, &product(&wide_left, &wide_right), 1e-6, format!("complex, seed {seed}"));

        let real_left = left.real().eval().unwrap();
        let real_right = right.imag().eval().unwrap();
        assert_real_product(&real_left, &real_right, 1e-6, &format!("real, seed {seed}"));
    }
}

#[test]
fn long_sums_and_matrices_of_several_blocks() {
    for device in both_back_ends() {
        let left = random_real([1, 3, 20_000], 1).on(&device);
        let right = random_real([20_000, 2], 2);
        assert_real_product(&left, &right, 5e-6, "long");

        let left = random_complex([1, 260, 300], 1).on(&device);
        let right = random_complex([300, 259], 2);
        assert_close(&left.matmul(&right).unwrap(), &product(&wide(&left), &wide(&right)), 1e-6, "several blocks");
    }
}

#[test]
fn batches_on_both_sides_broadcast() {
    for device in both_back_ends() {
        let left = random_real([3, 4, 5], 3).on(&device);
        let right = random_real([2, 1, 5, 6], 4);
        let times_matrix = |index| product(&wide(&left), &wide(&right.view().index_axis(0, index).unwrap().squeeze()));
        let expected = stack(Axis(0), &[times_matrix(0).view(), times_matrix(1).view()]).unwrap();
        assert_close(&left.matmul(&right).unwrap(), &expected, 1e-6, "batches");
    }
}

#[test]
fn a_sum_of_no_terms_is_zero() {
    for device in both_back_ends() {
        let left = random_real([2, 0], 1).on(&device);
        let right = random_real([0, 2], 1);
        assert_eq!(left.matmul(&right).unwrap().to_vec().unwrap(), [0.0; 4]);
    }
}

#[test]
fn double_precision_on_the_cpu() {
    let left = wide(&random_complex([1, 9, 40], 1));
    let right = wide(&random_complex([40, 7], 2));
    let expected = product(&left, &right);
    assert_close(&NDArray::from(left).matmul(&NDArray::from(right)).unwrap(), &expected, 1e-14, "double");
}

#[test]
fn shapes_that_do_not_fit_are_named() {
    assert_refused(random_real([2, 3], 1).matmul(&random_real([2, 3], 1)), &["[2, 3]", "matrix product"]);
}
