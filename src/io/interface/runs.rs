//! Where a part of an array lies in a file that stores all the elements side by side.

use crate::layout::{Layout, Loop, merged_loops, offset_at};

/// Equal runs of adjacent bytes, in ascending order, which together hold the part.
pub(super) struct Runs {
    /// The position of the first run.
    start: u64,
    /// The length of each run.
    pub run_bytes: u64,
    element_bytes: u64,
    /// The loops that step from run to run.
    loops: Vec<Loop>,
}

impl Runs {
    /// The runs of `part` of an array whose first element is at `array_start`, and whose axes go from fast to slow as
    /// `axes` do.
    pub fn new(part: &Layout, axes: Vec<usize>, array_start: u64, element_bytes: usize) -> Self {
        let mut loops = merged_loops(part.shape(), &[part.strides()], axes);
        let is_contiguous = loops.first().is_some_and(|inner| inner.strides == [1]);
        let run_len = if is_contiguous { loops.remove(0).len } else { 1 };
        let element_bytes = element_bytes as u64;
        let start = array_start + part.offset() as u64 * element_bytes;
        Self { start, run_bytes: run_len as u64 * element_bytes, element_bytes, loops }
    }

    /// The position in the file of run number `run`.
    pub fn start_of(&self, run: usize) -> u64 {
        self.start + offset_at(&self.loops, 0, run) as u64 * self.element_bytes
    }

    /// The position in the file of the part's byte number `byte`.
    pub fn position_of(&self, byte: u64) -> u64 {
        self.start_of((byte / self.run_bytes) as usize) + byte % self.run_bytes
    }
}
