//! Finding how one frame was sampled.
//!
//! A gap is a line that was skipped within the covered part of k-space. The pattern is the densest lattice that has next to no gap.
//! Other lines may be measured too, as reference lines are.

use super::coverage::{Coverage, Outline};
use super::frame::{Point, PowerMap};
use super::lattice::{Directions, Lattice, Line};

const GREATEST_ACCELERATION: i32 = 16;
/// Lines with this share of their samples count as whole, since a scanner's integers are now and then exactly 0 by chance.
const NEARLY_WHOLE: f64 = 0.9;
/// A lattice may have gaps this many times less often than all of k-space has, where lines were lost.
const RARER_GAPS: usize = 10;
/// A lattice has at least this share of the lines that border on a gap. One that fits a random pattern by chance has far fewer.
const LEAST_SHARE_BESIDE_GAPS: f64 = 0.6;
/// With no more than this share of gaps, a scan without a pattern counts as fully sampled.
const FEW_GAPS: f64 = 0.05;

/// How a frame was sampled.
pub(super) enum Sampled {
    Nowhere,
    Fully,
    /// A few lines are missing, in no pattern.
    NearlyFully,
    Regularly(Pattern),
    Irregularly,
}

/// Regular undersampling.
pub(super) struct Pattern {
    pub lattice: Lattice,
    /// Which of the lattice's displaced copies was measured.
    pub copy: usize,
    pub coverage: Coverage,
    /// Whether some of that copy's own lines are missing.
    pub has_lost_lines: bool,
}

impl Pattern {
    /// Whether `point` is one that GRAPPA is to fill, in the frame with this `map`.
    pub fn has_skipped(&self, map: &PowerMap, point: Point) -> bool {
        !map.is_measured(point) && self.coverage.contains(point)
    }
}

/// The lines of a frame, seen along the readout.
struct Lines {
    measured: Vec<Line>,
    /// Those of the measured lines that have a gap next to them.
    beside_gaps: Vec<Line>,
    gaps: Vec<Line>,
}

/// Finds how the frame with this `map` was sampled.
pub(super) fn find(map: &PowerMap) -> Sampled {
    let mut samples = 0;
    map.each_sample(|_| samples += 1);
    if samples == 0 {
        return Sampled::Nowhere;
    }
    let Some(directions) = directions(map, samples) else { return Sampled::Irregularly };

    let outline = Outline::of(map);
    let lines = Lines::of(map, directions, &outline.coverage([1; 3]));
    if lines.gaps.is_empty() {
        return Sampled::Fully;
    }
    for acceleration in 2..=GREATEST_ACCELERATION {
        let lattices = Lattice::all(directions, acceleration).into_iter();
        let fitting = lattices.filter_map(|lattice| Some((lattice, lines.copy_that_fits(&lattice)?)));
        if let Some((lattice, copy)) = fitting.min_by_key(|(_, copy)| copy.gaps) {
            let coverage = outline.coverage(lattice.periods());
            return Sampled::Regularly(Pattern { lattice, copy: copy.number, coverage, has_lost_lines: copy.gaps > 0 });
        }
    }
    if lines.gaps.len() as f64 <= FEW_GAPS * lines.measured.len() as f64 {
        Sampled::NearlyFully
    } else {
        Sampled::Irregularly
    }
}

/// The directions in which the lines with these `samples` are most nearly whole. It is `None` for a volume that has no whole lines.
fn directions(map: &PowerMap, samples: usize) -> Option<Directions> {
    let long_axes = (0..3).filter(|&axis| map.size[axis] > 1);
    let spans = long_axes.map(|axis| (spanned_points(map, Directions::with_readout(axis)), axis));
    if let Some((points, axis)) = spans.min()
        && samples as f64 >= NEARLY_WHOLE * points as f64
        && map.size.iter().filter(|&&len| len > 1).count() > 1
    {
        return Some(Directions::with_readout(axis));
    }
    map.size.iter().position(|&len| len == 1).map(Directions::with_readout)
}

/// How many points there are from the first sample to the last, on all the lines along the readout of `directions` together.
fn spanned_points(map: &PowerMap, directions: Directions) -> usize {
    let [len_u, len_v] = directions.line(map.size);
    let mut latest = vec![None; (len_u * len_v) as usize];
    let mut points = 0;
    map.each_sample(|point| {
        let [u, v] = directions.line(point);
        let index = point[directions.readout];
        let before = latest[(v * len_u + u) as usize].replace(index);
        points += (index - before.unwrap_or(index - 1)) as usize;
    });
    points
}

/// One of a lattice's displaced copies.
struct FittingCopy {
    number: usize,
    /// How many of its lines are missing.
    gaps: usize,
}

impl Lines {
    fn of(map: &PowerMap, directions: Directions, coverage: &Coverage) -> Self {
        let [len_u, len_v] = directions.line(map.size);
        let any_on = |line: Line, holds: &dyn Fn(Point) -> bool| {
            (0..map.size[directions.readout]).any(|sample| holds(directions.point(sample, line)))
        };

        let mut measured = Vec::new();
        let mut gaps = Vec::new();
        for u in 0..len_u {
            for v in 0..len_v {
                if any_on([u, v], &|point| map.is_measured(point)) {
                    measured.push([u, v]);
                } else if any_on([u, v], &|point| coverage.contains(point)) {
                    gaps.push([u, v]);
                }
            }
        }

        let is_gap = |line: &Line| gaps.binary_search(line).is_ok();
        let is_beside_gap = |&[u, v]: &Line| [[u - 1, v], [u + 1, v], [u, v - 1], [u, v + 1]].iter().any(is_gap);
        let beside_gaps = measured.iter().copied().filter(is_beside_gap).collect();
        Self { measured, beside_gaps, gaps }
    }

    /// The copy of `lattice` that these lines were measured on, if there is one.
    fn copy_that_fits(&self, lattice: &Lattice) -> Option<FittingCopy> {
        let count_on_each_copy = |lines: &[Line]| {
            let mut counts = vec![0; lattice.acceleration()];
            for &line in lines {
                counts[lattice.copy_with(line)] += 1;
            }
            counts
        };
        let beside_gaps = count_on_each_copy(&self.beside_gaps);
        let number = (0..beside_gaps.len()).max_by_key(|&number| beside_gaps[number])?;
        if (beside_gaps[number] as f64) < LEAST_SHARE_BESIDE_GAPS * self.beside_gaps.len() as f64 {
            return None;
        }

        let gaps = count_on_each_copy(&self.gaps)[number];
        let lines = gaps + count_on_each_copy(&self.measured)[number];
        let all_lines = self.gaps.len() + self.measured.len();
        (RARER_GAPS * gaps * all_lines <= self.gaps.len() * lines).then_some(FittingCopy { number, gaps })
    }
}
