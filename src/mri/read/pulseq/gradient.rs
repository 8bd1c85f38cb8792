//! A gradient on one axis, in hertz per metre, as straight lines between *corners*. Its area is then exact at any time, without a
//! table on the raster.

use std::sync::Arc;

use crate::{Error, Result};

/// One row of `[TRAP]` or `[GRADIENTS]`, which share their IDs.
#[derive(Clone, Copy)]
pub(super) enum GradientRow {
    Trapezoid(TrapezoidRow),
    Shaped(ShapedRow),
}

#[derive(Clone, Copy)]
pub(super) struct TrapezoidRow {
    pub amplitude: f64,
    pub rise: f64,
    pub flat: f64,
    pub fall: f64,
    pub delay: f64,
}

#[derive(Clone, Copy)]
pub(super) struct ShapedRow {
    pub amplitude: f64,
    /// Its values at its very start and end, which files state from version 1.5.
    pub edges: Option<[f64; 2]>,
    pub shape: u32,
    pub timing: Timing,
    pub delay: f64,
}

/// When the samples of a shaped gradient are.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Timing {
    /// In the middle of each step of the raster.
    Raster,
    /// There, and between the steps too, which is called oversampled.
    HalfRaster,
    /// At the numbers of steps that the shape with this ID has, which is called an extended trapezoid.
    Shape(u32),
}

/// A point where a gradient may change its slope.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    time: f64,
    value: f64,
    /// The area from the first corner to this one.
    area: f64,
}

impl Corner {
    /// The corner that a straight line from this one reaches, at `time` and with `value`.
    fn leading_to(self, time: f64, value: f64) -> Self {
        Self { time, value, area: self.area + (time - self.time) * (self.value + value) / 2.0 }
    }

    /// The point at `time` on the line from this corner to the `next`, which is later.
    fn towards(self, next: Self, time: f64) -> Self {
        let share = (time - self.time) / (next.time - self.time);
        self.leading_to(time, self.value + share * (next.value - self.value))
    }
}

/// The corners with `values` at `times`. Gradients that differ only in their amplitude share them.
pub(super) fn corners(times: &[f64], values: &[f64]) -> Result<Arc<[Corner]>> {
    if times.len() != values.len() || !times.is_sorted() || times[0] < 0.0 {
        return Err(Error::invalid(format!(
            "a gradient does not have a rising time for each of {} values",
            values.len()
        )));
    }
    let mut corners = Vec::with_capacity(times.len());
    let mut corner = Corner { time: times[0], value: values[0], area: 0.0 };
    for (&time, &value) in times.iter().zip(values) {
        corner = corner.leading_to(time, value);
        corners.push(corner);
    }
    Ok(corners.into())
}

/// A gradient within its block.
pub(super) struct Gradient {
    amplitude: f64,
    delay: f64,
    /// Its corners for an amplitude of 1, timed from the end of the delay. There is at least one.
    corners: Arc<[Corner]>,
    /// Its very start and end, at full amplitude. Samples on the raster lie half a step inside those.
    edges: [Corner; 2],
}

impl Gradient {
    pub fn trapezoid(row: TrapezoidRow) -> Result<Self> {
        let times = [0.0, row.rise, row.rise + row.flat, row.rise + row.flat + row.fall];
        Ok(Self::between_corners(row.amplitude, row.delay, corners(&times, &[0.0, 1.0, 1.0, 0.0])?))
    }

    /// The gradient of `row`, whose shape has `corners`. `before` is the value with which the previous block ends.
    pub fn shaped(row: ShapedRow, corners: Arc<[Corner]>, before: f64) -> Self {
        let mut gradient = Self::between_corners(row.amplitude, row.delay, corners);
        if matches!(row.timing, Timing::Shape(_)) {
            return gradient;
        }

        // A file that states no edges means the gradient to go on from the one before, and to end as it was heading.
        let [first, last] = gradient.edges;
        let next_to_last = gradient.corner(gradient.corners.len().saturating_sub(2));
        let implied = [if row.delay > 0.0 { 0.0 } else { before }, 1.5 * last.value - 0.5 * next_to_last.value];
        let [start, end] = row.edges.unwrap_or(implied);

        let half_step = first.time;
        gradient.edges = [first.leading_to(0.0, start), last.leading_to(last.time + half_step, end)];
        gradient
    }

    fn between_corners(amplitude: f64, delay: f64, corners: Arc<[Corner]>) -> Self {
        let mut gradient = Self { amplitude, delay, edges: [corners[0]; 2], corners };
        gradient.edges = [gradient.corner(0), gradient.corner(gradient.corners.len() - 1)];
        gradient
    }

    /// The corner with `index`, at full amplitude.
    fn corner(&self, index: usize) -> Corner {
        let Corner { time, value, area } = self.corners[index];
        Corner { time, value: self.amplitude * value, area: self.amplitude * area }
    }

    /// The time from the start of its block to its end.
    pub fn end(&self) -> f64 {
        self.delay + self.edges[1].time
    }

    pub fn last_value(&self) -> f64 {
        self.edges[1].value
    }

    /// Its value at `time` after the start of its block.
    pub fn value_at(&self, time: f64) -> f64 {
        self.point_at(time - self.delay).value
    }

    /// Its area from the start of its block until `time` after that.
    pub fn area_until(&self, time: f64) -> f64 {
        self.point_at(time - self.delay).area - self.edges[0].area
    }

    /// The point at `time` after the delay.
    fn point_at(&self, time: f64) -> Corner {
        let [start, end] = self.edges;
        if time < start.time {
            return Corner { value: 0.0, ..start };
        }
        if time >= end.time {
            return Corner { value: 0.0, ..end };
        }
        let passed = self.corners.partition_point(|corner| corner.time <= time);
        let previous = if passed > 0 { self.corner(passed - 1) } else { start };
        let next = if passed < self.corners.len() { self.corner(passed) } else { end };
        previous.towards(next, time)
    }
}
