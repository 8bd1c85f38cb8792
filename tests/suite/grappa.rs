//! GRAPPA, against the fully sampled k-space that its lines were taken from.

use std::ops::ControlFlow;

use larmor::mri::{Acquisition, Grappa, Method, Phantom, Reconstruction, Sampling};
use larmor::ndarray::{self, ArrayD, Axis, Slice};
use larmor::ops::Trajectory;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::reference::{centered_dft, centered_inverse_dft, rss};
use crate::support::*;

// A phantom's axes are x, y, z, coil and time.
const COIL: usize = 3;
const TIME: usize = 4;
const SPACE: [usize; 3] = [0, 1, 2];

/// Whether a point is measured, given its x, y and z from the centre of k-space, and its frame.
type Rule<'a> = &'a dyn Fn([i32; 3], usize) -> bool;

fn phantom(size: &[usize]) -> Phantom {
    Phantom::new(size).unwrap().coils(6).noise(0.001)
}

fn kspace_of(phantom: Phantom) -> ArrayD<Complex64> {
    wide(&phantom.simulate().unwrap().acquisition.kspace)
}

fn single(array: &ArrayD<Complex64>) -> NDArray<Complex32> {
    NDArray::from_fn(array.shape(), |index| Complex32::new(array[index].re as f32, array[index].im as f32)).unwrap()
}

fn masked(kspace: &ArrayD<Complex64>, is_measured: Rule) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(kspace.shape(), |index| {
        let point = SPACE.map(|axis| index[axis] as i32 - kspace.shape()[axis] as i32 / 2);
        if is_measured(point, index[TIME]) { kspace[&index] } else { Complex64::ZERO }
    })
}

fn scan_of(kspace: &ArrayD<Complex64>) -> Acquisition {
    Acquisition::new(single(kspace), "x,y,z,coil,time".parse().unwrap()).unwrap()
}

fn fill(scan: Acquisition) -> Acquisition {
    Grappa::default().fill(scan).unwrap()
}

/// Every second line, and 16 reference lines.
fn halved([_, y, _]: [i32; 3], _: usize) -> bool {
    y % 2 == 0 || (-8..8).contains(&y)
}

/// Checks that `filled` has every point of `full` and no other, keeps what was `measured`, and lacks under a fifth of what that lacks.
fn assert_filled(filled: &Acquisition, measured: &ArrayD<Complex64>, full: &ArrayD<Complex64>, case: &str) {
    let kspace = wide(&filled.kspace);
    let given = wide(&single(measured));
    for ((&found, &given), &wanted) in kspace.iter().zip(&given).zip(full) {
        assert_eq!(found == Complex64::ZERO, wanted == Complex64::ZERO, "{case}: what is filled");
        assert!(given == Complex64::ZERO || found == given, "{case}: a measured sample has changed");
    }
    let share = nrmse(&kspace, full) / nrmse(measured, full);
    assert!(share < 0.2, "{case}: {share} of the error is left");
    assert!(!filled.remarks.concat().contains("warning"), "{case}: {:?}", filled.remarks);
}

#[test]
fn any_lattice_is_found_and_filled_on_both_back_ends() {
    let is_central = |a: i32, b: i32| a.abs() < 8 && b.abs() < 8;
    let cases: [(&[usize], Rule, &str); 5] = [
        (&[32, 47], &|[_, y, _], _| (y + 1) % 3 == 0 || y.abs() < 9, "3 along y"),
        (&[42, 32], &|[x, _, _], _| x % 2 != 0 || x.abs() < 7, "2 along x"),
        (&[48, 48], &|[x, y, _], _| (x % 2 == 0 && y % 2 == 0) || x.abs().max(y.abs()) < 13, "2 x 2 along x and y"),
        (
            &[12, 27, 26],
            &|[_, y, z], _| (z - y) % 3 == 0 || is_central(y, z),
            "1 x 3 along y and z with a CAIPI shift of 1",
        ),
        (&[16, 32, 3], &|[_, y, _], _| y % 2 == 0 || y.abs() < 7, "2 along y"),
    ];
    for (size, rule, words) in cases {
        let full = kspace_of(phantom(size));
        let measured = masked(&full, rule);
        for device in both_back_ends() {
            let filled = fill(scan_of(&measured).on(&device));
            assert_filled(&filled, &measured, &full, words);
            assert_mentions(&filled.remarks.concat(), &[&format!("an acceleration of {words},")]);
        }
    }
}

