//! One deflate stream, compressed on several threads.

use std::io::{self, Write};

use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc};
use rayon::prelude::*;
use simd_adler32::Adler32;

/// What one thread compresses at a time. Each piece starts without a dictionary, which at this size costs under one
/// percent.
const PIECE_BYTES: usize = 512 << 10;
/// What is collected before the threads start on it.
const BATCH_BYTES: usize = 16 * PIECE_BYTES;
/// Higher levels gain little on measured data, and take several times as long.
const USUAL_LEVEL: u8 = 3;
/// A last block with nothing in it.
const END: [u8; 2] = [3, 0];
const ZLIB_HEADER: [u8; 2] = [0x78, 0x9c];
/// A gzip header with no name, time or operating system.
const GZIP_HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];

/// The running checksum of the uncompressed bytes, which ends the stream.
enum Checksum {
    Zlib(Adler32),
    Gzip(Crc),
    /// The stream ends without one.
    None,
}

/// A writer that compresses what it is given into `out`. The stream is complete only after [`Self::finish`].
pub(crate) struct Deflater<W> {
    out: W,
    level: Compression,
    /// The bytes that have not been compressed yet.
    waiting: Vec<u8>,
    checksum: Checksum,
}

impl<W: Write> Deflater<W> {
    pub fn zlib(out: W, level: Option<u8>) -> io::Result<Self> {
        Self::new(out, level, &ZLIB_HEADER, Checksum::Zlib(Adler32::new()))
    }

    pub fn gzip(out: W, level: Option<u8>) -> io::Result<Self> {
        Self::new(out, level, &GZIP_HEADER, Checksum::Gzip(Crc::new()))
    }

    /// A stream without a header or a checksum, as a zip archive holds it. Once it is flushed, another such stream may end it.
    pub fn bare(out: W, level: Option<u8>) -> io::Result<Self> {
        Self::new(out, level, &[], Checksum::None)
    }

    fn new(mut out: W, level: Option<u8>, header: &[u8], checksum: Checksum) -> io::Result<Self> {
        out.write_all(header)?;
        Ok(Self { out, level: Compression::new(level.unwrap_or(USUAL_LEVEL).into()), waiting: Vec::new(), checksum })
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.flush()?;
        let trailer = match self.checksum {
            Checksum::Zlib(adler) => adler.finish().to_be_bytes().to_vec(),
            Checksum::Gzip(crc) => [crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].concat(),
            Checksum::None => Vec::new(),
        };
        self.out.write_all(&[&END[..], &trailer].concat())
    }
}

impl<W: Write> Write for Deflater<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() == BATCH_BYTES {
            self.flush()?;
        }
        let taken = bytes.len().min(BATCH_BYTES - self.waiting.len());
        self.waiting.extend_from_slice(&bytes[..taken]);
        Ok(taken)
    }

    fn flush(&mut self) -> io::Result<()> {
        match &mut self.checksum {
            Checksum::Zlib(adler) => adler.write(&self.waiting),
            Checksum::Gzip(crc) => crc.update(&self.waiting),
            Checksum::None => {}
        }

        let level = self.level;
        let pieces = self.waiting.par_chunks(PIECE_BYTES).map(|piece| compress_piece(piece, level));
        let pieces: Vec<Vec<u8>> = pieces.collect::<io::Result<_>>()?;
        self.waiting.clear();
        for piece in &pieces {
            self.out.write_all(piece)?;
        }
        Ok(())
    }
}

fn compress_piece(piece: &[u8], level: Compression) -> io::Result<Vec<u8>> {
    let mut encoder = DeflateEncoder::new(Vec::new(), level);
    encoder.write_all(piece)?;
    // A flush ends on a whole byte without ending the stream, so the pieces join up.
    encoder.flush_finish()
}
