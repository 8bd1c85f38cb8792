//! Reading one shard of a list of files as runs of whole records.

use std::io::{self, Read, SeekFrom};
use std::sync::Arc;

use super::{FileInfo, Inputs, ReadSeek, RecordFormat};
use crate::Result;
use crate::io::fault::{Parsed, refuse};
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

    pub(super) fn record(&self, number: usize) -> &[u8] {
        let framed = &self.bytes[self.start(number)..self.ends[number]];
        self.format.as_ref().map_or(framed, |format| format.content(framed))
    }

    fn start(&self, number: usize) -> usize {
        number.checked_sub(1).map_or(0, |before| self.ends[before])
    }

    /// Adds those of `other` from number `first` on.
    pub(super) fn extend(&mut self, other: Self, first: usize) {
        if self.is_empty() && first == 0 {
            *self = other;
            return;
        }
        self.format = self.format.take().or(other.format.clone());
        let (skipped, before) = (other.start(first), self.bytes.len());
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
    /// Of all the files' bytes as one range, before its ends are moved to records' starts.
    range: std::ops::Range<u64>,
    /// The next file to open, and where in that range it starts.
    next_file: (usize, u64),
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
        Self { inputs, format, buffer_bytes, range, next_file: (0, 0), open: None, carried: Vec::new() }
    }

    /// The shard's part of `file`, which starts at `base` in the range. Both neighbours move an end by the same rule.
    fn open_part(&self, file: &FileInfo, base: u64) -> Parsed<io::Take<Box<dyn ReadSeek>>> {
        let mut opened = self.inputs.system.open(&file.path)?;
        let mut boundary = |position: u64| match position.saturating_sub(base) {
            inside if inside > 0 && inside < file.len => {
                self.format.next_start(&mut *opened, inside).map(|start| start.min(file.len))
            }
            outside => Ok(outside.min(file.len)),
        };
        let (start, end) = (boundary(self.range.start)?, boundary(self.range.end)?);
        opened.seek(SeekFrom::Start(start))?;
        Ok(opened.take(end.saturating_sub(start)))
    }

    /// The open file's next records. There are none only at its end.
    fn read(&mut self, part: &mut io::Take<Box<dyn ReadSeek>>) -> Parsed<Chunk> {
        let mut chunk =
            Chunk { bytes: std::mem::take(&mut self.carried), ends: Vec::new(), format: Some(self.format.clone()) };
        let mut whole = 0;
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
            whole = self.mark_records(&mut chunk, 0)?;
        }
        if part.limit() == 0 && whole < chunk.bytes.len() {
            let unfinished = chunk.bytes.len() - whole;
            chunk.bytes.extend_from_slice(self.format.closing().unwrap_or_default());
            whole = self.mark_records(&mut chunk, whole)?;
            if whole < chunk.bytes.len() {
                refuse!("it is truncated or damaged: {unfinished} bytes are not a whole record");
            }
        }
        self.carried = chunk.bytes.split_off(whole);
        Ok(chunk)
    }

    /// Finds the records from `position` on, and returns where the last ends.
    fn mark_records(&self, chunk: &mut Chunk, mut position: usize) -> Parsed<usize> {
        while let Some(len) =
            Some(&chunk.bytes[position..]).filter(|rest| !rest.is_empty()).and_then(|rest| self.format.record_len(rest))
        {
            if len == 0 || len > chunk.bytes.len() - position || !len.is_multiple_of(self.format.alignment()) {
                refuse!("its record format gave the length {len}, which is 0, unaligned, or more than it was shown");
            }
            position += len;
            chunk.ends.push(position);
        }
        Ok(position)
    }

    fn try_next(&mut self) -> Result<Option<Chunk>> {
        let files = self.inputs.files.clone();
        loop {
            let (number, base) = self.next_file;
            if let Some(mut part) = self.open.take().filter(|part| part.limit() > 0) {
                let chunk = self.read(&mut part).map_err(|fault| fault.at(&files[number - 1].path))?;
                self.open = Some(part);
                return Ok(Some(chunk));
            }
            let Some(file) = files.get(number).filter(|_| base < self.range.end) else { return Ok(None) };
            self.next_file = (number + 1, base + file.len);
            if base + file.len > self.range.start {
                self.open = Some(self.open_part(file, base).map_err(|fault| fault.at(&file.path))?);
            }
        }
    }
}

impl Iterator for Chunks {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        self.try_next().inspect_err(|_| self.range.end = 0).transpose()
    }
}
