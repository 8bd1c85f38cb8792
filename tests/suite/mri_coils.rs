//! What is learnt of the coils: ESPIRiT's maps, prewhitening, and coil compression.

use larmor::mri::{Acquisition, CoilMatrix, Espirit, Method, Phantom, Reconstruction, Sampling, Simulation};
use larmor::ndarray::{Array2, ArrayD, Axis, Ix2, Slice};
use larmor::ops::{Random, Trajectory};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::reference::{centered_dft, combine_coils, rss};
use crate::support::*;

// A phantom's axes are x, y, z, coil and time. Sets of maps come after them.
const COIL: usize = 3;
const TIME: usize = 4;
const SET: usize = 5;

fn coil_images(simulation: &Simulation) -> ArrayD<Complex64> {
    wide(&simulation.maps) * wide(&simulation.truth)
}

/// What is left of the coils' `images` outside the span of the sets of `maps`, relative to their norm.
fn share_outside_span(images: &ArrayD<Complex64>, maps: &ArrayD<Complex64>) -> f64 {
    let mut rest = images.clone();
    for set in maps.axis_iter(Axis(SET)) {
        let combined = combine_coils(images, &set.to_owned(), COIL).insert_axis(Axis(COIL));
        rest = rest - &set * &combined;
    }
    norm(&rest) / norm(images)
}

/// Gives the four frames of `scan` the data of the first, and each another quarter of the lines.
fn interleave_still_frames(scan: &mut Acquisition) {
    let first_frame = scan.kspace.view().slice(TIME, ..1).unwrap().copy().unwrap();
    scan.kspace.assign(&first_frame).unwrap();
    scan.mask = Some(NDArray::from_fn([1, 40, 1, 1, 4], |i| u32::from(i[1] % 4 == i[TIME])).unwrap());
}

/// The most radians by which the phase of `image` turns from one pixel to the next along x, where there is signal.
fn greatest_phase_step(image: &ArrayD<Complex64>) -> f64 {
    let here = image.slice_axis(Axis(0), Slice::from(..-1));
    let next = image.slice_axis(Axis(0), Slice::from(1..));
    let turns = &next * &here.mapv(|pixel| pixel.conj());
    assert!(turns.iter().all(|turn| turn.is_finite()));
    turns.iter().filter(|turn| turn.norm() >= 1e-3).map(|turn| turn.arg().abs()).fold(0.0, f64::max)
}

#[test]
fn espirit_finds_the_coils_of_images_volumes_series_and_spokes() {
    let phantom = |size: &[usize]| Phantom::new(size).unwrap().coils(5).noise(0.001);
    let cases = [
        ("odd image", phantom(&[75, 81]).sampling(Sampling::Regular(3))),
        ("volume", phantom(&[30, 33, 26]).coils(4)),
        ("series with no whole centre in any frame", phantom(&[48, 40]).frames(4)),
        ("spokes", phantom(&[48, 48]).trajectory(Trajectory::radial([48, 48], 40, 96))),
    ];
    for (name, phantom) in cases {
        for device in both_back_ends() {
            let mut simulation = phantom.simulate().unwrap();
            let images = coil_images(&simulation).slice_axis(Axis(TIME), Slice::from(..1)).to_owned();
            if simulation.truth.shape()[TIME] > 1 {
                interleave_still_frames(&mut simulation.acquisition);
            }

            let maps = wide(&Espirit::default().maps(&simulation.acquisition.on(&device)).unwrap());
            assert_eq!(maps.shape(), simulation.maps.shape(), "{name}");
            let unexplained = share_outside_span(&images, &maps.clone().insert_axis(Axis(SET)));
            assert!(unexplained < 0.01, "{name} on {device}: {unexplained}");
            assert!(rss(&maps, COIL).iter().all(|size| size.re == 0.0 || (size.re - 1.0).abs() < 1e-4), "{name}");

            // The true maps are smooth, so the phase against them must turn little from one pixel of the head to the next.
            let against_true_maps = combine_coils(&maps, &wide(&simulation.maps), COIL) * rss(&images, COIL);
            let step = greatest_phase_step(&against_true_maps);
            assert!(step < 0.08, "{name} on {device}: {step}");
        }
    }
}

#[test]
fn a_second_set_of_maps_holds_what_is_folded_in() {
    // A head of 80 lines, folded into a field of view of 56.
    let unfolded = coil_images(&Phantom::new(&[64, 80]).unwrap().simulate().unwrap());
    let mut folded = ArrayD::zeros(&[64, 56, 1, 8, 1][..]);
    for (i, value) in unfolded.indexed_iter() {
        folded[[i[0], (i[1] + 44) % 56, 0, i[COIL], 0]] += value;
    }
    let kspace = NDArray::from(centered_dft(folded.clone(), &[0, 1])).cast::<Complex32>().eval().unwrap();
    let scan = Acquisition::new(kspace.insert_axis(SET).unwrap(), "x,y,z,coil,time,map".parse().unwrap()).unwrap();

    let unexplained_by = |sets| share_outside_span(&folded, &wide(&Espirit::default().sets(sets).maps(&scan).unwrap()));
    let by_one = unexplained_by(1);
    let by_two = unexplained_by(2);
    assert!(by_two < 0.01 && by_one > 7.0 * by_two, "{by_one} and {by_two}");

    let sense = Reconstruction::default().method(Method::Sense).espirit(Espirit::default().sets(2));
    let images = wide(&sense.run(scan).unwrap().values);
    let together = rss(&images, SET).index_axis_move(Axis(COIL), 0);
    assert_close(&NDArray::from(together), &rss(&folded, COIL), 2e-4, "both images together");
}

