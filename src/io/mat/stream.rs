//! The tagged data elements that a MAT file of versions 5 to 7 is made of.

use std::io::{self, BufReader, Read};

use flate2::bufread::ZlibDecoder;

use crate::DType;
use crate::io::decode::{Encoding, Number};
use crate::io::fault::{Parsed, refuse};
use crate::io::section::Section;

pub(super) const MATRIX: u32 = 14;
pub(super) const COMPRESSED: u32 = 15;
/// Deflate cannot shrink data further than this.
const BEST_COMPRESSION: u64 = 1032;
const MOST_METADATA_BYTES: u64 = 16 << 20;

/// Where one top-level variable is stored.
#[derive(Clone)]
pub(super) struct Source {
    pub bytes: Section,
    pub is_compressed: bool,
    pub big_endian: bool,
}

/// A position in a source's bytes, inflated if need be.
pub(super) struct Stream {
    source: Source,
    reader: Input,
    pub position: u64,
}

enum Input {
    Plain(BufReader<Section>),
    Inflating(Box<BufReader<ZlibDecoder<BufReader<Section>>>>),
}

pub(super) struct Tag {
    pub data_type: u32,
    pub bytes: u64,
    /// The position of the next element.
    pub end: u64,
}

impl Source {
    pub fn stream(&self) -> Stream {
        let plain = BufReader::with_capacity(32 << 10, self.bytes.clone());
        let reader = if self.is_compressed {
            Input::Inflating(Box::new(BufReader::new(ZlibDecoder::new(plain))))
        } else {
            Input::Plain(plain)
        };
        Stream { source: self.clone(), reader, position: 0 }
    }

    /// The most bytes that its stream can give.
    pub fn capacity(&self) -> u64 {
        self.bytes.len().saturating_mul(if self.is_compressed { BEST_COMPRESSION } else { 1 })
    }
}

impl Stream {
    pub fn word(&self, bytes: [u8; 4]) -> u32 {
        if self.source.big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }
    }

    fn read_word(&mut self) -> Parsed<u32> {
        let mut bytes = [0; 4];
        self.read_exact(&mut bytes)?;
        Ok(self.word(bytes))
    }

    /// Reads a tag, and stops at the start of its data.
    pub fn tag(&mut self) -> Parsed<Tag> {
        let first = self.read_word()?;
        match u64::from(first >> 16) {
            0 => {
                let bytes = u64::from(self.read_word()?);
                Ok(Tag { data_type: first, bytes, end: self.position + bytes.next_multiple_of(8) })
            }
            // Up to four bytes of data share the eight of their tag.
            bytes @ 1..=4 => Ok(Tag { data_type: first & 0xffff, bytes, end: self.position + 4 }),
            _ => refuse!("it is damaged: a data element has no valid tag"),
        }
    }

    /// The data of the next element, which is a name, a shape or the like.
    pub fn metadata(&mut self) -> Parsed<Vec<u8>> {
        let tag = self.tag()?;
        if tag.bytes > MOST_METADATA_BYTES {
            refuse!("it is damaged: a name or shape claims {} bytes", tag.bytes);
        }
        let mut data = vec![0; tag.bytes as usize];
        self.read_exact(&mut data)?;
        self.skip_to(tag.end)?;
        Ok(data)
    }

    pub fn metadata_words(&mut self) -> Parsed<Vec<u32>> {
        Ok(self.metadata()?.as_chunks().0.iter().map(|&bytes| self.word(bytes)).collect())
    }

    /// Going past the end is no error, since writers may leave out the last padding. The next read is.
    pub fn skip_to(&mut self, position: u64) -> Parsed<()> {
        let Some(distance) = position.checked_sub(self.position) else {
            refuse!("it is damaged: a data element runs past the end of the one that holds it");
        };
        match &mut self.reader {
            Input::Plain(reader) if distance > reader.buffer().len() as u64 => {
                *reader = BufReader::new(self.source.bytes.after(position))
            }
            _ => drop(io::copy(&mut self.by_ref().take(distance), &mut io::sink())?),
        }
        self.position = position;
        Ok(())
    }

    /// Compressed data are known to be undamaged only at their end, where the checksum is.
    pub fn verify(mut self) -> Parsed<()> {
        if self.source.is_compressed {
            io::copy(&mut self, &mut io::sink())?;
        }
        Ok(())
    }

    pub fn encoding(&self, tag: &Tag) -> Parsed<Encoding> {
        let stored = match tag.data_type {
            1 => DType::I8,
            2 => DType::U8,
            3 => DType::I16,
            4 => DType::U16,
            5 => DType::I32,
            6 => DType::U32,
            7 => DType::F32,
            9 => DType::F64,
            12 => DType::I64,
            13 => DType::U64,
            other => refuse!("it is damaged: numbers are stored as the unknown type {other}"),
        };
        Ok(Encoding { number: Number::Plain(stored), big_endian: self.source.big_endian })
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.reader {
            Input::Plain(reader) => reader.read(buffer)?,
            Input::Inflating(reader) => reader.read(buffer)?,
        };
        self.position += count as u64;
        Ok(count)
    }
}
