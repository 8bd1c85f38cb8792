//! Naming *foreign* files: those of scanners and programs whose formats larmor does not read. Each comes with its converter.

use std::path::Path;

use crate::DType;
use crate::io::common::{Content, Entry, extension_of, folder_of};

const GE_P_FILE: &str = "a GE P-file; convert it to ISMRMRD with ge2ismrmrd, from ge_to_ismrmrd";
const GE_SCAN_ARCHIVE: &str = "a GE ScanArchive; convert it to ISMRMRD with ge2ismrmrd, from ge_to_ismrmrd";
const PHILIPS_RAW: &str =
    "part of Philips raw data (.raw, .lab and .sin); convert them to ISMRMRD with philips_to_ismrmrd";
const PHILIPS_LIST: &str =
    "part of Philips raw data (.data and .list); convert them to ISMRMRD with Python's philips_ismrmrd";
const PHILIPS_IMAGES: &str = "part of Philips images (.par and .rec); convert them to NIfTI with dcm2niix";
const BRUKER_RAW: &str = "part of Bruker raw data; convert their folder to ISMRMRD with bruker_to_ismrmrd";
const BRUKER_FOLDER: &str = "a folder of Bruker raw data; convert it to ISMRMRD with bruker_to_ismrmrd";
const BRUKER_IMAGES: &str = "a Bruker image (2dseq); convert its scan to NIfTI with brkraw or Bru2Nii";
const MRD_BINARY: &str = "MRD v2; convert it to ISMRMRD with mrd_to_ismrmrd and then ismrmrd_stream_to_hdf5";
const MRD_NDJSON: &str = "MRD v2 as NDJSON; copy it to binary with MRD's library, and convert that to ISMRMRD with \
                          mrd_to_ismrmrd and then ismrmrd_stream_to_hdf5";
const MRD_HDF5: &str =
    "MRD v2 as HDF5; convert it to ISMRMRD with mrd_hdf5_to_stream, mrd_to_ismrmrd and then ismrmrd_stream_to_hdf5";
const ISMRMRD_STREAM: &str = "an ISMRMRD stream; convert it to ISMRMRD's HDF5 file with ismrmrd_stream_to_hdf5";
const DICOM: &str = "a DICOM file, which larmor does not read; convert its folder to NIfTI with dcm2niix";
const PULSEQ: &str = "a Pulseq sequence; give it with --seq beside its scan, or convert it for its samples' positions";

/// Bytes at an offset from a file's start, and what a file that has them is.
struct Signature(usize, &'static [u8], &'static str);

const SIGNATURES: &[Signature] = &[
    // GE's logo moved with revision 26 of the header, and some scans leave the second form.
    Signature(34, b"GE_MED_NMR", GE_P_FILE),
    Signature(34, b"INVALIDNMR", GE_P_FILE),
    Signature(110, b"GE_MED_NMR", GE_P_FILE),
    Signature(110, b"INVALIDNMR", GE_P_FILE),
    Signature(0, b"##TITLE=Parameter List, ParaVision", BRUKER_RAW),
    // Yardl is the language that MRD v2 is defined in.
    Signature(0, b"yardl", MRD_BINARY),
    Signature(0, b"{\"yardl\"", MRD_NDJSON),
    Signature(128, b"DICM", DICOM),
    Signature(0, b"# Pulseq sequence file", PULSEQ),
];

/// Extensions whose files go together under one stem, and what each of them is.
struct FileSet(&'static [&'static str], &'static str);

const FILE_SETS: &[FileSet] = &[
    FileSet(&["raw", "lab", "sin"], PHILIPS_RAW),
    FileSet(&["data", "list"], PHILIPS_LIST),
    FileSet(&["par", "rec"], PHILIPS_IMAGES),
];

/// The parameters that lie beside Bruker's raw data, from ParaVision or from TopSpin.
const BRUKER_PARAMETERS: [&str; 2] = ["acqp", "acqus"];

