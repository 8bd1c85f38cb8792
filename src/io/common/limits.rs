//! Bounds on what a small file can make a reader do.

use super::fault::{FileResult, refuse};

/// The most memory that reading one variable's text may take.
const MOST_TEXT_BYTES: u128 = 1 << 30;

/// Limits for [`open_with`](crate::io::open_with). What is stored uncompressed is bounded by the file's length instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) inflated_bytes: u64,
    depth: usize,
    entries: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { inflated_bytes: 256 << 30, depth: 64, entries: 1 << 20 }
    }
}

impl Limits {
    /// The most bytes that one read may get from compressed or chunked storage: 256 GiB by default.
    pub fn inflated_bytes(self, bytes: u64) -> Self {
        Self { inflated_bytes: bytes, ..self }
    }

    /// The most levels of structs, cells and groups: 64 by default.
    pub fn depth(self, levels: usize) -> Self {
        Self { depth: levels, ..self }
    }

    /// The most variables, structs, cells and groups in a file: 1,048,576 by default.
    pub fn entries(self, count: usize) -> Self {
        Self { entries: count, ..self }
    }

    /// Refuses a read that would get too many `bytes` from compressed or chunked storage.
    pub(crate) fn check_inflated(&self, bytes: u128) -> FileResult<()> {
        if bytes > u128::from(self.inflated_bytes) {
            refuse!("it would inflate to {bytes} bytes, above the limit of {}", self.inflated_bytes);
        }
        Ok(())
    }

    /// Refuses to read text of `count` strings with `width` characters each, if that takes too much memory.
    pub(crate) fn check_text(&self, count: usize, width: usize) -> FileResult<()> {
        // Empty strings take no room in a file, so its length is no bound on them.
        if width == 0 && count > self.entries {
            refuse!("it has {count} empty strings, above the limit of {}", self.entries);
        }
        let each = size_of::<String>() as u128 + width as u128 * size_of::<char>() as u128;
        let bytes = each.saturating_mul(count as u128);
        let limit = MOST_TEXT_BYTES.min(self.inflated_bytes.into());
        if bytes > limit {
            refuse!("text of {count} strings with {width} characters takes {bytes} bytes, above the limit of {limit}");
        }
        Ok(())
    }

    /// Refuses a listing that has gone `depth` containers deep, or has `visited` so many objects, if either is over its
    /// limit.
    pub(crate) fn check_nesting(&self, depth: usize, visited: usize) -> FileResult<()> {
        if depth > self.depth {
            refuse!("it is nested deeper than the limit of {} levels", self.depth);
        }
        if visited > self.entries {
            refuse!("it has more than the limit of {} variables", self.entries);
        }
        Ok(())
    }
}
