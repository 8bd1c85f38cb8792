//! A device's bounded caches of plans and of launches.
//!
//! A *plan* is whatever an operation works out once and uses for many launches, such as an FFT's kernels and tables. Its type
//! belongs to that operation, so the caches hold values of any type. A *launch* is one run of a kernel on the GPU. A full cache
//! drops the entry that has gone unused for longest.

use std::any::{Any, TypeId};
use std::hash::{BuildHasher, Hash};
use std::num::NonZeroUsize;
use std::sync::Arc;

use foldhash::fast::RandomState;
use lru::LruCache;
use parking_lot::Mutex;

use crate::Result;

const MOST_PLANS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
const MOST_LAUNCHES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// A shared value of any type.
type Shared = Arc<dyn Any + Send + Sync>;

/// A cached plan, with the key that it was built for.
struct Entry {
    /// The whole key, since two keys may have the same hash.
    key: Shared,
    plan: Shared,
}

/// The plans that were last used. A cached plan must not hold its `Device`, which would then never be dropped.
pub(crate) struct PlanCache {
    hasher: RandomState,
    /// An entry is found by its key's hash and its plan's type.
    entries: Mutex<LruCache<(u64, TypeId), Entry>>,
}

impl Default for PlanCache {
    fn default() -> Self {
        Self { hasher: RandomState::default(), entries: Mutex::new(LruCache::new(MOST_PLANS)) }
    }
}

impl PlanCache {
    pub fn len(&self) -> usize {
        self.entries.lock().len()
    }

    pub fn clear(&self) {
        self.entries.lock().clear();
    }

    /// Gives the plan for `key`, and builds it if there is none. No lock is held during `build`, which may use the cache
    /// itself.
    pub fn get_or_build<K, P>(&self, key: K, build: impl FnOnce(&K) -> Result<P>) -> Result<Arc<P>>
    where
        K: Hash + Eq + Send + Sync + 'static,
        P: Send + Sync + 'static,
    {
        let slot = (self.hasher.hash_one(&key), TypeId::of::<P>());
        if let Some(entry) = self.entries.lock().get(&slot)
            && entry.key.downcast_ref() == Some(&key)
            && let Ok(plan) = entry.plan.clone().downcast()
        {
            return Ok(plan);
        }

        let plan = Arc::new(build(&key)?);
        self.entries.lock().put(slot, Entry { key: Arc::new(key), plan: plan.clone() });
        Ok(plan)
    }
}

/// The prepared launches of expressions, each found by a list of numbers that describes its operations and its operands'
/// layouts. The launches hold no device memory, and a look-up allocates nothing.
pub(crate) struct LaunchCache(Mutex<LruCache<Box<[u64]>, Shared, RandomState>>);

impl Default for LaunchCache {
    fn default() -> Self {
        Self(Mutex::new(LruCache::with_hasher(MOST_LAUNCHES, RandomState::default())))
    }
}

impl LaunchCache {
    /// The launch that was inserted for `description`, if it is still there and is a `P`.
    pub fn get<P: Send + Sync + 'static>(&self, description: &[u64]) -> Option<Arc<P>> {
        self.0.lock().get(description)?.clone().downcast().ok()
    }

    pub fn insert<P: Send + Sync + 'static>(&self, description: &[u64], launch: Arc<P>) {
        self.0.lock().put(description.into(), launch);
    }

    pub fn clear(&self) {
        self.0.lock().clear();
    }
}
