//! The ISMRMRD reader, on files as scanners and their converters write them.

#[path = "../../fuzz/scans.rs"]
mod fuzzed;

use std::ops::Range;

use larmor::mri::{Acquisition, Method, Reconstruction, ScanFile};
use larmor::ndarray::{ArrayD, Axis, IxDyn, indices};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::reference::{dft, rss};
use crate::support::scanner::{COILS, N, coil_images, kspace, line, lines, unchanged};
use crate::support::*;

/// Puts each coil's samples in the opposite order, as a readout in the other direction has them.
fn reverse(readout: &mut Readout) {
    for samples in readout.samples.chunks_mut(readout.head.number_of_samples.into()) {
        samples.reverse();
    }
}

/// Writes a file of `readouts` with the header `xml`, and loads it.
fn load_xml(xml: &str, readouts: &[Readout]) -> larmor::Result<Acquisition> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.h5");
    ismrmrd::write(&path, |file| ismrmrd::add_scan(file, "dataset", xml, readouts));
    Acquisition::load(path)
}

/// Writes a file of `readouts` with that `header`, and loads it.
fn load(header: &Header, readouts: &[Readout]) -> larmor::Result<Acquisition> {
    load_xml(&header.xml(), readouts)
}

/// A copy of `kspace` with zeros wherever `is_measured` is false of x, y and z.
fn measured(kspace: &ArrayD<Complex64>, is_measured: impl Fn([usize; 3]) -> bool) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(
        kspace.shape(),
        |i| if is_measured([i[0], i[1], i[2]]) { kspace[&i] } else { Complex64::ZERO },
    )
}

/// Fails unless `array` is the `expected` x × y × z × coil, and any further axes of it have length 1.
#[track_caller]
fn assert_holds(array: &NDArray<Complex32>, expected: &ArrayD<Complex64>) {
    assert_eq!(array.shape()[..4], expected.shape()[..4]);
    assert_close(&array.view().reshape(expected.shape()).unwrap(), expected, 1e-6, "k-space");
}

/// Fails unless there is one of `remarks` for each of `parts`, and no other.
#[track_caller]
fn assert_remarks(remarks: &[String], parts: &[&str]) {
    let are_found = parts.iter().all(|part| remarks.iter().any(|remark| remark.contains(part)));
    assert!(are_found && remarks.len() == parts.len(), "{remarks:#?} are not {parts:?}");
}

#[test]
fn a_whole_scan_is_placed_by_its_counters_without_a_remark() {
    let kspace = kspace([N, 24, 1]);
    let mut readouts = lines(&kspace, 0..24, unchanged);
    fastrand::Rng::with_seed(1).shuffle(&mut readouts);
    let scan = load(&Header::new([N, 24, 1]), &readouts).unwrap();
    assert_holds(&scan.kspace, &kspace);

    let image = Reconstruction::default().run(scan).unwrap();
    assert_close(&image.values.reshape([N, 24, 1]).unwrap(), &rss(&coil_images([N, 24, 1]), 3), 1e-5, "image");
    assert_remarks(&image.remarks, &[]);
}

