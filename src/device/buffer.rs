//! Device memory of any size, as one or more storage buffers.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::pool::{Pool, Segment};
use super::{Command, Limits};
use crate::{Error, Result};

/// Device memory from the pool, to which it returns when dropped.
///
/// What fits one binding is one segment. Anything larger is cut into segments of a power of two bytes, so that a kernel
/// finds an element with a shift and a mask.
pub(crate) struct GpuBuffer {
    segments: Vec<Segment>,
    segment_bytes: u64,
    bytes: u64,
    pool: Arc<Pool>,
    is_lent: AtomicBool,
}

/// Bindings and copies come in multiples of 4 bytes, and a binding holds at least one element of up to 16.
const GRANULE: u64 = 16;

impl GpuBuffer {
    pub(super) fn new(pool: &Arc<Pool>, bytes: u64, mapping: wgpu::BufferUsages, binding_bytes: u64) -> Result<Self> {
        let (bytes, segment_bytes) = Self::sizes(bytes, binding_bytes);
        pool.check_budget(bytes)?;
        let mut buffer =
            Self { segments: Vec::new(), segment_bytes, bytes, pool: pool.clone(), is_lent: AtomicBool::new(false) };
        let mut allocated = false;
        for start in (0..bytes.div_ceil(segment_bytes)).map(|index| index * segment_bytes) {
            let (segment, is_new) =
                pool.take(segment_bytes.min(bytes - start), mapping).map_err(|error| match error {
                    Error::OutOfMemory { .. } => pool.driver.out_of_memory(bytes),
                    other => other,
                })?;
            buffer.segments.push(segment);
            allocated |= is_new;
        }
        pool.driver.counters.lock().allocations += u64::from(allocated);
        Ok(buffer)
    }

    /// The bytes of the whole and of a segment.
    fn sizes(bytes: u64, binding_bytes: u64) -> (u64, u64) {
        let bytes = bytes.max(1).next_multiple_of(GRANULE);
        (bytes, if bytes <= binding_bytes { bytes } else { 1 << binding_bytes.ilog2() })
    }

    /// How many bindings a buffer of `bytes` takes.
    pub fn segment_count(bytes: u64, limits: &Limits) -> u64 {
        let (bytes, segment_bytes) = Self::sizes(bytes, limits.binding_bytes);
        bytes.div_ceil(segment_bytes)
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
    pub fn single(&self, bytes: u64, limits: &Limits) -> Result<&Segment> {
        Self::check_single(bytes, limits).map(|()| &self.segments[0])
    }

    pub fn check_single(bytes: u64, limits: &Limits) -> Result<()> {
        let limit = limits.binding_bytes / GRANULE * GRANULE;
        crate::error::check_limit("the size in bytes of an array that must fit one binding", bytes, limit)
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
            if *self.is_lent.get_mut() { self.pool.release(segment.size()) } else { self.pool.give_back(segment) }
        }
    }
}
