//! Convolutions on the CPU. Eight neighbouring images, or eight coils, share the SIMD lanes, so nothing is ever transposed.
//!
//! With one axis, all of a coil's work is done on one line in cache. With more, the lines meet in a plane that serves each
//! coil in turn, and only lines that are not padding are transformed.

mod line;
mod packing;
mod rows;

use std::ops::Range;

use pulp::Arch;
use rayon::prelude::*;

use self::line::{Ahead, Buffers, Direction, LinePlan};
use self::packing::{Group, Packing};
use self::rows::{Collect, LANES, Row, Spread, Weigh};
use crate::array::{RawRef, Spares};
use crate::layout::{Layout, Loop, loop_count, offset_at};
use crate::ops::fft::convolution::{INPUT, OUTPUT, Problem};
use crate::ops::fft::memory::ConvolutionSizes;
use crate::ops::pointer::SharedPointer;
use crate::ops::scratch::with_scratch;
use crate::{Complex32, Device, NDArray, Order, Result};

/// The rows that a thread's share has at least.
const SMALLEST_TASK: usize = 1 << 12;

pub struct Convolver {
    arch: Arch,
    problem: Problem,
    packing: Packing,
    plans: Vec<LinePlan>,
    /// Over the lines along the first axis.
    lines: Vec<Loop>,
    plane_rows: usize,
    spares: Spares,
}

/// One group's memory. Its image and its sums are lines × sets × the first axis × 1 or 8.
#[derive(Clone, Copy)]
struct Workspace {
    image: SharedPointer<Complex32>,
    sums: SharedPointer<Complex32>,
    plane: SharedPointer<Row>,
    /// Whether its lines are shared among threads, because there are too few groups for that.
    is_shared: bool,
}

/// About the complex elements that a [`Convolver`] keeps. `None` if there would be none, because the problem does not suit tiles.
pub fn convolver_elements(sizes: &ConvolutionSizes) -> Option<f64> {
    let &ConvolutionSizes { voxels, padded, images, spectra, coils, sets } = sizes;
    let is_across = images > 1 && packing::prefers_neighbours(images, coils);
    if !packing::fills_lanes(if is_across { images } else { coils }) {
        return None;
    }

    let groups = if is_across { images.div_ceil(LANES) } else { images };
    let threads = rayon::current_num_threads();
    let workspaces = if groups < 4 * threads { 1 } else { threads };
    // The last axis is never padded in the plane.
    let plane = LANES as f64 * voxels.max(padded / 2.0);
    let image_and_sums = 2.0 * voxels * (sets * if is_across { LANES } else { 1 }) as f64;
    let maps = voxels * (sets * if is_across { coils * LANES } else { coils.next_multiple_of(LANES) }) as f64;
    let weights = padded * if is_across && spectra > 1 { (groups * LANES) as f64 } else { spectra as f64 / 2.0 };
    Some(workspaces as f64 * (plane + image_and_sums) + maps + weights)
}

impl Convolver {
    /// `None` if the problem does not suit tiles.
    pub fn new(problem: Problem, maps: &RawRef, weights: &RawRef) -> Result<Option<Self>> {
        let (arch, mut plans, mut step) = (Arch::new(), Vec::new(), 1);
        for (axis, padded) in &problem.axes {
            let Some(plan) = LinePlan::new(arch, axis.len, *padded, step).filter(|_| !matches!(arch, Arch::Scalar))
            else {
                return Ok(None);
            };
            plans.push(plan);
            // An odd step keeps a line's rows in different sets of the cache.
            step = (step * padded) | 1;
        }
        let last = &plans[plans.len() - 1];
        let plane_rows = if plans.len() > 1 { last.step * last.len } else { 0 };
        // A tile's offsets have 32 bits, and count scalars.
        if last.step * last.padded * 2 * LANES > i32::MAX as usize {
            return Ok(None);
        }
        let lines = problem.axes[1..].iter().map(|(axis, _)| axis.clone()).collect();
        let packing = Packing::new(&problem, maps, weights)?;
        Ok(packing.map(|packing| Self { arch, problem, packing, plans, lines, plane_rows, spares: Spares::default() }))
    }

