//! Reuse of storage buffers, and the device's memory budget.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Options;
use super::bind_groups::ResourceId;
use super::driver::Driver;
use crate::Result;

/// One storage buffer, which fits a binding.
pub(crate) struct Segment {
    pub buffer: wgpu::Buffer,
    pub(super) id: ResourceId,
}

impl Segment {
    pub fn size(&self) -> u64 {
        self.buffer.size()
    }
}

pub(super) struct Pool {
    pub driver: Arc<Driver>,
    budget: u64,
    idle_limit: u64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    idle: VecDeque<Segment>,
    idle_bytes: u64,
    used_bytes: u64,
}

impl State {
    fn trim_idle_to(&mut self, bytes: u64) {
        while self.idle_bytes > bytes
            && let Some(oldest) = self.idle.pop_front()
        {
            self.idle_bytes -= oldest.size();
        }
    }
}

impl Pool {
    pub fn new(driver: Arc<Driver>, options: &Options) -> Self {
        Self { driver, budget: options.memory_budget, idle_limit: options.pool_bytes, state: Mutex::default() }
    }

    /// A buffer of at least `bytes`, a multiple of 4, with any content, that can be mapped as `mapping` says. The flag says
    /// whether it is newly allocated.
    pub fn take(&self, bytes: u64, mapping: wgpu::BufferUsages) -> Result<(Segment, bool)> {
        use wgpu::BufferUsages as Usage;
        let usage = Usage::STORAGE | Usage::COPY_SRC | Usage::COPY_DST | Usage::QUERY_RESOLVE | mapping;
        let mut state = self.state.lock();
        let fits = |idle: &Segment| (bytes..=bytes + bytes / 8).contains(&idle.size()) && idle.buffer.usage() == usage;
        // The closest fit, and of those the first made. Work that repeats then finds the same buffers, and their bind groups.
        let fitting = state.idle.iter().enumerate().filter(|(_, idle)| fits(idle));
        let best = fitting.min_by_key(|(_, idle)| (idle.size(), idle.id.number)).map(|(place, _)| place);
        if let Some(segment) = best.and_then(|place| state.idle.remove(place)) {
            state.idle_bytes -= segment.size();
            state.used_bytes += segment.size();
            return Ok((segment, false));
        }
        let buffer = self.allocate(&mut state, bytes, || self.driver.create_buffer(bytes, usage))?;
        Ok((Segment { buffer, id: ResourceId::new(&self.driver.bind_groups) }, true))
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
        self.allocate(&mut self.state.lock(), bytes, create)
    }

    pub fn release(&self, bytes: u64) {
        self.state.lock().used_bytes -= bytes;
    }

    /// The bytes in use, the bytes kept for reuse, and the budget.
    pub fn usage(&self) -> (u64, u64, Option<u64>) {
        let state = self.state.lock();
        (state.used_bytes, state.idle_bytes, (self.budget != u64::MAX).then_some(self.budget))
    }

    pub fn clear(&self) {
        self.state.lock().trim_idle_to(0);
    }

    fn allocate<T>(&self, state: &mut State, bytes: u64, create: impl FnOnce() -> Result<T>) -> Result<T> {
        let room = self.budget.checked_sub(state.used_bytes.saturating_add(bytes));
        state.trim_idle_to(room.ok_or_else(|| self.driver.out_of_memory(bytes))?);
        let created = create()?;
        state.used_bytes += bytes;
        let mut counters = self.driver.counters.lock();
        counters.peak_bytes = counters.peak_bytes.max(state.used_bytes + state.idle_bytes);
        Ok(created)
    }

    /// Commands that use `buffer` may still be queued: its next user's come after them.
    pub fn give_back(&self, buffer: Segment) {
        let mut state = self.state.lock();
        state.used_bytes -= buffer.size();
        if buffer.size() <= self.idle_limit {
            state.idle_bytes += buffer.size();
            state.idle.push_back(buffer);
            state.trim_idle_to(self.idle_limit);
        }
        // Keeps the search in `take` short.
        const MOST_IDLE_BUFFERS: usize = 1024;
        if state.idle.len() > MOST_IDLE_BUFFERS {
            let fewer = state.idle_bytes - 1;
            state.trim_idle_to(fewer);
        }
    }
}
