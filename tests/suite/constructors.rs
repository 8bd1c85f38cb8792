//! An element's index in expressions, and the ranges, matrices and grids that are made without an upload.

use larmor::ndarray::ArrayD;
use larmor::ops::{self, Indexing};
use larmor::{Complex32, Complex64, NDArray, Order};

use crate::support::*;
use crate::views::{random_shape, random_view};

#[test]
fn an_index_mixes_with_any_view_and_any_reduction() {
    for (seed, device) in seeded_devices(100, 6) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_real(random_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &array);
        let axis = random.usize(..view.rank());
        let indices = ArrayD::from_shape_fn(view.shape(), |index| Complex64::from(index[axis] as f64));

        let weighted = view.abs() * ops::index(view.shape(), axis).cast::<f32>();
        let expected = wide(&view).mapv(|x| x.norm()) * indices.mapv(|x| x.re);
        assert_close(&weighted.clone().eval().unwrap(), &expected.mapv(Complex64::from), 1e-7, seed);

        // An index also comes after the reduction, where it has the results' shape.
        let summed_axis = random.usize(..view.rank());
        let sums = weighted.sum(ops::Axes::keep(summed_axis));
        let numbered = &sums + ops::index(sums.shape().unwrap(), 0).cast::<f32>();
        let sums =
            expected.sum_axis(larmor::ndarray::Axis(summed_axis)).insert_axis(larmor::ndarray::Axis(summed_axis));
        let expected = ArrayD::from_shape_fn(sums.shape(), |index| Complex64::from(index[0] as f64 + sums[index]));
        assert_close(&numbered.eval().unwrap(), &expected, 1e-6, seed);
    }
}

#[test]
fn an_index_is_written_to_any_view_and_broadcasts() {
    for device in all_devices() {
        let mut array = NDArray::<u32>::zeros(([40, 100], Order::ColumnMajor)).unwrap().on(&device);
        // The same kernel must tell the two axes apart.
        for axis in [0, 1] {
            array.view_mut().flip(0).unwrap().assign(ops::index([40, 100], axis)).unwrap();
            let expected = NDArray::from_fn([40, 100], |i| [39 - i[0], i[1]][axis] as u32).unwrap();
            assert_eq!(array.to_vec().unwrap(), expected.to_vec().unwrap());
        }
        let table = ops::index([2, 1], 0) * 10 + ops::index(3, 0) + ops::index([1, 1], 1);
        assert_eq!(table.eval_on(&device).unwrap().to_vec().unwrap(), [0, 1, 2, 10, 11, 12]);
        // As an array, this would need more bindings than a GPU with low limits has.
        assert_eq!(ops::index(100_000, 0).max(..).eval_on(&device).unwrap().item().unwrap(), 99_999);
        assert_eq!(ops::index([3, 0], 0).eval_on(&device).unwrap().shape(), [3, 0]);
    }
}

#[test]
fn constructors_reach_a_gpu_without_an_upload() {
    let gpu = fresh_gpu();
    let wave = ops::linspace(0.0f32, 1.0, 1000).eval_on(&gpu).unwrap();
    assert_eq!((gpu.counters().dispatches, gpu.counters().allocations), (1, 1));
    let identity = ops::eye::<Complex32>(3).eval_on(&gpu).unwrap();
    let sevens = NDArray::full_like(&identity, 7).unwrap();
    let ones = NDArray::<f32>::ones_like(&wave).unwrap();

    // An expression that is cut into parts has them all on the GPU.
    let mut long = ops::index(4, 0);
    for _ in 0..150 {
        long = long + 1;
    }
    assert_eq!(long.eval_on(&gpu).unwrap().to_vec().unwrap(), [150, 151, 152, 153]);
    assert_eq!(gpu.counters().uploads, 0);
    assert_eq!((wave.device(), ones.device()), (Some(gpu.clone()), Some(gpu.clone())));
    assert_eq!(sevens.to_vec().unwrap(), [7; 9]);
    assert_eq!(ones.to_vec().unwrap(), NDArray::<f32>::ones(1000).unwrap().to_vec().unwrap());

    assert_refused(ops::linspace(0.0f64, 1.0, 5).eval_on(&gpu), &["f64"]);
    assert_refused((&wave + 1.0).eval_on(&cramped_gpu()), &["two separately opened devices"]);
}