#[test]
fn siemens_images_run_against_each_encoded_direction() {
    // An oblique slab, in the patient's coordinates of DICOM (LPS). NIfTI's (RAS) have the first two reversed.
    const LPS_TO_RAS: [f64; 3] = [-1.0, -1.0, 1.0];
    let read_dir = [0.0, 0.6, 0.8];
    let phase_dir = [0.0, -0.8, 0.6];
    let slice_dir = [1.0, 0.0, 0.0];
    let position = [9.0, -5.0, 20.0];

    for (vendor, size) in [("SIEMENS", [12_usize, 9, 1]), ("Siemens Healthineers", [12, 10, 6]), ("GE", [12, 10, 6])] {
        // The object is one bright voxel, a few steps from the middle.
        let steps = [3, -2, if size[2] > 1 { 1 } else { 0 }];
        let spot = [0, 1, 2].map(|axis| (size[axis] / 2).strict_add_signed(steps[axis]));
        let mut object = ArrayD::zeros(IxDyn(&[size[0], size[1], size[2], COILS]));
        object[[spot[0], spot[1], spot[2], 0]] = Complex64::ONE;

        let is_inverse_transform = vendor != "GE";
        let kspace = dft(object, &[0, 1, 2], is_inverse_transform, true);
        let mut readouts = Vec::new();
        for (z, y) in indices((size[2], size[1])) {
            let mut readout = line(&kspace, 0..size[0], y, z);
            readout.head = ismrmrd::Head { position, read_dir, phase_dir, slice_dir, ..readout.head };
            readouts.push(readout);
        }

        let scan = load(&Header { vendor, ..Header::new(size) }, &readouts).unwrap();
        let image = Reconstruction::default().method(Method::Rss).run(scan).unwrap();
        let pixels = wide(&image.values);
        let (brightest, _) = pixels.indexed_iter().max_by(|(_, a), (_, b)| a.re.total_cmp(&b.re)).unwrap();

        // The image's affine must put that voxel where it was. Voxels are 2 x 2 x 5 mm.
        let along_read = 2.0 * steps[0] as f32;
        let along_phase = 2.0 * steps[1] as f32;
        let along_slice = 5.0 * steps[2] as f32;
        for (axis, row) in image.geometry.unwrap().affine.unwrap().iter().enumerate() {
            let found = row[3] + (0..3).map(|column| row[column] * brightest[column] as f64).sum::<f64>();
            let offset = along_read * read_dir[axis] + along_phase * phase_dir[axis] + along_slice * slice_dir[axis];
            let expected = LPS_TO_RAS[axis] * f64::from(position[axis] + offset);
            assert!((found - expected).abs() < 1e-4, "{vendor}, axis {axis}");
        }
    }
}

/// The central lines, which are all measured for calibration.
const ACS: Range<usize> = 10..22;

/// Every other line and the ACS lines, which are flagged as a scanner flags them.
fn accelerated(kspace: &ArrayD<Complex64>) -> Vec<Readout> {
    lines(kspace, (0..N).filter(|y| y % 2 == 0 || ACS.contains(y)), |readout, y| {
        if ACS.contains(&y) {
            readout.flag(if y % 2 == 0 { ismrmrd::ALSO_CALIBRATION } else { ismrmrd::ONLY_CALIBRATION });
        }
    })
}

#[test]
fn embedded_reference_lines_are_image_data_unless_the_header_says_otherwise() {
    let kspace = kspace([N, N, 1]);
    let readouts = accelerated(&kspace);
    let with_reference = measured(&kspace, |[_, y, _]| y % 2 == 0 || ACS.contains(&y));
    for mode in ["embedded", "interleaved", ""] {
        let scan = load(&Header::new([N, N, 1]).calibration_mode(mode), &readouts).unwrap();
        assert_holds(&scan.kspace, &with_reference);
        assert_remarks(&scan.remarks, &[]);
    }
    for mode in ["separate", "external"] {
        let scan = load(&Header::new([N, N, 1]).calibration_mode(mode), &readouts).unwrap();
        assert_holds(&scan.kspace, &measured(&kspace, |[_, y, _]| y % 2 == 0));
        assert_holds(&scan.calibration.unwrap(), &with_reference);
    }

    // A second echo without reference lines gets its maps from the first.
    let second = lines(&kspace, (0..N).step_by(2), |readout, _| readout.head.idx.contrast = 1);
    let scan = load(&Header::new([N, N, 1]), &[readouts, second].concat()).unwrap();
    assert_holds(&scan.calibration.unwrap(), &with_reference);
}