    pub fn run(&self, input: &RawRef, output: &mut RawRef) -> Result<()> {
        let arrays = [SharedPointer::to_read(input)?, SharedPointer::to_overwrite(output)?];
        let constants = (self.packing.maps.host()?.parts().0.as_chunks().0, self.packing.weights.host()?.parts().0);
        let (groups, image_len) =
            (&self.packing.groups, (loop_count(&self.lines) * self.line_len()).next_multiple_of(LANES));
        let is_shared = self.plans.len() > 1 && groups.len() < 4 * rayon::current_num_threads();
        let layout = Layout::packed(&[2 * image_len + self.plane_rows * LANES], Order::RowMajor)?;
        let task = |groups: &[Group]| {
            self.spares.with(layout.clone(), &Device::cpu(), |memory: &mut NDArray<Complex32>| {
                let image = SharedPointer::<Complex32>::to_modify(memory.raw_mut())?;
                let plane = SharedPointer::new(image.offset(2 * image_len as isize).get().cast());
                let workspace = Workspace { image, sums: image.offset(image_len as isize), plane, is_shared };
                // SAFETY: the plan was made for these layouts, groups do not overlap, and this task has the workspace.
                groups.iter().for_each(|group| unsafe { self.convolve(group, arrays, constants, workspace) });
                Ok(())
            })
        };
        let rows = self.packing.rounds * loop_count(&self.lines) * self.plans[0].len;
        if is_shared { task(groups) } else { groups.par_chunks(SMALLEST_TASK.div_ceil(rows)).try_for_each(task) }
    }

    /// The elements of a group's image along one line, for all sets.
    fn line_len(&self) -> usize {
        self.problem.sets.len * self.plans[0].len * if self.packing.across.is_some() { LANES } else { 1 }
    }

    /// # Safety
    /// The arrays have the problem's layouts, and nothing else uses the group's output or the workspace.
    unsafe fn convolve(
        &self,
        group: &Group,
        arrays: [SharedPointer<Complex32>; 2],
        (maps, weights): (&[Row], &[f32]),
        space: Workspace,
    ) {
        let (first, last, line_count, rounds) =
            (&self.plans[0], &self.plans[self.plans.len() - 1], loop_count(&self.lines), self.packing.rounds);
        let (map_rows, line_len) = (self.problem.sets.len * first.len, self.line_len());
        let &[_, weight_lines, _, width] = self.packing.weights.shape() else {
            unreachable!("the weights have four axes")
        };
        let weights = |line: usize| {
            &weights[(group.packs[1] * weight_lines + line) * last.padded * width..][..last.padded * width]
        };
        let maps = |round: usize, line: usize| {
            &maps[((group.packs[0] * rounds + round) * line_count + line) * map_rows..][..map_rows]
        };
        let following = |maps: &[Row]| Some((maps.as_ptr_range().end.cast(), size_of::<Row>() as isize));
        // SAFETY: each line is visited by one thread at a time, and lies in the workspace.
        let of_line = |all: SharedPointer<Complex32>, line: usize| unsafe {
            std::slice::from_raw_parts_mut(all.get().add(line * line_len), line_len)
        };
        let spread = |round: usize, line: usize, buffers: &mut Buffers| {
            if round == 0 {
                // SAFETY: the caller's promise.
                unsafe { self.exchange::<INPUT>(group, line, arrays[INPUT], of_line(space.image, line)) };
                of_line(space.sums, line).fill(Complex32::ZERO);
            }
            self.arch.dispatch(Spread {
                line: &mut buffers.line[..first.len],
                maps: maps(round, line),
                image: of_line(space.image, line),
            });
        };
        let collect = |round: usize, line: usize, buffers: &mut Buffers| {
            self.arch.dispatch(Collect {
                line: &buffers.line[..first.len],
                maps: maps(round, line),
                sums: of_line(space.sums, line),
            });
            if round + 1 == rounds {
                // SAFETY: the caller's promise.
                unsafe { self.exchange::<OUTPUT>(group, line, arrays[OUTPUT], of_line(space.sums, line)) };
            }
        };
        // SAFETY: the lines of one pass over the plane lie in it, and apart.
        let filter = |line: usize, place: Option<*mut Row>, buffers: &mut Buffers, ahead: Ahead| unsafe {
            last.transform(Direction::Forward, place, None, buffers, ahead);
            self.arch.dispatch(Weigh { line: &mut buffers.line[..last.padded], weights: weights(line) });
            last.transform(Direction::Inverse, None, place, buffers, None);
        };
        if self.plans.len() == 1 {
            return self.each(0..rounds, false, &|round, buffers| {
                spread(round, 0, buffers);
                filter(0, None, buffers, following(maps(round, 0)));
                collect(round, 0, buffers);
            });
        }
        let pass = |axis: usize, visit: &(dyn Fn(usize, *mut Row, &mut Buffers) + Sync)| {
            let lines = self.lines_of_plane(axis);
            self.each(0..loop_count(&lines), space.is_shared, &|line, buffers| {
                visit(line, space.plane.offset(offset_at(&lines, 0, line)).get(), buffers)
            });
        };
        let beside = |place: *mut Row, plan: &LinePlan| {
            Some((place.wrapping_add(1).cast_const().cast(), (plan.step * size_of::<Row>()) as isize))
        };
        let middle = |direction| {
            for (axis, plan) in self.plans.iter().enumerate().take(self.plans.len() - 1).skip(1) {
                // SAFETY: as for `filter`.
                pass(axis, &|_, place, buffers| unsafe {
                    plan.transform(direction, Some(place), Some(place), buffers, beside(place, plan))
                });
            }
        };
        for round in 0..rounds {
            pass(0, &|line, place, buffers| {
                spread(round, line, buffers);
                // SAFETY: as for `filter`.
                unsafe {
                    first.transform(Direction::Forward, None, Some(place), buffers, following(maps(round, line)))
                };
            });
            middle(Direction::Forward);
            pass(self.plans.len() - 1, &|line, place, buffers| filter(line, Some(place), buffers, beside(place, last)));
            middle(Direction::Inverse);
            pass(0, &|line, place, buffers| {
                let own_maps = Some((maps(round, line).as_ptr().cast(), size_of::<Row>() as isize));
                // SAFETY: as for `filter`.
                unsafe { first.transform(Direction::Inverse, Some(place), None, buffers, own_maps) };
                collect(round, line, buffers);
            });
        }
    }

