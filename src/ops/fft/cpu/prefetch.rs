//! Fetching the next tile's input and output from memory while the butterflies work on this one.

use crate::ops::pointer::request_line;

/// Two runs of evenly spaced cache lines, each with as many as a tile has rows.
#[derive(Clone, Copy)]
pub(super) struct Prefetch {
    /// The next line of each, and the step to the one after.
    streams: [(*const u8, isize); 2],
    stream_count: usize,
    sweeps: usize,
    rows_done: usize,
}

impl Prefetch {
    /// The requests are spread evenly over `sweeps`, since a burst would stall on the queue of outstanding loads.
    pub fn new(streams: [Option<(*const u8, isize)>; 2], sweeps: usize) -> Self {
        let mut prefetch = Self { streams: [(std::ptr::null(), 0); 2], stream_count: 0, sweeps, rows_done: 0 };
        for stream in streams.into_iter().flatten() {
            prefetch.streams[prefetch.stream_count] = stream;
            prefetch.stream_count += 1;
        }
        prefetch
    }

    /// Asks for the share of a butterfly on `rows`.
    #[inline(always)]
    pub fn advance(&mut self, rows: usize) {
        self.rows_done += rows;
        while self.rows_done >= self.sweeps {
            self.rows_done -= self.sweeps;
            for (index, (next, step)) in self.streams.iter_mut().enumerate() {
                if index < self.stream_count {
                    request_line(*next);
                    *next = next.wrapping_offset(*step);
                }
            }
        }
    }
}