#[test]
fn a_separate_reference_scan_is_centred_whatever_its_numbering() {
    let kspace = kspace([N, N, 1]);
    let image_lines = lines(&kspace, (0..N).step_by(2), unchanged);
    // The reference scan's lines, the counter of its first one, and the sample that it calls its centre.
    for (ys, first_counter, center_sample) in [(ACS, 0, 8), (ACS, 10, 8), (4..28, 0, 0), (12..26, 40, 8)] {
        let mut readouts = image_lines.clone();
        for y in ys.clone() {
            let mut readout = line(&kspace, 8..24, y, 0);
            readout.flag(ismrmrd::ONLY_CALIBRATION);
            readout.head.idx.kspace_encode_step_1 = (first_counter + y - ys.start) as u16;
            readout.head.center_sample = center_sample;
            readouts.push(readout);
        }

        for mode in ["separate", ""] {
            let scan = load(&Header::new([N, N, 1]).calibration_mode(mode), &readouts).unwrap();
            assert_holds(&scan.kspace, &measured(&kspace, |[_, y, _]| y % 2 == 0));
            let reference = measured(&kspace, |[x, y, _]| (8..24).contains(&x) && ys.contains(&y));
            assert_holds(&scan.calibration.unwrap(), &reference);
        }
    }
}

#[test]
fn a_wrong_centre_yields_to_the_user_counter_or_to_the_echo() {
    let kspace = kspace([N, N, 1]);
    // The first lines are skipped and the rest are counted from 0, so that the header's centre is wrong.
    for (skipped, user_counter, vendor, remark) in [
        (8, 8, "none", "user counter 5"),
        (1, 15, "SIEMENS", "user counter 5"),
        (8, 0, "none", "8 lines before"),
        (8, 3, "none", "8 lines before"),
    ] {
        let readouts = lines(&kspace, skipped..N, |readout, y| {
            readout.head.idx.kspace_encode_step_1 = (y - skipped) as u16;
            readout.head.idx.user[5] = user_counter;
        });
        let scan = load(&Header { vendor, ..Header::new([N, N, 1]) }, &readouts).unwrap();
        assert_holds(&scan.kspace, &measured(&kspace, |[_, y, _]| y >= skipped));
        assert!(scan.remarks[0].contains(remark), "{:?}", scan.remarks);
    }

    // Pulseq sequences leave a counter that is one off, and then the header is right.
    let readouts = lines(&kspace, 0..N, |readout, _| readout.head.idx.user[5] = 15);
    let scan = load(&Header { vendor: "SIEMENS", ..Header::new([N, N, 1]) }, &readouts).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &[]);
}

#[test]
fn the_echo_corrects_the_centre_along_every_axis_of_a_volume() {
    let size = [N, 24, 20];
    let kspace = kspace(size);
    // Partial Fourier along each axis, counted from the first line that is measured.
    let mut readouts = Vec::new();
    for y in 5..24 {
        for z in 5..20 {
            let mut readout = line(&kspace, 11..N, y, z);
            readout.head.idx.kspace_encode_step_1 -= 5;
            readout.head.idx.kspace_encode_step_2 -= 5;
            readouts.push(readout);
        }
    }

    let scan = load(&Header::new(size), &readouts).unwrap();
    assert_holds(&scan.kspace, &measured(&kspace, |[x, y, z]| x >= 11 && y >= 5 && z >= 5));
    let moves = ["x, the echo is 5 samples before", "y, the echo is 5 lines before", "z, the echo is 5 lines before"];
    let margins = ["x, only positions 11 to 31", "y, only positions 5 to 23", "z, only positions 5 to 19"];
    assert_remarks(&scan.remarks, &[moves, margins].concat());
}

/// The counter that a writer gives to each line.
type Numbering = fn(usize) -> usize;

/// The lines from the centre outwards.
fn centric_order() -> Vec<usize> {
    let mut ys: Vec<usize> = (0..N).collect();
    ys.sort_by_key(|y| y.abs_diff(N / 2));
    ys
}

/// How many lines come before line `y` in centric order.
fn turn_in_centric_order(y: usize) -> usize {
    centric_order().into_iter().position(|own| own == y).unwrap()
}