    /// The lines along `axis`, when the axes before it have been transformed and those after it have not.
    fn lines_of_plane(&self, axis: usize) -> Vec<Loop> {
        let others = self.plans.iter().enumerate().filter(|&(other, _)| other != axis);
        others
            .map(|(other, plan)| Loop {
                len: if other < axis { plan.padded } else { plan.len },
                strides: vec![plan.step as isize],
            })
            .collect()
    }

    fn each(&self, numbers: Range<usize>, is_shared: bool, visit: &(dyn Fn(usize, &mut Buffers) + Sync)) {
        let longest = self.plans.iter().map(|plan| plan.padded).max().unwrap_or(1);
        let task = |numbers: Range<usize>| {
            with_scratch(2 * longest, |rows: &mut [Row]| {
                let (line, tile) = rows.split_at_mut(longest);
                let mut buffers = Buffers { line, tile: tile.as_flattened_mut() };
                numbers.for_each(|number| visit(number, &mut buffers));
            });
        };
        let per_task = SMALLEST_TASK.div_ceil(longest);
        match is_shared {
            true => numbers
                .clone()
                .into_par_iter()
                .step_by(per_task)
                .for_each(|first| task(first..numbers.end.min(first + per_task))),
            false => task(numbers),
        }
    }

    /// Copies a line of the group from the input to `own`, or from there to the output.
    ///
    /// # Safety
    /// `array` is that operand, and nothing else uses this line of it.
    unsafe fn exchange<const SIDE: usize>(
        &self,
        group: &Group,
        line: usize,
        array: SharedPointer<Complex32>,
        own: &mut [Complex32],
    ) {
        let (first, sets) = (&self.problem.axes[0].0, &self.problem.sets);
        let (width, lane_stride) = self.packing.across.as_ref().map_or((1, 0), |across| (LANES, across.strides[SIDE]));
        for (set, own) in own.chunks_exact_mut(first.len * width).enumerate() {
            let start = array
                .offset(group.offsets[SIDE] + offset_at(&self.lines, SIDE, line) + set as isize * sets.strides[SIDE]);
            for (position, row) in own.chunks_exact_mut(width).enumerate() {
                let start = start.offset(position as isize * first.strides[SIDE]);
                // SAFETY: the caller's promise, and these are elements of the group.
                unsafe {
                    if let (Ok(row), 1, LANES) = (<&mut Row>::try_from(&mut *row), lane_stride, group.images) {
                        if SIDE == INPUT {
                            *row = *start.get().cast()
                        } else {
                            *start.get().cast() = *row
                        }
                        continue;
                    }
                    for (lane, slot) in row[..group.images].iter_mut().enumerate() {
                        let element = start.offset(lane as isize * lane_stride).get();
                        if SIDE == INPUT { *slot = *element } else { *element = *slot }
                    }
                }
            }
        }
    }
}
