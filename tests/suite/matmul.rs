use larmor::ndarray::{ArrayD, Ix2, Ix3, stack};
use larmor::ops::MatMul;
use larmor::{Complex32, Complex64, Device, NDArray, Order};

use crate::support::*;

/// Of `[batch, m, k]` and `[k, n]`.
fn product(left: &ArrayD<Complex64>, right: &ArrayD<Complex64>) -> ArrayD<Complex64> {
    let (left, right) =
        (left.view().into_dimensionality::<Ix3>().unwrap(), right.view().into_dimensionality::<Ix2>().unwrap());
    let shape = vec![left.dim().0, left.dim().1, right.ncols()];
    ArrayD::from_shape_fn(shape, |i| (0..right.nrows()).map(|k| left[[i[0], i[1], k]] * right[[k, i[2]]]).sum())
}

#[test]
fn random_sizes_orders_transposes_and_conjugates() {
    for (seed, device) in seeded_devices(40, 12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let longest = if device == Device::cpu() && seed < 4 { 300 } else { 70 };
        let [m, k, n] = [longest, 30, longest].map(|most| random.usize(1..=most));
        let mut order = || if random.bool() { Order::RowMajor } else { Order::ColumnMajor };
        let (left, right) =
            (random_complex(([2, m, k], order()), seed).on(&device), random_complex(([n, k], order()), seed + 1));
        let (left, right) = (left.view().flip(1).unwrap(), right.view().transpose().unwrap());
        let (mut matmul, mut models) = (MatMul::default(), [wide(&left), wide(&right)]);
        for side in (0..2).filter(|side| seed >> side & 1 == 1) {
            matmul = if side == 0 { matmul.conj_left() } else { matmul.conj_right() };
            models[side].mapv_inplace(|x| x.conj());
        }
        let mut output = NDArray::full(([2, m, n], order()), Complex32::new(f32::NAN, 0.0)).unwrap();
        matmul.apply_into(&left, &right, &mut output).unwrap();
        assert_close(&output, &product(&models[0], &models[1]), 1e-6, format!("complex, seed {seed}"));

        let (left, right) = (left.real().eval().unwrap(), right.imag().eval().unwrap());
        assert_close(
            &left.matmul(&right).unwrap(),
            &product(&wide(&left), &wide(&right)),
            1e-6,
            format!("real, seed {seed}"),
        );
    }
}

#[test]
fn long_sums_batches_on_both_sides_and_double_precision() {
    for device in both_back_ends() {
        let (left, right) = (random_real([1, 3, 20_000], 1).on(&device), random_real([20_000, 2], 2));
        assert_close(&left.matmul(&right).unwrap(), &product(&wide(&left), &wide(&right)), 5e-6, "long");

        let (left, right) = (random_complex([1, 260, 300], 1).on(&device), random_complex([300, 259], 2));
        assert_close(&left.matmul(&right).unwrap(), &product(&wide(&left), &wide(&right)), 1e-6, "several blocks");

        let (left, right) = (random_real([3, 4, 5], 3).on(&device), random_real([2, 1, 5, 6], 4));
        let each = [0, 1].map(|i| product(&wide(&left), &wide(&right.view().index_axis(0, i).unwrap().squeeze())));
        assert_close(
            &left.matmul(&right).unwrap(),
            &stack(larmor::ndarray::Axis(0), &[each[0].view(), each[1].view()]).unwrap(),
            1e-6,
            "batches",
        );
        assert_eq!(
            random_real([2, 0], 1).on(&device).matmul(&random_real([0, 2], 1)).unwrap().to_vec().unwrap(),
            [0.0; 4]
        );
    }
    let (left, right) = (wide(&random_complex([1, 9, 40], 1)), wide(&random_complex([40, 7], 2)));
    assert_close(
        &NDArray::from(left.clone()).matmul(&NDArray::from(right.clone())).unwrap(),
        &product(&left, &right),
        1e-14,
        "double",
    );
    assert_refused(random_real([2, 3], 1).matmul(&random_real([2, 3], 1)), &["[2, 3]", "matrix product"]);
}
