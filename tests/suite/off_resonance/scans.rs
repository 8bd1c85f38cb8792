//! Reconstructing scans that have a field map, or whose echo is displaced.

use std::f32::consts::TAU;
use std::ops::ControlFlow;

use larmor::mri::{Acquisition, FieldMap, Method, Phantom, Reconstruction};
use larmor::ndarray::ArrayD;
use larmor::ops::{Nufft, Trajectory};
use larmor::{Complex32, Complex64, NDArray};

use super::direct_sum;
use crate::support::{assert_close, assert_mentions, assert_refused, fresh_gpu, nrmse, random_complex, wide};

const SIDE: usize = 16;
const ARMS: usize = 2;
const SAMPLES: usize = 160;
const DWELL: f64 = 12e-3 / SAMPLES as f64;

/// Two slices of three coils, with noise for their k-space.
fn slices() -> Acquisition {
    let kspace = random_complex([2, 3, ARMS, SAMPLES], 1);
    let mut scan = Acquisition::new(kspace, "slice,coil,shot,sample".parse().unwrap()).unwrap();
    let points = Trajectory::spiral([SIDE, SIDE], ARMS, SAMPLES, 1.0).points().unwrap();
    scan.trajectory = Some(points.reshape([1, 1, ARMS, SAMPLES, 2]).unwrap());
    scan.with_maps(random_complex([2, 3, SIDE, SIDE], 2)).unwrap()
}

/// A slope along x in the first slice, and along y in the second.
fn slopes() -> NDArray<f32> {
    NDArray::from_fn([2, SIDE, SIDE], |index| 10.0 * index[1 + index[0]] as f32 - 50.0).unwrap()
}

fn with_slopes() -> Acquisition {
    slices().with_field_map(FieldMap::new(slopes()).dwell(DWELL)).unwrap()
}

#[test]
fn the_encoding_of_each_slice_has_its_own_field_map() {
    let scan = with_slopes();
    assert_mentions(&scan.remarks[0], &["from -50 to 100 Hz", "12.0 ms", "time segments"]);
    let image = random_complex([2, 1, SIDE, SIDE], 3);
    let coil_images: Vec<Complex64> = (&wide(scan.maps.as_ref().unwrap()) * &wide(&image)).iter().copied().collect();
    let hertz = slopes().to_vec().unwrap();
    let points = scan.trajectory.as_ref().unwrap().to_vec().unwrap();

    let pixels = SIDE * SIDE;
    let expected = ArrayD::from_shape_fn(vec![2, 3, ARMS, SAMPLES], |index| {
        let coil_image = &coil_images[(3 * index[0] + index[1]) * pixels..][..pixels];
        let k = &points[2 * (index[2] * SAMPLES + index[3])..];
        direct_sum(coil_image, &hertz[index[0] * pixels..], &[SIDE, SIDE], k, index[3] as f64 * DWELL)
    });
    assert_close(&scan.encoding().unwrap().apply(&image).unwrap(), &expected, 2e-4, "encoding");
}

#[test]
fn a_field_map_makes_the_default_method_iterative() {
    let is_iterative = |scan: Acquisition| {
        let image = Reconstruction::default().run_with(scan, |_| ControlFlow::Break(())).unwrap();
        image.reports.iter().any(|report| report.solver.is_some())
    };
    assert!(!is_iterative(slices()));
    assert!(is_iterative(with_slopes()));
}

#[test]
fn a_correction_of_each_slice_keeps_the_field_map_and_may_not_replace_it() {
    let combine = || Reconstruction::default().method(Method::Combine);
    let plain = combine().run(with_slopes()).unwrap();
    let corrected = combine().correction(|scan: Acquisition| Ok(scan)).run(with_slopes()).unwrap();
    assert_close(&corrected.values, &wide(&plain.values), 1e-6, "a correction that changes nothing");

    let adding = |scan: Acquisition| scan.with_field_map(FieldMap::new(NDArray::ones([SIDE, SIDE])?).dwell(DWELL));
    assert_refused(combine().correction(adding).run(slices()), &["cannot give a field map"]);
}

