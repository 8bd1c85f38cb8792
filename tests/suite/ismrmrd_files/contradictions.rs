//! Headers and counters that the samples or their positions contradict.

use larmor::Complex32;

use super::{assert_holds, assert_remarks, load, measured, reverse};
use crate::support::assert_refused;
use crate::support::ismrmrd::Header;
use crate::support::scanner::{N, kspace, line, lines, unchanged};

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
