//! The copies of one array's storage, and which of them are current.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{DType, HostBlock};
use crate::device::{Gpu, GpuBuffer};
use crate::{Device, Error, Result};

/// A copy of an array on its device, from which the host can be brought up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SyncSource {
    /// The storage buffer, which built-in operations use.
    Buffer,
}

impl fmt::Display for SyncSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How much of the old content an access depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Coverage {
    /// It is read, or some of it survives a write, so the copy is brought up to date first.
    Keep,
    /// All of it is overwritten.
    Replace,
}

/// One array's storage, shared by its views.
///
/// The lock guards the bookkeeping, not the elements: those are guarded by the borrows of the public types, which allow
/// a write only while nothing else can reach the mirror. A read only ever fills a copy that is stale or absent, to
/// which nobody holds a pointer.
pub(crate) struct Mirror {
    dtype: DType,
    len: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    device: Option<Device>,
    host: Option<Replica<HostBlock>>,
    buffer: Option<Replica<Resident<GpuBuffer>>>,
    /// Until the first write all elements are 0, and any copy can be made without a transfer.
    written: bool,
}

struct Replica<T> {
    data: T,
    current: bool,
}

/// A copy with the device that holds it, which is not the array's own for a while after a move.
struct Resident<T> {
    device: Device,
    memory: Arc<T>,
}

impl<T> Resident<T> {
    fn gpu(&self) -> &Gpu {
        expect_gpu(&self.device)
    }
}

fn expect_gpu(device: &Device) -> &Gpu {
    device.as_gpu().expect("only a GPU is asked for device copies")
}

fn current<T>(replica: &Option<Replica<T>>) -> Option<&T> {
    replica.as_ref().filter(|replica| replica.current).map(|replica| &replica.data)
}

fn set_current<T>(replica: &mut Option<Replica<T>>, current: bool) {
    if let Some(replica) = replica {
        replica.current = current;
    }
}

impl Mirror {
    /// Zeros, with no memory anywhere yet. The caller has checked that the bytes fit an `isize`.
    pub fn zeros(dtype: DType, len: usize, device: Option<Device>) -> Self {
        Self { dtype, len, state: Mutex::new(State { device, ..State::default() }) }
    }

    pub fn from_host(block: HostBlock) -> Self {
        let (dtype, len) = (block.dtype(), block.len());
        let host = Some(Replica { data: block, current: true });
        Self { dtype, len, state: Mutex::new(State { host, written: len > 0, ..State::default() }) }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn len(&self) -> usize {
        self.len
    }

    fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }

    pub fn device(&self) -> Option<Device> {
        self.state.lock().device.clone()
    }

    pub fn place(&self, device: &Device) {
        self.state.lock().device = Some(device.clone());
    }

    /// The current host copy, for reading.
    pub fn host(&self) -> Result<*mut u8> {
        self.host_block(&mut self.state.lock(), Coverage::Keep).map(|block| block.start())
    }

    /// The host copy, which becomes the only current one. After `Replace` the caller must not fail to fill it.
    pub fn host_for_writing(&self, coverage: Coverage) -> Result<*mut u8> {
        let mut state = self.state.lock();
        let start = self.host_block(&mut state, coverage)?.start();
        state.outdate_all(self.len);
        set_current(&mut state.host, true);
        Ok(start)
    }

    /// Takes the current host copy out of an array that is being consumed.
    pub fn take_host(&self) -> Result<HostBlock> {
        let mut state = self.state.lock();
        self.host_block(&mut state, Coverage::Keep)?;
        Ok(std::mem::take(&mut *state).host.expect("it was just brought up to date").data)
    }

    fn host_block<'s>(&self, state: &'s mut State, coverage: Coverage) -> Result<&'s mut HostBlock> {
        let host = match &mut state.host {
            Some(host) => host,
            absent => {
                absent.insert(Replica { data: HostBlock::zeroed(self.dtype, self.len)?, current: !state.written })
            }
        };
        if !host.current && coverage == Coverage::Keep {
            if self.len > 0 {
                let buffer = current(&state.buffer).expect("one copy of a written array is always current");
                buffer.gpu().download(&buffer.memory, host.data.bytes_mut())?;
            }
            host.current = true;
        }
        Ok(&mut host.data)
    }

    /// The buffer on `device`. It is current after `Keep`; a writer calls [`Self::buffer_written`] once it has queued its
    /// work, so that a failure before then loses nothing.
    pub fn buffer(&self, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        let gpu = expect_gpu(device);
        let mut state = self.state.lock();
        let buffer = match &state.buffer {
            Some(held) if held.data.device == *device => held.data.memory.clone(),
            elsewhere => {
                if current(elsewhere).is_some() {
                    self.host_block(&mut state, Coverage::Keep)?;
                }
                let memory = Arc::new(gpu.allocate(self.bytes() as u64)?);
                let data = Resident { device: device.clone(), memory: memory.clone() };
                state.buffer = Some(Replica { data, current: false });
                memory
            }
        };
        if coverage == Coverage::Keep && current(&state.buffer).is_none() {
            if state.written {
                let host = self.host_block(&mut state, Coverage::Keep)?.start();
                // SAFETY: the block holds these bytes, and nobody writes while the array is being read.
                gpu.upload(unsafe { std::slice::from_raw_parts(host, self.bytes()) }, &buffer)?;
            } else {
                gpu.enqueue(buffer.clear())?;
            }
            set_current(&mut state.buffer, true);
        }
        Ok(buffer)
    }

    /// Makes the buffer the only current copy. An array without a device takes the buffer's.
    pub fn buffer_written(&self) {
        let mut state = self.state.lock();
        state.outdate_all(self.len);
        set_current(&mut state.buffer, true);
        if state.device.is_none() {
            state.device = current(&state.buffer).map(|buffer| buffer.device.clone());
        }
    }

    /// The device that holds a current buffer, if one does.
    pub fn buffer_device(&self) -> Option<Device> {
        current(&self.state.lock().buffer).map(|buffer| buffer.device.clone())
    }

    pub fn sync_host_from(&self, named: SyncSource) -> Result<()> {
        let mut state = self.state.lock();
        let is_current = match named {
            SyncSource::Buffer => state.buffer.as_ref().map(|buffer| buffer.current),
        };
        match is_current {
            Some(true) => self.host_block(&mut state, Coverage::Keep).map(drop),
            Some(false) => Err(Error::NotCurrent { named, state: "stale" }),
            None => Err(Error::NotCurrent { named, state: "absent" }),
        }
    }
}

impl State {
    fn outdate_all(&mut self, len: usize) {
        self.written = len > 0;
        set_current(&mut self.host, false);
        set_current(&mut self.buffer, false);
    }
}
