//! Choosing blocks that fit a memory limit.

use std::sync::Arc;

use crate::io::Variable;
use crate::layout::{Blocks, axis_flags, element_count};
use crate::{Device, Error, Result};

/// The size of a block on the CPU, if memory allows. Larger ones only delay the first result.
const CPU_BLOCK_BYTES: u64 = 16 << 20;
/// The size of a block on a GPU, which needs larger ones to be kept busy.
const GPU_BLOCK_BYTES: u64 = 64 << 20;
/// The smallest piece may have this much workspace beyond the limit, like the buffers of readers and writers, so that a
/// small limit can still be given.
const TOLERATED_WORKSPACE: u64 = 16 << 20;

/// The memory that a block takes, in multiples of its own bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    /// All that computing it takes, with its input and its result.
    pub working: f64,
    /// The result alone.
    pub result: f64,
}

/// A function from a block's shape and its device to a number of bytes.
type BytesOfBlock = dyn Fn(&[usize], &Device) -> u64 + Send + Sync;

/// The bytes that computing a block of some shape takes on top of its footprint.
#[derive(Clone)]
pub(super) struct Workspace(pub Arc<BytesOfBlock>);

impl std::fmt::Debug for Workspace {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("workspace")
    }
}

/// How an input is cut into blocks, and how they are run.
pub(super) struct Plan {
    /// `None` if all fits at once.
    pub blocks: Option<Blocks>,
    /// Whether there is room to read one block and write another beside the one that is computed.
    pub overlaps: bool,
    /// Whether blocks are smaller than the file's chunks.
    pub splits_chunks: bool,
}

impl Plan {
    const ALL_AT_ONCE: Self = Self { blocks: None, overlaps: false, splits_chunks: false };
}

/// What blocks take, and what they may.
pub(super) struct Budget<'a> {
    pub element_bytes: usize,
    pub footprint: Footprint,
    pub workspace: Option<&'a Workspace>,
    pub device: &'a Device,
    pub limit: u64,
}

impl Budget<'_> {
    /// The bytes of `copies` of a block of `shape`.
    fn array_bytes(&self, shape: &[usize], copies: f64) -> u64 {
        let elements: f64 = shape.iter().map(|&len| len as f64).product();
        (elements * self.element_bytes as f64 * copies).ceil() as u64
    }

    fn workspace_bytes(&self, shape: &[usize]) -> u64 {
        self.workspace.map_or(0, |workspace| workspace.0(shape, self.device))
    }

    /// Whether `copies` of a block of `shape` fit, with the workspace of one.
    fn has_room_for(&self, shape: &[usize], copies: f64) -> bool {
        self.array_bytes(shape, copies).saturating_add(self.workspace_bytes(shape)) <= self.limit
    }

    /// The least limit within which a block of `shape` is computed at all.
    fn least_limit(&self, shape: &[usize]) -> u64 {
        let workspace = self.workspace_bytes(shape).saturating_sub(TOLERATED_WORKSPACE);
        self.array_bytes(shape, self.footprint.working).saturating_add(workspace)
    }

    /// How many copies of a block are in memory when the stages overlap: its own, the next block and the last result.
    fn overlapped_copies(&self) -> f64 {
        self.footprint.working + 1.0 + self.footprint.result
    }
}

/// Chooses blocks of `input` that have all of the axes `whole`, and that fit `budget`.
pub(super) fn plan(input: &Variable, whole: &[usize], budget: &Budget) -> Result<Plan> {
    let shape = input.shape();
    let is_whole = axis_flags(shape, whole)?;
    if element_count::<usize>(shape)? == 0 || budget.has_room_for(shape, budget.footprint.working) {
        return Ok(Plan::ALL_AT_ONCE);
    }

    let chunk = input.chunk();
    let whole_chunks: Vec<usize> =
        (0..shape.len()).map(|axis| if is_whole[axis] { shape[axis] } else { chunk[axis].min(shape[axis]) }).collect();
    let unit = halved_to_fit(whole_chunks.clone(), &is_whole, budget)?;
    let splits_chunks = unit != whole_chunks;
    if unit == shape {
        return Ok(Plan::ALL_AT_ONCE);
    }

    let usual_bytes = if budget.device.as_gpu().is_some() { GPU_BLOCK_BYTES } else { CPU_BLOCK_BYTES };
    let block_bytes = usual_bytes.min((budget.limit as f64 / budget.overlapped_copies()) as u64);
    let mut elements = block_bytes as usize / budget.element_bytes;
    // Blocks shrink until the stages can overlap, or until they are a single unit.
    loop {
        let blocks = Blocks::keeping((shape, input.entry().order), &unit, whole, elements)?;
        let overlaps = budget.has_room_for(blocks.extent(), budget.overlapped_copies());
        if overlaps || blocks.extent() == unit {
            return Ok(Plan { blocks: Some(blocks), overlaps, splits_chunks });
        }
        elements = blocks.extent().iter().product::<usize>() * 3 / 4;
    }
}

/// Halves the longest independent axis of `unit`, the shape that blocks are multiples of, until one such can be computed.
fn halved_to_fit(mut unit: Vec<usize>, is_whole: &[bool], budget: &Budget) -> Result<Vec<usize>> {
    while budget.least_limit(&unit) > budget.limit {
        let divisible = (0..unit.len()).filter(|&axis| !is_whole[axis] && unit[axis] > 1);
        let Some(longest) = divisible.max_by_key(|&axis| unit[axis]) else {
            let needed = budget.least_limit(&unit);
            return Err(Error::invalid(format!(
                "the smallest independent piece, of shape {unit:?}, needs {needed} bytes ({} MiB), above the memory limit of {} bytes",
                needed.div_ceil(1 << 20),
                budget.limit
            )));
        };
        unit[longest] = unit[longest].div_ceil(2);
    }
    Ok(unit)
}
