//! Matrices, fields of view and geometry, from the protocol and from the readouts.

use larmor::Complex64;
use larmor::mri::{Method, Reconstruction};
use larmor::ndarray::{ArrayD, s};

use super::{assert_remarks, assert_same, lines_of, load, noise, opened, saved, scan_of};
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::twix::{Measurement, Packet};

#[test]
fn oversampling_is_cropped_and_a_lower_resolution_is_filled_with_zeros() {
    // An image of 8 x 6 x 4 from a grid of 16 x 9 x 6, of which 7 lines and 4 partitions are measured.
    let measured = noise([16, 7, 4, 2], 1);
    let mut scan = Measurement { packets: lines_of(&measured), ..Measurement::new([8, 6, 4]) };
    scan.set("sKSpace.lPhaseEncodingLines", 7).set("sKSpace.dSliceOversamplingForDialog", 0.5);
    scan.set("sKSpace.dPhaseOversamplingForDialog", 0.4)
        .derive("phaseOversampling", 0.5)
        .derive("flReadoutOSFactor", 2);

    let mut grid = ArrayD::zeros(vec![16, 9, 6, 2]);
    grid.slice_mut(s![.., 1..8, 1..5, ..]).assign(&measured);
    let expected = rss(&centered_inverse_dft(grid, &[0, 1, 2]), 3).slice(s![4..12, 1..7, 1..5]).into_dyn().into_owned();

    let read = load(&scan.as_vd()).unwrap();
    assert!(read.remarks.is_empty(), "{:?}", read.remarks);
    let image = Reconstruction::default().method(Method::Rss).run(read).unwrap();
    assert_same(&image.values, &expected);
    assert_eq!(image.geometry.unwrap().voxel_size, [2.0, 2.0, 3.0]);
}

#[test]
fn partial_fourier_and_partial_echoes_keep_their_centre() {
    let whole = noise([16, 16, 8, 1], 1);
    // The counters start at 0 whichever side is left out.
    for [x, y, z] in [[4..16, 4..16, 0..6], [0..16, 0..11, 2..8]] {
        let part = whole.slice(s![x.clone(), y.clone(), z.clone(), ..]).into_dyn().into_owned();
        let centre = [8 - x.start, 8 - y.start, 4 - z.start].map(|index| index as u16);
        let mut scan = Measurement::new([16, 16, 8]);
        scan.packets = lines_of(&part).into_iter().map(|line| Packet { centre, ..line }).collect();

        let mut expected = ArrayD::<Complex64>::zeros(whole.shape());
        expected.slice_mut(s![x.clone(), y.clone(), z.clone(), ..]).assign(&part);
        let read = load(&scan.as_vb()).unwrap();
        assert_same(&read.kspace, &expected);
        assert_eq!(read.sampled_extent, Some([x, y, z]));
        assert!(!read.remarks.concat().contains("protocol"), "{:?}", read.remarks);
    }
}

#[test]
fn the_readouts_win_over_the_protocol() {
    for (shape, words) in
        [([24, 20, 1, 1], "24 x 20 x 1"), ([8, 6, 1, 1], "8 x 6 x 1"), ([12, 12, 4, 1], "12 x 12 x 4")]
    {
        let kspace = noise(shape, 1);
        let scan = Measurement { packets: lines_of(&kspace), ..Measurement::new([12, 12, 1]) };
        let read = load(&scan.as_vd()).unwrap();
        assert_same(&read.kspace, &kspace);
        assert_remarks(&read, &["protocol states a matrix of 12 x 12 x 1", words]);
        assert_eq!(read.geometry.unwrap().voxel_size[0], 24.0 / shape[0] as f64);
    }

    let kspace = noise([8, 6, 1, 1], 1);
    let mut without_settings = scan_of(&kspace);
    without_settings.settings.clear();
    assert_same(&load(&without_settings.as_vd()).unwrap().kspace, &kspace);
}

