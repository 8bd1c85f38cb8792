//! The ISMRMRD reader, on files as scanners and their converters write them.

#[path = "../../fuzz/scans.rs"]
mod fuzzed;

use std::f64::consts::TAU;
use std::ops::Range;

use larmor::mri::{Acquisition, Method, Reconstruction, ScanFile};
use larmor::ndarray::{ArrayD, Axis, IxDyn, s};
use larmor::{Complex32, Complex64, NDArray};

use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::reference::{dft, rss};
use crate::support::*;

pub const N: usize = 32;
pub const COILS: usize = 4;

/// A lopsided object as smooth coils see it, with the axes x, y, z and coil.
pub fn coil_images([nx, ny, nz]: [usize; 3]) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(IxDyn(&[nx, ny, nz, COILS]), |index| {
        let [x, y, z] =
            [(0, nx), (1, ny), (2, nz)].map(|(axis, len)| (index[axis] as f64 - (len / 2) as f64) / len as f64);
        let ball = |distance: f64, radius: f64| 1.0 / (1.0 + (20.0 * (distance / radius - 1.0)).exp());
        let object = ball(x.hypot(y).hypot(z), 0.38) + ball((x - 0.12).hypot(y + 0.1).hypot(z), 0.1);
        let (sin, cos) = (TAU * index[3] as f64 / COILS as f64).sin_cos();
        let gain = (-2.0 * (x - cos / 2.0).hypot(y - sin / 2.0).powi(2)).exp();
        Complex64::from_polar(object * gain, index[3] as f64 + x * sin - y * cos)
    })
}

pub fn kspace(size: [usize; 3]) -> ArrayD<Complex64> {
    dft(coil_images(size), &[0, 1, 2], false, true)
}

/// The samples `xs` of a line of `kspace`, with its true counters.
pub fn line(kspace: &ArrayD<Complex64>, xs: Range<usize>, y: usize, z: usize) -> Readout {
    let by_coil = kspace.slice(s![xs, y, z, ..]).reversed_axes();
    let mut readout = Readout::new(by_coil.iter().map(|k| Complex32::new(k.re as f32, k.im as f32)).collect(), COILS);
    readout.head.idx.kspace_encode_step_1 = y as u16;
    readout.head.idx.kspace_encode_step_2 = z as u16;
    readout
}

/// The whole lines `ys` of a plane, after `change` has seen each with its y.
pub fn lines(
    kspace: &ArrayD<Complex64>,
    ys: impl IntoIterator<Item = usize>,
    change: impl Fn(&mut Readout, usize),
) -> Vec<Readout> {
    let changed = |y| {
        let mut readout = line(kspace, 0..kspace.shape()[0], y, 0);
        change(&mut readout, y);
        readout
    };
    ys.into_iter().map(changed).collect()
}

pub fn unchanged(_: &mut Readout, _: usize) {}

fn reverse(readout: &mut Readout) {
    for samples in readout.samples.chunks_mut(readout.head.number_of_samples.into()) {
        samples.reverse();
    }
}

fn load_xml(xml: &str, readouts: &[Readout]) -> larmor::Result<Acquisition> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scan.h5");
    ismrmrd::write(&path, |file| ismrmrd::add_scan(file, "dataset", xml, readouts));
    Acquisition::load(path)
}

fn load(header: &Header, readouts: &[Readout]) -> larmor::Result<Acquisition> {
    load_xml(&header.xml(), readouts)
}

