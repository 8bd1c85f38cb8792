//! BART's pair: a text `.hdr` with the shape, and a `.cfl` of column-major, single-precision complex numbers.

use std::path::{Path, PathBuf};

use super::nifti;
use crate::io::atomic::Draft;
use crate::io::bytes::{ByteSource, Section, StoredType};
use crate::io::common::{Fault, FileResult, partner, refuse};
use crate::io::interface::{
    Description, DraftedArray, Evidence, ExtraBytes, InputFile, Listing, NewArray, Packed, Recogniser, Writing,
    begin_packed,
};
use crate::{DType, Order};

/// This format's entry in the table of formats.
pub(super) const DESCRIPTION: Description = Description {
    name: "BART",
    recognisers: &[
        Recogniser {
            evidence: Evidence::FileName,
            matches: |file| Ok(file.extension == "cfl"),
            list: |data| list(&partner(data.path, "hdr")),
        },
        Recogniser { evidence: Evidence::PlausibleContent, matches: is_header, list: |header| list(header.path) },
    ],
    extensions: &["cfl", "hdr"],
    writing: Writing::OneArray(begin),
    files_read,
    files_written: |path| vec![partner(path, "cfl"), partner(path, "hdr")],
    ..Description::BASIC
};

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

/// Whether `file` has the heading or the name of a header.
fn is_header(file: &InputFile) -> FileResult<bool> {
    Ok(line_under(&text_of(&file.head), "Dimensions").is_some() || file.extension == "hdr")
}

/// Decodes a header. Editors on Windows add a byte-order mark, and PowerShell writes UTF-16.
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
fn line_under<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut lines = text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty());
    lines.find(|line| line.strip_prefix('#').is_some_and(|heading| heading.trim().eq_ignore_ascii_case(name)))?;
    lines.next()
}

/// The numbers of a bare header, which is OpenCLIPER's: one line of five or six numbers, the last of them 1.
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

/// Lists the pair whose header is at `path`. A fault names the one of the two files that has it.
fn list(path: &Path) -> FileResult<Listing> {
    let header = read_header(path).map_err(|fault| Fault::Complete(fault.at(path)))?;
    list_data(&header).map_err(|fault| Fault::Complete(fault.at(&header.data_path)))
}

fn list_data(header: &Header) -> FileResult<Listing> {
    let source = ByteSource::plain(Section::open(&header.data_path)?);
    let data = Packed::new(source, 0, StoredType::little_endian(DType::C32), &header.shape, Order::ColumnMajor)?;
    data.list(Order::ColumnMajor, ExtraBytes::Refused)
}

/// The header and the data file of the pair that `path` names.
fn files_read(path: &Path) -> Vec<PathBuf> {
    let header_path = header_beside(path).unwrap_or_else(|| path.to_owned());
    match read_header(&header_path) {
        Ok(header) => vec![header_path, header.data_path],
        Err(_) => vec![header_path],
    }
}

/// What a `.hdr` file says.
struct Header {
    shape: Vec<usize>,
    data_path: PathBuf,
}

fn read_header(path: &Path) -> FileResult<Header> {
    let text = text_of(&Section::open(path)?.head(MOST_HEADER_BYTES)?);
    let mut shape = parse_lengths(&text)?;
    // An axis's position is its meaning, so only trailing ones can go.
    while shape.len() > 1 && shape.last() == Some(&1) {
        shape.pop();
    }
    let data_path = match line_under(&text, "Data").filter(|name| !name.starts_with('#')) {
        Some(name) => path.with_file_name("").join(name),
        None => partner(path, "cfl"),
    };
    Ok(Header { shape, data_path })
}

/// The length of every axis that the `text` of a header lists.
fn parse_lengths(text: &str) -> FileResult<Vec<usize>> {
    if let Some(line) = line_under(text, "Dimensions") {
        let Ok(lengths) = line.split_whitespace().map(str::parse).collect() else {
            refuse!("the dimensions '{:.80}' are not whole numbers", line.escape_debug().to_string());
        };
        return Ok(lengths);
    }
    let Some(lengths) = bare_lengths(text) else {
        refuse!("it is not a NIfTI header, nor a BART header: it has no '# Dimensions'");
    };
    // OpenCLIPER's images have 0 coils.
    Ok(lengths.into_iter().map(|len| len.max(1)).collect())
}

fn begin(path: &Path, array: &NewArray) -> FileResult<DraftedArray> {
    let shape = &array.shape;
    if shape.iter().skip(AXES).any(|&len| len != 1) {
        refuse!("shape {shape:?} has more than the {AXES} axes that BART reads");
    }
    let header_path = partner(path, "hdr");
    if is_nifti_header(&header_path) {
        refuse!("its header would replace that of a NIfTI or Analyze image; use another name");
    }

    let lengths: String = (0..AXES).map(|axis| format!("{} ", shape.get(axis).unwrap_or(&1))).collect();
    let header = Draft::with_content(&header_path, format!("# Dimensions\n{lengths}\n").as_bytes())?;
    let stored = StoredType::little_endian(DType::C32);
    let mut drafted = begin_packed(&partner(path, "cfl"), &[], array, Order::ColumnMajor, stored)?;
    // The header appears last, so a new pair is complete once it has one.
    drafted.drafts.push(header);
    Ok(drafted)
}

/// Whether `path` is the header of a NIfTI or Analyze pair, which has the same extension as BART's.
fn is_nifti_header(path: &Path) -> bool {
    let Ok(file) = Section::open(path) else { return false };
    file.head(4).is_ok_and(|head| nifti::has_header(&head))
}
