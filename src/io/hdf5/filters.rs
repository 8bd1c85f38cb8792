//! The usual filters, which run here rather than under libhdf5's one lock.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Decompress, FlushDecompress, Status};

use super::sys::Filter;
use crate::io::fault::{Parsed, refuse};

pub(super) const DEFLATE: i32 = 1;
const SHUFFLE: i32 = 2;
const FLETCHER_32: i32 = 3;
const CHECKSUM_BYTES: usize = 4;

impl Filter {
    pub fn runs_here(&self) -> bool {
        [DEFLATE, SHUFFLE, FLETCHER_32].contains(&self.id)
    }

    /// Files need not name their filters, so those that are registered and common are named here.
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

/// A chunk of `len` bytes from what was stored. `skipped` has a bit for each filter that it has not been through.
pub(super) fn undo(filters: &[Filter], mut bytes: Vec<u8>, skipped: u32, len: usize) -> Parsed<Vec<u8>> {
    for (_, filter) in filters.iter().enumerate().rev().filter(|(place, _)| skipped >> place & 1 == 0) {
        bytes = match filter.id {
            DEFLATE => inflate(&bytes, len + CHECKSUM_BYTES * filters.len())?,
            SHUFFLE => transposed::<false>(&bytes, filter.parameter as usize),
            _ => without_checksum(bytes)?,
        };
    }
    if bytes.len() != len {
        refuse!("it is damaged: a chunk has {} bytes, and should have {len}", bytes.len());
    }
    Ok(bytes)
}

pub(super) fn shuffle_and_deflate(bytes: &[u8], element_bytes: usize, level: u8) -> Parsed<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::new(level.into()));
    encoder.write_all(&transposed::<true>(bytes, element_bytes))?;
    Ok(encoder.finish()?)
}

fn inflate(deflated: &[u8], most_bytes: usize) -> Parsed<Vec<u8>> {
    let mut inflated =
        vec![0; most_bytes.min(deflated.len().saturating_mul(crate::io::source::BEST_COMPRESSION as usize))];
    let mut inflater = Decompress::new(true);
    match inflater.decompress(deflated, &mut inflated, FlushDecompress::Finish) {
        Ok(Status::StreamEnd) => inflated.truncate(inflater.total_out() as usize),
        _ => refuse!("it is damaged: a chunk does not inflate"),
    }
    Ok(inflated)
}

/// Shuffling gathers each element's first byte, then each one's second, and so on. Spare bytes stay at the end.
fn transposed<const SHUFFLES: bool>(bytes: &[u8], element_bytes: usize) -> Vec<u8> {
    #[inline(always)]
    fn transpose<const SHUFFLES: bool>(from: &[u8], to: &mut [u8], width: usize) {
        let count = from.len() / width;
        let (from, to) = (&from[..count * width], &mut to[..count * width]);
        if SHUFFLES {
            for (byte, plane) in to.chunks_exact_mut(count.max(1)).enumerate() {
                plane.iter_mut().zip(from.chunks_exact(width)).for_each(|(slot, element)| *slot = element[byte]);
            }
        } else {
            for (byte, plane) in from.chunks_exact(count.max(1)).enumerate() {
                to.chunks_exact_mut(width).zip(plane).for_each(|(element, &value)| element[byte] = value);
            }
        }
    }
    let mut result = bytes.to_vec();
    match element_bytes {
        0 | 1 => {}
        2 if !SHUFFLES => interleave::<2>(bytes, &mut result),
        4 if !SHUFFLES => interleave::<4>(bytes, &mut result),
        8 if !SHUFFLES => interleave::<8>(bytes, &mut result),
        width => transpose::<SHUFFLES>(bytes, &mut result, width),
    }
    result
}

/// Reading is the common direction, and with the width known it becomes vector shuffles.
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

fn without_checksum(mut bytes: Vec<u8>) -> Parsed<Vec<u8>> {
    let Some((data, &stored)) = bytes.split_last_chunk::<CHECKSUM_BYTES>() else {
        refuse!("it is damaged: a chunk has no checksum")
    };
    let (mut low, mut high) = (0u64, 0u64);
    for run in data.chunks(1 << 16) {
        for pair in run.chunks(2) {
            low += u64::from(u16::from_be_bytes([pair[0], pair.get(1).copied().unwrap_or(0)]));
            high += low;
        }
        (low, high) = (low % 0xffff, high % 0xffff);
    }
    // Versions before 1.6.3 swapped the bytes of each half.
    let matches = |half: fn([u8; 2]) -> u16| {
        [0, 2].map(|at| u64::from(half([stored[at], stored[at + 1]])) % 0xffff) == [low, high]
    };
    if !matches(u16::from_le_bytes) && !matches(u16::from_be_bytes) {
        refuse!("it is damaged: a chunk fails its Fletcher-32 checksum");
    }
    bytes.truncate(bytes.len() - CHECKSUM_BYTES);
    Ok(bytes)
}
