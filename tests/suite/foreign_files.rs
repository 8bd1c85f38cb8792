//! Files of scanners and programs that larmor does not read are named, with their converters, and no file that it reads is.

use std::fs;

use larmor::NDArray;
use larmor::mri::ScanFile;

use crate::support::assert_refused;
use crate::support::program::{Folder, failed};

/// Each command that reads a file, with `IN` in its place.
const COMMANDS: [&str; 10] = [
    "info IN",
    "recon IN out.nii --device cpu",
    "maps IN out.npy --device cpu",
    "convert IN out.npy",
    "convert IN out.mrd",
    "convert IN series --dicom",
    "show IN out.png",
    "nufft IN out.npy --traj IN --device cpu",
    "fft IN out.npy --axes 0 --device cpu",
    "compare IN IN",
];

/// Zeros, with each of `parts` at its offset.
fn bytes_with(parts: &[(usize, &[u8])]) -> Vec<u8> {
    let mut bytes = vec![0; 8192];
    for &(offset, part) in parts {
        bytes[offset..offset + part.len()].copy_from_slice(part);
    }
    bytes
}

/// Samples that are small whole numbers, as a receiver gives them.
fn samples() -> Vec<u8> {
    (0..2048i32).flat_map(|number| (number * 37 % 201 - 100).to_le_bytes()).collect()
}

#[track_caller]
fn assert_named(folder: &Folder, name: &str, parts: &[&str]) {
    assert_refused(ScanFile::open(folder.path(name)), parts);
    folder.fails(&format!("info {name}"), 1, parts);
}

#[test]
fn every_command_names_a_foreign_file() {
    let folder = Folder::new();
    fs::write(folder.path("P12345.7"), bytes_with(&[(0, &20.007f32.to_le_bytes()), (34, b"GE_MED_NMR")])).unwrap();
    for command in COMMANDS {
        folder.fails(&command.replace("IN", "P12345.7"), 1, &["P12345.7", "GE P-file", "ge2ismrmrd"]);
    }
    let batch = folder.command("batch P12345.7 images --device cpu").output().unwrap();
    assert!(String::from_utf8_lossy(&batch.stderr).contains("GE P-file") && !batch.status.success());
}

