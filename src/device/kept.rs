//! What an operator or a plan keeps for a device between launches, and gives up when the device asks.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::Device;
use super::keepers::{Keeper, Keepers};
use crate::Result;

/// Values that belong to one operator, each for one device.
///
/// They go when the operator does, and also when their device [clears its caches](Device::clear_caches) or runs out of memory.
pub(crate) struct Kept<T>(Arc<Mutex<Contents<T>>>);

/// What the lock of a [`Kept`] guards.
struct Contents<T> {
    values: Vec<Entry<T>>,
    /// The lists of the devices that know to ask for these values back.
    registered: Vec<Weak<Keepers>>,
}

/// One kept value, with the devices that it concerns.
struct Entry<T> {
    /// The device of the launches that use the value.
    device: Device,
    /// The device whose memory it takes.
    holder: Device,
    value: T,
}

impl<T: Send + 'static> Kept<T> {
    /// Removes and returns the latest value for `device` that `fits`.
    pub fn take(&self, device: &Device, fits: impl Fn(&T) -> bool) -> Option<T> {
        let values = &mut self.0.lock().values;
        let place = values.iter().rposition(|entry| entry.device == *device && fits(&entry.value))?;
        Some(values.remove(place).value)
    }

    /// Keeps `value`, which lies in the memory of `device`, for launches there.
    pub fn put(&self, device: &Device, value: T) {
        self.put_held_by(device, device, value);
    }

    /// Keeps `value` for launches on `device`, until `holder` asks for its memory.
    pub fn put_held_by(&self, device: &Device, holder: &Device, value: T) {
        let keepers = holder.keepers();
        let mut contents = self.0.lock();
        contents.values.push(Entry { device: device.clone(), holder: holder.clone(), value });

        let is_registered = contents.registered.iter().any(|known| known.as_ptr() == Arc::as_ptr(keepers));
        if !is_registered {
            contents.registered.push(Arc::downgrade(keepers));
            drop(contents);
            keepers.register(Arc::downgrade(&self.0) as Weak<dyn Keeper>);
        }
    }
}

impl<T: Clone + Send + 'static> Kept<T> {
    /// The value for `device` that `fits`, built if there is none. No lock is held during `build`.
    pub fn get_or_build(
        &self,
        device: &Device,
        fits: impl Fn(&T) -> bool,
        build: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if let Some(entry) = self.0.lock().values.iter().find(|entry| entry.device == *device && fits(&entry.value)) {
            return Ok(entry.value.clone());
        }
        let value = build()?;
        self.put(device, value.clone());
        Ok(value)
    }
}

impl<T> Default for Kept<T> {
    fn default() -> Self {
        Self(Arc::new(Mutex::new(Contents { values: Vec::new(), registered: Vec::new() })))
    }
}

impl<T: Send> Keeper for Mutex<Contents<T>> {
    fn release(&self, keepers: &Keepers) {
        let is_for_device = |entry: &mut Entry<T>| std::ptr::eq(&**entry.holder.keepers(), keepers);
        let released: Vec<_> = self.lock().values.extract_if(.., is_for_device).collect();
        // Only now, with no lock held, since a value may have a `Kept` of its own.
        drop(released);
    }
}
