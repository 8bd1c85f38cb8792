//! What the positions that come with readouts say: whether they are on a grid, and whether the counters agree with them.

use super::lines::{Line, StatedCentre};
use crate::Result;
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::scan_header::{Encoding, TrajectoryKind};

/// The share of a step by which a position may be off its place on the grid.
const SLACK: f64 = 0.1;
/// The share by which the steps of two readouts on one grid may differ.
const STEP_SLACK: f64 = 0.01;
/// So many readouts tell most scans that are not Cartesian, without reading all of them.
const FIRST_LOOK: usize = 16;

/// What kind of positions the image readouts have for their samples.
pub(in crate::mri::read::readouts) enum Positions {
    /// There are none, or they were never filled in.
    Absent,
    OnGrid {
        /// One for each row.
        runs: Vec<EvenRun>,
        /// In y and z, each row's offset from the centre, where its counter does not tell that.
        offsets: [Option<Vec<isize>>; 2],
    },
    OffGrid,
}

/// The kept samples of a readout that takes even steps along x, in the trajectory's own units.
#[derive(Clone, Copy)]
pub(in crate::mri::read::readouts) struct EvenRun {
    first: [f64; 3],
    step: f64,
}

/// Where one line is along y or z, by both accounts.
struct Whereabouts {
    /// Its counter, less that of the stated centre.
    counter: f64,
    /// Its position, in the trajectory's own units.
    position: f64,
}

/// What the positions of the lines along y or z say of their counters.
enum Verdict {
    CountersHold,
    /// The counters are wrong, and these are the lines' offsets from the centre.
    Offsets(Vec<isize>),
    OffGrid,
}

impl Positions {
    /// Reads as much of the trajectories of `rows` as tells their kind. There is at least one row.
    pub fn read(measurement: &Measurement, encoding: &Encoding, rows: &[usize]) -> Result<Self> {
        let some_rows: Vec<usize> = rows.iter().copied().step_by(rows.len() / FIRST_LOOK + 1).collect();
        if measurement.headers_of(rows).any(|readout| readout.trajectory_columns < 2) {
            return Ok(Self::Absent);
        }
        if encoding.trajectory != TrajectoryKind::Cartesian || read_even_runs(measurement, &some_rows)?.is_none() {
            return Ok(Self::OffGrid);
        }
        match read_even_runs(measurement, rows)? {
            Some(runs) => Ok(Self::of_even_runs(measurement, encoding, rows, runs)),
            None => Ok(Self::OffGrid),
        }
    }

    /// Tells whether the `runs` of `rows` lie on one grid.
    fn of_even_runs(measurement: &Measurement, encoding: &Encoding, rows: &[usize], runs: Vec<EvenRun>) -> Self {
        if runs.iter().all(|run| run.step == 0.0) {
            return Self::Absent;
        }
        let step = runs[0].step.abs();
        if runs.iter().any(|run| (run.step.abs() - step).abs() > STEP_SLACK * step) {
            return Self::OffGrid;
        }

        let heights: Vec<[f64; 2]> = runs.iter().map(|run| [run.first[1], run.first[2]]).collect();
        match offsets_of_lines(measurement, encoding, rows, &heights, step) {
            Some(offsets) => Self::OnGrid { runs, offsets },
            None => Self::OffGrid,
        }
    }

