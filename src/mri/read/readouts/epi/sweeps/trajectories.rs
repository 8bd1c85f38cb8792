//! The sweeps of readouts that come with their samples' positions: along x alone, or in the plane and on straight lines of the grid.

use std::collections::HashMap;

use super::even::EvenSampling;
use super::{FEWEST_SAMPLES, MOST_SWEEPS, Sweep, Sweeps};
use crate::mri::read::readouts::cartesian::offsets_of_lines;
use crate::mri::read::readouts::epi::directions::lines_flagged_both_ways;
use crate::mri::read::readouts::epi::{is_line, is_navigator};
use crate::mri::read::readouts::measurement::Measurement;
use crate::mri::read::readouts::non_cartesian::steps_per_unit_along_x;
use crate::mri::read::readouts::readout_header::ReadoutHeader;
use crate::mri::read::readouts::scan_header::Encoding;
use crate::ops::Units;
use crate::{Error, Result};

/// The share of its widest step in x by which a straight line may stray in y.
const STRAIGHT: f64 = 0.1;
/// The share of a step by which positions may be uneven, and still be taken for the grid's.
const NEARLY_EVEN: f64 = 0.1;

/// What a scan's trajectories say.
pub(super) enum Found {
    Sweeps(Sweeps),
    /// There are none, or they tell no more than the headers.
    NoPositions,
    /// They are not those of EPI on a grid, and are left to be used as they are.
    NoEpi,
}

/// A readout that moves one way along x, and along nothing else. Its numbers are in the trajectory's own units.
struct StraightLine {
    sweep: Sweep,
    /// Where it is in y and z.
    height: [f64; 2],
}

/// Reads the trajectories of a scan whose image lines are in `rows`. Their `units` are inferred unless they are given.
pub(super) fn read(
    measurement: &Measurement,
    encoding: &Encoding,
    rows: &[usize],
    units: Option<Units>,
) -> Result<Found> {
    let columns = measurement.headers_of(rows).map(|readout| readout.trajectory_columns).min().unwrap_or(0);
    if columns == 0 {
        return Ok(Found::NoPositions);
    }
    let first_points = points_of(measurement, rows[0])?;
    // Some writers make room for positions, and never fill them in.
    if first_points.iter().all(|point| *point == first_points[0]) {
        return Ok(Found::NoPositions);
    }
    let first = StraightLine::through(&first_points, &measurement.readouts[rows[0]]);
    let is_epi = encoding.is_epi();
    if columns == 1 && !first.as_ref().is_some_and(|line| is_epi || !is_nearly_even(&line.sweep)) {
        return Ok(Found::NoPositions);
    }
    let are_flagged = || lines_flagged_both_ways(measurement).contains(&true);
    if columns > 1 && (first.is_none() || !(is_epi || are_flagged())) {
        return Ok(Found::NoEpi);
    }

    let Some((mut sweeps, heights)) = read_straight_lines(measurement)? else {
        if columns > 1 {
            return Ok(Found::NoEpi);
        }
        return Err(Error::invalid(format!(
            "it is ramp-sampled, and cannot be regridded: its readouts' positions do not all rise or fall, or do so in over \
             {MOST_SWEEPS} ways"
        )));
    };
    let scale = convert_to_steps(&mut sweeps, encoding, rows, units)?;
    if columns > 1 {
        let Some(offsets) = offsets_of_lines(measurement, encoding, rows, &heights, scale.recip()) else {
            return Ok(Found::NoEpi);
        };
        set_true_steps(&mut sweeps, encoding, rows, offsets);
    }
    lend_sweeps(&mut sweeps, measurement, encoding, rows);
    if sweeps.all.iter().any(|sweep| !sweep.is_even()) {
        sweeps.remarks.push("the readouts are regridded, as their positions show them to be ramp-sampled".into());
    }
    Ok(Found::Sweeps(sweeps))
}

/// The positions of the kept samples of `row`.
fn points_of(measurement: &Measurement, row: usize) -> Result<Vec<[f64; 3]>> {
    let mut points = Vec::new();
    measurement.each_trajectory(&[row], &mut |_, trajectory| {
        points = measurement.readouts[row].kept_points(trajectory);
        Ok(())
    })?;
    Ok(points)
}

/// Whether each position of `sweep` is near to where even steps would put it.
fn is_nearly_even(sweep: &Sweep) -> bool {
    let first = sweep.positions[0];
    let step = (sweep.positions[sweep.positions.len() - 1] - first) / (sweep.positions.len() - 1) as f64;
    let is_near =
        |(number, position): (usize, &f64)| (position - first - step * number as f64).abs() <= NEARLY_EVEN * step.abs();
    sweep.positions.iter().enumerate().all(is_near)
}

