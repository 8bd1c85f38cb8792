//! Describing one of the usual trajectories by its shots, frames and partitions.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::spiral::Spiral;
use super::trajectory::Polar;
use super::{Trajectory, Units, design_check};
use crate::Result;

const USUAL_INTERLEAVES: usize = 16;
const USUAL_OVERSAMPLING: f64 = 2.0;

/// Spokes or spirals for an image of a given size, from which [`build`](Self::build) makes a [`Trajectory`].
///
/// By default there is one frame and one partition, with samples half a cycle per field of view apart and enough shots for
/// Nyquist's limit. Angles count from the first axis towards the second.
///
/// ```
/// use larmor::ops::TrajectoryDesign;
/// let stack_of_stars = TrajectoryDesign::golden_angle([128, 128]).shots(21).partitions(8).frames(10).build()?;
/// assert_eq!(stack_of_stars.points()?.shape(), [10, 8 * 21, 256, 3]);
/// # Ok::<(), larmor::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct TrajectoryDesign {
    pub(super) kind: Kind,
    pub(super) size: [usize; 2],
    pub(super) shots: Option<usize>,
    pub(super) samples: Option<usize>,
    pub(super) oversampling: Option<f64>,
    pub(super) frames: Option<usize>,
    pub(super) partitions: usize,
    pub(super) acceleration: Option<f64>,
    pub(super) edge_acceleration: Option<f64>,
    pub(super) tiny_golden_angle: Option<usize>,
    pub(super) is_full_circle: Option<bool>,
    pub(super) has_bart_conventions: bool,
    units: Units,
}

/// What the shots are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Radial,
    GoldenAngle,
    Spiral,
}

impl TrajectoryDesign {
    /// Spokes through the centre, evenly spread over half a circle. Sample number `samples / 2` is at the centre.
    pub fn radial(size: [usize; 2]) -> Self {
        Self {
            kind: Kind::Radial,
            size,
            shots: None,
            samples: None,
            oversampling: None,
            frames: None,
            partitions: 1,
            acceleration: None,
            edge_acceleration: None,
            tiny_golden_angle: None,
            is_full_circle: None,
            has_bart_conventions: false,
            units: Units::FieldOfView,
        }
    }

    /// Spokes through the centre, each turned by the golden angle of 111.25° from the one before, in its frame or the last.
    pub fn golden_angle(size: [usize; 2]) -> Self {
        Self { kind: Kind::GoldenAngle, ..Self::radial(size) }
    }

    /// Interleaved Archimedean spirals from the centre, whose samples are evenly spaced along the curve.
    pub fn spiral(size: [usize; 2]) -> Self {
        Self { kind: Kind::Spiral, ..Self::radial(size) }
    }

    /// Sets the shots in each frame and partition. By default there are 16 spirals, or π/2 spokes for each pixel of the longer side.
    pub fn shots(self, shots: usize) -> Self {
        Self { shots: Some(shots), ..self }
    }

    /// Sets the samples of a shot, in place of an [oversampling](Self::oversampling).
    pub fn samples(self, samples: usize) -> Self {
        Self { samples: Some(samples), ..self }
    }

    /// Sets how many samples a shot has in each cycle per field of view: 2 by default.
    pub fn oversampling(self, oversampling: f64) -> Self {
        Self { oversampling: Some(oversampling), ..self }
    }

    /// Makes it a series, with a first axis of `frames`. Golden angles go on from frame to frame. Other shots turn by an equal
    /// step in each frame, so that those of all frames together are evenly spread.
    pub fn frames(self, frames: usize) -> Self {
        Self { frames: Some(frames), ..self }
    }

    /// Stacks the same shots at so many whole cycles along a third axis, with number `partitions / 2` at 0. All shots of one
    /// partition come before those of the next.
    pub fn partitions(self, partitions: usize) -> Self {
        Self { partitions, ..self }
    }

    /// Samples so many times more sparsely than Nyquist's limit: with fewer spokes, or with the turns of spirals farther apart.
    pub fn acceleration(self, acceleration: f64) -> Self {
        Self { acceleration: Some(acceleration), ..self }
    }

    /// Gives spirals a variable density: their acceleration changes linearly with the radius, to this one at the edge.
    pub fn edge_acceleration(self, acceleration: f64) -> Self {
        Self { edge_acceleration: Some(acceleration), ..self }
    }

    /// Turns the spokes by the tiny golden angle 180° / (φ + `number` − 1), where φ is the golden ratio. Number 1 is the golden
    /// angle, and number 7 is 23.63° (Wundrak and others, Magnetic Resonance in Medicine, 2016).
    pub fn tiny_golden_angle(self, number: usize) -> Self {
        Self { tiny_golden_angle: Some(number), ..self }
    }

    /// Sets whether the spokes' angles go round a full circle, as golden angles do by default, or half of one, as even ones do.
    pub fn full_circle(self, is_full_circle: bool) -> Self {
        Self { is_full_circle: Some(is_full_circle), ..self }
    }

    /// Gives spokes the conventions of `bart traj -r`. Their samples lie symmetrically about the centre, their angles count from
    /// the second axis towards the first, and their oversampling is 1 by default.
    pub fn bart_conventions(self) -> Self {
        Self { has_bart_conventions: true, ..self }
    }

    /// Sets the units of the coordinates: cycles per field of view by default.
    pub fn units(self, units: Units) -> Self {
        Self { units, ..self }
    }

