//! Reading records one by one, by the chunk, or as arrays.

use std::sync::Arc;

use super::chunks::Chunks;
use super::{Chunk, Inputs, RecordFormat};
use crate::io::decode::Encoding;
use crate::io::prefetch;
use crate::layout::{Shard, element_count};
use crate::{Element, Error, NDArray, Result};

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
    /// Started by the first read.
    chunks: Option<Box<dyn Iterator<Item = Result<Chunk>> + Send>>,
    current: Chunk,
    /// How many of its records have been given out.
    taken: usize,
}

impl Records {
    pub(super) fn new(inputs: Inputs, format: Arc<dyn RecordFormat>) -> Self {
        let (shard, current) = (Shard::default(), Chunk::default());
        Self { inputs, format, shard, buffer_bytes: 4 << 20, chunks_ahead: 0, chunks: None, current, taken: 0 }
    }

    /// Reads only `shard`, in place of whichever was being read.
    pub fn shard(self, shard: Shard) -> Self {
        Self { shard, ..self }.rewound()
    }

    /// The most bytes in a chunk, unless one record needs more: 4 MiB by default.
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
        (self.chunks, self.current, self.taken) = (None, Chunk::default(), 0);
    }

    /// The content of the next record, or `None` at the end.
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        if !self.refill()? {
            return Ok(None);
        }
        self.taken += 1;
        Ok(Some(self.current.record(self.taken - 1)))
    }

    /// The next records that fit the buffer, and at least one, or `None` at the end.
    pub fn next_chunk(&mut self) -> Result<Option<Chunk>> {
        let mut chunk = Chunk::default();
        Ok(self.append_chunk(&mut chunk)?.then_some(chunk))
    }

    /// Adds those records to `chunk`, and says whether there were any.
    pub fn append_chunk(&mut self, chunk: &mut Chunk) -> Result<bool> {
        let has_more = self.refill()?;
        chunk.extend(std::mem::take(&mut self.current), std::mem::take(&mut self.taken));
        Ok(has_more)
    }

    /// Up to `count` records, each a little-endian, row-major array of `shape`, as one array with a leading axis for them.
    /// It is `None` at the end.
    pub fn next_batch<T: Element>(&mut self, shape: &[usize], count: usize) -> Result<Option<NDArray<T>>> {
        let record_bytes: usize = element_count(&[shape, &[size_of::<T>()]].concat())?;
        if count == 0 {
            return Err(Error::invalid("a batch needs at least one record"));
        }
        let (mut elements, mut found) = (Vec::<T>::new(), 0);
        while found < count
            && let Some(record) = self.next_record()?
        {
            if record.len() != record_bytes {
                let (len, dtype) = (record.len(), T::DTYPE);
                return Err(Error::invalid(format!(
                    "a record has {len} bytes, and {dtype} of shape {shape:?} takes {record_bytes}"
                )));
            }
            elements.extend(record.chunks_exact(size_of::<T>()).map(bytemuck::pod_read_unaligned::<T>));
            found += 1;
        }
        Encoding::new(T::DTYPE.real(), false).make_native(bytemuck::cast_slice_mut(&mut elements));
        (found > 0).then(|| NDArray::from_vec(crate::shape![found, shape], elements)).transpose()
    }

    /// Whether there is a record that has not been given out.
    fn refill(&mut self) -> Result<bool> {
        while self.taken == self.current.len() {
            let chunks = self.chunks.get_or_insert_with(|| {
                let chunks = Chunks::new(self.inputs.clone(), self.format.clone(), self.shard, self.buffer_bytes);
                if self.chunks_ahead > 0 { Box::new(prefetch(chunks, self.chunks_ahead)) } else { Box::new(chunks) }
            });
            let Some(chunk) = chunks.next().transpose()? else { return Ok(false) };
            (self.current, self.taken) = (chunk, 0);
        }
        Ok(true)
    }
}

impl std::fmt::Debug for Records {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "shard {} of the records in {:?}", self.shard, self.inputs)
    }
}
