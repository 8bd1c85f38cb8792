//! What a scan lacks, or has and does not use, is reported.

use std::ops::Range;

use larmor::mri::{Acquisition, Reconstruction};
use larmor::ndarray::{Axis, IxDyn};
use larmor::{Complex32, NDArray};

use super::{ACS, assert_holds, assert_remarks, load, load_xml, measured};
use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::scanner::{COILS, N, kspace, lines, unchanged};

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
