//! MATLAB's `.mat`: version 4, versions 5 to 7 with tagged elements that may be deflated, and 7.3, which is HDF5.

mod elements;
mod read;
mod variables;
mod version4;
mod write;

use std::path::Path;

pub(super) use self::version4::{is_version_4, list as list_version_4};
use super::fault::{Parsed, refuse};
use super::reader::Listing;
use super::section::Section;
use super::sink::{Head, Sink};
use super::{Limits, MatVersion, hdf5};
use crate::DType;

const HEADER_BYTES: usize = 128;
const MOST_NAME_CHARACTERS: usize = 63;

/// Each numeric class with its name, its number in an array's flags, and its number in a data element's tag.
pub(super) const CLASSES: [(DType, &str, u32, u32); 10] = [
    (DType::F64, "double", 6, 9),
    (DType::F32, "single", 7, 7),
    (DType::I8, "int8", 8, 1),
    (DType::U8, "uint8", 9, 2),
    (DType::I16, "int16", 10, 3),
    (DType::U16, "uint16", 11, 4),
    (DType::I32, "int32", 12, 5),
    (DType::U32, "uint32", 13, 6),
    (DType::I64, "int64", 14, 12),
    (DType::U64, "uint64", 15, 13),
];

pub(super) fn class_of(dtype: DType) -> (DType, &'static str, u32, u32) {
    CLASSES.into_iter().find(|class| class.0 == dtype.real()).expect("every type has a class")
}

/// The header ends with a version, and two letters that show the byte order.
pub(super) fn has_header(head: &[u8]) -> bool {
    matches!(head.get(HEADER_BYTES - 4..HEADER_BYTES), Some([0, 1 | 2, b'I', b'M'] | [1 | 2, 0, b'M', b'I']))
}

fn is_version_7_3(header: &[u8]) -> bool {
    header[HEADER_BYTES - 4..HEADER_BYTES].contains(&2)
}

/// That of a little-endian file.
pub(super) fn header(version: MatVersion) -> Vec<u8> {
    let (text, number) = match version {
        MatVersion::V7_3 => ("MATLAB 7.3 MAT-file, Platform: larmor, HDF5 schema 1.00 .", 2),
        _ => ("MATLAB 5.0 MAT-file, Platform: larmor", 1),
    };
    [format!("{text:116}").as_bytes(), &[0; 8], &[0, number], b"IM"].concat()
}

pub(super) fn list(path: &Path, whole: Section, limits: &Limits) -> Parsed<Listing> {
    if is_version_7_3(&whole.head(HEADER_BYTES as u64)?) {
        hdf5::list_mat(path, whole, limits)
    } else {
        read::list(whole, limits)
    }
}

/// MATLAB's arrays have at least two axes, and a vector becomes a column.
pub(super) fn matrix_shape(shape: &[usize]) -> Vec<usize> {
    [shape, &[1, 1][shape.len().min(2)..]].concat()
}

/// What `struct.field`, `cell{2}` and `structs(2).field` start with.
pub(super) fn element_name(container: &str, number: usize, count: usize, field: Option<&str>) -> String {
    match field {
        None => format!("{container}{{{number}}}"),
        Some(field) if count == 1 => format!("{container}.{field}"),
        Some(field) => format!("{container}({number}).{field}"),
    }
}

pub(super) fn check_name(name: &str) -> Parsed<()> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > MOST_NAME_CHARACTERS {
        refuse!(
            "'{}' is no name for a MATLAB variable, which is a letter and then up to 62 letters, digits or underscores",
            name.escape_debug()
        );
    }
    Ok(())
}

/// A file that is written, whose first array is `first`.
pub(super) fn sink(
    path: &Path,
    keeps_others: bool,
    version: Option<MatVersion>,
    first: Option<&Head>,
) -> Parsed<Box<dyn Sink>> {
    let earlier =
        (keeps_others && path.exists()).then(|| Section::open(path)).transpose()?.filter(|earlier| earlier.len() > 0);
    let is_hdf5 = match &earlier {
        Some(earlier) => {
            let head = earlier.head(HEADER_BYTES as u64)?;
            if !has_header(&head) {
                refuse!("it is not a MAT file of version 5 or later, so nothing can be added to it");
            }
            if version.is_some_and(|version| (version == MatVersion::V7_3) != is_version_7_3(&head)) {
                refuse!(
                    "an array that is added to it must have its version, {}",
                    if is_version_7_3(&head) { "7.3" } else { "5 or 7" }
                );
            }
            is_version_7_3(&head)
        }
        None => version.map_or(first.is_some_and(write::needs_version_7_3), |version| version == MatVersion::V7_3),
    };
    match is_hdf5 {
        true => hdf5::mat_sink(path, earlier.is_some()),
        false => Ok(Box::new(write::MatSink::new(path, earlier, version)?)),
    }
}
