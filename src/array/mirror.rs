//! The copies of one array's storage, and which of them are current.
//!
//! The *storage* is the run of elements that an array and all its views lie in. Its *mirror* has up to three copies of it: on the
//! host, in a GPU's buffer and in a GPU's texture. Each copy is absent, stale or current.

use std::fmt;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::host_memory::{Access, HostMemory};
use super::{DType, FailedUpdate, HostBlock};
use crate::device::{Gpu, GpuBuffer, GpuTexture, Texel, TextureShape, check_element_count};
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
    /// The content is read, or some of it survives a write, so the copy is brought up to date first.
    Keep,
    /// All of the content is overwritten.
    Replace,
}

/// One array's storage, shared by its views.
///
/// The lock guards the bookkeeping, not the elements. Those are guarded by borrows, since the methods that write are reached only
/// through a `&mut RawRef` or a `RawCell`. A read only ever fills a copy that is stale or absent, to which nobody holds a pointer.
pub(crate) struct Mirror {
    dtype: DType,
    len: usize,
    access: Access,
    state: Mutex<State>,
}

/// The copies of a storage and their devices, which one lock guards.
#[derive(Default)]
struct State {
    /// The device that the array is placed on.
    device: Option<Device>,
    host: Option<Replica<HostMemory>>,
    /// The GPU that holds the buffer and the texture, which is not the array's own device for a while after a move.
    holder: Option<Device>,
    buffer: Option<Replica<Arc<GpuBuffer>>>,
    texture: Option<Replica<Arc<GpuTexture>>>,
    /// Until the first write all elements are 0, and any copy can be made without a transfer.
    is_written: bool,
    /// The view that was last checked as indices, with its greatest element, until the next write.
    greatest: Option<(Layout, u32)>,
    /// A number that no element of a storage of indices is above, until the next write.
    upper_bound: Option<u32>,
    /// An update that should have changed the content. While it is here, whatever depends on the content is refused.
    failure: Option<FailedUpdate>,
}

/// One copy of the storage.
struct Replica<T> {
    data: T,
    is_current: bool,
}

fn expect_gpu(device: &Device) -> &Gpu {
    device.as_gpu().expect("only a GPU is asked for device copies")
}

/// The copy, unless it is absent or stale.
fn current<T>(replica: &Option<Replica<T>>) -> Option<&T> {
    match replica {
        Some(Replica { data, is_current: true }) => Some(data),
        _ => None,
    }
}

fn set_current<T>(replica: &mut Option<Replica<T>>, is_current: bool) {
    if let Some(replica) = replica {
        replica.is_current = is_current;
    }
}

/// Making and describing.
impl Mirror {
    /// Zeros, with no memory anywhere yet. The caller has checked that the bytes fit an `isize`.
    pub(super) fn zeros(dtype: DType, len: usize, device: Option<Device>) -> Self {
        Self { dtype, len, access: Access::Writable, state: Mutex::new(State { device, ..State::default() }) }
    }

    pub(super) fn from_host(memory: HostMemory) -> Self {
        let dtype = memory.dtype();
        let len = memory.len();
        let access = memory.access();
        let host = Some(Replica { data: memory, is_current: true });
        Self { dtype, len, access, state: Mutex::new(State { host, is_written: len > 0, ..State::default() }) }
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    /// The number of elements in the storage.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The size of the storage.
    pub fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }

    pub(super) fn access(&self) -> Access {
        self.access
    }

    /// The device that the array is placed on.
    pub fn device(&self) -> Option<Device> {
        self.state.lock().device.clone()
    }

    pub(super) fn place(&self, device: &Device) {
        self.state.lock().device = Some(device.clone());
    }

    /// The greatest element of a `view` of indices, if it has been remembered since the last write.
    pub fn known_greatest(&self, view: &Layout) -> Option<u32> {
        match &self.state.lock().greatest {
            Some((known_view, greatest)) if known_view == view => Some(*greatest),
            _ => None,
        }
    }

    /// Keeps the greatest element of a `view` of indices, which spares the next check of them a download.
    pub fn remember_greatest(&self, view: &Layout, greatest: u32) {
        self.state.lock().greatest = Some((view.clone(), greatest));
    }

    /// A number that no element of a `view` of indices is above, if one has been remembered since the last write.
    pub fn known_upper_bound(&self, view: &Layout) -> Option<u32> {
        self.known_greatest(view).or_else(|| self.state.lock().upper_bound)
    }

