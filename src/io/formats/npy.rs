//! NumPy's `.npy`, versions 1 to 3: a Python dictionary that describes the array, and then its elements.

use std::io::Read;
use std::path::Path;

use crate::io::bytes::{ByteSource, StoredType};
use crate::io::common::{Fault, FileResult, refuse};
use crate::io::interface::{
    Description, DraftedArray, Evidence, ExtraBytes, InputFile, Listing, NewArray, Packed, Recogniser, Setting,
    Writing, begin_packed,
};
use crate::{DType, Order};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "NumPy",
    recognisers: &[Recogniser {
        evidence: Evidence::Signature,
        matches: |file| Ok(file.head.starts_with(MAGIC)),
        list,
    }],
    extensions: &["npy"],
    writing: Writing::OneArray(begin),
    settings: &[Setting::MemoryOrder],
    ..Description::BASIC
};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
/// The elements start at a multiple of this many bytes.
const ALIGNMENT: usize = 64;
const MOST_HEADER_BYTES: usize = 1 << 20;
/// NumPy's own limit.
const MOST_AXES: u64 = 64;

/// NumPy's code for each element type.
const CODES: [(&str, DType); 12] = [
    ("u1", DType::U8),
    ("i1", DType::I8),
    ("u2", DType::U16),
    ("i2", DType::I16),
    ("u4", DType::U32),
    ("i4", DType::I32),
    ("u8", DType::U64),
    ("i8", DType::I64),
    ("f4", DType::F32),
    ("f8", DType::F64),
    ("c8", DType::C32),
    ("c16", DType::C64),
];

/// What a header says of its array.
pub(super) struct Header {
    pub elements: Elements,
    pub shape: Vec<usize>,
    pub order: Order,
    /// The elements' type as NumPy spells it, such as `<f4`. It is empty for records.
    pub code: String,
}

/// What the elements of an array are.
#[derive(Clone, Copy)]
pub(super) enum Elements {
    Numbers(StoredType),
    /// Strings of up to `width` Unicode characters, each of which takes four bytes.
    Unicode {
        width: usize,
        big_endian: bool,
    },
    /// Strings of up to `width` bytes.
    Bytes {
        width: usize,
    },
    Pickles,
    Records,
    /// Anything else, by kind.
    Other(&'static str),
}

impl Header {
    /// Reads a header, and leaves `file` at the first element.
    pub fn read(file: &mut dyn Read) -> FileResult<Self> {
        let dictionary = read_dictionary(file)?;
        let order = match value_of(&dictionary, "fortran_order")? {
            value if value.starts_with("True") => Order::ColumnMajor,
            value if value.starts_with("False") => Order::RowMajor,
            _ => return Err(damaged("fortran_order")),
        };
        let shape = parse_shape(value_of(&dictionary, "shape")?).ok_or_else(|| damaged("shape"))?;

        let description = value_of(&dictionary, "descr")?;
        if description.starts_with('[') {
            return Ok(Self { elements: Elements::Records, shape, order, code: String::new() });
        }
        let quoted = description.strip_prefix('\'').and_then(|rest| rest.split_once('\''));
        let (code, _) = quoted.ok_or_else(|| damaged("descr"))?;
        Ok(Self { elements: parse_type(code), shape, order, code: code.to_owned() })
    }
}

fn list(file: InputFile) -> FileResult<Listing> {
    let mut file = file.whole;
    let Header { elements, shape, order, code } = Header::read(&mut file)?;
    let stored = match elements {
        Elements::Numbers(stored) => stored,
        Elements::Records => refuse!("it holds records with named fields, not plain numbers"),
        Elements::Pickles => refuse!("it holds pickled Python objects, which are never loaded"),
        _ => refuse!("its element type '{}' is not one that larmor has", code.escape_debug()),
    };
    // NumPy lets further arrays follow the first.
    Packed::new(ByteSource::plain(file), 0, stored, &shape, order)?.list(order, ExtraBytes::Allowed)
}

/// Reads the dictionary, with all its quotes made single ones, and leaves `file` at the first element.
fn read_dictionary(file: &mut dyn Read) -> FileResult<String> {
    let mut start = [0; 8];
    file.read_exact(&mut start)?;
    let mut length = [0; 4];
    // The major version follows the magic string, and decides the width of the header's length.
    match start[MAGIC.len()] {
        1 => file.read_exact(&mut length[..2])?,
        2 | 3 => file.read_exact(&mut length)?,
        version => refuse!("version {version} of the .npy format is not known"),
    }
    let length = u32::from_le_bytes(length) as usize;
    if length > MOST_HEADER_BYTES {
        refuse!("the .npy header claims {length} bytes, above the limit of {MOST_HEADER_BYTES}");
    }
    let mut header = vec![0; length];
    file.read_exact(&mut header)?;
    Ok(String::from_utf8_lossy(&header).replace('"', "'"))
}

/// The fault of a header whose `key` is missing or makes no sense.
fn damaged(key: &str) -> Fault {
    Fault::Content(format!("the .npy header is damaged: it has no valid '{key}'"))
}

/// The text of the header from the value of `key` on.
fn value_of<'a>(header: &'a str, key: &str) -> FileResult<&'a str> {
    // A record's field may have the name of a key, but has no colon after it.
    let quoted = format!("'{key}'");
    let mut mentions = header.match_indices(&quoted).map(|(start, _)| header[start + quoted.len()..].trim_start());
    mentions.find_map(|rest| rest.strip_prefix(':')).map(str::trim_start).ok_or_else(|| damaged(key))
}

