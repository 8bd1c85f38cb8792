//! Reading Cartesian lines onto their grid.

use std::sync::Arc;

use super::counters::{self, Frame};
use super::lines::{self, Line, index};
use super::readouts::Readouts;
use crate::io::Variable;
use crate::layout::Block;
use crate::mri::finish::cropped;
use crate::ops::Fft;
use crate::{Complex32, NDArray, Order, Result};

/// Lines on a grid. Where several meet, they are averaged.
pub(super) struct Assembly {
    pub readouts: Arc<Readouts>,
    /// In the sequence of their rows.
    pub lines: Vec<Line>,
    pub grid: [usize; 3],
    /// The length in x that is left once oversampling is removed.
    pub width: usize,
}

impl Assembly {
    /// With the lengths `frames` for the counters.
    pub fn variable(self, frames: Frame) -> Variable {
        let shape =
            crate::shape![self.width, &self.grid[1..], self.readouts.coils, 1, frames].with_order(Order::ColumnMajor);
        // A line just past the end wraps around, unless the grid cuts off others too.
        let wraps = [1, 2]
            .map(|axis| lines::extent(&self.lines, axis).iter().all(|end| end.unsigned_abs() <= self.grid[axis] / 2));
        Variable::computed(&self.readouts.path.clone(), shape, &[0, 1, 2, 3], move |block| self.read(block, wraps))
    }

    fn read(&self, block: &Block, wraps: [bool; 2]) -> Result<NDArray<Complex32>> {
        let [nx, ny, nz] = self.grid;
        let coils = self.readouts.coils;
        let mut placed = Vec::new();
        for line in &self.lines {
            let frame = counters::number_in(block, line.frame);
            let y = index(line.offsets[0], ny, wraps[0]);
            let z = index(line.offsets[1], nz, wraps[1]);
            if let (Some(frame), Some(y), Some(z)) = (frame, y, z) {
                placed.push((line, frame, z * ny + y));
            }
        }

        let mut kspace =
            NDArray::<Complex32>::zeros(crate::shape![nx, &block.shape[1..]].with_order(Order::ColumnMajor))?;
        let mut counts =
            NDArray::<f32>::zeros(crate::shape![self.grid, 1, &block.shape[4..]].with_order(Order::ColumnMajor))?;
        let sums = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
        let tallies = counts.host_mut()?.into_slice().expect("a new array has no gaps");
        let rows: Vec<usize> = placed.iter().map(|(line, ..)| line.row).collect();
        self.readouts.each_coil(&rows, &mut |place, coil, samples| {
            let (line, frame, encode) = placed[place];
            let kept = &samples[self.readouts.heads[line.row].kept()];
            let sums = &mut sums[((frame * coils + coil) * ny * nz + encode) * nx..][..nx];
            for (number, sample) in kept.iter().enumerate() {
                let Some(x) = index(line.offset_of(number), nx, kept.len() <= nx) else { continue };
                sums[x] += sample;
                if coil == 0 {
                    tallies[(frame * ny * nz + encode) * nx + x] += 1.0;
                }
            }
        })?;

        if counts.max(..).item()? > 1.0 {
            kspace.update(|sums| sums / counts.maximum(1.0))?;
        }
        if self.width < nx {
            Fft::inverse(&[0]).centered().apply_in_place(&mut kspace)?;
            kspace = cropped(&kspace, &block.shape)?;
            Fft::forward(&[0]).centered().apply_in_place(&mut kspace)?;
        }
        Ok(kspace)
    }
}
