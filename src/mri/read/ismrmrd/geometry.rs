//! From ISMRMRD's positions and directions, which are DICOM's, to NIfTI's affine.

use super::records::{Head, ImageHead};
use crate::io::Geometry;

/// The share of a step, or of a unit vector, by which slices may be off their places.
const SLACK: f64 = 0.02;

/// A slice's centre and the directions of its axes, in millimetres towards the subject's left, back and head.
#[derive(Clone, Copy)]
pub(super) struct Pose {
    centre: [f64; 3],
    directions: [[f64; 3]; 3],
}

fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

fn less(a: [f64; 3], b: [f64; 3], factor: f64) -> [f64; 3] {
    [0, 1, 2].map(|axis| a[axis] - factor * b[axis])
}

fn length(a: [f64; 3]) -> f64 {
    dot(a, a).sqrt()
}

macro_rules! poses {
    ($($Head:ty),*) => {$(
        impl $Head {
            pub fn pose(&self) -> Pose {
                let directions = [self.read_dir, self.phase_dir, self.slice_dir].map(|vector| vector.map(f64::from));
                Pose { centre: self.position.map(f64::from), directions }
            }
        }
    )*};
}
poses!(Head, ImageHead);

impl Pose {
    /// How far `other` is above it.
    pub fn height_of(&self, other: &Self) -> f64 {
        dot(less(other.centre, self.centre, 1.0), self.directions[2])
    }

    /// Whether `other` lies in another plane, for slices of `thickness`. A turn within the plane does not count.
    pub fn is_apart_from(&self, other: &Self, thickness: f64) -> bool {
        let is_tilted = dot(self.directions[2], other.directions[2]).abs() < 1.0 - SLACK;
        self.is_stated() && other.is_stated() && (is_tilted || self.height_of(other).abs() > thickness / 2.0)
    }

    /// With its first `axes` running the other way.
    pub fn reversed(mut self, axes: usize) -> Self {
        for direction in &mut self.directions[..axes] {
            *direction = direction.map(|part| -part);
        }
        self
    }

    /// Simulators leave the directions at 0.
    fn is_stated(&self) -> bool {
        let is_right =
            |(a, b): (usize, usize)| (dot(self.directions[a], self.directions[b]) - f64::from(a == b)).abs() < SLACK;
        (0..9).map(|pair| (pair / 3, pair % 3)).all(is_right) && length(self.centre).is_finite()
    }
}

/// That of voxels of `steps` in images with their centre at the index `middle`. Flat ones follow one another along z. With it comes why
/// a stated orientation could not be kept.
pub(super) fn geometry(mut steps: [f64; 3], middle: [usize; 3], poses: &[Pose]) -> (Geometry, Option<&'static str>) {
    let Some(first) = poses.first().filter(|_| poses.iter().all(Pose::is_stated)) else {
        return (Geometry::new(&steps), None);
    };
    let mut columns = [0, 1, 2].map(|axis| first.directions[axis].map(|part| part * steps[axis]));
    let is_stack = middle[2] == 0 && poses.len() > 1;
    let step =
        less(poses[poses.len() - 1].centre, first.centre, 1.0).map(|part| part / (poses.len() - 1).max(1) as f64);
    let is_in_place = |(number, pose): (usize, &Pose)| {
        let is_turned = (0..3).any(|axis| length(less(pose.directions[axis], first.directions[axis], 1.0)) > SLACK);
        !is_turned && length(less(less(pose.centre, first.centre, 1.0), step, number as f64)) <= SLACK * length(step)
    };
    if poses.len() > 1 && !(is_stack && poses.iter().enumerate().all(is_in_place)) {
        return (Geometry::new(&steps), Some("the slices are not one evenly spaced stack, so they get no orientation"));
    }
    if is_stack && dot(step, first.directions[2]).abs() > SLACK * steps[2] {
        (columns[2], steps[2]) = (step, length(step));
    }
    let origin = (0..3).fold(first.centre, |origin, axis| less(origin, columns[axis], middle[axis] as f64));
    let row =
        |axis: usize| [columns[0], columns[1], columns[2], origin].map(|vector| vector[axis] * [-1.0, -1.0, 1.0][axis]);
    (Geometry::new(&steps).with_affine([0, 1, 2].map(row)), None)
}
