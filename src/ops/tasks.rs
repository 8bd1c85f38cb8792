//! Sharing a CPU kernel's work among threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::layout::{Loop, add_offsets, loop_count};

/// The elements in a thread's share, below which handing it over costs more than it saves.
pub(crate) const SMALLEST_TASK: usize = 1 << 15;

/// Shares `count` items of about `elements` each among threads, by calling `task` with ranges of their numbers.
pub(crate) fn in_tasks(count: usize, elements: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let items_per_task = SMALLEST_TASK.div_ceil(elements.max(1));
    let task_count = count.div_ceil(items_per_task);
    if task_count == 1 {
        task(0..count);
        return;
    }

    (0..task_count).into_par_iter().for_each(|index| {
        let start = index * items_per_task;
        task(start..count.min(start + items_per_task));
    });
}

/// Calls `visit` with the offsets of the `N` operands at each of the `iterations` of `loops`, which are given innermost first.
#[inline(always)]
pub(crate) fn walk<const N: usize>(loops: &[Loop], iterations: Range<usize>, mut visit: impl FnMut([isize; N])) {
    // No loops at all are one iteration.
    let mut inner_len = 1;
    let mut inner_strides = [0; N];
    if let Some(inner) = loops.first() {
        inner_len = inner.len;
        inner_strides = std::array::from_fn(|operand| inner.strides[operand]);
    }

    // Offsets are worked out afresh only once for each run along the innermost loop.
    let mut index = iterations.start;
    while index < iterations.end {
        let mut offsets = [0; N];
        add_offsets(loops, index, &mut offsets);
        let run = (inner_len - index % inner_len).min(iterations.end - index);
        for _ in 0..run {
            visit(offsets);
            for (offset, stride) in offsets.iter_mut().zip(&inner_strides) {
                *offset += stride;
            }
        }
        index += run;
    }
}

/// Runs [`walk`] over all of `loops`, on several threads. A visit costs about as much as copying `cost` elements.
pub(crate) fn walk_in_parallel<const N: usize>(loops: &[Loop], cost: usize, visit: impl Fn([isize; N]) + Sync) {
    in_tasks(loop_count(loops), cost, &|iterations| walk(loops, iterations, &visit));
}