#[test]
fn samples_that_belie_the_header_are_refused_or_warned_of() {
    let kspace = kspace([N, N, 1]);
    let header = Header::new([N, N, 1]);
    let numbered = |counter: Numbering| {
        load(&header, &lines(&kspace, 0..N, |readout, y| readout.head.idx.kspace_encode_step_1 = counter(y) as u16))
    };
    assert_refused(numbered(turn_in_centric_order), &["echo is 16 lines before", "not numbered by their places"]);
    assert_refused(numbered(|_| 0), &["same line counter"]);
    assert_remarks(&numbered(|y| (y + 8) % N).unwrap().remarks, &["warning: along y, the echo is 8 lines after"]);
    assert_remarks(&numbered(|y| (y + N / 2) % N).unwrap().remarks, &["warning: along y, the echo is 16 lines before"]);

    let all_central = lines(&kspace, 0..N, |readout, _| readout.samples = line(&kspace, 0..N, N / 2, 0).samples);
    assert_remarks(&load(&header, &all_central).unwrap().remarks, &["as in a radial scan"]);

    let zeros = lines(&kspace, 0..N, |readout, _| readout.samples.fill(Complex32::ZERO));
    assert_refused(load(&header, &zeros), &["every sample", "zero"]);

    let above = lines(&kspace, 0..N, |readout, _| readout.head.position[2] = 6.0);
    assert_refused(load(&header, &[lines(&kspace, 0..N, unchanged), above].concat()), &["same counters", "two slices"]);
}

#[test]
fn positions_on_the_grid_overrule_the_counters() {
    let kspace = kspace([N, N, 1]);
    let counters: [(Numbering, bool); 4] =
        [(|y| y, true), (|_| 0, false), (turn_in_centric_order, false), (|y| N - 1 - y, false)];
    for (counter, is_right) in counters {
        // Cycles per field of view, per pixel and per metre.
        for unit in [1.0, 1.0 / N as f32, 15.625] {
            let readouts = lines(&kspace, centric_order(), |readout, y| {
                readout.head.idx.kspace_encode_step_1 = counter(y) as u16;
                readout.head.trajectory_dimensions = 2;
                readout.trajectory = (0..N).flat_map(|x| [x, y]).map(|k| (k as f32 - 15.9999) * unit).collect();
            });
            let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();
            assert_holds(&scan.kspace, &kspace);
            assert_remarks(&scan.remarks, if is_right { &[] } else { &["contradict their positions"] });
        }
    }
}

#[test]
fn positions_tell_the_gaps_and_directions_that_no_counter_or_flag_does() {
    let kspace = kspace([N, N, 1]);
    // Every other line, counted as they come, and in turn forward and backward without a flag.
    let readouts = lines(&kspace, (0..N).step_by(2), |readout, y| {
        readout.head.idx.kspace_encode_step_1 /= 2;
        readout.head.trajectory_dimensions = 2;
        let mut xs: Vec<usize> = (0..N).collect();
        if y % 4 == 0 {
            xs.reverse();
            reverse(readout);
        }
        readout.trajectory = xs.into_iter().flat_map(|x| [x, y]).map(|k| k as f32 - 16.0).collect();
    });
    let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();
    assert_holds(&scan.kspace, &measured(&kspace, |[_, y, _]| y % 2 == 0));
}

#[test]
fn positions_that_are_all_zero_leave_it_to_the_counters() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, |readout, _| {
        readout.head.trajectory_dimensions = 3;
        readout.trajectory = vec![0.0; 3 * N];
    });
    assert_holds(&load(&Header::new([N, N, 1]), &readouts).unwrap().kspace, &kspace);
}

/// `count` spokes of one coil in one `frame`. Their positions are centred, and their signal peaks at the sample `echo`.
fn spokes(echo: usize, count: usize, frame: u16) -> Vec<Readout> {
    let mut readouts = Vec::new();
    for number in 0..count {
        let samples = (0..N).map(|x| Complex32::from(1.0 / (1.0 + x.abs_diff(echo).pow(2) as f32))).collect();
        let mut readout = Readout::new(samples, 1);
        readout.head.trajectory_dimensions = 2;
        readout.head.idx.phase = frame;

        let (sin, cos) = (number as f32 / 3.0).sin_cos();
        for sample in 0..N {
            let radius = sample as f32 / N as f32 - 0.5;
            readout.trajectory.extend([cos * radius, sin * radius]);
        }
        readouts.push(readout);
    }
    readouts
}