/// The phantom's coils lie at only two heights, which hardly part its own z. So its y is called z here.
#[test]
fn a_volume_is_filled_along_z() {
    let full = kspace_of(phantom(&[12, 32, 12]));
    let measured = masked(&full, &halved);
    let filled = fill(Acquisition::new(single(&measured), "x,z,y,coil,time".parse().unwrap()).unwrap());
    assert_filled(&filled, &measured, &full, "along z");
    assert_mentions(&filled.remarks.concat(), &["an acceleration of 2 along z,"]);
}

/// The default kernels' equations alone are more than this device can bind.
#[test]
fn a_gpu_with_low_limits_fills_as_the_cpu_does() {
    let measured = masked(&kspace_of(phantom(&[16, 24]).coils(4).noise(0.02)), &halved);
    let small = Grappa::default().kernel_size(3, 2);
    let expected = wide(&small.fill(scan_of(&measured)).unwrap().kspace);
    assert_close(&small.fill(scan_of(&measured).on(&cramped_gpu())).unwrap().kspace, &expected, 1e-4, "low limits");
}

#[test]
fn only_what_the_scan_has_covered_is_filled() {
    let partial = masked(&kspace_of(phantom(&[40, 48])), &|[x, y, _], _| x >= -10 && (-12..=20).contains(&y));
    let measured = masked(&partial, &halved);
    assert_filled(&fill(scan_of(&measured)), &measured, &partial, "partial Fourier, a partial echo and padding");

    let wrapped = masked(&kspace_of(phantom(&[24, 48])), &|[_, y, _], _| y >= -12 || y == -24);
    let measured = masked(&wrapped, &halved);
    assert_filled(&fill(scan_of(&measured)), &measured, &wrapped, "the last line is at index 0");

    let volume = kspace_of(phantom(&[12, 32, 32]));
    let within = |radius: i32| move |[_, y, z]: [i32; 3], _: usize| y * y + z * z <= radius * radius;
    let measured = masked(&masked(&volume, &within(13)), &|[_, y, z], _| (y + z) % 2 == 0 || y.abs().max(z.abs()) < 6);
    let filled = wide(&fill(scan_of(&measured)).kspace);
    assert_eq!(masked(&filled, &within(13)), filled);
    let inner = |kspace| masked(kspace, &within(12));
    assert!(nrmse(&inner(&filled), &inner(&volume)) < 0.2 * nrmse(&inner(&measured), &inner(&volume)));
}

#[test]
fn a_mask_hides_what_it_does_not_mark() {
    let full = kspace_of(phantom(&[32, 40]));
    let mut scan = scan_of(&full.mapv(|_| Complex64::new(f64::NAN, 0.0)));
    let mask = NDArray::from_fn([1, 40, 1, 1, 1], |index| u32::from(halved([0, index[1] as i32 - 20, 0], 0))).unwrap();
    let values = single(&full);
    scan.kspace.update(|hidden| mask.select(&values, hidden)).unwrap();
    scan.mask = Some(mask);
    assert_filled(&fill(scan), &masked(&full, &halved), &full, "masked");
}

/// The central 24 x 20 samples of `kspace`, as a scan of another contrast and scale would give them.
fn reference_scan(kspace: &ArrayD<Complex64>) -> ArrayD<Complex64> {
    let mut images = centered_inverse_dft(kspace.clone(), &SPACE);
    let brightness = rss(&images, COIL).insert_axis(Axis(COIL));
    images = &images * &brightness.mapv(|pixel| Complex64::new(0.0, 500.0) / (0.3 + pixel.re));
    let mut other = centered_dft(images, &SPACE);
    for (axis, len) in [(0, 24), (1, 20)] {
        let first = kspace.shape()[axis] / 2 - len / 2;
        other.slice_axis_inplace(Axis(axis), Slice::from(first..first + len));
    }
    other
}

#[test]
fn each_slice_has_the_kernel_of_its_own_separate_reference_lines() {
    let first = kspace_of(phantom(&[40, 40]));
    let second = first.slice_axis(Axis(COIL), Slice::new(0, None, -1)).to_owned();
    let full = ndarray::concatenate(Axis(TIME), &[first.view(), first.view(), second.view()]).unwrap();
    let measured = masked(&full, &|[_, y, _], slice| (y + slice as i32) % 2 == 0);
    let slices = |reference: &ArrayD<Complex64>| {
        let mut scan = Acquisition::new(single(&measured), "x,y,z,coil,slice".parse().unwrap()).unwrap();
        scan.calibration = Some(single(reference));
        scan
    };

    let reference = reference_scan(&full);
    let expected = rss(&centered_inverse_dft(full.clone(), &SPACE), COIL).insert_axis(Axis(COIL));
    let method = Reconstruction::default().method(Method::Grappa).pieces_at_once(1);
    for device in both_back_ends() {
        let image = method.run(slices(&reference).on(&device)).unwrap();
        assert_close(&image.values, &expected, 0.02, "slices");
        assert_mentions(&image.remarks.concat(), &["from the scan's reference lines"]);
    }
    let mut padded = slices(&reference);
    padded.calibration = Some(single(&reference).pad_or_crop(full.shape()).unwrap());
    assert_filled(&fill(padded), &measured, &full, "zero-padded reference lines");

    let of_first_slice = reference.slice_axis(Axis(TIME), Slice::from(..1)).to_owned();
    assert_mentions(&fill(slices(&of_first_slice)).remarks.concat(), &["warning: the reference lines do not agree"]);
}

