//! How a file is cut into records.

use std::io::{self, BufRead, BufReader, SeekFrom};

use super::files::ReadSeek;

/// A kind of record whose boundaries can be found from anywhere in a file. No record spans two files.
pub trait RecordFormat: Send + Sync {
    /// The number of bytes that each record's start and length are multiples of.
    fn alignment(&self) -> usize;

    /// Where the first record starts that does not start before `position`, or the file's length if there is none.
    /// `position` is aligned, above 0 and within the file.
    ///
    /// # Errors
    /// If `file` cannot be read, or cannot seek.
    fn next_start(&self, file: &mut dyn ReadSeek, position: u64) -> io::Result<u64>;

    /// The length of the record that `bytes` start with, or `None` if they do not have all of it.
    fn record_len(&self, bytes: &[u8]) -> Option<usize>;

    /// What completes a file's last record, if that may be left open. Otherwise such a file is truncated.
    fn closing(&self) -> Option<&[u8]> {
        None
    }

    /// The record without its framing.
    fn content<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        record
    }
}

/// Records that all have the given number of bytes.
#[derive(Clone, Copy, Debug)]
pub struct FixedSize(pub usize);

impl RecordFormat for FixedSize {
    fn alignment(&self) -> usize {
        self.0
    }

    fn next_start(&self, _: &mut dyn ReadSeek, position: u64) -> io::Result<u64> {
        Ok(position)
    }

    fn record_len(&self, bytes: &[u8]) -> Option<usize> {
        (bytes.len() >= self.0).then_some(self.0)
    }
}

/// Lines that end with LF, CRLF or the file. Their content has neither the ending nor a UTF-8 byte-order mark.
#[derive(Clone, Copy, Debug)]
pub struct Lines;

impl RecordFormat for Lines {
    fn alignment(&self) -> usize {
        1
    }

    fn next_start(&self, file: &mut dyn ReadSeek, position: u64) -> io::Result<u64> {
        let before = file.seek(SeekFrom::Start(position - 1))?;
        Ok(before + BufReader::new(file).skip_until(b'\n')? as u64)
    }

    fn record_len(&self, bytes: &[u8]) -> Option<usize> {
        // `skip_until` searches many bytes at a time.
        let mut unread = bytes;
        let len = unread.skip_until(b'\n').ok()?;
        bytes[..len].ends_with(b"\n").then_some(len)
    }

    fn closing(&self) -> Option<&[u8]> {
        Some(b"\n")
    }

    fn content<'a>(&self, record: &'a [u8]) -> &'a [u8] {
        let line = record.strip_suffix(b"\r\n").or(record.strip_suffix(b"\n")).unwrap_or(record);
        line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line)
    }
}
