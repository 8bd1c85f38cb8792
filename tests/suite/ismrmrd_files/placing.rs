//! Placing a scan's readouts, and its image in the subject.

use larmor::Complex64;
use larmor::mri::{Acquisition, Method, Reconstruction, ScanFile};
use larmor::ndarray::{ArrayD, IxDyn, indices};

use super::{assert_holds, assert_remarks, load};
use crate::support::ismrmrd::{self, Header};
use crate::support::reference::{dft, rss};
use crate::support::scanner::{COILS, N, coil_images, kspace, line, lines, unchanged};
use crate::support::{assert_close, assert_refused, wide};

#[test]
fn a_whole_scan_is_placed_by_its_counters_without_a_remark() {
    let kspace = kspace([N, 24, 1]);
    let mut readouts = lines(&kspace, 0..24, unchanged);
    fastrand::Rng::with_seed(1).shuffle(&mut readouts);
    let scan = load(&Header::new([N, 24, 1]), &readouts).unwrap();
    assert_holds(&scan.kspace, &kspace);

    let image = Reconstruction::default().run(scan).unwrap();
    assert_close(&image.values.reshape([N, 24, 1]).unwrap(), &rss(&coil_images([N, 24, 1]), 3), 1e-5, "image");
    assert_remarks(&image.remarks, &[]);
}

#[test]
fn siemens_images_run_against_each_encoded_direction() {
    // An oblique slab, in the patient's coordinates of DICOM (LPS). NIfTI's (RAS) have the first two reversed.
    const LPS_TO_RAS: [f64; 3] = [-1.0, -1.0, 1.0];
    let read_dir = [0.0, 0.6, 0.8];
    let phase_dir = [0.0, -0.8, 0.6];
    let slice_dir = [1.0, 0.0, 0.0];
    let position = [9.0, -5.0, 20.0];

    for (vendor, size) in [("SIEMENS", [12_usize, 9, 1]), ("Siemens Healthineers", [12, 10, 6]), ("GE", [12, 10, 6])] {
        // The object is one bright voxel, a few steps from the middle.
        let steps = [3, -2, if size[2] > 1 { 1 } else { 0 }];
        let spot = [0, 1, 2].map(|axis| (size[axis] / 2).strict_add_signed(steps[axis]));
        let mut object = ArrayD::zeros(IxDyn(&[size[0], size[1], size[2], COILS]));
        object[[spot[0], spot[1], spot[2], 0]] = Complex64::ONE;

        let is_inverse_transform = vendor != "GE";
        let kspace = dft(object, &[0, 1, 2], is_inverse_transform, true);
        let mut readouts = Vec::new();
        for (z, y) in indices((size[2], size[1])) {
            let mut readout = line(&kspace, 0..size[0], y, z);
            readout.head = ismrmrd::Head { position, read_dir, phase_dir, slice_dir, ..readout.head };
            readouts.push(readout);
        }

        let scan = load(&Header { vendor, ..Header::new(size) }, &readouts).unwrap();
        let image = Reconstruction::default().method(Method::Rss).run(scan).unwrap();
        let pixels = wide(&image.values);
        let (brightest, _) = pixels.indexed_iter().max_by(|(_, a), (_, b)| a.re.total_cmp(&b.re)).unwrap();

        // The image's affine must put that voxel where it was. Voxels are 2 x 2 x 5 mm.
        let along_read = 2.0 * steps[0] as f32;
        let along_phase = 2.0 * steps[1] as f32;
        let along_slice = 5.0 * steps[2] as f32;
        for (axis, row) in image.geometry.unwrap().affine.unwrap().iter().enumerate() {
            let found = row[3] + (0..3).map(|column| row[column] * brightest[column] as f64).sum::<f64>();
            let offset = along_read * read_dir[axis] + along_phase * phase_dir[axis] + along_slice * slice_dir[axis];
            let expected = LPS_TO_RAS[axis] * f64::from(position[axis] + offset);
            assert!((found - expected).abs() < 1e-4, "{vendor}, axis {axis}");
        }
    }
}

#[test]
fn one_of_several_scans_is_chosen_by_name() {
    let kspace = kspace([N, N, 1]);
    let conjugate = kspace.mapv(|sample| sample.conj());
    let xml = Header::new([N, N, 1]).xml();
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("scans.h5");
    let add_adjustment_and_scan = |file: &hdf5::File| {
        ismrmrd::add_scan(file, "dataset_1", &xml, &lines(&kspace, 0..4, |readout, _| readout.flag(ismrmrd::NOISE)));
        ismrmrd::add_scan(file, "dataset_2", &xml, &lines(&kspace, 0..N, unchanged));
    };
    ismrmrd::write(&path, add_adjustment_and_scan);
    let scan = Acquisition::load(&path).unwrap();
    assert_holds(&scan.kspace, &kspace);
    assert_remarks(&scan.remarks, &["/dataset_2 is read, and not /dataset_1"]);

    let path = folder.path().join("more.h5");
    ismrmrd::write(&path, |file| {
        add_adjustment_and_scan(file);
        ismrmrd::add_scan(file, "dataset_20", &xml, &lines(&conjugate, 0..N, unchanged));
    });
    assert_refused(Acquisition::load(&path), &["name one", "/dataset_2, /dataset_20"]);
    for (name, expected) in [("/dataset_2", &kspace), ("dataset_2/data", &kspace), ("dataset_20/", &conjugate)] {
        let stored = ScanFile::open_named(&path, name).unwrap().scan().unwrap();
        assert_holds(&stored.read().unwrap().kspace, expected);
    }
    assert_refused(ScanFile::open_named(&path, "dataset"), &["no ISMRMRD dataset", "'dataset'"]);
}