#[test]
fn noisy_separate_reference_lines_do_not_darken_the_image() {
    let noisy = phantom(&[48, 64]).coils(8).noise(0.05);
    let full = kspace_of(noisy.clone());
    let mut scan = scan_of(&masked(&full, &|[_, y, _], _| y % 4 == 0));
    scan.calibration = Some(single(&kspace_of(noisy.seed(7))).pad_or_crop(&[48, 24, 1, 8, 1]).unwrap());

    let around_echo = |kspace| masked(kspace, &|[x, y, _], _| x.abs() <= 2 && y.abs() <= 2 && y != 0);
    let filled = wide(&fill(scan).kspace);
    let strength = norm(&around_echo(&filled)) / norm(&around_echo(&full));
    assert!(strength > 0.95, "{strength}");
}

#[test]
fn frames_without_reference_lines_use_an_earlier_frames_or_the_average() {
    let still = kspace_of(phantom(&[32, 36]));
    let full = ndarray::concatenate(Axis(TIME), &vec![still.view(); 3]).unwrap();
    let interleaved: Rule = &|[_, y, _], frame| (y + frame as i32) % 3 == 0;
    let first_has_them: Rule = &|[_, y, _], frame| y % 2 == 0 || (frame == 0 && y.abs() < 8);
    for (rule, source) in [(interleaved, "the average over time"), (first_has_them, "within the image")] {
        let measured = masked(&full, rule);
        for device in both_back_ends() {
            let filled = fill(scan_of(&measured).on(&device));
            assert_filled(&filled, &measured, &full, source);
            assert_eq!(filled.remarks.len(), 1);
            assert_mentions(&filled.remarks[0], &[source]);
        }
    }

    let mut seen = Vec::new();
    let method = Reconstruction::default().method(Method::Grappa);
    let watcher = |status: &larmor::mri::Status| {
        seen.push((status.solver.iteration, status.solver.limit));
        ControlFlow::Continue(())
    };
    method.run_with(scan_of(&masked(&full, interleaved)), watcher).unwrap();
    assert_eq!(seen, [(1, 3), (2, 3), (3, 3)]);
}

#[test]
fn the_scale_and_a_dead_coil_change_nothing() {
    let measured = masked(&kspace_of(phantom(&[32, 40]).noise(0.02)), &halved);
    let expected = wide(&fill(scan_of(&measured)).kspace);
    for scale in [1e-25, 1e25] {
        let filled = fill(scan_of(&measured.mapv(|sample| sample * scale)));
        assert_close(&filled.kspace, &expected.mapv(|sample| sample * scale), 1e-3, scale);
    }

    let dead = ArrayD::zeros(vec![32, 40, 1, 1, 1]);
    let with_dead =
        |kspace: &ArrayD<Complex64>| ndarray::concatenate(Axis(COIL), &[kspace.view(), dead.view()]).unwrap();
    assert_close(&fill(scan_of(&with_dead(&measured))).kspace, &with_dead(&expected), 1e-2, "dead coil");
}

#[test]
fn the_regularisation_follows_the_noise_unless_it_is_given() {
    let error = |noise: f32, settings: Grappa| {
        let full = kspace_of(phantom(&[48, 64]).noise(noise));
        let measured = masked(&full, &|[_, y, _], _| y % 4 == 0 || (-12..12).contains(&y));
        nrmse(&wide(&settings.fill(scan_of(&measured)).unwrap().kspace), &full)
    };
    let weak = Grappa::default().regularisation(0.0);
    let strong = Grappa::default().regularisation(0.03);
    assert!(error(0.0, Grappa::default()) < 0.5 * error(0.0, strong));
    assert!(error(0.01, Grappa::default()) < 0.9 * error(0.01, weak));
    assert!(error(0.0, Grappa::default()) < 0.5 * error(0.0, Grappa::default().kernel_size(1, 2)));
}

