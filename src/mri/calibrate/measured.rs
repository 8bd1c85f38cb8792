//! Finding what each image of a batch has of its k-space, from where its samples are.
//!
//! An image is one frame of one piece, such as a slice. For each, this counts the samples and finds how far they span along each axis.
//! Comparing those shows partial Fourier, missing lines and aborted scans, which [`Gaps`] puts into words.

use super::grid::grid_points;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SPACE, TIME, narrowed};
use crate::mri::scan::gaps::{Gaps, Measured, Place, Span};
use crate::mri::{Acquisition, Axis};
use crate::ops::Axes;
use crate::{ArrayRef, Result};

/// A scanner's integers are now and then exactly 0 by chance. Lines with this share of their samples count as whole.
const NEARLY_WHOLE: f64 = 0.95;

/// The gaps of the images in `batch`, which is a part of `scan`.
pub(crate) fn gaps(scan: &Acquisition, batch: &Batch) -> Result<Gaps> {
    let sampled = batch.sampled()?.not_equal(0).max(Axes::keep(COILS)).eval()?;
    // Most scans have one mask for all their images, which is then measured once.
    let has_one_mask = sampled.shape()[PIECES] == 1 && sampled.shape()[TIME] == 1;

    let mut gaps = Gaps::default();
    let mut measured = Measured::default();
    for (piece, &number) in batch.numbers.iter().enumerate() {
        for frame in 0..batch.kspace.shape()[TIME] {
            let is_first = piece == 0 && frame == 0;
            if is_first || !has_one_mask {
                let of_piece = narrowed(sampled.view(), PIECES, piece..piece + 1)?;
                measured = measure(batch, &narrowed(of_piece, TIME, frame..frame + 1)?)?;
            }
            gaps = gaps.merge(Gaps::of_image(place(scan, number, frame), measured));
        }
    }
    Ok(gaps)
}

/// What one image of `batch` has of its k-space. Its `mask` has length 1 on each axis that it is constant along.
fn measure(batch: &Batch, mask: &ArrayRef<u32>) -> Result<Measured> {
    let flags = mask.to_vec()?;
    if batch.points.is_none() {
        return Ok(measure_cartesian(&flags, SPACE.map(|axis| mask.shape()[axis]), batch.size));
    }
    let samples: usize = batch.kspace.shape()[COILS + 1..].iter().product();
    let repeats = samples / flags.len();
    let taken = flags.iter().filter(|&&flag| flag != 0).count();
    Ok(Measured { count: (taken * repeats) as u64, ..Measured::default() })
}

/// What an image of `size` has of its k-space, from its row-major `mask`. The `lengths` of that are the image's, or 1 on an axis that
/// it is constant along.
fn measure_cartesian(mask: &[u32], lengths: [usize; 3], size: [usize; 3]) -> Measured {
    let projections = Projections::of(mask, lengths);
    if projections.samples == 0 {
        return Measured::default();
    }

    let on_lines = grid_points(lengths).filter(|&point| projections.is_on_sampled_lines(point, size)).count();
    let has_whole_lines = projections.samples as f64 >= NEARLY_WHOLE * on_lines as f64;
    let count = if has_whole_lines { on_lines } else { projections.samples };
    let repeats = size.iter().product::<usize>() / mask.len();

    let spans = [0, 1, 2].map(|axis| projections.span(axis, size[axis]));
    let room: usize = spans.iter().map(Span::width).product();
    let lacks_centre = (0..3).any(|axis| !projections.index_is_sampled[axis][lengths[axis] / 2]);
    Measured { count: (count * repeats) as u64, room: room as u64, spans: Some(spans), lacks_centre }
}

/// Which lines and which planes of a Cartesian mask hold any sample.
struct Projections {
    /// The mask's lengths along x, y and z.
    lengths: [usize; 3],
    /// How many samples the mask has.
    samples: usize,
    /// For each axis, whether each of the lines that run along it has a sample. [`lines_through`] numbers them.
    line_is_sampled: [Vec<bool>; 3],
    /// For each axis, whether any sample has each of its indices.
    index_is_sampled: [Vec<bool>; 3],
}

impl Projections {
    /// The projections of a row-major `mask` of `lengths`.
    fn of(mask: &[u32], lengths: [usize; 3]) -> Self {
        let [nx, ny, nz] = lengths;
        let mut line_is_sampled = [ny * nz, nx * nz, nx * ny].map(|lines| vec![false; lines]);
        let mut index_is_sampled = lengths.map(|len| vec![false; len]);
        let mut samples = 0;
        for (point, &flag) in grid_points(lengths).zip(mask) {
            if flag == 0 {
                continue;
            }
            samples += 1;
            for (axis, line) in lines_through(point, lengths).into_iter().enumerate() {
                line_is_sampled[axis][line] = true;
                index_is_sampled[axis][point[axis]] = true;
            }
        }
        Self { lengths, samples, line_is_sampled, index_is_sampled }
    }

    /// Whether each line through `point` has a sample, leaving out the axes on which the image's `size` is 1.
    fn is_on_sampled_lines(&self, point: [usize; 3], size: [usize; 3]) -> bool {
        let lines = lines_through(point, self.lengths);
        (0..3).all(|axis| size[axis] == 1 || self.line_is_sampled[axis][lines[axis]])
    }

    /// The span of the samples along `axis`, on which the image has the length `len`.
    fn span(&self, axis: usize, len: usize) -> Span {
        if self.lengths[axis] == 1 {
            return Span::whole(len);
        }
        let indices: Vec<usize> = (0..self.lengths[axis]).filter(|&index| self.index_is_sampled[axis][index]).collect();
        Span::of(&indices, len).unwrap_or(Span::whole(len))
    }
}

/// For each axis of a grid of `lengths`, the number of the line along it that passes through `point`.
fn lines_through(point: [usize; 3], lengths: [usize; 3]) -> [usize; 3] {
    let [x, y, z] = point;
    let [_, ny, nz] = lengths;
    [y * nz + z, x * nz + z, x * ny + y]
}

/// Which image a `frame` of the piece with `number` is, in the whole scan that `scan` may be only a block of.
fn place(scan: &Acquisition, number: usize, frame: usize) -> Place {
    let indices = indices_of_image(scan, number, frame);
    let mut place = Place::default();
    // Axes without a name are counted through together.
    let mut unnamed_index = 0;
    for (axis, &name) in scan.axes.as_slice().iter().enumerate() {
        let mut index = indices[axis];
        let mut len = scan.kspace.shape()[axis];
        if let Some(part) = &scan.internal.part_of {
            index += part.start[axis];
            len = part.whole_shape[axis];
        }
        if name == Axis::Other {
            unnamed_index = unnamed_index * len + index;
            index = unnamed_index;
        }
        if len > 1 {
            place.set(scan.true_name(name), index);
        }
    }
    place
}

/// The index on each axis of `scan` at which a `frame` of the piece with `number` starts. Pieces are numbered in row-major order.
fn indices_of_image(scan: &Acquisition, mut number: usize, frame: usize) -> Vec<usize> {
    let shape = scan.kspace.shape();
    let mut indices = vec![0; shape.len()];
    for axis in scan.axes.independent().into_iter().rev() {
        indices[axis] = number % shape[axis];
        number /= shape[axis];
    }
    if let Some(axis) = scan.axes.position(Axis::Time) {
        indices[axis] = frame;
    }
    indices
}
