//! Listing where a test holds, on each back end.
//!
//! A test's *flags* are its results as 1 or 0, along one axis in row-major order. Their cumulative sum tells each 1 its place in the list.

use crate::array::{Placement, RawRef};
use crate::device::{Gpu, WORK_PER_BYTE};
use crate::error::check_limit;
use crate::layout::Layout;
use crate::ops::Expr;
use crate::ops::kernel_builder::{KernelBuilder, Recipe};
use crate::ops::pointer::SharedPointer;
use crate::ops::tasks::{SMALLEST_TASK, in_tasks};
use crate::{ArrayRef, Device, Element, NDArray, Order, Result};

/// The flags that a thread of the CPU takes at a time.
const BLOCK_LEN: usize = SMALLEST_TASK;
/// A GPU reads a count for each flag, and may write a position.
const WORK_PER_FLAG: u64 = 8 * WORK_PER_BYTE;

/// An expression whose elements are 1 or 0, with the device that it is for.
pub(super) struct Test<'a> {
    results: Expr<'a, u32>,
    placement: Placement,
    /// The number of elements, which fits a `u32`.
    pub len: usize,
}

impl<'a> Test<'a> {
    /// The test with these `results`, as an operand beside an array on `device`.
    pub fn new(results: Expr<'a, u32>, device: Option<Device>) -> Result<Self> {
        let len = Layout::packed(results.shape()?, Order::RowMajor)?.len();
        check_limit("the number of elements in a mask", len as u64, u32::MAX.into())?;
        Ok(Self { placement: results.placement()?.with(device)?, results, len })
    }

    /// Evaluates `value` on the test's device.
    pub fn evaluate_beside<T: Element>(&self, value: Expr<T>) -> Result<NDArray<T>> {
        match &self.placement.0 {
            Some(device) => value.eval_on(device),
            None => value.eval(),
        }
    }

    /// The flags, as `T`.
    pub fn flags<T: Element>(&self) -> Result<NDArray<T>> {
        let layout = Layout::packed(self.results.shape()?, Order::RowMajor)?;
        let mut flags = NDArray::zeros_in(layout, self.placement.0.clone())?;
        flags.assign(self.results.cast::<T>())?;
        flags.reshape(self.len)
    }

    /// The ascending row-major positions at which the test holds.
    pub fn positions(&self) -> Result<NDArray<u32>> {
        let device = self.placement.device();
        let positions = match device.as_gpu() {
            Some(gpu) => on_gpu(&device, gpu, &self.flags::<u32>()?)?,
            None => on_cpu(&self.flags::<u8>()?)?,
        };
        positions.raw().remember_upper_bound(self.len.saturating_sub(1) as u32);
        Ok(positions)
    }
}

/// The last of `counts`, which have one axis, or 0 if there are none. Only that one is read back.
pub(super) fn last_element(counts: &ArrayRef<u32>) -> Result<u32> {
    match counts.len().checked_sub(1) {
        Some(last) => counts.get(last),
        None => Ok(0),
    }
}

fn new_positions(count: usize, flags: &RawRef) -> Result<NDArray<u32>> {
    NDArray::zeros_in(Layout::packed(&[count], Order::RowMajor)?, flags.mirror().device())
}

fn on_cpu(flags: &ArrayRef<u8>) -> Result<NDArray<u32>> {
    let all_flags = flags.host()?.as_slice().expect("flags have no gaps");
    let blocks: Vec<&[u8]> = all_flags.chunks(BLOCK_LEN).collect();

    // `starts[block]` becomes the number of ones before that block.
    let mut starts = vec![0u32; blocks.len() + 1];
    let counts = SharedPointer::<u32>::new(starts[1..].as_mut_ptr().cast());
    in_tasks(blocks.len(), BLOCK_LEN, &|numbers| {
        for number in numbers {
            // SAFETY: each block has its own count.
            unsafe { *counts.get().add(number) = blocks[number].iter().map(|&flag| u32::from(flag)).sum() };
        }
    });
    for number in 0..blocks.len() {
        starts[number + 1] += starts[number];
    }

    let mut positions = new_positions(starts[blocks.len()] as usize, flags.raw())?;
    let first = SharedPointer::<u32>::to_overwrite(positions.raw_mut())?;
    in_tasks(blocks.len(), BLOCK_LEN, &|numbers| {
        for number in numbers {
            let start = starts[number] as usize;
            // SAFETY: each block has its own range of the positions.
            let own =
                unsafe { std::slice::from_raw_parts_mut(first.get().add(start), starts[number + 1] as usize - start) };
            list_ones(blocks[number], number * BLOCK_LEN, own);
        }
    });
    Ok(positions)
}

/// Fills `positions` with those of the ones in `block`, which starts at the position `first`.
fn list_ones(block: &[u8], first: usize, positions: &mut [u32]) {
    // Each position is written, and then overwritten unless its flag is set. A branch would be mispredicted all the time.
    let mut found = 0;
    for (index, &flag) in block.iter().enumerate() {
        let Some(slot) = positions.get_mut(found) else { return };
        *slot = (first + index) as u32;
        found += usize::from(flag);
    }
}

fn on_gpu(device: &Device, gpu: &Gpu, flags: &ArrayRef<u32>) -> Result<NDArray<u32>> {
    let counts = flags.cumulative_sum(0)?;
    let mut positions = new_positions(last_element(&counts)? as usize, flags.raw())?;
    if positions.is_empty() {
        return Ok(positions);
    }

    let mut kernel = KernelBuilder::new(device, gpu);
    kernel.input("counts", counts.raw())?;
    kernel.output(positions.raw_mut())?;
    kernel.finish_for_each(ListOnes, flags.len(), WORK_PER_FLAG)?.write(positions.raw_mut())?;
    Ok(positions)
}

/// The kernel that writes each position at which the cumulative sum of the flags rises.
#[derive(PartialEq, Eq, Hash)]
struct ListOnes;

impl Recipe for ListOnes {
    fn label(&self) -> &'static str {
        "nonzero"
    }

    fn wgsl(&self) -> String {
        include_str!("../../../shaders/nonzero.wgsl").to_owned()
    }
}