/// Fails unless `values` go from `start` to `stop`, each within `tolerance` of its own size.
#[track_caller]
fn assert_evenly_spaced(values: &[f32], start: f32, stop: f32, tolerance: f64) {
    let last = values.len() - 1;
    assert_eq!((values[0], values[last]), (start, stop));
    for (index, &value) in values.iter().enumerate() {
        let exact = (f64::from(start) * (last - index) as f64 + f64::from(stop) * index as f64) / last as f64;
        let error = (f64::from(value) - exact).abs();
        assert!(error <= tolerance * exact.abs(), "{value} for {exact}, at {index} of {last} from {start} to {stop}");
    }
}

#[test]
fn linspace_has_exact_ends_and_loses_no_digits_near_zero() {
    for (seed, device) in seeded_devices(200, 30) {
        let mut random = fastrand::Rng::with_seed(seed);
        let [start, stop] = [(); 2].map(|()| (random.f32() - 0.5) * 10f32.powi(random.i32(-3..6)));
        let values = ops::linspace(start, stop, random.usize(2..2000)).eval_on(&device).unwrap();
        assert_evenly_spaced(&values.to_vec().unwrap(), start, stop, 1e-7);
    }
    for device in both_back_ends() {
        let values = |range: ops::Expr<f32>| range.eval_on(&device).unwrap().to_vec().unwrap();
        assert_eq!(values(ops::linspace(0.0, 1.0, 11)), [0.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1.0]);
        assert_eq!(values(ops::linspace(-0.7, 0.7, 99))[49], 0.0);
        assert_eq!(values(ops::linspace(2.0, 3.0, 1)), [2.0]);
        assert_eq!(values(ops::linspace(2.0, 3.0, 0)), [0.0; 0]);
        assert_eq!(values(ops::linspace(2.5, 2.5, 3)), [2.5; 3]);
        assert_eq!(values(ops::linspace(0.0, 0.0, 3)), [0.0; 3]);
        assert_eq!(values(ops::linspace(-3e38, 3e38, 2)), [-3e38, 3e38]);
        assert_eq!(values(ops::linspace_half_open(1.0, -1.0, 4)), [1.0, 0.5, 0.0, -0.5]);

        let line = ops::linspace(Complex32::new(0.0, 2.0), Complex32::ONE, 3).eval_on(&device).unwrap();
        assert_eq!(line.to_vec().unwrap(), [Complex32::new(0.0, 2.0), Complex32::new(0.5, 1.0), Complex32::ONE]);
    }
    assert_eq!(ops::linspace(0.0, 0.3, 4).eval().unwrap().to_vec().unwrap(), [0.0, 0.3 / 3.0, 2.0 * (0.3 / 3.0), 0.3]);
}

#[test]
fn linspace_is_accurate_beyond_the_integers_of_f32() {
    let len = 17_000_001;
    for device in both_back_ends() {
        let values = ops::linspace(-0.001f32, 0.7, len).eval_on(&device).unwrap();
        assert_evenly_spaced(values.host().unwrap().as_slice().unwrap(), -0.001, 0.7, 3e-7);
    }
}

#[test]
fn arange_has_numpys_lengths() {
    for device in all_devices() {
        let integers =
            |start, stop, step| ops::arange::<i32>(start, stop, step).eval_on(&device).unwrap().to_vec().unwrap();
        assert_eq!(integers(-3, 4, 3), [-3, 0, 3]);
        assert_eq!(integers(5, -1, -2), [5, 3, 1]);
        assert_eq!(integers(5, 1, 1), [0; 0]);
        assert_eq!(integers(i32::MIN, i32::MAX, i32::MAX), [i32::MIN, -1, i32::MAX - 1]);

        let reals =
            |start, stop, step| ops::arange::<f32>(start, stop, step).eval_on(&device).unwrap().to_vec().unwrap();
        assert_eq!(reals(1.0, -0.1, -0.25), [1.0, 0.75, 0.5, 0.25, 0.0]);
        assert_eq!(reals(0.0, 4000.0, 1.0), (0..4000).map(|whole| whole as f32).collect::<Vec<_>>());
        assert_eq!(reals(1.0, 1.0, 0.5), [0.0; 0]);
    }
    for hundredths in 1..300 {
        let range = ops::arange(0.0, hundredths as f32 / 100.0, 0.01);
        assert_eq!(range.shape().unwrap(), [hundredths]);
    }
    assert_eq!(ops::arange(0.0f32, 1e8, 3.0).shape().unwrap(), [33_333_334]);
    assert_eq!(ops::arange(0.0f32, 16_000_001.0, 16_000.0).shape().unwrap(), [1001]);
    assert_eq!(ops::arange(u64::MAX - 2, u64::MAX, 1).eval().unwrap().to_vec().unwrap(), [u64::MAX - 2, u64::MAX - 1]);
    assert_eq!(ops::arange(-128i8, 127, 100).eval().unwrap().to_vec().unwrap(), [-128, -28, 72]);
}

