//! Writing ISMRMRD. The peers' tests have its own libraries read the files.

use larmor::mri::{Acquisition, Axis, Image, Method, Reconstruction, ScanFile};
use larmor::{Complex32, NDArray, io};

use crate::support::ismrmrd::{self, Head, Header, NAVIGATOR, NOISE, ONLY_CALIBRATION, REVERSED, Readout};
use crate::support::program::Folder;
use crate::support::scanner::{N, kspace, lines, unchanged};
use crate::support::{assert_close, assert_refused, wide};

const FIRST_IN_SLICE: u32 = 7;
const LAST_IN_SLICE: u32 = 8;
const LAST_IN_REPETITION: u32 = 14;
const LAST_IN_MEASUREMENT: u32 = 25;

/// A row of the table, read without larmor.
#[derive(hdf5::H5Type)]
#[repr(C)]
struct Row {
    head: Head,
    traj: hdf5::types::VarLenArray<f32>,
    data: hdf5::types::VarLenArray<f32>,
}

fn save_scan(folder: &Folder, xml: &str, readouts: &[Readout]) {
    ismrmrd::write(&folder.path("scan.h5"), |file| ismrmrd::add_scan(file, "dataset", xml, readouts));
}

fn rows_of(folder: &Folder, name: &str) -> Vec<Row> {
    // Without a lock, which a process that another test starts meanwhile would inherit.
    let file = hdf5::File::with_options().with_fapl(|access| access.file_locking(false)).open(folder.path(name));
    file.unwrap().dataset("dataset/data").unwrap().read_raw().unwrap()
}

fn xml_of(folder: &Folder, name: &str) -> String {
    io::open(folder.path(name)).unwrap().read_text("dataset/xml").unwrap().concat()
}

fn numbers_with(rows: &[Row], flag: u32) -> Vec<usize> {
    (0..rows.len()).filter(|&number| rows[number].head.flags >> (flag - 1) & 1 == 1).collect()
}

/// Noise, then two oblique slices that take turns, with embedded reference lines, and last a reversed navigator.
fn mixed_readouts() -> Vec<Readout> {
    let kspace = kspace([N, N, 1]);
    let mut readouts = lines(&kspace, [0], |readout, _| readout.flag(NOISE));
    for y in (0..N).filter(|y| y % 2 == 0 || (8..24).contains(y)) {
        for slice in 0..2 {
            readouts.extend(lines(&kspace, [y], |readout, _| {
                readout.head.idx.slice = slice;
                readout.head.position = [3.0, -4.0, 20.0 - 6.0 * f32::from(slice)];
                readout.head.read_dir = [0.6, 0.8, 0.0];
                readout.head.phase_dir = [-0.8, 0.6, 0.0];
                if y % 2 == 1 {
                    readout.flag(ONLY_CALIBRATION);
                }
            }));
        }
    }
    readouts.extend(lines(&kspace, [N / 2], |readout, _| {
        readout.flag(NAVIGATOR);
        readout.flag(REVERSED);
        readout.head.trajectory_dimensions = 1;
        readout.trajectory = (0..N).map(|x| x as f32).collect();
    }));
    readouts
}

#[test]
fn every_readout_is_written_as_it_was_measured_whatever_the_memory() {
    let folder = Folder::new();
    let readouts = mixed_readouts();
    let header = Header { vendor: "Siemens", ..Header::new([N, N, 1]).calibration_mode("embedded") };
    save_scan(&folder, &header.xml(), &readouts);
    let file = ScanFile::open(folder.path("scan.h5")).unwrap();
    assert_refused(file.save_ismrmrd(folder.path("copy.mrd"), 1000), &["longest readout"]);
    assert!(!folder.path("copy.mrd").exists());

    for limit in [4000, 20_000, 1 << 30] {
        file.save_ismrmrd(folder.path("copy.mrd"), limit).unwrap();
        let rows = rows_of(&folder, "copy.mrd");
        assert_eq!(rows.len(), readouts.len());
        for (row, readout) in rows.iter().zip(&readouts) {
            assert_eq!(&row.data[..], bytemuck::cast_slice::<_, f32>(&readout.samples));
            assert_eq!(row.traj[..], readout.trajectory);
            // The flags from 19 to 24 say what a readout is.
            assert_eq!(row.head.flags & (0b11_1111 << 18), readout.head.flags);
        }
        let last = rows.len() - 1;
        assert_eq!(numbers_with(&rows, FIRST_IN_SLICE), [1, 2]);
        assert_eq!(numbers_with(&rows, LAST_IN_SLICE), [last - 2, last - 1]);
        assert_eq!(numbers_with(&rows, LAST_IN_REPETITION), [last - 1]);
        assert_eq!(numbers_with(&rows, LAST_IN_MEASUREMENT), [last]);
    }

    folder.succeeds("recon scan.h5 first.nii --method rss --device cpu");
    folder.succeeds("recon copy.mrd second.nii --method rss --device cpu");
    assert!(std::fs::read(folder.path("first.nii")).unwrap() == std::fs::read(folder.path("second.nii")).unwrap());
}

