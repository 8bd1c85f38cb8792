//! Products of vectors, matrices and tensors against plain sums.

use larmor::linalg::{cross, matmul, outer, tensordot, trace, vecdot};
use larmor::ndarray::{ArrayD, IxDyn};
use larmor::ops::MatMul;
use larmor::{Complex64, NDArray, Order};

use crate::support::*;

/// Small whole numbers of either sign.
fn integers(shape: &[usize], seed: u64) -> NDArray<i32> {
    let mut random = fastrand::Rng::with_seed(seed);
    NDArray::from_fn(shape, |_| random.i32(-9..=9)).unwrap()
}

/// The array of `shape` whose element at `index` is the sum of `term(index, k)` for `k` below `terms`.
fn sums(shape: &[usize], terms: usize, term: impl Fn(&IxDyn, usize) -> Complex64) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(shape, |index| (0..terms).map(|k| term(&index, k)).sum())
}

#[test]
fn matrix_products_of_vectors_and_of_integers() {
    for device in both_back_ends() {
        let matrices = integers(&[2, 4, 4], 1).on(&device);
        let vector = integers(&[4], 2).on(&device);
        let [m, v] = [wide(&matrices), wide(&vector)];
        let cases = [
            (&matrices, &matrices, sums(&[2, 4, 4], 4, |i, k| m[[i[0], i[1], k]] * m[[i[0], k, i[2]]])),
            (&matrices, &vector, sums(&[2, 4], 4, |i, k| m[[i[0], i[1], k]] * v[k])),
            (&vector, &matrices, sums(&[2, 4], 4, |i, k| v[k] * m[[i[0], k, i[1]]])),
            (&vector, &vector, sums(&[], 4, |_, k| v[k] * v[k])),
        ];
        for (left, right, expected) in cases {
            assert_close(&matmul(left, right).unwrap(), &expected, 0.0, "integers");
            let [left, right] = [left, right].map(|array| array.cast::<f32>().eval().unwrap());
            assert_close(&matmul(&left, &right).unwrap(), &expected, 0.0, "reals");
            let mut output = NDArray::full((expected.shape(), Order::ColumnMajor), f32::NAN).unwrap();
            MatMul::default().apply_into(&left, &right, &mut output).unwrap();
            assert_close(&output, &expected, 0.0, "into an array");
        }
    }
    assert_eq!(matmul(&integers(&[2, 0], 1), &integers(&[0], 1)).unwrap().to_vec().unwrap(), [0; 2]);
    assert_refused(matmul(&integers(&[2, 1], 1), &integers(&[3], 1)), &["matrix product", "[2, 1]", "[3]"]);
    assert_refused(matmul(&integers(&[], 1), &integers(&[1], 1)), &["matrix product"]);
}

#[test]
fn tensordot_pairs_the_named_axes() {
    for device in both_back_ends() {
        let left = random_complex([3, 4, 5], 1).on(&device);
        let right = random_complex([5, 2, 3], 2);
        let [a, b] = [wide(&left), wide(&right)];
        let expected = sums(&[4, 2], 15, |i, k| a[[k % 3, i[0], k / 3]] * b[[k / 3, i[1], k % 3]]);
        assert_close(&tensordot(&left, &right, &[2, 0], &[0, 2]).unwrap(), &expected, 1e-6, "two axes");
        let expected = sums(&[3, 4, 5, 5, 2, 3], 1, |i, _| a[[i[0], i[1], i[2]]] * b[[i[3], i[4], i[5]]]);
        assert_close(&tensordot(&left, &right, &[], &[]).unwrap(), &expected, 1e-6, "no axes");

        assert_refused(tensordot(&left, &right, &[0, 1], &[2, 1]), &["[3, 4]", "[3, 2]"]);
        assert_refused(tensordot(&left, &right, &[0, 0], &[2, 2]), &["twice"]);
    }
}

#[test]
fn products_of_vectors_broadcast_and_only_vecdot_conjugates() {
    for device in both_back_ends() {
        let left = random_complex([2, 3, 4], 1).on(&device);
        let right = random_complex([3, 1], 2);
        let [a, b] = [wide(&left), wide(&right)];
        let expected = sums(&[2, 4], 3, |i, k| a[[i[0], k, i[1]]].conj() * b[[k, 0]]);
        assert_close(&vecdot(&left, &right, 1).unwrap(), &expected, 1e-6, "vecdot");

        let expected = sums(&[2, 3, 4], 2, |i, k| {
            let sign = if k == 0 { 1.0 } else { -1.0 };
            a[[i[0], (i[1] + 1 + k) % 3, i[2]]] * b[[(i[1] + 2 - k) % 3, 0]] * sign
        });
        assert_close(&cross(&left, &right, 1).unwrap(), &expected, 1e-6, "cross");

        let expected = sums(&[24, 3], 1, |i, _| a[[i[0] / 12, i[0] / 4 % 3, i[0] % 4]] * b[[i[1], 0]]);
        assert_close(&outer(&left.flatten().unwrap(), &right.flatten().unwrap()).unwrap(), &expected, 1e-6, "outer");

        assert_refused(vecdot(&left, &right, 2), &["vecdot", "[2, 3, 4]", "[3, 1]"]);
        assert_refused(vecdot(&left, &right, 0), &["vecdot"]);
        assert_refused(cross(&left, &left, 2), &["length 3", "axis 2"]);
        assert_refused(outer(&left, &right), &["outer"]);
    }
}

#[test]
fn traces_at_offsets() {
    for device in both_back_ends() {
        let a = NDArray::from_fn([2, 2, 3], |index| (100 * index[0] + 10 * index[1] + index[2]) as i32)
            .unwrap()
            .on(&device);
        for (offset, expected) in [(0, [11, 211]), (1, [13, 213]), (-1, [10, 110]), (3, [0, 0])] {
            assert_eq!(trace(&a, offset).unwrap().to_vec().unwrap(), expected);
        }
    }
    assert_refused(trace(&integers(&[3], 1), 0), &["trace", "[3]"]);
}