#[test]
fn triangles_and_diagonals_of_any_view() {
    for (seed, device) in seeded_devices(100, 4) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex([random.usize(1..4), random.usize(1..40), random.usize(1..40)], seed).on(&device);
        let view = random_view(&mut random, &array);
        let offset = [random.isize(-8..8), isize::MIN, isize::MAX][seed as usize % 7 / 5 * (1 + seed as usize % 2)];
        let values = wide(&view);
        let kept_where = |is_kept: fn(&isize, &isize) -> bool| {
            ArrayD::from_shape_fn(view.shape(), |i| {
                if is_kept(&(i[2] as isize - i[1] as isize), &offset) { values[i] } else { Complex64::ZERO }
            })
        };
        assert_close(&view.tril(offset).eval().unwrap(), &kept_where(isize::le), 0.0, seed);
        assert_close(&view.triu(offset).eval().unwrap(), &kept_where(isize::ge), 0.0, seed);

        let on_diagonal = kept_where(isize::eq);
        let eye = ops::eye_with_offset::<f32>([view.shape()[1], view.shape()[2]], offset);
        assert_close(&(&view * eye).eval().unwrap(), &on_diagonal, 0.0, seed);
        let diagonal: Vec<Complex64> = on_diagonal.into_iter().filter(|&value| value != Complex64::ZERO).collect();
        let expected =
            ArrayD::from_shape_vec(vec![view.shape()[0], diagonal.len() / view.shape()[0]], diagonal).unwrap();
        assert_close(&view.diagonal(offset).unwrap().copy().unwrap(), &expected, 0.0, seed);
    }

    let mut matrix = NDArray::full([2, 3], f32::NAN).unwrap();
    matrix.view_mut().diagonal(1).unwrap().assign(5.0).unwrap();
    assert_eq!(matrix.triu(1).tril(1).eval().unwrap().to_vec().unwrap(), [0.0, 5.0, 0.0, 0.0, 0.0, 5.0]);
}

#[test]
fn a_meshgrid_has_either_indexing() {
    let [x, y, z] = [2, 3, 4].map(|len| ops::arange(0, len, 1).eval().unwrap());
    let reversed = z.view().flip(0).unwrap();
    for (indexing, shape, axes) in [(Indexing::Ij, [2, 3, 4], [0, 1]), (Indexing::Xy, [3, 2, 4], [1, 0])] {
        let grid = ops::meshgrid(&[&x, &y, &reversed], indexing).unwrap();
        let expected = NDArray::from_fn(shape, |i| (100 * i[axes[0]] + 10 * i[axes[1]] + 3 - i[2]) as i32).unwrap();
        assert!(grid.iter().all(|coordinate| coordinate.shape() == shape));
        assert_close(&(&grid[0] * 100 + &grid[1] * 10 + &grid[2]).eval().unwrap(), &wide(&expected), 0.0, "grid");
    }
    assert_eq!(ops::meshgrid(&[&x], Indexing::Xy).unwrap()[0].shape(), [2]);
}

#[test]
fn bad_constructors_name_the_cause() {
    let vector = NDArray::<f32>::zeros(3).unwrap();
    assert_refused(ops::index([2, 3], 2).eval(), &["no axis 2"]);
    assert_refused(ops::index([1 << 30; 3], 0).eval(), &["does not fit"]);
    assert_refused(ops::arange(0, 5, 0).eval(), &["steps of 0"]);
    assert_refused(ops::arange(0.0, f32::INFINITY, 1.0).sum(..).eval(), &["inf"]);
    assert_refused(ops::arange(0.0f32, 1e30, 1.0).eval(), &["limit"]);
    assert_refused(ops::linspace(0.0, f32::NAN, 3).eval(), &["finite"]);
    assert_refused(ops::eye::<f32>(usize::MAX).eval(), &["diagonals"]);
    assert_refused(vector.tril(0).eval(), &["two axes", "[3]"]);
    assert_refused(vector.sum(1).triu(0).eval(), &["no axis 1"]);
    assert_refused(vector.view().diagonal(0), &["two axes", "[3]"]);
    assert_refused(ops::meshgrid(&[&vector.view().insert_axis(0).unwrap()], Indexing::Ij), &["vectors", "[1, 3]"]);
}
