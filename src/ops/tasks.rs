//! Sharing a CPU kernel's work among threads.

use std::ops::Range;

use rayon::prelude::*;

use crate::layout::{Loop, add_offsets, loop_count};

/// The elements in a thread's share, below which handing it over costs more than it saves.
pub(crate) const SMALLEST_TASK: usize = 1 << 15;

/// Shares `count` items of about `elements` each among threads.
pub(crate) fn in_tasks(count: usize, elements: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let per_task = SMALLEST_TASK.div_ceil(elements.max(1));
    match count.div_ceil(per_task) {
        1 => task(0..count),
        tasks => (0..tasks).into_par_iter().for_each(|index| task(index * per_task..count.min((index + 1) * per_task))),
    }
}

/// Calls `visit` with the offsets of the `N` operands at each of the `iterations` of `loops`.
#[inline(always)]
pub(crate) fn walk<const N: usize>(loops: &[Loop], iterations: Range<usize>, mut visit: impl FnMut([isize; N])) {
    let (inner_len, strides) =
        loops.first().map_or((1, [0; N]), |inner| (inner.len, std::array::from_fn(|i| inner.strides[i])));
    let mut index = iterations.start;
    while index < iterations.end {
        let mut offsets = [0; N];
        add_offsets(loops, index, &mut offsets);
        let run = (inner_len - index % inner_len).min(iterations.end - index);
        for _ in 0..run {
            visit(offsets);
            offsets.iter_mut().zip(&strides).for_each(|(offset, stride)| *offset += stride);
        }
        index += run;
    }
}

/// [`walk`] over all of `loops`, on several threads. A visit costs about as much as copying `cost` elements.
pub(crate) fn walk_in_parallel<const N: usize>(loops: &[Loop], cost: usize, visit: impl Fn([isize; N]) + Sync) {
    in_tasks(loop_count(loops), cost, &|iterations| walk(loops, iterations, &visit));
}
