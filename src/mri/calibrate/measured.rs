//! Finds what each image of a batch has of its k-space, from where its samples are.

use crate::Result;
use crate::mri::pieces::batch::{Batch, COILS, PIECES, SPACE, TIME, narrowed};
use crate::mri::scan::gaps::{Gaps, Measured, Place, Span};
use crate::mri::{Acquisition, Axis};
use crate::ops::Axes;

/// A scanner's integers are now and then exactly 0 by chance. Lines with this share of their samples count as whole.
const WHOLE: f64 = 0.95;

/// The gaps of the images in `batch`, which is a part of `scan`.
pub(crate) fn gaps(scan: &Acquisition, batch: &Batch) -> Result<Gaps> {
    let sampled = batch.sampled()?.not_equal(0).max(Axes::keep(&[COILS])).eval()?;
    let mut gaps = Gaps::default();
    let mut measured = Measured::default();
    for (piece, &number) in batch.numbers.iter().enumerate() {
        for frame in 0..batch.kspace.shape()[TIME] {
            // Most scans have one mask for all their images.
            if (piece, frame) == (0, 0) || sampled.shape()[PIECES] > 1 || sampled.shape()[TIME] > 1 {
                let mask = narrowed(narrowed(sampled.view(), PIECES, piece..piece + 1)?, TIME, frame..frame + 1)?;
                measured = if batch.points.is_some() {
                    let samples: usize = batch.kspace.shape()[COILS + 1..].iter().product();
                    let taken = mask.to_vec()?.into_iter().filter(|&is_taken| is_taken != 0).count();
                    Measured { count: (taken * (samples / mask.len())) as u64, ..Measured::default() }
                } else {
                    on_grid(&mask.to_vec()?, SPACE.map(|axis| mask.shape()[axis]), batch.size)
                };
            }
            gaps = gaps.merge(Gaps::of_image(place(scan, number, frame), measured));
        }
    }
    Ok(gaps)
}

/// The place of a `frame` of the piece with `number`, in the whole scan that `scan` may be a block of.
fn place(scan: &Acquisition, mut number: usize, frame: usize) -> Place {
    let names = scan.axes.as_slice();
    let shape = scan.kspace.shape();
    let mut indices = vec![0; shape.len()];
    for axis in scan.axes.independent().into_iter().rev() {
        indices[axis] = number % shape[axis];
        number /= shape[axis];
    }
    if let Some(axis) = scan.axes.position(Axis::Time) {
        indices[axis] = frame;
    }

    let mut place = Place::default();
    // Axes without a name are counted through together.
    let mut unnamed = 0;
    for (axis, &name) in names.iter().enumerate() {
        let part_of = scan.internal.part_of.as_ref();
        let start = part_of.map_or(0, |part| part.start[axis]);
        let len = part_of.map_or(shape[axis], |part| part.whole_shape[axis]);
        let mut index = start + indices[axis];
        if name == Axis::Other {
            unnamed = unnamed * len + index;
            index = unnamed;
        }
        if len > 1 {
            place.set(name, index);
        }
    }
    place
}

/// For a row-major `mask` of `lengths`, each of which is that of `size`, or 1 where the mask is the same all along.
fn on_grid(mask: &[u32], lengths: [usize; 3], size: [usize; 3]) -> Measured {
    let [nx, ny, nz] = lengths;
    let points = || (0..nx).flat_map(|x| (0..ny).flat_map(move |y| (0..nz).map(move |z| [x, y, z])));
    // For each axis, the number of the line along it that passes through a point.
    let lines_through = |[x, y, z]: [usize; 3]| [y * nz + z, x * nz + z, x * ny + y];
    let mut line_has_any = [ny * nz, nx * nz, nx * ny].map(|lines| vec![false; lines]);
    let mut index_has_any = lengths.map(|len| vec![false; len]);
    let mut taken = 0;
    for (point, _) in points().zip(mask).filter(|&(_, &is_taken)| is_taken != 0) {
        taken += 1;
        for (axis, line) in lines_through(point).into_iter().enumerate() {
            line_has_any[axis][line] = true;
            index_has_any[axis][point[axis]] = true;
        }
    }
    if taken == 0 {
        return Measured::default();
    }

    let is_on_lines = |&point: &[usize; 3]| {
        lines_through(point).into_iter().enumerate().all(|(axis, line)| size[axis] == 1 || line_has_any[axis][line])
    };
    let on_lines = points().filter(is_on_lines).count();
    let count = if taken as f64 >= WHOLE * on_lines as f64 { on_lines } else { taken };

    let spans = [0, 1, 2].map(|axis| {
        let indices: Vec<usize> = (0..lengths[axis]).filter(|&index| index_has_any[axis][index]).collect();
        Span::of(&indices, size[axis]).filter(|_| lengths[axis] > 1).unwrap_or(Span::whole(size[axis]))
    });
    let repeats = size.iter().product::<usize>() / mask.len();
    let room: usize = spans.iter().map(Span::width).product();
    let lacks_centre = (0..3).any(|axis| !index_has_any[axis][lengths[axis] / 2]);
    Measured { count: (count * repeats) as u64, room: room as u64, spans: Some(spans), lacks_centre }
}
