//! Corrections of k-space.

use std::sync::{Arc, Mutex};

use larmor::mri::{Acquisition, Axis, Correction, Method, Phantom, Reconstruction, Scope};
use larmor::ndarray;
use larmor::ops::Trajectory;
use larmor::{Complex32, Complex64, Error, NDArray, Result};

use super::{COILS, OutOfPatience, SLICES, assert_out_of_patience, unlike_slices};
use crate::support::reference::{dft, rss};
use crate::support::*;

/// Divides a scan by its norm, which would mix the slices if it were given several.
fn normalise(mut scan: Acquisition) -> Result<Acquisition> {
    let norm = scan.kspace.norm().item()?;
    scan.kspace.update(|kspace| kspace / norm)?;
    Ok(scan)
}

fn correlated_noise() -> NDArray<Complex32> {
    let mixing = random_complex([COILS, COILS], 1);
    (&mixing.matmul(&random_complex([COILS, 500], 2)).unwrap() * 0.002).eval().unwrap()
}

#[test]
fn a_correction_gets_one_slice_at_a_time() {
    let mut expected = wide(&unlike_slices(false).kspace);
    for mut slice in expected.outer_iter_mut() {
        let norm = norm(&slice.to_owned());
        slice.mapv_inplace(|sample| sample / norm);
    }
    let expected = rss(&dft(expected, &[1, 2], true, true), 4).insert_axis(ndarray::Axis(4));

    for device in both_back_ends() {
        let settings = Reconstruction::default().method(Method::Rss).correction(normalise);
        assert_close(&settings.run(unlike_slices(false).on(&device)).unwrap().values, &expected, 1e-6, "normalised");
    }
}

#[test]
fn a_correction_may_ask_for_all_slices_at_once() {
    struct SliceCounter(Arc<Mutex<Vec<usize>>>);

    impl Correction for SliceCounter {
        fn apply(&self, scan: Acquisition) -> Result<Acquisition> {
            self.0.lock().unwrap().push(scan.len_of(Axis::Slice));
            Ok(scan)
        }

        fn scope(&self) -> Scope {
            Scope::ManyPieces
        }
    }

    let counts = Arc::new(Mutex::new(Vec::new()));
    Reconstruction::default()
        .method(Method::Rss)
        .correction(SliceCounter(counts.clone()))
        .run(unlike_slices(false))
        .unwrap();
    assert_eq!(*counts.lock().unwrap(), [SLICES]);
}

#[test]
fn a_correction_that_changes_nothing_changes_no_image() {
    // Correlated noise, so that prewhitening and its gain take part.
    let noisy = |has_maps| {
        let mut scan = unlike_slices(has_maps);
        scan.noise = Some(correlated_noise());
        scan
    };
    for (method, has_maps) in [(Method::Rss, false), (Method::Combine, true), (Method::Sense, true)] {
        let plain = Reconstruction::default().method(method);
        let expected = wide(&plain.run(noisy(has_maps)).unwrap().values);
        let found = plain.correction(Ok).run(noisy(has_maps)).unwrap();
        assert_close(&found.values, &expected, 1e-5, method);
    }
}

#[test]
fn the_method_and_the_scale_go_by_the_corrected_data() {
    let drop_lines_and_amplify = |mut scan: Acquisition| {
        let is_kept = |line: usize| line.is_multiple_of(2) || (16..32).contains(&line);
        let lines = NDArray::from_fn([1, 48, 1, 1, 1], |index| u32::from(is_kept(index[1])))?;
        scan.kspace.update(|kspace| kspace.masked(&lines) * 1e6)?;
        scan.remarks.push("lines were dropped".into());
        Ok(scan)
    };
    let scan = || Phantom::new(&[48, 48]).unwrap().coils(COILS).simulate().unwrap().acquisition;
    let by_hand = Reconstruction::default().run(drop_lines_and_amplify(scan()).unwrap()).unwrap();
    let image = Reconstruction::default().correction(drop_lines_and_amplify).run(scan()).unwrap();

    assert!(image.reports[0].solver.as_ref().unwrap().scale > 5e5);
    assert_eq!(image.values.to_vec().unwrap(), by_hand.values.to_vec().unwrap());
    assert_eq!(image.remarks, ["lines were dropped"]);
}

