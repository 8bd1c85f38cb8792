//! Convolution and correlation, by each method.

use larmor::ops::{Border, Filter, FilterMethod};
use larmor::{ArrayRef, Complex32, Complex64, Device, Inexact, NDArray, Order};

use super::reference::Settings;
use super::small_shape;
use crate::support::*;
use crate::views::random_view;

/// Checks a convolution by each of `methods` if `seed` is even, and otherwise a correlation.
fn check<T: Wide + Inexact, K: Wide>(
    settings: &Settings,
    image: &ArrayRef<T>,
    kernel: &ArrayRef<K>,
    methods: &[FilterMethod],
    seed: u64,
) {
    let is_convolved = seed.is_multiple_of(2);
    let by_definition = if is_convolved { Settings::convolve } else { Settings::correlate };
    let expected = by_definition(settings, &wide(image), &wide(kernel));
    let tolerance = if size_of::<T::Real>() == 4 { 3e-6 } else { 1e-13 };
    for &method in methods {
        let filter = settings.filter().method(method);
        let result = if is_convolved { filter.convolve(image, kernel) } else { filter.correlate(image, kernel) };
        let case = format!("seed {seed}, {method:?}, {settings:?}, {:?} by {:?}", image.shape(), kernel.shape());
        let result = result.unwrap();
        assert_close(&result, &expected, tolerance, &case);
        for order in [Order::RowMajor, Order::ColumnMajor] {
            assert!(result.is_packed(order) || !image.is_packed(order), "{case}: the memory order has changed");
        }
    }
}

/// The outer product of random complex vectors of `sizes`.
fn separable_kernel(sizes: &[usize], seed: u64) -> NDArray<Complex32> {
    let vectors = wide(&random_complex([sizes.len(), 128], seed));
    let product =
        |index: &[usize]| index.iter().enumerate().map(|(axis, &i)| vectors[[axis, i]]).product::<Complex64>();
    NDArray::from_fn(sizes, product).unwrap().cast().eval().unwrap()
}

/// A kernel of `side` by `side`, which is large enough for the FFT to be chosen on an image of 96 by 96 if `side` is 35.
fn square_kernel(side: usize) -> NDArray<f32> {
    random_real([side, side], 5)
}

#[test]
fn random_views_agree_with_the_definition_directly() {
    for (seed, device) in seeded_devices(60, 8) {
        let mut random = fastrand::Rng::with_seed(seed);
        let shape = small_shape(&mut random);
        let mut settings = Settings::random(&mut random, shape.0.len());
        let sizes = settings.random_window(&mut random, 64);
        let methods: &[FilterMethod] =
            if device == Device::cpu() { &[FilterMethod::Direct, FilterMethod::Fft] } else { &[FilterMethod::Direct] };

        let real_kernel = random_real(&sizes[..], seed + 1);
        let real_kernel = real_kernel.view().flip(0).unwrap();
        let real = random_real(shape.clone(), seed).on(&device);
        let complex = random_complex(shape, seed).on(&device);
        match seed % 3 {
            0 => check(&settings, &random_view(&mut random, &real), &real_kernel, methods, seed),
            1 => check(&settings, &complex, &real_kernel, methods, seed),
            _ => check(&settings, &random_view(&mut random, &complex), &random_complex(sizes, seed + 1), methods, seed),
        }
    }
}

#[test]
fn separable_kernels_agree_with_the_definition() {
    for (seed, device) in seeded_devices(30, 2) {
        let mut random = fastrand::Rng::with_seed(seed + 100);
        let image = random_complex(small_shape(&mut random), seed).on(&device);
        let view = random_view(&mut random, &image);
        let mut settings = Settings::random(&mut random, view.rank());
        let kernel = separable_kernel(&settings.random_window(&mut random, 100), seed);
        check(&settings, &view, &kernel, &[FilterMethod::Separable, FilterMethod::Auto], seed);
    }
}

