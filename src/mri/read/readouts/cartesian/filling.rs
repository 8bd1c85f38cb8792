//! Reading Cartesian lines into a block of k-space: averaging those that meet, and removing the readout's oversampling.
//!
//! A target is one line of the grid in one frame, with all the coils. Targets are filled in batches, which are read side by side and
//! are small enough to stay in a core's cache. So the block is written once, and its oversampled form is never in memory.

use rayon::prelude::*;

use super::lines::{Line, index};
use crate::mri::finish::cropped;
use crate::mri::read::readouts::measurement::Measurement;
use crate::ops::Fft;
use crate::{Complex32, NDArray, Order, Result};

/// A batch has about this many samples, which take 256 KiB.
const BATCH_SAMPLES: usize = 1 << 15;

/// A line that is in the block that is being read.
#[derive(Clone, Copy)]
pub(super) struct LineInBlock<'a> {
    pub line: &'a Line,
    /// The number of its frame among the block's.
    pub frame: usize,
    /// Its number among the lines that the block has of a frame, with y fastest.
    pub phase_encode: usize,
}

/// One line of the grid, with what is to be averaged into it.
struct Target<'a> {
    lines: &'a [LineInBlock<'a>],
    /// Its samples in the block, for each coil.
    by_coil: Vec<&'a mut [Complex32]>,
}

/// Reads a block of `shape` from its `lines`. With their oversampling, they lie on a grid of `nx` samples.
pub(super) fn read(
    measurement: &Measurement,
    mut lines: Vec<LineInBlock>,
    nx: usize,
    shape: &[usize],
) -> Result<NDArray<Complex32>> {
    let width = shape[0];
    let phase_encodes = shape[1] * shape[2];
    let coils = measurement.coils;
    let mut kspace = NDArray::<Complex32>::zeros(crate::shape![shape].with_order(Order::ColumnMajor))?;
    let samples = kspace.host_mut()?.into_slice().expect("a new array has no gaps");
    let mut unclaimed: Vec<&mut [Complex32]> = samples.chunks_exact_mut(width).collect();

    let target_of = |placed: &LineInBlock| (placed.frame, placed.phase_encode);
    lines.sort_by_key(target_of);
    let mut targets = Vec::new();
    for lines in lines.chunk_by(|a, b| target_of(a) == target_of(b)) {
        let LineInBlock { frame, phase_encode, .. } = lines[0];
        let claim = |coil| std::mem::take(&mut unclaimed[(frame * coils + coil) * phase_encodes + phase_encode]);
        targets.push(Target { lines, by_coil: (0..coils).map(claim).collect() });
    }
    drop(unclaimed);

    // Neighbours in the file are read together.
    targets.sort_by_key(|target| target.lines[0].line.row);
    let batch_len = BATCH_SAMPLES.div_ceil(nx * coils);
    targets.par_chunks_mut(batch_len).try_for_each(|batch| fill(measurement, batch, nx, width))?;
    Ok(kspace)
}

/// Fills the targets of `batch`, which have `width` samples once the oversampling of `nx` is removed.
fn fill(measurement: &Measurement, batch: &mut [Target], nx: usize, width: usize) -> Result<()> {
    let mut averages = read_averages(measurement, batch, nx)?;
    if width < nx {
        Fft::inverse(&[2]).centered().apply_in_place(&mut averages)?;
        averages = cropped(&averages, &[batch.len(), measurement.coils, width])?;
        Fft::forward(&[2]).centered().apply_in_place(&mut averages)?;
    }

    let averages = averages.host_mut()?.into_slice().expect("a new array has no gaps");
    let in_block = batch.iter_mut().flat_map(|target| &mut target.by_coil);
    for (samples, average) in in_block.zip(averages.chunks_exact(width)) {
        samples.copy_from_slice(average);
    }
    Ok(())
}

/// The average of the lines of each target in `batch`, as targets × coils × `nx`.
fn read_averages(measurement: &Measurement, batch: &[Target], nx: usize) -> Result<NDArray<Complex32>> {
    let coils = measurement.coils;
    let mut numbered_lines = Vec::new();
    for (number, target) in batch.iter().enumerate() {
        numbered_lines.extend(target.lines.iter().map(|placed| (number, placed.line)));
    }
    numbered_lines.sort_by_key(|(_, line)| line.row);
    let rows: Vec<usize> = numbered_lines.iter().map(|(_, line)| line.row).collect();

    let mut averages = NDArray::<Complex32>::zeros(([batch.len(), coils, nx], Order::RowMajor))?;
    let sums = averages.host_mut()?.into_slice().expect("a new array has no gaps");
    measurement.each_coil(&rows, &mut |place, coil, samples| {
        let (number, line) = numbered_lines[place];
        add_line(&mut sums[(number * coils + coil) * nx..][..nx], line, samples);
    })?;

    for (target, sums) in batch.iter().zip(sums.chunks_exact_mut(coils * nx)) {
        // One line puts no two samples in one place.
        if target.lines.len() > 1 {
            divide_by_counts(sums, target, nx);
        }
    }
    Ok(averages)
}

/// Adds the `samples` of `line` to the `sums` along x. Those that the grid has no room for are left out.
fn add_line(sums: &mut [Complex32], line: &Line, samples: &[Complex32]) {
    let nx = sums.len();
    let [low, high] = line.ends(0);
    // Most lines lie within the grid, and these two loops over them compile to vector instructions.
    if let Some(first) = index(low, nx, false)
        && let Some(last) = index(high, nx, false)
    {
        let sums = &mut sums[first..=last];
        if line.is_reversed {
            for (sum, sample) in sums.iter_mut().zip(samples.iter().rev()) {
                *sum += sample;
            }
        } else {
            for (sum, sample) in sums.iter_mut().zip(samples) {
                *sum += sample;
            }
        }
        return;
    }

    for (number, sample) in samples.iter().enumerate() {
        if let Some(x) = index(line.offset_of(number), nx, samples.len() <= nx) {
            sums[x] += sample;
        }
    }
}

/// Divides the `sums` of each coil of `target` by how many of its lines have a sample at each of the `nx` places.
fn divide_by_counts(sums: &mut [Complex32], target: &Target, nx: usize) {
    let mut counts = vec![Complex32::ZERO; nx];
    for placed in target.lines {
        add_line(&mut counts, placed.line, &vec![Complex32::ONE; placed.line.span.len()]);
    }
    for of_coil in sums.chunks_exact_mut(nx) {
        for (sum, count) in of_coil.iter_mut().zip(&counts) {
            *sum /= count.re.max(1.0);
        }
    }
}
