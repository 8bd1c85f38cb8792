//! What the flags and the counters of readouts do.

use larmor::mri::{Dialect, ReadoutPurpose};
use larmor::ndarray::{ArrayD, Axis, s, stack};
use larmor::{Complex32, Complex64};

use super::{assert_remarks, assert_same, lines_of, load, noise, opened, saved, scan_of};
use crate::support::twix::{self, Measurement, Packet};
use crate::support::{assert_refused, wide};

#[test]
fn both_layouts_give_their_samples_whatever_lies_between() {
    let kspace = noise([10, 6, 1, 3], 1);
    let mut scan = scan_of(&kspace);
    scan.packets.reverse();
    for flags in [twix::FEEDBACK, twix::PHASE_STABILISATION, twix::PHASE_CORRECTION | twix::FEEDBACK] {
        scan.packets.insert(2, Packet { flags, ..lines_of(&noise([4, 1, 1, 3], 2)).remove(0) });
        scan.packets.insert(1, Packet::bare(twix::SYNCHRONISATION));
    }

    for bytes in [scan.as_vb(), scan.as_vd()] {
        assert_eq!(opened(&saved(&bytes)).summary().dialect, Dialect::Twix);
        let read = load(&bytes).unwrap();
        assert_same(&read.kspace, &kspace);
        assert_eq!(
            read.remarks,
            ["some readouts are unused: 1 for feedback, 1 for phase correction, 1 for phase stabilisation"]
        );
        assert_same(&read.navigators().unwrap()[0].samples, &noise([4, 1, 1, 3], 2).reversed_axes());
    }
}

#[test]
fn a_scan_of_several_runs_is_read_whole_and_in_parts() {
    let slices = [noise([512, 40, 1, 4], 1), noise([512, 40, 1, 4], 2)];
    let mut scan = Measurement::new([512, 40, 1]);
    for (first, second) in lines_of(&slices[0]).into_iter().zip(lines_of(&slices[1])) {
        scan.packets.extend([first, Packet { slice: 1, position: [0.0, 0.0, 5.0], ..second }]);
    }

    let file = saved(&scan.as_vd());
    let kspace = opened(&file).scan().unwrap().kspace;
    assert_same(&kspace.read().unwrap(), &stack![Axis(4), slices[0], slices[1]]);
    assert_same(&kspace.index_axis(9, 1).unwrap().read().unwrap(), &slices[1]);
}

#[test]
fn reflection_sign_cut_offs_and_the_raw_data_correction_are_undone() {
    let kspace = noise([8, 6, 1, 2], 1);
    let factors = [Complex32::new(2.0, -0.25), Complex32::new(1.75, 0.0)];
    let mut scan = scan_of(&kspace);
    scan.coils = vec![("H1", factors[0]), ("H2", factors[1])];
    for packet in &mut scan.packets {
        let is_central = (2..4).contains(&packet.line);
        packet.flags = twix::REFLECTED | if is_central { twix::RAW_DATA_CORRECTION } else { twix::SIGN_REVERSAL };
        packet.cut_off = [2, 2];
        packet.centre[0] += 2;
        for (channel, factor) in packet.channels.iter_mut().zip(factors) {
            let stored = channel.iter().rev().map(|&sample| if is_central { sample / factor } else { -sample });
            *channel =
                [vec![Complex32::new(1e9, 0.0); 2], stored.collect(), vec![Complex32::new(0.0, 1e9); 2]].concat();
        }
    }

    for bytes in [scan.as_vb(), scan.as_vd()] {
        let read = load(&bytes).unwrap();
        assert_same(&read.kspace, &kspace);
        assert_eq!(read.remarks, ["2 readouts are scaled by the raw-data correction"]);
    }
    scan.coils.pop();
    assert_remarks(&load(&scan.as_vd()).unwrap(), &["warning: 2 readouts need the raw-data correction"]);
}

