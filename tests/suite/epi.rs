//! What the library gives of EPI. `tests/peers/test_epi.py` has the many kinds of scan, and the real ones.
#![cfg(feature = "hdf5")]

use std::f64::consts::TAU;
use std::path::PathBuf;

use larmor::mri::{Acquisition, ScanFile, StoredScan};
use larmor::ndarray::{ArrayD, Axis, IxDyn};
use larmor::{Complex32, Complex64};
use tempfile::TempDir;

use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::scanner::{COILS, N, coil_images, kspace};
use crate::support::*;

const PHASE_CORRECTION: u32 = 24;
const SLICES: u16 = 2;
/// The microseconds of each ramp and of the flat top. The whole gradient is sampled.
const RAMP: f64 = 100.0;
const FLAT_TOP: f64 = 200.0;

/// Where a forward readout is after `time`, in cycles per field of view.
fn kx_at(time: f64) -> f64 {
    let from_middle = time - RAMP - FLAT_TOP / 2.0;
    let on_ramp = (from_middle.abs() - FLAT_TOP / 2.0).max(0.0);
    (from_middle - (on_ramp * on_ramp / (2.0 * RAMP)).copysign(from_middle)) / (RAMP + FLAT_TOP) * N as f64
}

/// The projection of `images` along y that line `y` encodes, as x × coils.
fn projection(images: &ArrayD<Complex64>, y: usize) -> ArrayD<Complex64> {
    let centred = |index: usize| index as f64 - (N / 2) as f64;
    ArrayD::from_shape_fn(IxDyn(&[N, COILS]), |index| {
        let term = |row: usize| {
            images[[index[0], row, 0, index[1]]] * Complex64::cis(-TAU * centred(y) * centred(row) / N as f64)
        };
        (0..N).map(term).sum()
    })
}

/// Line `y` of `images`, oversampled twice. The gradient's delay and the phase between the directions depend on the `slice`.
fn echo(images: &ArrayD<Complex64>, y: usize, slice: u16, is_reversed: bool) -> Readout {
    let sign = if is_reversed { -1.0 } else { 1.0 };
    let delay = 2.0 - 3.0 * f64::from(slice);
    let gain = Complex64::from_polar(1.0 / N as f64, sign * (0.3 - 0.4 * f64::from(slice)));
    let projection = projection(images, y);

    let mut samples = Vec::new();
    for coil in 0..COILS {
        for sample in 0..2 * N {
            let time = (sample as f64 + 0.5) / (2 * N) as f64 * (2.0 * RAMP + FLAT_TOP);
            let kx = sign * kx_at(time - delay);
            let term = |x: usize| projection[[x, coil]] * Complex64::cis(-TAU * kx * (x as f64 / N as f64 - 0.5));
            let value = gain * (0..N).map(term).sum::<Complex64>() / 2f64.sqrt();
            samples.push(Complex32::new(value.re as f32, value.im as f32));
        }
    }
    let mut readout = Readout::new(samples, COILS);
    readout.head.idx.kspace_encode_step_1 = y as u16;
    readout.head.idx.slice = slice;
    if is_reversed {
        readout.flag(ismrmrd::REVERSED);
    }
    readout
}

/// A file of ramp-sampled EPI with three navigators a slice, in a folder that lasts as long as this does.
struct EpiFile {
    _folder: TempDir,
    path: PathBuf,
    readouts: Vec<Readout>,
}

impl EpiFile {
    fn new() -> Self {
        let images = coil_images([N, N, 1]);
        let mut readouts = Vec::new();
        for slice in 0..SLICES {
            for is_reversed in [true, false, true] {
                let mut navigator = echo(&images, N / 2, slice, is_reversed);
                navigator.flag(PHASE_CORRECTION);
                readouts.push(navigator);
            }
            readouts.extend((0..N).map(|y| echo(&images, y, slice, y % 2 == 1)));
        }

        let time = |name: &str, value: f64| {
            format!("<userParameterLong><name>{name}</name><value>{value}</value></userParameterLong>")
        };
        let times = time("rampUpTime", RAMP) + &time("flatTopTime", FLAT_TOP);
        let in_encoding = format!("<trajectoryDescription>{times}</trajectoryDescription>");
        let header = Header { trajectory: "epi", recon: [N, N, 1], in_encoding, ..Header::new([2 * N, N, 1]) };

        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("scan.h5");
        ismrmrd::write(&path, |file| ismrmrd::add_scan(file, "dataset", &header.xml(), &readouts));
        Self { _folder: folder, path, readouts }
    }

    fn scan(&self, corrects_ghosts: bool) -> StoredScan {
        ScanFile::open(&self.path).unwrap().ghost_correction(corrects_ghosts).scan().unwrap()
    }
}

/// The largest error of any slice of `scan`.
fn error_of(scan: &Acquisition) -> f64 {
    let expected = kspace([N, N, 1]);
    let found = wide(&scan.kspace);
    let slices = found.axis_iter(Axis(found.ndim() - 1));
    slices.map(|slice| nrmse(&slice.to_shape(expected.shape()).unwrap().to_owned(), &expected)).fold(0.0, f64::max)
}

#[test]
fn the_kspace_is_cartesian_and_without_ghosts_unless_they_are_kept() {
    let file = EpiFile::new();
    let corrected = file.scan(true).read().unwrap();
    assert!(error_of(&corrected) < 2e-3, "{}", error_of(&corrected));
    assert_mentions(&corrected.remarks.join("\n"), &["regridded", "corrected from the navigators"]);

    let uncorrected = file.scan(false).read().unwrap();
    assert!(error_of(&uncorrected) > 0.1);
    assert_mentions(&uncorrected.remarks.join("\n"), &["regridded", "not corrected", "6 for phase correction"]);
}

#[test]
fn a_slice_is_the_same_whatever_is_read_with_it() {
    let file = EpiFile::new();
    let whole = wide(&file.scan(true).read().unwrap().kspace);
    let slice_axis = whole.ndim() - 1;
    for block in file.scan(true).kspace.blocks(&[0, 1, 2, 3], 1).unwrap() {
        let alone = file.scan(true).kspace.block(&block).unwrap().read::<Complex32>().unwrap();
        let expected = whole.slice_axis(Axis(slice_axis), block.range(slice_axis).into()).to_owned();
        assert!(nrmse(&wide(&alone), &expected) < 1e-6);
    }
}

#[test]
fn navigators_and_directions_are_those_that_were_measured() {
    let file = EpiFile::new();
    let scan = file.scan(true);
    let navigators = scan.navigators().unwrap();
    assert_eq!(navigators.len(), 6);
    for navigator in navigators {
        assert_eq!(navigator.samples.to_vec().unwrap(), file.readouts[navigator.readout.number].samples);
    }

    let readouts = scan.readouts();
    assert_eq!(readouts.len(), 2 * N);
    assert!(readouts.iter().all(|readout| readout.is_reversed == (readout.counters.line % 2 == 1)));
}
