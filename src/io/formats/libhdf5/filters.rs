//! The usual filters, which run here rather than under libhdf5's one lock.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::sys::{Filter, StoredChunk};
use crate::io::bytes::BEST_COMPRESSION;
use crate::io::common::{FileResult, refuse};

pub(super) const DEFLATE: i32 = 1;
const SHUFFLE: i32 = 2;
const FLETCHER_32: i32 = 3;
const CHECKSUM_BYTES: usize = 4;

impl Filter {
    /// Whether this file can undo the filter.
    pub fn runs_here(&self) -> bool {
        [DEFLATE, SHUFFLE, FLETCHER_32].contains(&self.id)
    }

    /// The filter's name in a listing. Files need not name their filters, so the common registered ones are named here.
    pub fn short_name(&self) -> String {
        let known = match self.id {
            DEFLATE => "deflate",
            SHUFFLE => "shuffle",
            FLETCHER_32 => "fletcher32",
            4 => "szip",
            5 => "nbit",
            6 => "scaleoffset",
            305 => "lzo",
            307 => "bzip2",
            32000 => "lzf",
            32001 => "blosc",
            32004 => "lz4",
            32008 => "bitshuffle",
            32013 => "zfp",
            32015 => "zstd",
            32026 => "blosc2",
            id if self.name.is_empty() => return format!("filter {id}"),
            _ => &self.name,
        };
        known.to_owned()
    }
}

/// Undoes the `filters` that a `stored` chunk has been through, which must leave `len` bytes.
pub(super) fn undo(filters: &[Filter], stored: StoredChunk, len: usize) -> FileResult<Vec<u8>> {
    let mut bytes = stored.bytes;
    for (place, filter) in filters.iter().enumerate().rev() {
        if stored.skipped_filters >> place & 1 == 1 {
            continue;
        }
        bytes = match filter.id {
            DEFLATE => inflate(&bytes, len + CHECKSUM_BYTES * filters.len())?,
            SHUFFLE => unshuffled(&bytes, filter.parameter as usize),
            _ => without_checksum(bytes)?,
        };
    }
    if bytes.len() != len {
        refuse!("it is damaged: a chunk has {} bytes, and should have {len}", bytes.len());
    }
    Ok(bytes)
}

/// Applies the two filters that a compressed dataset is written with.
pub(super) fn shuffle_and_deflate(bytes: &[u8], element_bytes: usize, level: u8) -> FileResult<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level.into()));
    encoder.write_all(&shuffled(bytes, element_bytes))?;
    Ok(encoder.finish()?)
}

/// Inflates a chunk that is known to have at most `most_bytes`.
fn inflate(deflated: &[u8], most_bytes: usize) -> FileResult<Vec<u8>> {
    let mut inflated = vec![0; most_bytes.min(deflated.len().saturating_mul(BEST_COMPRESSION as usize))];
    let mut inflater = Decompress::new(true);
    match inflater.decompress(deflated, &mut inflated, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) => inflated.truncate(inflater.total_out() as usize),
        _ => refuse!("it is damaged: a chunk does not inflate"),
    }
    Ok(inflated)
}

/// Gathers each element's first byte, then each one's second, and so on, into *planes*. Spare bytes stay at the end.
fn shuffled(bytes: &[u8], width: usize) -> Vec<u8> {
    let mut result = bytes.to_vec();
    if width > 1 {
        let count = bytes.len() / width;
        let elements = &bytes[..count * width];
        for (byte, plane) in result[..count * width].chunks_exact_mut(count.max(1)).enumerate() {
            for (slot, element) in plane.iter_mut().zip(elements.chunks_exact(width)) {
                *slot = element[byte];
            }
        }
    }
    result
}

/// Puts elements of `width` bytes together again from the planes that [`shuffled`] makes.
fn unshuffled(planes: &[u8], width: usize) -> Vec<u8> {
    let mut elements = planes.to_vec();
    match width {
        0 | 1 => {}
        2 => interleave::<2>(planes, &mut elements),
        4 => interleave::<4>(planes, &mut elements),
        8 => interleave::<8>(planes, &mut elements),
        _ => interleave_any(planes, &mut elements, width),
    }
    elements
}

/// Fills `elements` of any `width` from their `planes`.
fn interleave_any(planes: &[u8], elements: &mut [u8], width: usize) {
    let count = planes.len() / width;
    let elements = &mut elements[..count * width];
    for (byte, plane) in planes[..count * width].chunks_exact(count.max(1)).enumerate() {
        for (element, &value) in elements.chunks_exact_mut(width).zip(plane) {
            element[byte] = value;
        }
    }
}

/// Fills `elements` from their `planes`. Reading is the common direction, and with the width known it becomes vector
/// shuffles.
fn interleave<const WIDTH: usize>(planes: &[u8], elements: &mut [u8]) {
    let elements = elements.as_chunks_mut::<WIDTH>().0;
    let count = elements.len();
    let planes: [&[u8]; WIDTH] = std::array::from_fn(|byte| &planes[byte * count..][..count]);
    pulp::Arch::new().dispatch(
        #[inline(always)]
        || {
            (0..count).for_each(|index| elements[index] = std::array::from_fn(|byte| planes[byte][index]));
        },
    );
}

/// Checks the Fletcher-32 checksum that `bytes` end with, and removes it.
fn without_checksum(mut bytes: Vec<u8>) -> FileResult<Vec<u8>> {
    let Some((data, &stored)) = bytes.split_last_chunk::<CHECKSUM_BYTES>() else {
        refuse!("it is damaged: a chunk has no checksum")
    };
    let sums = fletcher_sums(data);
    // Versions before 1.6.3 swapped the bytes of each half.
    let matches =
        |half: fn([u8; 2]) -> u16| [0, 2].map(|at| u64::from(half([stored[at], stored[at + 1]])) % 0xffff) == sums;
    if !matches(u16::from_le_bytes) && !matches(u16::from_be_bytes) {
        refuse!("it is damaged: a chunk fails its Fletcher-32 checksum");
    }
    bytes.truncate(bytes.len() - CHECKSUM_BYTES);
    Ok(bytes)
}

/// The low and the high half of the Fletcher-32 checksum of `data`.
fn fletcher_sums(data: &[u8]) -> [u64; 2] {
    let mut low = 0u64;
    let mut high = 0u64;
    for run in data.chunks(1 << 16) {
        for pair in run.chunks(2) {
            low += u64::from(u16::from_be_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]));
            high += low;
        }
        low %= 0xffff;
        high %= 0xffff;
    }
    [low, high]
}