#[test]
fn each_slice_may_get_its_own_coils_and_maps() {
    let compress = |scan: Acquisition| scan.compress_coils(2);
    let sense = Reconstruction::default().method(Method::Sense).iterations(5);
    let image = sense.clone().correction(compress).run(unlike_slices(true)).unwrap();

    let whole = unlike_slices(true);
    for slice in 0..SLICES {
        let of_slice = |array: &NDArray<Complex32>| array.view().slice(0, slice..slice + 1).unwrap().copy().unwrap();
        let mut alone = Acquisition::new(of_slice(&whole.kspace), whole.axes.clone()).unwrap();
        alone.maps = whole.maps.as_ref().map(of_slice);
        let expected = sense.run(compress(alone).unwrap()).unwrap();
        assert_close(&of_slice(&image.values), &wide(&expected.values), 1e-5, format!("slice {slice}"));
    }
}

#[test]
fn a_corrected_trajectory_is_followed_and_keeps_the_size() {
    let phantom = Phantom::new(&[24, 24]).unwrap().coils(2).trajectory(Trajectory::radial([24, 24], 40, 48));
    let shifted_by = |shift: f32| {
        move |mut scan: Acquisition| {
            scan.trajectory.as_mut().unwrap().update(|points| points + shift)?;
            Ok(scan)
        }
    };
    let gridding = Reconstruction::default().method(Method::Rss);
    let expected = wide(&gridding.run(phantom.simulate().unwrap().acquisition).unwrap().values);

    let mut delayed = shifted_by(0.75)(phantom.simulate().unwrap().acquisition).unwrap();
    delayed.size = Some(vec![24, 24]);
    assert_close(&gridding.correction(shifted_by(-0.75)).run(delayed).unwrap().values, &expected, 1e-4, "corrected");
}

#[test]
fn what_a_correction_must_keep_is_checked() {
    let run_with = |correction: fn(Acquisition) -> Result<Acquisition>| {
        Reconstruction::default().method(Method::Rss).correction(correction).run(unlike_slices(false))
    };
    let crops = |mut scan: Acquisition| {
        scan.kspace = scan.kspace.pad_or_crop(&[1, 12, 36, 1, COILS])?;
        Ok(scan)
    };
    assert_refused(run_with(crops), &["must keep the image's shape", "[1, 24, 36, 1, 1] to [1, 12, 36, 1, 1]"]);

    let renames = |scan: Acquisition| Acquisition::new(scan.kspace, "echo,x,y,z,coil".parse()?);
    assert_refused(run_with(renames), &["must keep the scan's axes"]);

    let adds_wrong_mask = |mut scan: Acquisition| {
        scan.mask = Some(NDArray::zeros([5])?);
        Ok(scan)
    };
    assert_refused(run_with(adds_wrong_mask), &["after a correction", "masks of shape [5]"]);

    let compresses_bright_slices =
        |scan: Acquisition| if scan.kspace.norm().item()? > 10.0 { scan.compress_coils(2) } else { Ok(scan) };
    assert_refused(run_with(compresses_bright_slices), &["all pieces", "k-space of one shape"]);

    let sets_noise = |mut scan: Acquisition| {
        scan.noise = Some(correlated_noise());
        Ok(scan)
    };
    assert_refused(run_with(sets_noise), &["after prewhitening", "`whiten`"]);

    assert_out_of_patience(run_with(|_| Err(Error::other(OutOfPatience))));
}

#[test]
fn a_scan_in_read_only_memory_is_corrected_and_transformed_in_a_copy() {
    let kspace = random_complex([COILS, 6, 8], 0);
    let shared: Arc<[Complex32]> = kspace.to_vec().unwrap().into();
    let scan =
        || Acquisition::new(NDArray::from_owner([COILS, 6, 8], shared.clone()).unwrap(), "coil,y,x".parse().unwrap());
    let expected = rss(&dft(wide(&kspace), &[1, 2], true, true), 0).insert_axis(ndarray::Axis(0));

    let direct = Reconstruction::default().method(Method::Rss);
    assert_close(&direct.run(scan().unwrap()).unwrap().values, &expected, 1e-6, "as it is");
    let normalised = &expected / Complex64::from(norm(&wide(&kspace)));
    assert_close(&direct.correction(normalise).run(scan().unwrap()).unwrap().values, &normalised, 1e-6, "corrected");
    assert_eq!(*shared, kspace.to_vec().unwrap());
}