/// `kspace` with zeros wherever `is_measured` is false of x, y and z.
fn measured(kspace: &ArrayD<Complex64>, is_measured: impl Fn([usize; 3]) -> bool) -> ArrayD<Complex64> {
    ArrayD::from_shape_fn(
        kspace.shape(),
        |i| if is_measured([i[0], i[1], i[2]]) { kspace[&i] } else { Complex64::ZERO },
    )
}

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
    let [read, phase, normal] = [[0.0, 0.6, 0.8], [0.0, -0.8, 0.6], [1.0, 0.0, 0.0]];
    let centre = [9.0, -5.0, 20.0];
    for (vendor, size) in [("SIEMENS", [12_usize, 9, 1]), ("Siemens Healthineers", [12, 10, 6]), ("GE", [12, 10, 6])] {
        let steps = [3, -2, if size[2] > 1 { 1 } else { 0 }];
        let spot = [0, 1, 2].map(|axis| (size[axis] / 2).strict_add_signed(steps[axis]));
        let mut object = ArrayD::zeros(IxDyn(&[size[0], size[1], size[2], COILS]));
        object[[spot[0], spot[1], spot[2], 0]] = Complex64::ONE;
        let kspace = dft(object, &[0, 1, 2], vendor != "GE", true);
        let mut readouts = Vec::new();
        for number in 0..size[1] * size[2] {
            let mut readout = line(&kspace, 0..size[0], number % size[1], number / size[1]);
            readout.head =
                ismrmrd::Head { position: centre, read_dir: read, phase_dir: phase, slice_dir: normal, ..readout.head };
            readouts.push(readout);
        }

        let scan = load(&Header { vendor, ..Header::new(size) }, &readouts).unwrap();
        let image = Reconstruction::default().method(Method::Rss).run(scan).unwrap();
        let pixels = wide(&image.values);
        let (index, _) = pixels.indexed_iter().max_by(|a, b| a.1.re.total_cmp(&b.1.re)).unwrap();
        for (axis, row) in image.geometry.unwrap().affine.unwrap().iter().enumerate() {
            let found = row[3] + (0..3).map(|column| row[column] * index[column] as f64).sum::<f64>();
            let [along_read, along_phase, along_normal] = steps.map(|step| step as f32);
            let in_lps = centre[axis]
                + 2.0 * (along_read * read[axis] + along_phase * phase[axis])
                + 5.0 * along_normal * normal[axis];
            assert!((found - [-1.0, -1.0, 1.0][axis] * f64::from(in_lps)).abs() < 1e-4, "{vendor}, axis {axis}");
        }
    }
}

const ACS: Range<usize> = 10..22;

fn accelerated(kspace: &ArrayD<Complex64>, change: impl Fn(&mut Readout)) -> Vec<Readout> {
    lines(kspace, (0..N).filter(|y| y % 2 == 0 || ACS.contains(y)), |readout, y| {
        if ACS.contains(&y) {
            readout.flag([ismrmrd::ALSO_CALIBRATION, ismrmrd::ONLY_CALIBRATION][y % 2]);
        }
        change(readout);
    })
}

