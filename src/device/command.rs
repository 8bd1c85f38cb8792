//! The commands that a GPU can be given: dispatches of kernels, copies, and a few that serve timing and checking.

use std::sync::Arc;

use smallvec::SmallVec;

use super::bind_groups::BoundKernel;

/// The most bytes of parameters that a launch may have.
pub(super) const MOST_PARAMETER_BYTES: u64 = 16 << 10;
/// A submission ends after this many commands, so that the GPU can start on them.
pub(super) const MOST_COMMANDS: usize = 128;
/// The most submissions that the host may be ahead of the GPU. To run further ahead would only pile up command buffers.
pub(super) const MOST_IN_FLIGHT: usize = 16;

/// A launch's parameters.
pub(crate) type Words = SmallVec<[u32; 32]>;
/// The commands of one operation, which are seldom more than two.
pub(crate) type Commands = SmallVec<[Command; 2]>;

/// One piece of device work, checked and ready to queue.
pub(crate) enum Command {
    /// Runs a kernel.
    Dispatch(Dispatch),
    /// Copies from one buffer to another.
    Copy { from: BufferPosition, to: BufferPosition, bytes: u64 },
    /// Fills a buffer with zeros.
    Clear(wgpu::Buffer),
    /// Notes the time at which all earlier commands have ended, as number `index` of `queries`.
    Timestamp { queries: wgpu::QuerySet, index: u32 },
    /// Copies the first `count` timestamps of `queries` to the start of a buffer.
    CopyTimestamps { queries: wgpu::QuerySet, count: u32, to: wgpu::Buffer },
    /// Copies the device's [serial number](super::serial_number). It must be the last command of its submission.
    CopySerialNumber { to: BufferPosition },
}

/// A place in a buffer, in bytes from its start.
pub(crate) struct BufferPosition {
    pub buffer: wgpu::Buffer,
    pub offset: u64,
}

impl BufferPosition {
    pub fn new(buffer: &wgpu::Buffer, offset: u64) -> Self {
        Self { buffer: buffer.clone(), offset }
    }
}

/// One run of a kernel on a grid of workgroups.
pub(crate) struct Dispatch {
    pub(super) kernel: Arc<BoundKernel>,
    pub(super) parameters: Words,
    pub(super) workgroups: [u32; 3],
    /// Roughly how many arithmetic operations it takes the time of.
    pub(super) work: u64,
}

/// A dispatch whose parameters have been given their slot in the device's parameter buffer.
pub(super) struct QueuedDispatch {
    pub kernel: Arc<BoundKernel>,
    pub workgroups: [u32; 3],
    /// Where its slot starts, in bytes.
    pub parameter_offset: u32,
}
