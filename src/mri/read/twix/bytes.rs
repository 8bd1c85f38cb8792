//! Reading a file at any offset, and the little-endian numbers and the texts in what was read.

use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Result;
use crate::io::{Fault, Section};

/// An open file, which several threads can read at once.
pub(super) struct Bytes {
    pub path: PathBuf,
    whole: Section,
}

impl Bytes {
    /// Opens `path`, if that is a regular file that can be read.
    pub fn open(path: &Path) -> Option<Self> {
        Some(Self { path: path.to_owned(), whole: Section::open(path).ok()? })
    }

    pub fn len(&self) -> u64 {
        self.whole.len()
    }

    /// Fills `buffer` with the bytes from `offset` on.
    pub fn fill(&self, offset: u64, buffer: &mut [u8]) -> Result<()> {
        self.whole.after(offset).read_exact(buffer).map_err(|cause| Fault::from(cause).at(&self.path))
    }

    /// The `len` bytes from `offset` on, or as many of them as there are.
    pub fn up_to(&self, offset: u64, len: u64) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.whole.part(offset, len).len() as usize];
        self.fill(offset, &mut bytes)?;
        Ok(bytes)
    }
}

/// The `N` bytes from `offset` on, or zeros if `bytes` end before them.
fn array_at<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    bytes.get(offset..).and_then(<[u8]>::first_chunk).copied().unwrap_or([0; N])
}

pub(super) fn u16_at(bytes: &[u8], offset: usize) -> u16 {
    u16::from_le_bytes(array_at(bytes, offset))
}

pub(super) fn u32_at(bytes: &[u8], offset: usize) -> u32 {
    u32::from_le_bytes(array_at(bytes, offset))
}

pub(super) fn u64_at(bytes: &[u8], offset: usize) -> u64 {
    u64::from_le_bytes(array_at(bytes, offset))
}

pub(super) fn f32_at(bytes: &[u8], offset: usize) -> f32 {
    f32::from_le_bytes(array_at(bytes, offset))
}

/// The bytes before the first zero, or all if there is none.
pub(super) fn before_zero(bytes: &[u8]) -> &[u8] {
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

/// The text of `bytes`, which the scanner writes in Latin-1.
pub(super) fn latin1(bytes: &[u8]) -> String {
    bytes.iter().copied().map(char::from).collect()
}