    /// Keeps a number that no element of the storage is above.
    pub(super) fn remember_upper_bound(&self, upper_bound: u32) {
        self.state.lock().upper_bound = Some(upper_bound);
    }
}

/// Updates that failed.
impl Mirror {
    /// Refuses the content from here on, with the first such `failure`.
    pub(super) fn keep_failure(&self, failure: FailedUpdate) {
        self.state.lock().failure.get_or_insert(failure);
    }

    /// Stops refusing the content, and returns the error that it was refused with.
    pub(super) fn take_failure(&self) -> Option<Error> {
        self.state.lock().failure.take().map(|failure| failure.to_error())
    }

    /// Locks the state for an access with this `coverage`, unless that depends on content which an update failed to change.
    fn state_for(&self, coverage: Coverage) -> Result<MutexGuard<'_, State>> {
        let state = self.state.lock();
        match &state.failure {
            Some(failure) if coverage == Coverage::Keep => Err(failure.to_error()),
            _ => Ok(state),
        }
    }
}

/// The copy on the host.
impl Mirror {
    /// The start of the current host copy, for reading.
    pub fn host(&self) -> Result<*const u8> {
        Ok(self.host_memory(&mut *self.state_for(Coverage::Keep)?, Coverage::Keep)?.start())
    }

    /// The start of the host copy, which becomes the only current one. After `Replace` the caller must not fail to fill it.
    pub(super) fn host_for_writing(&self, coverage: Coverage) -> Result<*mut u8> {
        let mut state = self.state_for(coverage)?;
        let start = self.host_memory(&mut state, coverage)?.start_mut()?;
        state.outdate_all(self.len);
        set_current(&mut state.host, true);
        Ok(start)
    }

    /// Takes the current host copy out of an array that is being consumed.
    pub(super) fn take_host(&self) -> Result<HostMemory> {
        let mut state = self.state_for(Coverage::Keep)?;
        self.host_memory(&mut state, Coverage::Keep)?;
        Ok(std::mem::take(&mut *state).host.expect("it was just brought up to date").data)
    }

    /// Whether the host can be read without a transfer.
    pub fn is_on_host(&self) -> bool {
        self.state.lock().is_on_host()
    }

    /// Brings the host up to date, if the copy that is `named` is current.
    pub fn sync_host_from(&self, named: SyncSource) -> Result<()> {
        let mut state = self.state_for(Coverage::Keep)?;
        let is_current = match named {
            SyncSource::Buffer => state.buffer.as_ref().map(|buffer| buffer.is_current),
            SyncSource::Texture => state.texture.as_ref().map(|texture| texture.is_current),
        };
        match is_current {
            Some(true) => self.host_memory(&mut state, Coverage::Keep).map(drop),
            Some(false) => Err(Error::NotCurrent { named, state: "stale" }),
            None => Err(Error::NotCurrent { named, state: "absent" }),
        }
    }

    /// The host copy, which is allocated if it is absent, and downloaded if it is stale and `coverage` keeps its content.
    fn host_memory<'s>(&self, state: &'s mut State, coverage: Coverage) -> Result<&'s mut HostMemory> {
        let mut download = None;
        if coverage == Coverage::Keep
            && !state.is_on_host()
            && let Some(holder) = state.holder.clone()
        {
            let buffer = self.buffer_on(state, &holder, Coverage::Keep)?;
            download = Some((holder, buffer));
        }

        let host = match &mut state.host {
            Some(host) => host,
            absent => {
                let zeros = HostMemory::Own(HostBlock::zeroed(self.dtype, self.len)?);
                absent.insert(Replica { data: zeros, is_current: !state.is_written })
            }
        };
        if let Some((holder, buffer)) = download {
            expect_gpu(&holder).download(&buffer, host.data.bytes_mut()?)?;
            host.is_current = true;
        }
        Ok(&mut host.data)
    }
}

/// The copies on a GPU.
impl Mirror {
    /// The current buffer on the GPU `device`, for reading.
    pub fn buffer(&self, device: &Device) -> Result<Arc<GpuBuffer>> {
        self.buffer_on(&mut *self.state_for(Coverage::Keep)?, device, Coverage::Keep)
    }

