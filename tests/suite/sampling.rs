use larmor::ndarray::{ArrayD, Dimension, IxDyn};
use larmor::ops::{Border, Sampler};
use larmor::{Complex64, NDArray, Order, TextureKind};

use crate::support::*;
use crate::views::{random_shape, random_view};

const BORDERS: [Border; 3] = [Border::Clamp, Border::Zero, Border::Wrap];

/// The image at `index`, but with `point` along `axes`, one axis at a time.
fn interpolate(
    image: &ArrayD<Complex64>,
    index: &[usize],
    axes: &[usize],
    point: &[f64],
    is_linear: bool,
    border: Border,
) -> Complex64 {
    let Some((&axis, other_axes)) = axes.split_first() else { return image[index] };
    let pixel = |at: f64| {
        let len = image.shape()[axis] as f64;
        let mut index = index.to_vec();
        index[axis] = if border == Border::Wrap { at.rem_euclid(len) } else { at.clamp(0.0, len - 1.0) } as usize;
        let is_outside = border == Border::Zero && !(0.0..len).contains(&at);
        if is_outside {
            Complex64::ZERO
        } else {
            interpolate(image, &index, other_axes, &point[1..], is_linear, border)
        }
    };
    let (below, fraction) = (point[0].floor(), point[0] - point[0].floor());
    if is_linear {
        pixel(below) * (1.0 - fraction) + pixel(below + 1.0) * fraction
    } else {
        pixel((point[0] + 0.5).floor())
    }
}

fn warped(
    image: &ArrayD<Complex64>,
    axes: &[usize],
    field: &ArrayD<Complex64>,
    is_linear: bool,
    border: Border,
) -> ArrayD<Complex64> {
    let field = field.broadcast([image.shape(), &[axes.len()]].concat()).unwrap();
    ArrayD::from_shape_fn(image.shape(), |i: IxDyn| {
        let i = i.slice();
        let point: Vec<f64> =
            axes.iter().enumerate().map(|(d, &axis)| i[axis] as f64 + field[&[i, &[d]].concat()[..]].re).collect();
        interpolate(image, i, axes, &point, is_linear, border)
    })
}

fn sampler(is_linear: bool, border: Border) -> Sampler {
    if is_linear { Sampler::linear() } else { Sampler::nearest() }.border(border)
}

fn displacements(shape: &[usize], seed: u64) -> NDArray<f32> {
    (&random_real(shape, seed) * 5.0).eval().unwrap()
}

#[test]
fn sampling_resizing_and_warping_random_views() {
    for (seed, device) in seeded_devices(60, 12) {
        let mut random = fastrand::Rng::with_seed(seed);
        let array = random_complex(random_shape(&mut random), seed).on(&device);
        let image = random_view(&mut random, &array);
        let mut axes: Vec<usize> = (0..image.rank()).collect();
        random.shuffle(&mut axes);
        axes.truncate(random.usize(1..=3));
        let (is_linear, border, model) = (seed % 4 != 3, BORDERS[seed as usize % 3], wide(&image));
        let (sampler, case) = (sampler(is_linear, border), format!("seed {seed}"));

        let field = displacements(&[&image.shape()[seed as usize % 2..], &[axes.len()]].concat(), seed);
        let forward = sampler.warp(&image, &axes, &field).unwrap();
        assert_close(&forward, &warped(&model, &axes, &wide(&field), is_linear, border), 1e-6, format!("warp, {case}"));

        // <Ax, y> = <x, A'y>, which with a random x pins down A'y.
        let other = random_complex(image.shape(), seed + 1).on(&device);
        let back = wide(&sampler.warp_adjoint(&other, &axes, &field).unwrap());
        let dot = |a: &ArrayD<Complex64>, b: &ArrayD<Complex64>| (a.mapv(|x| x.conj()) * b).sum();
        let mismatch = (dot(&wide(&forward), &wide(&other)) - dot(&model, &back)).norm();
        assert!(
            mismatch <= 1e-6 * (model.len() as f64).sqrt() * (1.0 + back.iter().map(|x| x.norm()).fold(0.0, f64::max)),
            "adjoint, {case}"
        );

        let lengths: Vec<usize> = axes.iter().map(|&axis| random.usize(1..=image.shape()[axis] * 5 / 4 + 1)).collect();
        let resized = sampler.resize(&image, &axes, &lengths).unwrap();
        let expected = ArrayD::from_shape_fn(resized.shape(), |i: IxDyn| {
            let centre = |(&axis, &len): (&usize, &usize)| {
                ((2 * i[axis] + 1) * model.shape()[axis]) as f64 / (2 * len) as f64 - 0.5
            };
            interpolate(
                &model,
                i.slice(),
                &axes,
                &axes.iter().zip(&lengths).map(centre).collect::<Vec<_>>(),
                is_linear,
                border,
            )
        });
        assert!(axes.iter().zip(&lengths).all(|(&axis, &len)| resized.shape()[axis] == len));
        assert_close(&resized, &expected, 1e-6, format!("resize, {case}"));

        let points = displacements(&[2, 3, axes.len()], seed);
        let batch: Vec<usize> = (0..image.rank()).filter(|axis| !axes.contains(axis)).collect();
        let shape: Vec<usize> = batch.iter().map(|&axis| image.shape()[axis]).chain([2, 3]).collect();
        let expected = ArrayD::from_shape_fn(shape, |i: IxDyn| {
            let mut index = vec![0; model.ndim()];
            batch.iter().enumerate().for_each(|(own, &axis)| index[axis] = i[own]);
            let point: Vec<f64> = (0..axes.len())
                .map(|d| points.host().unwrap()[[i[batch.len()], i[batch.len() + 1], d]].into())
                .collect();
            interpolate(&model, &index, &axes, &point, is_linear, border)
        });
        assert_close(&sampler.sample(&image, &axes, &points).unwrap(), &expected, 1e-6, format!("sample, {case}"));
    }
}

