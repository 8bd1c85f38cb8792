//! Reading one shard of a list of files as runs of whole records.

use std::io::{self, Read, SeekFrom};
use std::sync::Arc;

use super::files::{FileInfo, ReadSeek};
use super::formats::RecordFormat;
use super::inputs::Inputs;
use crate::Result;
use crate::io::common::{FileResult, refuse};
use crate::layout::Shard;

/// Whole records, side by side.
#[derive(Clone, Default)]
pub struct Chunk {
    bytes: Vec<u8>,
    /// Where each record ends.
    ends: Vec<usize>,
    format: Option<Arc<dyn RecordFormat>>,
}

impl Chunk {
    /// The records with their framing. A last line that had no ending has been given one.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The number of records.
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Each record's content.
    pub fn records(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|number| self.record(number))
    }

    /// The content of record number `number`.
    pub(super) fn record(&self, number: usize) -> &[u8] {
        let framed = &self.bytes[self.start(number)..self.ends[number]];
        match &self.format {
            Some(format) => format.content(framed),
            None => framed,
        }
    }

    /// Where record number `number` starts.
    fn start(&self, number: usize) -> usize {
        if number == 0 { 0 } else { self.ends[number - 1] }
    }

    /// Adds the records of `other` from number `first` on.
    pub(super) fn extend(&mut self, other: Self, first: usize) {
        if self.is_empty() && first == 0 {
            *self = other;
            return;
        }
        if self.format.is_none() {
            self.format = other.format.clone();
        }
        let skipped = other.start(first);
        let before = self.bytes.len();
        self.ends.extend(other.ends[first..].iter().map(|end| end - skipped + before));
        self.bytes.extend_from_slice(&other.bytes[skipped..]);
    }
}

impl std::fmt::Debug for Chunk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} records in {} bytes", self.len(), self.bytes.len())
    }
}

/// The chunks of a shard, none of them empty. It ends after an error.
pub(super) struct Chunks {
    inputs: Inputs,
    format: Arc<dyn RecordFormat>,
    buffer_bytes: usize,
    /// The shard's part of all the files' bytes, counted as one range, before its ends are moved to records' starts.
    range: std::ops::Range<u64>,
    /// The number of the next file to open.
    next_file: usize,
    /// Where that file starts among all the files' bytes.
    next_base: u64,
    /// What is left of the shard in the open file.
    open: Option<io::Take<Box<dyn ReadSeek>>>,
    /// The start of a record, left from the last read.
    carried: Vec<u8>,
}

impl Chunks {
    pub fn new(inputs: Inputs, format: Arc<dyn RecordFormat>, shard: Shard, buffer_bytes: usize) -> Self {
        let alignment = format.alignment() as u64;
        let units = shard.range(inputs.files.iter().map(|file| file.len / alignment).sum());
        let range = units.start * alignment..units.end * alignment;
        Self { inputs, format, buffer_bytes, range, next_file: 0, next_base: 0, open: None, carried: Vec::new() }
    }

    /// Opens the shard's part of `file`, which starts at `base` among all the files' bytes.
    fn open_part(&self, file: &FileInfo, base: u64) -> FileResult<io::Take<Box<dyn ReadSeek>>> {
        let mut opened = self.inputs.system.open(&file.path)?;
        let start = self.record_boundary(&mut *opened, file.len, self.range.start.saturating_sub(base))?;
        let end = self.record_boundary(&mut *opened, file.len, self.range.end.saturating_sub(base))?;
        opened.seek(SeekFrom::Start(start))?;
        Ok(opened.take(end.saturating_sub(start)))
    }

    /// Moves `position` in a `file` of `len` bytes on to the start of a record. Neighbouring shards move their shared
    /// end alike.
    fn record_boundary(&self, file: &mut dyn ReadSeek, len: u64, position: u64) -> io::Result<u64> {
        if position == 0 || position >= len {
            return Ok(position.min(len));
        }
        Ok(self.format.next_start(file, position)?.min(len))
    }

    /// Reads the open file's next records. There are none only at its end.
    fn read(&mut self, part: &mut io::Take<Box<dyn ReadSeek>>) -> FileResult<Chunk> {
        let mut chunk =
            Chunk { bytes: std::mem::take(&mut self.carried), ends: Vec::new(), format: Some(self.format.clone()) };
        let mut records_end = 0;
        while chunk.is_empty() && part.limit() > 0 {
            // The buffer doubles until it holds a record.
            let room = if chunk.bytes.len() < self.buffer_bytes {
                self.buffer_bytes - chunk.bytes.len()
            } else {
                chunk.bytes.len()
            };
            let wanted = part.limit().min(room as u64);
            chunk.bytes.reserve_exact(wanted as usize);
            if (part.by_ref().take(wanted).read_to_end(&mut chunk.bytes)? as u64) < wanted {
                refuse!("it has become shorter since it was listed");
            }
            records_end = self.mark_records(&mut chunk, 0)?;
        }

        if part.limit() == 0 && records_end < chunk.bytes.len() {
            let unfinished = chunk.bytes.len() - records_end;
            chunk.bytes.extend_from_slice(self.format.closing().unwrap_or_default());
            records_end = self.mark_records(&mut chunk, records_end)?;
            if records_end < chunk.bytes.len() {
                refuse!("it is truncated or damaged: {unfinished} bytes are not a whole record");
            }
        }
        self.carried = chunk.bytes.split_off(records_end);
        Ok(chunk)
    }

    /// Finds the records from `position` on, and returns where the last ends.
    fn mark_records(&self, chunk: &mut Chunk, mut position: usize) -> FileResult<usize> {
        while position < chunk.bytes.len() {
            let Some(len) = self.format.record_len(&chunk.bytes[position..]) else { break };
            if len == 0 || len > chunk.bytes.len() - position || !len.is_multiple_of(self.format.alignment()) {
                refuse!("its record format gave the length {len}, which is 0, unaligned, or more than it was shown");
            }
            position += len;
            chunk.ends.push(position);
        }
        Ok(position)
    }

    /// Reads on in the open file, or else in the next one that the shard has a part of.
    fn try_next(&mut self) -> Result<Option<Chunk>> {
        let files = self.inputs.files.clone();
        loop {
            if let Some(mut part) = self.open.take()
                && part.limit() > 0
            {
                let path = &files[self.next_file - 1].path;
                let chunk = self.read(&mut part).map_err(|fault| fault.at(path))?;
                self.open = Some(part);
                return Ok(Some(chunk));
            }
            if self.next_file == files.len() || self.next_base >= self.range.end {
                return Ok(None);
            }

            let file = &files[self.next_file];
            let base = self.next_base;
            self.next_file += 1;
            self.next_base += file.len;
            if self.next_base > self.range.start {
                self.open = Some(self.open_part(file, base).map_err(|fault| fault.at(&file.path))?);
            }
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        let next = self.try_next();
        if next.is_err() {
            // With nothing left of the shard, the iterator ends.
            self.range.end = 0;
        }
        next.transpose()
    }
}
