//! The bind groups of earlier launches, kept so that a launch on the same buffers makes none.
//!
//! A *bind group* is the object by which wgpu ties a kernel's bindings to particular buffers, textures and samplers.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use foldhash::fast::RandomState;
use lru::LruCache;
use parking_lot::Mutex;

use super::compiled::CompiledKernel;

const MOST_BIND_GROUPS: NonZeroUsize = NonZeroUsize::new(2048).unwrap();

/// A compiled kernel together with what it is launched on.
pub(super) struct BoundKernel {
    pub compiled: Arc<CompiledKernel>,
    pub bind_group: wgpu::BindGroup,
    /// The numbers of the buffers, textures and samplers that the bind group keeps alive.
    pub resources: Vec<u64>,
}

/// A cache of the bind groups that were last used.
pub(super) struct BindGroups {
    /// A key lists the numbers of the kernel and its resources, and the sizes that are bound.
    entries: Mutex<LruCache<Box<[u64]>, Arc<BoundKernel>, RandomState>>,
}

impl Default for BindGroups {
    fn default() -> Self {
        Self { entries: Mutex::new(LruCache::with_hasher(MOST_BIND_GROUPS, RandomState::default())) }
    }
}

impl BindGroups {
    pub fn get(&self, key: &[u64]) -> Option<Arc<BoundKernel>> {
        self.entries.lock().get(key).cloned()
    }

    pub fn insert(&self, key: &[u64], bound: Arc<BoundKernel>) {
        self.entries.lock().put(key.into(), bound);
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }

    /// Drops every bind group that holds `resource`.
    fn forget(&self, resource: u64) {
        let mut entries = self.entries.lock();
        let mut stale_keys = Vec::new();
        for (key, bound) in entries.iter() {
            if bound.resources.contains(&resource) {
                stale_keys.push(key.clone());
            }
        }
        for key in stale_keys {
            entries.pop(&key);
        }
    }
}

/// Names a buffer, a texture or a sampler among the cached bind groups.
///
/// The id is dropped with what it names, and takes that resource's bind groups along, so that they keep no freed memory alive.
pub(super) struct ResourceId {
    pub number: u64,
    bind_groups: Arc<BindGroups>,
}

impl ResourceId {
    pub fn new(bind_groups: &Arc<BindGroups>) -> Self {
        Self { number: unique_number(), bind_groups: bind_groups.clone() }
    }
}

impl Drop for ResourceId {
    fn drop(&mut self) {
        self.bind_groups.forget(self.number);
    }
}

/// A number that is greater than all before it in this process. Addresses would not do, since they are reused.
pub(super) fn unique_number() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}
