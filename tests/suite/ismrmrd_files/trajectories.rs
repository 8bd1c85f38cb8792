//! Radial scans, and EPI.

use larmor::Complex32;

use super::{assert_holds, assert_remarks, load, reverse};
use crate::support::assert_refused;
use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::scanner::{N, kspace, lines};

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