#[test]
fn a_trajectory_is_checked_against_its_samples() {
    let header = Header { trajectory: "radial", ..Header::new([N, N, 1]) };
    let remarks = |readouts: &[Readout]| load(&header, readouts).unwrap().remarks;
    assert_remarks(&remarks(&spokes(N / 2, 20, 0)), &["units"]);
    assert_remarks(&remarks(&spokes(4, 20, 0)), &["units", "may not be that of the samples"]);

    let series = [spokes(N / 2, 20, 0), spokes(N / 2, 20, 1), spokes(N / 2, 7, 2)].concat();
    assert_remarks(&remarks(&series), &["units", "frame 2 lacks 13 of 20 readouts"]);
}

#[test]
fn a_stack_of_spokes_is_centred_by_its_user_counter() {
    // The last 6 of a stack's 8 partitions, of which the third is the centre.
    let mut stack = Vec::new();
    for partition in 0..6 {
        for mut readout in spokes(N / 2, 20, 0) {
            readout.head.idx.kspace_encode_step_2 = partition;
            readout.head.idx.user[6] = 2;
            stack.push(readout);
        }
    }

    let header = Header { trajectory: "radial", vendor: "SIEMENS", centres: [0, 0], ..Header::new([N, N, 8]) };
    let points = load(&header, &stack).unwrap().trajectory.unwrap();
    let kz = points.view().index_axis(points.rank() - 1, 2).unwrap();
    assert_eq!(kz.min(..).item().unwrap(), -2.0);
    assert_eq!(kz.max(..).item().unwrap(), 3.0);
}

/// A header whose trajectory has that `label`, and is described as EPI with the named `times`.
fn epi_header(label: &'static str, times: &[(&str, u32)]) -> Header {
    let mut in_encoding = String::from("<trajectoryDescription><identifier>ConventionalEPI</identifier>");
    for (name, value) in times {
        in_encoding += &format!("<userParameterLong><name>{name}</name><value>{value}</value></userParameterLong>");
    }
    in_encoding += "</trajectoryDescription>";
    Header { trajectory: label, in_encoding, ..Header::new([N, N, 1]) }
}

#[test]
fn epi_with_unknown_ramps_is_refused_whatever_its_label() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, |readout, y| {
        if y % 2 == 1 {
            reverse(readout);
            readout.flag(ismrmrd::REVERSED);
        }
    });

    for label in ["cartesian", "epi"] {
        let starts_on_ramp = epi_header(label, &[("rampUpTime", 160), ("acqDelayTime", 32)]);
        assert_refused(load(&starts_on_ramp, &readouts), &["is ramp-sampled EPI"]);
        assert_refused(load(&epi_header(label, &[]), &readouts), &["may be ramp-sampled"]);

        let starts_after_ramp = epi_header(label, &[("rampUpTime", 160), ("acqDelayTime", 160)]);
        let on_flat_top = load(&starts_after_ramp, &readouts).unwrap();
        assert_holds(&on_flat_top.kspace, &kspace);
        assert_remarks(&on_flat_top.remarks, &["ghosts are corrected from the lines"]);
    }
    assert_remarks(
        &load(&Header::new([N, N, 1]), &readouts).unwrap().remarks,
        &["ghosts are corrected from the lines"],
    );
}

