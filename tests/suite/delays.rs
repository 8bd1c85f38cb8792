//! Gradient delays of radial scans, and the noise that is estimated for spokes and spirals.
//!
//! The scans are of Gaussian blobs, whose Fourier transform has a closed form.

use std::f64::consts::{PI, TAU};

use larmor::mri::{Acquisition, Delays, Method, Phantom, Reconstruction};
use larmor::ndarray::ArrayD;
use larmor::ops::{Random, Trajectory, Units, stack};
use larmor::{Complex32, Complex64, NDArray};

#[cfg(feature = "cli")]
use crate::support::program::Folder;
use crate::support::*;

const SIDE: usize = 32;
const SAMPLES: usize = 2 * SIDE;
const COILS: usize = 3;
const AXES: &str = "coil,shot,sample";
const DELAYS: Delays = Delays { x: -1.7, y: 0.9, xy: 0.4 };
/// The centre of each blob along x and y, and its standard deviation, in fields of view.
const BLOBS: [[f64; 3]; 4] = [[0.0, 0.05, 0.09], [0.2, -0.1, 0.05], [-0.22, 0.1, 0.045], [-0.05, -0.25, 0.05]];

/// How `coil` sees `blob`.
fn sensitivity(coil: usize, blob: usize) -> Complex64 {
    Complex64::from_polar(1.0 / (1 + (coil + blob) % COILS) as f64, 0.4 * (coil * blob) as f64)
}

/// Where the samples of so many golden-angle `spokes` are under `delays`, in cycles per field of view.
fn positions(spokes: usize, delays: Delays) -> NDArray<f32> {
    let point = |index: &[usize]| {
        let angle = index[1] as f64 * PI * (5f64.sqrt() - 1.0) / 2.0;
        let [u, v] = [angle.cos() / 2.0, angle.sin() / 2.0];
        let steps = index[2] as f64 - (SAMPLES / 2) as f64;
        [steps * u + delays.x * u + delays.xy * v, steps * v + delays.xy * u + delays.y * v][index[3]] as f32
    };
    NDArray::from_fn([1, spokes, SAMPLES, 2], point).unwrap()
}

/// A scan with the nominal trajectory, whose samples were measured under `delays` and have that much `noise`.
fn scan(spokes: usize, delays: Delays, noise: f32) -> Acquisition {
    let measured = positions(spokes, delays);
    let measured = measured.host().unwrap();
    let sample = |index: &[usize]| {
        let [kx, ky] = [0, 1].map(|axis| f64::from(measured[[0, index[1], index[2], axis]]));
        let mut sum = Complex64::ZERO;
        for (blob, [x, y, width]) in BLOBS.into_iter().enumerate() {
            let magnitude = TAU * width * width * (-0.5 * (TAU * width).powi(2) * (kx * kx + ky * ky)).exp();
            sum +=
                sensitivity(index[0], blob) * Complex64::from_polar(SIDE as f64 * magnitude, -TAU * (kx * x + ky * y));
        }
        Complex32::new(sum.re as f32, sum.im as f32)
    };
    let mut kspace = NDArray::from_fn([COILS, spokes, SAMPLES], sample).unwrap();
    let random = Random::new(1).normal::<Complex32>(kspace.shape()).unwrap();
    kspace.update(|kspace| kspace + &random * noise).unwrap();

    let mut scan = Acquisition::new(kspace, AXES.parse().unwrap()).unwrap();
    scan.trajectory = Some(positions(spokes, Delays::default()));
    scan.size = Some(vec![SIDE, SIDE]);
    scan
}

/// The root sum of squares of the true coil images.
fn truth() -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(&[1, SIDE, SIDE][..], |index| {
        let [px, py] = [index[1], index[2]].map(|pixel| pixel as f64 / SIDE as f64 - 0.5);
        let mut power = 0.0;
        for coil in 0..COILS {
            let mut sum = Complex64::ZERO;
            for (blob, [x, y, width]) in BLOBS.into_iter().enumerate() {
                sum += sensitivity(coil, blob) * (-0.5 * ((px - x).hypot(py - y) / width).powi(2)).exp();
            }
            power += sum.norm_sqr();
        }
        power.sqrt().into()
    })
}