#[test]
fn a_few_lines_more_or_less_win_too_unless_the_scanner_announces_them() {
    for shape in [[64, 70, 1, 1], [64, 58, 1, 1], [58, 64, 1, 1]] {
        let kspace = noise(shape, 1);
        let mut scan = Measurement { packets: lines_of(&kspace), ..Measurement::new([64, 64, 1]) };
        scan.derive("iNoOfFourierLines", 64).set("sSliceArray.asSlice[0].dPhaseFOV", 100);
        let read = load(&scan.as_vd()).unwrap();
        assert_same(&read.kspace, &kspace);
        assert_remarks(&read, &["protocol states a matrix of 64 x 64 x 1"]);
    }

    // Whole echo trains have left out the outer lines.
    let mut scan = Measurement { packets: lines_of(&noise([64, 58, 1, 1], 1)), ..Measurement::new([64, 64, 1]) };
    scan.derive("iNoOfFourierLines", 58);
    let read = load(&scan.as_vd()).unwrap();
    assert_eq!(read.kspace.shape()[..2], [64, 64]);
    assert!(read.remarks.is_empty(), "{:?}", read.remarks);

    // So has undersampling, in a scan that names no centre line.
    let mut scan = scan_of(&noise([8, 64, 1, 1], 1));
    scan.packets = scan.packets.into_iter().step_by(4).map(|line| Packet { centre: [4, 0, 0], ..line }).collect();
    assert_eq!(load(&scan.as_vd()).unwrap().kspace.shape()[..2], [8, 64]);
}

#[test]
fn a_centre_that_no_readout_reaches_gives_no_matrix() {
    // A 2-D sequence may name the middle of the partitions that its protocol has kept.
    let kspace = noise([8, 6, 1, 1], 1);
    for centre in [[4, 3, 32], [4, 60_000, 0]] {
        let mut scan = scan_of(&kspace);
        scan.set("sKSpace.lPartitions", 64);
        scan.packets = scan.packets.into_iter().map(|line| Packet { centre, ..line }).collect();
        let read = load(&scan.as_vd()).unwrap();
        assert_same(&read.kspace, &kspace);
        assert!(read.remarks.is_empty(), "{:?}", read.remarks);
    }
}

#[test]
fn partial_fourier_without_a_centre_line_keeps_the_protocols_matrix() {
    let mut kspace = noise([8, 16, 1, 1], 1);
    let mut scan = scan_of(&kspace);
    scan.set("sKSpace.ucPhasePartialFourier", "0x4");
    scan.packets = scan.packets.into_iter().take(12).map(|line| Packet { centre: [4, 0, 0], ..line }).collect();
    kspace.slice_mut(s![.., 12.., .., ..]).fill(Complex64::ZERO);
    assert_same(&load(&scan.as_vd()).unwrap().kspace, &kspace);
}