#[test]
fn what_is_missing_is_said_once_with_its_slice_or_frame() {
    let kspace = kspace([N, N, 1]);
    let header = Header::new([N, N, 1]);
    let plane = |ys: Range<usize>| lines(&kspace, ys, unchanged);
    let slice = |number, ys: Range<usize>| lines(&kspace, ys, |readout, _| readout.head.idx.slice = number);
    let frame = |number, ys: Range<usize>| lines(&kspace, ys, |readout, _| readout.head.idx.phase = number);

    let cine = vec![frame(0, 0..N), frame(1, 0..N), frame(2, 0..20), frame(2, 24..N)];
    for (parts, remark) in [
        (vec![plane(0..12)], "0 to 11 of k-space's 32 are measured; its centre is missing"),
        (vec![plane(8..N)], "8 to 31 of k-space's 32 are measured; the rest are missing"),
        (vec![plane(10..22)], "10 to 21 of k-space's 32"),
        (vec![plane(0..9), plane(10..N)], "1 of its 32 lines are missing"),
        (vec![slice(0, 0..N), slice(1, 0..4)], "slice 1 lacks 28 of 32 lines and the centre"),
        (cine, "1 of 3 images (counted from 0): frame 2 lacks 4 of 32 lines"),
        (vec![frame(0, 0..N), frame(1, 0..N), slice(1, 0..N)], "slice 1, frame 1 is empty"),
        (vec![slice(0, 0..N), slice(2, 0..N)], "slice 1 is missing"),
    ] {
        let scan = load(&header, &parts.concat()).unwrap();
        let zero_filling = Reconstruction::default().partial_fourier(larmor::mri::PartialFourier::Zero);
        assert_remarks(&zero_filling.run(scan).unwrap().remarks, &[remark]);
    }

    let announcing_five_slices = header.clone().limit("slice", 4);
    let scan = load(&announcing_five_slices, &[slice(0, 0..N), slice(1, 0..N)].concat()).unwrap();
    assert_remarks(&Reconstruction::default().run(scan).unwrap().remarks, &["slice 2 to 4 is missing"]);

    // Limits that announce a lowered resolution, and patterns that shift from frame to frame, lack nothing.
    let lowered = header.xml().replace("<center>16<", "<minimum>4</minimum><maximum>27</maximum><center>16<");
    assert_remarks(&load_xml(&lowered, &plane(4..28)).unwrap().remarks, &[]);
    let shifted = |number| lines(&kspace, (number..N).step_by(3), |readout, _| readout.head.idx.phase = number as u16);
    assert_remarks(&load(&header, &[0, 1, 2].map(shifted).concat()).unwrap().remarks, &[]);
}

#[test]
fn no_readout_is_dropped_unreported() {
    let kspace = kspace([N, N, 1]);
    let mut readouts = lines(&kspace, 0..N, unchanged);
    readouts.extend(lines(&kspace, 0..3, |readout, _| readout.flag(ismrmrd::NAVIGATOR)));

    let mut body_coil = Readout::new(vec![Complex32::ONE; 2 * N], 2);
    body_coil.head.idx.slice = 7;
    readouts.push(body_coil.clone());
    body_coil.flag(ismrmrd::NOISE);
    readouts.push(body_coil);

    // Reference lines for a slice that the scan does not have.
    readouts.extend(lines(&kspace, ACS, |readout, _| {
        readout.flag(ismrmrd::ONLY_CALIBRATION);
        readout.head.idx.slice = 3;
    }));

    let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();
    assert_holds(&scan.kspace, &kspace);
    let parts =
        ["of slice 7, have another number of channels", "3 for navigation, 1 of noise with 2", "12 reference lines"];
    assert_remarks(&scan.remarks, &parts);

    // The image is to have 24 lines in the field of view for which 32 were measured.
    let coarser = Header { recon: [N, 24, 1], ..Header::new([N, N, 1]) }.xml().replace("<y>48</y>", "<y>64</y>");
    assert_remarks(&load_xml(&coarser, &readouts[..N]).unwrap().remarks, &["too coarse"]);
}

