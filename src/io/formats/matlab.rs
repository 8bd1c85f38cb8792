//! MATLAB's conventions, which MAT files of versions 5 to 7.3 share: the header, numeric classes, shapes and names.

use crate::DType;
use crate::io::common::{FileResult, MatVersion, refuse};

pub(super) const HEADER_BYTES: usize = 128;
const MOST_NAME_CHARACTERS: usize = 63;

/// A numeric class of MATLAB's.
#[derive(Clone, Copy)]
pub(super) struct NumericClass {
    pub dtype: DType,
    #[cfg_attr(not(feature = "hdf5"), expect(dead_code, reason = "only version 7.3 stores the name"))]
    pub name: &'static str,
    /// The class's number in an array's flags, up to version 7.
    pub number: u32,
    /// The number of its type in a data element's tag, up to version 7.
    pub data_type: u32,
}

pub(super) const CLASSES: [NumericClass; 10] = [
    NumericClass { dtype: DType::F64, name: "double", number: 6, data_type: 9 },
    NumericClass { dtype: DType::F32, name: "single", number: 7, data_type: 7 },
    NumericClass { dtype: DType::I8, name: "int8", number: 8, data_type: 1 },
    NumericClass { dtype: DType::U8, name: "uint8", number: 9, data_type: 2 },
    NumericClass { dtype: DType::I16, name: "int16", number: 10, data_type: 3 },
    NumericClass { dtype: DType::U16, name: "uint16", number: 11, data_type: 4 },
    NumericClass { dtype: DType::I32, name: "int32", number: 12, data_type: 5 },
    NumericClass { dtype: DType::U32, name: "uint32", number: 13, data_type: 6 },
    NumericClass { dtype: DType::I64, name: "int64", number: 14, data_type: 12 },
    NumericClass { dtype: DType::U64, name: "uint64", number: 15, data_type: 13 },
];

/// The class of an array of `dtype`. A complex array has that of its parts.
pub(super) fn class_of(dtype: DType) -> NumericClass {
    CLASSES.into_iter().find(|class| class.dtype == dtype.real()).expect("every type has a class")
}

/// Whether `head` starts with a header, which ends with a version and two letters that show the byte order.
pub(super) fn has_header(head: &[u8]) -> bool {
    matches!(head.get(HEADER_BYTES - 4..HEADER_BYTES), Some([0, 1 | 2, b'I', b'M'] | [1 | 2, 0, b'M', b'I']))
}

/// Whether a complete `header` is that of version 7.3.
pub(super) fn is_version_7_3(header: &[u8]) -> bool {
    header[HEADER_BYTES - 4..HEADER_BYTES].contains(&2)
}

/// The header of a little-endian file of `version`.
pub(super) fn header(version: MatVersion) -> Vec<u8> {
    let is_7_3 = version == MatVersion::V7_3;
    let text = if is_7_3 {
        "MATLAB 7.3 MAT-file, Platform: larmor, HDF5 schema 1.00 ."
    } else {
        "MATLAB 5.0 MAT-file, Platform: larmor"
    };
    let number = if is_7_3 { 2 } else { 1 };
    [format!("{text:116}").as_bytes(), &[0; 8], &[0, number], b"IM"].concat()
}

/// `shape` with the two axes that MATLAB's arrays have at least. A vector becomes a column.
pub(super) fn matrix_shape(shape: &[usize]) -> Vec<usize> {
    let mut shape = shape.to_vec();
    shape.resize(shape.len().max(2), 1);
    shape
}

/// The name of element `index` of a cell array, counted from 0, such as `cell{2}`.
pub(super) fn cell_name(container: &str, index: usize) -> String {
    format!("{container}{{{}}}", index + 1)
}

/// The name of `field` in struct `index` of `count`, counted from 0, such as `struct.field` or `structs(2).field`.
pub(super) fn field_name(container: &str, index: usize, count: usize, field: &str) -> String {
    if count == 1 { format!("{container}.{field}") } else { format!("{container}({}).{field}", index + 1) }
}

/// Refuses a name that MATLAB would not take for a variable.
pub(super) fn check_name(name: &str) -> FileResult<()> {
    let is_word = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_word || !name.starts_with(|c: char| c.is_ascii_alphabetic()) || name.len() > MOST_NAME_CHARACTERS {
        refuse!(
            "'{}' is no name for a MATLAB variable, which is a letter and then up to 62 letters, digits or underscores",
            name.escape_debug()
        );
    }
    Ok(())
}
