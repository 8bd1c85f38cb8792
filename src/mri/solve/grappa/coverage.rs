//! The part of k-space that a scan has covered, which is all that GRAPPA fills.
//!
//! Partial Fourier, a partial echo, zero padding and an elliptical scan each leave a convex part. So it is taken to be the points that
//! lie within the convex hull of the samples, as seen along each of x, y and z.

use std::ops::RangeInclusive;

use super::frame::{Point, PowerMap};

/// The planes that the samples are seen in, each as the axis along its rows and the axis across them.
const PLANES: [[usize; 2]; 3] = [[0, 1], [0, 2], [1, 2]];
/// A point on a sloping side of a hull may be this far outside it by rounding.
const SLACK: f64 = 1e-6;

/// The first and the last index of the samples in each row of a plane, where it has any.
type RowEnds = Vec<Option<[i32; 2]>>;

/// Where the samples end, in each of the three planes.
pub(super) struct Outline {
    size: Point,
    planes: [RowEnds; 3],
}

/// The points that a scan has covered.
pub(super) struct Coverage {
    /// The covered indices in each row of each of the three planes.
    planes: [Vec<RangeInclusive<i32>>; 3],
}

impl Outline {
    pub fn of(map: &PowerMap) -> Self {
        let mut planes = PLANES.map(|[_, across]| vec![None; map.size[across] as usize]);
        map.each_sample(|point| {
            for (rows, [along, across]) in planes.iter_mut().zip(PLANES) {
                widen(&mut rows[point[across] as usize], [point[along]; 2]);
            }
        });
        Self { size: map.size, planes }
    }

    /// What the samples cover if they are `steps` apart along x, y and z. That reaches the matrix's edge wherever there was no room for
    /// another step.
    pub fn coverage(&self, steps: Point) -> Coverage {
        let planes = [0, 1, 2].map(|plane| {
            let [along, across] = PLANES[plane];
            let mut rows = self.planes[plane].clone();
            for (row, ends) in (0..).zip(&self.planes[plane]) {
                let Some(ends) = *ends else { continue };
                let ends = reaching_edges(ends, steps[along], self.size[along]);
                widen(&mut rows[row as usize], ends);
                for outer_row in reaching_edges([row; 2], steps[across], self.size[across]) {
                    widen(&mut rows[outer_row as usize], ends);
                }
            }
            convex_hull(&rows)
        });
        Coverage { planes }
    }
}

impl Coverage {
    pub fn contains(&self, point: Point) -> bool {
        self.planes.iter().zip(PLANES).all(|(rows, [along, across])| {
            rows.get(point[across] as usize).is_some_and(|row| row.contains(&point[along]))
        })
    }
}

/// Widens the `ends` of a row so that they take in `more`.
fn widen(ends: &mut Option<[i32; 2]>, more: [i32; 2]) {
    let [first, last] = ends.unwrap_or(more);
    *ends = Some([first.min(more[0]), last.max(more[1])]);
}

/// `ends` on an axis of length `len`, with each moved to the edge if that is less than a `step` away.
fn reaching_edges(ends: [i32; 2], step: i32, len: i32) -> [i32; 2] {
    let [first, last] = ends;
    [if first < step { 0 } else { first }, if last + step >= len { len - 1 } else { last }]
}

/// The indices that each of the `rows` has within the convex hull of all their ends.
fn convex_hull(rows: &RowEnds) -> Vec<RangeInclusive<i32>> {
    let firsts = lower_envelope(rows.iter().map(|ends| ends.map(|[first, _]| first)));
    let negated_lasts = lower_envelope(rows.iter().map(|ends| ends.map(|[_, last]| -last)));
    firsts.into_iter().zip(negated_lasts).map(|(first, negated_last)| first..=-negated_last).collect()
}

/// The greatest convex function that is nowhere above `values`, rounded up. It is `i32::MAX` before the first value and after the last.
fn lower_envelope(values: impl ExactSizeIterator<Item = Option<i32>>) -> Vec<i32> {
    let slope = |from: (usize, i32), to: (usize, i32)| f64::from(to.1 - from.1) / (to.0 - from.0) as f64;

    let mut envelope = vec![i32::MAX; values.len()];
    let mut corners: Vec<(usize, i32)> = Vec::new();
    for (row, value) in values.enumerate() {
        let Some(value) = value else { continue };
        while let [.., before, last] = corners[..]
            && slope(before, last) >= slope(last, (row, value))
        {
            corners.pop();
        }
        corners.push((row, value));
        envelope[row] = value;
    }

    for side in corners.windows(2) {
        let (first_row, first_value) = side[0];
        for (steps, value) in envelope[first_row..side[1].0].iter_mut().enumerate() {
            *value = first_value + (steps as f64 * slope(side[0], side[1]) - SLACK).ceil() as i32;
        }
    }
    envelope
}
