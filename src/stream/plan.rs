//! Choosing blocks that fit a memory limit.

use crate::io::Variable;
use crate::layout::{Blocks, axis_flags, element_count};
use crate::{Error, Result};

/// Larger blocks only delay the first result. A GPU needs larger ones to be kept busy.
const USUAL_BLOCK_BYTES: [u64; 2] = [16 << 20, 64 << 20];

/// The memory that a block takes, in multiples of its own bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Footprint {
    pub working: f64,
    pub result: f64,
}

pub(super) struct Plan {
    /// `None` if all fits at once.
    pub blocks: Option<Blocks>,
    /// Whether there is room to read one block and write another beside the one that is computed.
    pub overlaps: bool,
    pub splits_chunks: bool,
}

pub(super) fn plan(
    input: &Variable,
    whole: &[usize],
    element_bytes: usize,
    footprint: Footprint,
    limit: u64,
    is_gpu: bool,
) -> Result<Plan> {
    let (shape, is_whole) = (input.shape(), axis_flags(input.shape(), whole)?);
    let elements_within = |copies: f64| (limit as f64 / copies / element_bytes as f64) as usize;
    let (alone, overlapped) =
        (elements_within(footprint.working), elements_within(footprint.working + 1.0 + footprint.result));
    if element_count::<usize>(shape)? <= alone {
        return Ok(Plan { blocks: None, overlaps: false, splits_chunks: false });
    }
    let smallest = |chunk: &[usize]| -> Vec<usize> {
        (0..shape.len()).map(|axis| if is_whole[axis] { shape[axis] } else { chunk[axis].min(shape[axis]) }).collect()
    };
    let mut unit = smallest(&input.chunk());
    let mut splits_chunks = false;
    while unit.iter().product::<usize>() > alone {
        let Some(longest) =
            (0..shape.len()).filter(|&axis| !is_whole[axis] && unit[axis] > 1).max_by_key(|&axis| unit[axis])
        else {
            let needed =
                (unit.iter().product::<usize>() as f64 * element_bytes as f64 * footprint.working).ceil() as u64;
            return Err(Error::invalid(format!(
                "the smallest independent piece, of shape {unit:?}, needs {needed} bytes ({} MiB), above the memory limit of {limit} bytes",
                needed.div_ceil(1 << 20)
            )));
        };
        unit[longest] = unit[longest].div_ceil(2);
        splits_chunks = true;
    }
    let usual = USUAL_BLOCK_BYTES[usize::from(is_gpu)] as usize / element_bytes;
    let blocks = Blocks::keeping((shape, input.entry().order), &unit, whole, overlapped.min(usual))?;
    Ok(Plan { overlaps: blocks.extent().iter().product::<usize>() <= overlapped, blocks: Some(blocks), splits_chunks })
}