#[test]
fn embedded_reference_lines_are_image_data_unless_the_header_says_otherwise() {
    let kspace = kspace([N, N, 1]);
    let readouts = accelerated(&kspace, |_| ());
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
    for (skipped, counter, vendor, remark) in [
        (8, 8, "none", "user counter 5"),
        (1, 15, "SIEMENS", "user counter 5"),
        (8, 0, "none", "8 lines before"),
        (8, 3, "none", "8 lines before"),
    ] {
        let readouts = lines(&kspace, skipped..N, |readout, y| {
            readout.head.idx.kspace_encode_step_1 = (y - skipped) as u16;
            readout.head.idx.user[5] = counter;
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
    let mut readouts = Vec::new();
    for (y, z) in (5..24).flat_map(|y| (5..20).map(move |z| (y, z))) {
        let mut readout = line(&kspace, 11..N, y, z);
        readout.head.idx.kspace_encode_step_1 -= 5;
        readout.head.idx.kspace_encode_step_2 -= 5;
        readouts.push(readout);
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

    let spokes = lines(&kspace, 0..N, |readout, _| readout.samples = line(&kspace, 0..N, N / 2, 0).samples);
    assert_remarks(&load(&header, &spokes).unwrap().remarks, &["as in a radial scan"]);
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
    assert_holds(&load(&Header::new([N, N, 1]), &readouts).unwrap().kspace, &measured(&kspace, |[_, y, _]| y % 2 == 0));

    let unfilled = lines(&kspace, 0..N, |readout, _| {
        readout.head.trajectory_dimensions = 3;
        readout.trajectory = vec![0.0; 3 * N];
    });
    assert_holds(&load(&Header::new([N, N, 1]), &unfilled).unwrap().kspace, &kspace);
}

#[test]
fn a_trajectory_is_checked_against_its_samples() {
    let spokes = |echo: usize, count: usize, phase: u16| -> Vec<Readout> {
        let spoke = |number: usize| {
            let samples = (0..N).map(|x| Complex32::from(1.0 / (1.0 + x.abs_diff(echo).pow(2) as f32))).collect();
            let (sin, cos) = (number as f32 / 3.0).sin_cos();
            let mut readout = Readout::new(samples, 1);
            readout.head.trajectory_dimensions = 2;
            readout.head.idx.phase = phase;
            readout.trajectory =
                (0..N).flat_map(|x| [cos, sin].map(|part| part * (x as f32 / N as f32 - 0.5))).collect();
            readout
        };
        (0..count).map(spoke).collect()
    };
    let remarks = |readouts: &[Readout]| {
        load(&Header { trajectory: "radial", ..Header::new([N, N, 1]) }, readouts).unwrap().remarks
    };
    assert_remarks(&remarks(&spokes(N / 2, 20, 0)), &["units"]);
    assert_remarks(&remarks(&spokes(4, 20, 0)), &["units", "may not be that of the samples"]);
    let series = [spokes(N / 2, 20, 0), spokes(N / 2, 20, 1), spokes(N / 2, 7, 2)].concat();
    assert_remarks(&remarks(&series), &["units", "frame 2 lacks 13 of 20 readouts"]);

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
    assert_eq!([kz.min(..).item().unwrap(), kz.max(..).item().unwrap()], [-2.0, 3.0]);
}

#[test]
fn ramp_sampled_epi_is_refused_whatever_its_label() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, |readout, y| {
        if y % 2 == 1 {
            reverse(readout);
            readout.flag(ismrmrd::REVERSED);
        }
    });
    let described = |trajectory, times: &[(&str, u32)]| {
        let parameter = |(name, value): &(&str, u32)| {
            format!("<userParameterLong><name>{name}</name><value>{value}</value></userParameterLong>")
        };
        let parameters: String = times.iter().map(parameter).collect();
        let in_encoding = format!(
            "<trajectoryDescription><identifier>ConventionalEPI</identifier>{parameters}</trajectoryDescription>"
        );
        load(&Header { trajectory, in_encoding, ..Header::new([N, N, 1]) }, &readouts)
    };
    for label in ["cartesian", "epi"] {
        assert_refused(described(label, &[("rampUpTime", 160), ("acqDelayTime", 32)]), &["is ramp-sampled EPI"]);
        assert_refused(described(label, &[]), &["may be ramp-sampled"]);
        let on_flat_top = described(label, &[("rampUpTime", 160), ("acqDelayTime", 160)]).unwrap();
        assert_holds(&on_flat_top.kspace, &kspace);
        assert_remarks(&on_flat_top.remarks, &["ghosts are not corrected"]);
    }
    assert_remarks(&load(&Header::new([N, N, 1]), &readouts).unwrap().remarks, &["ghosts are not corrected"]);

    let with_kx = lines(&kspace, 0..N, |readout, _| {
        readout.head.trajectory_dimensions = 1;
        readout.trajectory = (0..N).map(|x| 16.0 * (x as f32 / 11.0 - 1.4).sin()).collect();
    });
    assert_refused(load(&Header::new([N, N, 1]), &with_kx), &["ramp-sampled"]);
}

#[test]
fn what_is_missing_is_said_once_with_its_slice_or_frame() {
    let kspace = kspace([N, N, 1]);
    let header = Header::new([N, N, 1]);
    let remarks = |header: &Header, parts: &[Vec<Readout>]| {
        Reconstruction::default().run(load(header, &parts.concat()).unwrap()).unwrap().remarks
    };
    let plane = |ys: Range<usize>| lines(&kspace, ys, unchanged);
    let slice = |number, ys: Range<usize>| lines(&kspace, ys, |readout, _| readout.head.idx.slice = number);
    let frame = |number, ys: Range<usize>| lines(&kspace, ys, |readout, _| readout.head.idx.phase = number);

    assert_remarks(
        &remarks(&header, &[plane(0..12)]),
        &["0 to 11 of k-space's 32 are measured; its centre is missing"],
    );
    assert_remarks(&remarks(&header, &[plane(8..N)]), &["8 to 31 of k-space's 32 are measured; the rest are missing"]);
    assert_remarks(&remarks(&header, &[plane(10..22)]), &["10 to 21 of k-space's 32"]);
    assert_remarks(&remarks(&header, &[plane(0..9), plane(10..N)]), &["1 of its 32 lines are missing"]);
    assert_remarks(
        &remarks(&header, &[slice(0, 0..N), slice(1, 0..4)]),
        &["slice 1 lacks 28 of 32 lines and the centre"],
    );
    let cine = [frame(0, 0..N), frame(1, 0..N), frame(2, 0..20), frame(2, 24..N)];
    assert_remarks(&remarks(&header, &cine), &["1 of 3 images (counted from 0): frame 2 lacks 4 of 32 lines"]);
    assert_remarks(
        &remarks(&header, &[frame(0, 0..N), frame(1, 0..N), slice(1, 0..N)]),
        &["slice 1, frame 1 is empty"],
    );
    assert_remarks(&remarks(&header, &[slice(0, 0..N), slice(2, 0..N)]), &["slice 1 is missing"]);
    assert_remarks(
        &remarks(&header.clone().limit("slice", 4), &[slice(0, 0..N), slice(1, 0..N)]),
        &["slice 2 to 4 is missing"],
    );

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
    readouts.extend(lines(&kspace, ACS, |readout, _| {
        readout.flag(ismrmrd::ONLY_CALIBRATION);
        readout.head.idx.slice = 3;
    }));

    let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();
    assert_holds(&scan.kspace, &kspace);
    let parts =
        ["of slice 7, have another number of channels", "3 for navigation, 1 of noise with 2", "12 reference lines"];
    assert_remarks(&scan.remarks, &parts);

    let coarser = Header { recon: [N, 24, 1], ..Header::new([N, N, 1]) }.xml().replace("<y>48</y>", "<y>64</y>");
    assert_remarks(&load_xml(&coarser, &readouts[..N]).unwrap().remarks, &["too coarse"]);
}

#[test]
fn real_writers_liberties_are_tolerated() {
    let kspace = kspace([N, N, 1]);
    let readouts = lines(&kspace, 0..N, unchanged);
    let inexact = Header::new([N, N, 1]).xml().replace(">32<", ">31.999998<").replace(">16<", ">15.9999<");
    assert_holds(&load_xml(&inexact, &readouts).unwrap().kspace, &kspace);

    for (centre, recon_depth) in [(0, 1), (1, 1), (0, 2)] {
        let header = Header { recon: [N, N, recon_depth], centres: [N / 2, centre], ..Header::new([N, N, 2]) };
        let scan = load_xml(&header.xml().replace("<z>10</z>", "<z>5</z>"), &readouts).unwrap();
        assert_holds(&scan.kspace, &kspace);
        assert_remarks(&scan.remarks, &[]);
        assert_eq!(scan.geometry.unwrap().voxel_size, [2.0, 2.0, 5.0]);
    }

    let padded = lines(&kspace, 0..N, |readout, y| {
        let rubbish = [f32::NAN, f32::INFINITY].map(Complex32::from);
        readout.samples = readout.samples.chunks(N).flat_map(|kept| [&rubbish, kept, &rubbish[1..]].concat()).collect();
        let points = (0..N).flat_map(|x| [x, y]).map(|k| k as f32 - 16.0);
        readout.trajectory = [f32::NAN; 4].into_iter().chain(points).chain([1e30; 2]).collect();
        readout.head = ismrmrd::Head {
            number_of_samples: N as u16 + 3,
            center_sample: 18,
            discard_pre: 2,
            discard_post: 1,
            trajectory_dimensions: 2,
            ..readout.head
        };
    });
    let scan = load(&Header::new([N, N, 1]), &padded).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &[]);
}

#[test]
fn a_little_data_cannot_declare_a_huge_scan() {
    let readout = |number: u16| {
        let mut readout = Readout::new(vec![Complex32::ONE; 8], 1);
        let idx = &mut readout.head.idx;
        [idx.slice, idx.contrast, idx.phase, idx.repetition, idx.set] = [number; 5];
        readout
    };
    let diagonal: Vec<Readout> = (0..48).map(readout).collect();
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
        assert_holds(&ScanFile::open_named(&path, name).unwrap().scan().unwrap().read().unwrap().kspace, expected);
    }
    assert_refused(ScanFile::open_named(&path, "dataset"), &["no ISMRMRD dataset", "'dataset'"]);
}