impl StraightLine {
    /// The line through the `points` of `readout`, if they are one.
    fn through(points: &[[f64; 3]], readout: &ReadoutHeader) -> Option<Self> {
        if points.len() < FEWEST_SAMPLES || points.len() != readout.kept().len() {
            return None;
        }
        let mut sweep = Sweep::at(points.iter().map(|point| point[0]).collect());
        let goes_one_way = sweep.positions.is_sorted() || sweep.positions.iter().rev().is_sorted();
        let slack = STRAIGHT * sweep.widest_step();
        let [_, y, z] = points[points.len() / 2];
        if !goes_one_way || !slack.is_normal() || !points.iter().all(|point| (point[1] - y).abs() <= slack) {
            return None;
        }

        // Some writers give every readout the positions of a forward one.
        if readout.is_reversed && !sweep.is_reversed() {
            sweep.positions.reverse();
        }
        // A third column that changes along a line is no z, but perhaps density weights.
        let is_z = points.iter().all(|point| (point[2] - z).abs() <= slack);
        Some(Self { sweep, height: [y, if is_z { z } else { 0.0 }] })
    }
}

/// The sweeps of all lines and navigators that have trajectories, in their own units, and the height of each image line. It is `None`
/// unless every image line is straight, and they have few sweeps among them.
fn read_straight_lines(measurement: &Measurement) -> Result<Option<(Sweeps, Vec<[f64; 2]>)>> {
    let rows =
        measurement.rows(|readout| (is_line(readout) || is_navigator(readout)) && readout.trajectory_columns > 0);
    let mut sweeps = Sweeps::empty(measurement);
    let mut heights = Vec::new();
    let mut are_straight = true;
    measurement.each_trajectory(&rows, &mut |place, trajectory| {
        let row = rows[place];
        let readout = &measurement.readouts[row];
        if let Some(line) = StraightLine::through(&readout.kept_points(trajectory), readout) {
            sweeps.of_row[row] = sweeps.number_for(line.sweep);
            if readout.is_image() {
                heights.push(line.height);
            }
        }
        are_straight &= sweeps.of_row[row].is_some() || !readout.is_image();
        Ok(())
    })?;
    Ok(are_straight.then_some((sweeps, heights)))
}

/// Converts the `sweeps` to steps of the grid, by how far those of the image's `rows` reach. It returns the steps in one of their units.
fn convert_to_steps(sweeps: &mut Sweeps, encoding: &Encoding, rows: &[usize], units: Option<Units>) -> Result<f64> {
    let of_image = rows.iter().filter_map(|&row| sweeps.of_row[row]);
    let reach = of_image.flat_map(|number| sweeps.all[usize::from(number)].ends()).map(f64::abs).fold(0.0, f64::max);
    let scale = steps_per_unit_along_x(encoding, reach, units, &mut sweeps.remarks)?;
    for position in sweeps.all.iter_mut().flat_map(|sweep| &mut sweep.positions) {
        *position *= scale;
    }
    Ok(scale)
}

/// Notes the places of the image's `rows`, on the axes where their `offsets` from the centre contradict their counters.
fn set_true_steps(sweeps: &mut Sweeps, encoding: &Encoding, rows: &[usize], offsets: [Option<Vec<isize>>; 2]) {
    for (axis, offsets) in offsets.into_iter().enumerate() {
        let Some(offsets) = offsets else { continue };
        let centre = encoding.encoded.matrix[axis + 1] as isize / 2;
        let steps = offsets.into_iter().map(|offset| (centre + offset) as u16);
        sweeps.true_steps[axis] = rows.iter().copied().zip(steps).collect();
    }
    if sweeps.true_steps.iter().any(|steps| !steps.is_empty()) {
        sweeps.remarks.push("the readouts' counters contradict their positions, so the positions are used".into());
    }
}

/// Gives sweeps to the readouts without trajectories. Navigators and reference lines of EPI get that of a line in `rows` with their
/// length and direction, and other reference lines get even steps.
fn lend_sweeps(sweeps: &mut Sweeps, measurement: &Measurement, encoding: &Encoding, rows: &[usize]) {
    let mut by_kind = HashMap::new();
    for &row in rows {
        by_kind.entry((measurement.readouts[row].kept(), sweeps.is_reversed(row))).or_insert(sweeps.of_row[row]);
    }

    let even = EvenSampling::new(measurement, encoding, rows, 1.0);
    let alternating = lines_flagged_both_ways(measurement);
    for row in measurement.rows(|readout| is_line(readout) || is_navigator(readout)) {
        let readout = &measurement.readouts[row];
        if sweeps.of_row[row].is_some() || readout.kept().len() < FEWEST_SAMPLES {
            continue;
        }
        if alternating[row] || is_navigator(readout) {
            sweeps.of_row[row] = by_kind.get(&(readout.kept(), readout.is_reversed)).copied().flatten();
        } else if let Some(sweep) = even.sweep(readout) {
            sweeps.of_row[row] = sweeps.number_for(sweep);
        }
    }
}
