//! MAT files of version 4: matrices one after another, each with five numbers and a name before it.

use super::variables::text;
use crate::array::RawArray;
use crate::io::bytes::{ByteSource, Parts, Section, StoredType};
use crate::io::common::{Content, Entry, FileResult, Limits, Selection, refuse};
use crate::io::formats::matlab_text::{Codes, TextSize};
use crate::io::interface::{ExtraBytes, InputFile, Listing, Packed, Reader};
use crate::{DType, Order};

const HEADER_BYTES: usize = 20;
const MOST_NAME_BYTES: u32 = 2049;
/// The types that numbers are stored as, by their digit in the header.
const STORAGE: [DType; 6] = [DType::F64, DType::F32, DType::I32, DType::I16, DType::U16, DType::U8];

/// What the five numbers before a matrix say.
struct Header {
    stored: StoredType,
    content: Content,
    shape: [usize; 2],
    is_complex: bool,
    name_bytes: usize,
}

impl Header {
    /// Parses the header that `bytes` start with, if they make sense as one.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let words = bytes.get(..HEADER_BYTES)?.as_chunks::<4>().0;
        // The four decimal digits of the first number are the byte order, 0, the storage type, and the kind of matrix.
        let big_endian = u32::from_le_bytes(words[0]) >= 1000;
        let word = |at: usize| if big_endian { u32::from_be_bytes(words[at]) } else { u32::from_le_bytes(words[at]) };
        let [code, rows, columns, imaginary_parts, name_bytes] = std::array::from_fn(word);
        if imaginary_parts > 1 || !(2..=MOST_NAME_BYTES).contains(&name_bytes) {
            return None;
        }

        let code = code.checked_sub(if big_endian { 1000 } else { 0 })?;
        let stored = StoredType::new(*STORAGE.get(code as usize / 10)?, big_endian);
        let is_complex = imaginary_parts == 1;
        let content = match code % 10 {
            // However they are stored, MATLAB had only doubles.
            0 => Content::Numeric(if is_complex { DType::C64 } else { DType::F64 }),
            1 => Content::Other("char"),
            2 => Content::Other("sparse"),
            _ => return None,
        };
        Some(Self {
            stored,
            content,
            shape: [rows as usize, columns as usize],
            is_complex,
            name_bytes: name_bytes as usize,
        })
    }
}

/// Whether `file` starts with a header and a likely name. The format has no mark to go by.
pub(super) fn matches(file: &InputFile) -> FileResult<bool> {
    let name = Header::parse(&file.head).and_then(|header| file.head[HEADER_BYTES..].get(..header.name_bytes));
    Ok(name.is_some_and(|name| name[0].is_ascii_graphic() && name.ends_with(&[0])))
}

/// The reader of a file: a matrix for each entry.
struct Matrices(Vec<Matrix>);

/// The elements of one variable, whose imaginary parts are stored after all its real ones.
struct Matrix {
    real: Packed,
    imaginary: Option<Packed>,
}

pub(super) fn list(file: InputFile) -> FileResult<Listing> {
    let whole = &file.whole;
    let mut entries = Vec::new();
    let mut matrices = Vec::new();
    let mut position = 0;
    while position < whole.len() {
        file.limits.check_nesting(0, entries.len() + 1)?;
        let Some(header) = Header::parse(&whole.after(position).head(HEADER_BYTES as u64)?) else {
            refuse!("it is truncated or damaged: no variable starts at byte {position}");
        };
        let name = text(&whole.after(position + HEADER_BYTES as u64).head(header.name_bytes as u64)?);
        position += (HEADER_BYTES + header.name_bytes) as u64;
        if position > whole.len() {
            refuse!("it is truncated or damaged: it ends within a name");
        }

        let real = next_part(whole, &header, &mut position)?;
        let imaginary = if header.is_complex { Some(next_part(whole, &header, &mut position)?) } else { None };
        entries.push(Entry { name, content: header.content, ..real.entry(Order::ColumnMajor) });
        matrices.push(Matrix { real, imaginary });
    }
    Ok(Listing::new(entries, Matrices(matrices)))
}

/// The real or imaginary part that is at `position`, which is moved past it.
fn next_part(whole: &Section, header: &Header, position: &mut u64) -> FileResult<Packed> {
    let source = ByteSource::plain(whole.clone());
    let part = Packed::new(source, *position, header.stored, &header.shape, Order::ColumnMajor)?;
    part.check_length(ExtraBytes::Allowed)?;
    *position += part.bytes() as u64;
    Ok(part)
}

impl Reader for Matrices {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let matrix = &self.0[index];
        let (mut block, layout) = matrix.real.read_selection(selection, dtype)?;
        if let Some(imaginary) = &matrix.imaginary {
            imaginary.fill(selection, &mut block, Parts::Imaginary)?;
        }
        Ok(RawArray::from_host(block, layout))
    }

    fn read_text(&self, index: usize, entry: &Entry, limits: &Limits) -> FileResult<Vec<String>> {
        let size = TextSize::of(&entry.shape, limits)?;
        if size.len() == 0 {
            return Ok(size.strings(&[], Codes::Bytes));
        }
        let (codes, _) = self.0[index].real.read_selection(&Selection::whole(&entry.shape), DType::I32)?;
        Ok(size.strings(bytemuck::cast_slice(codes.bytes()), Codes::Bytes))
    }
}
