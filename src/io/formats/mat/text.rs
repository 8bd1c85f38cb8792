//! The data element that holds the codes of a `char` variable, in versions 5 to 7.

use super::elements::Tag;
use crate::DType;
use crate::io::common::{FileResult, refuse};
use crate::io::formats::matlab_text::{CharArray, Codes, TextSize, string_of};

// The data types that only text has.
const UTF8: u32 = 16;
const UTF16: u32 = 17;
const UTF32: u32 = 18;

/// A longer text without any bytes is taken to be damaged, so that a small file cannot ask for much memory.
const MOST_UNSTORED_BLANKS: usize = 1 << 12;

/// The strings of a variable of `size`, whose element has `tag` and `data`.
pub(super) fn decode(tag: Tag, data: &[u8], big_endian: bool, size: &TextSize) -> FileResult<Vec<String>> {
    let (codes, kind) = match tag.data_type {
        // Some writers store nothing for a string of blanks.
        _ if data.is_empty() && size.len() <= MOST_UNSTORED_BLANKS => (vec![b' '.into(); size.len()], Codes::Unicode),
        UTF8 if data.len() == size.len() => (numbers(data, 1, big_endian), Codes::Bytes),
        UTF8 => (recoded(&String::from_utf8_lossy(data), size.len()), Codes::Unicode),
        UTF16 => (numbers(data, 2, big_endian), Codes::Unicode),
        UTF32 => (numbers(data, 4, big_endian), Codes::Unicode),
        _ => match tag.encoding(big_endian)?.dtype() {
            DType::U8 | DType::I8 => (numbers(data, 1, big_endian), Codes::Bytes),
            DType::U16 | DType::I16 => (numbers(data, 2, big_endian), Codes::Unicode),
            other => refuse!("it is damaged: text is stored as {other}"),
        },
    };
    if codes.len() == size.len() {
        return Ok(size.strings(&codes, kind));
    }

    // Some writers count characters in the shape, and store some of them as two units.
    let codes = recoded(&string_of(&codes, kind), size.len());
    if codes.len() != size.len() {
        refuse!("it is damaged: text of {} characters has {} bytes", size.len(), data.len());
    }
    Ok(size.strings(&codes, Codes::Unicode))
}

/// The unsigned numbers in `data`, each of which takes `width` bytes.
fn numbers(data: &[u8], width: usize, big_endian: bool) -> Vec<u32> {
    let shift_in = |number: u32, &byte: &u8| (number << 8) | u32::from(byte);
    let number =
        |bytes: &[u8]| if big_endian { bytes.iter().fold(0, shift_in) } else { bytes.iter().rfold(0, shift_in) };
    data.chunks_exact(width).map(number).collect()
}

/// `text` as whole characters if there are `count` of them, and otherwise as units of UTF-16.
fn recoded(text: &str, count: usize) -> Vec<u32> {
    if text.chars().count() == count {
        text.chars().map(u32::from).collect()
    } else {
        text.encode_utf16().map(u32::from).collect()
    }
}

/// Text as an element holds it.
pub(super) struct EncodedText {
    pub shape: [usize; 2],
    pub data_type: u32,
    pub data: Vec<u8>,
}

/// Encodes `strings` with one code for each character, since SciPy refuses a whole file if a character in it takes two.
pub(super) fn encode(strings: &[String]) -> EncodedText {
    let CharArray { shape, codes } = CharArray::new(strings, |string| string.chars().map(u32::from).collect());
    let (data_type, width) = if codes.iter().all(|&code| code <= u16::MAX.into()) { (UTF16, 2) } else { (UTF32, 4) };
    let data = codes.iter().flat_map(|code| code.to_le_bytes().into_iter().take(width)).collect();
    EncodedText { shape, data_type, data }
}
