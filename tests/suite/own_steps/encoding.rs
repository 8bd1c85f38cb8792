//! A scan's encoding operator and its scale.

use std::f64::consts::TAU;

use larmor::mri::{Acquisition, Method, Phantom, Reconstruction, Regulariser};
use larmor::ndarray::ArrayD;
use larmor::{Complex32, Complex64, NDArray};

use super::unlike_slices;
use crate::support::reference::dft;
use crate::support::*;

#[test]
fn the_cartesian_operator_is_mask_times_fft_times_maps_in_the_scans_own_axes() {
    for device in both_back_ends() {
        // Odd lengths, two sets of maps, a mask for each frame, and the slices in the middle.
        let axes = "coil,y,slice,time,x,map".parse().unwrap();
        let mut scan = Acquisition::new(random_complex([3, 7, 2, 4, 6, 1], 0), axes).unwrap();
        let maps = random_complex([3, 7, 2, 1, 6, 2], 1);
        let mask = NDArray::from_fn([1, 7, 1, 4, 1, 1], |index| u32::from((index[1] + index[3]) % 3 != 0)).unwrap();
        let image = random_complex([1, 7, 2, 4, 6, 2], 2);
        let coil_images = (wide(&maps) * wide(&image)).sum_axis(larmor::ndarray::Axis(5));
        let expected = dft(coil_images.insert_axis(larmor::ndarray::Axis(5)), &[1, 4], false, true) * wide(&mask);
        scan.maps = Some(maps);
        scan.mask = Some(mask);

        let scan = scan.on(&device);
        let encoding = scan.encoding().unwrap();
        let image = image.on(&device);
        assert_eq!(scan.image_layout().unwrap().shape, image.shape());
        let kspace = encoding.apply(&image).unwrap();
        assert_close(&kspace, &expected, 1e-6, "forward");
        assert!(encoding.adjoint_error(&device).unwrap() < 1e-5);
        let there_and_back = wide(&encoding.adjoint().apply(&kspace).unwrap());
        assert_close(&encoding.normal().unwrap().apply(&image).unwrap(), &there_and_back, 1e-6, "normal");
    }
}

#[test]
fn the_non_cartesian_operator_is_the_direct_sum_along_each_slices_trajectory() {
    const SIDE: usize = 12;
    const SAMPLES: usize = 150;
    let points = (&random_real([2, 1, SAMPLES, 2], 0) * (SIDE as f32 / 2.0)).eval().unwrap();
    let maps = random_complex([1, 3, SIDE, SIDE], 1);
    let image = random_complex([2, 1, SIDE, SIDE], 2);
    let coil_images = wide(&maps) * wide(&image);
    let positions = wide(&points);
    let expected = ArrayD::from_shape_fn(vec![2, 3, SAMPLES], |at| {
        let mut sum = Complex64::ZERO;
        for x in 0..SIDE {
            for y in 0..SIDE {
                let cycles = |axis: usize, index: usize| {
                    positions[[at[0], 0, at[2], axis]].re * (index as f64 / SIDE as f64 - 0.5)
                };
                sum += coil_images[[at[0], at[1], x, y]] * Complex64::cis(-TAU * (cycles(0, x) + cycles(1, y)));
            }
        }
        sum / SIDE as f64
    });

    for device in both_back_ends() {
        let mut scan =
            Acquisition::new(random_complex([2, 3, SAMPLES], 3), "slice,coil,sample".parse().unwrap()).unwrap();
        scan.trajectory = Some(points.copy().unwrap());
        scan.maps = Some(maps.copy().unwrap());
        let scan = scan.on(&device);
        let encoding = scan.encoding().unwrap();
        assert_close(&encoding.apply(&image.copy().unwrap().on(&device)).unwrap(), &expected, 2e-4, "forward");
        assert!(encoding.adjoint_error(&device).unwrap() < 1e-5);
    }
}

#[test]
fn the_normal_form_takes_as_few_dispatches_as_that_of_the_methods() {
    let device = fresh_gpu();
    let scan = unlike_slices(true).on(&device);
    let normal = scan.encoding().unwrap().normal().unwrap();
    let image = random_complex(normal.input_shape(), 0).on(&device);
    let mut result = normal.apply(&image).unwrap();

    let before = device.counters().dispatches;
    normal.apply_into(&image, &mut result).unwrap();
    // The lines that were taken are whole, so all four slices need one convolution along y.
    assert_eq!(device.counters().dispatches - before, 1);
}

#[test]
fn several_coils_need_maps_and_one_does_not() {
    assert_refused(unlike_slices(false).encoding(), &["needs coil maps", "with_maps"]);
    let scan = Acquisition::new(random_complex([5, 8], 0), "y,x".parse().unwrap()).unwrap();
    let image = random_complex([5, 8], 1);
    assert_close(
        &scan.encoding().unwrap().apply(&image).unwrap(),
        &dft(wide(&image), &[0, 1], false, true),
        1e-6,
        "one coil",
    );
}

#[test]
fn the_scale_is_near_the_images_peak_and_is_the_one_that_the_methods_use() {
    let simulation = Phantom::new(&[48, 48]).unwrap().simulate().unwrap();
    let mut scan = simulation.acquisition;
    scan.kspace.update(|kspace| kspace * Complex32::from(1e9)).unwrap();
    let peak = 1e9 * simulation.truth.norm_max().item().unwrap();
    let scale = scan.scale().unwrap();
    assert!((0.5 * peak..peak).contains(&scale), "{scale} for a peak of {peak}");

    // Maps that are three times too strong make the data term that much heavier.
    let scan = scan.with_maps((&simulation.maps * 3.0).eval().unwrap()).unwrap();
    let with_strong_maps = scan.scale().unwrap();
    assert!((with_strong_maps / scale - 3.0).abs() < 1e-3, "{with_strong_maps} against {scale}");
    let settings = Reconstruction::default().method(Method::CompressedSensing).regulariser(Regulariser::Wavelet(0.01));
    let image = settings.iterations(1).run(scan).unwrap();
    assert_eq!(image.reports[0].solver.as_ref().unwrap().scale, with_strong_maps);
}
