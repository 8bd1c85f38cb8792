//! A stable merge sort on a GPU, and binary search.
//!
//! A *tile* is what a workgroup holds in its memory, one element in each *slot*, and a thread's share of it is its *items*. Lines that
//! fit a tile are sorted in one launch. A longer line is cut into *parts* of one tile, which become sorted *runs*. Each merge then
//! doubles the length of the runs, and reads and writes each element once.

mod recipe;

use std::ops::Bound::{Excluded, Included};

use self::recipe::{SortKernel, Task};
use super::lines::{Lines, Wanted};
use super::{Direction, Side, Sorted};
use crate::array::{RawArray, RawRef};
use crate::device::{Access, Extent, Gpu, WORK_PER_BYTE};
use crate::layout::Layout;
use crate::ops::kernel_builder::{KernelBuilder, Prepared, WORKGROUP_SIZE};
use crate::{DType, Device, Order, Result};

/// The items of a thread, where lines are short.
const FEW_ITEMS: usize = 8;
/// The items of a thread otherwise. The tile then takes 16 KiB, which every GPU has.
const MANY_ITEMS: usize = 16;
/// The longest line that is sorted in one launch.
pub(super) const LONGEST_TILE: usize = MANY_ITEMS * WORKGROUP_SIZE;
/// The work that an element costs in one merge, in a buffer or in workgroup memory.
const WORK_PER_MERGE: u64 = 32 * WORK_PER_BYTE;
/// The work of a binary search, which has up to 32 steps of a memory transaction each.
const WORK_PER_SEARCH: u64 = 32 * 64 * WORK_PER_BYTE;

/// The `wanted` results for the first `kept` elements of each line in sorted order. They may be a part of a larger storage.
pub(super) fn sort(
    device: &Device,
    gpu: &Gpu,
    lines: Lines,
    direction: Direction,
    kept: usize,
    wanted: Wanted,
) -> Result<Sorted> {
    let mut sorter = Sorter { device, gpu, direction, lines, indices: None };
    // Each launch but the last needs the values.
    let carried = if wanted.has_indices() { Wanted::Both } else { Wanted::Values };

    // The first few of a line are among the first few of its parts, so the others are dropped until one tile holds what is left.
    while sorter.lines.len > LONGEST_TILE && kept <= LONGEST_TILE / 2 {
        let survivors = sorter.sort_tiles(kept, carried)?;
        sorter.go_on_with(survivors);
    }
    if sorter.lines.len <= LONGEST_TILE {
        return sorter.sort_tiles(kept, wanted);
    }

    let mut sorted = sorter.sort_tiles(LONGEST_TILE, carried)?;
    let merges = sorter.parts().next_power_of_two().ilog2();
    for number in 0..merges {
        sorter.go_on_with(sorted);
        sorted = sorter.merge(1 << number, if number + 1 == merges { wanted } else { carried })?;
    }

    let axis = sorter.lines.axis();
    let shorten = |array: RawArray| array.relayout(|layout| layout.slice(axis, Included(0), Excluded(kept)));
    Ok(Sorted { values: sorted.values.map(shorten).transpose()?, indices: sorted.indices.map(shorten).transpose()? })
}

/// Fills `places` with where each of `values` belongs in `sorted`. None of the three has gaps.
pub(super) fn search(
    device: &Device,
    gpu: &Gpu,
    sorted: &RawRef,
    values: &RawRef,
    side: Side,
    places: &mut RawRef,
) -> Result<()> {
    let mut kernel = start_kernel(device, gpu, values, Direction::Ascending)?;
    bind_bits(&mut kernel, device, "sorted", sorted)?;
    kernel.parameters.named("sorted_start", sorted.layout().offset() as u32);
    kernel.output(places)?;
    kernel.parameters.count("len", sorted.layout().len())?;
    kernel.parameters.named("is_right", u32::from(side == Side::Right));
    let recipe = SortKernel { is_float: !values.dtype().is_integer(), task: Task::Search };
    kernel.finish_for_each(recipe, values.layout().len(), WORK_PER_SEARCH)?.write(places)
}

/// A sort in progress.
struct Sorter<'a> {
    device: &'a Device,
    gpu: &'a Gpu,
    direction: Direction,
    lines: Lines<'a>,
    /// The index that each element had at first, if it has moved since and the indices are wanted.
    indices: Option<RawArray>,
}

impl<'a> Sorter<'a> {
    /// The parts of each line.
    fn parts(&self) -> usize {
        self.lines.len.div_ceil(LONGEST_TILE)
    }

    /// Makes the results of one launch the operands of the next.
    fn go_on_with(&mut self, sorted: Sorted) {
        self.lines.replace(sorted.values.expect("each launch but the last writes the values"));
        self.indices = sorted.indices;
    }

