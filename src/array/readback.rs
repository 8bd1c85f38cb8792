//! Reading a small array back without making the device wait for the host.

use super::{ArrayRef, Element};
use crate::device::Download;
use crate::{Device, Result};

/// The elements that an array had when this was started, in memory order. The array may be written meanwhile.
pub(crate) enum Readback<T> {
    Ready(Vec<T>),
    InFlight { device: Device, download: Download, len: usize },
}

impl<T: Element> Readback<T> {
    /// Starts to read `array`, which must be all of its storage.
    pub fn start(array: &ArrayRef<T>) -> Result<Self> {
        let mirror = array.raw().mirror();
        let device = match mirror.current_holder() {
            Some(device) if !mirror.is_on_host() => device,
            _ => {
                let (storage, _) = array.host()?.parts();
                return Ok(Self::Ready(storage.to_vec()));
            }
        };
        let buffer = mirror.buffer(&device)?;
        let download = device.gpu_for("a download")?.start_download(&buffer, mirror.bytes())?;
        Ok(Self::InFlight { device, download, len: mirror.len() })
    }

    /// Whether [`Self::wait`] has nothing to wait for.
    pub fn is_ready(&self) -> bool {
        matches!(self, Self::Ready(_))
    }

    /// Waits for the work that came before the start, and not for any that was queued since.
    pub fn wait(self) -> Result<Vec<T>> {
        match self {
            Self::Ready(elements) => Ok(elements),
            Self::InFlight { device, download, len } => {
                let mut elements = vec![T::default(); len];
                device.gpu_for("a download")?.finish_download(download, bytemuck::cast_slice_mut(&mut elements))?;
                Ok(elements)
            }
        }
    }
}
