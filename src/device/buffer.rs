//! Device memory of any size, as one or more storage buffers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::pool::{Pool, Segment};
use super::{Command, Limits};
use crate::error::check_limit;
use crate::{Error, Result};

/// Device memory from the pool, to which it returns when dropped.
///
/// What fits one binding is one segment. Anything larger is cut into segments of a power of two bytes, so that a kernel
/// finds an element with a shift and a mask.
pub(crate) struct GpuBuffer {
    segments: Vec<Segment>,
    /// The bytes of each segment but the last, which may be shorter.
    segment_bytes: u64,
    bytes: u64,
    pool: Arc<Pool>,
    /// Whether an application has been given the wgpu buffer itself.
    is_lent: AtomicBool,
}

/// Sizes are multiples of this. Bindings and copies come in multiples of 4 bytes, and a binding holds at least one element of up
/// to 16.
const GRANULE: u64 = 16;

/// The size of a buffer that holds `bytes` of data.
fn padded_bytes(bytes: u64) -> u64 {
    bytes.max(1).next_multiple_of(GRANULE)
}

/// The size of the segments of a buffer of `bytes`, on a device whose bindings hold `binding_bytes`.
fn segment_bytes_for(bytes: u64, binding_bytes: u64) -> u64 {
    if bytes <= binding_bytes { bytes } else { 1 << binding_bytes.ilog2() }
}

impl GpuBuffer {
    /// Takes room for `bytes` from the pool, with any content. The host can map it as `mapping` says.
    pub(super) fn new(pool: &Arc<Pool>, bytes: u64, mapping: wgpu::BufferUsages, binding_bytes: u64) -> Result<Self> {
        let bytes = padded_bytes(bytes);
        let segment_bytes = segment_bytes_for(bytes, binding_bytes);
        pool.check_budget(bytes)?;

        // If a later segment cannot be had, dropping this returns the earlier ones.
        let mut buffer =
            Self { segments: Vec::new(), segment_bytes, bytes, pool: pool.clone(), is_lent: AtomicBool::new(false) };
        let mut has_new_segment = false;
        for index in 0..bytes.div_ceil(segment_bytes) {
            let remaining = bytes - index * segment_bytes;
            let taken = match pool.take(segment_bytes.min(remaining), mapping) {
                Ok(taken) => taken,
                // The message gives the size of the whole, not of one segment.
                Err(Error::OutOfMemory { .. }) => return Err(pool.driver.out_of_memory(bytes)),
                Err(other) => return Err(other),
            };
            buffer.segments.push(taken.segment);
            has_new_segment |= taken.is_new;
        }

        if has_new_segment {
            pool.driver.counters.lock().allocations += 1;
        }
        Ok(buffer)
    }

    /// How many bindings a buffer of `bytes` takes.
    pub fn segment_count(bytes: u64, limits: &Limits) -> u64 {
        let bytes = padded_bytes(bytes);
        bytes.div_ceil(segment_bytes_for(bytes, limits.binding_bytes))
    }

    pub fn bytes(&self) -> u64 {
        self.bytes
    }

    pub(super) fn segment_bytes(&self) -> u64 {
        self.segment_bytes
    }

    /// Each segment, with the bytes of the whole that it holds.
    pub fn segments(&self) -> impl ExactSizeIterator<Item = (&Segment, Range<u64>)> {
        self.segments.iter().enumerate().map(|(index, segment)| {
            let start = index as u64 * self.segment_bytes;
            (segment, start..self.bytes.min(start + self.segment_bytes))
        })
    }

    /// Whether the host may map it for `usage`. A lent buffer may be in its borrower's commands at any time.
    pub(super) fn can_map(&self, usage: wgpu::BufferUsages) -> bool {
        self.segments[0].buffer.usage().contains(usage) && !self.is_lent.load(Ordering::Relaxed)
    }

    /// The one buffer that holds `bytes` of data, for code that knows nothing of segments.
    pub fn only_segment(&self, bytes: u64, limits: &Limits) -> Result<&Segment> {
        Self::check_single(bytes, limits)?;
        Ok(&self.segments[0])
    }

    /// Refuses `bytes` of data that would take more than one segment.
    pub fn check_single(bytes: u64, limits: &Limits) -> Result<()> {
        let limit = limits.binding_bytes / GRANULE * GRANULE;
        check_limit("the size in bytes of an array that must fit one binding", bytes, limit)
    }

    /// Keeps the memory out of the pool for good, since its borrower may go on using it.
    pub fn mark_lent(&self) {
        self.is_lent.store(true, Ordering::Relaxed);
    }

    /// The commands that fill this with zeros.
    pub fn clear(&self) -> impl Iterator<Item = Command> {
        self.segments.iter().map(|segment| Command::Clear(segment.buffer.clone()))
    }
}

impl Drop for GpuBuffer {
    fn drop(&mut self) {
        for segment in self.segments.drain(..) {
            if *self.is_lent.get_mut() {
                self.pool.release(segment.size());
            } else {
                self.pool.give_back(segment);
            }
        }
    }
}
