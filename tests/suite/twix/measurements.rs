//! Files of several measurements, and where a scan's noise comes from.

use larmor::Complex32;
use larmor::mri::ScanFile;

use super::{assert_remarks, assert_same, lines_of, load, noise, opened, saved, scan_of};
use crate::support::assert_refused;
use crate::support::twix::{self, Measurement, Packet, file_of};

fn noise_readout(channels: usize, seed: u64) -> Packet {
    Packet { flags: twix::NOISE, ..lines_of(&noise([20, 1, 1, channels], seed)).remove(0) }
}

fn with_coils(mut measurement: Measurement, names: [&'static str; 3]) -> Measurement {
    measurement.coils = names.map(|name| (name, Complex32::ONE)).into();
    measurement
}

/// An adjustment with noise of the body coil's two channels and of `coils`, and with a small image.
fn adjustment(coils: [&'static str; 3], seed: u64) -> Measurement {
    let mut adjustment = with_coils(scan_of(&noise([4, 4, 1, 3], seed)), coils);
    adjustment.name = "AdjCoilSens".into();
    adjustment.packets.splice(..0, [noise_readout(2, 0), noise_readout(3, seed)]);
    adjustment
}

#[test]
fn the_last_measurement_is_the_scan_and_any_can_be_chosen() {
    let kspace = noise([8, 6, 1, 3], 1);
    let coils = ["A", "B", "C"];
    let file = saved(&file_of(&[&adjustment(coils, 2), &adjustment(coils, 3), &scan_of(&kspace)]));
    assert_eq!(opened(&file).summary().measurements, ["AdjCoilSens", "AdjCoilSens", "gre"]);
    let read = opened(&file).scan().unwrap().read().unwrap();
    assert_same(&read.kspace, &kspace);
    assert_remarks(&read, &["measurement 3 (gre) is read, and not 1 (AdjCoilSens), 2 (AdjCoilSens)"]);

    let named = |name| ScanFile::open_named(file.path(), name);
    for (name, expected) in [("gre", kspace), ("1", noise([4, 4, 1, 3], 2)), ("2", noise([4, 4, 1, 3], 3))] {
        assert_same(&named(name).unwrap().data().unwrap().read().unwrap(), &expected);
    }
    assert_refused(named("AdjCoilSens"), &["several measurements 'AdjCoilSens'", "3 (gre)"]);
    assert_refused(named("4"), &["no measurement '4'", "1 (AdjCoilSens)"]);
}

#[test]
fn noise_is_the_scans_own_or_the_latest_of_the_same_coils() {
    let coils = ["A", "B", "C"];
    let mut scan = with_coils(scan_of(&noise([8, 6, 1, 3], 1)), coils);
    let earlier = [adjustment(coils, 2), adjustment(coils, 3), adjustment(["A", "C", "B"], 4)];
    let samples = |seed| noise([20, 1, 1, 3], seed).reversed_axes();

    let read = load(&file_of(&[&earlier[0], &earlier[1], &earlier[2], &scan])).unwrap();
    assert_same(read.noise.as_ref().unwrap(), &samples(3));
    assert_same(&read.kspace, &noise([8, 6, 1, 3], 1));
    assert_remarks(&read, &["taken from its measurement 2", "measurement 3 (AdjCoilSens) is of other coils"]);
    assert!(load(&file_of(&[&earlier[2], &scan])).unwrap().noise.is_none());

    let mut damaged = file_of(&[&earlier[0], &scan]);
    damaged[twix::TABLE_BYTES + 3] = 0xff;
    assert_remarks(&load(&damaged).unwrap(), &["warning: no noise is taken from its measurement 1"]);

    scan.packets.insert(0, noise_readout(3, 5));
    for bytes in [file_of(&[&earlier[0], &scan]), scan.as_vb()] {
        assert_same(load(&bytes).unwrap().noise.as_ref().unwrap(), &samples(5));
    }
}
