//! Bytes of a file that may be deflated, read from any position.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use parking_lot::Mutex;

use super::Limits;
use super::fault::{Parsed, refuse};
use super::section::Section;

/// Deflate cannot shrink data further than this.
pub(super) const BEST_COMPRESSION: u64 = 1032;
/// Enough for the real and the imaginary parts of two variables that are read in turn.
const MOST_PAUSED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wrapping {
    Plain,
    Zlib,
    Gzip,
}

#[derive(Clone)]
pub(super) struct Source {
    pub bytes: Section,
    pub wrapping: Wrapping,
    most_inflated: u64,
    progress: Arc<Progress>,
}

/// Inflating cannot seek, so reading a variable part after part goes on from where the last read ended.
#[derive(Default)]
struct Progress {
    paused: Mutex<Vec<Stream>>,
    is_verified: AtomicBool,
}

/// A position in a source's bytes, inflated if need be.
pub(super) struct Stream {
    input: Input,
    pub position: u64,
}

enum Input {
    Plain { whole: Section, reader: BufReader<Section> },
    Inflating { reader: BufReader<Box<dyn Read + Send>>, limit: u64 },
}

impl Source {
    pub fn plain(bytes: Section) -> Self {
        Self::new(bytes, Wrapping::Plain, &Limits::default())
    }

    pub fn new(bytes: Section, wrapping: Wrapping, limits: &Limits) -> Self {
        Self { bytes, wrapping, most_inflated: limits.inflated_bytes, progress: Arc::default() }
    }

    /// A whole file, inflated if it starts as gzip does.
    pub fn maybe_gzip(bytes: Section, limits: &Limits) -> Parsed<Self> {
        let is_gzip = bytes.head(3)? == [0x1f, 0x8b, 8];
        Ok(Self::new(bytes, if is_gzip { Wrapping::Gzip } else { Wrapping::Plain }, limits))
    }

    /// The most bytes that it can give.
    pub fn capacity(&self) -> u64 {
        self.bytes.len().saturating_mul(if self.wrapping == Wrapping::Plain { 1 } else { BEST_COMPRESSION })
    }

    pub fn filters(&self) -> Vec<String> {
        match self.wrapping {
            Wrapping::Plain => Vec::new(),
            Wrapping::Zlib => vec!["deflate".into()],
            Wrapping::Gzip => vec!["gzip".into()],
        }
    }

    /// Up to `len` bytes from the front.
    pub fn head(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.stream().take(len).read_to_end(&mut head)?;
        Ok(head)
    }

    /// From the front.
    pub fn stream(&self) -> Stream {
        let inflating = |wrap: fn(BufReader<Section>) -> Box<dyn Read + Send>| {
            let deflated = BufReader::with_capacity(self.bytes.len().min(64 << 10) as usize, self.bytes.clone());
            Input::Inflating { reader: BufReader::with_capacity(1 << 10, wrap(deflated)), limit: self.most_inflated }
        };
        let input = match self.wrapping {
            Wrapping::Plain => Input::Plain {
                whole: self.bytes.clone(),
                reader: BufReader::with_capacity(4 << 10, self.bytes.clone()),
            },
            Wrapping::Zlib => inflating(|deflated| Box::new(ZlibDecoder::new(deflated))),
            Wrapping::Gzip => inflating(|deflated| Box::new(MultiGzDecoder::new(deflated))),
        };
        Stream { input, position: 0 }
    }

    /// Lends `read` a stream at `position`.
    pub fn read_from<T>(&self, position: u64, read: impl FnOnce(&mut Stream) -> Parsed<T>) -> Parsed<T> {
        let mut stream = self.nearest_before(position);
        stream.skip_to(position)?;
        let result = read(&mut stream)?;
        if self.wrapping != Wrapping::Plain {
            let mut paused = self.progress.paused.lock();
            paused.insert(0, stream);
            paused.truncate(MOST_PAUSED);
        }
        Ok(result)
    }

    fn nearest_before(&self, position: u64) -> Stream {
        let mut paused = self.progress.paused.lock();
        let before = (0..paused.len()).filter(|&place| paused[place].position <= position);
        before.max_by_key(|&place| paused[place].position).map_or_else(|| self.stream(), |place| paused.remove(place))
    }

    /// Deflated data are known to be undamaged only at their end, where the checksum is.
    pub fn verify(&self) -> Parsed<()> {
        if self.wrapping != Wrapping::Plain && !self.progress.is_verified.load(Ordering::Relaxed) {
            self.nearest_before(u64::MAX).skip_to(u64::MAX)?;
            self.progress.is_verified.store(true, Ordering::Relaxed);
        }
        Ok(())
    }
}

impl Stream {
    /// Going past the end is no error, since writers may leave out the last padding. The next read is.
    pub fn skip_to(&mut self, position: u64) -> Parsed<()> {
        let Some(distance) = position.checked_sub(self.position) else {
            refuse!("it is damaged: a data element runs past the end of the one that holds it");
        };
        Ok(self.skip(distance)?)
    }

    pub fn skip(&mut self, mut distance: u64) -> io::Result<()> {
        let position = self.position.saturating_add(distance);
        match &mut self.input {
            Input::Plain { whole, reader } => {
                let buffered = reader.buffer().len();
                io::BufRead::consume(reader, distance.min(buffered as u64) as usize);
                if distance > buffered as u64 {
                    *reader.get_mut() = whole.after(position);
                }
            }
            Input::Inflating { .. } => {
                // Inflating is much faster into a buffer larger than its window.
                let mut unwanted = vec![0; distance.min(128 << 10) as usize];
                while distance > 0 {
                    let wanted = distance.min(unwanted.len() as u64) as usize;
                    match self.read(&mut unwanted[..wanted])? {
                        0 => break,
                        count => distance -= count as u64,
                    }
                }
            }
        }
        self.position = position;
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, limit) = match &mut self.input {
            Input::Plain { reader, .. } => (reader.read(buffer)?, u64::MAX),
            Input::Inflating { reader, limit } => (reader.read(buffer)?, *limit),
        };
        self.position = self.position.saturating_add(count as u64);
        if count > 0 && self.position > limit {
            let reason = format!("it inflates to more than the limit of {limit} bytes");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, reason));
        }
        Ok(count)
    }
}
