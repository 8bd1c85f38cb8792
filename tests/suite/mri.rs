//! Scans with named axes, the direct reconstructions, and the phantoms that other tests rely on.

use larmor::mri::{Acquisition, AxisNames, Method, Phantom, Reconstruction, Sampling};
use larmor::ndarray::{ArrayD, Axis, indices};
use larmor::{Complex64, NDArray};

use crate::support::reference::{centered_dft, centered_inverse_dft, combine_coils, rss};
use crate::support::*;

#[test]
fn direct_methods_match_their_definitions() {
    for device in all_devices() {
        let kspace = || random_complex([2, 15, 3, 22], 1).on(&device);
        let scan = || Acquisition::new(kspace(), "time,y,coil,x".parse().unwrap()).unwrap();
        let image_of = |scan| Reconstruction::default().run(scan).unwrap().values;
        let coil_images = centered_inverse_dft(wide(&kspace()), &[1, 3]);
        assert_close(&image_of(scan()), &rss(&coil_images, 2).insert_axis(Axis(2)), 2e-6, "rss");

        let maps = random_complex([15, 3, 22], 2);
        let expected = combine_coils(&coil_images, &wide(&maps), 2).insert_axis(Axis(2));
        let combined = image_of(scan().with_maps(maps.copy().unwrap()).unwrap());
        assert_close(&combined, &expected, 2e-6, "maps without time");
        let combined = image_of(scan().with_maps(maps.insert_axis(0).unwrap()).unwrap());
        assert_close(&combined, &expected, 2e-6, "maps with one frame");

        assert_eq!(wide(&scan().coil(2).unwrap()), wide(&kspace()).index_axis(Axis(2), 2));
        assert_eq!(wide(&scan().frame(1).unwrap()), wide(&kspace()).index_axis(Axis(0), 1));
    }
}

#[test]
fn what_does_not_fit_a_scan_is_refused() {
    let scan = || Acquisition::new(random_complex([4, 6, 5], 1), "coil,y,x".parse().unwrap()).unwrap();
    let with_maps = |shape: &[usize]| scan().with_maps(random_complex(shape, 2));
    assert_refused(with_maps(&[1, 6, 5]), &["'coil'", "length 1", "4"]);
    assert_refused(with_maps(&[4, 5, 6]), &["'y'", "[4, 5, 6]", "[4, 6, 5]"]);
    assert_refused(with_maps(&[6, 5]), &["do not fit"]);
    assert_refused(with_maps(&[4, 6, 5, 2]), &["more axes"]);

    let reconstruct = |method, regulariser: &str| {
        Reconstruction::default().method(method).regulariser(regulariser.parse()?).run(scan())
    };
    assert_refused(reconstruct(Method::Rss, "l2"), &["rss is direct"]);
    assert_refused(reconstruct(Method::Sense, "wavelet"), &["only l2"]);
    assert_refused(reconstruct(Method::CompressedSensing, "tv-time"), &["needs a series", "one frame"]);
    assert_refused(reconstruct(Method::CompressedSensing, "tv:-1"), &["0 or more"]);
}

#[test]
fn likely_axes_follow_each_tools_habit() {
    let likely = |shape: &[usize]| AxisNames::likely(shape).to_string();
    assert_eq!(likely(&[8, 230, 180]), "coil,y,x");
    assert_eq!(likely(&[256, 256, 8]), "x,y,coil");
    assert_eq!(likely(&[160, 160, 8, 20]), "x,y,coil,time");
    assert_eq!(likely(&[20, 8, 160, 160]), "time,coil,y,x");
    assert_eq!(likely(&[8, 96, 128, 128]), "coil,z,y,x");
}

