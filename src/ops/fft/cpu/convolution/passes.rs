//! Convolves one *group*: the images that share the SIMD lanes.
//!
//! A group takes one *round* for each coil, or for each eight coils if those are in the lanes. With one transformed
//! axis, a round is done on one line in cache. With more, it makes a *pass* over the lines along each axis, there and
//! back. Between passes the lines are kept in the *plane*, and only lines that are not padding are transformed.

use std::ops::Range;

use rayon::prelude::*;

use super::line::{Buffers, Direction, LinePlan};
use super::packing::Group;
use super::plan::{Plan, SMALLEST_TASK};
use super::rows::{ApplyMaps, ApplyMapsAdjoint, ApplyWeights, Row};
use crate::Complex32;
use crate::layout::{loop_count, offset_at};
use crate::ops::fft::convolution_problem::{INPUT, OUTPUT};
use crate::ops::fft::cpu::prefetch::Stream;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;

/// The operands of a convolution, with its maps and weights as they were packed.
#[derive(Clone, Copy)]
pub(super) struct Arrays<'a> {
    pub input: SharedPointer<Complex32>,
    pub output: SharedPointer<Complex32>,
    pub maps: &'a [Row],
    pub weights: &'a [f32],
}

/// The working memory for one group.
#[derive(Clone, Copy)]
pub(super) struct Workspace {
    /// The copy of the group's input, of shape lines × sets × the first axis × 1 or 8.
    pub image: SharedPointer<Complex32>,
    /// The sums over the coils so far, which have the shape of `image`.
    pub sums: SharedPointer<Complex32>,
    pub plane: SharedPointer<Row>,
    /// Whether the lines of a pass are shared among threads, because there are too few groups for that.
    pub shares_lines: bool,
}

/// The steps of one group's convolution. It is built only by [`Self::new`], whose promises it relies on.
pub(super) struct GroupPasses<'a> {
    plan: &'a Plan,
    group: &'a Group,
    arrays: Arrays<'a>,
    workspace: Workspace,
    first_axis: &'a LinePlan,
    last_axis: &'a LinePlan,
    /// The lines of an image along the first axis.
    line_count: usize,
    /// The elements of the workspace's image along one of those lines.
    image_line_len: usize,
    /// The packed weights of this group.
    weights: &'a [f32],
    /// The weights for one line along the last axis.
    weights_per_line: usize,
}

impl<'a> GroupPasses<'a> {
    /// The steps for `group`.
    ///
    /// # Safety
    /// The arrays and the workspace have the plan's layouts, and nothing else uses the group's output or the workspace.
    pub unsafe fn new(plan: &'a Plan, group: &'a Group, arrays: Arrays<'a>, workspace: Workspace) -> Self {
        let &[_, weight_lines, padded_len, row_width] = plan.packing.weights.shape() else {
            unreachable!("the weights have four axes")
        };
        let weights_per_line = padded_len * row_width;
        Self {
            plan,
            group,
            arrays,
            workspace,
            first_axis: &plan.axes[0],
            last_axis: &plan.axes[plan.axes.len() - 1],
            line_count: loop_count(&plan.lines),
            image_line_len: plan.image_line_len(),
            weights: &arrays.weights[group.weights_pack * weight_lines * weights_per_line..],
            weights_per_line,
        }
    }

    /// Convolves the group from the input to the output.
    pub fn convolve(&self) {
        if self.plan.axes.len() == 1 {
            self.all_rounds_on_one_line();
        } else {
            for round in 0..self.plan.packing.rounds {
                self.round_through_plane(round);
            }
        }
    }

    /// Convolves along a single axis, where the line never leaves the buffer.
    fn all_rounds_on_one_line(&self) {
        self.visit_in_turn(0..self.plan.packing.rounds, &|round, buffers| {
            self.apply_maps(round, 0, buffers);
            // SAFETY: no line of the plane is used.
            unsafe { self.filter(0, None, buffers, rows_after(self.maps(round, 0))) };
            self.apply_maps_adjoint(round, 0, buffers);
        });
    }

