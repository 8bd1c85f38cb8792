//! One DICOM file: its name, its bytes, and telling that larmor wrote it.

use std::fs;
use std::io::{BufReader, Seek, SeekFrom};
use std::path::Path;

use dicom_core::{PrimitiveValue, VR};
use dicom_dictionary_std::{tags, uids};
use dicom_object::{FileMetaTable, FileMetaTableBuilder};

use super::attributes::{Attributes, new_uid};
use super::identity::Part;

/// What tells larmor from other writers of DICOM. It was made from a random UUID, and must stay as it is.
const IMPLEMENTATION_UID: &str = "2.25.251351580658726688278910651294547575629";
const IMPLEMENTATION_NAME: &str = concat!("larmor ", env!("CARGO_PKG_VERSION"));
/// The unused bytes that a file starts with.
const PREAMBLE_BYTES: u64 = 128;
const PHASE_PREFIX: &str = "phase-";
const LEAST_DIGITS: usize = 4;

/// The name of the file with the instance `number`, of which there are `total` for each `part`. Names sort as the numbers do.
pub(super) fn name(part: Part, number: usize, total: usize) -> String {
    let prefix = if part == Part::Phase { PHASE_PREFIX } else { "" };
    let digits = total.to_string().len().max(LEAST_DIGITS);
    format!("{prefix}{number:0digits$}.dcm")
}

/// The bytes of the file that has `attributes`, the instance `number` and `pixels`, or else what went wrong.
pub(super) fn encode(mut attributes: Attributes, number: usize, pixels: Vec<u16>) -> Result<Vec<u8>, String> {
    attributes.put(tags::SOP_CLASS_UID, VR::UI, uids::MR_IMAGE_STORAGE);
    attributes.put(tags::SOP_INSTANCE_UID, VR::UI, new_uid());
    attributes.integer(tags::INSTANCE_NUMBER, number);
    attributes.put(tags::PIXEL_DATA, VR::OW, PrimitiveValue::U16(pixels.into()));

    let meta = FileMetaTableBuilder::new()
        .transfer_syntax(uids::EXPLICIT_VR_LITTLE_ENDIAN)
        .implementation_class_uid(IMPLEMENTATION_UID)
        .implementation_version_name(IMPLEMENTATION_NAME);
    let file = attributes.into_object().with_meta(meta).map_err(|error| error.to_string())?;
    let mut bytes = Vec::new();
    file.write_all(&mut bytes).map_err(|error| error.to_string())?;
    Ok(bytes)
}

/// Whether larmor wrote the file at `path`, and gave it that name. One that the user has renamed is meant to be kept.
pub(super) fn is_own(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let Some(stem) = name.strip_suffix(".dcm") else { return false };
    let number = stem.strip_prefix(PHASE_PREFIX).unwrap_or(stem);
    let is_number = number.len() >= LEAST_DIGITS && number.bytes().all(|byte| byte.is_ascii_digit());
    is_number && read_meta(path).is_some_and(|meta| meta.implementation_class_uid() == IMPLEMENTATION_UID)
}

/// The first group of attributes of the file at `path`, if that is DICOM.
fn read_meta(path: &Path) -> Option<FileMetaTable> {
    let mut file = fs::File::open(path).ok()?;
    file.seek(SeekFrom::Start(PREAMBLE_BYTES)).ok()?;
    FileMetaTable::from_reader(BufReader::new(file)).ok()
}
