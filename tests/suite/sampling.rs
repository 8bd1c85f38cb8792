//! Sampling, resizing and warping images, against interpolation written out in double precision.

use larmor::ndarray::{ArrayD, Dimension, IxDyn};
use larmor::ops::{Border, Sampler};
use larmor::{ArrayRef, Complex32, Complex64, NDArray, Order, SyncSource, TextureKind, interop};

use crate::support::*;
use crate::views::{random_shape, random_view};

/// A way to interpolate. It makes larmor's sampler, and computes by the definition what that should give.
#[derive(Clone, Copy)]
struct Interpolation {
    is_linear: bool,
    border: Border,
}

impl Interpolation {
    fn linear(border: Border) -> Self {
        Self { is_linear: true, border }
    }

    fn sampler(self) -> Sampler {
        let sampler = if self.is_linear { Sampler::linear() } else { Sampler::nearest() };
        sampler.border(self.border)
    }

    /// Returns the value of `image` at `point` along `axes`, and at `index` along the others. It does one axis at a time.
    fn value_at(self, image: &ArrayD<Complex64>, index: &[usize], axes: &[usize], point: &[f64]) -> Complex64 {
        let Some((&axis, other_axes)) = axes.split_first() else { return image[index] };
        let pixel = |position: f64| {
            let Some(inside) = fold(self.border, position as isize, image.shape()[axis]) else {
                return Complex64::ZERO;
            };
            let mut index = index.to_vec();
            index[axis] = inside;
            self.value_at(image, &index, other_axes, &point[1..])
        };
        if !self.is_linear {
            return pixel((point[0] + 0.5).floor());
        }
        let below = point[0].floor();
        let fraction = point[0] - below;
        pixel(below) * (1.0 - fraction) + pixel(below + 1.0) * fraction
    }

    fn warp(self, image: &ArrayD<Complex64>, axes: &[usize], field: &ArrayD<Complex64>) -> ArrayD<Complex64> {
        let field = field.broadcast([image.shape(), &[axes.len()]].concat()).unwrap();
        ArrayD::from_shape_fn(image.shape(), |index: IxDyn| {
            let index = index.slice();
            let mut point = Vec::new();
            for (component, &axis) in axes.iter().enumerate() {
                let displacement = field[&[index, &[component]].concat()[..]].re;
                point.push(index[axis] as f64 + displacement);
            }
            self.value_at(image, index, axes, &point)
        })
    }

    fn resize(self, image: &ArrayD<Complex64>, axes: &[usize], lengths: &[usize]) -> ArrayD<Complex64> {
        let mut shape = image.shape().to_vec();
        for (&axis, &len) in axes.iter().zip(lengths) {
            shape[axis] = len;
        }
        ArrayD::from_shape_fn(&shape[..], |index: IxDyn| {
            // The outer edges of the two images coincide, not the centres of their outer pixels.
            let centre =
                |axis: usize| ((2 * index[axis] + 1) * image.shape()[axis]) as f64 / (2 * shape[axis]) as f64 - 0.5;
            let point: Vec<f64> = axes.iter().map(|&axis| centre(axis)).collect();
            self.value_at(image, index.slice(), axes, &point)
        })
    }

    /// Samples `image` at a matrix of `points`. The result has the axes that are not sampled, and then the matrix's two.
    fn sample(self, image: &ArrayD<Complex64>, axes: &[usize], points: &ArrayD<Complex64>) -> ArrayD<Complex64> {
        let batch_axes: Vec<usize> = (0..image.ndim()).filter(|axis| !axes.contains(axis)).collect();
        let mut shape: Vec<usize> = batch_axes.iter().map(|&axis| image.shape()[axis]).collect();
        shape.extend(&points.shape()[..2]);

        ArrayD::from_shape_fn(shape, |result_index: IxDyn| {
            let (batch_index, which) = result_index.slice().split_at(batch_axes.len());
            let mut index = vec![0; image.ndim()];
            for (&axis, &place) in batch_axes.iter().zip(batch_index) {
                index[axis] = place;
            }
            let point: Vec<f64> = (0..axes.len()).map(|component| points[[which[0], which[1], component]].re).collect();
            self.value_at(image, &index, axes, &point)
        })
    }
}

/// Returns random distances of up to five pixels either way.
fn displacements(shape: &[usize], seed: u64) -> NDArray<f32> {
    (&random_real(shape, seed) * 5.0).eval().unwrap()
}

