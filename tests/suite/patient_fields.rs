//! The patient is named only when that is asked for. The tests of DICOM and of ISMRMRD output have what `--anonymise` leaves of those.

use larmor::NDArray;
use larmor::io::Writer;

use crate::support::ismrmrd::{self, Header};
use crate::support::program::Folder;
use crate::support::scanner::{N, kspace, lines, unchanged};

const PATIENT: &str = "<subjectInformation><patientName>Doe^Zoë</patientName></subjectInformation>";

/// Saves a sound scan, one whose header lacks its encoding, and one whose header is cut short.
fn folder_with_scans() -> Folder {
    let folder = Folder::new();
    let readouts = lines(&kspace([N, N, 1]), 0..N, unchanged);
    let sound = Header::new([N, N, 1]).xml().replacen("<encoding>", &format!("{PATIENT}<encoding>"), 1);
    let damaged = format!("<ismrmrdHeader>{PATIENT}</ismrmrdHeader>");
    let cut = format!("<ismrmrdHeader>{PATIENT}");
    for (name, xml) in [("scan.h5", sound), ("damaged.h5", damaged), ("cut.h5", cut)] {
        ismrmrd::write(&folder.path(name), |file| ismrmrd::add_scan(file, "dataset", &xml, &readouts));
    }
    folder
}

/// Saves the file `name` with two bare arrays, and with the patient in the text `header` and in attributes.
fn save_with_text(folder: &Folder, name: &str, header: &str) {
    let mut writer = Writer::create(folder.path(name)).unwrap();
    writer.write_text(header, &[PATIENT]).unwrap();
    for array in ["/first", "/second"] {
        writer.write(array, &NDArray::full([4, 4], 1u8).unwrap()).unwrap();
    }
    for owner in ["/", "/first"] {
        writer.set_attribute(owner, "patient_id", "Doe").unwrap();
    }
    writer.finish().unwrap();
}

#[test]
fn info_names_the_patient_of_a_scan_if_asked() {
    let folder = folder_with_scans();
    assert!(folder.output_of("info scan.h5 --patient").contains("name  Doe^Zoë"));
    let json: serde_json::Value = serde_json::from_str(&folder.output_of("info scan.h5 --patient --json")).unwrap();
    assert_eq!(json["patient"]["name"], "Doe^Zoë");
    assert!(folder.output_of("info scan.h5:/dataset/xml --json").contains("Doe"));
}

#[test]
fn no_command_names_the_patient_unasked() {
    let folder = folder_with_scans();
    save_with_text(&folder, "no_readouts.h5", "/dataset/xml");
    save_with_text(&folder, "no_kspace.h5", "/ismrmrd_header");
    save_with_text(&folder, "archive.h5", "/ArchiveMetaData/ArchivedFiles.xml");

    let commands =
        ["info IN", "info IN --json", "info IN:/ --json", "recon IN out.nii --device cpu", "convert IN out.mrd"];
    for name in ["scan.h5", "damaged.h5", "cut.h5", "no_readouts.h5", "no_kspace.h5", "archive.h5"] {
        assert!(folder.output_of(&format!("info {name} --patient --json")).contains("Doe"), "{name}");
        for command in commands {
            let output = folder.command(&command.replace("IN", name)).output().unwrap();
            let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            assert!(!printed.contains("Doe"), "{command} of {name}: {printed}");
        }
    }
}

#[test]
fn texts_are_not_copied_as_if_anonymised() {
    let folder = folder_with_scans();
    save_with_text(&folder, "archive.h5", "/ArchiveMetaData/ArchivedFiles.xml");
    for input in ["archive.h5", "scan.h5:/dataset/xml"] {
        folder.fails(&format!("convert {input} copy.npz --anonymise"), 1, &["--anonymise cannot tell"]);
    }

    folder.succeeds("convert archive.h5:/first copy.h5 --anonymise");
    assert!(!folder.output_of("info copy.h5 --patient --json").contains("Doe"));
}
