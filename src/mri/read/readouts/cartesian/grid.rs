//! Reading Cartesian lines onto their grid.

use std::ops::Range;
use std::sync::Arc;

use super::lines::{self, Line, index};
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::Axis;
use crate::mri::finish::cropped;
use crate::mri::read::readouts::frames::{self, Frame};
use crate::mri::read::readouts::log::{Arrangement, Footprint};
use crate::mri::read::readouts::measurement::Measurement;
use crate::ops::Fft;
use crate::{Complex32, NDArray, Order, Result};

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

/// A line that is in the block that is being read.
#[derive(Clone, Copy)]
struct LineInBlock<'a> {
    line: &'a Line,
    /// The number of its frame among the block's.
    frame: usize,
    /// Its number among the lines of the grid, with y fastest.
    phase_encode: usize,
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
        let read = move |block: &Block| self.read(&source, block);
        Variable::computed(&measurement.path, shape.with_order(Order::ColumnMajor), &[0, 1, 2, 3], read)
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

    /// Reads `block`, which has whole frames.
    fn read(&self, measurement: &Measurement, block: &Block) -> Result<NDArray<Complex32>> {
        let mut kspace = self.read_with_oversampling(measurement, block)?;
        if self.width < self.size[0] {
            Fft::inverse(&[0]).centered().apply_in_place(&mut kspace)?;
            kspace = cropped(&kspace, &block.shape)?;
            Fft::forward(&[0]).centered().apply_in_place(&mut kspace)?;
        }
        Ok(kspace)
    }

    /// Reads the frames of `block` with the grid's whole length in x.
    fn read_with_oversampling(&self, measurement: &Measurement, block: &Block) -> Result<NDArray<Complex32>> {
        let [nx, ny, nz] = self.size;
        let coils = measurement.coils;
        let in_block = self.lines_in(block);
        let rows: Vec<usize> = in_block.iter().map(|placed| placed.line.row).collect();

        let mut kspace =
            NDArray::<Complex32>::zeros(crate::shape![nx, &block.shape[1..]].with_order(Order::ColumnMajor))?;
        let mut counts =
            NDArray::<f32>::zeros(crate::shape![self.size, 1, &block.shape[4..]].with_order(Order::ColumnMajor))?;
        let sums = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
        let tallies = counts.host_mut()?.into_slice().expect("a new array has no gaps");
        measurement.each_coil(&rows, &mut |place, coil, samples| {
            let LineInBlock { line, frame, phase_encode } = in_block[place];
            let sums = &mut sums[((frame * coils + coil) * ny * nz + phase_encode) * nx..][..nx];
            for (number, sample) in samples.iter().enumerate() {
                let Some(x) = index(line.offset_of(number), nx, samples.len() <= nx) else { continue };
                sums[x] += sample;
                if coil == 0 {
                    tallies[(frame * ny * nz + phase_encode) * nx + x] += 1.0;
                }
            }
        })?;

        if counts.max(..).item()? > 1.0 {
            kspace.update(|sums| sums / counts.maximum(1.0))?;
        }
        Ok(kspace)
    }

    /// The lines that belong to the frames of `block` and fit on the grid, each with its place there.
    fn lines_in(&self, block: &Block) -> Vec<LineInBlock<'_>> {
        let mut in_block = Vec::new();
        for line in &self.lines {
            let Some(frame) = frames::number_in(block, line.frame) else { continue };
            let Some([y, z]) = self.indices_of(line) else { continue };
            in_block.push(LineInBlock { line, frame, phase_encode: z * self.size[1] + y });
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