#[test]
fn counters_give_axes_and_averages_are_averaged() {
    let mut scan = Measurement::new([6, 4, 1]);
    scan.set("lContrasts", 2).set("lRepetitions", 2);
    scan.set("sRXSPEC.alDwellTime[0]", 2500).set("sRXSPEC.alDwellTime[1]", 4000);
    let mut expected = ArrayD::zeros(vec![6, 4, 1, 2, 2, 2]);
    for number in 0..8 {
        let [contrast, repetition, average] = [number % 2, number / 2 % 2, number / 4];
        let kspace = noise([6, 4, 1, 2], number.into());
        let mut frame = expected.slice_mut(s![.., .., .., .., usize::from(contrast), usize::from(repetition)]);
        frame.scaled_add(Complex64::from(0.5), &kspace);
        scan.packets.extend(lines_of(&kspace).into_iter().map(|line| Packet { contrast, repetition, average, ..line }));
    }

    let read = load(&scan.as_vd()).unwrap();
    assert_same(&read.kspace, &expected);
    assert_remarks(&read, &["repetition 2 is missing"]);
    for readout in read.readouts() {
        assert_eq!(readout.dwell_time_us, Some([2.5, 4.0][usize::from(readout.counters.contrast)]));
    }
}

#[test]
fn free_counters_become_sets_only_where_they_tell_images_apart() {
    let images = [noise([6, 4, 1, 2], 1), noise([6, 4, 1, 2], 2)];
    let mut scan = Measurement::new([6, 4, 1]);
    for (idb, kspace) in [7, 3].into_iter().zip(&images) {
        let counted = |line: Packet| Packet { free_counters: [line.line, idb, 0, 0, 0], ..line };
        scan.packets.extend(lines_of(kspace).into_iter().map(counted));
    }
    let read = load(&scan.as_vd()).unwrap();
    assert_same(&read.kspace, &stack![Axis(4), images[1], images[0]]);
    assert_remarks(&read, &["counter Idb tells", "sets, which are 2"]);

    scan.packets.truncate(4);
    let read = load(&scan.as_vd()).unwrap();
    assert_same(&read.kspace, &images[0]);
    assert!(read.remarks.is_empty());
}

#[test]
fn heartbeats_of_any_length_share_their_phases() {
    let mut scan = Measurement::new([2, 5, 1]);
    for (line, phases) in (0..).zip([4, 8, 5, 4, 2]) {
        for phase in 0..phases {
            let channels = vec![vec![Complex32::from(f32::from(phase + 1)); 2]];
            scan.packets.push(Packet { line, phase, channels, centre: [1, 2, 0], ..Packet::default() });
        }
    }
    assert_eq!(load(&scan.as_vd()).unwrap().kspace.len(), 2 * 5 * 8);

    // The last beat is premature, and is stretched.
    scan.set("sPhysioImaging.lMethod1", 8);
    let by_line =
        [[1.0, 2.0, 3.0, 4.0], [1.5, 3.5, 5.5, 7.5], [1.0, 2.0, 3.5, 5.0], [1.0, 2.0, 3.0, 4.0], [0.0, 1.0, 0.0, 2.0]];
    let expected = ArrayD::from_shape_fn(vec![2, 5, 4], |index| Complex64::from(by_line[index[1]][index[2]]));
    let read = load(&scan.as_vd()).unwrap();
    assert_same(&read.kspace, &expected);
    assert_remarks(&read, &["heartbeats of 2 to 8 phases are each shared among 4"]);
}

#[test]
fn integrated_reference_lines_are_image_data() {
    let mut kspace = noise([8, 16, 1, 2], 1);
    let mut scan = scan_of(&kspace);
    scan.set("sPat.lAccelFactPE", 2).set("sPat.ucRefScanMode", "0x2");
    scan.packets.retain(|packet| packet.line % 2 == 0 || (6..10).contains(&packet.line));
    for packet in scan.packets.iter_mut().filter(|packet| (6..10).contains(&packet.line)) {
        packet.flags = twix::REFERENCE | if packet.line % 2 == 0 { twix::REFERENCE_AND_IMAGE } else { 0 };
    }
    for skipped in [1, 3, 5, 11, 13, 15] {
        kspace.index_axis_mut(Axis(1), skipped).fill(Complex64::ZERO);
    }

    let read = load(&scan.as_vb()).unwrap();
    assert_same(&read.kspace, &kspace);
    assert_eq!(read.metadata.sequence.acceleration, Some([2, 1]));
    let is_reference = |readout: &larmor::mri::Readout| readout.purpose == ReadoutPurpose::ImageAndCalibration;
    assert_eq!(read.readouts().into_iter().filter(is_reference).count(), 4);
}

