//! Multi-band scans: the same slices from the library and from jobs, on every device, whole or streamed.

use std::f64::consts::TAU;
use std::path::Path;

use larmor::job::{Job, Runner};
use larmor::mri::{Acquisition, Reconstruction};
use larmor::ndarray::{ArrayD, IxDyn, s};
use larmor::{Complex32, Complex64};

use crate::support::ismrmrd::{self, Header, ONLY_CALIBRATION, Readout};
use crate::support::program::Folder;
use crate::support::reference::{centered_dft, rss};
use crate::support::scanner::{COILS, N, coil_images, lines};
use crate::support::*;

const SLICES: usize = 4;
const GROUPS: usize = 2;
const REPETITIONS: usize = 6;

/// The coil images of `slice`, as x, y, z and coil. The upper band is mirrored, and so are its coils.
fn images_of(slice: usize) -> ArrayD<Complex64> {
    let images = coil_images([N, N, 1]);
    ArrayD::from_shape_fn(IxDyn(&[N, N, 1, COILS]), |index| {
        let x = if slice < GROUPS { index[0] } else { N - 1 - index[0] };
        let gain = 1.0 + (slice % GROUPS) as f64 * (0.7 * index[1] as f64).cos() / 2.0;
        images[[x, index[1], 0, index[3]]] * gain
    })
}

/// The readouts of all lines of `kspace`, as those of `slice`.
fn readouts_of(kspace: &ArrayD<Complex64>, slice: usize, change: impl Fn(&mut Readout)) -> Vec<Readout> {
    lines(kspace, 0..N, |readout, _| {
        readout.head.idx.slice = slice as u16;
        readout.head.position[2] = 5.0 * slice as f32;
        change(readout);
    })
}

/// Saves a scan of two bands, of which the upper is shifted by half the field of view. Repetition r is r + 1 times as bright.
fn save_scan(path: &Path, has_references: bool, repetitions: usize) {
    let kspace_of = |slice| centered_dft(images_of(slice), &[0, 1]);
    let mut readouts = Vec::new();
    for slice in (0..SLICES).filter(|_| has_references) {
        readouts.extend(readouts_of(&kspace_of(slice), slice, |readout| readout.flag(ONLY_CALIBRATION)));
    }
    let blips = ArrayD::from_shape_fn(IxDyn(&[1, N, 1, 1]), |index| Complex64::cis(TAU * index[1] as f64 / 2.0));
    for group in 0..GROUPS {
        let collapsed = kspace_of(group) + kspace_of(group + GROUPS) * &blips;
        for repetition in 0..repetitions {
            let kspace = &collapsed * Complex64::from(repetition as f64 + 1.0);
            readouts.extend(readouts_of(&kspace, group, |readout| readout.head.idx.repetition = repetition as u16));
        }
    }

    let mut header = Header::new([N, N, 1]);
    header.in_encoding = "<parallelImaging><multiband><spacing><dZ>0</dZ><dZ>10</dZ></spacing><deltaKz>0.05</deltaKz>\
                          <multiband_factor>2</multiband_factor></multiband></parallelImaging>"
        .into();
    ismrmrd::write(path, |file| ismrmrd::add_scan(file, "dataset", &header.xml(), &readouts));
}

/// The magnitudes, as x, y, slice and repetition.
fn truth() -> ArrayD<Complex64> {
    let mut truth = ArrayD::zeros(IxDyn(&[N, N, SLICES, REPETITIONS]));
    for slice in 0..SLICES {
        let image = rss(&images_of(slice), 3).into_shape_clone([N, N]).unwrap();
        for repetition in 0..REPETITIONS {
            truth.slice_mut(s![.., .., slice, repetition]).assign(&(&image * Complex64::from(repetition as f64 + 1.0)));
        }
    }
    truth
}

#[test]
fn the_library_and_jobs_on_every_device_give_the_same_slices() {
    let folder = Folder::new();
    save_scan(&folder.path("scan.h5"), true, REPETITIONS);
    let scan = Acquisition::load(folder.path("scan.h5")).unwrap();
    // Each readout is in the two slices that it measured.
    assert_eq!(scan.readouts().iter().filter(|readout| readout.number == SLICES * N).count(), 2);
    let image = Reconstruction::default().run(scan).unwrap().values.squeeze().permute(&[0, 1, 3, 2]).unwrap();
    assert_close(&image, &truth(), 0.03, "the library");

    // The GPU with low limits has too few bindings for more than one repetition.
    save_scan(&folder.path("first.h5"), true, 1);
    let first = image.view().index_axis(3, 0).unwrap().copy().unwrap();
    for device in all_devices() {
        let job = Job::new(folder.path("first.h5"), folder.path("out.npy"));
        job.run_with(&mut Runner::on(&device), |_| Ok(std::ops::ControlFlow::Continue(()))).unwrap();
        assert_close(&folder.load::<Complex32>("out.npy"), &wide(&first), 1e-5, &device);
    }
}

#[test]
fn streaming_changes_nothing() {
    let folder = Folder::new();
    save_scan(&folder.path("scan.h5"), true, REPETITIONS);
    folder.succeeds("recon scan.h5 whole.npy --device cpu");
    folder.succeeds("recon scan.h5 streamed.npy --device cpu --max-memory 3M --stats stats.json");
    assert!(folder.stat("blocks") > SLICES as u64);
    folder.assert_files_close("streamed.npy", "whole.npy", 1e-6, "recon");

    folder.succeeds("convert scan.h5 k.npy --max-memory 1M");
    folder.succeeds("recon k.npy converted.npy --axes x,y,coil,rep,slice --device cpu");
    let converted = folder.load::<Complex32>("converted.npy").permute(&[0, 1, 3, 2]).unwrap();
    assert_close(&converted, &wide(&folder.load::<Complex32>("whole.npy")), 1e-6, "convert");
}

#[test]
fn without_references_the_library_gives_the_data_with_a_warning_and_no_image() {
    let folder = Folder::new();
    save_scan(&folder.path("scan.h5"), false, 1);
    let scan = Acquisition::load(folder.path("scan.h5")).unwrap();
    assert_mentions(&scan.remarks[0], &["warning", "each slice of its k-space is the sum of 2"]);
    assert_refused(Reconstruction::default().run(scan), &["multi-band", "no single-band reference"]);
}
