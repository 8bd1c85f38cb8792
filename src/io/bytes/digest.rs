//! Checking bytes against a *digest*: the length and the checksum that a zip archive's directory states for them.

use std::io::{self, Read};

use flate2::Crc;
use rayon::prelude::*;

use super::section::Section;

/// What one thread adds up at a time.
const TASK_BYTES: u64 = 16 << 20;
/// What it reads at a time, so that the bytes stay in cache.
const BUFFER_BYTES: u64 = 128 << 10;

/// The number and the CRC-32 of some uncompressed bytes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Digest {
    pub bytes: u64,
    pub crc: u32,
}

impl Digest {
    /// Fails unless `section` has this digest. It is read on several threads.
    pub(super) fn check_section(self, section: &Section) -> io::Result<()> {
        let tasks = (0..section.len().div_ceil(TASK_BYTES)).into_par_iter();
        let parts = tasks.map(|task| crc_of(section.part(task * TASK_BYTES, TASK_BYTES)));
        let mut crc = Crc::new();
        for part in parts.collect::<io::Result<Vec<Crc>>>()? {
            crc.combine(&part);
        }
        self.check(Self { bytes: section.len(), crc: crc.sum() })
    }

    fn check(self, found: Self) -> io::Result<()> {
        let fault = if found.bytes != self.bytes {
            "a member is not as long as the archive's directory says"
        } else if found.crc != self.crc {
            "a member's checksum is wrong"
        } else {
            return Ok(());
        };
        Err(io::Error::new(io::ErrorKind::InvalidData, fault))
    }
}

fn crc_of(mut section: Section) -> io::Result<Crc> {
    let mut crc = Crc::new();
    let mut buffer = vec![0; section.len().min(BUFFER_BYTES) as usize];
    while section.len() > 0 {
        let piece = &mut buffer[..section.len().min(BUFFER_BYTES) as usize];
        section.read_exact(piece)?;
        crc.update(piece);
    }
    Ok(crc)
}

/// A reader or a writer that works out the digest of the bytes that pass through it.
pub(crate) struct Digesting<T> {
    pub inner: T,
    bytes: u64,
    crc: Crc,
}

impl<T> Digesting<T> {
    pub fn new(inner: T) -> Self {
        Self { inner, bytes: 0, crc: Crc::new() }
    }

    /// The digest of the bytes so far.
    pub fn digest(&self) -> Digest {
        Digest { bytes: self.bytes, crc: self.crc.sum() }
    }

    fn add(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        self.crc.update(bytes);
    }
}

impl<W: io::Write> io::Write for Digesting<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.inner.write(bytes)?;
        self.add(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.inner.flush()
    }
}

/// A reader that fails at its end unless the bytes had the expected digest, and at once if there are too many.
pub(super) struct Checked<R> {
    reader: Digesting<R>,
    expected: Digest,
}

impl<R> Checked<R> {
    pub fn new(reader: R, expected: Digest) -> Self {
        Self { reader: Digesting::new(reader), expected }
    }
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.reader.inner.read(buffer)?;
        self.reader.add(&buffer[..count]);
        let has_ended = count == 0 && !buffer.is_empty();
        if has_ended || self.reader.bytes > self.expected.bytes {
            self.expected.check(self.reader.digest())?;
        }
        Ok(count)
    }
}