#[test]
fn a_bare_array_is_told_what_it_lacks() {
    let remarks = |is_measured: fn([usize; 3]) -> bool| {
        // Its z counts slices.
        let planes = kspace([N, N, 1]).broadcast(IxDyn(&[N, N, 3, COILS])).unwrap().to_owned();
        let planes = measured(&planes, is_measured).index_axis_move(Axis(3), 0);
        let kspace =
            NDArray::from_fn([N, N, 3], |i| Complex32::from(planes[[i[0], i[1], i[2]]].norm() as f32)).unwrap();
        let scan = Acquisition::new(kspace, "x,y,slice".parse().unwrap()).unwrap();
        Reconstruction::default().run(scan).unwrap().remarks
    };
    assert_remarks(&remarks(|_| true), &[]);
    assert_remarks(&remarks(|[x, y, _]| (4..28).contains(&y) && [x, y] != [3, 7]), &[]);
    assert_remarks(&remarks(|[x, _, _]| x >= 10), &["along x, only positions 10 to 31"]);
    assert_remarks(&remarks(|[_, y, _]| y != 20), &["32 of its 1024 samples are missing"]);
    assert_remarks(
        &remarks(|[_, y, slice]| slice == 0 || y < 8 * (slice - 1)),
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
        read += usize::from(fuzzed::read_scan(&folder.path().join(format!("{seed}.h5")), &bytes));
    }
    assert!((40..360).contains(&read), "{read} were read");
}