#[test]
fn a_gpu_iterates_without_allocating_and_ends_as_the_cpu_does() {
    let device = fresh_gpu();
    let reconstruction = Reconstruction::default().method(Method::Sense).iterations(9);
    let mut counters = Vec::new();
    let on_gpu = reconstruction.run_with(with_slopes().on(&device), |status| {
        if status.piece == 0 {
            counters.push(device.counters());
        }
        ControlFlow::Continue(())
    });
    let on_cpu = reconstruction.run(with_slopes()).unwrap();
    assert_close(&on_gpu.unwrap().values, &wide(&on_cpu.values), 1e-3, "sense");

    let later = counters[7].since(&counters[2]);
    assert!(later.dispatches > 0);
    assert_eq!([later.allocations, later.compilations, later.uploads, later.downloads], [0; 4]);
}

#[test]
fn field_maps_that_cannot_be_right_are_refused() {
    let with = |hertz: NDArray<f32>, dwell: f64| slices().with_field_map(FieldMap::new(hertz).dwell(dwell));
    assert_refused(with(slopes(), 75.0), &["dwell time of 75 s"]);
    assert_refused(with(slopes(), -DWELL), &["dwell time"]);
    assert_refused(with((&slopes() * 40.0f32).eval().unwrap(), DWELL), &["cycles", "hertz and seconds"]);
    assert_refused(with((&slopes() + 1e6f32).eval().unwrap(), DWELL), &["offset from resonance"]);
    assert_refused(with(NDArray::full([SIDE, SIDE], f32::NAN).unwrap(), DWELL), &["no finite value"]);
    assert_refused(with(NDArray::ones([3, SIDE, SIDE]).unwrap(), DWELL), &["[3, 16, 16]", "[2, 16, 16]", "slice,x,y"]);
    assert_refused(slices().with_field_map(FieldMap::new(slopes())), &["seconds between samples"]);

    let cartesian = Phantom::new(&[SIDE, SIDE]).unwrap().simulate().unwrap().acquisition;
    assert_refused(cartesian.with_field_map(FieldMap::new(slopes()).dwell(DWELL)), &["these are Cartesian"]);

    let doubtful = with(NDArray::full([SIDE, SIDE], 0.1).unwrap(), DWELL).unwrap();
    assert_mentions(&doubtful.remarks.concat(), &["used for all 2", "changes nothing"]);
}

#[test]
fn coil_maps_follow_an_echo_that_is_outside_the_centre() {
    const LARGE_SIDE: usize = 96;
    const ECHO: f32 = 22.0;
    let size = [LARGE_SIDE; 2];
    let head = Phantom::new(&size).unwrap().coils(4).simulate().unwrap();
    let to_coils_first = |array: NDArray<Complex32>, axes: &larmor::mri::AxisNames| {
        use larmor::mri::Axis::{Coil, X, Y};
        axes.arrange(array.view(), &[Coil, X, Y]).unwrap().copy().unwrap()
    };
    let coil_images = to_coils_first((&head.maps * &head.truth).eval().unwrap(), &head.acquisition.axes);
    let slope =
        NDArray::from_fn(size, |pixel| Complex32::cis(TAU * ECHO * pixel[0] as f32 / LARGE_SIDE as f32)).unwrap();
    let spiral = Trajectory::spiral(size, 8, 1500, 1.0);
    let samples = Nufft::new(&spiral, &size).unwrap().forward(&(&coil_images * &slope).eval().unwrap()).unwrap();
    let kspace = (&samples + &random_complex(samples.shape(), 4) * 0.02f32).eval().unwrap();

    let magnitude_by = |method: Method| {
        let mut scan = Acquisition::new(kspace.copy().unwrap(), "coil,shot,sample".parse().unwrap()).unwrap();
        scan.trajectory = Some(spiral.points().unwrap().insert_axis(0).unwrap());
        scan.size = Some(size.to_vec());
        let image = Reconstruction::default().method(method).run(scan).unwrap().values;
        wide(&image.abs().masked(coil_images.rss(0).eval().unwrap().greater(0.1)).eval().unwrap())
    };
    let error = nrmse(&magnitude_by(Method::Combine), &magnitude_by(Method::Rss));
    assert!(error < 0.01, "{error}");
}
