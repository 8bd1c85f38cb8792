//! The tagged data elements that a MAT file of versions 5 to 7 is made of.

use std::io::Read;

use crate::io::bytes::{ByteSource, ByteStream, Compression, Encoding, Section};
use crate::io::common::{FileResult, Limits, refuse};
use crate::io::formats::matlab::{CLASSES, HEADER_BYTES};

/// The data type of an element that holds a variable.
pub(super) const MATRIX: u32 = 14;
/// The data type of an element that holds a deflated matrix element.
pub(super) const COMPRESSED: u32 = 15;
pub(super) const TAG_BYTES: u64 = 8;
/// The bit of a variable's flags that says that it has an imaginary part.
pub(super) const IS_COMPLEX: u32 = 0x800;
const MOST_METADATA_BYTES: u64 = 16 << 20;

/// A stream that is read as elements.
pub(super) struct Elements<'a> {
    pub stream: &'a mut ByteStream,
    pub big_endian: bool,
}

/// What starts each element: the type and the length of its data.
#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub data_type: u32,
    pub bytes: u64,
    /// The position of its data.
    pub start: u64,
    /// The position of the next element.
    pub end: u64,
}

/// A variable that is inside no other.
pub(super) struct TopLevel {
    /// The variable's position in the file.
    pub position: u64,
    /// The variable's bytes as the file has them.
    pub bytes: Section,
    /// The variable's matrix element, inflated if need be.
    pub source: ByteSource,
}

/// Whether the header of the `whole` file says that its numbers are big-endian.
pub(super) fn is_big_endian(whole: &Section) -> FileResult<bool> {
    Ok(whole.head(HEADER_BYTES as u64)?.ends_with(b"MI"))
}

/// Visits each top-level variable of a file.
pub(super) fn visit_top_level(
    whole: &Section,
    limits: &Limits,
    visit: &mut dyn FnMut(TopLevel) -> FileResult<()>,
) -> FileResult<()> {
    let big_endian = is_big_endian(whole)?;
    let mut position = HEADER_BYTES as u64;
    while position < whole.len() {
        let rest = whole.after(position);
        let tag = Elements { stream: &mut ByteSource::plain(rest.part(0, TAG_BYTES)).stream(), big_endian }.tag()?;
        if tag.start + tag.bytes > rest.len() {
            refuse!(
                "the file is too short: a variable takes {} bytes, and there are {}",
                tag.start + tag.bytes,
                rest.len()
            );
        }

        // Only compressed elements are not padded.
        let is_compressed = tag.data_type == COMPRESSED;
        let end = if is_compressed { tag.start + tag.bytes } else { tag.end };
        let source = if is_compressed {
            ByteSource::new(rest.part(tag.start, tag.bytes), Compression::Zlib, limits)
        } else {
            ByteSource::new(rest.part(0, end), Compression::None, limits)
        };
        visit(TopLevel { position, bytes: rest.part(0, end), source })?;
        position += end;
    }
    Ok(())
}

impl Elements<'_> {
    /// Four bytes as a number, in the file's byte order.
    fn word(&self, bytes: [u8; 4]) -> u32 {
        if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    fn read_word(&mut self) -> FileResult<u32> {
        let mut bytes = [0; 4];
        self.stream.read_exact(&mut bytes)?;
        Ok(self.word(bytes))
    }

    /// Reads a tag, and stops at the start of its data.
    pub fn tag(&mut self) -> FileResult<Tag> {
        let first = self.read_word()?;
        match u64::from(first >> 16) {
            0 => {
                let bytes = u64::from(self.read_word()?);
                let start = self.stream.position;
                Ok(Tag { data_type: first, bytes, start, end: start + bytes.next_multiple_of(8) })
            }
            // Up to four bytes of data share the eight of their tag.
            bytes @ 1..=4 => {
                let start = self.stream.position;
                Ok(Tag { data_type: first & 0xffff, bytes, start, end: start + 4 })
            }
            _ => refuse!("it is damaged: a data element has no valid tag"),
        }
    }

    /// Reads the data of the next element, which is a name, a shape or the like.
    pub fn metadata(&mut self) -> FileResult<Vec<u8>> {
        let tag = self.tag()?;
        let mut data = Vec::new();
        // The buffer grows only as bytes really come.
        if tag.bytes > MOST_METADATA_BYTES
            || self.stream.by_ref().take(tag.bytes).read_to_end(&mut data)? < tag.bytes as usize
        {
            refuse!("it is truncated or damaged: a name or shape claims {} bytes", tag.bytes);
        }
        self.stream.skip_to(tag.end)?;
        Ok(data)
    }

    /// Reads the data of the next element as 32-bit numbers.
    pub fn metadata_words(&mut self) -> FileResult<Vec<u32>> {
        Ok(self.metadata()?.as_chunks().0.iter().map(|&bytes| self.word(bytes)).collect())
    }
}

impl Tag {
    /// How the element's numbers are stored.
    pub fn encoding(&self, big_endian: bool) -> FileResult<Encoding> {
        match CLASSES.iter().find(|class| class.data_type == self.data_type) {
            Some(class) => Ok(Encoding::new(class.dtype, big_endian)),
            None => refuse!("it is damaged: numbers are stored as the unknown type {}", self.data_type),
        }
    }
}
