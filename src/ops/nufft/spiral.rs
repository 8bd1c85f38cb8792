//! The curve of a spiral interleaf. Radii and lengths are in units of the band's edge.

use std::f64::consts::TAU;

use super::trajectory::Polar;

/// The curve's length is summed over this many equal steps of the radius.
const RADIUS_STEPS: usize = 1 << 16;

/// A spiral from the centre to the edge, the distance between whose turns changes linearly with the radius. It is Archimedean if
/// that distance stays the same.
pub(super) struct Spiral {
    /// The turns that it would have if they were all as far apart as at the centre.
    turns: f64,
    /// The fraction by which they are farther apart at the edge.
    widening: f64,
}

impl Spiral {
    /// One of so many `interleaves` for an image of `size`, which together have the accelerations `at_centre` and `at_edge`.
    pub fn new(size: [usize; 2], interleaves: usize, at_centre: f64, at_edge: f64) -> Self {
        let turns = size[0].max(size[1]) as f64 / 2.0 / interleaves as f64 / at_centre;
        Self { turns, widening: if at_edge == at_centre { 0.0 } else { at_edge / at_centre - 1.0 } }
    }

    /// How many turns it has made when it reaches `radius`.
    pub fn turns_within(&self, radius: f64) -> f64 {
        if self.widening == 0.0 {
            return self.turns * radius;
        }
        self.turns * (self.widening * radius).ln_1p() / self.widening
    }

    /// The length of the whole curve.
    pub fn length(&self) -> f64 {
        (0..RADIUS_STEPS).map(|step| self.length_of_step(step)).sum()
    }

    /// So many `samples` at equal distances along the curve, from the centre to one such distance before the edge.
    pub fn evenly_spaced(&self, samples: usize) -> Vec<Polar> {
        let spacing = self.length() / samples as f64;
        let mut points = Vec::with_capacity(samples);
        let mut travelled = 0.0;
        for step in 0..RADIUS_STEPS {
            let length = self.length_of_step(step);
            while points.len() < samples && points.len() as f64 * spacing < travelled + length {
                let fraction = (points.len() as f64 * spacing - travelled) / length;
                let radius = (step as f64 + fraction) / RADIUS_STEPS as f64;
                points.push(Polar { radius, angle: TAU * self.turns_within(radius) });
            }
            travelled += length;
        }
        points
    }

    /// The length of the curve within one `step` of the radius.
    fn length_of_step(&self, step: usize) -> f64 {
        let radius = (step as f64 + 0.5) / RADIUS_STEPS as f64;
        let sideways = TAU * self.turns * radius / (1.0 + self.widening * radius);
        (1.0 + sideways * sideways).sqrt() / RADIUS_STEPS as f64
    }
}
