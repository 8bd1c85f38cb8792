//! Fetching the next tile's input and output from memory while the butterflies work on this one.

use crate::ops::pointer::prefetch_cache_line;

/// Fetches a row, which may straddle two cache lines, into the first-level cache. Its address need not be valid.
#[inline(always)]
pub(super) fn fetch_row(_start: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address is harmless.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(_start);
        _mm_prefetch::<_MM_HINT_T0>(_start.wrapping_add(crate::array::CACHE_LINE - 1));
    }
}

/// Evenly spaced cache lines that will be needed soon, one for each row of a tile.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    /// An address in the next cache line. It need not be valid.
    pub next: *const u8,
    /// The bytes from one cache line to the next.
    pub step: isize,
}

/// Asks for up to two streams, a little at each butterfly.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    streams: [Stream; 2],
    stream_count: usize,
    /// The sweeps over the tile. Each visits every row, so one cache line is due after this many rows.
    sweeps: usize,
    /// The rows visited since a cache line was last due.
    rows_done: usize,
}

impl Prefetch {
    /// Spreads the requests evenly over `sweeps`, since a burst would stall on the queue of outstanding loads.
    pub fn new(streams: [Option<Stream>; 2], sweeps: usize) -> Self {
        let unused = Stream { next: std::ptr::null(), step: 0 };
        let mut prefetch = Self { streams: [unused; 2], stream_count: 0, sweeps, rows_done: 0 };
        for stream in streams.into_iter().flatten() {
            prefetch.streams[prefetch.stream_count] = stream;
            prefetch.stream_count += 1;
        }
        prefetch
    }

    /// Counts a butterfly on `rows`, and asks for the cache lines that are then due.
    #[inline(always)]
    pub fn advance(&mut self, rows: usize) {
        self.rows_done += rows;
        while self.rows_done >= self.sweeps {
            self.rows_done -= self.sweeps;
            for (index, stream) in self.streams.iter_mut().enumerate() {
                if index < self.stream_count {
                    prefetch_cache_line(stream.next);
                    stream.next = stream.next.wrapping_offset(stream.step);
                }
            }
        }
    }
}
