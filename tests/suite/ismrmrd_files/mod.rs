//! The ISMRMRD reader, on files as scanners and their converters write them.

mod contradictions;
mod damage;
#[path = "../../../fuzz/scans.rs"]
mod fuzzed;
mod gaps;
mod placing;
mod reference_lines;
mod trajectories;

use std::ops::Range;

use larmor::mri::Acquisition;
use larmor::ndarray::ArrayD;
use larmor::{Complex32, Complex64, NDArray};

use crate::support::assert_close;
use crate::support::ismrmrd::{self, Header, Readout};

/// The central lines, which are all measured for calibration.
const ACS: Range<usize> = 10..22;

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
