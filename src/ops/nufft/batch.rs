//! Dividing a batch of images into blocks that are gridded together. The images of a block are its *members*.

use super::cpu;
use crate::layout::{Block, Blocks, Layout, PerAxis};
use crate::{Complex32, Device, Result};

/// The most that the grids of one block take together, unless a single one is larger.
const BLOCK_BYTES_ON_CPU: usize = 256 << 20;
const BLOCK_BYTES_ON_GPU: usize = 512 << 20;
const MOST_MEMBERS_ON_GPU: usize = 32;

/// How many of a `batch` are gridded together, if each has a grid or values of `elements`.
pub(super) fn members_per_block(elements: usize, batch: usize, device: &Device) -> usize {
    let fitting_in = |bytes: usize| (bytes / size_of::<Complex32>() / elements.max(1)).max(1);
    if device.as_gpu().is_some() {
        // The batch is divided evenly into as few blocks as possible.
        let blocks = batch.div_ceil(fitting_in(BLOCK_BYTES_ON_GPU).min(MOST_MEMBERS_ON_GPU)).max(1);
        return batch.max(1).div_ceil(blocks);
    }
    // The CPU has kernels for only a few sizes. It takes the largest that fits and that the batch fills more than half of.
    let fitting = fitting_in(BLOCK_BYTES_ON_CPU);
    cpu::MEMBER_COUNTS.into_iter().rfind(|&members| members <= fitting && members < 2 * batch).unwrap_or(1)
}

/// The leading axes of a NUFFT's operands, divided into blocks that are gridded together.
pub(super) struct Batch {
    pub device: Device,
    /// The lengths of those axes, with the frames first if there are any.
    shape: PerAxis<usize>,
    /// The longest of them other than the frames, whose members lie side by side in each cell of the grid.
    across: Option<usize>,
    /// How many members a block has along that axis.
    pub members: usize,
}

impl Batch {
    /// Divides leading axes of `shape`, of which the first `frame_axes` are frames. Each image needs a buffer of
    /// `elements`.
    pub fn new(device: Device, shape: PerAxis<usize>, frame_axes: usize, elements: usize) -> Self {
        let across = (frame_axes..shape.len()).max_by_key(|&axis| shape[axis]);
        let members = members_per_block(elements, across.map_or(1, |axis| shape[axis]), &device);
        Self { device, shape, across, members }
    }

    pub fn blocks(&self) -> Result<Blocks> {
        let mut extent = vec![1; self.shape.len()];
        if let Some(axis) = self.across {
            extent[axis] = self.members;
        }
        Blocks::new(&self.shape[..], &extent, 0)
    }

    /// The part of an operand's `layout` that lies in `block`, with one last axis for the members in place of the
    /// leading axes.
    pub fn part(&self, layout: Layout, block: &Block) -> Result<Layout> {
        let part = layout.block(block)?;
        let members = self.across.map_or(1, |axis| block.shape[axis]);
        let member_stride = self.across.map_or(0, |axis| part.strides()[axis]);
        let shape = [&part.shape()[self.shape.len()..], &[members]].concat();
        let strides = [&part.strides()[self.shape.len()..], &[member_stride]].concat();
        Layout::new(shape, strides, part.offset())
    }
}