#[test]
fn images_with_different_parts_of_k_space_are_not_called_whole() {
    let kspace = kspace([N, N, 1]);
    let header = Header::new([N, N, 1]);
    let halves = lines(&kspace, 0..N, |readout, y| readout.head.idx.repetition = (2 * y / N) as u16);
    assert_remarks(&load(&header, &halves).unwrap().remarks, &["repetition 0 has only positions 0 to 15 of 32"]);

    let mut accelerated = lines(&kspace, (0..N).step_by(2), unchanged);
    accelerated.extend(lines(&kspace, (0..22).step_by(2), |readout, _| readout.head.idx.slice = 1));
    assert_remarks(&load(&header, &accelerated).unwrap().remarks, &["slice 1 lacks 5 of 16 lines"]);

    let without_centre = lines(&kspace, (0..N).filter(|&y| y != N / 2), unchanged);
    let remarks = load(&header, &without_centre).unwrap().remarks;
    assert!(remarks.iter().any(|remark| remark.contains("and with them the centre")), "{remarks:?}");
}

#[test]
fn repetitions_with_their_own_centres_are_not_averaged_for_the_maps() {
    let kspace = kspace([N, N, 1]);
    let taken = || (0..N).filter(|y| y % 2 == 0 || (8..24).contains(y));
    let mut readouts = lines(&kspace, taken(), unchanged);
    readouts.extend(lines(&kspace.mapv(|k| -k), taken(), |readout, _| readout.head.idx.repetition = 1));
    let scan = load(&Header::new([N, N, 1]), &readouts).unwrap();
    let images = Reconstruction::default().method(Method::Sense).run(scan).unwrap().values.squeeze();
    let second = images.view().index_axis(2, 1).unwrap().abs().eval().unwrap().reshape([N, N, 1]).unwrap();
    assert_close(&second, &rss(&coil_images([N, N, 1]), 3), 0.05, "the inverted repetition");
}