    /// Moves `lines`, one for each row that these were read from, to where their positions put them, and says what that changed.
    pub(super) fn correct(&self, lines: &mut [Line], encoding: &Encoding) -> Vec<String> {
        let Self::OnGrid { runs, offsets } = self else { return Vec::new() };
        let mut moved = 0;
        let mut doubtful = 0;
        for (place, (line, run)) in lines.iter_mut().zip(runs).enumerate() {
            let by_counters = line.clone();
            for axis in (0..2).filter(|&axis| encoding.encoded.matrix[axis + 1] > 1) {
                if let Some(offsets) = &offsets[axis] {
                    line.offsets[axis] = offsets[place];
                }
            }
            if line.is_reversed && run.step > 0.0 {
                doubtful += 1;
            } else {
                run.place_samples(line);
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

impl EvenRun {
    /// The run through `points`, if they are even steps along x.
    fn through(points: &[[f64; 3]]) -> Option<Self> {
        let [mut first, .., last] = *points else { return Some(Self { first: [0.0; 3], step: 0.0 }) };
        let step = (last[0] - first[0]) / (points.len() - 1) as f64;
        let is_near = |distance: f64| distance.abs() <= SLACK * step.abs();
        // A third column that changes along a line is no z, but perhaps density weights.
        if !points.iter().all(|point| is_near(point[2] - first[2])) {
            first[2] = 0.0;
        }
        let is_on_line = |(number, point): (usize, &[f64; 3])| {
            is_near((point[0] - first[0] - step * number as f64).hypot(point[1] - first[1]))
        };
        points.iter().enumerate().all(is_on_line).then_some(Self { first, step })
    }

    /// Gives `line` this run's direction, and its span if it passes through 0.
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

/// The run of each of `rows`, or `None` unless all take even steps along x.
fn read_even_runs(measurement: &Measurement, rows: &[usize]) -> Result<Option<Vec<EvenRun>>> {
    let mut runs = Vec::new();
    measurement.each_trajectory(rows, &mut |place, trajectory| {
        runs.push(EvenRun::through(&measurement.readouts[rows[place]].kept_points(trajectory)));
        Ok(())
    })?;
    Ok(runs.into_iter().collect())
}

/// In y and z, the offset from the centre of each of `rows`, where its counter does not tell that. Their `heights` are their positions in
/// y and z, in units in which the grid's points are `step` apart in x. It is `None` if they are not on the grid.
pub(in crate::mri::read::readouts) fn offsets_of_lines(
    measurement: &Measurement,
    encoding: &Encoding,
    rows: &[usize],
    heights: &[[f64; 2]],
    step: f64,
) -> Option<[Option<Vec<isize>>; 2]> {
    let centre = StatedCentre::new(encoding, measurement.headers_of(rows));
    let mut offsets = [None, None];
    for axis in (1..3).filter(|&axis| encoding.encoded.matrix[axis] > 1) {
        let mut lines = Vec::with_capacity(rows.len());
        for (readout, height) in measurement.headers_of(rows).zip(heights) {
            let counter = readout.steps()[axis - 1] as f64 - centre.steps[axis - 1] as f64;
            lines.push(Whereabouts { counter, position: height[axis - 1] });
        }
        match judge_counters(&lines, encoding, axis, step) {
            Verdict::CountersHold => {}
            Verdict::Offsets(found) => offsets[axis - 1] = Some(found),
            Verdict::OffGrid => return None,
        }
    }
    Some(offsets)
}

/// Compares the counters of `lines` along `axis` with their positions. Samples are `step` apart in x.
fn judge_counters(lines: &[Whereabouts], encoding: &Encoding, axis: usize, step: f64) -> Verdict {
    let by_position = |a: &&Whereabouts, b: &&Whereabouts| a.position.total_cmp(&b.position);
    let Some(low) = lines.iter().min_by(by_position) else { return Verdict::CountersHold };
    let Some(high) = lines.iter().max_by(by_position) else { return Verdict::CountersHold };
    if high.position - low.position <= SLACK * step {
        return Verdict::CountersHold;
    }

    let spacing = (high.position - low.position) / (high.counter - low.counter);
    let counter_at = |position: f64| low.counter + (position - low.position) / spacing;
    let rise_together =
        high.counter > low.counter && lines.iter().all(|line| (counter_at(line.position) - line.counter).abs() < 0.5);
    if rise_together && counter_at(0.0).abs() <= 1.0 + SLACK {
        return Verdict::CountersHold;
    }

    let half = (encoding.encoded.matrix[axis] / 2) as f64;
    let is_on_grid = |offset: f64| (offset - offset.round()).abs() <= SLACK && offset.abs() <= half + SLACK;
    for spacing in likely_spacings(encoding, axis, step) {
        if lines.iter().all(|line| is_on_grid(line.position / spacing)) {
            return Verdict::Offsets(lines.iter().map(|line| (line.position / spacing).round() as isize).collect());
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