/// Gives line `y` its positions, and two samples before and one after that are to be discarded and are not finite.
fn pad_with_rubbish(readout: &mut Readout, y: usize) {
    let before = [f32::NAN, f32::INFINITY].map(Complex32::from);
    let after = [Complex32::from(f32::INFINITY)];
    readout.samples = readout.samples.chunks(N).flat_map(|kept| [&before[..], kept, &after].concat()).collect();

    let positions = (0..N).flat_map(|x| [x, y]).map(|k| k as f32 - 16.0);
    readout.trajectory = [f32::NAN; 4].into_iter().chain(positions).chain([1e30; 2]).collect();
    readout.head = ismrmrd::Head {
        number_of_samples: N as u16 + 3,
        center_sample: 18,
        discard_pre: 2,
        discard_post: 1,
        trajectory_dimensions: 2,
        ..readout.head
    };
}

#[test]
fn real_writers_liberties_are_tolerated() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, unchanged);

    // Counts that went through floating point.
    let inexact = Header::new([N, N, 1]).xml().replace(">32<", ">31.999998<").replace(">16<", ">15.9999<");
    assert_holds(&load_xml(&inexact, &readouts).unwrap().kspace, &kspace);

    // Two partitions are declared for a single slice.
    for (centre, recon_depth) in [(0, 1), (1, 1), (0, 2)] {
        let header = Header { recon: [N, N, recon_depth], centres: [N / 2, centre], ..Header::new([N, N, 2]) };
        let scan = load_xml(&header.xml().replace("<z>10</z>", "<z>5</z>"), &readouts).unwrap();
        assert_holds(&scan.kspace, &kspace);
        assert_remarks(&scan.remarks, &[]);
        assert_eq!(scan.geometry.unwrap().voxel_size, [2.0, 2.0, 5.0]);
    }

    let scan = load(&Header::new([N, N, 1]), &lines(&kspace, 0..N, pad_with_rubbish)).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &[]);
}

#[test]
fn a_little_data_cannot_declare_a_huge_scan() {
    // Five counters that rise together declare 48^5 images.
    let mut diagonal = Vec::new();
    for number in 0..48 {
        let mut readout = Readout::new(vec![Complex32::ONE; 8], 1);
        let counters = &mut readout.head.idx;
        counters.slice = number;
        counters.contrast = number;
        counters.phase = number;
        counters.repetition = number;
        counters.set = number;
        diagonal.push(readout);
    }
    assert_refused(load(&Header::new([8, 8, 1]), &diagonal), &["254803968 frames", "only 48"]);

    let huge = Header { centres: [0, 0], ..Header::new([60000, 60000, 1]) };
    assert_refused(load(&huge, &diagonal[..1]), &["3600000000 points", "only 8 samples"]);
}

#[test]
fn one_of_several_scans_is_chosen_by_name() {
    let kspace = kspace([N, N, 1]);
    let conjugate = kspace.mapv(|sample| sample.conj());
    let xml = Header::new([N, N, 1]).xml();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scans.h5");
    let add_adjustment_and_scan = |file: &hdf5::File| {
        ismrmrd::add_scan(file, "dataset_1", &xml, &lines(&kspace, 0..4, |readout, _| readout.flag(ismrmrd::NOISE)));
        ismrmrd::add_scan(file, "dataset_2", &xml, &lines(&kspace, 0..N, unchanged));
    };
    ismrmrd::write(&path, add_adjustment_and_scan);
    let scan = Acquisition::load(&path).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &["/dataset_2 is read, and not /dataset_1"]);

    let path = folder.path().join("more.h5");
    ismrmrd::write(&path, |file| {
        add_adjustment_and_scan(file);
        ismrmrd::add_scan(file, "dataset_20", &xml, &lines(&conjugate, 0..N, unchanged));
    });
    assert_refused(Acquisition::load(&path), &["name one", "/dataset_2, /dataset_20"]);
    for (name, expected) in [("/dataset_2", &kspace), ("dataset_2/data", &kspace), ("dataset_20/", &conjugate)] {
        let stored = ScanFile::open_named(&path, name).unwrap().scan().unwrap();
        assert_holds(&stored.read().unwrap().kspace, expected);
    }
    assert_refused(ScanFile::open_named(&path, "dataset"), &["no ISMRMRD dataset", "'dataset'"]);
}