    /// Does one round of a convolution along two or three axes.
    fn round_through_plane(&self, round: usize) {
        self.towards_last_axis(round);
        self.pass(self.plan.axes.len() - 1, &|line, in_plane, buffers| {
            // SAFETY: the lines of one pass lie in the plane, and apart.
            unsafe { self.filter(line, Some(in_plane), buffers, line_beside(in_plane, self.last_axis)) };
        });
        self.back_from_last_axis(round);
    }

    /// Fills the plane with the coil images of `round`, transformed along all axes but the last.
    pub fn towards_last_axis(&self, round: usize) {
        self.pass(0, &|line, in_plane, buffers| {
            self.apply_maps(round, line, buffers);
            let ahead = rows_after(self.maps(round, line));
            // SAFETY: the lines of one pass lie in the plane, and apart.
            unsafe { self.first_axis.transform(Direction::Forward, None, Some(in_plane), buffers, ahead) };
        });
        self.transform_middle_axes(Direction::Forward);
    }

    /// Transforms the plane back along all axes but the last, and adds it to the sums over the coils.
    pub fn back_from_last_axis(&self, round: usize) {
        self.transform_middle_axes(Direction::Inverse);
        self.pass(0, &|line, in_plane, buffers| {
            let ahead = rows_from(self.maps(round, line).as_ptr());
            // SAFETY: the lines of one pass lie in the plane, and apart.
            unsafe { self.first_axis.transform(Direction::Inverse, Some(in_plane), None, buffers, ahead) };
            self.apply_maps_adjoint(round, line, buffers);
        });
    }

    /// Transforms the plane in place, along the axes between the first and the last.
    fn transform_middle_axes(&self, direction: Direction) {
        for axis in 1..self.plan.axes.len() - 1 {
            let ffts = &self.plan.axes[axis];
            self.pass(axis, &|_, in_plane, buffers| {
                let ahead = line_beside(in_plane, ffts);
                // SAFETY: the lines of one pass lie in the plane, and apart.
                unsafe { ffts.transform(direction, Some(in_plane), Some(in_plane), buffers, ahead) };
            });
        }
    }

    /// Fills the buffer with `line` of the coil images of `round`. The first round also fetches that line of the input.
    #[inline]
    pub fn apply_maps(&self, round: usize, line: usize, buffers: &mut Buffers) {
        // SAFETY: each line is visited by one thread at a time.
        let image = unsafe { self.line_of(self.workspace.image, line) };
        if round == 0 {
            // SAFETY: the input is that operand, and each line is visited by one thread at a time.
            unsafe {
                self.plan.copy_line::<INPUT>(self.group, line, self.arrays.input, image);
                self.line_of(self.workspace.sums, line).fill(Complex32::ZERO);
            }
        }
        let coil_line = &mut buffers.line[..self.first_axis.len];
        self.plan.arch.dispatch(ApplyMaps { line: coil_line, maps: self.maps(round, line), image });
    }

    /// Adds the buffer, times the conjugate maps, to `line` of the sums. The last round also writes that line of the
    /// output.
    #[inline]
    pub fn apply_maps_adjoint(&self, round: usize, line: usize, buffers: &mut Buffers) {
        // SAFETY: each line is visited by one thread at a time.
        let sums = unsafe { self.line_of(self.workspace.sums, line) };
        let coil_line = &buffers.line[..self.first_axis.len];
        self.plan.arch.dispatch(ApplyMapsAdjoint { line: coil_line, maps: self.maps(round, line), sums });
        if round + 1 == self.plan.packing.rounds {
            // SAFETY: the output is that operand, and each line is visited by one thread at a time.
            unsafe { self.plan.copy_line::<OUTPUT>(self.group, line, self.arrays.output, sums) };
        }
    }

