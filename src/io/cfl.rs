//! BART's pair: a text `.hdr` with the shape, and a `.cfl` of column-major, single-precision complex numbers.

use std::path::{Path, PathBuf};

use super::decode::Stored;
use super::drafts::Draft;
use super::encode::begin_packed;
use super::fault::{Fault, Parsed, refuse};
use super::format::partner;
use super::packed::Packed;
use super::reader::Listing;
use super::section::Section;
use super::sink::{Destination, Head};
use super::source::Source;
use crate::{DType, Order};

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

/// OpenCLIPER's header is one line of five or six numbers, the last of them 1.
fn bare_lengths(text: &str) -> Option<Vec<usize>> {
    let lengths: Vec<usize> = text.split_whitespace().map(str::parse).collect::<Result<_, _>>().ok()?;
    matches!(lengths[..], [_, _, _, _, 1] | [_, _, _, _, _, 1]).then_some(lengths)
}

/// The stem of the pair that `path` names and the numbers of its header, if that is OpenCLIPER's.
pub(crate) fn bare_header(path: &Path) -> Option<(PathBuf, Vec<usize>)> {
    let header = header_beside(path)?;
    let lengths = bare_lengths(&text_of(&Section::open(&header).ok()?.head(MOST_HEADER_BYTES).ok()?))?;
    Some((header.with_extension(""), lengths))
}

pub(super) fn list(header: &Path) -> Parsed<Listing> {
    let (shape, data_path) = read_header(header).map_err(|fault| Fault::Complete(fault.at(header)))?;
    let (stored, order) = (Stored::new(DType::C32, false), Order::ColumnMajor);
    Section::open(&data_path)
        .and_then(|data| Packed::new(Source::plain(data), 0, stored, &shape, order)?.list(order, false))
        .map_err(|fault| Fault::Complete(fault.at(&data_path)))
}

/// The header and the data file of the pair that `path` names.
pub(super) fn files(path: &Path) -> Vec<PathBuf> {
    let header = header_beside(path).unwrap_or_else(|| path.to_owned());
    match read_header(&header) {
        Ok((_, data)) => vec![header, data],
        Err(_) => vec![header],
    }
}

/// The shape, and the path of the data file.
fn read_header(path: &Path) -> Parsed<(Vec<usize>, PathBuf)> {
    let text = text_of(&Section::open(path)?.head(MOST_HEADER_BYTES)?);
    let mut shape = match (section(&text, "Dimensions"), bare_lengths(&text)) {
        (Some(line), _) => match line.split_whitespace().map(str::parse).collect::<Result<Vec<usize>, _>>() {
            Ok(shape) => shape,
            Err(_) => refuse!("the dimensions '{:.80}' are not whole numbers", line.escape_debug().to_string()),
        },
        // Its images have 0 coils.
        (None, Some(lengths)) => lengths.into_iter().map(|len| len.max(1)).collect(),
        (None, None) => refuse!("it is not a NIfTI header, nor a BART header: it has no '# Dimensions'"),
    };
    // An axis's position is its meaning, so only trailing ones can go.
    while shape.len() > 1 && shape.last() == Some(&1) {
        shape.pop();
    }
    let data = match section(&text, "Data").filter(|name| !name.starts_with('#')) {
        Some(name) => path.with_file_name("").join(name),
        None => partner(path, "cfl"),
    };
    Ok((shape, data))
}

pub(super) fn begin(path: &Path, head: &Head) -> Parsed<(Order, Destination, Vec<Draft>)> {
    let shape = &head.shape;
    if shape.iter().skip(AXES).any(|&len| len != 1) {
        refuse!("shape {shape:?} has more than the {AXES} axes that BART reads");
    }
    if Section::open(&partner(path, "hdr"))
        .is_ok_and(|earlier| earlier.head(4).is_ok_and(|head| super::nifti::has_header(&head)))
    {
        refuse!("its header would replace that of a NIfTI or Analyze image; use another name");
    }
    let lengths: String = (0..AXES).map(|axis| format!("{} ", shape.get(axis).unwrap_or(&1))).collect();
    let header = Draft::with_content(&partner(path, "hdr"), format!("# Dimensions\n{lengths}\n").as_bytes())?;
    let (order, destination, mut drafts) =
        begin_packed(&partner(path, "cfl"), &[], head, Order::ColumnMajor, Stored::new(DType::C32, false))?;
    // The header appears last, so a new pair is complete once it has one.
    drafts.push(header);
    Ok((order, destination, drafts))
}