#[test]
fn a_signature_tells_a_file_of_any_name() {
    let schema = br#"{"protocol":{"name":"Mrd","sequence":[]}}"#;
    let cases: [(Vec<u8>, [&str; 2]); 9] = [
        (bytes_with(&[(0, &28.003f32.to_le_bytes()), (110, b"GE_MED_NMR")]), ["GE P-file", "ge2ismrmrd"]),
        (bytes_with(&[(0, &7f32.to_be_bytes()), (34, b"INVALIDNMR")]), ["GE P-file", "ge2ismrmrd"]),
        (b"##TITLE=Parameter List, ParaVision 6.0.1\n##JCAMPDX=4.24\n".to_vec(), ["Bruker", "bruker_to_ismrmrd"]),
        (bytes_with(&[(0, b"yardl\x01\0\0\0\x29"), (10, schema)]), ["MRD v2", "mrd_to_ismrmrd"]),
        (
            [br#"{"yardl":{"version":1,"schema":"#, &schema[..], b"}}\n"].concat(),
            ["MRD v2 as NDJSON", "mrd_to_ismrmrd"],
        ),
        (bytes_with(&[(0, b"\x03\0\0\x08\0\0<?xml version")]), ["ISMRMRD stream", "ismrmrd_stream_to_hdf5"]),
        (bytes_with(&[(128, b"DICM\x02\0\0\0UL")]), ["DICOM", "dcm2niix"]),
        // Its preamble is free, and this one reads as the header of a MAT file of version 4.
        (bytes_with(&[(4, &[200, 0, 0, 0, 200]), (16, &[2, 0, 0, 0, b'a']), (128, b"DICM")]), ["DICOM", "dcm2niix"]),
        // This one reads as the header of an Analyze pair.
        (bytes_with(&[(0, &348i32.to_le_bytes()), (128, b"DICM")]), ["DICOM", "dcm2niix"]),
    ];
    let folder = Folder::new();
    for (bytes, parts) in cases {
        for name in ["scan", "scan.mrd", "scan.dat"] {
            fs::write(folder.path(name), &bytes).unwrap();
            assert_named(&folder, name, &parts);
        }
    }
}

#[test]
fn files_without_a_signature_are_told_by_their_companions() {
    let cases: [(&[&str], [&str; 2]); 7] = [
        (&["scan.raw", "scan.lab", "scan.sin"], ["Philips", "philips_to_ismrmrd"]),
        (&["SCAN.RAW", "SCAN.LAB"], ["Philips", "philips_to_ismrmrd"]),
        (&["raw_001.data", "raw_001.list"], ["Philips", "philips_ismrmrd"]),
        (&["image.REC", "image.PAR"], ["Philips", "dcm2niix"]),
        (&["fid", "acqp", "method", "rawdata.job0"], ["Bruker", "bruker_to_ismrmrd"]),
        (&["ser", "acqus"], ["Bruker", "bruker_to_ismrmrd"]),
        (&["2dseq"], ["Bruker", "brkraw"]),
    ];
    for (names, parts) in cases {
        let folder = Folder::new();
        for name in names {
            fs::write(folder.path(name), samples()).unwrap();
            if names.len() > 1 && name == &names[0] {
                assert_named(&folder, name, &["no known format"]);
            }
        }
        for name in names {
            assert_named(&folder, name, &parts);
        }
        let messages = failed(&mut folder.command("batch . images --device cpu"), 1);
        assert!(messages.contains(parts[1]), "{messages}");
    }

    let folder = Folder::new();
    fs::create_dir(folder.path("5")).unwrap();
    fs::write(folder.path("5/acqp"), "").unwrap();
    assert_named(&folder, "5", &["folder of Bruker raw data"]);
}

#[test]
fn a_name_alone_gives_only_a_guess() {
    let folder = Folder::new();
    for (name, converter) in
        [("P00512.7", "ge2ismrmrd"), ("a.sin", "philips_to_ismrmrd"), ("b.PAR", "dcm2niix"), ("fid", "bruker_to")]
    {
        fs::write(folder.path(name), samples()).unwrap();
        assert_named(&folder, name, &["by its name may be", converter]);
    }
    fs::write(folder.path("c.raw"), samples()).unwrap();
    assert_named(&folder, "c.raw", &["raw data if given their shape"]);
}

#[test]
fn what_larmor_reads_is_read_beside_any_companions() {
    let folder = Folder::new();
    let ramp = NDArray::from_fn([4, 4], |index| larmor::Complex32::new(index[0] as f32, index[1] as f32)).unwrap();
    folder.save("ramp.npy", &ramp);
    for name in ["scan.lab", "image4x4_frame00.lab", "acqp"] {
        fs::write(folder.path(name), samples()).unwrap();
    }
    folder.save("scan.raw", &ramp);
    folder.succeeds("convert scan.raw out.npy --shape 4,4 --raw-type c32");
    folder.assert_files_close("out.npy", "ramp.npy", 0.0, "raw data with a shape");

    folder.save("image4x4_frame00.raw", &ramp);
    assert!(folder.output_of("info image4x4_frame00.raw").contains("OpenCLIPER images"));

    fs::copy(folder.path("ramp.npy"), folder.path("fid")).unwrap();
    folder.assert_files_close("fid", "ramp.npy", 0.0, "a .npy with Bruker's name");
}

#[cfg(feature = "hdf5")]
#[test]
fn a_foreign_hdf5_file_is_named_and_its_arrays_are_still_read() {
    let cases = [
        ("archive.h5", "ArchiveMetaData/ArchivedFiles.xml", ["GE ScanArchive", "ge2ismrmrd"]),
        ("ScanArchive_MR1_20240101.h5", "Header/text", ["GE ScanArchive", "ge2ismrmrd"]),
        ("phantom.h5", "Mrd/$yardl_schema", ["MRD v2", "mrd_hdf5_to_stream"]),
    ];
    let packet = NDArray::from_fn([4, 4], |index| (4 * index[0] + index[1]) as u8).unwrap();
    for (name, mark, parts) in cases {
        let folder = Folder::new();
        let mut writer = larmor::io::Writer::create(folder.path(name)).unwrap();
        writer.write_text(mark, &["text"]).unwrap();
        writer.write("Data/0", &packet).unwrap();
        writer.finish().unwrap();
        // Its only array is not taken for k-space.
        folder.fails(&format!("recon {name} out.nii --device cpu"), 1, &parts);

        let mut writer = larmor::io::Writer::append(folder.path(name)).unwrap();
        writer.write("Data/1", &packet).unwrap();
        writer.finish().unwrap();
        assert_refused(ScanFile::open(folder.path(name)), &parts);
        for command in &COMMANDS[1..] {
            folder.fails(&command.replace("IN", name), 1, &parts);
        }

        let (listing, said) = folder.succeeds(&format!("info {name}"));
        assert!(listing.contains("/Data/1") && said.contains(parts[0]), "{listing}{said}");
        assert!(folder.messages_of(&format!("convert {name} all.npz")).contains(parts[0]));
        assert_eq!(folder.messages_of(&format!("convert {name}:Data/1 one.npy")), "");
        assert_eq!(folder.load::<u8>("one.npy").to_vec().unwrap(), packet.to_vec().unwrap());
    }

    let folder = Folder::new();
    folder.save("ScanArchive_kspace.h5", &NDArray::full([4, 4], 1f32).unwrap());
    assert!(!folder.messages_of("recon ScanArchive_kspace.h5 out.npy --device cpu").contains("GE"));
}