    /// The shape that the trajectory will have: any frames, the shots of all partitions, and the samples.
    ///
    /// # Errors
    /// If a count is 0, a factor is not a number above 0, a setting does not apply to these shots or contradicts another, or
    /// there would be more than 2²⁹ samples.
    pub fn shape(&self) -> Result<Vec<usize>> {
        design_check::check_settings(self)?;
        let shape = self.unchecked_shape();
        design_check::check_shape(&shape)?;
        Ok(shape)
    }

    /// Makes the trajectory, which has a third coordinate if there are several partitions.
    ///
    /// # Errors
    /// In the cases that [`shape`](Self::shape) lists.
    pub fn build(&self) -> Result<Trajectory> {
        self.shape()?;
        Ok(self.build_unchecked())
    }

    /// Makes the trajectory, whatever the settings are.
    pub(super) fn build_unchecked(&self) -> Trajectory {
        let shape = self.unchecked_shape();
        let shots = self.shot_count();
        let first_shot = match self.kind {
            Kind::Spiral => self.spiral_curve().evenly_spaced(self.sample_count()),
            Kind::Radial | Kind::GoldenAngle => self.first_spoke(),
        };

        let mut coordinates = Vec::with_capacity(shape.iter().product::<usize>() * self.coordinate_count());
        for frame in 0..self.frames.unwrap_or(1) {
            for partition in 0..self.partitions {
                for shot in 0..shots {
                    self.add_shot(&first_shot, self.angle_of(frame, shot), partition, &mut coordinates);
                }
            }
        }
        Trajectory::from_coordinates(coordinates, shape, self.coordinate_count(), self.units)
    }

    /// Appends the coordinates of `first_shot`, turned by `angle` and moved to `partition`.
    fn add_shot(&self, first_shot: &[Polar], angle: f64, partition: usize, coordinates: &mut Vec<f64>) {
        for point in first_shot {
            let mut in_plane =
                Polar { radius: point.radius, angle: point.angle + angle }.in_cycles_per_field(self.size);
            if self.has_bart_conventions {
                in_plane.reverse();
            }
            coordinates.push(in_plane[0] / self.units.scale(self.size[0]));
            coordinates.push(in_plane[1] / self.units.scale(self.size[1]));
            if self.partitions > 1 {
                let from_centre = partition as f64 - (self.partitions / 2) as f64;
                coordinates.push(from_centre / self.units.scale(self.partitions));
            }
        }
    }

    /// The angle by which `shot` of `frame` is turned from the very first, in radians.
    fn angle_of(&self, frame: usize, shot: usize) -> f64 {
        let shots = self.shot_count();
        let circle = if self.is_full_circle.unwrap_or(self.kind != Kind::Radial) { TAU } else { PI };
        if self.kind != Kind::GoldenAngle {
            return circle * (shot as f64 + frame as f64 / self.frames.unwrap_or(1) as f64) / shots as f64;
        }
        let golden_ratio = (5f64.sqrt() + 1.0) / 2.0;
        let step = PI / (golden_ratio + self.tiny_golden_angle.unwrap_or(1) as f64 - 1.0);
        (step * (frame * shots + shot) as f64) % circle
    }

    /// The samples of the spoke along the first axis.
    fn first_spoke(&self) -> Vec<Polar> {
        let samples = self.sample_count();
        let centre = if self.has_bart_conventions { (samples as f64 - 1.0) / 2.0 } else { (samples / 2) as f64 };
        let samples_across_band = self.samples.map_or(self.spoke_samples(), |samples| samples as f64);
        let radius = |sample: usize| 2.0 * (sample as f64 - centre) / samples_across_band;
        (0..samples).map(|sample| Polar { radius: radius(sample), angle: 0.0 }).collect()
    }

    fn spiral_curve(&self) -> Spiral {
        let at_centre = self.acceleration.unwrap_or(1.0);
        Spiral::new(self.size, self.shot_count(), at_centre, self.edge_acceleration.unwrap_or(at_centre))
    }

    fn unchecked_shape(&self) -> Vec<usize> {
        let mut shape = Vec::from_iter(self.frames);
        shape.push(self.shot_count().saturating_mul(self.partitions));
        shape.push(self.sample_count());
        shape
    }

    fn shot_count(&self) -> usize {
        match (self.shots, self.kind) {
            (Some(shots), _) => shots,
            (None, Kind::Spiral) => USUAL_INTERLEAVES,
            (None, _) => (FRAC_PI_2 * self.longer_side() / self.acceleration.unwrap_or(1.0)).ceil() as usize,
        }
    }

    fn sample_count(&self) -> usize {
        match (self.samples, self.kind) {
            (Some(samples), _) => samples,
            (None, Kind::Spiral) => {
                let cycles = self.spiral_curve().length() * self.longer_side() / 2.0;
                (cycles * self.oversampling.unwrap_or(USUAL_OVERSAMPLING)).ceil() as usize
            }
            // A product that is meant to be whole, as 100 × 1.15 is, can be rounded to just below that.
            (None, _) => (self.spoke_samples() + 1e-6) as usize,
        }
    }

    /// How many samples the oversampling puts across the band, which need not be a whole number.
    fn spoke_samples(&self) -> f64 {
        let usual = if self.has_bart_conventions { 1.0 } else { USUAL_OVERSAMPLING };
        self.longer_side() * self.oversampling.unwrap_or(usual)
    }

    fn longer_side(&self) -> f64 {
        self.size[0].max(self.size[1]) as f64
    }

    fn coordinate_count(&self) -> usize {
        if self.partitions > 1 { 3 } else { 2 }
    }
}