#[test]
fn a_phantom_is_the_transform_of_its_maps_and_truth() {
    for device in both_back_ends() {
        // A phantom's axes are x, y, z, coil and time.
        let simulation = Phantom::new(&[21, 16, 6]).unwrap().coils(3).frames(4).on(&device).simulate().unwrap();
        let maps = wide(&simulation.maps);
        let truth = wide(&simulation.truth);
        assert_close(&simulation.acquisition.kspace, &centered_dft(&maps * &truth, &[0, 1, 2]), 2e-6, "k-space");

        assert!(rss(&maps, 3).iter().all(|total| (total.re - 1.0).abs() < 1e-6));
        let peak = truth.iter().map(|pixel| pixel.norm()).fold(0.0, f64::max);
        assert!((0.85..1.1).contains(&peak), "{peak}");
        assert_ne!(truth.index_axis(Axis(4), 1), truth.index_axis(Axis(4), 3), "it must move");
    }
}

fn kspace_of(phantom: Phantom) -> ArrayD<Complex64> {
    wide(&phantom.simulate().unwrap().acquisition.kspace)
}

fn two_frames_of_128_lines() -> Phantom {
    Phantom::new(&[64, 128]).unwrap().coils(2).frames(2)
}

#[test]
fn a_phantom_has_the_noise_asked_for() {
    let noise = kspace_of(two_frames_of_128_lines().noise(0.01)) - kspace_of(two_frames_of_128_lines());
    let root_mean_square = noise.mapv(|sample| sample.norm_sqr()).mean().unwrap().sqrt();
    assert!((root_mean_square / 0.01 - 1.0).abs() < 0.02, "{root_mean_square}");
}

/// The lines that `sampling` measures in one `frame` of a phantom.
fn sampled_lines(sampling: Sampling, seed: u64, frame: usize) -> Vec<usize> {
    let kspace = kspace_of(two_frames_of_128_lines().noise(0.01).sampling(sampling).seed(seed));
    (0..128).filter(|&y| kspace[[5, y, 0, 1, frame]].norm() > 0.0).collect()
}

#[test]
fn a_phantom_has_the_sampling_asked_for() {
    let every_fourth_and_centre: Vec<usize> = (0..128).filter(|y| y % 4 == 1 || (52..76).contains(y)).collect();
    assert_eq!(sampled_lines(Sampling::Regular(4), 0, 1), every_fourth_and_centre);
    assert_refused(two_frames_of_128_lines().sampling(Sampling::Regular(0)).simulate(), &["acceleration"]);

    let random_lines = |seed, frame| sampled_lines(Sampling::VariableDensity(4.0), seed, frame);
    let lines = random_lines(1, 0);
    assert_eq!(lines.len(), 32);
    assert!((56..72).all(|y| lines.contains(&y)), "{lines:?} lack the centre");
    assert_eq!(random_lines(1, 0), lines, "the same seed");
    assert_ne!(random_lines(2, 0), lines, "another seed");
    assert_ne!(random_lines(1, 1), lines, "another frame");
}

/// The points that are 1 in one `frame` of a `mask` of y × z × frames.
fn sampled_points(mask: &NDArray<u32>, frame: usize) -> Vec<[usize; 2]> {
    let host = mask.host().unwrap();
    let points = indices((mask.shape()[0], mask.shape()[1])).into_iter();
    points.filter(|&(y, z)| host[[y, z, frame]] == 1).map(|(y, z)| [y, z]).collect()
}

#[test]
fn a_poisson_disc_has_its_acceleration_a_whole_centre_and_no_neighbours_at_the_edge() {
    let mask = Sampling::PoissonDisc(6.0).mask([90, 70], 2, 1).unwrap();
    let first_frame = sampled_points(&mask, 0);
    let second_frame = sampled_points(&mask, 1);
    assert!(first_frame.len().abs_diff(90 * 70 / 6) < 20, "{}", first_frame.len());
    assert_ne!(first_frame, second_frame);
    assert!((37..53).all(|y| (27..43).all(|z| second_frame.contains(&[y, z]))));

    let at_edge: Vec<[usize; 2]> = first_frame.into_iter().filter(|&[y, _]| y < 10).collect();
    assert!(at_edge.len() > 20);
    for (place, a) in at_edge.iter().enumerate() {
        for b in &at_edge[..place] {
            assert!(a[0].abs_diff(b[0]) > 1 || a[1].abs_diff(b[1]) > 1, "{a:?} and {b:?} are neighbours");
        }
    }
}
