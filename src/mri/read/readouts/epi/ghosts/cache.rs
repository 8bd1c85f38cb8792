//! Remembering estimates for the threads that read lines side by side.
//!
//! A thread that waits for an array operation takes up other work meanwhile, which may be another batch of the same image. So it cannot
//! simply hold a lock while it estimates.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, Result};

/// Estimates that cost little. Threads that want the same one at the same time each make it, and get the same.
pub(super) struct CheapEstimates<K, V>(Mutex<HashMap<K, V>>);

/// Estimates that take the time and the memory of a whole image. One thread makes each, and the others wait for it.
pub(super) struct CostlyEstimates<K, V>(Mutex<HashMap<K, Arc<Mutex<Option<V>>>>>);

impl<K, V> Default for CheapEstimates<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K, V> Default for CostlyEstimates<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash, V: Clone> CheapEstimates<K, V> {
    /// The value for `key`, which comes from `estimate` unless it is known.
    pub fn get(&self, key: K, estimate: impl FnOnce() -> Result<V>) -> Result<V> {
        if let Some(value) = locked(&self.0).get(&key) {
            return Ok(value.clone());
        }
        let value = estimate()?;
        locked(&self.0).insert(key, value.clone());
        Ok(value)
    }
}

impl<K: Eq + Hash, V: Copy + Send> CostlyEstimates<K, V> {
    /// The value for `key`, which comes from `estimate` unless it is known.
    pub fn get(&self, key: K, estimate: impl FnOnce() -> Result<V> + Send) -> Result<V> {
        let slot = locked(&self.0).entry(key).or_default().clone();
        let mut known = locked(&slot);
        if let Some(value) = *known {
            return Ok(value);
        }
        let value = undisturbed(estimate)?;
        *known = Some(value);
        Ok(value)
    }
}

/// Does `work` on a thread that takes up nothing else, while this one sleeps.
fn undisturbed<V: Send>(work: impl FnOnce() -> Result<V> + Send) -> Result<V> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().map_err(Error::other)?;
    // A worker that waited for the pool itself would go on with its own pool's work.
    let outcome = std::thread::scope(|scope| scope.spawn(|| pool.install(work)).join());
    outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

/// Locks `mutex`. A panic leaves nothing half-written in it.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