#[test]
fn kernels_larger_than_the_image_see_the_border_again_and_again() {
    let methods = [FilterMethod::Direct, FilterMethod::Separable, FilterMethod::Fft];
    let kernel = NDArray::from_fn([8, 9], |i| (i[0] as i32 - 2) * (i[1] as i32 + 1)).unwrap();
    for device in both_back_ends() {
        let image = random_real([3, 2], 1).on(&device);
        for (seed, border) in (0..).zip(BORDERS) {
            let settings = Settings { constant: 2.0, ..Settings::along(&[1, 0], border) };
            check(&settings, &image, &kernel, &methods, seed);
        }
    }
}

#[test]
fn double_precision_keeps_its_digits_by_every_method() {
    let methods = [FilterMethod::Direct, FilterMethod::Separable, FilterMethod::Fft];
    let settings = Settings::along(&[0, 2], Border::Mirror);
    let kernel = NDArray::from_fn([4, 5], |i| (i[0] as f64 + 0.1).sqrt() * (i[1] as f64).cos()).unwrap();
    check(&settings, &random_real([9, 2, 11], 1).cast::<f64>().eval().unwrap(), &kernel, &methods, 0);
    check(&settings, &random_complex([9, 2, 11], 1).cast::<Complex64>().eval().unwrap(), &kernel, &methods, 1);
}

#[test]
fn images_of_many_tiles_and_bindings_have_no_seams() {
    let kernel = NDArray::from_fn([3, 2], |i| (i[0] + 1) as f32 * (i[1] as f32 - 0.3)).unwrap();
    let methods = [FilterMethod::Direct, FilterMethod::Separable];
    check(&Settings::along(&[0, 1], Border::Reflect), &random_real([70, 1300], 1), &kernel, &methods, 0);

    let settings = Settings::along(&[1, 2], Border::Wrap);
    let methods = [FilterMethod::Direct, FilterMethod::Separable, FilterMethod::Fft];
    check(&settings, &random_complex([2, 21, 70], 1).on(&cramped_gpu()), &kernel, &methods, 1);
}

#[test]
fn a_very_long_kernel_is_summed_in_parts() {
    for device in both_back_ends() {
        let image = random_real(5, 1).on(&device);
        let kernel = random_real(40_000, 2);
        check(&Settings::along(&[0], Border::Clamp), &image, &kernel, &[FilterMethod::Direct], 0);
    }
}

#[test]
fn nan_spreads_only_as_far_as_the_kernel_unless_the_fft_is_forced() {
    let nans =
        |result: larmor::Result<NDArray<f32>>| result.unwrap().host().unwrap().iter().filter(|x| x.is_nan()).count();
    for device in both_back_ends() {
        let mut image = random_real([96, 96], 1).on(&device);
        let kernel = square_kernel(35);
        let direct = wide(&Filter::new().method(FilterMethod::Direct).convolve(&image, &kernel).unwrap());
        let by_fft = Filter::new().method(FilterMethod::Fft).convolve(&image, &kernel).unwrap();
        assert_close(&by_fft, &direct, 3e-6, "the FFT");
        assert_eq!(image.convolve(&kernel).unwrap().to_vec().unwrap(), by_fft.to_vec().unwrap(), "the FFT is chosen");

        image.host_mut().unwrap()[[50, 40]] = f32::NAN;
        assert_eq!(nans(image.convolve(&kernel)), 35 * 35, "on {device}");
        assert_eq!(nans(Filter::new().method(FilterMethod::Fft).convolve(&image, &kernel)), 96 * 96, "on {device}");
        let cross = NDArray::from_vec([3, 3], vec![0, 1, 0, 1, 0, 1, 0, 1, 0]).unwrap();
        assert_eq!(nans(image.correlate(&cross)), 4, "on {device}");
    }
}

#[test]
fn a_kernel_that_is_only_nearly_separable_is_not_separated() {
    let mut kernel = NDArray::from_fn([9, 9], |i| (-((i[0] * i[0] + i[1] * i[1]) as f32) / 6.0).exp()).unwrap();
    let mut impulse = NDArray::<f32>::zeros([9, 9]).unwrap();
    impulse.host_mut().unwrap()[[4, 4]] = 1.0;
    let filter = Filter::new().border(Border::Zero);
    let separable = filter.clone().method(FilterMethod::Separable);
    assert_close(&separable.convolve(&impulse, &kernel).unwrap(), &wide(&kernel), 1e-6, "a Gaussian");

    // This weight is 5e-10 of the greatest.
    kernel.host_mut().unwrap()[[8, 8]] *= 2.0;
    assert_refused(separable.convolve(&impulse, &kernel), &["[9, 9]", "not separable"]);
    assert_eq!(filter.convolve(&impulse, &kernel).unwrap().to_vec().unwrap(), kernel.to_vec().unwrap());
}