/// The error of the magnitude that `method` makes of `scan`.
fn error_of(method: Method, scan: Acquisition) -> f64 {
    let image = Reconstruction::default().method(method).run(scan).unwrap();
    nrmse(&wide(&image.values.abs().eval().unwrap()), &truth())
}

#[track_caller]
fn assert_found(found: Delays, expected: Delays) {
    let errors = [found.x - expected.x, found.y - expected.y, found.xy - expected.xy];
    assert!(errors.iter().all(|error| error.abs() <= 0.05), "{found} is not {expected}");
}

#[test]
fn delays_are_found_in_any_units_and_at_any_scale() {
    for (units, factor) in [(Units::FieldOfView, 1e-9), (Units::Radians, 1e9)] {
        let mut scan = scan(34, DELAYS, 0.01);
        scan.kspace.update(|kspace| kspace * factor).unwrap();
        scan.units = units;
        scan.trajectory.as_mut().unwrap().update(|points| points / units.scale(SIDE) as f32).unwrap();
        let found = Delays::estimate(&scan).unwrap();
        assert_found(found, DELAYS);
        assert_eq!(found.to_string().parse::<Delays>().unwrap(), found);

        let mut corrected = scan.correct_delays(found).unwrap();
        corrected.kspace.update(|kspace| kspace / factor).unwrap();
        assert!(error_of(Method::CompressedSensing, corrected) < 0.05, "{units}");
    }
}

#[test]
fn what_the_mask_hides_does_not_count() {
    let mut scan = scan(13, DELAYS, 0.01);
    let is_taken = NDArray::from_fn([1, 13, SAMPLES], |index| u32::from(index[1] != 4 && index[2] >= 29)).unwrap();
    scan.kspace.update(|kspace| is_taken.select(kspace, Complex32::new(f32::NAN, 0.0))).unwrap();
    assert_refused(Delays::estimate(&scan), &["NaN"]);
    scan.mask = Some(is_taken);
    assert_found(Delays::estimate(&scan).unwrap(), DELAYS);
}

#[test]
fn samples_are_moved_to_where_they_were_measured_or_are_left_out() {
    let expected = positions(13, DELAYS).to_vec().unwrap();
    for device in both_back_ends() {
        let mut scan = scan(13, DELAYS, 0.01);
        scan.mask = Some(NDArray::full([1, 1, 1], 1).unwrap());
        let corrected = scan.on(&device).correct_delays(DELAYS).unwrap();
        let points = corrected.trajectory.as_ref().unwrap().to_vec().unwrap();
        let mask = corrected.mask.as_ref().unwrap().to_vec().unwrap();
        let samples = corrected.coil(0).unwrap().to_vec().unwrap();

        for (number, (point, expected)) in points.chunks(2).zip(expected.chunks(2)).enumerate() {
            let is_in_band = expected.iter().all(|k| k.abs() <= SIDE as f32 / 2.0 + 0.5);
            assert_eq!(mask[number] == 1, is_in_band);
            assert_eq!(samples[number] != Complex32::ZERO, is_in_band);
            assert!(!is_in_band || (point[0] - expected[0]).hypot(point[1] - expected[1]) < 1e-4);
        }
    }

    let late = Delays { x: -2.0, y: -2.0, xy: 0.0 };
    let corrected = scan(13, late, 0.01).correct_delays(late).unwrap();
    assert_mentions(&corrected.remarks.join("\n"), &["beyond the image's band", "left out"]);
    assert_eq!(corrected.image_layout().unwrap().shape, [1, SIDE, SIDE]);
}

