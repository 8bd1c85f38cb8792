//! Reading MAT files of versions 5 to 7.

use std::ops::Range;
use std::sync::OnceLock;

use super::elements::{Elements, Tag, is_big_endian, top_level};
use super::variables;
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

struct MatFile {
    places: Vec<Place>,
    big_endian: bool,
}

/// Where an entry's numbers are.
struct Place {
    /// Its top-level variable.
    source: Source,
    bytes: Range<u64>,
    /// Those of the real and the imaginary part, which are kept because finding the second means inflating the first.
    tags: [OnceLock<Tag>; 2],
}

pub(super) fn list(whole: Section, limits: &Limits) -> Parsed<Listing> {
    let (big_endian, mut entries, mut places, mut visited) = (is_big_endian(&whole)?, Vec::new(), Vec::new(), 0);
    top_level(&whole, limits, &mut |variable| {
        let (source, stream) = (&variable.source, &mut variable.source.stream());
        variables::walk(&mut Elements { stream, big_endian }, limits, &mut visited, &mut |entry, bytes| {
            entries.push(Entry { filters: source.filters(), big_endian, ..entry });
            places.push(Place { source: source.clone(), bytes, tags: Default::default() });
        })
    })?;
    Ok((entries, Box::new(MatFile { places, big_endian })))
}

impl MatFile {
    /// Part number `part`, whose tag is at `position`, and where it ends. Each has a storage type of its own, which may be
    /// narrower than the class.
    fn part(&self, place: &Place, entry: &Entry, part: usize, position: u64) -> Parsed<(Packed, u64)> {
        let (source, big_endian, name) = (&place.source, self.big_endian, entry.name.escape_debug());
        let tag = match place.tags[part].get() {
            Some(&tag) => tag,
            None => source.read_from(position, |stream| Elements { stream, big_endian }.tag())?,
        };
        place.tags[part].get_or_init(|| tag);
        let stored = Stored { encoding: tag.encoding(big_endian)?, is_complex: false };
        let packed = Packed::new(source.clone(), tag.start, stored, &entry.shape, Order::ColumnMajor)?;
        if packed.bytes() != u128::from(tag.bytes) {
            let (count, dtype) = (packed.layout.len(), stored.dtype());
            refuse!("it is damaged: '{name}' has {count} elements, but {} bytes of {dtype}", tag.bytes);
        }
        if tag.start + tag.bytes > place.bytes.end {
            refuse!("it is damaged: the numbers of '{name}' run past its end");
        }
        packed.check_length(true)?;
        Ok((packed, tag.end))
    }
}

impl Reader for MatFile {
    fn read(&self, index: usize, entry: &Entry, selection: &Selection, dtype: DType) -> Parsed<RawArray> {
        let place = &self.places[index];
        let (real, end) = self.part(place, entry, 0, place.bytes.start)?;
        let (mut block, layout) = real.allocate(selection, dtype)?;
        real.fill(selection, &mut block, Parts::Real)?;
        if matches!(entry.content, Content::Numeric(stored) if stored.is_complex()) {
            self.part(place, entry, 1, end)?.0.fill(selection, &mut block, Parts::Imaginary)?;
        }
        place.source.verify()?;
        Ok(RawArray::from_host(block, layout))
    }
}