    /// Transforms `line` along the last axis, multiplies it by the weights, and transforms it back.
    ///
    /// # Safety
    /// `in_plane` starts a line along that axis which nothing else uses, or is `None` for the line in the buffer.
    #[inline]
    unsafe fn filter(&self, line: usize, in_plane: Option<*mut Row>, buffers: &mut Buffers, ahead: Option<Stream>) {
        let weights = self.weights_of(line);
        // SAFETY: the caller's promise.
        unsafe {
            self.last_axis.transform(Direction::Forward, in_plane, None, buffers, ahead);
            self.plan.arch.dispatch(ApplyWeights { line: &mut buffers.line[..self.last_axis.padded_len], weights });
            self.last_axis.transform(Direction::Inverse, None, in_plane, buffers, None);
        }
    }

    /// The packed weights of `line` along the last axis.
    #[inline]
    pub fn weights_of(&self, line: usize) -> &[f32] {
        &self.weights[line * self.weights_per_line..][..self.weights_per_line]
    }

    /// The number of the plane's row at `address`.
    pub fn row_number(&self, address: *mut Row) -> isize {
        ((address.addr() - self.workspace.plane.get().addr()) / size_of::<Row>()) as isize
    }

    /// The address of the plane's row with `number`.
    pub fn row_of_plane(&self, number: isize) -> *mut Row {
        self.workspace.plane.offset(number).get()
    }

    /// The packed maps of all sets for `line` in `round`.
    #[inline]
    fn maps(&self, round: usize, line: usize) -> &[Row] {
        let rows_per_line = self.plan.problem.sets.len * self.first_axis.len;
        let lines_before = (self.group.maps_pack * self.plan.packing.rounds + round) * self.line_count + line;
        &self.arrays.maps[lines_before * rows_per_line..][..rows_per_line]
    }

    /// One `line` of the workspace's image or sums.
    ///
    /// # Safety
    /// `array` is one of those two, and nothing else uses this line of it.
    #[inline]
    unsafe fn line_of(&self, array: SharedPointer<Complex32>, line: usize) -> &'a mut [Complex32] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(array.get().add(line * self.image_line_len), self.image_line_len) }
    }

    /// Calls `visit` with the number and the start of each of the plane's lines along `axis`.
    pub fn pass(&self, axis: usize, visit: &(dyn Fn(usize, *mut Row, &mut Buffers) + Sync)) {
        let lines = self.plan.lines_of_plane(axis);
        let count = loop_count(&lines);
        let visit_line = |line: usize, buffers: &mut Buffers| {
            visit(line, self.workspace.plane.offset(offset_at(&lines, 0, line)).get(), buffers);
        };
        if self.workspace.shares_lines {
            let per_task = SMALLEST_TASK.div_ceil(self.longest_line());
            let firsts = (0..count).into_par_iter().step_by(per_task);
            firsts.for_each(|first| self.visit_in_turn(first..count.min(first + per_task), &visit_line));
        } else {
            self.visit_in_turn(0..count, &visit_line);
        }
    }

    /// Calls `visit` with each of `numbers` and this thread's buffers.
    pub fn visit_in_turn(&self, numbers: Range<usize>, visit: &(dyn Fn(usize, &mut Buffers) + Sync)) {
        let longest = self.longest_line();
        with_scratch(2 * longest, |rows: &mut [Row]| {
            let (line, tile) = rows.split_at_mut(longest);
            let mut buffers = Buffers { line, tile: tile.as_flattened_mut() };
            for number in numbers {
                visit(number, &mut buffers);
            }
        });
    }

    fn longest_line(&self) -> usize {
        self.plan.axes.iter().map(|axis| axis.padded_len).max().unwrap_or(1)
    }
}

/// The rows from `first` on, to be fetched into the cache.
fn rows_from(first: *const Row) -> Option<Stream> {
    Some(Stream { next: first.cast(), step: size_of::<Row>() as isize })
}

/// The rows that follow `maps`, which are the maps that are needed next.
fn rows_after(maps: &[Row]) -> Option<Stream> {
    rows_from(maps.as_ptr_range().end)
}

/// The plane's line along `axis` that comes after the one at `in_plane`, to be fetched into the cache.
fn line_beside(in_plane: *mut Row, axis: &LinePlan) -> Option<Stream> {
    Some(Stream { next: in_plane.wrapping_add(1).cast_const().cast(), step: (axis.step * size_of::<Row>()) as isize })
}
