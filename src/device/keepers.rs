//! A device's list of all that keep some of its memory between launches, so that it can ask for that memory back.

use std::sync::Weak;

use parking_lot::Mutex;

/// Something that keeps values in the memory of devices.
pub(super) trait Keeper: Send + Sync {
    /// Drops the values that take memory of the device whose list is `keepers`.
    fn release(&self, keepers: &Keepers);
}

/// The keepers of one device's memory. Being listed does not keep one alive.
#[derive(Default)]
pub(super) struct Keepers(Mutex<Vec<Weak<dyn Keeper>>>);

impl Keepers {
    pub fn register(&self, keeper: Weak<dyn Keeper>) {
        let mut keepers = self.0.lock();
        // Sweeping out the dropped ones only when the list is full keeps registering cheap.
        if keepers.len() == keepers.capacity() {
            keepers.retain(|keeper| keeper.strong_count() > 0);
            let living = keepers.len();
            keepers.reserve(living);
        }
        keepers.push(keeper);
    }

    /// Has every keeper drop what it keeps in this device's memory.
    pub fn release_all(&self) {
        let living: Vec<_> = self.0.lock().iter().filter_map(Weak::upgrade).collect();
        for keeper in living {
            keeper.release(self);
        }
    }
}
