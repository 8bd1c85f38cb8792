//! What the positions that come with readouts say: whether they are on a grid, and whether the counters agree with them.

use super::lines::{Line, Placer};
use super::readouts::Readouts;
use super::records::Head;
use crate::mri::read::header::Encoding;
use crate::{Error, Result};

/// The share of a step by which a position may be off its place on the grid.
const SLACK: f64 = 0.1;
/// So many readouts tell most scans that are not Cartesian, without reading all of them.
const FIRST_LOOK: usize = 16;

pub(super) enum Positions {
    /// There are none, or they were never filled in.
    Absent,
    OnGrid {
        /// One for each row.
        segments: Vec<Segment>,
        /// In y and z, each row's steps from the centre, where its counter does not tell them.
        offsets: [Option<Vec<isize>>; 2],
    },
    OffGrid,
}

/// The kept samples of a readout that takes even steps along x.
#[derive(Clone, Copy)]
pub(super) struct Segment {
    first: [f64; 3],
    step: f64,
}

/// What the positions of the lines along y or z say of their counters.
enum Verdict {
    CountersHold,
    Offsets(Vec<isize>),
    OffGrid,
}

/// Those of `rows`, of which there is at least one.
pub(super) fn read(readouts: &Readouts, encoding: &Encoding, rows: &[usize]) -> Result<Positions> {
    let heads = || rows.iter().map(|&row| &readouts.heads[row]);
    let some: Vec<usize> = rows.iter().copied().step_by(rows.len() / FIRST_LOOK + 1).collect();
    let has_straight_readouts = matches!(&encoding.trajectory[..], "cartesian" | "epi");
    if has_straight_readouts && heads().all(|head| head.trajectory_dimensions == 1) {
        check_even_steps(readouts, &some)?;
    }
    if heads().any(|head| head.trajectory_dimensions < 2) {
        return Ok(Positions::Absent);
    }
    if encoding.trajectory != "cartesian" || segments(readouts, &some)?.is_none() {
        return Ok(Positions::OffGrid);
    }
    let Some(segments) = segments(readouts, rows)? else { return Ok(Positions::OffGrid) };
    if segments.iter().all(|segment| segment.step == 0.0) {
        return Ok(Positions::Absent);
    }
    let step = segments[0].step.abs();
    if segments.iter().any(|segment| (segment.step.abs() - step).abs() > 0.01 * step) {
        return Ok(Positions::OffGrid);
    }

    let centres = Placer::new(encoding, heads()).centres;
    let mut offsets = [None, None];
    for axis in (1..3).filter(|&axis| encoding.encoded.matrix[axis] > 1) {
        let pairs: Vec<[f64; 2]> = heads()
            .zip(&segments)
            .map(|(head, segment)| [head.steps()[axis - 1] as f64 - centres[axis - 1] as f64, segment.first[axis]])
            .collect();
        match judge(&pairs, encoding, axis, step) {
            Verdict::CountersHold => {}
            Verdict::Offsets(found) => offsets[axis - 1] = Some(found),
            Verdict::OffGrid => return Ok(Positions::OffGrid),
        }
    }
    Ok(Positions::OnGrid { segments, offsets })
}

/// The positions of the samples that `head` keeps, with 0 for a coordinate that they lack.
pub(super) fn kept_points(head: &Head, numbers: &[f32]) -> Vec<[f64; 3]> {
    let points = numbers.chunks_exact(usize::from(head.trajectory_dimensions).max(1));
    let kept = points.take(head.kept().end).skip(head.kept().start);
    kept.map(|point| [0, 1, 2].map(|axis| point.get(axis).map_or(0.0, |&number| number.into()))).collect()
}

/// `None` unless `points` are even steps along x. A third column that changes along them is no z, but perhaps density weights.
fn segment(points: &[[f64; 3]]) -> Option<Segment> {
    let [mut first, .., last] = *points else { return Some(Segment { first: [0.0; 3], step: 0.0 }) };
    let step = (last[0] - first[0]) / (points.len() - 1) as f64;
    let is_near = |distance: f64| distance.abs() <= SLACK * step.abs();
    if !points.iter().all(|point| is_near(point[2] - first[2])) {
        first[2] = 0.0;
    }
    let is_on_line = |(number, point): (usize, &[f64; 3])| {
        is_near((point[0] - first[0] - step * number as f64).hypot(point[1] - first[1]))
    };
    points.iter().enumerate().all(is_on_line).then_some(Segment { first, step })
}

/// `None` unless each of `rows` is one.
fn segments(readouts: &Readouts, rows: &[usize]) -> Result<Option<Vec<Segment>>> {
    let mut segments = Vec::new();
    readouts.table.trajectories(rows, &mut |place, numbers| {
        segments.push(segment(&kept_points(&readouts.heads[rows[place]], numbers)));
        Ok(())
    })?;
    Ok(segments.into_iter().collect())
}

