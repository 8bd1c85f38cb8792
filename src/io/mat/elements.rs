//! The tagged data elements that a MAT file of versions 5 to 7 is made of.

use std::io::Read;

use super::{CLASSES, HEADER_BYTES};
use crate::io::Limits;
use crate::io::decode::Encoding;
use crate::io::fault::{Parsed, refuse};
use crate::io::section::Section;
use crate::io::source::{Source, Stream, Wrapping};

pub(super) const MATRIX: u32 = 14;
pub(super) const COMPRESSED: u32 = 15;
pub(super) const TAG_BYTES: u64 = 8;
pub(super) const IS_COMPLEX: u32 = 0x800;
const MOST_METADATA_BYTES: u64 = 16 << 20;

/// A stream that is read as elements.
pub(super) struct Elements<'a> {
    pub stream: &'a mut Stream,
    pub big_endian: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Tag {
    pub data_type: u32,
    pub bytes: u64,
    /// The positions of its data, and of the next element.
    pub start: u64,
    pub end: u64,
}

/// A variable that is inside no other.
pub(super) struct TopLevel {
    /// Its position in the file, and its bytes there.
    pub position: u64,
    pub bytes: Section,
    /// Its matrix element.
    pub source: Source,
}

pub(super) fn is_big_endian(whole: &Section) -> Parsed<bool> {
    Ok(whole.head(HEADER_BYTES as u64)?.ends_with(b"MI"))
}

/// Visits each top-level variable of a file.
pub(super) fn top_level(whole: &Section, limits: &Limits, visit: &mut dyn FnMut(TopLevel) -> Parsed<()>) -> Parsed<()> {
    let (big_endian, mut position) = (is_big_endian(whole)?, HEADER_BYTES as u64);
    while position < whole.len() {
        let rest = whole.after(position);
        let tag = Elements { stream: &mut Source::plain(rest.part(0, TAG_BYTES)).stream(), big_endian }.tag()?;
        if tag.start + tag.bytes > rest.len() {
            refuse!(
                "the file is too short: a variable takes {} bytes, and there are {}",
                tag.start + tag.bytes,
                rest.len()
            );
        }
        // Only compressed elements are not padded.
        let (start, end, wrapping) = match tag.data_type {
            COMPRESSED => (tag.start, tag.start + tag.bytes, Wrapping::Zlib),
            _ => (0, tag.end, Wrapping::Plain),
        };
        let source = Source::new(rest.part(start, end - start), wrapping, limits);
        visit(TopLevel { position, bytes: rest.part(0, end), source })?;
        position += end;
    }
    Ok(())
}

impl Elements<'_> {
    fn word(&self, bytes: [u8; 4]) -> u32 {
        if self.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    fn read_word(&mut self) -> Parsed<u32> {
        let mut bytes = [0; 4];
        self.stream.read_exact(&mut bytes)?;
        Ok(self.word(bytes))
    }

    /// Reads a tag, and stops at the start of its data.
    pub fn tag(&mut self) -> Parsed<Tag> {
        let first = self.read_word()?;
        let (data_type, bytes, padded) = match u64::from(first >> 16) {
            0 => {
                let bytes = u64::from(self.read_word()?);
                (first, bytes, bytes.next_multiple_of(8))
            }
            // Up to four bytes of data share the eight of their tag.
            bytes @ 1..=4 => (first & 0xffff, bytes, 4),
            _ => refuse!("it is damaged: a data element has no valid tag"),
        };
        Ok(Tag { data_type, bytes, start: self.stream.position, end: self.stream.position + padded })
    }

    /// The data of the next element, which is a name, a shape or the like.
    pub fn metadata(&mut self) -> Parsed<Vec<u8>> {
        let (tag, mut data) = (self.tag()?, Vec::new());
        // The buffer grows only as bytes really come.
        if tag.bytes > MOST_METADATA_BYTES
            || self.stream.by_ref().take(tag.bytes).read_to_end(&mut data)? < tag.bytes as usize
        {
            refuse!("it is truncated or damaged: a name or shape claims {} bytes", tag.bytes);
        }
        self.stream.skip_to(tag.end)?;
        Ok(data)
    }

    pub fn metadata_words(&mut self) -> Parsed<Vec<u32>> {
        Ok(self.metadata()?.as_chunks().0.iter().map(|&bytes| self.word(bytes)).collect())
    }
}

impl Tag {
    pub fn encoding(&self, big_endian: bool) -> Parsed<Encoding> {
        match CLASSES.iter().find(|class| class.3 == self.data_type) {
            Some(class) => Ok(Encoding::new(class.0, big_endian)),
            None => refuse!("it is damaged: numbers are stored as the unknown type {}", self.data_type),
        }
    }
}