#[test]
fn a_current_texture_is_read_without_touching_the_buffer() {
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
        let expected = warped(&wide(&image), axes, &wide(&field), true, border);
        larmor::interop::lend_texture_mut(&mut image, kind).unwrap();
        assert_close(&sampler(true, border).warp(&image, axes, &field).unwrap(), &expected, 1e-6, format!("{kind:?}"));
        if axes.len() > 1 {
            // Weights of 8 bits.
            let filtered = Sampler::hardware_linear().border(border).warp(&image, axes, &field).unwrap();
            assert_close(&filtered, &expected, 3.0 / 256.0, format!("{kind:?} in hardware"));
        }
        assert_refused(image.sync_from(larmor::SyncSource::Buffer), &["stale"]);
    }
}

#[test]
fn the_adjoint_piles_up_many_values_at_each_images_own_scale() {
    for device in both_back_ends() {
        let values = NDArray::from_fn([2, 4096], |i| [-1e-20f32, 1e20][i[0]]).unwrap().on(&device);
        let to_first = NDArray::from_fn([4096, 1], |i| -(i[0] as f32)).unwrap();
        let spread = Sampler::linear().warp_adjoint(&values, &[1], &to_first).unwrap();
        let host = spread.host().unwrap();
        assert!(
            (host[[0, 0]] / -4096e-20 - 1.0).abs() < 1e-4 && (host[[1, 0]] / 4096e20 - 1.0).abs() < 1e-4,
            "{spread} on {device}"
        );
        assert_eq!(host.iter().filter(|&x| x != 0.0).count(), 2);
    }
}

#[test]
fn wild_coordinates_stay_inside_the_image() {
    for device in both_back_ends() {
        let image = NDArray::from_vec(4, vec![1.0f32, 2.0, 3.0, 4.0]).unwrap().on(&device);
        let points = NDArray::from_vec([5, 1], vec![-1e30, 1e30, f32::NAN, f32::INFINITY, -1e-30]).unwrap();
        let read = |border| sampler(true, border).sample(&image, &[0], &points).unwrap().to_vec().unwrap();
        assert_eq!(
            BORDERS.map(read),
            [[1.0, 4.0, 0.0, 0.0, 1.0], [0.0, 0.0, 0.0, 0.0, 1.0], [1.0, 1.0, 0.0, 0.0, 1.0]]
        );
    }
}

#[test]
fn bad_arguments_are_named() {
    let (image, linear) = (random_real([4, 5], 1).on(&gpu()), Sampler::linear());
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