#[test]
fn the_header_keeps_any_text_and_leaves_the_patient_out_on_request() {
    let folder = Folder::new();
    let fields = "<subjectInformation><patientName>Müller &amp; &lt;Söhne&gt;</patientName>\
        <patientBirthdate>19700101</patientBirthdate></subjectInformation>\
        <studyInformation><studyID>S77</studyID></studyInformation>\
        <measurementInformation><patientPosition>FFS</patientPosition><protocolName>gre</protocolName>\
        <frameOfReferenceUID>1.2.345</frameOfReferenceUID></measurementInformation>\
        <sequenceParameters><TE>2.46</TE><TE>4.92</TE></sequenceParameters></ismrmrdHeader>";
    let xml = Header::new([N, N, 1]).xml().replace("</ismrmrdHeader>", fields);
    save_scan(&folder, &xml, &lines(&kspace([N, N, 1]), 0..N, unchanged));

    assert!(folder.messages_of("convert scan.h5 copy.mrd").contains("does not allow: the date of birth"));
    let mut expected = (*Acquisition::load(folder.path("scan.h5")).unwrap().metadata).clone();
    assert_eq!(expected.patient.name.as_deref(), Some("Müller & <Söhne>"));
    expected.patient.birth_date = None;
    assert!(*Acquisition::load(folder.path("copy.mrd")).unwrap().metadata == expected);

    folder.succeeds("convert scan.h5 copy.h5 --ismrmrd --anonymise");
    let xml = xml_of(&folder, "copy.h5");
    assert!(["ller", "S77", "1.2.345"].iter().all(|private| !xml.contains(private)), "{xml}");
    assert!(["FFS", "4.92"].iter().all(|kept| xml.contains(kept)), "{xml}");
    let scan = ScanFile::open(folder.path("scan.h5")).unwrap().anonymise(true).scan().unwrap();
    assert_eq!(scan.metadata.patient.name, None);
}

#[test]
fn what_cannot_become_ismrmrd_is_refused_and_changes_no_file() {
    let folder = Folder::new();
    let mut readouts = lines(&kspace([N, N, 1]), 0..N, unchanged);
    save_scan(&folder, &Header::new([N, N, 1]).xml(), &readouts);
    folder.succeeds("convert scan.h5 copy.mrd");
    folder.succeeds("convert scan.h5 bare.npy");
    std::fs::copy(folder.path("scan.h5"), folder.path("scan.data")).unwrap();

    folder.fails("convert bare.npy copy.mrd", 1, &["bare.npy", "bare arrays"]);
    folder.fails("fft bare.npy copy.mrd --axes 0 --device cpu", 1, &["copy.mrd", "no bare array"]);
    folder.fails("convert scan.h5 copy.mrd --type c64", 1, &["as they were measured"]);
    folder.fails("convert scan.h5 copy.mrd:/other", 1, &["no name"]);
    folder.fails("convert scan.data scan.data --ismrmrd", 1, &["it is an input"]);

    readouts[20].samples.pop();
    save_scan(&folder, &Header::new([N, N, 1]).xml(), &readouts);
    folder.fails("convert scan.h5 copy.mrd", 1, &["scan.h5", "readout 20 has 254 numbers"]);
}

/// Saves a Siemens scan of three oblique slices with gaps, which are counted out of turn, and of two echoes.
fn save_stack(folder: &Folder) {
    let kspace = kspace([N, N, 1]);
    let mut readouts = Vec::new();
    for (slice, height) in [(0, 7.0), (1, 0.0), (2, 14.0)] {
        for contrast in 0..2 {
            readouts.extend(lines(&kspace, 0..N, |readout, _| {
                readout.head.idx.slice = slice;
                readout.head.idx.contrast = contrast;
                readout.head.position = [3.0, -4.0 - 0.6 * height, 20.0 + 0.8 * height];
                readout.head.phase_dir = [0.0, 0.8, 0.6];
                readout.head.slice_dir = [0.0, -0.6, 0.8];
                for sample in &mut readout.samples {
                    *sample *= f32::from(1 + slice + 3 * contrast);
                }
            }));
        }
    }
    let header = Header { vendor: "SIEMENS", recon: [N - 5, N - 2, 1], ..Header::new([N, N, 1]) };
    let patient = "<subjectInformation><patientID>P77</patientID></subjectInformation></ismrmrdHeader>";
    save_scan(folder, &header.xml().replace("</ismrmrdHeader>", patient), &readouts);
}

