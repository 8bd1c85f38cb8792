//! The grid that Cartesian lines lie on, and which part of it each one fills.

use std::ops::Range;
use std::sync::Arc;

use super::filling::{self, LineInBlock};
use super::lines::{self, Line, index};
use crate::Order;
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::Axis;
use crate::mri::read::readouts::frames::{self, Frame};
use crate::mri::read::readouts::log::{Arrangement, Footprint};
use crate::mri::read::readouts::measurement::Measurement;

/// A block has all of x, y and the coils. It may have only some partitions, so that a large volume can be streamed.
const WHOLE_AXES: [usize; 3] = [0, 1, 3];

/// Lines on a grid. Where several meet, they are averaged.
pub(super) struct LineGrid {
    /// The lines, in the sequence of their rows.
    lines: Vec<Line>,
    /// The grid's lengths in x, y and z.
    size: [usize; 3],
    /// The length in x that is left once oversampling is removed.
    width: usize,
    /// For y and z, whether a line just past the end stands for the first. It does unless the grid cuts off others too.
    wraps: [bool; 2],
}

impl LineGrid {
    pub fn new(lines: Vec<Line>, size: [usize; 3], width: usize) -> Self {
        let wraps =
            [1, 2].map(|axis| lines::extent(&lines, axis).iter().all(|end| end.unsigned_abs() <= size[axis] / 2));
        Self { lines, size, width, wraps }
    }

    /// The k-space, whose blocks are read from `measurement` when they are asked for. `frames` are the lengths of its last axes.
    pub fn into_kspace(self: Arc<Self>, measurement: &Arc<Measurement>, frames: Frame) -> Variable {
        let shape = crate::shape![self.width, &self.size[1..], measurement.coils, 1, frames];
        let source = measurement.clone();
        let read = move |block: &Block| filling::read(&source, self.lines_in(block), self.size[0], &block.shape);
        Variable::computed(&measurement.path, shape.with_order(Order::ColumnMajor), &WHOLE_AXES, read)
    }

    /// The indices of the k-space along x, y and z from the first that any line fills to the last.
    pub fn sampled_extent(&self) -> [Range<usize>; 3] {
        let mut extent = [0, 1, 2].map(|axis| {
            let len = self.size[axis];
            let [low, high] = lines::extent(&self.lines, axis);
            let covered = indices_between(low, high, len);
            // Far from the others, what wraps around to index 0 would make all between look sampled.
            if covered.start == 1 && index(high, len, true) == Some(0) { 0..covered.end } else { covered }
        });
        let nx = self.size[0];
        extent[0] = extent[0].start * self.width / nx..(extent[0].end * self.width).div_ceil(nx);
        extent
    }

    /// The indices of `line` in y and z, if the grid has room for it.
    fn indices_of(&self, line: &Line) -> Option<[usize; 2]> {
        let y = index(line.offsets[0], self.size[1], self.wraps[0])?;
        let z = index(line.offsets[1], self.size[2], self.wraps[1])?;
        Some([y, z])
    }

    /// The indices of the k-space in x that hold the samples of `line`.
    fn samples_of(&self, line: &Line) -> Range<usize> {
        let nx = self.size[0];
        let [low, high] = line.ends(0);
        let wraps_around = line.span.len() <= nx && high > 0 && index(high, nx, true) == Some(0);
        // Removing the oversampling spreads each sample over the whole line.
        if wraps_around || self.width < nx { 0..self.width } else { indices_between(low, high, nx) }
    }

    /// The lines that belong to the frames and the partitions of `block`, each with its place there.
    fn lines_in(&self, block: &Block) -> Vec<LineInBlock<'_>> {
        let partitions = block.range(2);
        let mut in_block = Vec::new();
        for line in &self.lines {
            let Some(frame) = frames::number_in(block, line.frame) else { continue };
            let Some([y, z]) = self.indices_of(line) else { continue };
            if partitions.contains(&z) {
                in_block.push(LineInBlock { line, frame, phase_encode: (z - partitions.start) * self.size[1] + y });
            }
        }
        in_block
    }
}

impl Arrangement for LineGrid {
    fn each_footprint(&self, visit: &mut dyn FnMut(Footprint)) {
        for line in &self.lines {
            let Some([y, z]) = self.indices_of(line) else { continue };
            let within_frame = [(Axis::X, self.samples_of(line)), (Axis::Y, y..y + 1), (Axis::Z, z..z + 1)];
            visit(Footprint { row: line.row, is_reversed: line.is_reversed, within_frame, frame: line.frame });
        }
    }
}

/// The indices that an axis of `len` has for the offsets from `low` to `high`.
fn indices_between(low: isize, high: isize, len: usize) -> Range<usize> {
    let on_axis = |offset: isize| (offset + len as isize / 2).clamp(0, len as isize) as usize;
    on_axis(low)..on_axis(high + 1)
}