/// The remarks on the image of a bare array of three slices, which has zeros wherever `is_measured` is false of x, y and slice.
fn remarks_on_bare_array(is_measured: fn([usize; 3]) -> bool) -> Vec<String> {
    let slices = kspace([N, N, 1]).broadcast(IxDyn(&[N, N, 3, COILS])).unwrap().to_owned();
    let first_coil = measured(&slices, is_measured).index_axis_move(Axis(3), 0);
    let kspace = NDArray::from_fn([N, N, 3], |i| Complex32::from(first_coil[i].norm() as f32)).unwrap();
    let scan = Acquisition::new(kspace, "x,y,slice".parse().unwrap()).unwrap();
    Reconstruction::default().run(scan).unwrap().remarks
}

#[test]
fn a_bare_array_is_told_what_it_lacks() {
    assert_remarks(&remarks_on_bare_array(|_| true), &[]);
    assert_remarks(&remarks_on_bare_array(|[x, y, _]| (4..28).contains(&y) && [x, y] != [3, 7]), &[]);
    assert_remarks(
        &remarks_on_bare_array(|[x, _, _]| x >= 10),
        &["along x, only positions 10 to 31", "filled by pocs"],
    );
    assert_remarks(&remarks_on_bare_array(|[_, y, _]| y != 20), &["32 of its 1024 samples are missing"]);
    assert_remarks(
        &remarks_on_bare_array(|[_, y, slice]| slice == 0 || y < 8 * (slice - 1)),
        &["slice 1 is empty; slice 2 lacks 768 of 1024"],
    );
}

#[test]
fn random_files_are_read_or_refused_without_a_panic() {
    let folder = tempfile::tempdir().unwrap();
    let mut read = 0;
    for seed in 0..400 {
        let mut bytes = [0; 700];
        fastrand::Rng::with_seed(seed).fill(&mut bytes);
        if fuzzed::read_scan(&folder.path().join(format!("{seed}.h5")), &bytes) {
            read += 1;
        }
    }
    // Both outcomes must be common, or the files test little.
    assert!((40..360).contains(&read), "{read} were read");
}

#[test]
fn images_with_different_parts_of_k_space_are_not_called_whole() {
    let kspace = kspace([N, N, 1]);
    let header = Header::new([N, N, 1]);
    let halves = lines(&kspace, 0..N, |readout, y| readout.head.idx.repetition = (2 * y / N) as u16);
    assert_remarks(&load(&header, &halves).unwrap().remarks, &["repetition 0 has only positions 0 to 15 of 32"]);

    let mut unequal_slices = lines(&kspace, (0..N).step_by(2), unchanged);
    unequal_slices.extend(lines(&kspace, (0..22).step_by(2), |readout, _| readout.head.idx.slice = 1));
    assert_remarks(&load(&header, &unequal_slices).unwrap().remarks, &["slice 1 lacks 5 of 16 lines"]);

    let without_centre = lines(&kspace, (0..N).filter(|&y| y != N / 2), unchanged);
    let remarks = load(&header, &without_centre).unwrap().remarks;
    assert!(remarks.iter().any(|remark| remark.contains("and with them the centre")), "{remarks:?}");
}

#[test]
fn repetitions_with_their_own_centres_are_not_averaged_for_the_maps() {
    let kspace = kspace([N, N, 1]);
    let taken = || (0..N).filter(|y| y % 2 == 0 || (8..24).contains(y));
    let mut readouts = lines(&kspace, taken(), unchanged);
    // The second repetition is inverted, so their average is zero.
    readouts.extend(lines(&kspace.mapv(|k| -k), taken(), |readout, _| readout.head.idx.repetition = 1));
    let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();

    let images = Reconstruction::default().method(Method::Sense).run(scan).unwrap().values.squeeze();
    let second = images.view().index_axis(2, 1).unwrap().abs().eval().unwrap().reshape([N, N, 1]).unwrap();
    assert_close(&second, &rss(&coil_images([N, N, 1]), 3), 0.003, "the inverted repetition");
}