#[test]
fn interleaved_oblique_slices_get_their_places_in_the_patient() {
    // A turn by 60 degrees about z and then by 30 about x. The matrix has the directions of phase, read and slice as its columns.
    let (sin_z, cos_z) = 60f32.to_radians().sin_cos();
    let (sin_x, cos_x) = 30f32.to_radians().sin_cos();
    let phase = [cos_z, cos_x * sin_z, sin_x * sin_z];
    let read = [-sin_z, cos_x * cos_z, sin_x * cos_z];
    let normal = [0.0, -sin_x, cos_x];
    let (half_sin_z, half_cos_z) = 30f32.to_radians().sin_cos();
    let (half_sin_x, half_cos_x) = 15f32.to_radians().sin_cos();
    let quaternion =
        [half_cos_x * half_cos_z, half_sin_x * half_cos_z, -half_sin_x * half_sin_z, half_cos_x * half_sin_z];

    let mut scan = Measurement::new([8, 6, 1]);
    scan.derive("lGlobalTablePosTra", -40);
    let heights = [0u8, 2, 1, 3];
    for (slice, height) in (0..).zip(heights) {
        let position = [0, 1, 2].map(|axis| [1.0, 2.0, 3.0][axis] + 5.0 * f32::from(height) * normal[axis]);
        let lines = lines_of(&noise([8, 6, 1, 1], height.into()));
        scan.packets.extend(lines.into_iter().map(|line| Packet { slice, position, quaternion, ..line }));
    }

    for bytes in [scan.as_vb(), scan.as_vd()] {
        assert_remarks(&load(&bytes).unwrap(), &["order of their measurement"]);
        let file = saved(&bytes);
        let sorted = opened(&file).slices_by_position(true).scan().unwrap();
        assert!(sorted.remarks.is_empty());
        assert_same(&sorted.kspace.clone().index_axis(9, 1).unwrap().read().unwrap(), &noise([8, 6, 1, 1], 1));

        // Siemens' images run against the encoded directions, and NIfTI's x and y against DICOM's.
        let affine = sorted.geometry.unwrap().affine.unwrap();
        for axis in 0..3 {
            let steps = [-2.0 * read[axis], -2.0 * phase[axis], 5.0 * normal[axis]];
            let origin = [1.0, 2.0, 3.0 - 40.0][axis] - 4.0 * steps[0] - 3.0 * steps[1];
            let expected = [steps[0], steps[1], steps[2], origin].map(|value| value * [-1.0, -1.0, 1.0][axis]);
            assert!(affine[axis].iter().zip(expected).all(|(a, b)| (a - f64::from(b)).abs() < 1e-3), "{affine:?}");
        }
    }
}

#[test]
fn the_metadata_are_those_that_were_used() {
    let mut scan = scan_of(&noise([8, 6, 1, 1], 1));
    scan.packets[0].time_stamp = 26_422_493;
    scan.derive("tPatientName", "\"Doe^Jane {A}\"").derive("PatientID", "\"P-1\"").derive("lPatientSex", 1);
    scan.derive("PatientBirthDay", "\"19700102\"")
        .derive("flUsedPatientWeight", 61.5)
        .derive("lFrequency", 123_253_030);
    scan.derive("tFrameOfReference", "\"1.3.12.2.1107.5.2.32.35287.1.20240322140748296.0.0.0\"");
    scan.set("lContrasts", 2).set("alTR[0]", "10000  # a comment").set("alTI[0]", 300_000).set("ucSequenceType", "0x1");
    scan.set("alTE[0]", 3000).set("alTE[1]", 4500).set("alTE[2]", 9000).set("adFlipAngleDegree[0]", 15);

    let metadata = load(&scan.as_vb()).unwrap().metadata;
    let patient = &metadata.patient;
    let texts = [&patient.name, &patient.id, &patient.birth_date, &patient.sex].map(Option::as_deref);
    assert_eq!(texts, ["Doe^Jane {A}", "P-1", "1970-01-02", "F"].map(Some));
    assert_eq!(patient.weight_kg, Some(61.5));
    let study = &metadata.study;
    let times = [&study.date, &study.time, &study.series_date, &study.series_time].map(Option::as_deref);
    assert_eq!(times, ["2024-03-22", "14:07:48", "2024-03-22", "18:20:56"].map(Some));
    assert_eq!(metadata.scanner.resonance_frequency_hz, Some(123_253_030.0));
    let sequence = &metadata.sequence;
    assert_eq!([&sequence.protocol, &sequence.kind].map(Option::as_deref), ["gre", "Flash"].map(Some));
    assert_eq!(sequence.repetition_times_ms, [10.0]);
    assert_eq!(sequence.echo_times_ms, [3.0, 4.5]);
    assert_eq!(sequence.flip_angles_deg, [15.0]);
    assert!(sequence.inversion_times_ms.is_empty());

    scan.set("sPrepPulses.ucInversion", "0x2");
    assert_eq!(load(&scan.as_vd()).unwrap().metadata.sequence.inversion_times_ms, [300.0]);
}
