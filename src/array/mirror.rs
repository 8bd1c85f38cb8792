//! The copies of one array's storage, and which of them are current.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{DType, HostBlock};
use crate::device::{Gpu, GpuBuffer, GpuTexture, TextureShape, check_element_count};
use crate::layout::Layout;
use crate::{Device, Error, Result};

/// A copy of an array on its device, from which the host can be brought up to date.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SyncSource {
    /// The storage buffer, which built-in operations use.
    Buffer,
    /// The texture.
    Texture,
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
/// The lock guards the bookkeeping, not the elements: those are guarded by borrows, since the methods that write are
/// reached only through a `&mut RawRef` or a `RawCell`. A read only ever fills a copy that is stale or absent, to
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
    /// The device of the next two, which is not the array's own for a while after a move.
    holder: Option<Device>,
    buffer: Option<Replica<Arc<GpuBuffer>>>,
    texture: Option<Replica<Arc<GpuTexture>>>,
    /// Until the first write all elements are 0, and any copy can be made without a transfer.
    written: bool,
    /// Of the view that was last checked as indices, until the next write.
    greatest: Option<(Layout, u32)>,
}

struct Replica<T> {
    data: T,
    current: bool,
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
    pub(super) fn zeros(dtype: DType, len: usize, device: Option<Device>) -> Self {
        Self { dtype, len, state: Mutex::new(State { device, ..State::default() }) }
    }

    pub(super) fn from_host(block: HostBlock) -> Self {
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

    pub fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }

    pub fn device(&self) -> Option<Device> {
        self.state.lock().device.clone()
    }

    pub(super) fn place(&self, device: &Device) {
        self.state.lock().device = Some(device.clone());
    }

    /// The current host copy, for reading.
    pub fn host(&self) -> Result<*const u8> {
        self.host_block(&mut self.state.lock(), Coverage::Keep).map(|block| block.start().cast_const())
    }

    /// The host copy, which becomes the only current one. After `Replace` the caller must not fail to fill it.
    pub(super) fn host_for_writing(&self, coverage: Coverage) -> Result<*mut u8> {
        let mut state = self.state.lock();
        let start = self.host_block(&mut state, coverage)?.start();
        state.outdate_all(self.len);
        set_current(&mut state.host, true);
        Ok(start)
    }

    /// Takes the current host copy out of an array that is being consumed.
    pub(super) fn take_host(&self) -> Result<HostBlock> {
        let mut state = self.state.lock();
        self.host_block(&mut state, Coverage::Keep)?;
        Ok(std::mem::take(&mut *state).host.expect("it was just brought up to date").data)
    }

