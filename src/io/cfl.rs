//! BART's pair: a text `.hdr` with the shape, and a `.cfl` of column-major, single-precision complex numbers.

use std::io::Read;
use std::path::{Path, PathBuf};

use super::Drafts;
use super::decode::{Encoding, Number};
use super::encode::write_elements;
use super::fault::{Parsed, refuse};
use super::file::Listing;
use super::packed::Packed;
use super::section::Section;
use crate::array::cast;
use crate::{ArrayRef, Complex32, Complex64, DType, Element, Error, Order, Result};

const MOST_HEADER_BYTES: u64 = 1 << 20;
/// BART's own limit.
const AXES: usize = 16;

/// The header of the pair that `path` would name: as either file, or as a stem that is not itself a file.
pub(super) fn header_beside(path: &Path) -> Option<PathBuf> {
    match path.extension().map(|extension| extension.to_ascii_lowercase()) {
        Some(extension) if extension == "hdr" => Some(path.to_owned()),
        Some(extension) if extension == "cfl" => Some(partner(path, "hdr")),
        _ if path.is_file() => None,
        _ => {
            let mut header = path.as_os_str().to_owned();
            header.push(".hdr");
            Some(header.into())
        }
    }
}

/// The other file of a pair, in the same letter case.
fn partner(path: &Path, extension: &str) -> PathBuf {
    let is_upper_case = path.extension().is_some_and(|own| own == "CFL" || own == "HDR");
    path.with_extension(if is_upper_case { extension.to_uppercase() } else { extension.to_owned() })
}

pub(super) fn is_header(head: &[u8]) -> bool {
    section(&text_of(head), "Dimensions").is_some()
}

/// Editors on Windows add a byte-order mark, and PowerShell writes UTF-16.
fn text_of(bytes: &[u8]) -> String {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16_lossy(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>())
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8_lossy(bytes).into_owned(),
    };
    text.trim_start_matches('\u{feff}').to_owned()
}

/// The first line that is not blank under the heading `# {name}`.
fn section<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    lines.find(|line| line.strip_prefix('#').is_some_and(|heading| heading.trim().eq_ignore_ascii_case(name)))?;
    lines.next()
}

pub(super) fn list(header: &Path) -> Result<Listing> {
    let (shape, data_name) = read_header(header).map_err(|fault| fault.at(header))?;
    let data_path = data_name.map_or_else(|| partner(header, "cfl"), |name| header.with_file_name("").join(name));
    let encoding = Encoding { number: Number::Plain(DType::F32), big_endian: false };
    Section::open(&data_path)
        .and_then(|data| Packed { data, encoding, is_complex: true, order: Order::ColumnMajor }.list(shape, false))
        .map_err(|fault| fault.at(&data_path))
}

/// The shape, and the name of the data file if the header gives one.
fn read_header(path: &Path) -> Parsed<(Vec<usize>, Option<String>)> {
    let mut bytes = Vec::new();
    Section::open(path)?.take(MOST_HEADER_BYTES).read_to_end(&mut bytes)?;
    let text = text_of(&bytes);
    let Some(line) = section(&text, "Dimensions") else { refuse!("it is not a BART header: it has no '# Dimensions'") };
    let Ok(mut shape) = line.split_whitespace().map(str::parse).collect::<Result<Vec<usize>, _>>() else {
        refuse!("the dimensions '{:.80}' are not whole numbers", line.escape_debug().to_string());
    };
    // An axis's position is its meaning, so only trailing ones can go.
    while shape.len() > 1 && shape.last() == Some(&1) {
        shape.pop();
    }
    Ok((shape, section(&text, "Data").filter(|name| !name.starts_with('#')).map(str::to_owned)))
}

pub(super) fn write<T: Element>(drafts: &mut Drafts, path: &Path, array: &ArrayRef<T>) -> Result<()> {
    let shape = array.shape();
    if shape.iter().skip(AXES).any(|&len| len != 1) {
        return Err(Error::file(path, format!("shape {shape:?} has more than the {AXES} axes that BART reads")));
    }
    let lengths: String = (0..AXES).map(|axis| format!("{} ", shape.get(axis).unwrap_or(&1))).collect();
    let host = array.host()?;
    let overflows =
        |&element: &T| cast::<T, Complex64>(element).is_finite() && !cast::<T, Complex32>(element).is_finite();
    if T::DTYPE.real() == DType::F64
        && let Some(element) = host.iter().find(overflows)
    {
        return Err(Error::file(
            path,
            format!("{:e} is beyond single precision; use .npy", cast::<T, Complex64>(element)),
        ));
    }
    drafts.write(&partner(path, "cfl"), |out| write_elements::<T, Complex32>(out, host, Order::ColumnMajor))?;
    drafts.write(&partner(path, "hdr"), |out| writeln!(out, "# Dimensions\n{lengths}"))
}