    /// Sorts each part of each line, and keeps the first `kept` elements of each part.
    fn sort_tiles(&self, kept: usize, wanted: Wanted) -> Result<Sorted> {
        let Lines { count, len, step, .. } = self.lines;
        let items = if len <= FEW_ITEMS * WORKGROUP_SIZE { FEW_ITEMS } else { MANY_ITEMS };
        let slots_per_line = len.next_power_of_two().clamp(items, LONGEST_TILE);
        let lines_per_tile = items * WORKGROUP_SIZE / slots_per_line;
        let whole_parts = self.parts() - 1;
        let sorted_len = whole_parts * kept + kept.min(len - whole_parts * LONGEST_TILE);

        let mut kernel = self.start_kernel()?;
        kernel.parameters.count("lines", count)?;
        kernel.parameters.count("step", step)?;
        kernel.parameters.count("kept", kept)?;
        kernel.parameters.count("sorted_len", sorted_len)?;
        kernel.parameters.named("line_bits", slots_per_line.ilog2());
        let mut sorted = self.bind_results(&mut kernel, sorted_len, wanted)?;

        let task = Task::SortTiles { items, wanted, is_interleaved: step > 1, has_moved: self.indices.is_some() };
        let work_per_element = WORK_PER_MERGE * u64::from(slots_per_line.ilog2());
        let extent = Extent::new(count.div_ceil(lines_per_tile) * self.parts(), count * len, work_per_element);
        queue(kernel.finish(self.recipe(task), extent)?, &mut sorted)?;
        Ok(sorted)
    }

    /// Merges the runs of each line in twos. Each run has `parts_per_run` parts, or ends its line.
    fn merge(&self, parts_per_run: usize, wanted: Wanted) -> Result<Sorted> {
        let Lines { count, len, .. } = self.lines;
        let tiles = count * self.parts();

        let mut splits = RawArray::zeros(DType::U32, Layout::packed(&[tiles], Order::RowMajor)?, None)?;
        let mut kernel = self.start_kernel_on_values()?;
        kernel.parameters.count("parts_per_run", parts_per_run)?;
        kernel.output(&mut splits)?;
        kernel.finish_for_each(self.recipe(Task::Split), tiles, 2 * WORK_PER_SEARCH)?.write(&mut splits)?;

        let mut kernel = self.start_kernel()?;
        kernel.parameters.count("parts_per_run", parts_per_run)?;
        kernel.input("splits", &splits)?;
        let mut sorted = self.bind_results(&mut kernel, len, wanted)?;
        let extent = Extent::new(tiles, count * len, WORK_PER_MERGE);
        queue(kernel.finish(self.recipe(Task::Merge { wanted }), extent)?, &mut sorted)?;
        Ok(sorted)
    }

    /// Starts a kernel that reads the values, and the indices if there are any.
    fn start_kernel(&self) -> Result<KernelBuilder<'a>> {
        let mut kernel = self.start_kernel_on_values()?;
        if let Some(indices) = &self.indices {
            bind_bits(&mut kernel, self.device, "indices", indices)?;
        }
        Ok(kernel)
    }

    fn start_kernel_on_values(&self) -> Result<KernelBuilder<'a>> {
        let mut kernel = start_kernel(self.device, self.gpu, &self.lines.array, self.direction)?;
        kernel.parameters.count("len", self.lines.len)?;
        kernel.parameters.count("parts", self.parts())?;
        Ok(kernel)
    }

    /// Makes the `wanted` results, with lines of `len` elements, for `kernel` to fill.
    fn bind_results(&self, kernel: &mut KernelBuilder, len: usize, wanted: Wanted) -> Result<Sorted> {
        let mut sorted = Sorted::zeros(wanted, self.lines.array.dtype(), &|dtype| self.lines.zeros(dtype, len))?;
        for (name, result) in [("sorted_values", &mut sorted.values), ("sorted_indices", &mut sorted.indices)] {
            if let Some(result) = result {
                kernel.bind(DType::U32.binding(name, Access::Write)?, result.buffer_to_overwrite(self.device)?);
            }
        }
        Ok(sorted)
    }

    fn recipe(&self, task: Task) -> SortKernel {
        SortKernel { is_float: !self.lines.array.dtype().is_integer(), task }
    }
}

/// Starts a kernel that reads `values` and can work out their keys.
fn start_kernel<'a>(
    device: &'a Device,
    gpu: &'a Gpu,
    values: &RawRef,
    direction: Direction,
) -> Result<KernelBuilder<'a>> {
    let mut kernel = KernelBuilder::new(device, gpu);
    bind_bits(&mut kernel, device, "values", values)?;
    kernel.parameters.named("values_start", values.layout().offset() as u32);
    kernel.parameters.named("flip", direction.flipped_bits(values.dtype()) as u32);
    Ok(kernel)
}

/// Binds `array` for reading as `u32`, so that no compiler changes a NaN or a tiny number on its way.
fn bind_bits(kernel: &mut KernelBuilder, device: &Device, name: &'static str, array: &RawRef) -> Result<()> {
    kernel.bind(DType::U32.binding(name, Access::Read)?, array.mirror().buffer(device)?);
    Ok(())
}

/// Queues a `launch` that writes the results in `sorted`.
fn queue(launch: Prepared, sorted: &mut Sorted) -> Result<()> {
    let mut results = sorted.values.iter_mut().chain(&mut sorted.indices);
    launch.write(results.next().expect("a sort has a result"))?;
    for result in results {
        result.buffer_written();
    }
    Ok(())
}
