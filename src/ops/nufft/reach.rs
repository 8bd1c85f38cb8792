//! Measuring a trajectory's *reach*: how far it goes from the centre of k-space, along each axis and in each direction.

use crate::{ArrayRef, Error, Result};

/// Directions are told apart by this many steps of each of their cosines.
const COSINE_STEPS: usize = 16;
/// The least and the most fraction of its radius by which a trajectory that fills a disc may fall short in some
/// directions.
const LEAST_SLACK: f64 = 0.025;
const MOST_SLACK: f64 = 0.1;

/// The number of coordinates that each point has in an array of `shape`, which must be 1 to 3.
pub(super) fn coordinate_count(shape: &[usize]) -> Result<usize> {
    match shape.last() {
        Some(&count @ 1..=3) => Ok(count),
        _ => {
            Err(Error::invalid(format!("a trajectory's last axis has 1 to 3 coordinates, but its shape is {shape:?}")))
        }
    }
}

/// The least even size whose band holds `reach` cycles per field of view, or 1 for none.
pub(super) fn even_size(reach: f64) -> usize {
    // Rounding can put an edge sample a hair outside.
    (2.0 * (reach * (1.0 - 1e-6)).ceil()).max(1.0) as usize
}

/// Calls `visit` with each of `points`, filled up with zeros to three coordinates.
fn for_each_point(points: &ArrayRef<f32>, mut visit: impl FnMut([f64; 3])) -> Result<()> {
    let count = coordinate_count(points.shape())?;
    let mut point = [0.0; 3];
    let mut axis = 0;
    for coordinate in points.host()?.iter() {
        point[axis] = f64::from(coordinate);
        axis += 1;
        if axis == count {
            visit(point);
            axis = 0;
        }
    }
    Ok(())
}

/// How far a trajectory goes from the centre.
pub(super) struct Reach {
    /// The greatest distance from 0 along each axis.
    pub along: Vec<f64>,
    /// Whether any coordinate is below 0.
    pub has_negative: bool,
    /// The fraction by which it reaches less far to one side than to the other, along each axis.
    lopsidedness: Vec<f64>,
}

impl Reach {
    pub fn of(points: &ArrayRef<f32>) -> Result<Self> {
        let mut below = [0.0f64; 3];
        let mut above = [0.0f64; 3];
        let mut is_finite = true;
        for_each_point(points, |point| {
            for (axis, coordinate) in point.into_iter().enumerate() {
                below[axis] = below[axis].max(-coordinate);
                above[axis] = above[axis].max(coordinate);
                is_finite &= coordinate.is_finite();
            }
        })?;
        if !is_finite {
            return Err(Error::invalid("the trajectory holds NaN or infinity"));
        }

        let has_negative = below.iter().any(|&reach| reach > 0.0);
        let mut reach = Self { along: Vec::new(), has_negative, lopsidedness: Vec::new() };
        for axis in 0..coordinate_count(points.shape())? {
            let farther = below[axis].max(above[axis]);
            reach.along.push(farther);
            reach.lopsidedness.push((below[axis] - above[axis]).abs() / farther.max(f64::MIN_POSITIVE));
        }
        Ok(reach)
    }

    /// The greatest reach along any axis.
    pub fn farthest(&self) -> f64 {
        self.along.iter().copied().fold(0.0, f64::max)
    }
}

/// A ball, or with two axes a disc, to whose edge a trajectory goes in each direction that it takes.
pub(super) struct Ball {
    pub axes: Vec<usize>,
    pub radius: f64,
}

impl Ball {
    /// The ball of a radial volume, or the disc of a plane or of a stack of planes. A grid or an ellipse has none.
    pub fn filled_by(points: &ArrayRef<f32>, reach: &Reach) -> Result<Option<Self>> {
        for axes in [&[0, 1, 2][..], &[0, 1], &[0, 2], &[1, 2]] {
            if !axes.iter().all(|&axis| reach.along.get(axis).is_some_and(|&along| along > 0.0)) {
                continue;
            }
            // A spiral ends in only a few directions. It is short in the others by no more than it is lopsided, or else by little.
            let lopsidedness = axes.iter().map(|&axis| reach.lopsidedness[axis]).fold(0.0, f64::max);
            let slack = if lopsidedness < MOST_SLACK { lopsidedness.max(LEAST_SLACK) } else { LEAST_SLACK };
            if let Some(radius) = Directions::of(points, reach, axes)?.common_radius(slack) {
                return Ok(Some(Self { axes: axes.to_vec(), radius }));
            }
        }
        Ok(None)
    }
}

/// The greatest radius in each direction that a trajectory takes, by the steps of its cosines. Signs are ignored, so
/// that an asymmetric echo counts with its longer side.
struct Directions(Vec<Direction>);

/// One direction from the centre of k-space, and how far the trajectory goes in it.
struct Direction {
    /// The direction's cosine with each axis, in whole steps.
    cosine_steps: [usize; 3],
    /// The greatest radius of a sample in this direction.
    radius: f64,
}

impl Direction {
    /// Whether `other` is this direction or one beside it.
    fn is_near(&self, other: &Self) -> bool {
        (0..3).all(|axis| self.cosine_steps[axis].abs_diff(other.cosine_steps[axis]) <= 1)
    }
}

impl Directions {
    /// Sorts the outer samples by their direction within `axes`.
    fn of(points: &ArrayRef<f32>, reach: &Reach, axes: &[usize]) -> Result<Self> {
        const SIDE: usize = COSINE_STEPS + 1;
        let mut radii = vec![0.0f64; SIDE.pow(3)];
        for_each_point(points, |point| {
            // Near the centre, a gradient delay is enough to turn a sample away from its spoke.
            if axes.iter().all(|&axis| point[axis].abs() < reach.along[axis] / 2.0) {
                return;
            }
            let radius = axes.iter().map(|&axis| point[axis].powi(2)).sum::<f64>().sqrt();
            let step = |axis: usize| (point[axis].abs() / radius * COSINE_STEPS as f64) as usize;
            let cell = axes.iter().fold(0, |cell, &axis| cell * SIDE + step(axis));
            radii[cell] = radii[cell].max(radius);
        })?;

        let mut taken = Vec::new();
        for (cell, radius) in radii.into_iter().enumerate() {
            if radius > 0.0 {
                taken.push(Direction { cosine_steps: [cell / SIDE / SIDE, cell / SIDE % SIDE, cell % SIDE], radius });
            }
        }
        Ok(Self(taken))
    }

    /// The radius that all directions have, if none is short by more than the fraction `slack`.
    fn common_radius(&self, slack: f64) -> Option<f64> {
        let greatest = self.0.iter().map(|direction| direction.radius).fold(0.0, f64::max);
        let least = (1.0 - slack) * greatest;
        // A spoke on the border of two steps has samples in both, so a neighbour's radius counts too.
        let goes_to_edge =
            |direction: &Direction| self.0.iter().any(|other| other.radius >= least && direction.is_near(other));
        self.0.iter().all(goes_to_edge).then_some(greatest)
    }
}