#[test]
fn without_a_calibration_region_the_error_says_what_was_found() {
    let mask_of_lines = |is_measured: fn(usize) -> bool| {
        Some(NDArray::from_fn([1, 40, 1, 1, 1], |i| u32::from(is_measured(i[1]))).unwrap())
    };
    let mut scan = Phantom::new(&[40, 40]).unwrap().simulate().unwrap().acquisition;
    scan.mask = mask_of_lines(|y| y % 2 == 0 || y == 21);
    assert_refused(Espirit::default().maps(&scan), &["24 x 3 x 1", "at least 6"]);

    scan.mask = mask_of_lines(|y| y % 2 == 1);
    assert_refused(Espirit::default().sets(2).maps(&scan), &["'map' axis"]);
    assert_refused(Espirit::default().maps(&scan), &["centre itself"]);
    assert_refused(Reconstruction::default().run(scan), &["NLINV", "along y", "no neighbours"]);
}

/// Noise of 6 coils × `count` samples. Its correlation between coils is the same for every `seed`.
fn correlated_noise(seed: u64, count: usize) -> NDArray<Complex32> {
    let mixture = (&random_complex([6, 6], 1) * 0.01).eval().unwrap();
    mixture.matmul(&Random::new(seed).normal::<Complex32>([6, count]).unwrap()).unwrap()
}

/// The coils' covariance, times the number of samples, of coils × samples.
fn covariance(samples: &NDArray<Complex32>) -> Array2<Complex64> {
    let samples = wide(samples).into_dimensionality::<Ix2>().unwrap();
    samples.dot(&samples.t().mapv(|sample| sample.conj()))
}

#[test]
fn whitening_makes_noise_uncorrelated_and_keeps_its_power() {
    let noise = correlated_noise(2, 2000);
    let whitened = CoilMatrix::whitening(&noise, 0).unwrap().apply(&noise, 0).unwrap();
    let mean_power = covariance(&noise).diag().mean().unwrap();
    let expected = Array2::<Complex64>::eye(6) * mean_power;
    assert_close(&NDArray::from(covariance(&whitened).into_dyn()), &expected.into_dyn(), 1e-4, "covariance");

    assert_refused(CoilMatrix::whitening(&correlated_noise(2, 5), 0), &["5 noise samples", "6 coils"]);
}

/// The NRMSE of `reconstruction` on a phantom with correlated noise, its true maps, and a separate scan of that noise.
fn error_with_correlated_noise(reconstruction: Reconstruction) -> f64 {
    let Simulation { mut acquisition, maps, truth, .. } = Phantom::new(&[32, 30]).unwrap().coils(6).simulate().unwrap();
    let coils_last = correlated_noise(3, 32 * 30).permute(&[1, 0]).unwrap();
    let noise = NDArray::from_vec([32, 30, 1, 6, 1], coils_last.to_vec().unwrap()).unwrap();
    acquisition.kspace.update(|kspace| kspace + &noise).unwrap();
    acquisition.noise = Some(correlated_noise(2, 2000));

    let image = reconstruction.run(acquisition.with_maps(maps).unwrap()).unwrap();
    nrmse(&wide(&image.values), &wide(&truth))
}

#[test]
fn whitening_lowers_the_noise_in_the_image() {
    for method in [Method::Combine, Method::Sense] {
        let plain = error_with_correlated_noise(Reconstruction::default().method(method).whiten(false));
        let whitened = error_with_correlated_noise(Reconstruction::default().method(method).whiten(true));
        assert!(whitened < 0.33 * plain, "{method}: {whitened} against {plain}");
    }
}

#[test]
fn compression_keeps_data_that_fewer_coils_can_hold() {
    // Seven coils, each a mixture of the same three.
    let mixture = random_complex([7, 3], 1);
    let kspace = mixture.matmul(&random_complex([3, 120], 2)).unwrap().reshape([7, 12, 10]).unwrap();
    let expected = rss(&wide(&kspace), 0);

    for device in both_back_ends() {
        let scan = Acquisition::new(kspace.copy().unwrap().on(&device), "coil,y,x".parse().unwrap()).unwrap();
        let compressed = scan.compress_coils(3).unwrap().kspace;
        assert_eq!(compressed.shape(), [3, 12, 10]);
        assert_close(&NDArray::from(rss(&wide(&compressed), 0)), &expected, 1e-5, device);
    }
    assert_refused(CoilMatrix::compression(&kspace, 0, 8), &["7 coils", "8"]);
}
