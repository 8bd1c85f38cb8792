//! Calls a user's function for each element of an array, on all threads.
//!
//! The elements are visited in memory order, in *runs* along the fastest axis.

use std::ops::Range;

use rayon::prelude::*;

use crate::layout::Layout;
use crate::ops::pointer::SharedPointer;
use crate::{Element, HostViewMut};

/// What a user's function costs is unknown, so there are several tasks for each thread, which evens out their times.
const TASKS_PER_THREAD: usize = 8;
/// The elements in a task, below which handing it over costs more than even a slow function does.
const SMALLEST_TASK: usize = 64;

/// Elements that follow each other along one axis.
struct Run<'a> {
    /// The indices of the first, which the visitor may change along `axis`.
    index: &'a mut [usize],
    axis: usize,
    len: usize,
    /// Where the first lies in the storage.
    position: usize,
    stride: isize,
}

/// Calls `visit` with the indices of each element of `array`, and the element.
pub(super) fn for_each_element<T: Element>(array: HostViewMut<T>, visit: impl Fn(&[usize], &mut T) + Sync) {
    let (storage, layout) = array.parts();
    if layout.shape().is_empty() {
        return visit(&[], &mut storage[layout.offset()]);
    }

    let start = SharedPointer::<T>::new(storage.as_mut_ptr().cast());
    for_each_run(layout, &|run| {
        let first = run.index[run.axis];
        for step in 0..run.len {
            run.index[run.axis] = first + step;
            let element = start.offset(run.position as isize + step as isize * run.stride);
            // SAFETY: a writable layout stays within its storage and repeats no element, and each element is in one run.
            visit(run.index, unsafe { &mut *element.get() });
        }
    });
}

/// Calls `visit` with the number of each of `records`, and the record.
pub(super) fn for_each_record<R: Send>(records: &mut [R], visit: impl Fn(usize, &mut R) + Sync) {
    let start = SharedPointer::<R>::new(records.as_mut_ptr().cast());
    share(records.len(), &|numbers| {
        for number in numbers {
            // SAFETY: each number is that of a record, and is in one task.
            visit(number, unsafe { &mut *start.offset(number as isize).get() });
        }
    });
}

/// Calls `task` with ranges that together are the numbers below `count`.
fn share(count: usize, task: &(dyn Fn(Range<usize>) + Sync)) {
    let per_task = count.div_ceil(TASKS_PER_THREAD * rayon::current_num_threads()).max(SMALLEST_TASK);
    if count <= per_task {
        return task(0..count);
    }
    (0..count.div_ceil(per_task)).into_par_iter().for_each(|number| {
        task(number * per_task..count.min((number + 1) * per_task));
    });
}

/// Calls `visit` with runs that together have each element of `layout` once. The layout has at least one axis.
fn for_each_run(layout: &Layout, visit: &(dyn Fn(Run) + Sync)) {
    let shape = layout.shape();
    let mut axes = layout.fastest_first();
    // Runs along an axis of length 1 would be short.
    axes.sort_by_key(|&axis| shape[axis] == 1);
    let axis = axes[0];

    share(layout.len(), &|numbers| {
        let mut index = vec![0; shape.len()];
        let mut number = numbers.start;
        while number < numbers.end {
            let mut rest = number;
            for &each in &axes {
                index[each] = rest % shape[each];
                rest /= shape[each];
            }

            let len = (shape[axis] - index[axis]).min(numbers.end - number);
            let position = layout.position(&index).expect("the indices are within the shape");
            visit(Run { index: &mut index, axis, len, position, stride: layout.strides()[axis] });
            number += len;
        }
    });
}
