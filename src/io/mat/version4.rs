//! MAT files of version 4: matrices one after another, each with five numbers and a name before it.

use super::variables::text;
use crate::array::RawArray;
use crate::io::decode::{Parts, Stored};
use crate::io::fault::{Parsed, refuse};
use crate::io::packed::Packed;
use crate::io::reader::{Listing, Reader};
use crate::io::section::Section;
use crate::io::selection::Selection;
use crate::io::source::Source;
use crate::io::{Content, Entry, Limits};
use crate::{DType, Order};

const HEADER_BYTES: usize = 20;
const MOST_NAME_BYTES: u32 = 2049;
const STORAGE: [DType; 6] = [DType::F64, DType::F32, DType::I32, DType::I16, DType::U16, DType::U8];

struct Header {
    stored: Stored,
    content: Content,
    shape: [usize; 2],
    is_complex: bool,
    name_bytes: usize,
}

impl Header {
    /// The digits of the first number are the byte order, 0, the storage type, and the kind of matrix.
    fn parse(bytes: &[u8]) -> Option<Self> {
        let words = bytes.get(..HEADER_BYTES)?.as_chunks::<4>().0;
        let big_endian = u32::from_le_bytes(words[0]) >= 1000;
        let word = |at: usize| if big_endian { u32::from_be_bytes(words[at]) } else { u32::from_le_bytes(words[at]) };
        let code = word(0).checked_sub(if big_endian { 1000 } else { 0 })?;
        let (stored, is_complex) = (Stored::new(*STORAGE.get(code as usize / 10)?, big_endian), word(3) == 1);
        // However they are stored, MATLAB had only doubles.
        let numeric = Content::Numeric(if is_complex { DType::C64 } else { DType::F64 });
        let content = *[numeric, Content::Other("char"), Content::Other("sparse")].get(code as usize % 10)?;
        let header = Self {
            stored,
            content,
            shape: [1, 2].map(|at| word(at) as usize),
            is_complex,
            name_bytes: word(4) as usize,
        };
        (word(3) <= 1 && (2..=MOST_NAME_BYTES).contains(&word(4))).then_some(header)
    }
}

/// The format has no mark, so this also asks for a likely name.
pub fn is_version_4(head: &[u8]) -> bool {
    let name = Header::parse(head).and_then(|header| head[HEADER_BYTES..].get(..header.name_bytes));
    name.is_some_and(|name| name[0].is_ascii_graphic() && name.ends_with(&[0]))
}

/// The real part of each entry, and the imaginary one if there is any.
struct Matrices(Vec<(Packed, Option<Packed>)>);

pub fn list(whole: Section, limits: &Limits) -> Parsed<Listing> {
    let (mut entries, mut matrices, mut position) = (Vec::new(), Vec::new(), 0);
    while position < whole.len() {
        limits.check_nesting(0, entries.len() + 1)?;
        let Some(header) = Header::parse(&whole.after(position).head(HEADER_BYTES as u64)?) else {
            refuse!("it is truncated or damaged: no variable starts at byte {position}");
        };
        let name = text(&whole.after(position + HEADER_BYTES as u64).head(header.name_bytes as u64)?);
        position += (HEADER_BYTES + header.name_bytes) as u64;
        if position > whole.len() {
            refuse!("it is truncated or damaged: it ends within a name");
        }
        let mut part = || -> Parsed<Packed> {
            let part =
                Packed::new(Source::plain(whole.clone()), position, header.stored, &header.shape, Order::ColumnMajor)?;
            part.check_length(true)?;
            position += part.bytes() as u64;
            Ok(part)
        };
        let real = part()?;
        entries.push(Entry { name, content: header.content, ..real.entry(Order::ColumnMajor) });
        matrices.push((real, header.is_complex.then(part).transpose()?));
    }
    Ok((entries, Box::new(Matrices(matrices))))
}

impl Reader for Matrices {
    fn read(&self, index: usize, _: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let (real, imaginary) = &self.0[index];
        let (mut block, layout) = real.read_selection(selection, dtype)?;
        if let Some(imaginary) = imaginary {
            imaginary.fill(selection, &mut block, Parts::Imaginary)?;
        }
        Ok(RawArray::from_host(block, layout))
    }
}