/// A single column holds the positions along the readout, if it only rises or only falls.
fn check_even_steps(readouts: &Readouts, rows: &[usize]) -> Result<()> {
    readouts.table.trajectories(rows, &mut |place, numbers| {
        let points = kept_points(&readouts.heads[rows[place]], numbers);
        let along = || points.iter().map(|point| point[0]);
        if (along().is_sorted() || along().rev().is_sorted()) && segment(&points).is_none() {
            return Err(Error::invalid(format!(
                "readout {} is ramp-sampled, which is not reconstructed unless its positions have y as well as x",
                rows[place]
            )));
        }
        Ok(())
    })
}

/// Each of `pairs` is a line's counter, from the stated centre, and its position along `axis`. Samples are `step` apart in x.
fn judge(pairs: &[[f64; 2]], encoding: &Encoding, axis: usize, step: f64) -> Verdict {
    let by_position = |a: &&[f64; 2], b: &&[f64; 2]| a[1].total_cmp(&b[1]);
    let (Some(low), Some(high)) = (pairs.iter().min_by(by_position), pairs.iter().max_by(by_position)) else {
        return Verdict::CountersHold;
    };
    if high[1] - low[1] <= SLACK * step {
        return Verdict::CountersHold;
    }

    let spacing = (high[1] - low[1]) / (high[0] - low[0]);
    let counter_at = |position: f64| low[0] + (position - low[1]) / spacing;
    let rise_together = high[0] > low[0] && pairs.iter().all(|pair| (counter_at(pair[1]) - pair[0]).abs() < 0.5);
    if rise_together && counter_at(0.0).abs() <= 1.0 + SLACK {
        return Verdict::CountersHold;
    }
    for spacing in likely_spacings(encoding, axis, step) {
        let half = (encoding.encoded.matrix[axis] / 2) as f64;
        let is_on_grid = |offset: f64| (offset - offset.round()).abs() <= SLACK && offset.abs() <= half + SLACK;
        if pairs.iter().all(|pair| is_on_grid(pair[1] / spacing)) {
            return Verdict::Offsets(pairs.iter().map(|pair| (pair[1] / spacing).round() as isize).collect());
        }
    }
    if rise_together { Verdict::CountersHold } else { Verdict::OffGrid }
}

/// How far apart the lines along `axis` are in each of the usual units, if samples are `step` apart in x. The least come first,
/// since the lines fill the most of the matrix with the least that holds them.
fn likely_spacings(encoding: &Encoding, axis: usize, step: f64) -> Vec<f64> {
    let space = &encoding.encoded;
    let per_encoded_field_of_view = 1.0;
    let per_reconstructed_field_of_view = encoding.oversampling(0) / encoding.oversampling(axis);
    let per_pixel = space.matrix[0] as f64 / space.matrix[axis] as f64;
    let per_length = space.field_of_view[0] / space.field_of_view[axis];
    let ratios = [per_encoded_field_of_view, per_reconstructed_field_of_view, per_pixel, per_length];
    let mut spacings: Vec<f64> =
        ratios.into_iter().filter(|ratio| ratio.is_normal()).map(|ratio| ratio * step).collect();
    spacings.sort_by(f64::total_cmp);
    spacings
}

impl Positions {
    /// Moves `lines`, one for each row that these were read from, to where their positions put them, and says what that changed.
    pub fn correct(&self, lines: &mut [Line], encoding: &Encoding) -> Vec<String> {
        let Self::OnGrid { segments, offsets } = self else { return Vec::new() };
        let mut moved = 0;
        let mut doubtful = 0;
        for (place, (line, segment)) in lines.iter_mut().zip(segments).enumerate() {
            let by_counters = line.clone();
            for axis in (0..2).filter(|&axis| encoding.encoded.matrix[axis + 1] > 1) {
                if let Some(offsets) = &offsets[axis] {
                    line.offsets[axis] = offsets[place];
                }
            }
            if line.is_reversed && segment.step > 0.0 {
                doubtful += 1;
            } else {
                segment.place_samples(line);
            }
            moved += usize::from(*line != by_counters);
        }

        let mut remarks = Vec::new();
        if moved > 0 {
            remarks.push(format!(
                "the counters of {moved} readouts contradict their positions, so the positions are used"
            ));
        }
        if doubtful > 0 {
            remarks.push(format!(
                "warning: {doubtful} readouts are flagged as reversed, and are flipped, though their positions run forward"
            ));
        }
        remarks
    }
}

impl Segment {
    /// Gives `line` its direction, and its span if it passes through 0.
    fn place_samples(&self, line: &mut Line) {
        let len = line.span.len() as isize;
        let last = self.first[0] + self.step * (len - 1) as f64;
        // Positions halfway between the grid's count as the lower.
        let start = (self.first[0].min(last) / self.step.abs() - SLACK).round() as isize;
        line.is_reversed = self.step < 0.0;
        if (1 - len..0).contains(&start) {
            line.span = start..start + len;
        }
    }
}
