//! The program's commands on twix files.

use std::fs;

use larmor::ndarray::{Axis, stack};

use super::{assert_same, lines_of, noise, scan_of};
use crate::support::assert_mentions;
use crate::support::program::Folder;
use crate::support::reference::{centered_inverse_dft, rss};
use crate::support::twix::{Packet, file_of};

#[test]
fn info_lists_the_measurements_and_nothing_of_the_patient() {
    let folder = Folder::new();
    let mut first = scan_of(&noise([4, 4, 1, 2], 1));
    first.name = "Adj\u{1b}[2J".into();
    let mut scan = scan_of(&noise([8, 6, 1, 2], 2));
    scan.derive("tPatientName", "\"Doe^Jane\"").derive("PatientID", "\"Doe-1\"");
    scan.is_aborted = true;
    fs::write(folder.path("meas.dat"), file_of(&[&first, &scan])).unwrap();

    let (text, messages) = folder.succeeds("info meas.dat");
    assert_mentions(
        &text,
        &["Siemens twix", "8 x 6 x 1", "16 x 12 x 3 mm", "measurement 1  Adj", "measurement 2  gre"],
    );
    assert_mentions(&messages, &["aborted"]);
    let json = folder.output_of("info meas.dat --json");
    for printed in [&text, &messages, &json] {
        assert!(!printed.contains("Doe") && !printed.contains('\u{1b}'), "{printed}");
    }
    let json: serde_json::Value = serde_json::from_str(&json).unwrap();
    assert_eq!(json["measurements"][1], "gre");
    assert_eq!(json["scan"]["matrix"], serde_json::json!([8, 6, 1]));

    assert_mentions(&folder.output_of("info meas.dat:1"), &["4 x 4 x 1"]);
    folder.fails("info meas.dat:tse", 1, &["meas.dat", "no measurement 'tse'", "2 (gre)"]);
    fs::write(folder.path("cut.dat"), &scan.as_vd()[..10_300]).unwrap();
    for command in ["info cut.dat", "convert cut.dat k.npy", "recon cut.dat x.npy", "show cut.dat x.png"] {
        folder.fails(command, 1, &["cut.dat", "cut short"]);
    }
}

#[test]
fn convert_recon_and_batch_take_twix() {
    let folder = Folder::new();
    let slices = [noise([8, 6, 1, 2], 1), noise([8, 6, 1, 2], 2)];
    let mut scan = scan_of(&slices[0]);
    scan.packets.extend(lines_of(&slices[1]).into_iter().map(|line| Packet {
        slice: 1,
        position: [0.0, 0.0, 4.0],
        ..line
    }));
    fs::create_dir(folder.path("in")).unwrap();
    fs::write(folder.path("in/a.dat"), scan.as_vb()).unwrap();
    fs::write(folder.path("in/b.dat"), scan.as_vd()).unwrap();
    fs::write(folder.path("in/b.seq"), "# Pulseq sequence file").unwrap();

    let kspace = stack![Axis(4), slices[0], slices[1]];
    folder.succeeds("convert in/b.dat:gre k.npy");
    assert_same(&folder.load("k.npy"), &kspace);

    let expected = rss(&centered_inverse_dft(kspace, &[0, 1]), 3);
    folder.succeeds("recon in/a.dat image.npy --device cpu");
    folder.succeeds("batch in out --device cpu");
    for name in ["image.npy", "out/a.npy", "out/b.npy"] {
        assert_same(&folder.load(name), &expected);
    }
}