/// Checks that `<A x, y> = <x, Aᴴ y>`, which pins down `Aᴴ y` since `x` is random.
#[track_caller]
fn assert_adjoint(
    x: &ArrayRef<Complex32>,
    forward_of_x: &ArrayRef<Complex32>,
    y: &ArrayRef<Complex32>,
    adjoint_of_y: &ArrayRef<Complex32>,
    case: &str,
) {
    let dot = |a, b| (wide(a).mapv(|value| value.conj()) * wide(b)).sum();
    let mismatch = (dot(forward_of_x, y) - dot(x, adjoint_of_y)).norm();
    let peak = wide(adjoint_of_y).iter().map(|value| value.norm()).fold(0.0, f64::max);
    assert!(mismatch <= 1e-6 * (x.len() as f64).sqrt() * (1.0 + peak), "adjoint, {case}");
}

#[test]
fn sampling_resizing_and_warping_random_views() {
    for (seed, device) in seeded_devices(60, 12) {
        let case = format!("seed {seed}");
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let image = random_view(&mut random, &array);
        let wide_image = wide(&image);

        let mut axes: Vec<usize> = (0..image.rank()).collect();
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=3));
        let exact = Interpolation { is_linear: seed % 4 != 3, border: BORDERS[seed as usize % BORDERS.len()] };
        let sampler = exact.sampler();

        // With an odd seed, the field is shared along the first axis.
        let field_lengths = &image.shape()[seed as usize % 2..];
        let field = displacements(&[field_lengths, &[axes.len()]].concat(), seed);
        let warped = sampler.warp(&image, &axes, &field).unwrap();
        assert_close(&warped, &exact.warp(&wide_image, &axes, &wide(&field)), 1e-6, format!("warp, {case}"));

        let other = random_complex(image.shape(), seed + 1).on(&device);
        let spread = sampler.warp_adjoint(&other, &axes, &field).unwrap();
        assert_adjoint(&image, &warped, &other, &spread, &case);

        let lengths: Vec<usize> = axes.iter().map(|&axis| random.usize(1..=image.shape()[axis] * 5 / 4 + 1)).collect();
        let resized = sampler.resize(&image, &axes, &lengths).unwrap();
        assert_close(&resized, &exact.resize(&wide_image, &axes, &lengths), 1e-6, format!("resize, {case}"));

        let points = displacements(&[2, 3, axes.len()], seed);
        let sampled = sampler.sample(&image, &axes, &points).unwrap();
        assert_close(&sampled, &exact.sample(&wide_image, &axes, &wide(&points)), 1e-6, format!("sample, {case}"));
    }
}

#[test]
fn a_current_texture_is_read_without_touching_the_buffer() {
    // The image's shape and order, the axes that are warped, and the texture that holds it.
    let cases: [(&[usize], Order, &[usize], TextureKind); 5] = [
        (&[41], Order::RowMajor, &[0], TextureKind::D1),
        (&[9, 13], Order::RowMajor, &[0, 1], TextureKind::D2),
        (&[2, 3, 9, 13], Order::RowMajor, &[3, 2], TextureKind::D2Array),
        (&[9, 13, 4], Order::ColumnMajor, &[0, 1], TextureKind::D2Array),
        (&[5, 9, 13], Order::RowMajor, &[1, 0, 2], TextureKind::D3),
    ];
    for ((shape, order, axes, kind), border) in cases.into_iter().zip(BORDERS.into_iter().cycle()) {
        let mut image = random_complex((shape, order), 1).on(&gpu());
        let field = displacements(&[shape, &[axes.len()]].concat(), 2);
        let expected = Interpolation::linear(border).warp(&wide(&image), axes, &wide(&field));

        // Lending the texture to write makes the buffer stale.
        interop::lend_texture_mut(&mut image, kind).unwrap();
        let warped = Sampler::linear().border(border).warp(&image, axes, &field).unwrap();
        assert_close(&warped, &expected, 1e-6, format!("{kind:?}"));
        if axes.len() > 1 {
            // The hardware's weights have 8 bits.
            let filtered = Sampler::hardware_linear().border(border).warp(&image, axes, &field).unwrap();
            assert_close(&filtered, &expected, 3.0 / 256.0, format!("{kind:?} in hardware"));
        }
        assert_refused(image.sync_from(SyncSource::Buffer), &["stale"]);
    }
}

