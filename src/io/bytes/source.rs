//! Bytes of a file that may be deflated, read from any position.

use std::io::{self, BufReader, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use flate2::bufread::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use parking_lot::Mutex;

use super::digest::{Checked, Digest};
use super::section::Section;
use crate::io::common::{FileResult, Limits, refuse};

/// Deflate cannot shrink data by a greater factor than this.
pub(crate) const BEST_COMPRESSION: u64 = 1032;
/// How many paused streams are kept: enough for the real and the imaginary parts of two variables that are read in turn.
const MOST_PAUSED: usize = 4;
/// The bytes that a gzip file starts with.
pub(crate) const GZIP_SIGNATURE: &[u8] = &[0x1f, 0x8b, 8];

const PLAIN_BUFFER_BYTES: usize = 4 << 10;
const DEFLATED_BUFFER_BYTES: u64 = 64 << 10;
const INFLATED_BUFFER_BYTES: usize = 1 << 10;
/// Inflating is much faster into a buffer that is larger than its window.
const SKIP_BUFFER_BYTES: u64 = 128 << 10;

/// How the bytes of a [`ByteSource`] are compressed in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    None,
    Zlib,
    Gzip,
    /// Deflate without a header or a checksum, as in a zip archive.
    Bare,
}

/// A section of a file that gives its bytes uncompressed. Clones share their progress in inflating it.
#[derive(Clone)]
pub(crate) struct ByteSource {
    pub section: Section,
    pub compression: Compression,
    /// The most bytes that inflating may give.
    most_inflated: u64,
    /// What the uncompressed bytes must come to, if that is stated outside them.
    digest: Option<Digest>,
    progress: Arc<Progress>,
}

/// How far a source has been inflated. Inflating cannot seek, so a read goes on from where an earlier one ended.
#[derive(Default)]
struct Progress {
    /// The streams that earlier reads have left, the latest first.
    paused: Mutex<Vec<ByteStream>>,
    /// Whether the checksum at the end has been reached.
    is_verified: AtomicBool,
}

/// Reads a [`ByteSource`] forwards. Its `position` counts uncompressed bytes.
pub(crate) struct ByteStream {
    input: Input,
    pub position: u64,
}

/// Where the bytes come from: straight from the file, or through a decompressor.
enum Input {
    Plain { whole: Section, reader: BufReader<Section> },
    Inflating { reader: BufReader<Box<dyn Read + Send>>, limit: u64 },
}

impl ByteSource {
    /// A section that is not compressed.
    pub fn plain(section: Section) -> Self {
        Self::new(section, Compression::None, &Limits::default())
    }

    pub fn new(section: Section, compression: Compression, limits: &Limits) -> Self {
        Self { section, compression, most_inflated: limits.inflated_bytes, digest: None, progress: Arc::default() }
    }

    /// Gives this source the `digest` that [`verify`](Self::verify) checks its bytes against.
    pub fn with_digest(self, digest: Digest) -> Self {
        Self { digest: Some(digest), ..self }
    }

    /// A whole file, inflated if it starts as gzip does.
    pub fn maybe_gzip(section: Section, limits: &Limits) -> FileResult<Self> {
        let is_gzip = section.head(3)? == GZIP_SIGNATURE;
        Ok(Self::new(section, if is_gzip { Compression::Gzip } else { Compression::None }, limits))
    }

    /// The most bytes that the source can give.
    pub fn capacity(&self) -> u64 {
        let factor = if self.compression == Compression::None { 1 } else { BEST_COMPRESSION };
        let possible = self.section.len().saturating_mul(factor);
        self.digest.map_or(possible, |digest| digest.bytes.min(possible))
    }

    /// The name of its compression, if any, as an entry lists it.
    pub fn filters(&self) -> Vec<String> {
        match self.compression {
            Compression::None => Vec::new(),
            Compression::Zlib | Compression::Bare => vec!["deflate".into()],
            Compression::Gzip => vec!["gzip".into()],
        }
    }

    /// Reads up to `len` bytes from the front.
    pub fn head(&self, len: u64) -> io::Result<Vec<u8>> {
        let mut head = Vec::new();
        self.stream().take(len).read_to_end(&mut head)?;
        Ok(head)
    }