fn affine_of(folder: &Folder, name: &str) -> Vec<f64> {
    io::open(folder.path(name)).unwrap().sole_variable().unwrap().geometry().unwrap().affine.unwrap().concat()
}

#[track_caller]
fn assert_same_affine(actual: &[f64], expected: &[f64]) {
    let are_close = actual.iter().zip(expected).all(|(actual, expected)| (actual - expected).abs() < 1e-4);
    assert!(are_close, "{actual:?} is not {expected:?}");
}

#[test]
fn images_convert_to_the_nifti_file_that_recon_writes() {
    let folder = Folder::new();
    save_stack(&folder);
    for options in ["--method rss", "--method rss --max-memory 400K", "--method combine", "--method combine --complex"]
    {
        folder.succeeds(&format!("recon scan.h5 direct.nii --device cpu {options}"));
        folder.succeeds(&format!("recon scan.h5 image.mrd --device cpu {options}"));
        folder.succeeds("convert image.mrd converted.nii");
        folder.assert_files_close("converted.nii", "direct.nii", 0.0, options);
        assert_same_affine(&affine_of(&folder, "converted.nii"), &affine_of(&folder, "direct.nii"));
        let stored = ScanFile::open(folder.path("image.mrd")).unwrap().data().unwrap();
        assert_eq!(stored.dtype().is_complex(), options.ends_with("--complex"));
    }

    let patient_in = |name: &str| Image::load(folder.path(name)).unwrap().metadata.patient.id.clone();
    assert_eq!(patient_in("image.mrd").as_deref(), Some("P77"));
    assert!(!folder.output_of("info image.mrd --json").contains("P77"));
    folder.succeeds("recon scan.h5 image.h5 --ismrmrd --anonymise --device cpu");
    assert_eq!(patient_in("image.h5"), None);
    for (options, output) in [("--format mrd", "a/scan.mrd"), ("--ismrmrd", "b/scan.mrd")] {
        folder.succeeds(&format!("batch scan.h5 {} {options} --device cpu", &output[..1]));
        assert_eq!(patient_in(output).as_deref(), Some("P77"));
    }

    folder.fails("recon scan.h5 scan.h5 --ismrmrd --device cpu", 1, &["it is an input"]);
    folder.fails("recon scan.h5 image.mrd:/other --device cpu", 1, &["no name"]);
    folder.fails("maps scan.h5 maps.mrd --device cpu", 1, &["coil maps are not written"]);
}

#[test]
fn an_image_in_memory_is_read_back_with_its_values_and_its_geometry() {
    let folder = Folder::new();
    save_stack(&folder);
    let scan = ScanFile::open(folder.path("scan.h5")).unwrap().slices_by_position(true).scan().unwrap();
    let image = Reconstruction::default().method(Method::Combine).run(scan.read().unwrap()).unwrap();
    assert!(image.save_ismrmrd(folder.path("image.mrd")).unwrap().is_empty());

    let loaded = ScanFile::open(folder.path("image.mrd")).unwrap().slices_by_position(true).image().unwrap();
    assert_eq!(loaded.axes.len_of(Axis::Echo, loaded.values.shape()), 2);
    assert_close(&loaded.values, &wide(&image.values), 0.0, "the values");
    let affine = |image: &Image| image.geometry.as_ref().unwrap().affine.unwrap().concat();
    assert_same_affine(&affine(&loaded), &affine(&image));
}

#[test]
fn a_volume_and_axes_without_a_counter_keep_their_values() {
    let folder = Folder::new();
    let number = |index: &[usize]| index.iter().fold(0, |number, &digit| 10 * number + digit) as f32;
    let values = NDArray::from_fn([5, 4, 3, 1, 2], |index| Complex32::from(number(index) - 100.0)).unwrap();
    let image = Image::new(values, "x,y,z,coil,map".parse().unwrap()).unwrap();
    assert!(image.save_ismrmrd(folder.path("image.mrd")).unwrap().concat().contains("no counter for sets of maps"));

    let loaded = Image::load(folder.path("image.mrd")).unwrap();
    assert!(loaded.geometry.is_none());
    assert_eq!(loaded.values.shape()[..5], [5, 4, 3, 1, 2]);
    assert_eq!(loaded.values.to_vec().unwrap(), image.values.to_vec().unwrap());

    let too_long = Image::new(NDArray::zeros([70_000, 1]).unwrap(), "x,y".parse().unwrap()).unwrap();
    assert_refused(too_long.save_ismrmrd(folder.path("image.mrd")), &["70000 along 'x'"]);
}