/// What the file at `path`, which starts with `head`, is and what converts it. It is `None` unless the file is foreign.
pub(super) fn foreign_file(path: &Path, head: &[u8]) -> Option<&'static str> {
    let has = |offset: usize, bytes: &[u8]| head.get(offset..).is_some_and(|rest| rest.starts_with(bytes));
    for &Signature(offset, bytes, kind) in SIGNATURES {
        if has(offset, bytes) {
            return Some(kind);
        }
    }
    // A stream starts with the number of the message that is its header, and then that one's length.
    if has(0, &[3, 0]) && (has(6, b"<?xml") || has(6, b"<ismrmrdHeader")) {
        return Some(ISMRMRD_STREAM);
    }
    part_of_set(path).or_else(|| part_of_bruker_scan(path))
}

/// What the file at `path` may be, if only its name suggests that. Names that anyone may use, such as `scan.raw`, suggest nothing.
pub(super) fn foreign_by_name(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    match extension_of(path).as_deref() {
        Some("7") if name.starts_with('P') => Some(GE_P_FILE),
        Some("lab" | "sin") => Some(PHILIPS_RAW),
        Some("list") => Some(PHILIPS_LIST),
        Some("par" | "rec") => Some(PHILIPS_IMAGES),
        None if name == "fid" || name == "ser" => Some(BRUKER_RAW),
        _ => None,
    }
}

/// What the folder at `path` is and what converts it. It is `None` unless the folder is a foreign scan.
pub(super) fn foreign_folder(path: &Path) -> Option<&'static str> {
    has_bruker_parameters(path).then_some(BRUKER_FOLDER)
}

fn has_bruker_parameters(folder: &Path) -> bool {
    BRUKER_PARAMETERS.iter().any(|name| folder.join(name).is_file())
}

/// What the HDF5 file at `path`, which has `entries`, is and what converts it. It is `None` unless they make up a foreign scan.
pub(crate) fn foreign_hdf5(path: &Path, entries: &[Entry]) -> Option<&'static str> {
    if entries.iter().any(|entry| entry.name.ends_with("/$yardl_schema")) {
        return Some(MRD_HDF5);
    }
    // Users name their own results after an archive, but those have fractional numbers, and an archive has packets of bytes.
    let has_name = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"ScanArchive"));
    let is_fractional =
        |entry: &Entry| matches!(entry.content, Content::Numeric(DType::F32 | DType::F64 | DType::C32 | DType::C64));
    let has_index = entries.iter().any(|entry| entry.name.starts_with("/ArchiveMetaData/"));
    (has_index || (has_name && !entries.iter().any(is_fractional))).then_some(GE_SCAN_ARCHIVE)
}

/// What the file at `path` is, if it has an extension of one of the [`FILE_SETS`] and another of that set lies beside it.
fn part_of_set(path: &Path) -> Option<&'static str> {
    let own = extension_of(path)?;
    let FileSet(extensions, kind) =
        FILE_SETS.iter().find(|FileSet(extensions, _)| extensions.contains(&own.as_str()))?;
    let is_there =
        |other: &str| path.with_extension(other).is_file() || path.with_extension(other.to_uppercase()).is_file();
    extensions.iter().any(|&other| other != own && is_there(other)).then_some(kind)
}

/// What the file at `path` is, if it has one of Bruker's fixed names. A name that anyone may use counts only beside the parameters.
fn part_of_bruker_scan(path: &Path) -> Option<&'static str> {
    let name = path.file_name()?.to_str()?;
    match name {
        "2dseq" => Some(BRUKER_IMAGES),
        "fid" | "ser" | "traj" | "method" => has_bruker_parameters(folder_of(path)).then_some(BRUKER_RAW),
        _ => (BRUKER_PARAMETERS.contains(&name) || name.starts_with("rawdata.job")).then_some(BRUKER_RAW),
    }
}