#[test]
fn density_weights_move_with_the_spokes() {
    const SPOKES: usize = 55;
    // The area of a sample that is so many steps from the centre, in cycles per field of view.
    let area =
        |index: &[usize]| (index[2] as f32 - (SAMPLES / 2) as f32).abs().max(0.25) * PI as f32 / (4 * SPOKES) as f32;
    let ramp = NDArray::from_fn([1, SPOKES, SAMPLES], area).unwrap();

    for delays in [Delays { x: 1.5, y: 1.5, xy: 0.0 }, Delays { x: -1.8, y: -1.0, xy: 0.2 }] {
        let mut weighted = scan(SPOKES, delays, 0.0);
        weighted.density = Some(ramp.copy().unwrap());
        let moved = weighted.correct_delays(delays).unwrap();
        assert_mentions(&moved.remarks.join("\n"), &["density weights are moved"]);
        let mut unmoved = moved.copy().unwrap();
        unmoved.density = Some(ramp.copy().unwrap());

        assert!(error_of(Method::Rss, moved) < 0.1, "{delays}");
        assert!(error_of(Method::Rss, unmoved) > 0.2, "{delays}");
    }
}

#[test]
fn what_is_not_radial_is_refused() {
    let cartesian = Phantom::new(&[16, 16]).unwrap().simulate().unwrap().acquisition;
    assert_refused(Delays::estimate(&cartesian), &["radial", "Cartesian"]);

    let spiral = Trajectory::spiral([SIDE, SIDE], 13, SAMPLES, 1.0).points().unwrap().insert_axis(0).unwrap();
    let line = |index: &[usize]| [index[2] as f32 / 2.0 - 16.0, 2.0 * index[1] as f32 - 12.0][index[3]];
    let lines = NDArray::from_fn([1, 13, SAMPLES, 2], line).unwrap();
    let in_plane = positions(13, Delays::default());
    let coordinates = [0, 1, 0].map(|axis| in_plane.view().index_axis(3, axis).unwrap());
    let tilted = stack(&coordinates, 3).unwrap();

    for (trajectory, cause) in [(spiral, "straight"), (lines, "misses the centre"), (tilted, "leaves the plane")] {
        let mut scan = scan(13, DELAYS, 0.0);
        scan.size = Some(vec![SIDE; trajectory.shape()[3]]);
        scan.trajectory = Some(trajectory);
        assert_refused(Delays::estimate(&scan), &["radial", cause]);
        assert_refused(scan.correct_delays(DELAYS), &["radial", cause]);
    }
    let no_number = Delays { x: f64::NAN, ..DELAYS };
    assert_refused(scan(13, DELAYS, 0.0).correct_delays(no_number), &["at most 32 samples"]);
}

#[test]
fn data_that_leave_the_delays_open_are_refused() {
    assert_refused(Delays::estimate(&scan(2, DELAYS, 0.0)), &["three or more directions"]);
    assert_refused(Delays::estimate(&scan(5, DELAYS, 0.15)), &["uncertain", "too noisy"]);
    assert_refused(Delays::estimate(&scan(13, DELAYS, 1e3)), &["cannot be estimated"]);
    assert_refused(Delays::estimate(&scan(13, Delays { x: 6.0, y: 6.5, xy: 0.0 }, 0.01)), &["up to 4 samples"]);

    let mut empty = scan(13, DELAYS, 0.0);
    empty.kspace.assign(Complex32::ZERO).unwrap();
    assert_refused(Delays::estimate(&empty), &["signal"]);
}

/// Saves `k.npy`, with an empty slice and then three that have `delays`, and its trajectory `t.npy`. Gives the options for them.
#[cfg(feature = "cli")]
fn save_slices(folder: &Folder, delays: Delays) -> String {
    let scan = scan(26, delays, 0.01);
    let slices = [0.0, 1.0, 0.7, 2.0].map(|gain| (&scan.kspace * gain).eval().unwrap());
    folder.save("k.npy", &stack(&slices, 0).unwrap());
    folder.save("t.npy", &scan.trajectory.unwrap().view().index_axis(0, 0).unwrap());
    format!("--traj t.npy --axes slice,{AXES} --device cpu")
}