#[test]
fn a_correction_may_remove_oversampling_but_not_change_the_field_of_view() {
    let oversampled = || {
        let mut scan = Acquisition::new(random_complex([16, 6], 0), "x,y".parse().unwrap()).unwrap();
        scan.crop = Some([8, 6, 1]);
        scan
    };
    let direct = Reconstruction::default().method(Method::Rss);
    let crops_in_space = |mut scan: Acquisition| {
        scan.kspace = scan.kspace.ifft_centered(&[0])?.pad_or_crop(&[8, 6])?.fft_centered(&[0])?;
        Ok(scan)
    };
    let expected = wide(&direct.run(oversampled()).unwrap().values);
    assert_close(
        &direct.clone().correction(crops_in_space).run(oversampled()).unwrap().values,
        &expected,
        1e-6,
        "cropped",
    );

    let pads = |mut scan: Acquisition| {
        scan.kspace = scan.kspace.pad_or_crop(&[32, 12])?;
        Ok(scan)
    };
    assert_refused(direct.correction(pads).run(oversampled()), &["must keep the image's shape", "[16, 6] to [32, 12]"]);
}

#[test]
fn filling_samples_that_were_not_taken_is_warned_of_unless_a_mask_says_what_is_meant() {
    let subtract_offset = |mut scan: Acquisition| {
        scan.kspace.update(|kspace| kspace - 1e-4)?;
        Ok(scan)
    };
    let keep_pattern = move |mut scan: Acquisition| {
        scan.mask = Some(scan.kspace.not_equal(Complex32::ZERO).eval()?);
        subtract_offset(scan)
    };
    let careless = Reconstruction::default().correction(subtract_offset).run(unlike_slices(true)).unwrap();
    assert!(careless.remarks[0].contains("samples that were not taken"), "{:?}", careless.remarks);

    // The mask has all the coils, and must follow their compression.
    let settings =
        Reconstruction::default().correction(keep_pattern).correction(|scan: Acquisition| scan.compress_coils(3));
    let careful = settings.run(unlike_slices(true)).unwrap();
    assert_eq!(careful.remarks, [""; 0]);
    assert!(careful.reports[0].solver.is_some());
}

#[test]
fn given_maps_that_a_correction_changes_stay_changed_after_prewhitening() {
    let noisy = || {
        let simulation = Phantom::new(&[24, 24]).unwrap().coils(COILS).simulate().unwrap();
        let mut scan = simulation.acquisition.with_maps(simulation.maps).unwrap();
        scan.noise = Some(correlated_noise());
        scan
    };
    let double_maps = |mut scan: Acquisition| {
        scan.maps.as_mut().unwrap().update(|maps| maps * 2.0)?;
        Ok(scan)
    };
    let truth = wide(&Phantom::new(&[24, 24]).unwrap().simulate().unwrap().truth);
    let image = Reconstruction::default().correction(double_maps).run(noisy()).unwrap();
    assert_close(&image.values, &(truth * Complex64::from(2.0)), 1e-5, "the method combine");
}

#[test]
fn a_new_scan_from_a_correction_stays_on_its_device_and_keeps_its_remarks() {
    let rebuild =
        |scan: Acquisition| Acquisition::new(NDArray::from_vec(scan.kspace.shape(), scan.kspace.to_vec()?)?, scan.axes);
    let mut scan = unlike_slices(false).on(&gpu());
    scan.remarks.push("from the reader".into());
    let image = Reconstruction::default().method(Method::Rss).correction(rebuild).run(scan).unwrap();
    assert_eq!(image.values.device(), Some(gpu()));
    assert_eq!(image.remarks, ["from the reader"]);
}