    /// A new stream at the first byte.
    pub fn stream(&self) -> ByteStream {
        let input = match self.compression {
            Compression::None => Input::Plain {
                whole: self.section.clone(),
                reader: BufReader::with_capacity(PLAIN_BUFFER_BYTES, self.section.clone()),
            },
            Compression::Zlib => self.inflating(|deflated| Box::new(ZlibDecoder::new(deflated))),
            Compression::Gzip => self.inflating(|deflated| Box::new(MultiGzDecoder::new(deflated))),
            Compression::Bare => self.inflating(|deflated| Box::new(DeflateDecoder::new(deflated))),
        };
        ByteStream { input, position: 0 }
    }

    /// An input that reads the section through the decoder that `new_decoder` makes.
    fn inflating(&self, new_decoder: fn(BufReader<Section>) -> Box<dyn Read + Send>) -> Input {
        let buffer_bytes = self.section.len().min(DEFLATED_BUFFER_BYTES) as usize;
        let mut decoder = new_decoder(BufReader::with_capacity(buffer_bytes, self.section.clone()));
        if let Some(digest) = self.digest {
            decoder = Box::new(Checked::new(decoder, digest));
        }
        Input::Inflating { reader: BufReader::with_capacity(INFLATED_BUFFER_BYTES, decoder), limit: self.most_inflated }
    }

    /// Lends `read` a stream at `position`.
    pub fn read_from<T>(&self, position: u64, read: impl FnOnce(&mut ByteStream) -> FileResult<T>) -> FileResult<T> {
        let mut stream = self.nearest_before(position);
        stream.skip_to(position)?;
        let result = read(&mut stream)?;
        if self.compression != Compression::None {
            let mut paused = self.progress.paused.lock();
            paused.insert(0, stream);
            paused.truncate(MOST_PAUSED);
        }
        Ok(result)
    }

    /// Takes the paused stream that is closest before `position`, or starts a new one.
    fn nearest_before(&self, position: u64) -> ByteStream {
        let mut paused = self.progress.paused.lock();
        let before = (0..paused.len()).filter(|&place| paused[place].position <= position);
        match before.max_by_key(|&place| paused[place].position) {
            Some(place) => paused.remove(place),
            None => self.stream(),
        }
    }

    /// Compares all the bytes with their checksum, once, if they have one. Deflated ones are inflated up to the end for that.
    pub fn verify(&self) -> FileResult<()> {
        if self.progress.is_verified.load(Ordering::Relaxed) {
            return Ok(());
        }
        if self.compression != Compression::None {
            self.nearest_before(u64::MAX).skip_to(u64::MAX)?;
        } else if let Some(digest) = self.digest {
            digest.check_section(&self.section)?;
        }
        self.progress.is_verified.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Reads the `len` bytes from `position` on, and verifies the source. The buffer grows only as bytes really come.
    pub fn read_verified(&self, position: u64, len: u64) -> FileResult<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_from(position, |stream| Ok(stream.take(len).read_to_end(&mut bytes)?))?;
        if (bytes.len() as u64) < len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        self.verify()?;
        Ok(bytes)
    }
}

impl ByteStream {
    /// Moves on to `position`. Going past the end is no error, since writers may leave out the last padding, but the
    /// next read is.
    pub fn skip_to(&mut self, position: u64) -> FileResult<()> {
        let Some(distance) = position.checked_sub(self.position) else {
            refuse!("it is damaged: a data element runs past the end of the one that holds it");
        };
        Ok(self.skip(distance)?)
    }

    /// Moves on by `distance` bytes.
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
                let mut unwanted = vec![0; distance.min(SKIP_BUFFER_BYTES) as usize];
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

impl Read for ByteStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.input {
            Input::Plain { reader, .. } => reader.read(buffer)?,
            Input::Inflating { reader, .. } => reader.read(buffer)?,
        };
        self.position = self.position.saturating_add(count as u64);
        if let Input::Inflating { limit, .. } = self.input
            && count > 0
            && self.position > limit
        {
            let reason = format!("it inflates to more than the limit of {limit} bytes");
            return Err(io::Error::new(io::ErrorKind::QuotaExceeded, reason));
        }
        Ok(count)
    }
}
