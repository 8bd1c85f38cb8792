//! Siemens' twix files, made by `support::twix`. Real ones, and those of twixtools' writer, are in `tests/peers/test_twix.py`.

mod damage;
mod encoding;
mod measurements;
#[cfg(feature = "cli")]
mod program;
mod readouts;

use larmor::mri::{Acquisition, ScanFile};
use larmor::ndarray::{ArrayD, IxDyn};
use larmor::{Complex32, Complex64, Result};
use tempfile::NamedTempFile;

use crate::support::twix::{Measurement, Packet};
use crate::support::{assert_mentions, nrmse, random_complex, wide};

/// The quaternion of a transverse slice, whose phase encoding runs to the back and whose readout runs to the right.
const TRANSVERSE: [f32; 4] = [std::f32::consts::FRAC_1_SQRT_2, 0.0, 0.0, std::f32::consts::FRAC_1_SQRT_2];

/// Random samples with the axes x, y, z and coil.
fn noise(shape: [usize; 4], seed: u64) -> ArrayD<Complex64> {
    wide(&random_complex(shape, seed))
}

/// Every line of `kspace`, which has the axes x, y, z and coil, and its centre in the middle.
fn lines_of(kspace: &ArrayD<Complex64>) -> Vec<Packet> {
    let &[nx, ny, nz, coils] = kspace.shape() else { panic!("it has four axes") };
    let narrow = |sample: Complex64| Complex32::new(sample.re as f32, sample.im as f32);
    let mut packets = Vec::new();
    for z in 0..nz {
        for y in 0..ny {
            packets.push(Packet {
                line: y as u16,
                partition: z as u16,
                centre: [nx, ny, nz].map(|len| len as u16 / 2),
                quaternion: TRANSVERSE,
                channels: (0..coils).map(|coil| (0..nx).map(|x| narrow(kspace[[x, y, z, coil]])).collect()).collect(),
                ..Packet::default()
            });
        }
    }
    packets
}

/// A fully sampled scan of `kspace`, whose protocol says so.
fn scan_of(kspace: &ArrayD<Complex64>) -> Measurement {
    let shape = kspace.shape();
    Measurement { packets: lines_of(kspace), ..Measurement::new([shape[0], shape[1], shape[2]]) }
}

/// A file with `bytes`, whose name tells nothing of its format.
fn saved(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(file.path(), bytes).unwrap();
    file
}

fn load(bytes: &[u8]) -> Result<Acquisition> {
    Acquisition::load(saved(bytes).path())
}

fn opened(file: &NamedTempFile) -> ScanFile {
    ScanFile::open(file.path()).unwrap()
}

/// Fails unless `actual` has the values of `expected`, and its shape apart from axes of length 1.
#[track_caller]
fn assert_same(actual: &larmor::NDArray<Complex32>, expected: &ArrayD<Complex64>) {
    let long = |shape: &[usize]| shape.iter().copied().filter(|&len| len > 1).collect::<Vec<_>>();
    assert_eq!(long(actual.shape()), long(expected.shape()));
    let actual = wide(actual).to_shape(IxDyn(expected.shape())).unwrap().into_owned();
    let error = nrmse(&actual, expected);
    assert!(error < 1e-5, "the error is {error}");
}

#[track_caller]
fn assert_remarks(scan: &Acquisition, parts: &[&str]) {
    assert_mentions(&scan.remarks.join("\n"), parts);
}
