//! Where the lines for the coil maps come from.

use larmor::Complex64;
use larmor::mri::{Method, Reconstruction};
use larmor::ndarray::ArrayD;

use super::{ACS, assert_holds, assert_remarks, load, measured};
use crate::support::assert_close;
use crate::support::ismrmrd::{self, Header, Readout};
use crate::support::reference::rss;
use crate::support::scanner::{N, coil_images, kspace, line, lines, unchanged};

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
