//! NumPy's `.npy`, versions 1 to 3: a Python dictionary that describes the array, and then its elements.

use std::io::Read;
use std::path::Path;

use super::Drafts;
use super::decode::{Encoding, Number};
use super::encode::write_elements;
use super::fault::{Fault, Parsed, refuse};
use super::file::Listing;
use super::packed::Packed;
use super::section::Section;
use crate::{ArrayRef, DType, Element, Order, Result};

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
    let (encoding, is_complex) = parse_type(value_of(&header, "descr")?)?;
    let shape = parse_shape(value_of(&header, "shape")?).ok_or_else(|| damaged("shape"))?;
    // NumPy lets further arrays follow the first.
    Packed { data: file, encoding, is_complex, order }.list(shape, true)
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

fn parse_type(value: &str) -> Parsed<(Encoding, bool)> {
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
    Ok((Encoding { number, big_endian: description.starts_with('>') }, is_complex))
}

fn parse_shape(value: &str) -> Option<Vec<usize>> {
    let lengths = value.strip_prefix('(')?.split_once(')')?.0.trim();
    // Python 2 wrote an L after long integers.
    lengths.split_terminator(',').map(|len| len.trim().trim_end_matches('L').parse().ok()).collect()
}

pub(super) fn write<T: Element>(drafts: &mut Drafts, path: &Path, array: &ArrayRef<T>) -> Result<()> {
    crate::error::check_limit("the number of axes in a .npy file", array.rank() as u64, MOST_AXES)?;
    // Whichever is closer to the order in memory.
    let long_strides = || array.shape().iter().zip(array.strides()).filter(|(len, _)| **len > 1).map(|(_, s)| s.abs());
    let (order, is_fortran) = match long_strides().next() < long_strides().next_back() {
        true => (Order::ColumnMajor, "True"),
        false => (Order::RowMajor, "False"),
    };
    let (code, _) = CODES.iter().find(|(_, dtype)| *dtype == T::DTYPE).expect("every type has a code");
    let byte_order = if size_of::<T>() == 1 { '|' } else { '<' };
    let lengths = array.shape().iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
    let comma = if array.rank() == 1 { "," } else { "" };
    let dictionary =
        format!("{{'descr': '{byte_order}{code}', 'fortran_order': {is_fortran}, 'shape': ({lengths}{comma}), }}");
    // The data start at a multiple of 64 bytes, after the magic string, the version and the header's length.
    let before = MAGIC.len() + 4;
    let header =
        format!("{dictionary:width$}\n", width = (before + dictionary.len() + 1).next_multiple_of(64) - before - 1);

    let host = array.host()?;
    drafts.write(path, |out| {
        out.write_all(&[MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat())?;
        write_elements::<T, T>(out, host, order)
    })
}
