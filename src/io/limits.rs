//! Bounds on what a small file can make a reader do.

use super::fault::{Parsed, refuse};

/// Limits for [`open_with`](super::open_with). What is stored uncompressed is bounded by the file's length instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(super) inflated_bytes: u64,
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

    pub(super) fn check_inflated(&self, bytes: u128) -> Parsed<()> {
        if bytes > u128::from(self.inflated_bytes) {
            refuse!("it would inflate to {bytes} bytes, above the limit of {}", self.inflated_bytes);
        }
        Ok(())
    }

    /// For the variable or container number `visited` of a listing, inside `depth` others.
    pub(super) fn check_nesting(&self, depth: usize, visited: usize) -> Parsed<()> {
        if depth > self.depth {
            refuse!("it is nested deeper than the limit of {} levels", self.depth);
        }
        if visited > self.entries {
            refuse!("it has more than the limit of {} variables", self.entries);
        }
        Ok(())
    }
}
