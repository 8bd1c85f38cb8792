//! Reading MAT files of versions 5 to 7.

use std::ops::Range;
use std::sync::OnceLock;

use super::elements::{Elements, Tag, is_big_endian, visit_top_level};
use super::{text, variables};
use crate::array::RawArray;
use crate::io::bytes::{ByteSource, Parts, Section, StoredType};
use crate::io::common::{Content, Entry, FileResult, Limits, Selection, refuse};
use crate::io::formats::matlab_text::{Codes, TextSize};
use crate::io::interface::{ExtraBytes, Listing, Packed, Reader};
use crate::{DType, Order};

/// The reader of a file's variables.
struct MatFile {
    /// The place of each entry.
    places: Vec<Place>,
    big_endian: bool,
}

/// Where an entry's numbers are.
struct Place {
    /// The top-level variable that the entry is, or is inside.
    source: ByteSource,
    /// The positions of the entry's data elements in that variable.
    bytes: Range<u64>,
    /// The tags of the real and the imaginary part, which are kept because finding the second means inflating the first.
    tags: [OnceLock<Tag>; 2],
}

pub(super) fn list(whole: Section, limits: &Limits) -> FileResult<Listing> {
    let big_endian = is_big_endian(&whole)?;
    let mut entries = Vec::new();
    let mut places = Vec::new();
    let mut visited = 0;
    visit_top_level(&whole, limits, &mut |variable| {
        let source = &variable.source;
        let mut elements = Elements { stream: &mut source.stream(), big_endian };
        variables::walk(&mut elements, limits, &mut visited, &mut |entry, bytes| {
            entries.push(Entry { filters: source.filters(), big_endian, ..entry });
            places.push(Place { source: source.clone(), bytes, tags: Default::default() });
        })
    })?;
    Ok(Listing::new(entries, MatFile { places, big_endian }))
}

impl MatFile {
    /// Reads the tag at `position` in the variable of `place`, unless `kept` has it already.
    fn tag(&self, place: &Place, kept: &OnceLock<Tag>, position: u64) -> FileResult<Tag> {
        if let Some(&tag) = kept.get() {
            return Ok(tag);
        }
        let tag = place.source.read_from(position, |stream| Elements { stream, big_endian: self.big_endian }.tag())?;
        Ok(*kept.get_or_init(|| tag))
    }

    /// The real or the imaginary part of `entry`, which has `tag`. Each is stored as a type of its own, which may be
    /// narrower than the class.
    fn part(&self, place: &Place, entry: &Entry, tag: Tag) -> FileResult<Packed> {
        let stored = StoredType { encoding: tag.encoding(self.big_endian)?, is_complex: false };
        let packed = Packed::new(place.source.clone(), tag.start, stored, &entry.shape, Order::ColumnMajor)?;

        let name = entry.name.escape_debug();
        if packed.bytes() != u128::from(tag.bytes) {
            let count = packed.layout.len();
            refuse!("it is damaged: '{name}' has {count} elements, but {} bytes of {}", tag.bytes, stored.dtype());
        }
        if tag.start + tag.bytes > place.bytes.end {
            refuse!("it is damaged: the numbers of '{name}' run past its end");
        }
        packed.check_length(ExtraBytes::Allowed)?;
        Ok(packed)
    }
}

impl Reader for MatFile {
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> FileResult<RawArray> {
        let place = &self.places[index];
        let real_tag = self.tag(place, &place.tags[0], place.bytes.start)?;
        let real = self.part(place, entry, real_tag)?;
        let (mut block, layout) = real.allocate(selection, dtype)?;
        real.fill(selection, &mut block, Parts::Real)?;

        if matches!(entry.content, Content::Numeric(stored) if stored.is_complex()) {
            let imaginary_tag = self.tag(place, &place.tags[1], real_tag.end)?;
            self.part(place, entry, imaginary_tag)?.fill(selection, &mut block, Parts::Imaginary)?;
        }
        place.source.verify()?;
        Ok(RawArray::from_host(block, layout))
    }

    fn read_text(&self, index: usize, entry: &Entry, limits: &Limits) -> FileResult<Vec<String>> {
        let size = TextSize::of(&entry.shape, limits)?;
        if size.len() == 0 {
            return Ok(size.strings(&[], Codes::Unicode));
        }

        let place = &self.places[index];
        let tag = self.tag(place, &place.tags[0], place.bytes.start)?;
        if tag.start + tag.bytes > place.bytes.end || tag.bytes > (size.len() * size_of::<char>()) as u64 {
            refuse!("it is damaged: the text of '{}' runs past its end", entry.name.escape_debug());
        }
        text::decode(tag, &place.source.read_verified(tag.start, tag.bytes)?, self.big_endian, &size)
    }
}