    /// The buffer on the GPU `device`, which is current after `Keep`. No copy becomes stale until [`Self::written_on_device`].
    pub(super) fn buffer_for_writing(&self, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        self.access.check_writable()?;
        self.buffer_on(&mut *self.state_for(coverage)?, device, coverage)
    }

    /// The buffer on `device`, which is allocated if it is absent, and filled if it is stale and `coverage` keeps its content.
    fn buffer_on(&self, state: &mut State, device: &Device, coverage: Coverage) -> Result<Arc<GpuBuffer>> {
        self.hold_on(state, device)?;
        let gpu = expect_gpu(device);
        let buffer = match &mut state.buffer {
            Some(buffer) => buffer,
            absent => {
                let is_for_upload = coverage == Coverage::Keep && state.is_written && current(&state.texture).is_none();
                absent.insert(Replica { data: Arc::new(self.allocate_on(gpu, is_for_upload)?), is_current: false })
            }
        };

        if coverage == Coverage::Keep && !buffer.is_current {
            if !state.is_written {
                gpu.enqueue(buffer.data.clear())?;
            } else if let Some(texture) = current(&state.texture) {
                texture.copy_to(gpu, &buffer.data)?;
            } else {
                let host = current(&state.host).expect("one copy of a written array is current");
                gpu.upload(host.bytes(), &buffer.data)?;
            }
            buffer.is_current = true;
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

    /// Makes `device` the holder. The copies on any other are given up, through the host if they are the only current ones.
    fn hold_on(&self, state: &mut State, device: &Device) -> Result<()> {
        if state.holder.as_ref() == Some(device) {
            return Ok(());
        }
        if state.is_written {
            self.host_memory(state, Coverage::Keep)?;
        }
        state.holder = Some(device.clone());
        state.buffer = None;
        state.texture = None;
        Ok(())
    }

    /// The current texture on `device`, which is filled from the buffer. One of another shape or texel is given up.
    pub fn texture(&self, device: &Device, shape: TextureShape, texel: Texel) -> Result<Arc<GpuTexture>> {
        let gpu = expect_gpu(device);
        let state = &mut *self.state_for(Coverage::Keep)?;
        self.hold_on(state, device)?;

        let is_suitable = |held: &GpuTexture| held.shape() == shape && held.texel() == texel;
        let texture = match state.texture.as_ref().filter(|texture| is_suitable(&texture.data)) {
            Some(Replica { data, is_current: true }) => return Ok(data.clone()),
            Some(stale) => stale.data.clone(),
            None => Arc::new(gpu.allocate_texture(shape, texel)?),
        };
        let buffer = self.buffer_on(state, device, Coverage::Keep)?;
        texture.copy_from(gpu, &buffer)?;
        state.texture = Some(Replica { data: texture.clone(), is_current: true });
        Ok(texture)
    }

    /// The shape of the texture, if a current one is on `device`.
    pub fn current_texture(&self, device: &Device) -> Option<TextureShape> {
        let state = self.state.lock();
        if state.holder.as_ref() != Some(device) {
            return None;
        }
        current(&state.texture).map(|texture| texture.shape())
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

    /// The GPU that holds a current copy, if one does.
    pub fn current_holder(&self) -> Option<Device> {
        let state = self.state.lock();
        let has_current_copy = current(&state.buffer).is_some() || current(&state.texture).is_some();
        if has_current_copy { state.holder.clone() } else { None }
    }
}

/// Another owner's memory may outlive the array, as a mapped file does, so it gets what only a GPU has.
impl Drop for Mirror {
    fn drop(&mut self) {
        if let Some(Replica { data: HostMemory::Foreign(_), is_current: false }) = self.state.get_mut().host {
            // A drop cannot fail. `host` and `into_owner` do the same download, and report its error.
            let _ = self.host_memory(&mut self.state.lock(), Coverage::Keep);
        }
    }
}

impl State {
    fn is_on_host(&self) -> bool {
        !self.is_written || current(&self.host).is_some()
    }

    /// Makes every copy of a storage of `len` elements stale, before the one that is written is made current.
    fn outdate_all(&mut self, len: usize) {
        self.is_written = len > 0;
        self.greatest = None;
        self.upper_bound = None;
        // Only a write of everything gets this far after a failure.
        self.failure = None;
        set_current(&mut self.host, false);
        set_current(&mut self.buffer, false);
        set_current(&mut self.texture, false);
    }
}
