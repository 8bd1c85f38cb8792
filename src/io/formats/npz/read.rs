//! Lists and reads the members of a `.npz`. One that cannot be read does not stop the others.

use zip::CompressionMethod;

use super::directory::{self, Archive, Member};
use crate::array::RawArray;
use crate::io::bytes::{ByteSource, Compression, Digest, Section};
use crate::io::common::{Content, Entry, Fault, FileResult, Limits, Selection, UNREADABLE, refuse};
use crate::io::formats::npy::{self, Elements, Header};
use crate::io::interface::{ExtraBytes, InputFile, Listing, Packed, Reader};
use crate::layout::{Layout, merged_loops, offset_at};
use crate::{DType, Order};

/// The reader of an archive: a place for each entry.
struct Places(Vec<Place>);

/// Where an entry's elements are, if they can be read.
enum Place {
    Numbers(Box<Packed>),
    Strings(Strings),
    /// It is of a kind that is not read.
    Nowhere,
    /// It cannot be looked into, for this reason.
    Unreadable(String),
}

/// Strings that each take the same number of bytes, and end at their last character that is not 0.
struct Strings {
    source: ByteSource,
    start: u64,
    /// The characters of each.
    width: usize,
    /// What turns the four bytes of a character into its number. Strings without one are of single bytes.
    character: Option<fn([u8; 4]) -> u32>,
}

pub(super) fn list(file: InputFile) -> FileResult<Listing> {
    let mut archive = directory::open(&file.whole, file.limits)?;
    let mut entries = Vec::new();
    let mut places = Vec::new();
    let mut has_array = false;
    for index in 0..archive.len() {
        let file_name = archive.by_index_data(index)?.name()?.into_owned();
        if file_name.ends_with('/') {
            continue;
        }
        let (entry, place) = match examine(&file.whole, &mut archive, index, file.limits) {
            Ok(found) => found,
            Err(Fault::Content(reason)) => (without_shape(UNREADABLE), Place::Unreadable(reason)),
            Err(fault) => return Err(fault),
        };
        has_array |= file_name.ends_with(".npy") || matches!(place, Place::Numbers(_));
        entries.push(Entry { name: directory::array_name(&file_name).to_owned(), ..entry });
        places.push(place);
    }

    if !entries.is_empty() && !has_array {
        refuse!("it is a zip archive without NumPy arrays, so unpack it first");
    }
    Ok(Listing::new(entries, Places(places)))
}

fn without_shape(content: Content) -> Entry {
    Entry::new("", Vec::new(), content, Order::RowMajor)
}

/// Finds out from its header what member number `index` holds. The entry has no name yet.
fn examine(whole: &Section, archive: &mut Archive, index: usize, limits: &Limits) -> FileResult<(Entry, Place)> {
    let member = archive.by_index_raw(index)?;
    let source = source_of(whole, &member, limits)?;
    if source.head(npy::MAGIC.len() as u64)? != npy::MAGIC {
        if member.name_raw().ends_with(b".npy") {
            refuse!("it does not start as a .npy file does");
        }
        return Ok((without_shape(Content::Other("file")), Place::Nowhere));
    }

    let mut stream = source.stream();
    let Header { elements, shape, order, .. } = Header::read(&mut stream)?;
    let start = stream.position;
    let filters = source.filters();
    let (kind, place) = match elements {
        Elements::Numbers(stored) => {
            let packed = Packed::new(source, start, stored, &shape, order)?;
            packed.check_length(ExtraBytes::Refused)?;
            return Ok((packed.entry(order), Place::Numbers(Box::new(packed))));
        }
        Elements::Unicode { width, big_endian } => {
            let character = if big_endian { u32::from_be_bytes } else { u32::from_le_bytes };
            ("string", Place::Strings(Strings { source, start, width, character: Some(character) }))
        }
        Elements::Bytes { width } => ("string", Place::Strings(Strings { source, start, width, character: None })),
        Elements::Pickles => ("pickled object", Place::Nowhere),
        Elements::Records => ("records", Place::Nowhere),
        Elements::Other(kind) => (kind, Place::Nowhere),
    };
    Ok((Entry { filters, ..Entry::new("", shape, Content::Other(kind), order) }, place))
}

/// The uncompressed bytes of `member`.
fn source_of(whole: &Section, member: &Member, limits: &Limits) -> FileResult<ByteSource> {
    let compression = match member.compression() {
        _ if member.encrypted() => refuse!("it is encrypted"),
        CompressionMethod::Stored => Compression::None,
        CompressionMethod::Deflated => Compression::Bare,
        method => {
            #[expect(deprecated, reason = "nothing else gives the number of a method")]
            let number = method.to_u16();
            refuse!("it is compressed by zip's method {number}, and only deflate is read")
        }
    };
    let digest = Digest { bytes: member.size(), crc: member.crc32() };
    Ok(ByteSource::new(directory::stored_bytes(whole, member)?, compression, limits).with_digest(digest))
}

impl Reader for Places {
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let Place::Numbers(packed) = &self.0[index] else { unreachable!("a numeric entry has numbers") };
        packed.read(index, entry, selection, dtype)
    }

    fn read_text(&self, index: usize, entry: &Entry, limits: &Limits) -> FileResult<Vec<String>> {
        let Place::Strings(strings) = &self.0[index] else { unreachable!("an entry of text has strings") };
        strings.read(&Layout::packed(&entry.shape, entry.order)?, limits)
    }

    fn why_unreadable(&self, index: usize) -> String {
        let Place::Unreadable(reason) = &self.0[index] else { unreachable!("an unreadable entry has a reason") };
        format!("cannot be read: {reason}")
    }
}

impl Strings {
    /// Reads the strings, which are stored in `layout`, in row-major order.
    fn read(&self, layout: &Layout, limits: &Limits) -> FileResult<Vec<String>> {
        limits.check_text(layout.len().max(1), self.width)?;
        let bytes_each = if self.character.is_some() { self.width * size_of::<char>() } else { self.width };
        let bytes = self.source.read_verified(self.start, (layout.len() * bytes_each) as u64)?;

        let row_major = Order::RowMajor.fastest_first(layout.shape().len());
        let loops = merged_loops(layout.shape(), &[layout.strides()], row_major);
        let mut strings = Vec::new();
        for number in 0..layout.len() {
            let start = offset_at(&loops, 0, number) as usize * bytes_each;
            strings.push(self.decode(&bytes[start..start + bytes_each]).trim_end_matches('\0').to_owned());
        }
        Ok(strings)
    }

    fn decode(&self, bytes: &[u8]) -> String {
        let Some(character) = self.character else { return String::from_utf8_lossy(bytes).into_owned() };
        let numbers = bytes.as_chunks().0.iter().map(|&bytes| character(bytes));
        numbers.map(|number| char::from_u32(number).unwrap_or(char::REPLACEMENT_CHARACTER)).collect()
    }
}