/// Parses the value of `descr`, such as `<f4`.
fn parse_type(description: &str) -> Elements {
    let big_endian = description.starts_with('>');
    let code = description.strip_prefix(['<', '>', '|', '=']).unwrap_or(description);
    if let Some(&(_, dtype)) = CODES.iter().find(|(known, _)| *known == code) {
        return Elements::Numbers(StoredType::new(dtype, big_endian));
    }

    let (letter, size) = code.split_at_checked(1).unwrap_or_default();
    match (letter, size.parse::<usize>()) {
        ("b", Ok(1)) | ("?", _) => Elements::Numbers(StoredType::new(DType::U8, big_endian)),
        ("f", Ok(2)) => Elements::Numbers(StoredType::half(big_endian)),
        ("U", Ok(width)) => Elements::Unicode { width, big_endian },
        ("S", Ok(width)) => Elements::Bytes { width },
        ("O", _) => Elements::Pickles,
        ("M" | "m", _) => Elements::Other("datetime"),
        ("f", Ok(12 | 16)) | ("c", Ok(24 | 32)) => Elements::Other("long double"),
        _ => Elements::Other("unknown"),
    }
}

/// Parses the value of `shape`, such as `(3, 4)`.
fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let lengths = value.strip_prefix('(')?.split_once(')')?.0.trim();
    // Python 2 wrote an L after long integers.
    lengths.split_terminator(',').map(|len| len.trim().trim_end_matches('L').parse().ok()).collect()
}

fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let order = array.options.order.unwrap_or(array.order);
    begin_packed(path, &header_of_array(array, order)?, array, order, StoredType::little_endian(array.dtype))
}

/// The header of `array`, stored in `order` and little-endian.
pub(super) fn header_of_array(array: &NewArray, order: Order) -> FileResult<Vec<u8>> {
    crate::error::check_limit("the number of axes in a .npy file", array.shape.len() as u64, MOST_AXES)?;
    let (code, _) = CODES.iter().find(|(_, dtype)| *dtype == array.dtype).expect("every type has a code");
    let byte_order = if array.dtype.size() == 1 { '|' } else { '<' };
    Ok(header(&format!("{byte_order}{code}"), &array.shape, order))
}

/// The header of an array whose elements have the type `code`, such as `<f4`.
pub(super) fn header(code: &str, shape: &[usize], order: Order) -> Vec<u8> {
    let is_fortran = if order == Order::ColumnMajor { "True" } else { "False" };
    let lengths = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let comma = if shape.len() == 1 { "," } else { "" };
    header_around(&format!("{{'descr': '{code}', 'fortran_order': {is_fortran}, 'shape': ({lengths}{comma}), }}"))
}

/// A header of version 1.0: the magic string, two bytes each for the version and the length, and the padded `dictionary`.
fn header_around(dictionary: &str) -> Vec<u8> {
    let before = MAGIC.len() + 4;
    let total = (before + dictionary.len() + 1).next_multiple_of(ALIGNMENT);
    let text = format!("{dictionary:width$}\n", width = total - before - 1);
    [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
}