    fn host_block<'s>(&self, state: &'s mut State, coverage: Coverage) -> Result<&'s mut HostBlock> {
        let must_download = state.written && current(&state.host).is_none() && coverage == Coverage::Keep;
        let holder = state.holder.clone().filter(|_| must_download);
        let source = holder.as_ref().map(|holder| self.buffer_on(state, holder, Coverage::Keep)).transpose()?;
        let host = match &mut state.host {
            Some(host) => host,
            absent => {
                absent.insert(Replica { data: HostBlock::zeroed(self.dtype, self.len)?, current: !state.written })
            }
        };
        if let (Some(holder), Some(source)) = (holder, source) {
            expect_gpu(&holder).download(&source, host.data.bytes_mut())?;
            host.current = true;
        }
        Ok(&mut host.data)
    }

    pub fn known_greatest(&self, view: &Layout) -> Option<u32> {
        self.state.lock().greatest.as_ref().filter(|(known, _)| known == view).map(|&(_, greatest)| greatest)
    }

    pub fn remember_greatest(&self, view: &Layout, greatest: u32) {
        self.state.lock().greatest = Some((view.clone(), greatest));
    }

    /// Whether the host can be read without a transfer.
    pub fn is_on_host(&self) -> bool {
        let state = self.state.lock();
        !state.written || current(&state.host).is_some()
    }

    /// The current buffer on the GPU `device`, for reading.
    pub fn buffer(&self, device: &Device) -> Result<Arc<GpuBuffer>> {
        self.buffer_on(&mut self.state.lock(), device, Coverage::Keep)
    }

    /// The buffer on the GPU `device`, which is current after `Keep`. No copy becomes stale until [`Self::written_on_device`].
    pub(super) fn buffer_for_writing(&self, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        self.buffer_on(&mut self.state.lock(), device, coverage)
    }

    fn buffer_on(&self, state: &mut State, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        self.hold_on(state, device)?;
        let gpu = expect_gpu(device);
        let buffer = match &mut state.buffer {
            Some(buffer) => buffer,
            absent => {
                let is_for_upload = coverage == Coverage::Keep && state.written && current(&state.texture).is_none();
                absent.insert(Replica { data: Arc::new(self.allocate_on(gpu, is_for_upload)?), current: false })
            }
        };
        if coverage == Coverage::Keep && !buffer.current {
            match (current(&state.texture), current(&state.host)) {
                _ if !state.written => gpu.enqueue(buffer.data.clear())?,
                (Some(texture), _) => texture.copy_to(gpu, &buffer.data)?,
                (None, host) => {
                    gpu.upload(host.expect("one copy of a written array is current").bytes(), &buffer.data)?
                }
            }
            buffer.current = true;
        }
        Ok(buffer.data.clone())
    }

    fn allocate_on(&self, gpu: &Gpu, is_for_upload: bool) -> Result<GpuBuffer> {
        let bytes = self.bytes() as u64;
        self.check_fits_gpu()?;
        if is_for_upload { gpu.allocate_for_upload(bytes) } else { gpu.allocate(bytes) }
    }

    /// Refuses an array that no kernel could index. Kernels see smaller elements than `u32` as packed into those.
    pub fn check_fits_gpu(&self) -> Result<()> {
        check_element_count(self.len.min(self.bytes().div_ceil(size_of::<u32>())) as u64)
    }

    /// Gives up the copies on any other device, through the host if they are the only current ones.
    fn hold_on(&self, state: &mut State, device: &Device) -> Result<()> {
        if state.holder.as_ref() != Some(device) {
            if state.written {
                self.host_block(state, Coverage::Keep)?;
            }
            (state.holder, state.buffer, state.texture) = (Some(device.clone()), None, None);
        }
        Ok(())
    }

    /// The current texture on `device`. It is filled from the buffer, and takes the place of one of another shape.
    pub fn texture(&self, device: &Device, shape: TextureShape) -> Result<Arc<GpuTexture>> {
        let (gpu, texel) = (expect_gpu(device), self.dtype.texel()?);
        let state = &mut *self.state.lock();
        self.hold_on(state, device)?;
        let texture = match state.texture.as_ref().filter(|texture| texture.data.shape() == shape) {
            Some(Replica { data, current: true }) => return Ok(data.clone()),
            Some(stale) => stale.data.clone(),
            None => Arc::new(gpu.allocate_texture(shape, texel)?),
        };
        texture.copy_from(gpu, &*self.buffer_on(state, device, Coverage::Keep)?)?;
        state.texture = Some(Replica { data: texture.clone(), current: true });
        Ok(texture)
    }

    /// The shape of the texture, if a current one is on `device`.
    pub fn current_texture(&self, device: &Device) -> Option<TextureShape> {
        let state = self.state.lock();
        current(&state.texture).filter(|_| state.holder.as_ref() == Some(device)).map(|texture| texture.shape())
    }

    /// Makes `copy` the only current one. An array without a device takes that copy's.
    pub(super) fn written_on_device(&self, copy: SyncSource) {
        let state = &mut *self.state.lock();
        state.outdate_all(self.len);
        match copy {
            SyncSource::Buffer => set_current(&mut state.buffer, true),
            SyncSource::Texture => set_current(&mut state.texture, true),
        }
        if state.device.is_none() {
            state.device.clone_from(&state.holder);
        }
    }

    /// The device that holds a current copy, if one does.
    pub fn current_holder(&self) -> Option<Device> {
        let state = self.state.lock();
        state.holder.clone().filter(|_| current(&state.buffer).is_some() || current(&state.texture).is_some())
    }

    pub fn sync_host_from(&self, named: SyncSource) -> Result<()> {
        let mut state = self.state.lock();
        let is_current = match named {
            SyncSource::Buffer => state.buffer.as_ref().map(|buffer| buffer.current),
            SyncSource::Texture => state.texture.as_ref().map(|texture| texture.current),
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
        (self.written, self.greatest) = (len > 0, None);
        set_current(&mut self.host, false);
        set_current(&mut self.buffer, false);
        set_current(&mut self.texture, false);
    }
}
