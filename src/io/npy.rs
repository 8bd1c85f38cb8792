//! NumPy's `.npy`, versions 1 to 3: a Python dictionary that describes the array, and then its elements.

use std::io::Read;
use std::path::Path;

use super::decode::{Encoding, Number, Stored};
use super::drafts::Draft;
use super::encode::begin_packed;
use super::fault::{Fault, Parsed, refuse};
use super::packed::Packed;
use super::reader::Listing;
use super::section::Section;
use super::sink::{Destination, Head};
use super::source::Source;
use crate::{DType, Order};

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";
const MOST_HEADER_BYTES: usize = 1 << 20;
/// NumPy's own limit.
const MOST_AXES: u64 = 64;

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

pub(super) fn list(mut file: Section) -> Parsed<Listing> {
    let header = read_header(&mut file)?;
    let order = match value_of(&header, "fortran_order")? {
        value if value.starts_with("True") => Order::ColumnMajor,
        value if value.starts_with("False") => Order::RowMajor,
        _ => return Err(damaged("fortran_order")),
    };
    let stored = parse_type(value_of(&header, "descr")?)?;
    let shape = parse_shape(value_of(&header, "shape")?).ok_or_else(|| damaged("shape"))?;
    // NumPy lets further arrays follow the first.
    Packed::new(Source::plain(file), 0, stored, &shape, order)?.list(order, true)
}

fn read_header(file: &mut Section) -> Parsed<String> {
    let mut start = [0; 8];
    file.read_exact(&mut start)?;
    let mut length = [0; 4];
    match start[6] {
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

fn damaged(key: &str) -> Fault {
    Fault::Content(format!("the .npy header is damaged: it has no valid '{key}'"))
}

/// The header from the value of `key` on.
fn value_of<'a>(header: &'a str, key: &str) -> Parsed<&'a str> {
    let after_key = header.split_once(&format!("'{key}'")).and_then(|(_, rest)| rest.trim_start().strip_prefix(':'));
    after_key.map(str::trim_start).ok_or_else(|| damaged(key))
}

fn parse_type(value: &str) -> Parsed<Stored> {
    if value.starts_with('[') {
        refuse!("it holds records with named fields, not plain numbers");
    }
    let (description, _) =
        value.strip_prefix('\'').and_then(|rest| rest.split_once('\'')).ok_or_else(|| damaged("descr"))?;
    let code = description.strip_prefix(['<', '>', '|', '=']).unwrap_or(description);
    let (number, is_complex) = match (code, CODES.iter().find(|(known, _)| *known == code)) {
        (_, Some((_, dtype))) => (Number::Plain(dtype.real()), dtype.is_complex()),
        ("b1" | "?", _) => (Number::Plain(DType::U8), false),
        ("f2", _) => (Number::Half, false),
        _ if code.starts_with('O') => refuse!("it holds pickled Python objects, which are never loaded"),
        _ => refuse!("its element type '{}' is not one that larmor has", description.escape_debug()),
    };
    Ok(Stored { encoding: Encoding { number, big_endian: description.starts_with('>') }, is_complex })
}

fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let lengths = value.strip_prefix('(')?.split_once(')')?.0.trim();
    // Python 2 wrote an L after long integers.
    lengths.split_terminator(',').map(|len| len.trim().trim_end_matches('L').parse().ok()).collect()
}

pub(super) fn begin(path: &Path, head: &Head) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let (shape, order) = (&head.shape, head.options.order.unwrap_or(head.order));
    crate::error::check_limit("the number of axes in a .npy file", shape.len() as u64, MOST_AXES)?;
    let is_fortran = if order == Order::ColumnMajor { "True" } else { "False" };
    let (code, _) = CODES.iter().find(|(_, dtype)| *dtype == head.dtype).expect("every type has a code");
    let byte_order = if head.dtype.size() == 1 { '|' } else { '<' };
    let lengths = shape.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let comma = if shape.len() == 1 { "," } else { "" };
    let dictionary =
        format!("{{'descr': '{byte_order}{code}', 'fortran_order': {is_fortran}, 'shape': ({lengths}{comma}), }}");
    // The data start at a multiple of 64 bytes, after the magic string, the version and the header's length.
    let before = MAGIC.len() + 4;
    let text =
        format!("{dictionary:width$}\n", width = (before + dictionary.len() + 1).next_multiple_of(64) - before - 1);
    let header = [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat();
    begin_packed(path, &header, head, order, Stored::new(head.dtype, false))
}