#[test]
fn empty_arrays_scalars_and_broadcast_views_are_convolved() {
    for device in both_back_ends() {
        let empty = NDArray::<f32>::zeros([0, 4]).unwrap().on(&device);
        for method in [FilterMethod::Auto, FilterMethod::Fft] {
            assert_eq!(Filter::new().method(method).convolve(&empty, &square_kernel(3)).unwrap().shape(), [0, 4]);
        }
        let scalar = NDArray::from_vec([], vec![3.0f32]).unwrap().on(&device);
        assert_eq!(scalar.convolve(&scalar).unwrap().item().unwrap(), 9.0);
        let row = random_real(6, 1).on(&device);
        let rows = row.view().broadcast(&[5, 6]).unwrap();
        let kernel = row.view().broadcast(&[2, 6]).unwrap();
        check(&Settings::along(&[0, 1], Border::Zero), &rows, &kernel, &[FilterMethod::Auto], 0);
    }
}

#[test]
fn a_gpu_filters_with_a_dispatch_for_each_axis_and_no_transfer() {
    let device = fresh_gpu();
    let image = random_real([96, 96], 1).on(&device);
    let separable = NDArray::full([7, 7], 1.0f32).unwrap();
    let only_on_gpu = (&square_kernel(35).on(&device) * 2.0).eval().unwrap();
    image.upload().unwrap();

    let dispatches = |work: &dyn Fn() -> larmor::Result<NDArray<f32>>| {
        work().unwrap();
        let before = device.counters();
        work().unwrap();
        let after = device.counters();
        assert_eq!((after.uploads, after.downloads), (before.uploads, 0));
        assert_eq!(after.compilations, before.compilations);
        after.dispatches - before.dispatches
    };
    assert_eq!(dispatches(&|| image.convolve(&separable)), 2);
    assert_eq!(dispatches(&|| image.gaussian_filter(0.7)), 2);
    assert_eq!(dispatches(&|| image.median_filter(3)), 1);
    assert!(dispatches(&|| image.convolve(&only_on_gpu)) > 2);
}

#[test]
fn bad_kernels_and_settings_are_refused_on_the_cpu_and_a_gpu() {
    let image = random_real([4, 5], 1);
    let kernel = square_kernel(3);
    assert_refused(image.convolve(&random_real(3, 1)), &["[3]", "[4, 5]", "Filter::along"]);
    assert_refused(image.convolve(&random_real([3, 0], 1)), &["empty", "axis 1"]);
    assert_refused(image.correlate(&random_complex([3, 3], 1)), &["complex kernel", "f32"]);
    assert_refused(Filter::along(&[0, 2]).convolve(&image, &kernel), &["no axis 2"]);
    assert_refused(Filter::along(&[1, 1]).convolve(&image, &kernel), &["twice"]);
    assert_refused(Filter::new().origin(&[0, 2]).convolve(&image, &kernel), &["origin 2", "axis 1"]);
    assert_refused(Filter::new().origin(&[0, 0, 0]).convolve(&image, &kernel), &["3 origins", "2 axes"]);
    assert_refused(Filter::new().constant(Complex32::I).convolve(&image, &kernel), &["constant", "complex"]);

    let double = NDArray::<f64>::zeros([4, 5]).unwrap().on(&gpu());
    assert_refused(double.convolve(&kernel), &["f64"]);
    assert_refused(double.median_filter(3), &["f64"]);
    assert_refused(double.pad(&[[1, 1]], Border::Wrap), &["f64"]);
    assert_refused(image.on(&gpu()).median_filter(129), &["median", "16641", "16384"]);
}
