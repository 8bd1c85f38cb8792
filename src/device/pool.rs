//! Reuse of storage buffers, and the device's memory budget.
//!
//! Allocating on a GPU is slow, so a buffer whose array is dropped stays *idle* in the pool until another of its size is wanted.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use wgpu::BufferUsages;

use super::bind_groups::ResourceId;
use super::driver::Driver;
use super::{Memory, Options};
use crate::Result;

/// The most idle buffers, which keeps the search for a fitting one short.
const MOST_IDLE_BUFFERS: usize = 1024;

/// What any of the pool's buffers can be used for.
const COMMON_USAGE: BufferUsages = BufferUsages::STORAGE
    .union(BufferUsages::COPY_SRC)
    .union(BufferUsages::COPY_DST)
    .union(BufferUsages::QUERY_RESOLVE);

/// One storage buffer, which fits a binding. A large array has several.
pub(crate) struct Segment {
    pub buffer: wgpu::Buffer,
    pub(super) id: ResourceId,
}

impl Segment {
    /// The buffer's size in bytes.
    pub fn size(&self) -> u64 {
        self.buffer.size()
    }
}

/// What [`Pool::take`] gives.
pub(super) struct Taken {
    pub segment: Segment,
    /// Whether it had to be allocated, as no idle buffer fitted.
    pub is_new: bool,
}

/// Hands out a device's storage buffers, and keeps those that are given back for reuse.
pub(super) struct Pool {
    pub driver: Arc<Driver>,
    /// The most bytes in use and idle together, or `u64::MAX` if no budget was set.
    budget: u64,
    most_idle_bytes: u64,
    state: Mutex<State>,
}

/// The pool's idle buffers and its counts of bytes, which one lock guards.
#[derive(Default)]
struct State {
    /// The buffers that wait for reuse, oldest first.
    idle: VecDeque<Segment>,
    idle_bytes: u64,
    used_bytes: u64,
}

impl State {
    /// Frees the oldest idle buffers until at most `bytes` are idle.
    fn trim_idle_to(&mut self, bytes: u64) {
        while self.idle_bytes > bytes
            && let Some(oldest) = self.idle.pop_front()
        {
            self.idle_bytes -= oldest.size();
        }
    }

    /// Takes an idle buffer into use, if one has this `usage` and from `bytes` to an eighth more.
    fn reuse(&mut self, bytes: u64, usage: BufferUsages) -> Option<Segment> {
        let sizes = bytes..=bytes + bytes / 8;
        let fits = |idle: &Segment| sizes.contains(&idle.size()) && idle.buffer.usage() == usage;
        let fitting = self.idle.iter().enumerate().filter(|(_, idle)| fits(idle));
        // The closest fit, and of those the first made. Work that repeats then finds the same buffers, and their bind groups.
        let (place, _) = fitting.min_by_key(|(_, idle)| (idle.size(), idle.id.number))?;

        let segment = self.idle.remove(place)?;
        self.idle_bytes -= segment.size();
        self.used_bytes += segment.size();
        Some(segment)
    }
}

impl Pool {
    pub fn new(driver: Arc<Driver>, options: &Options) -> Self {
        Self { driver, budget: options.memory_budget, most_idle_bytes: options.pool_bytes, state: Mutex::default() }
    }

    /// Gives a buffer of at least `bytes`, a multiple of 4, with any content. The host can map it as `mapping` says.
    pub fn take(&self, bytes: u64, mapping: BufferUsages) -> Result<Taken> {
        let usage = COMMON_USAGE | mapping;
        let mut state = self.state.lock();
        if let Some(segment) = state.reuse(bytes, usage) {
            return Ok(Taken { segment, is_new: false });
        }

        let buffer = self.create_within_budget(&mut state, bytes, || self.driver.create_buffer(bytes, usage))?;
        let segment = Segment { buffer, id: ResourceId::new(&self.driver.bind_groups) };
        Ok(Taken { segment, is_new: true })
    }

    /// Takes `segment` back for reuse. Commands that use it may still be queued: its next user's come after them.
    pub fn give_back(&self, segment: Segment) {
        let mut state = self.state.lock();
        state.used_bytes -= segment.size();
        if segment.size() <= self.most_idle_bytes {
            state.idle_bytes += segment.size();
            state.idle.push_back(segment);
            state.trim_idle_to(self.most_idle_bytes);
        }

        if state.idle.len() > MOST_IDLE_BUFFERS
            && let Some(oldest) = state.idle.pop_front()
        {
            state.idle_bytes -= oldest.size();
        }
    }

    /// Refuses `bytes` that could not be had even if all the pool's idle buffers were given up.
    pub fn check_budget(&self, bytes: u64) -> Result<()> {
        if self.state.lock().used_bytes.saturating_add(bytes) > self.budget {
            return Err(self.driver.out_of_memory(bytes));
        }
        Ok(())
    }

    /// Creates something that is never pooled, but counts against the budget until it is [released](Self::release).
    pub fn reserve<T>(&self, bytes: u64, create: impl FnOnce() -> Result<T>) -> Result<T> {
        self.create_within_budget(&mut self.state.lock(), bytes, create)
    }

    /// Stops counting `bytes` that were in use, and that do not come back to the pool.
    pub fn release(&self, bytes: u64) {
        self.state.lock().used_bytes -= bytes;
    }

    /// The bytes in use, the idle bytes and the budget. The counts of plans and pipelines are left at 0.
    pub fn memory(&self) -> Memory {
        let state = self.state.lock();
        let budget_bytes = if self.budget == u64::MAX { None } else { Some(self.budget) };
        Memory { used_bytes: state.used_bytes, pooled_bytes: state.idle_bytes, budget_bytes, ..Memory::default() }
    }

    /// Frees all idle buffers.
    pub fn clear(&self) {
        self.state.lock().trim_idle_to(0);
    }

    /// Frees idle buffers until `bytes` more fit the budget, and then calls `create`, which allocates them.
    fn create_within_budget<T>(&self, state: &mut State, bytes: u64, create: impl FnOnce() -> Result<T>) -> Result<T> {
        let Some(room_for_idle) = self.budget.checked_sub(state.used_bytes.saturating_add(bytes)) else {
            return Err(self.driver.out_of_memory(bytes));
        };
        state.trim_idle_to(room_for_idle);

        let created = create()?;
        state.used_bytes += bytes;
        let mut counters = self.driver.counters.lock();
        counters.peak_bytes = counters.peak_bytes.max(state.used_bytes + state.idle_bytes);
        Ok(created)
    }
}