#[test]
fn the_adjoint_piles_up_many_values_at_each_images_own_scale() {
    for device in both_back_ends() {
        let values = NDArray::from_fn([2, 4096], |i| [-1e-20f32, 1e20][i[0]]).unwrap().on(&device);
        let to_first = NDArray::from_fn([4096, 1], |i| -(i[0] as f32)).unwrap();
        let spread = Sampler::linear().warp_adjoint(&values, &[1], &to_first).unwrap();
        let host = spread.host().unwrap();
        assert!((host[[0, 0]] / -4096e-20 - 1.0).abs() < 1e-4, "{spread} on {device}");
        assert!((host[[1, 0]] / 4096e20 - 1.0).abs() < 1e-4, "{spread} on {device}");
        assert_eq!(host.iter().filter(|&x| x != 0.0).count(), 2);
    }
}

#[test]
fn long_rows_are_warped_and_sampled_with_special_values_in_any_lane() {
    let exact = Interpolation::linear(Border::Mirror);
    for shape in [&[300][..], &[2, 9, 300], &[4, 5, 40]] {
        let axes: Vec<usize> = (0..shape.len()).filter(|&axis| shape[axis] > 2).collect();
        let array = random_real(shape, 1);
        let image = array.view().flip(axes[0]).unwrap();
        let field = random_real([shape, &[axes.len()]].concat(), 2);
        let warped = exact.sampler().warp(&image, &axes, &field).unwrap();
        assert_close(&warped, &exact.warp(&wide(&image), &axes, &wide(&field)), 1e-6, "warp");

        let points = displacements(&[2, 150, axes.len()], 3);
        let sampled = exact.sampler().sample(&image, &axes, &points).unwrap();
        assert_close(&sampled, &exact.sample(&wide(&image), &axes, &wide(&points)), 1e-6, "sample");
    }

    // The infinite pixel has the weight 0 in its neighbour's value.
    let line = NDArray::from_fn(40, |i| if i[0] == 20 { f32::INFINITY } else { 1.0 }).unwrap();
    let field = NDArray::from_fn([40, 1], |i| if i[0] == 30 { f32::NAN } else { 0.0 }).unwrap();
    let mut expected = line.to_vec().unwrap();
    expected[30] = 0.0;
    assert_eq!(Sampler::linear().warp(&line, &[0], &field).unwrap().to_vec().unwrap(), expected);
}

#[test]
fn wild_coordinates_stay_inside_the_image() {
    for device in both_back_ends() {
        let image = NDArray::from_vec(4, vec![1.0f32, 2.0, 3.0, 4.0]).unwrap().on(&device);
        let points = NDArray::from_vec([5, 1], vec![-1e30, 1e30, f32::NAN, f32::INFINITY, -1e-30]).unwrap();
        let read = |border| Sampler::linear().border(border).sample(&image, &[0], &points).unwrap().to_vec().unwrap();
        assert_eq!(read(Border::Clamp), [1.0, 4.0, 0.0, 0.0, 1.0]);
        assert_eq!(read(Border::Zero), [0.0, 0.0, 0.0, 0.0, 1.0]);
        assert_eq!(read(Border::Wrap), [1.0, 1.0, 0.0, 0.0, 1.0]);
    }
}

#[test]
fn bad_arguments_are_named() {
    let image = random_real([4, 5], 1).on(&gpu());
    let linear = Sampler::linear();
    assert_refused(linear.warp(&image, &[0, 1], &random_real([4, 5, 3], 2)), &["[4, 5, 3]", "length 2"]);
    assert_refused(linear.warp(&image, &[0, 1], &random_real([5, 4, 2], 2)), &["[5, 4, 2]"]);
    assert_refused(linear.resize(&image, &[], &[]), &["one to three"]);
    assert_refused(linear.resize(&random_real([0], 1), &[0], &[3]), &["empty"]);
    assert_refused(Sampler::hardware_linear().resize(&image, &[0], &[3]), &["hardware filtering"]);
}

#[test]
fn the_adjoint_keeps_a_non_finite_value_to_its_own_pixels() {
    for device in both_back_ends() {
        let values = NDArray::from_vec(4, vec![1.0, 2.0, f32::NAN, 4.0]).unwrap().on(&device);
        let spread = Sampler::linear().warp_adjoint(&values, &[0], &NDArray::zeros([1]).unwrap()).unwrap();
        assert_eq!(spread.to_string(), "[1, 2, NaN, 4]");
    }
}
