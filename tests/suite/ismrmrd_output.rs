//! Writing ISMRMRD. The peers' tests have its own libraries read the files.

use larmor::io;
use larmor::mri::{Acquisition, ScanFile};

use crate::support::assert_refused;
use crate::support::ismrmrd::{self, Head, Header, NAVIGATOR, NOISE, ONLY_CALIBRATION, REVERSED, Readout};
use crate::support::program::Folder;
use crate::support::scanner::{N, kspace, lines, unchanged};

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
    assert_refused(file.save_as_ismrmrd(folder.path("copy.mrd"), 1000), &["longest readout"]);
    assert!(!folder.path("copy.mrd").exists());

    for limit in [4000, 20_000, 1 << 30] {
        file.save_as_ismrmrd(folder.path("copy.mrd"), limit).unwrap();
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