#[test]
#[cfg(feature = "cli")]
fn the_estimate_is_reported_and_makes_the_same_image_however_it_is_streamed() {
    let folder = Folder::new();
    let late = Delays { x: -1.6, y: -2.0, xy: 0.3 };
    let scan = save_slices(&folder, late);

    let remarks =
        folder.messages_of(&format!("recon k.npy auto.npy {scan} --method rss --delays auto --stats stats.json"));
    let reported = folder.json("stats.json")["delays"].clone();
    let [x, y, xy] = ["x", "y", "xy"].map(|name| reported[0][name].as_f64().unwrap());
    let found = Delays { x, y, xy };
    assert_found(found, late);
    assert_mentions(&remarks, &[&format!("estimated at {found} samples"), "left out"]);

    folder.succeeds(&format!("recon k.npy given.npy {scan} --method rss --delays {found}"));
    folder.assert_files_close("given.npy", "auto.npy", 0.0, "given");

    let streamed = "--method rss --delays auto --max-memory 400K --threads 1 --stats stats.json";
    folder.succeeds(&format!("batch k.npy images {scan} --format npy {streamed}"));
    assert!(folder.stat("blocks") > 1);
    assert_mentions(folder.json("stats.json")["delays"][0]["input"].as_str().unwrap(), &["k.npy"]);
    folder.assert_files_close("images/k.npy", "auto.npy", 1e-6, "streamed");

    assert_mentions(&folder.messages_of(&format!("maps k.npy maps.npy {scan} --delays auto")), &[&found.to_string()]);
    folder.succeeds(&format!("recon k.npy image.npy {scan} --maps maps.npy --delays auto --magnitude"));
    let image = folder.load::<f32>("image.npy");
    assert_close(&image.view().slice(0, 1..2).unwrap(), &truth(), 0.05, "with maps");
}

#[test]
#[cfg(feature = "cli")]
fn only_clear_delays_that_nobody_mentioned_get_a_remark() {
    let folder = Folder::new();
    let command = format!("recon k.npy image.npy --method rss {}", save_slices(&folder, Delays::default()));
    assert_eq!(folder.messages_of(&command), "");

    save_slices(&folder, Delays { x: 0.3, y: 0.2, xy: 0.0 });
    assert_mentions(&folder.messages_of(&command), &["gradient delays", "--delays auto"]);
    assert_eq!(folder.messages_of(&format!("{command} --delays 0,0,0")), "");

    folder.fails(&format!("{command} --delays 0.3,0.2"), 2, &["X,Y,XY"]);
    folder.fails(&format!("{command} --delays 0.3:0.2:0"), 2, &["BART", "B,A,C"]);
    folder.fails(&format!("{command} --delays nan,0,0"), 2, &["at most 32 samples"]);
    folder.save("lines.npy", &random_complex([16, 16], 1));
    folder.fails("recon lines.npy image.npy --delays auto --device cpu", 1, &["--delays", "Cartesian"]);
}

#[test]
fn signal_at_the_end_of_spokes_and_spirals_does_not_pass_for_noise() {
    let spokes = Trajectory::radial([SIDE, SIDE], 34, SAMPLES);
    let spiral = Trajectory::spiral([SIDE, SIDE], 4, 512, 1.0);
    for (name, trajectory) in [("spokes", spokes), ("spiral", spiral)] {
        for noise in [0.0, 0.02] {
            let phantom = Phantom::new(&[SIDE, SIDE]).unwrap().coils(2).trajectory(trajectory.clone());
            let phantom = phantom.noise(noise).simulate().unwrap();
            let scan = phantom.acquisition.with_maps(phantom.maps).unwrap();
            let image = Reconstruction::default().iterations(1).run(scan).unwrap();
            let found = image.reports[0].solver.as_ref().unwrap().noise.unwrap();
            assert!((0.8 * noise..1.5 * noise + 0.002).contains(&found), "{name}: {found} for {noise}");
        }
    }
}
