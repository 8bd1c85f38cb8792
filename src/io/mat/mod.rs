//! MATLAB's `.mat`, versions 5 to 7: a header, and then variables that may each be deflated.

mod stream;
mod variables;

use std::io::Read;

use self::stream::{COMPRESSED, Source};
use super::decode::Parts;
use super::fault::{Parsed, refuse};
use super::file::{Listing, Reader};
use super::section::Section;
use super::{Content, Entry};
use crate::array::{HostBlock, RawArray};
use crate::layout::Layout;
use crate::{DType, Order};

const HEADER_BYTES: usize = 128;
const TAG_BYTES: u64 = 8;

/// The header ends with a version, and two letters that show the byte order.
pub(super) fn has_header(head: &[u8]) -> bool {
    matches!(head.get(HEADER_BYTES - 4..HEADER_BYTES), Some([0, 1 | 2, b'I', b'M'] | [1 | 2, 0, b'M', b'I']))
}

/// For each entry, its top-level variable and its position there.
struct MatFile(Vec<(Source, u64)>);

pub(super) fn list(mut file: Section) -> Parsed<Listing> {
    let mut header = [0; HEADER_BYTES];
    file.read_exact(&mut header)?;
    let big_endian = header.ends_with(b"MI");
    if header[HEADER_BYTES - 4..].contains(&2) {
        refuse!("it is a MAT file of version 7.3, and larmor reads versions 5 to 7; save it with -v7");
    }
    let (mut found, mut sources) = (Vec::new(), Vec::new());
    while file.len() > 0 {
        let tag = Source { bytes: file.part(0, TAG_BYTES), is_compressed: false, big_endian }.stream().tag()?;
        if TAG_BYTES + tag.bytes > file.len() {
            refuse!(
                "the file is too short: a variable takes {} bytes, and there are {}",
                TAG_BYTES + tag.bytes,
                file.len()
            );
        }
        // Only compressed elements are not padded.
        let is_compressed = tag.data_type == COMPRESSED;
        let (start, end) = if is_compressed { (TAG_BYTES, TAG_BYTES + tag.bytes) } else { (0, tag.end) };
        let source = Source { bytes: file.part(start, end - start), is_compressed, big_endian };
        variables::walk(&mut source.stream(), None, 0, &mut found)?;
        sources.resize(found.len(), source);
        file = file.after(end);
    }
    // The variable without a name is MATLAB's own store for objects.
    let named = found.into_iter().zip(sources).filter(|(found, _)| !found.entry.name.is_empty());
    let (entries, places) = named.map(|(found, source)| (found.entry, (source, found.position))).unzip();
    Ok((entries, Box::new(MatFile(places))))
}

impl Reader for MatFile {
    fn read(&self, index: usize, entry: &Entry, dtype: DType) -> Parsed<RawArray> {
        let (source, position) = &self.0[index];
        let layout = Layout::packed(&entry.shape, Order::ColumnMajor)?;
        let (count, name) = (layout.len() as u64, entry.name.escape_debug());
        if count > source.capacity() {
            refuse!("it is damaged: '{name}' cannot have the shape {:?} in {} bytes", entry.shape, source.bytes.len());
        }
        let mut block = HostBlock::zeroed(dtype, layout.len())?;
        if count > 0 {
            let mut stream = source.stream();
            stream.skip_to(*position)?;
            let is_complex = matches!(entry.content, Content::Numeric(stored) if stored.is_complex());
            // Each part has a storage type of its own, which may be narrower than the class.
            for parts in [Parts::Real].into_iter().chain(is_complex.then_some(Parts::Imaginary)) {
                let tag = stream.tag()?;
                let encoding = stream.encoding(&tag)?;
                if count.checked_mul(encoding.size() as u64) != Some(tag.bytes) {
                    refuse!(
                        "it is damaged: '{name}' has {count} elements, but {} bytes of {}",
                        tag.bytes,
                        encoding.dtype()
                    );
                }
                encoding.decode(&mut stream, block.bytes_mut(), dtype, parts)?;
                stream.skip_to(tag.end)?;
            }
            stream.verify()?;
        }
        Ok(RawArray::from_host(block, layout))
    }
}