#[test]
fn a_separate_reference_scan_stays_out_of_the_image_and_its_navigators_out_of_both() {
    let mut kspace = noise([8, 16, 1, 2], 1);
    let reference = noise([8, 6, 1, 2], 2);
    let mut scan = scan_of(&kspace);
    scan.set("sPat.lAccelFactPE", 2).set("sPat.ucRefScanMode", "0x4");
    scan.packets.retain(|packet| packet.line % 2 == 0);
    kspace.slice_mut(s![.., 1..;2, .., ..]).fill(Complex64::ZERO);
    let navigator = Packet { flags: twix::REFERENCE | twix::PHASE_CORRECTION, ..scan.packets[1].clone() };
    let own_lines = lines_of(&reference).into_iter().map(|line| Packet { flags: twix::REFERENCE, ..line });
    scan.packets.splice(..0, own_lines.chain([navigator]));

    let read = load(&scan.as_vd()).unwrap();
    assert_same(&read.kspace, &kspace);
    let mut centred = ArrayD::zeros(kspace.shape());
    centred.slice_mut(s![.., 5..11, .., ..]).assign(&reference);
    assert_same(read.calibration.as_ref().unwrap(), &centred);
    assert_eq!(read.navigators().unwrap().len(), 1);
}

#[test]
fn spectra_are_converted_whole_and_make_no_image() {
    let spectra = noise([64, 3, 1, 2], 1);
    let mut svs = Measurement::new([1, 1, 1]);
    for line in lines_of(&spectra) {
        svs.packets.push(Packet { average: line.line, line: 0, centre: [0; 3], cut_off: [4, 4], ..line });
    }
    let mut by_name = scan_of(&spectra);
    by_name.set("tSequenceFileName", "\"%SiemensSeq%\\csi_se\"");
    let mut by_length = scan_of(&spectra);
    by_length.set("sKSpace.lBaseResolution", 4).set("sSpecPara.lVectorSize", 32);

    for scan in [svs, by_name, by_length] {
        let file = saved(&scan.as_vd());
        assert_refused(opened(&file).scan(), &["spectroscopy", "convert"]);
        assert_same(&opened(&file).data().unwrap().read().unwrap(), &spectra);
    }
}

#[test]
fn readouts_off_the_grid_are_refused_and_converted() {
    let mut spokes = noise([32, 32, 1, 1], 1);
    spokes.index_axis_mut(Axis(0), 16).fill(Complex64::from(50.0));
    let mut stated = scan_of(&spokes);
    stated.set("sKSpace.ucTrajectory", "0x2");

    let counted = |kspace, ticks: fn(u16) -> u32| {
        let mut scan = scan_of(kspace);
        scan.set("tSequenceFileName", "\"%CustomerSeq%\\pulseq\"");
        for packet in &mut scan.packets {
            packet.centre[1] = 0;
            packet.time_stamp = 1000 + ticks(packet.line);
        }
        scan
    };
    let lines = noise([32, 32, 1, 1], 2);
    let echoes = noise([32, 96, 1, 1], 3);
    let mut of_echoes = counted(&echoes, u32::from);
    of_echoes.set("sSliceArray.asSlice[0].dPhaseFOV", 64);
    for (scan, samples, cause) in [
        (stated, &spokes, "trajectory is radial"),
        (counted(&spokes, u32::from), &spokes, "each of its readouts has an echo"),
        (counted(&lines, |line| u32::from(line / 4)), &lines, "EPI"),
        (of_echoes, &echoes, "several echoes"),
    ] {
        let file = saved(&scan.as_vd());
        assert_refused(opened(&file).scan(), &[cause, "--seq"]);
        assert_eq!(
            wide(&opened(&file).data().unwrap().read::<Complex32>().unwrap()),
            samples.slice(s![.., .., 0, 0]).into_dyn()
        );
    }

    let read = load(&counted(&lines, u32::from).as_vd()).unwrap();
    assert_same(&read.kspace, &lines);
    assert_remarks(&read, &["warning: it is a Pulseq scan", "only count"]);
}

#[test]
fn sequences_off_the_grid_are_refused_by_name() {
    for (setting, value, cause) in [
        ("sKSpace.ucTrajectory", "16", "not Cartesian"),
        ("tSequenceFileName", "\"%SiemensSeq%\\resolve\"", "readout-segmented EPI"),
        ("tSequenceFileName", "\"%SiemensSeq%\\gre_wave\"", "wave encoding"),
    ] {
        let mut scan = scan_of(&noise([8, 6, 1, 1], 1));
        scan.set(setting, value);
        assert_refused(load(&scan.as_vd()), &[cause]);
    }
}
