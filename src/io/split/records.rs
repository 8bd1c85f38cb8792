//! Reading records one by one, by the chunk, or as arrays.
//!
//! A *record* is one item of a file, such as a line or a frame, and a *chunk* is the records that are read at once. A *shard* is
//! one process's share of the records.

use std::sync::Arc;

use super::chunks::{Chunk, Chunks};
use super::formats::RecordFormat;
use super::inputs::Inputs;
use crate::io::bytes::Encoding;
use crate::io::common::prefetch;
use crate::layout::{Shard, element_count};
use crate::{Element, Error, NDArray, Result};

const DEFAULT_BUFFER_BYTES: usize = 4 << 20;

/// The records of a list of files, or one shard of them, from [`Inputs::records`].
///
/// The files count as one range of bytes. A shard is an equal part of it, with each end moved on to the start of a record,
/// so the shards together have each record once and in order. Some may have none. Changing a setting rewinds.
#[must_use]
pub struct Records {
    inputs: Inputs,
    format: Arc<dyn RecordFormat>,
    shard: Shard,
    buffer_bytes: usize,
    chunks_ahead: usize,
    /// The chunks that are still to come, or `None` before the first read.
    chunks: Option<Box<dyn Iterator<Item = Result<Chunk>> + Send>>,
    current: Chunk,
    /// How many records of the current chunk have been given out.
    taken: usize,
}

impl Inputs {
    /// A reader of the records in all the files.
    ///
    /// # Errors
    /// If the format's alignment is 0, or a file's length is no multiple of it.
    pub fn records(&self, format: impl RecordFormat + 'static) -> Result<Records> {
        let alignment = format.alignment() as u64;
        if alignment == 0 {
            return Err(Error::invalid("records cannot have a size or an alignment of 0"));
        }
        if let Some(file) = self.files.iter().find(|file| !file.len.is_multiple_of(alignment)) {
            let reason = format!("its {} bytes are not a whole number of units of {alignment}", file.len);
            return Err(Error::file(&file.path, reason));
        }
        Ok(Records::new(self.clone(), Arc::new(format)))
    }
}

impl Records {
    fn new(inputs: Inputs, format: Arc<dyn RecordFormat>) -> Self {
        Self {
            inputs,
            format,
            shard: Shard::default(),
            buffer_bytes: DEFAULT_BUFFER_BYTES,
            chunks_ahead: 0,
            chunks: None,
            current: Chunk::default(),
            taken: 0,
        }
    }

    /// Reads only `shard`, in place of whichever was being read.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }.rewound()
    }

    /// Sets the most bytes in a chunk, unless one record needs more: 4 MiB by default.
    pub fn buffer_bytes(self, bytes: usize) -> Self {
        Self { buffer_bytes: bytes.max(1), ..self }.rewound()
    }

    /// Reads up to `chunks` ahead on another thread. By default it is 0, and there is no such thread.
    pub fn prefetch(self, chunks: usize) -> Self {
        Self { chunks_ahead: chunks, ..self }.rewound()
    }

    fn rewound(mut self) -> Self {
        self.rewind();
        self
    }

    /// Goes back to the shard's first record.
    pub fn rewind(&mut self) {
        self.chunks = None;
        self.current = Chunk::default();
        self.taken = 0;
    }

    /// The content of the next record, or `None` at the end.
    ///
    /// # Errors
    /// If a file cannot be read, has become shorter since it was listed, or ends within a record, or the format gives an
    /// impossible length.
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        if !self.refill()? {
            return Ok(None);
        }
        self.taken += 1;
        Ok(Some(self.current.record(self.taken - 1)))
    }

    /// The next records that fit the buffer, and at least one, or `None` at the end.
    ///
    /// # Errors
    /// If a file cannot be read, has become shorter since it was listed, or ends within a record, or the format gives an
    /// impossible length.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut chunk = Chunk::default();
        Ok(self.append_chunk(&mut chunk)?.then_some(chunk))
    }

    /// Adds the next records that fit the buffer to `chunk`, and says whether there were any.
    ///
    /// # Errors
    /// If a file cannot be read, has become shorter since it was listed, or ends within a record, or the format gives an
    /// impossible length.
    pub fn append_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let has_more = self.refill()?;
        let current = std::mem::take(&mut self.current);
        let already_taken = std::mem::take(&mut self.taken);
        chunk.extend(current, already_taken);
        Ok(has_more)
    }

    /// Up to `count` records, each a little-endian, row-major array of `shape`, as one array with a leading axis for them.
    /// The result is `None` at the end.
    ///
    /// # Errors
    /// If `count` is 0, a record has not the size of such an array, or [`next_record`](Self::next_record) fails.
    pub fn next_batch<T: Element>(&mut self, shape: &[usize], count: usize) -> Result<Option<NDArray<T>>> {
        let record_bytes: usize = element_count(&[shape, &[size_of::<T>()]].concat())?;
        if count == 0 {
            return Err(Error::invalid("a batch needs at least one record"));
        }

        let mut elements = Vec::<T>::new();
        let mut found = 0;
        while found < count
            && let Some(record) = self.next_record()?
        {
            if record.len() != record_bytes {
                let len = record.len();
                let dtype = T::DTYPE;
                return Err(Error::invalid(format!(
                    "a record has {len} bytes, and {dtype} of shape {shape:?} takes {record_bytes}"
                )));
            }
            elements.extend(record.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            found += 1;
        }
        if found == 0 {
            return Ok(None);
        }

        let little_endian = Encoding::new(T::DTYPE.real(), false);
        little_endian.make_native(bytemuck::cast_slice_mut(&mut elements));
        NDArray::from_vec(crate::shape![found, shape], elements).map(Some)
    }

    /// Reads the next chunk if the current one is used up, and says whether there is a record to give out.
    fn refill(&mut self) -> Result<bool> {
        while self.taken == self.current.len() {
            let chunks = self.chunks.get_or_insert_with(|| {
                let chunks = Chunks::new(self.inputs.clone(), self.format.clone(), self.shard, self.buffer_bytes);
                if self.chunks_ahead > 0 { Box::new(prefetch(chunks, self.chunks_ahead)) } else { Box::new(chunks) }
            });
            let Some(chunk) = chunks.next().transpose()? else { return Ok(false) };
            self.current = chunk;
            self.taken = 0;
        }
        Ok(true)
    }
}

impl std::fmt::Debug for Records {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "shard {} of the records in {:?}", self.shard, self.inputs)
    }
}
