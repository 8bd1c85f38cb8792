//! Which device an operation runs on.

use super::RawRef;
use crate::{Device, Error, Result};

/// The device of an operation's operands, which its results inherit. `None` if no operand has one.
#[derive(Clone, Default)]
pub(crate) struct Placement(pub Option<Device>);

impl Placement {
    /// Where `operands` are worked on. Two GPUs are an error, and a GPU wins over the CPU, so that work asked of a GPU never
    /// drops to the CPU unseen.
    pub fn of<'a>(operands: impl IntoIterator<Item = &'a RawRef>) -> Result<Self> {
        let mut placement = Self::default();
        for operand in operands {
            placement = placement.with(operand.mirror().device())?;
        }
        Ok(placement)
    }

    /// Where the work is done if it has one more operand, which is on `device`.
    pub fn with(self, device: Option<Device>) -> Result<Self> {
        let Some(device) = device else { return Ok(self) };
        let Some(gpu) = self.0.as_ref().filter(|chosen| chosen.as_gpu().is_some()) else {
            return Ok(Self(Some(device)));
        };
        if device.as_gpu().is_some() && device != *gpu {
            return Err(Error::DeviceMismatch { first: gpu.to_string(), second: device.to_string() });
        }
        Ok(self)
    }

    /// The device that the operation runs on, which is the CPU if no operand has one.
    pub fn device(&self) -> Device {
        self.0.clone().unwrap_or_else(Device::cpu)
    }
}