#[test]
fn a_gpu_keeps_the_kspace_to_itself() {
    let gpu = fresh_gpu();
    let scan = phantom(&[128, 128]).coils(8).noise(0.01).sampling(Sampling::Regular(2)).simulate().unwrap().acquisition;
    let bytes = (scan.kspace.len() * size_of::<Complex32>()) as u64;
    let settings = Reconstruction::default().correction(Grappa::default().kernel_size(3, 2)).method(Method::Rss);
    settings.run(scan.on(&gpu)).unwrap();
    assert!(gpu.counters().dispatches > 0);
    assert!(gpu.counters().bytes_downloaded < bytes / 4, "{:?}", gpu.counters());
}

#[test]
fn what_cannot_be_filled_is_left_with_a_remark() {
    let full = kspace_of(phantom(&[32, 64]));
    let cases: [(Rule, &str); 3] = [
        (&|[_, y, _], _| y > -20, "nothing to fill"),
        (&|[_, y, _], _| y != 11 && y != 20, "warning: a few lines are missing"),
        (&|_, _| false, "warning: an image has no samples"),
    ];
    for (rule, words) in cases {
        let measured = masked(&full, rule);
        let filled = fill(scan_of(&measured));
        assert_close(&filled.kspace, &measured, 1e-7, words);
        assert_mentions(&filled.remarks.concat(), &[words]);
    }

    let remarks = |full: &ArrayD<Complex64>, rule: Rule| fill(scan_of(&masked(full, rule))).remarks.concat();
    assert_mentions(&remarks(&full, &|[_, y, _], _| y % 2 == 0 || y == 1), &["warning: the reference lines are few"]);
    let two_coils = kspace_of(phantom(&[32, 64]).coils(2));
    assert_mentions(&remarks(&two_coils, &|[_, y, _], _| y % 3 == 0 || y.abs() < 9), &["2 coils cannot undo"]);
    let long = kspace_of(phantom(&[16, 128]));
    assert_mentions(
        &remarks(&long, &|point, _| halved(point, 0) && point[1] != 30),
        &["lines of the regular pattern are missing"],
    );
}

#[test]
fn what_grappa_cannot_take_is_refused_with_another_method() {
    let method = Reconstruction::default().method(Method::Grappa);
    let run = |phantom: Phantom| method.run(phantom.simulate().unwrap().acquisition);
    for seed in 0..20 {
        let random = phantom(&[8, 96]).sampling(Sampling::VariableDensity(2.0)).seed(seed);
        assert_refused(run(random), &["regular undersampling", "cs"]);
    }
    assert_refused(run(phantom(&[32, 32]).sampling(Sampling::PoissonDisc(3.0))), &["regular undersampling"]);
    assert_refused(run(phantom(&[32, 32]).coils(1).sampling(Sampling::Regular(2))), &["several coils", "rss"]);
    assert_refused(run(phantom(&[16, 16]).trajectory(Trajectory::radial([16, 16], 8, 32))), &["Cartesian", "sense"]);

    let full = kspace_of(phantom(&[32, 32]));
    let without_reference = scan_of(&masked(&full, &|[_, y, _], _| y % 2 == 0));
    assert_refused(method.run(without_reference), &["too few reference lines", "2 along y", "coil maps"]);
    let scan = || scan_of(&masked(&full, &halved));
    assert_refused(method.clone().iterations(3).run(scan()), &["grappa is direct"]);
    assert_refused(Grappa::default().kernel_size(0, 2).fill(scan()), &["1 to 128 sources"]);
    assert_refused(Grappa::default().kernel_size(9, 14).fill(scan()), &["too few reference lines"]);
    assert_refused(Grappa::default().regularisation(f32::NAN).fill(scan()), &["regularisation"]);
    let mut spoiled = masked(&full, &halved);
    spoiled[[3, 2, 0, 1, 0]] = Complex64::new(f64::NAN, 0.0);
    assert_refused(method.run(scan_of(&spoiled)), &["NaN"]);
}

#[cfg(feature = "cli")]
#[test]
fn the_program_writes_one_real_image_whether_it_streams_or_not() {
    let folder = program::Folder::new();
    let full = kspace_of(phantom(&[96, 64]).coils(4).frames(40));
    folder.save("scan.npy", &single(&masked(&full, &halved)));
    let command = "recon scan.npy --method grappa --axes x,y,z,coil,slice --device cpu";
    assert_mentions(&folder.messages_of(&format!("{command} whole.npy")), &["2 along y"]);
    folder.succeeds(&format!("{command} streamed.npy --max-memory 30M"));
    assert_eq!(folder.load::<f32>("whole.npy").to_vec().unwrap(), folder.load::<f32>("streamed.npy").to_vec().unwrap());
    assert!(nrmse(&folder.load_wide("whole.npy"), &rss(&centered_inverse_dft(full, &SPACE), COIL)) < 0.01);
}
